// Package inherit knows what this process was given by its parent, so that the application can be
// given the same.
//
// Before any Go code runs, the runtime replaces the signals' dispositions and mask, fills closed
// standard streams with /dev/null and raises the limit on open files. It offers no way to ask what
// they were, so they are noted earlier still: see birth_nocgo.go and birth_cgo.go.
package inherit

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// state is filled by system calls, so its parts have the kernel's layouts.
type state struct {
	mask      uint64
	openFiles unix.Rlimit
	streams   [3]int64      // the results of F_GETFD
	actions   [64][4]uint64 // struct sigaction, by signal - 1
}

// Ignored reports whether a signal was ignored.
func Ignored(sig syscall.Signal) bool { return birth.actions[sig-1][0] == 1 }

// Mask returns the signals that were blocked, with signal n at bit n - 1.
func Mask() uint64 { return birth.mask }

// OpenFiles returns the limit on open files.
func OpenFiles() unix.Rlimit { return birth.openFiles }

// Closed reports whether a descriptor is a standard stream that was closed.
func Closed(fd int) bool { return fd < len(birth.streams) && birth.streams[fd] < 0 }

// Extra is the descriptors above the standard streams.
var Extra = Inheritable()

// Inheritable returns the descriptors above the standard streams that a child would get now.
func Inheritable() (fds []int) {
	entries, _ := os.ReadDir("/proc/self/fd") // without /proc, a child gets them all
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			fds = append(fds, fd)
		}
	}
	return fds
}

// Environ is os.Environ, with what the loader takes from a program that has file capabilities:
// LD_LIBRARY_PATH, TMPDIR and others. It is for the application only, which has no such privilege.
func Environ() []string {
	const envStart, envEnd = 50, 51 // see proc_pid_stat(5)
	if !sys.Privileged() || os.Geteuid() != os.Getuid() || os.Getegid() != os.Getgid() {
		return os.Environ()
	}
	stat, _ := os.ReadFile("/proc/self/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])) // from the third
	if len(fields) <= envEnd-3 {
		return os.Environ()
	}
	start, _ := strconv.ParseUint(fields[envStart-3], 10, 64)
	end, _ := strconv.ParseUint(fields[envEnd-3], 10, 64)
	block := string(unsafe.Slice((*byte)(sys.Pointer(uintptr(start))), end-start))
	return strings.FieldsFunc(block, func(r rune) bool { return r == 0 })
}
