// Package crash keeps a panic from leaving a GPU programmed.
//
// Go has no handler for the panics of all goroutines, so each of ours begins with
//
//	defer crash.Guard()
//
// and a test checks that every goroutine in the module does. Code that programs a GPU registers a rescue
// function with Protect, which stops and releases it. Guard runs the rescues, and then lets the panic end
// the process, unless Survive is in force so that the profiled application can finish.
package crash

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

var (
	// rescues has a *func() key for each function that was given to Protect.
	rescues sync.Map
	// rescuing is held while the rescues run, so that a second caller waits for them too.
	rescuing sync.Mutex
	// listeners has a chan error key for each call of Survive that is in force.
	listeners sync.Map
	failed    atomic.Bool
)

// Protect registers a function to run after a panic in any goroutine, or before a forced exit, until cancel is
// called. The function must end in a bounded time, whatever locks other goroutines hold.
func Protect(rescue func()) (cancel func()) {
	rescues.Store(&rescue, nil)
	return func() { rescues.Delete(&rescue) }
}

// Survive keeps a panic from ending the process, until cancel is called. The goroutine that panicked
// stops for ever, and the cause comes on the channel once the rescues have run.
func Survive() (causes <-chan error, cancel func()) {
	c := make(chan error, 1)
	listeners.Store(c, nil)
	return c, func() { listeners.Delete(c) }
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
		select {} // returning would tell those who wait for this goroutine that its work is done
	}
	panic(value)
}

// Fail treats an error as a panic. It runs the rescues, and reports whether Survive is in force.
func Fail(cause error) (survive bool) {
	failed.Store(true)
	Rescue()
	for c := range listeners.Range {
		survive = true
		select {
		case c.(chan error) <- cause:
		default: // only the first cause is reported
		}
	}
	return survive
}

// Rescue runs every function that was given to Protect, and waits for them. They run concurrently, so
// that a GPU that does not answer delays no other.
func Rescue() {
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
