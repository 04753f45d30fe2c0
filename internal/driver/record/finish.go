package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/app"
)

const (
	// lastWords is how long the files stay open for the last events of an application that was sent a signal.
	lastWords = 2 * time.Second
	// patience is how long, after a signal, a disk that has stalled or a reader that lags is waited for.
	patience = 10 * time.Second
	// pipePatience is how long, after a signal, a reader that takes nothing is waited for.
	pipePatience = 3 * time.Second
)

var (
	errStalled = fmt.Errorf("an output has taken no data for %v, and is left as it is; "+
		"a .spm capture is readable up to there", patience)
	errPipeStalled = fmt.Errorf("the reader of a pipe has taken no data for %v, and does not get the rest",
		pipePatience)
)

// finish waits until the GPUs are stopped, drained and released, and the outputs are whole. A signal never cuts short
// the release of a GPU or the writing of samples to a disk that works. It does bound the wait for an output that has
// stalled, and a further one gives up what can be made from the capture later: pages, traces and tables of kernels.
func (r *recorder) finish() error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	done := make(chan error, 1)
	signalled := r.signals.count.Load() > 0
	go func() {
		defer crash.Guard()
		done <- r.conclude(ctx, signalled)
	}()
	firstSignal := time.Now()
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	slow := time.After(lastWords + time.Second)
	for {
		select {
		case err := <-done:
			return err
		case sig := <-r.signals.endings:
			if r.interrupted(sig); r.signals.count.Load() == 1 {
				firstSignal = time.Now()
			}
			if r.samplesSafe.Load() {
				cancel(errors.New(app.SignalName(sig.Signal) + " interrupted the work"))
			} else {
				r.console.Notef("still releasing the GPU and closing the files")
			}
		case <-slow:
			if r.samplesSafe.Load() {
				r.console.Notef("the samples are saved, and rocspm is analysing them; a signal gives that up")
			} else if closed(r.unitsDone) {
				r.console.Notef("still writing what an output was too slow for; two signals give it up, after %v",
					patience)
			}
		case <-tick.C:
			if r.signals.count.Load() > 0 && r.loseLaggards(time.Since(firstSignal)) {
				return errStalled
			}
		}
	}
}

// loseLaggards stops waiting for the outputs that are too far behind, so long after the first signal.
// It reports whether one has stalled that the others cannot be finished without.
func (r *recorder) loseLaggards(waited time.Duration) (stalled bool) {
	if r.toPipes != nil && min(waited, r.outputs.pipes.named.Blocked()) > pipePatience {
		r.toPipes.abandon()
	}
	if waited < patience {
		return false
	}
	for _, c := range r.records.consumers {
		if c.queue != nil && (c == r.toPipes || r.signals.count.Load() > 1) {
			c.queue.Hurry()
		}
	}
	snapshot := r.snapshots.current.Load()
	return r.growing().blocked(r.pipesGivenUp()) > patience || snapshot != nil && snapshot.blocked(false) > patience
}

func (r *recorder) pipesGivenUp() bool { return r.toPipes != nil && closed(r.toPipes.abandoned) }

// conclude is the work that finish waits for.
func (r *recorder) conclude(ctx context.Context, signalled bool) error {
	end := r.awaitGPUs()
	if signalled && r.running {
		select {
		case <-r.appDone():
		case <-time.After(lastWords):
		}
	}
	if closed(r.appDone()) {
		end.Status = new(r.app.Status())
	}
	r.closeTrace()
	r.closeSnapshots()
	if !r.endRecords(end) {
		return errors.New("the outputs were closed after an internal error")
	}
	r.samplesSafe.Store(true)
	summary, err := r.finishOutputs(ctx)

	failed := 0
	for _, u := range r.units {
		if u.failed.Load() {
			failed++
		}
	}
	sampled := slices.ContainsFunc(r.units, func(u *unit) bool { return u.sampledUntil.Load() != 0 })
	switch {
	case failed > 0:
		return errors.Join(err, fmt.Errorf("%d of %d GPUs failed; what they recorded until then is saved",
			failed, len(r.units)))
	case err == nil && sampled && summary.Samples == 0 && !signalled && r.limitReached.Load() == nil:
		return errors.New("the GPU sent no samples; run 'rocspm doctor --self-test' to find out why")
	}
	return err
}

// awaitGPUs lets others have the GPUs as soon as the driver has them back, and then waits for their last samples.
func (r *recorder) awaitGPUs() capture.End {
	for _, u := range r.units {
		select {
		case <-u.released:
		case <-r.unitsDone:
		}
	}
	r.releaseClaim()
	<-r.unitsDone
	failed := slices.ContainsFunc(r.units, func(u *unit) bool { return u.everFailed.Load() })
	return capture.End{Ns: r.Clock(), Complete: !failed}
}

// endRecords ends the recording for every consumer, with the reason if that is early. The captures and the tables of
// counters are then closed. It reports false if that has been done before.
func (r *recorder) endRecords(end capture.End) bool {
	return r.records.end(func() (last []capture.Record) {
		end := end
		if why := r.limitReached.Load(); why != nil {
			last = append(last, why)
		}
		if err := r.growing().failure(); err != nil && !r.onlyRing() && r.rotation == nil {
			end.Complete = false
			why := fmt.Sprintf("the recording stopped early: %v", err)
			last = append(last, &capture.Note{GPU: -1, Code: capture.NoteOutputFailed, Warning: true, Text: why})
		}
		return append(last, &end)
	})
}

// finishOutputs makes all that is made at the end, and tells the user what the recording came to.
func (r *recorder) finishOutputs(ctx context.Context) (*capture.Summary, error) {
	ended := []*destination{r.outputs.disk, r.outputs.reduced, r.outputs.pipes}
	var pipeErr error
	if r.pipesGivenUp() {
		ended, pipeErr = ended[:2], errPipeStalled
	}
	// The totals are those of the files, which may have stopped at a limit.
	summary := r.tally.summary
	at := slices.IndexFunc(ended, func(d *destination) bool { return !d.empty() })
	if at >= 0 && !r.onlyRing() && r.rest.Load() == nil {
		summary = ended[at].summary
	}
	r.printTotals(summary)
	rendered, err := r.outputs.finish(ctx, r.console, summary.Samples > 0, ended...)
	if r.onlyRing() {
		err = nil // only the recovery capture can have failed
	}
	if r.Ring > 0 {
		err = errors.Join(err, r.closeRing(ctx))
	}
	err = errors.Join(err, pipeErr, r.finishRest())
	if r.rotation != nil {
		err = errors.Join(err, r.rotation.finish())
	}
	if why := r.filesEnded.Load(); why != nil && why.Code != capture.NoteMaxSize && err == nil {
		err = fmt.Errorf("the files ended before the exporter did: %s", why.Text)
	}
	if r.summarizes() && r.filesEnded.Load() == nil && summary.Samples > 0 {
		if err := r.printSummary(ctx, rendered); err != nil {
			r.console.Notef("no summary: %v", err)
		}
	}
	r.outputs.settleRecovery(r.console, err != nil)
	return summary, err
}

// awaitApp returns the status to exit with, once the application has ended. However many signals
// come, that is the application's to decide: it may be a debugger, or be writing a checkpoint.
func (r *recorder) awaitApp() int {
	for r.running {
		select {
		case <-r.app.Done():
			if death := r.app.Death(); death != "" {
				r.console.Notef("%s", death)
			}
			return r.app.Status()
		case sig := <-r.signals.endings:
			r.interrupted(sig)
		case sig := <-r.signals.commands:
			r.console.Notef("%s does nothing, since this rocspm is not recording; "+
				"without --pass-signals=false, it would go to the application", app.SignalName(sig))
		}
	}
	if r.signals.pending() { // it came before there was an application to start
		r.interrupted(<-r.signals.endings)
	}
	if r.signals.first != 0 {
		return 128 + int(r.signals.first)
	}
	return 0
}
