package app

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// action is the kernel's struct sigaction.
type action struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

const ignore = 1 // SIG_IGN

func handlerAddress() uintptr

// setAction returns the action that a signal had, and replaces it unless next is nil.
func setAction(sig syscall.Signal, next *action) (previous action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION,
		uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), 8, 0, 0)
	return previous
}

// SetMask replaces the blocked signals of the thread, to which the caller must be locked.
func SetMask(mask uint64) (previous uint64) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK,
		unix.SIG_SETMASK, uintptr(unsafe.Pointer(&mask)), uintptr(unsafe.Pointer(&previous)), 8, 0, 0)
	return previous
}

// Suspend stops the process as sig does by default, if still holds, and returns once it is continued.
// The signal is pending before still is asked, so a SIGCONT that comes in between cancels it.
func Suspend(sig syscall.Signal, still func() bool) (held bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer SetMask(SetMask(1 << (sig - 1)))
	ours := setAction(sig, &action{})
	defer setAction(sig, &ours)
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
	if held = still(); !held {
		setAction(sig, &action{handler: ignore}) // which discards it
	}
	SetMask(0)
	return held
}
