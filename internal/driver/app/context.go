package app

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// Interrupted is the error that context.Cause gives for a context that a signal has cancelled.
type Interrupted struct {
	Signal  syscall.Signal
	message string
}

func (i Interrupted) Error() string { return i.message }

// Interrupt returns the error for work that a signal has ended.
func Interrupt(sig syscall.Signal) error { return Interrupted{sig, "interrupted"} }

// UntilSignal returns a context that the first SIGINT, SIGTERM or SIGHUP ends.
// Under ExitOnSignal, the caller then has a grace period in which to finish.
func UntilSignal(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, terminationSignals()...)
	handlesSignals.Store(true)
	go func() {
		defer crash.Guard()
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			cancel(Interrupt(s.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// HoldingGPU returns a context for short work that programs a GPU. Until stop, no signal ends or
// suspends the process, which would leave the GPU programmed. Such a signal ends the context instead.
// ExitOnSignal still ends the process after its grace period, but releases the GPU first.
func HoldingGPU(ctx context.Context) (_ context.Context, stop func(), err error) {
	events, release, err := CatchSignals()
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		defer crash.Guard()
		defer cancel(nil)
		for e := range events {
			if e.Fatal() || e.Stops() || e.Signal == syscall.SIGTERM {
				cancel(Interrupted{e.Signal, "interrupted by a signal: " + SignalName(e.Signal)})
			}
		}
	}()
	return ctx, release, nil
}
