package cmd

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rocspm/rocspm/internal/driver/app"
)

// virtualRecording is 'rocspm record' on simulated GPUs, in virtual time. That stands still while any of the
// recorder's goroutines has work, so no sample is lost to a busy machine, and waiting costs nothing.
type virtualRecording struct {
	// stdout, if it is not nil, takes the place of a buffer.
	stdout io.Writer
	// during, if it is not nil, runs beside the recording, and may send it signals.
	during func(signal func(syscall.Signal))
}

func (v virtualRecording) run(t *testing.T, args ...string) (r result, err error) {
	synctest.Test(t, func(*testing.T) {
		var stdout, stderr bytes.Buffer
		signals, start := make(chan app.Event), time.Now()
		defer close(signals)
		var f recordFlags
		f.Signals, f.Clock = signals, func() int64 { return int64(time.Hour + time.Since(start)) }
		c := f.command()
		c.SilenceErrors, c.SilenceUsage = true, true
		c.SetArgs(args)
		c.SetIn(strings.NewReader(""))
		c.SetOut(cmp.Or[io.Writer](v.stdout, &stdout))
		c.SetErr(&stderr)
		if v.during != nil {
			go v.during(func(s syscall.Signal) { signals <- app.Event{Signal: s, At: time.Now()} })
		}
		err = c.Execute()
		if exit, ok := errors.AsType[*exitError](err); ok {
			r.status = exit.status
		}
		time.Sleep(time.Minute) // for the timers that are left
		r.stdout, r.stderr = stdout.String(), stderr.String()
	})
	return r, err
}

// recordVirtually makes a recording that has to succeed.
func recordVirtually(t *testing.T, args ...string) result {
	t.Helper()
	r, err := virtualRecording{}.run(t, args...)
	if err != nil {
		t.Fatalf("rocspm record %q: %v\n%s", args, err, r.stderr)
	}
	return r
}
