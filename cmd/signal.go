package cmd

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// untilSignal returns a context that the first SIGINT, SIGTERM or SIGHUP ends, with an error that
// carries a shell's status for it. A second signal ends the program.
func untilSignal(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		defer crash.Guard()
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			cancel(&exitError{128 + int(s.(syscall.Signal)), errors.New("interrupted")})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
