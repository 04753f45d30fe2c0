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

// child is a process to start. os/exec will not do, because it gives a child the default action for
// signals that we inherited as ignored.
type child struct {
	path      string
	args, env []string
	streams   [3]*os.File // nil for a closed one
	extra     []int       // the other descriptors that it keeps
	mask      uint64      // of blocked signals
	tied      bool        // it is killed when we end
}

// call is a system call for the child to make.
type call struct {
	number uintptr
	args   [4]uintptr
	result int
}

const cloneFlags = unix.CLONE_VM | unix.CLONE_VFORK | int(unix.SIGCHLD) //nolint:unused // the assembly reads it

// vfork starts a process that shares our memory and makes the calls in turn, without touching the
// stack. It returns the pid, or -errno, once one of them has replaced or ended that process.
func vfork(calls *call) (pid int)

// script is what a child does before it becomes another program.
type script struct {
	calls  []call
	pinner runtime.Pinner
}

func (s *script) add(number uintptr, args ...uintptr) {
	c := call{number: number}
	copy(c.args[:], args)
	s.calls = append(s.calls, c)
}

// address keeps what a pointer leads to in place, for the child to read.
func (s *script) address(pointer any) uintptr {
	s.pinner.Pin(pointer)
	return reflect.ValueOf(pointer).Pointer()
}

func (s *script) text(text string) uintptr { return s.address(&append([]byte(text), 0)[0]) }

func (s *script) texts(texts []string) uintptr {
	list := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		list[i] = s.text(text)
	}
	return s.address(&list[0])
}

func (c child) start() (*os.Process, error) {
	var s script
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
		if !slices.Contains(c.extra, fd) {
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
	if c.tied {
		s.add(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
	}
	s.add(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, s.address(new(inherit.OpenFiles())))
	s.add(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, s.address(&c.mask), 0, 8)
	s.add(unix.SYS_EXECVE, s.text(c.path), s.texts(c.args), s.texts(c.env))
	s.add(unix.SYS_EXIT_GROUP, 127)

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

func (s *script) run() (pid int) {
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
