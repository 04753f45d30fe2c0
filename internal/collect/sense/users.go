package sense

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/kfd"
)

const (
	// maxUsers is the most processes that are listed for a GPU, which is more than its driver can schedule at once.
	maxUsers = 64
	// freshLooks is how many looks rely on what an earlier one found out about queues and processes.
	freshLooks = 30
)

// watcher says who uses the GPUs. It serves one goroutine at a time.
type watcher struct {
	Options
	queues kfd.Queues
	procfs procfs
	// visible says that procfs numbers processes as the driver does. Otherwise only their numbers are known.
	visible bool
	// self is this process in the driver's numbers, or 0 if that is unknown. It has a queue on every GPU.
	self int
	// earlier has the processes that used a GPU before this one did.
	earlier map[int]bool
	// known has the processes of the last look.
	known map[int]user
	looks int
}

// user is a process, and whether to list it.
type user struct {
	capture.Process
	hidden bool
	// found says that procfs had it.
	found bool
}

func newWatcher(o Options) *watcher {
	w := &watcher{Options: o}
	w.procfs.root, w.visible = kfd.Procfs()
	w.earlier = w.allPIDs()
	return w
}

func (w *watcher) allPIDs() map[int]bool {
	all := map[int]bool{}
	byGPU, _ := w.queues.Users() // without the driver's list, nobody is known
	for _, pids := range byGPU {
		for _, pid := range pids {
			all[pid] = true
		}
	}
	return all
}

// findSelf takes this process, in a container, to be the only one that has begun to use a GPU since newWatcher.
func (w *watcher) findSelf() {
	if w.visible {
		link, _ := os.Readlink(filepath.Join(w.procfs.root, "self"))
		w.self, _ = strconv.Atoi(link)
		return
	}
	var added []int
	for pid := range w.allPIDs() {
		if !w.earlier[pid] {
			added = append(added, pid)
		}
	}
	if len(added) == 1 {
		w.self = added[0]
	}
}

// users returns the processes of some GPUs, by gpu_id.
func (w *watcher) users(gpus []watched) map[uint32][]capture.Process {
	w.looks++
	afresh := w.looks%freshLooks == 0
	if afresh {
		w.queues = kfd.Queues{}
	}
	byGPU, _ := w.queues.Users()
	users, known := map[uint32][]capture.Process{}, map[int]user{}
	for _, g := range gpus {
		for _, pid := range byGPU[g.id] {
			if _, done := known[pid]; !done {
				known[pid] = w.identify(pid, afresh)
			}
			if u := known[pid]; !u.hidden && len(users[g.id]) < maxUsers {
				users[g.id] = append(users[g.id], u.Process)
			}
		}
	}
	w.known = known
	return users
}

func (w *watcher) identify(pid int, afresh bool) user {
	old, seen := w.known[pid]
	u := user{Process: capture.Process{PID: pid}, hidden: pid == w.self}
	if u.hidden || !w.visible {
		// A rank may have begun before its recorder, and a later process may be anybody's.
		u.Other = !w.Launches || w.earlier[pid] && !w.Ranks
		return u
	}
	if old.found && !afresh {
		return old
	}
	p, found := w.procfs.describe(pid)
	switch {
	case found:
		u.Process, u.found = p.Process, true
		u.hidden = p.Name == "rocspm" // another recorder, whose queue runs no kernel
		u.Other = !w.Launches || !w.isOurs(p) && (!old.found || old.Other)
	case old.found:
		return old
	default:
		// The driver lists a process for a moment after it has ended. One that stays is hidden from this user.
		u.Other, u.hidden = true, !seen && !w.earlier[pid]
	}
	return u
}

// isOurs reports whether a process is part of the application. One that descends from this process is. So is one of
// the same user and job that may be another rank, or that began under rocspm since this recording did, as a daemon.
func (w *watcher) isOurs(p process) bool {
	if slices.Contains(slices.Collect(w.procfs.ancestors(p.PID)), w.self) {
		return true
	}
	if w.earlier[p.PID] && !w.Ranks {
		return false
	}
	self, _ := w.procfs.describe(w.self)
	return (w.Ranks || p.traced) && p.User == self.User && p.SlurmJob == self.SlurmJob && p.Pod == self.Pod
}
