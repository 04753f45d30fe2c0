// Package top runs 'rocspm top'. It asks recorders for their latest figures, as 'rocspm ctl status' does, and
// shows them. If this user has no recorder, it asks the exporter that holds the GPUs. If there is none either, it runs
// a recorder of its own that writes no file.
package top

import (
	"bytes"
	"cmp"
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
	"github.com/rocspm/rocspm/internal/reduce/live"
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
	// JSON asks for one reading, which is taken after Duration.
	JSON bool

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
	var shared *sharedFigures
	if len(t.PIDs) == 0 {
		if shared = findShared(t.Machine); shared == nil {
			return t.sample()
		}
	}
	ctx, stop, err := app.HoldingGPU(context.Background()) // which leaves no signal to spoil the terminal
	if err != nil {
		return err
	}
	defer stop()
	if shared != nil {
		return t.watch(ctx, shared.read, 0)
	}
	replies, err := ctl.SendAll(t.PIDs, host.Status)
	if len(replies) == 0 {
		return err
	}
	if !slices.ContainsFunc(replies, func(r ctl.Reply) bool { return r.Live != nil }) {
		return fmt.Errorf("recorder %d works out no metrics: start it without --no-summary", replies[0].PID)
	}
	return t.watch(ctx, t.askRecorders("recorder "+strings.Trim(fmt.Sprint(t.PIDs), "[]")), 0)
}

// sample runs a recorder that writes nothing, and watches it as it would any other.
func (t *Top) sample() error {
	var messages lastMessages
	ready := make(chan struct{})
	setup := &record.Setup{Machine: t.Machine}
	setup.OnlyLive, setup.Stderr, setup.Started = true, &messages, func() { close(ready) }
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
	watchErr := t.watch(ctx, t.askRecorders("sampled by top"), live.Present+record.RefreshPeriod)
	_, _ = ctl.SendAll(t.PIDs, host.Stop) // it may have ended already
	err := <-ended
	if errors.Is(err, record.ErrReported) {
		_, _ = messages.WriteTo(t.Stderr) // there is nowhere else to tell of an error
	}
	return errors.Join(watchErr, err)
}

// lastMessages keeps what a recorder has printed of late, since it may run for weeks.
type lastMessages struct{ bytes.Buffer }

func (m *lastMessages) Write(b []byte) (int, error) {
	for m.Len() > 16<<10 {
		_, _ = m.ReadBytes('\n') // at worst it takes all
	}
	return m.Buffer.Write(b)
}

var errDone = errors.New("there is no more to show")

// source returns the latest figures, or errDone once there will be no more.
type source func() (*screen.Frame, error)

func (t *Top) askRecorders(name string) source {
	return func() (*screen.Frame, error) {
		replies, err := ctl.SendAll(t.PIDs, host.Status)
		if len(replies) == 0 && errors.Is(err, host.ErrNoRecorder) {
			return nil, errDone
		}
		frame := replies.Frame(name)
		if err != nil && !errors.Is(err, host.ErrNoRecorder) {
			frame.Findings = append(frame.Findings,
				live.Finding{Code: "no_answer", Text: err.Error(), GPUs: []int{}, Fault: true})
		}
		return frame, nil
	}
}

// watch draws on another goroutine, so that neither a reader nor a recorder that stalls can keep it from ending.
// warmUp is how long the source needs to have figures of a whole second.
func (t *Top) watch(ctx context.Context, read source, warmUp time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	show := func() error { return t.printReading(ctx, read, max(warmUp, t.Duration)) }
	if !t.JSON {
		if t.Duration > 0 {
			var stop func()
			ctx, stop = context.WithTimeoutCause(ctx, t.Duration, errDone)
			defer stop()
		}
		display := screen.Open(t.Stdin, t.Stdout, func() { cancel(errDone) })
		defer display.Close()
		show = func() error { return t.draw(ctx, display, read) }
	}
	go func() {
		defer crash.Guard()
		cancel(show())
	}()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, errDone) && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}

// sleep reports false if ctx is done first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (t *Top) draw(ctx context.Context, display screen.Display, read source) error {
	// A new recorder needs a moment to have anything to tell.
	for wait := 2 * record.RefreshPeriod; sleep(ctx, wait); wait = t.Refresh {
		frame, err := read()
		if err == nil {
			err = display.Show(frame)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// printReading waits a little longer for a GPU that is sampled and has no figures yet, nor a reason for that.
func (t *Top) printReading(ctx context.Context, read source, wait time.Duration) error {
	const tries = 30
	undecided := func(g live.GPU) bool { return g.Health == live.OK && g.State == live.NotSampled }
	for try := 1; sleep(ctx, wait); try, wait = try+1, record.RefreshPeriod {
		frame, err := read()
		if err != nil {
			return errors.New("the recording ended before a reading could be taken")
		}
		if try == tries || !slices.ContainsFunc(frame.GPUs, undecided) {
			return cmp.Or(frame.WriteJSON(t.Stdout), errDone)
		}
	}
	return nil
}
