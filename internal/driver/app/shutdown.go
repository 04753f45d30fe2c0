package app

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/outfile"
)

const (
	// gracePeriod is how long a command that handles signals has to end by itself after one.
	gracePeriod = 2 * time.Second
	// removalTimeout bounds the removal of drafts, because their file system may be what has stalled.
	removalTimeout = 2 * time.Second
	// messageTimeout bounds the last message, because standard error may be a full pipe.
	messageTimeout = 100 * time.Millisecond
)

var (
	// handlesSignals is set once the program has asked to be told of signals, by UntilSignal or CatchSignals.
	handlesSignals atomic.Bool
	// watchdogs has a chan os.Signal for each ExitOnSignal that is in force.
	watchdogs sync.Map
)

// terminationSignals returns SIGINT, SIGTERM and SIGHUP, without those that were inherited as ignored,
// as SIGHUP is under nohup.
var terminationSignals = sync.OnceValue(func() []os.Signal {
	return slices.DeleteFunc([]os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}, signal.Ignored)
})

// ExitOnSignal makes SIGINT, SIGTERM and SIGHUP end the process, whatever it is waiting for, until stop
// is called. A command that handles signals first gets a grace period in which to end by itself. Then any
// GPU is stopped and released, the drafts of outputs are removed, and the process exits with 128 + n.
//
// A second signal does not shorten the grace period, because timeout(1) and job launchers send two.
func ExitOnSignal(stderr io.Writer) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, terminationSignals()...)
	watchdogs.Store(signals, nil)
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer crash.Guard()
		if sig, due := awaitForcedExit(signals, stopping); due {
			forceExit(sig, stderr)
		}
		close(stopped)
	}()
	return func() {
		close(stopping)
		<-stopped // a forced exit that has begun must not be cut short by the program's own
		watchdogs.Delete(signals)
		signal.Stop(signals)
	}
}

// awaitForcedExit waits for a signal and then for the grace period. due is false if stopping is closed first.
func awaitForcedExit(signals <-chan os.Signal, stopping <-chan struct{}) (sig syscall.Signal, due bool) {
	select {
	case received := <-signals:
		sig = received.(syscall.Signal)
	case <-stopping:
		return 0, false
	}
	if !handlesSignals.Load() {
		return sig, true
	}
	select {
	case <-time.After(gracePeriod):
		return sig, true
	case <-stopping:
		return 0, false
	}
}

// alertWatchdogs passes on a signal that CatchSignals has taken, and that package os/signal therefore never sees.
func alertWatchdogs(sig os.Signal) {
	if !slices.Contains(terminationSignals(), sig) {
		return
	}
	for signals := range watchdogs.Range {
		select {
		case signals.(chan os.Signal) <- sig:
		default: // only the first signal counts
		}
	}
}

// forceExit cleans up without the help of any other goroutine, and exits. It does not raise the signal
// again, because the kernel would ignore that in PID 1.
func forceExit(sig syscall.Signal, stderr io.Writer) {
	signal.Ignore(syscall.SIGPIPE) // the reader of standard error may have had the same signal
	crash.Rescue()
	runFor(removalTimeout, outfile.RemoveOpenDrafts)
	runFor(messageTimeout, func() { fmt.Fprintf(stderr, "rocspm: interrupted by %s\n", SignalName(sig)) })
	os.Exit(128 + int(sig))
}

// runFor runs work, and stops waiting for it after the timeout.
func runFor(timeout time.Duration, work func()) {
	done := make(chan struct{})
	go func() {
		defer crash.Guard()
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(timeout):
	}
}
