package cmd

import (
	"context"
	"errors"
	"syscall"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/driver/app"
)

// holdingGPU returns a context for short work that programs a GPU. Until stop, no signal ends or
// suspends the process, which could then not undo that. One that would ends the context instead, with
// an error that carries a shell's status for it.
func holdingGPU(ctx context.Context) (_ context.Context, stop func(), err error) {
	events, release, err := app.CatchSignals()
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		defer crash.Guard()
		defer cancel(nil)
		for e := range events {
			if e.Fatal() || e.Stops() || e.Signal == syscall.SIGTERM {
				cause := errors.New("interrupted by a signal: " + app.SignalName(e.Signal))
				cancel(&exitError{128 + int(e.Signal), cause})
			}
		}
	}()
	return ctx, release, nil
}
