// Package crash keeps a panic from leaving a GPU programmed.
//
// Go has no handler for the panics of all goroutines, so each of ours begins with
//
//	defer crash.Guard()
//
// and a test holds every goroutine in the module to that.
package crash

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

var (
	rescues   sync.Map   // of *func()
	rescuing  sync.Mutex // held while they run
	survivors sync.Map   // of chan error
	failed    atomic.Bool
)

// Protect has rescue run after a panic in any goroutine, until cancel is called. A rescue must end
// in a bounded time, whatever other goroutines hold or fail to do.
func Protect(rescue func()) (cancel func()) {
	rescues.Store(&rescue, nil)
	return func() { rescues.Delete(&rescue) }
}

// Survive keeps a panic from ending the process, until cancel is called. The goroutine that panicked
// stops for ever, and the cause comes on the channel once the rescues have run.
func Survive() (causes <-chan error, cancel func()) {
	c := make(chan error, 1)
	survivors.Store(c, nil)
	return c, func() { survivors.Delete(c) }
}

// Failed reports whether there has been a panic, even if its rescues are still running.
func Failed() bool { return failed.Load() }

// Guard, when deferred, runs the rescues after a panic. Unless Survive is in force, the panic goes on.
func Guard() {
	value := recover()
	if value == nil {
		return
	}
	if Fail(fmt.Errorf("panic: %v\n%s", value, debug.Stack())) {
		select {} // those who wait for this goroutine must not take its work for done
	}
	panic(value)
}

// Fail runs the rescues, and reports whether the process is to survive.
func Fail(cause error) (survive bool) {
	failed.Store(true)
	rescue()
	for c := range survivors.Range {
		survive = true
		select {
		case c.(chan error) <- cause:
		default: // the first cause is the one to tell
		}
	}
	return survive
}

// rescue runs all at once, so that a GPU that does not answer delays no other.
func rescue() {
	rescuing.Lock()
	defer rescuing.Unlock()
	var all sync.WaitGroup
	for f := range rescues.Range {
		rescues.Delete(f)
		all.Go(func() {
			defer func() { _ = recover() }() // the other rescues must still finish
			(*f.(*func()))()
		})
	}
	all.Wait()
}
