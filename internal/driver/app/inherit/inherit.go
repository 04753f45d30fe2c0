// Package inherit records the state that this process inherited from its parent, so that the application can be
// given the same.
//
// Before any Go code runs, the runtime replaces the signals' dispositions and mask, fills closed standard
// streams with /dev/null and raises the limit on open files. It offers no way to ask what they were, so they
// are saved earlier still: by a hook in the runtime's first mmap (startup_nocgo.go), or by a C constructor
// (startup_cgo.go). If neither ran, the package falls back on the state that the runtime has left.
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
	// streams holds the result of F_GETFD for each standard stream, which is negative if it was closed.
	streams [3]int64
	// actions holds the struct sigaction of signal n at index n - 1.
	actions [64][4]uint64
}

// A process cannot have started with a limit of no open files, so that value means that nothing was saved.
func init() {
	if atStartup.openFiles.Cur == 0 {
		atStartup = current()
	}
}

// current returns the state as the Go runtime has left it. It stands in for the inherited state if a
// version of Go does not call the hook, and is what os/exec would pass on, but for a higher limit on open
// files. The runtime leaves SIGHUP, SIGINT and the job control signals ignored, so nohup still works.
func current() (s state) {
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &s.openFiles) // these calls fail only for bad arguments
	var mask unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, nil, &mask)
	s.mask = mask.Val[0]
	for i := range s.actions {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION,
			uintptr(i+1), 0, uintptr(unsafe.Pointer(&s.actions[i])), unsafe.Sizeof(s.mask), 0, 0)
	}
	return s
}

// Ignored reports whether a signal was ignored.
func Ignored(sig syscall.Signal) bool { return atStartup.actions[sig-1][0] == 1 }

// Mask returns the signals that were blocked, with signal n at bit n - 1.
func Mask() uint64 { return atStartup.mask }

// OpenFiles returns the limit on open files.
func OpenFiles() unix.Rlimit { return atStartup.openFiles }

// Closed reports whether a descriptor is a standard stream that was closed.
func Closed(fd int) bool { return fd < len(atStartup.streams) && atStartup.streams[fd] < 0 }

// Extra lists the descriptors above the standard streams that this process inherited.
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

// Environ returns the environment for the application. That is os.Environ, plus the variables that the dynamic
// loader removes from a program with file capabilities, such as LD_LIBRARY_PATH and TMPDIR. They are safe to
// pass on because the application has no such privilege, but rocspm itself must not use them.
func Environ() []string {
	const envStart, envEnd = 50, 51 // see proc_pid_stat(5)
	if !sys.Privileged() || os.Geteuid() != os.Getuid() || os.Getegid() != os.Getgid() {
		return os.Environ()
	}
	stat, _ := os.ReadFile("/proc/self/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])) // fields[0] is field 3
	if len(fields) <= envEnd-3 {
		return os.Environ()
	}
	start, _ := strconv.ParseUint(fields[envStart-3], 10, 64)
	end, _ := strconv.ParseUint(fields[envEnd-3], 10, 64)
	block := string(unsafe.Slice((*byte)(sys.Pointer(uintptr(start))), end-start))
	return strings.FieldsFunc(block, func(r rune) bool { return r == 0 })
}
