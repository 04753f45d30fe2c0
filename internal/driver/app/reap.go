package app

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// orphanPollPeriod is how often the main thread looks for a new orphan while it has no child to wait for.
const orphanPollPeriod = 20 * time.Millisecond

// RunMain runs the program, and exits with the status that it returns. Meanwhile it reaps the children
// that the program did not start, which would otherwise stay zombies. A process gets such children in
// three ways: as PID 1 of a container, as a subreaper (an attribute that survives exec), and from the
// program that it replaced by exec.
//
// The kernel makes all of those the children of the main thread, whereas a process that we start is the
// child of the thread that started it. So the main thread runs nothing else, and waits only for its own
// children. It cannot then take an exit status that os/exec or an App is waiting for. This holds as long
// as no goroutine ends while it is locked to a thread, because that thread's children would move to the
// main thread.
//
// The caller must be the main goroutine, and an init function must have called runtime.LockOSThread.
func RunMain(program func() int) {
	if os.Getpid() == 1 {
		// SIGPIPE cannot end PID 1, and Go would exit with status 2 instead. This makes the write fail.
		signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	}
	adopts := adoptsOrphans()
	if !adopts && !reapOne(unix.WNOHANG) {
		runtime.UnlockOSThread()
		os.Exit(program())
	}
	go func() {
		defer crash.Guard()
		os.Exit(program())
	}()
	for {
		switch {
		case reapOne(0):
		case adopts:
			time.Sleep(orphanPollPeriod)
		default:
			select {} // the inherited children are gone, and no others can come
		}
	}
}

// adoptsOrphans reports whether the kernel makes this process the parent of its orphaned descendants.
func adoptsOrphans() bool {
	var subreaper int32
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&subreaper)), 0)
	return os.Getpid() == 1 || subreaper != 0
}

// reapOne waits for a child of the calling thread to end. It returns false if the thread has no children.
func reapOne(options int) bool {
	_, err := unix.Wait4(-1, nil, options|unix.WNOTHREAD|unix.WALL, nil)
	return err == nil || errors.Is(err, unix.EINTR)
}
