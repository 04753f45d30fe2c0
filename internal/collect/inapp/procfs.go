package inapp

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// procfs is the path at which the proc file system is mounted. A process may end at any moment, so its
// methods give zero values, not errors, for what they cannot read.
type procfs string

// processStatus is the part of /proc/PID/stat that the watcher needs.
type processStatus struct {
	name          string
	parent, group int
	// forked is set from a fork until an exec. The process then still has its parent's files and environment.
	forked bool
}

func (p procfs) dir(pid int) string { return filepath.Join(string(p), strconv.Itoa(pid)) }

func (p procfs) read(pid int, file string) string {
	data, _ := os.ReadFile(filepath.Join(p.dir(pid), file))
	return string(data)
}

func (p procfs) pids() map[int]bool {
	pids := map[int]bool{}
	dir, err := os.Open(string(p))
	if err != nil {
		return pids
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids[pid] = true
		}
	}
	return pids
}

// status reports false for a process that has gone.
func (p procfs) status(pid int) (processStatus, bool) {
	const forkedWithoutExec = 0x40 // PF_FORKNOEXEC
	text := p.read(pid, "stat")
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	if open < 0 || end < open || len(fields) < 7 {
		return processStatus{}, false
	}
	s := processStatus{name: text[open+1 : end]}
	s.parent, _ = strconv.Atoi(fields[1])
	s.group, _ = strconv.Atoi(fields[2])
	flags, _ := strconv.ParseUint(fields[6], 10, 64)
	s.forked = flags&forkedWithoutExec != 0
	return s, true
}

// hasVariable reports whether a process was started with an entry, NAME=VALUE, in its environment.
func (p procfs) hasVariable(pid int, entry string) bool {
	return strings.Contains("\x00"+p.read(pid, "environ"), "\x00"+entry+"\x00")
}
