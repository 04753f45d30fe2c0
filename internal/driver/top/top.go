// Package top runs 'rocspm top'. It asks recorders for their latest figures, as 'rocspm ctl status' does, and
// shows them. If there is no recorder to ask, it runs one of its own that writes no file.
package top

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/app"
	"github.com/rocspm/rocspm/internal/driver/ctl"
	"github.com/rocspm/rocspm/internal/driver/record"
	screen "github.com/rocspm/rocspm/internal/write/top"
)

// Top shows what this user's recorders see or, if there are none, what a recorder of its own does.
type Top struct {
	PIDs []int
	// Machine asks for a recorder of top's own, if it chooses any GPUs.
	Machine host.Options
	Refresh time.Duration
	// Duration is how long to watch, or 0 to watch until told to end.
	Duration time.Duration

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run returns nil when the user quits, the reader leaves or the recordings end, and app.Interrupted after a signal.
func (t *Top) Run() error {
	err := t.run()
	if interrupted, _ := errors.AsType[app.Interrupted](err); interrupted.Signal == syscall.SIGPIPE {
		return nil
	}
	return err
}

func (t *Top) run() error {
	if len(t.PIDs) == 0 && t.Machine.Simulate == "" && len(t.Machine.Devices) == 0 {
		t.PIDs, _ = host.Recorders() // if they cannot be listed, a claim will still name the holder
	}
	if len(t.PIDs) == 0 {
		return t.sample()
	}
	ctx, stop, err := app.HoldingGPU(context.Background()) // which leaves no signal to spoil the terminal
	if err != nil {
		return err
	}
	defer stop()
	replies, err := ctl.SendAll(t.PIDs, host.Status)
	if len(replies) == 0 {
		return err
	}
	if !slices.ContainsFunc(replies, func(r ctl.Reply) bool { return r.Live != nil }) {
		return fmt.Errorf("recorder %d works out no metrics: start it without --no-summary", replies[0].PID)
	}
	return t.watch(ctx, "recorder "+strings.Trim(fmt.Sprint(t.PIDs), "[]"))
}

// sample runs a recorder that writes nothing, and watches it as it would any other.
func (t *Top) sample() error {
	var messages bytes.Buffer
	ready := make(chan struct{})
	setup := &record.Setup{Machine: t.Machine, OnlyLive: true}
	setup.Stderr, setup.Started = &messages, func() { close(ready) }
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	ended := make(chan error, 1)
	go func() {
		defer crash.Guard()
		defer cancel(errDone)
		status, err := setup.Run()
		if status > 128 {
			err = app.Interrupt(syscall.Signal(status - 128))
		}
		ended <- err
	}()
	select {
	case err := <-ended:
		return err
	case <-ready:
	}
	t.PIDs = []int{os.Getpid()}
	watchErr := t.watch(ctx, "sampled by top")
	_, _ = ctl.SendAll(t.PIDs, host.Stop) // it may have ended already
	err := <-ended
	if errors.Is(err, record.ErrReported) {
		_, _ = messages.WriteTo(t.Stderr) // there is nowhere else to tell of an error
	}
	return errors.Join(watchErr, err)
}

var errDone = errors.New("there is no more to show")

// watch draws on another goroutine, so that neither a reader nor a recorder that stalls can keep it from ending.
func (t *Top) watch(ctx context.Context, source string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	quit := func() { cancel(errDone) }
	if t.Duration > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, t.Duration, errDone)
		defer stop()
	}
	display := screen.Open(t.Stdin, t.Stdout, quit)
	defer display.Close()
	go func() {
		defer crash.Guard()
		cancel(t.draw(ctx, display, source))
	}()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, errDone) && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}

func (t *Top) draw(ctx context.Context, display screen.Display, source string) error {
	for wait := 2 * record.RefreshPeriod; ; wait = t.Refresh { // a new recorder needs a moment to have anything to tell
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		replies, err := ctl.SendAll(t.PIDs, host.Status)
		if len(replies) == 0 && errors.Is(err, host.ErrNoRecorder) {
			return errDone
		}
		frame := replies.Frame(source)
		if err != nil && !errors.Is(err, host.ErrNoRecorder) {
			frame.Warnings = append(frame.Warnings, err.Error())
		}
		if err := display.Show(frame); err != nil {
			return err
		}
	}
}
