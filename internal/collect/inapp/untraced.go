package inapp

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/gpu/kfd"
)

// A process that has lost the library cannot report that it has, so the recorder looks for such processes
// in /proc. It does not force the library back on them: a program that clears its child's environment
// means to, and the child would see the difference.

const (
	// The watcher rests between scans for restFactor times the CPU time of the last one, within these limits.
	// It also rests longer, up to quietRest, the longer the application has started no process.
	leastRest  = 10 * time.Millisecond
	mostRest   = 250 * time.Millisecond
	quietRest  = 100 * time.Millisecond
	restFactor = 50

	// A process is looked at again after a quarter of its age, and at least once in lookAtLeastEvery.
	lookAtLeastEvery = 500 * time.Millisecond
	// For this long, a new process that has only forked may still exec with our channel in its environment.
	execWait = time.Second
	// For this long, a process that has a queue may still be about to connect.
	connectWait = time.Second
)

// Untraced is a process of the application that used the GPU driver and never reached the server.
type Untraced struct {
	PID int
	// Name is the kernel's short name for the program. Its arguments could hold a secret.
	Name string
}

// watchedProcess is what the watcher knows of a process that began after it did.
type watchedProcess struct {
	name          string
	born, nextDue time.Time
	// ours is set if it belongs to the application, and settled once nothing more can be learnt of it.
	ours, settled bool
	// suspect is set once it has been seen to use the driver without being connected.
	suspect bool
	// hasLibrary says that the library was loaded then, so the process may still have been about to connect.
	hasLibrary bool
	// queueGPUs are the GPUs on which it was seen to have queues, and queuedAt is when one first was.
	queueGPUs []uint32
	queuedAt  time.Time
}

// watcher finds the untraced processes of an application. Its fields belong to one goroutine.
type watcher struct {
	proc procfs
	// self is the recorder's pid, and channel the entry that leads an application's environment to it.
	self    int
	channel string

	contact  func(pid int) contact
	recorded func(gpuID uint32) bool
	report   func(Untraced)

	processes map[int]*watchedProcess
	// lastBirth is when the newest of the application's processes was first seen.
	lastBirth time.Time
}

// WatchForUntraced calls report, on a goroutine of its own, for each process of the application that uses a
// recorded GPU without the library. Call it before the application starts. The result ends the watch, after
// the last calls of report. A process that has the driver open for less than one rest may be missed.
func (s *Server) WatchForUntraced(report func(Untraced)) (stop func()) {
	w := &watcher{
		proc: "/proc", self: os.Getpid(), channel: ChannelVariable + "=" + s.address,
		contact: s.contactOf, recorded: s.publisher.records, report: report,
	}
	w.begin()
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer crash.Guard()
		defer close(done)
		runtime.LockOSThread() // so that the thread's CPU time is the watcher's
		defer runtime.UnlockOSThread()
		for rest := leastRest; ; {
			select {
			case <-time.After(rest):
			case <-quit:
				w.end(time.Now())
				return
			}
			before := threadTime()
			w.scan(time.Now())
			quiet := min(time.Since(w.lastBirth)/restFactor, quietRest)
			rest = min(max(restFactor*(threadTime()-before), quiet, leastRest), mostRest)
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

// threadTime is the CPU time of the calling thread, which a busy machine does not inflate.
func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // cannot fail with a valid clock and pointer
	return time.Duration(t.Nano())
}

// contact says whether a process has reached the server.
type contact int

const (
	neverConnected contact = iota
	connected
	// A process is disconnected if it was refused, or has ended, or has replaced its program.
	disconnected
)

func (s *Server) contactOf(pid int) contact {
	value, _ := s.contacts.Load(pid)
	c, _ := value.(contact)
	return c
}

// begin notes the processes that are older than the application.
func (w *watcher) begin() {
	w.processes, w.lastBirth = map[int]*watchedProcess{}, time.Now()
	for pid := range w.proc.pids() {
		w.processes[pid] = &watchedProcess{settled: true, ours: pid == w.self}
	}
}

func (w *watcher) scan(now time.Time) {
	alive := w.proc.pids()
	for pid := range alive {
		if w.processes[pid] == nil {
			w.processes[pid] = &watchedProcess{born: now}
		}
	}
	for pid, p := range w.processes {
		if !alive[pid] {
			w.judge(pid, p)
			delete(w.processes, pid)
		} else if !p.settled && !now.Before(p.nextDue) {
			w.look(pid, p, now)
		}
	}
}

// end judges the processes that outlive the recording.
func (w *watcher) end(now time.Time) {
	w.scan(now.Add(lookAtLeastEvery))
	for _, pid := range slices.Sorted(maps.Keys(w.processes)) {
		w.judge(pid, w.processes[pid])
	}
}

// belongs reports whether a process is the application's. That is a descendant of the recorder, or a process
// that was given our channel, as other ranks' are, or an orphan in the recorder's process group.
func (w *watcher) belongs(pid int, s processStatus) bool {
	if w.proc.hasVariable(pid, w.channel) {
		return true
	}
	known := w.processes[s.parent]
	if known != nil && known.ours {
		return true
	}
	parent, alive := w.proc.status(s.parent)
	if alive && known != nil && !known.settled && w.belongs(s.parent, parent) {
		return true
	}
	self, _ := w.proc.status(w.self)
	return alive && s.group == self.group && parent.group != self.group
}

func (w *watcher) look(pid int, p *watchedProcess, now time.Time) {
	s, alive := w.proc.status(pid)
	if !alive {
		return
	}
	age := now.Sub(p.born)
	p.nextDue = now.Add(min(age/4, lookAtLeastEvery))
	if p.ours = p.ours || w.belongs(pid, s); !p.ours {
		p.settled = !s.forked || age > execWait
		return
	}
	if p.born.After(w.lastBirth) {
		w.lastBirth = p.born
	}
	if w.contact(pid) == connected || !w.usesDriver(pid, s) {
		return
	}
	mapped := w.proc.read(pid, "maps")
	hasLibrary := strings.Contains(mapped, libraryName)
	if hasLibrary && w.contact(pid) == disconnected { // It was refused, and the user has been told why.
		p.settled = true
		return
	}
	// A process that has the library and our channel connects before it makes a queue, if it ever does.
	equipped := hasLibrary && w.proc.hasVariable(pid, w.channel)
	gpus := kfd.QueueGPUs(mapped)
	// The second look at the driver rules out a process that was caught in the middle of an exec or an exit.
	if len(gpus) == 0 && (equipped || !w.usesDriver(pid, s)) {
		return
	}
	p.suspect, p.hasLibrary, p.name = true, hasLibrary, s.name
	if len(gpus) > 0 {
		p.queueGPUs = gpus
	}
	switch {
	case !slices.ContainsFunc(gpus, w.recorded):
	case p.queuedAt.IsZero():
		p.queuedAt = now
	case now.Sub(p.queuedAt) > connectWait:
		w.judge(pid, p)
	}
}

// usesDriver does not count a descriptor that came with a fork, because the child cannot use it.
func (w *watcher) usesDriver(pid int, s processStatus) bool {
	if s.forked {
		parent := w.processes[s.parent]
		orphan := parent == nil || !parent.ours
		if orphan || parent.suspect || w.contact(s.parent) != neverConnected || kfd.OpenedBy(w.proc.dir(s.parent)) {
			return false
		}
	}
	return kfd.OpenedBy(w.proc.dir(pid))
}

// judge reports a suspect, unless it has connected after all, or all its queues were on other GPUs.
func (w *watcher) judge(pid int, p *watchedProcess) {
	elsewhere := len(p.queueGPUs) > 0 && !slices.ContainsFunc(p.queueGPUs, w.recorded)
	traced := p.hasLibrary && w.contact(pid) != neverConnected
	if p.suspect && !p.settled && !elsewhere && !traced {
		w.report(Untraced{pid, p.name})
	}
	p.settled = true
}
