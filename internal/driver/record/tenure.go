package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/live"
)

// An ordinary recording holds each GPU once, from its start to its end or to a failure. A service holds a GPU many
// times over: it lends it to other recorders, and tries it again after a failure. Each time is a whole spm.Recording,
// from its acquire to its release, so the driver sees just what it would see of one process after another.

const (
	// A GPU that has failed is tried after firstRetry, and then at doubling times of up to lastRetry.
	firstRetry, lastRetry = time.Second, 2 * time.Minute
	// steadyTime is how long a GPU must have worked for its next failure to count as a first.
	steadyTime = time.Minute
	// mostHangs is how often a GPU may stop answering before it is left alone. Each time costs buffers that can never
	// be freed.
	mostHangs = 8
)

// noteLent is the code of the note that a GPU was left to another recorder.
const noteLent = "lent"

// errLent is why a unit has let go of a GPU that works.
var errLent = errors.New("another recorder has the GPU")

// run holds the GPU whenever it can, until ctx is done or the GPU has failed for good.
func (u *unit) run(ctx context.Context) {
	defer u.ended.Store(true)
	var retry time.Duration
	err := u.unready
	if err != nil && u.recording != nil {
		err = u.letGo(err)
	}
	for {
		if err == nil {
			began := time.Now()
			if err = u.serve(ctx); time.Since(began) > steadyTime {
				retry = 0
			}
		}
		var due <-chan time.Time
		switch {
		case err == nil:
			return
		case errors.Is(err, errLent):
			u.tellLent()
		case !u.recorder.isService() || u.hangs >= mostHangs || ctx.Err() != nil:
			u.tellFailure(err, "its recording ends here")
			return
		default:
			u.tellFailure(err, "is not sampled until it works again")
			retry = min(max(2*retry, firstRetry), lastRetry)
			due = time.After(retry)
		}
		if !u.awaitTurn(ctx, due) {
			return
		}
		if err = u.takeUp(ctx); errors.Is(err, context.Canceled) {
			return
		}
	}
}

// awaitTurn waits for due unless it is nil, for the driver to have let go of the last device, and for other
// recorders to have done. It reports false if ctx is done first.
func (u *unit) awaitTurn(ctx context.Context, due <-chan time.Time) bool {
	for closing := u.closing; due != nil || closing != nil || u.hold.Taker() != ""; {
		select {
		case <-due:
			due = nil
		case <-closing:
			closing = nil
		case <-u.hold.Changed():
		case <-ctx.Done():
			return false
		}
	}
	return ctx.Err() == nil
}

// takeUp opens and acquires the GPU anew, and starts to sample if that is wanted. If it fails, nothing is held.
func (u *unit) takeUp(ctx context.Context) error {
	// A simulated GPU's clock and workload live in its device, so only a failure gets it another.
	if !u.gpu.Simulated || u.failed.Load() {
		if err := u.open(); err != nil {
			return err
		}
	}
	if err := u.acquire(); err != nil {
		return u.letGo(err)
	}
	if err := u.obey(ctx); err != nil {
		return cmp.Or(u.letGo(err), context.Canceled)
	}
	u.recorder.console.Notef("%v is back", u.gpu)
	u.failed.Store(false)
	u.absence.Store(nil)
	return nil
}

func (u *unit) tellLent() {
	taker := cmp.Or(u.hold.Taker(), "another rocspm")
	note := capture.Note{GPU: u.gpu.Index, Code: noteLent, Text: fmt.Sprintf(
		"%v is not sampled while %s records it", u.gpu, taker)}
	u.absence.Store(&note)
	u.recorder.records.note(note)
}

// tellFailure says nothing of a try that has failed as the last did.
func (u *unit) tellFailure(err error, consequence string) {
	note := capture.Note{GPU: u.gpu.Index, Code: capture.NoteDeviceFailed, Warning: true, Text: fmt.Sprintf(
		"%v failed, and %s: %v", u.gpu, consequence, err)}
	u.failed.Store(true)
	u.everFailed.Store(true)
	if last := u.absence.Swap(&note); last == nil || *last != note {
		u.recorder.records.note(note)
	}
}

// status says what the records do not show of the GPU. Any goroutine may call it.
func (u *unit) status() live.DeviceStatus {
	s := live.DeviceStatus{Users: u.tap.Users()}
	if why := u.unlocked.Load(); why != nil && u.recorder.library == "" {
		s.CountingOff = fmt.Sprintf("Its figures are left out, because without the profiler lock a busy GPU reads "+
			"as idle: %v", *why)
	}
	switch absence := u.absence.Load(); {
	case absence != nil && absence.Code == noteLent:
		s.Health, s.Why = live.Lent, absence.Text
	case absence != nil:
		s.Health, s.Why = live.Failed, analysis.OneLine(absence.Text)
	case !u.recorder.wanted():
		s.Health = live.Paused
	}
	return s
}
