package app

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction is the kernel's struct sigaction.
type sigaction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

const sigIgnore = 1 // SIG_IGN

// handlerAddress returns the address of the signal handler in handler_*.s.
func handlerAddress() uintptr

// setAction returns the action that a signal had, and replaces it unless next is nil.
func setAction(sig syscall.Signal, next *sigaction) (previous sigaction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION,
		uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), 8, 0, 0)
	return previous
}

// SetMask replaces the set of signals that the calling thread blocks, in which signal n is bit n - 1. The
// caller must be locked to its thread.
func SetMask(mask uint64) (previous uint64) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK,
		unix.SIG_SETMASK, uintptr(unsafe.Pointer(&mask)), uintptr(unsafe.Pointer(&previous)), 8, 0, 0)
	return previous
}

// Suspend stops the process as sig does by default, and returns once the process is continued. It does nothing,
// and returns false, unless still reports that the stop is still wanted. The signal is made pending before
// still is called, so a SIGCONT that arrives after that check cancels the stop.
func Suspend(sig syscall.Signal, still func() bool) (held bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer SetMask(SetMask(1 << (sig - 1)))
	ours := setAction(sig, &sigaction{})
	defer setAction(sig, &ours)
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
	if held = still(); !held {
		setAction(sig, &sigaction{handler: sigIgnore}) // ignoring a pending signal discards it
	}
	SetMask(0)
	return held
}
