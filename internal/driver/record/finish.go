package record

import (
	"errors"
	"fmt"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/app"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

const (
	// lastWords is how long the files stay open for an application that was sent a signal.
	lastWords = 2 * time.Second
	// patience is how long a stalled output is waited for after a second signal.
	patience = 10 * time.Second
)

var errStalled = fmt.Errorf("an output has taken no data for %v, and is left as it is; "+
	"a .spm capture is readable up to there", patience)

// finish waits until the GPUs are stopped, drained and released, and closes the outputs. Signals cannot cut it
// short, unless there are two and an output is far behind.
func (r *recorder) finish() error {
	done := make(chan error, 1)
	signalled := r.signals.count.Load() > 0
	go func() {
		defer crash.Guard()
		done <- r.conclude(signalled)
	}()
	began := time.Now()
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	slow := time.After(lastWords + time.Second)
	for {
		select {
		case err := <-done:
			return err
		case sig := <-r.signals.endings:
			r.interrupted(sig)
			r.console.Notef("still releasing the GPU and closing the files")
		case <-slow:
			if r.writer.outlet != nil && !closed(r.writer.outlet.done) {
				r.console.Notef("still writing what an output was too slow for; "+
					"two signals give it up, after %v", patience)
			}
		case <-tick.C:
			if r.signals.count.Load() < 2 || time.Since(began) < patience {
				continue
			}
			r.writer.hurry()
			if r.writer.writing.elapsed() > patience {
				return errStalled
			}
		}
	}
}

func (r *recorder) conclude(signalled bool) error {
	for _, u := range r.units {
		select {
		case <-u.released:
		case <-r.unitsDone:
		}
	}
	r.claim.Release()
	<-r.unitsDone
	end := capture.End{Ns: sys.BootNs(), Complete: true}
	sampled, failed := false, 0
	for _, u := range r.units {
		sampled = sampled || u.sampledUntil.Load() != 0
		if u.failed.Load() {
			end.Complete = false
			failed++
		}
	}
	if signalled && r.running {
		select {
		case <-r.appDone():
		case <-time.After(lastWords):
		}
	}
	select {
	case <-r.appDone():
		end.Status = new(r.app.Status())
	default:
	}
	r.closeTrace()
	r.closeSnapshots()
	summary, err := r.writer.close(end)
	if summary == nil {
		return err
	}
	r.printTotals(summary)
	if r.Ring > 0 {
		err = errors.Join(err, r.closeRing())
	}
	if !r.NoSummary && summary.Samples > 0 {
		if err := r.printSummary(summary); err != nil {
			r.console.Notef("no summary: %v", err)
		}
	}
	switch {
	case failed > 0:
		return errors.Join(err, fmt.Errorf("%d of %d GPUs failed; what they recorded until then is saved",
			failed, len(r.units)))
	case r.writer.quota != nil && r.writer.quota.why != nil:
		return err
	case err == nil && sampled && summary.Samples == 0 && !signalled:
		return errors.New("the GPU sent no samples; run 'rocspm doctor --self-test' to find out why")
	}
	return err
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
				"--pass-signals gives it to the application", app.SignalName(sig))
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
