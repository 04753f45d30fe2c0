package app

import (
	"os"
	"reflect"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/driver/app/inherit"
)

// processSpec describes a process to start. os/exec cannot be used, because it gives a child the default action
// for signals that we inherited as ignored.
type processSpec struct {
	path      string
	args, env []string
	// streams holds its standard streams. A nil file stands for a stream that is closed.
	streams [3]*os.File
	// extraFDs lists the other descriptors that it inherits.
	extraFDs []int
	// mask is the set of signals that it starts with blocked.
	mask uint64
	// diesWithUs has the kernel kill it when this process ends.
	diesWithUs bool
}

// systemCall is one system call for the child to make. The child stores the return value in result.
type systemCall struct {
	number uintptr
	args   [4]uintptr
	result int
}

const cloneFlags = unix.CLONE_VM | unix.CLONE_VFORK | int(unix.SIGCHLD) //nolint:unused // the assembly reads it

// vfork starts a process that shares our memory and makes the calls in turn, without touching the
// stack. It returns the pid, or -errno, once one of them has replaced or ended that process.
func vfork(calls *systemCall) (pid int)

// childScript is the list of system calls that a child makes between vfork and exec.
type childScript struct {
	calls  []systemCall
	pinner runtime.Pinner
}

func (s *childScript) add(number uintptr, args ...uintptr) {
	c := systemCall{number: number}
	copy(c.args[:], args)
	s.calls = append(s.calls, c)
}

// address pins the memory that a pointer refers to, and returns its address for the child to use.
func (s *childScript) address(pointer any) uintptr {
	s.pinner.Pin(pointer)
	return reflect.ValueOf(pointer).Pointer()
}

func (s *childScript) cString(text string) uintptr { return s.address(&append([]byte(text), 0)[0]) }

func (s *childScript) cStringArray(texts []string) uintptr {
	list := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		list[i] = s.cString(text)
	}
	return s.address(&list[0])
}

func (c processSpec) start() (*os.Process, error) {
	var s childScript
	defer s.pinner.Unpin()
	for fd, file := range c.streams {
		if file == nil {
			s.add(unix.SYS_CLOSE, uintptr(fd))
			continue
		}
		// A copy above the standard streams cannot be overwritten before its turn.
		source, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, len(c.streams))
		if err != nil {
			return nil, err
		}
		defer unix.Close(source)
		s.add(unix.SYS_DUP3, uintptr(source), uintptr(fd))
	}
	for _, fd := range inherit.Inheritable() { // C libraries open some without O_CLOEXEC
		if !slices.Contains(c.extraFDs, fd) {
			s.add(unix.SYS_CLOSE, uintptr(fd))
		}
	}
	for sig := syscall.Signal(1); sig <= Last; sig++ {
		action := new([4]uint64) // SIG_DFL
		if inherit.Ignored(sig) {
			action[0] = 1 // SIG_IGN
		}
		s.add(unix.SYS_RT_SIGACTION, uintptr(sig), s.address(action), 0, 8)
	}
	if c.diesWithUs {
		s.add(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
	}
	s.add(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, s.address(new(inherit.OpenFiles())))
	s.add(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, s.address(&c.mask), 0, 8)
	s.add(unix.SYS_EXECVE, s.cString(c.path), s.cStringArray(c.args), s.cStringArray(c.env))
	s.add(unix.SYS_EXIT_GROUP, 127) // the child gets here only if execve fails

	pid := s.run()
	if pid < 0 {
		return nil, syscall.Errno(-pid)
	}
	process, err := os.FindProcess(pid)
	if failure := s.calls[len(s.calls)-2].result; err == nil && failure < 0 {
		_, _ = process.Wait()
		return nil, syscall.Errno(-failure)
	}
	return process, err
}

// run starts the child, and returns its pid or -errno.
func (s *childScript) run() (pid int) {
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer SetMask(SetMask(^uint64(0))) // no handler of ours may run in the child
	return vfork(&s.calls[0])
}

// suspended reports whether a child is stopped by a signal.
func suspended(p *os.Process) bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, p.Pid, &info, unix.WSTOPPED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err == nil && info.Signo != 0
}
