package record

import (
	"fmt"
	"time"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
)

// watch follows the schedule and the signals until the recording has to end.
// It never waits for a GPU or an output.
func (r *recorder) watch() {
	// A progress line would garble an application that writes to the same terminal.
	showProgress := r.app == nil || !term.IsTerminal(r.Stdout)
	if r.app == nil && r.Schedule.Duration == 0 && len(r.Schedule.Periods) == 0 {
		r.console.Notef("recording; press Ctrl-C to stop")
	}
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	change := time.NewTimer(0)
	defer change.Stop()
	appDone, lingering := r.appDone(), false
	for {
		select {
		case <-appDone:
			// Other ranks on these GPUs may have more to do, unless the job has failed.
			if r.app.Status() != 0 || r.claim.Load().Guests() == 0 {
				return
			}
			appDone, lingering = nil, true
		case sig := <-r.signals.commands:
			r.obeySignal(sig)
		case <-r.stopAsked:
			return
		case sig := <-r.signals.endings:
			r.interrupted(sig)
			return
		case <-r.unitsDone:
			return
		case <-change.C:
			now := r.elapsed()
			on, next, over := r.Schedule.At(now)
			if over {
				return
			}
			r.scheduled.Store(on)
			r.steer()
			change.Reset(next - now)
		case <-tick.C:
			if lingering && r.claim.Load().Guests() == 0 {
				return
			}
			if showProgress {
				r.console.progress(r.progress)
			}
		}
	}
}

// appDone is nil, and so never ready, unless an application has been started.
func (r *recorder) appDone() <-chan struct{} {
	if !r.running {
		return nil
	}
	return r.app.Done()
}

func (r *recorder) progress() string {
	return fmt.Sprintf("%s %.1f s: %s samples, %s, %s lost", r.state(), r.elapsed().Seconds(),
		text.Count(r.tally.samples.Load()), text.Bytes(r.growing().size()), text.Count(r.tally.lost.Load()))
}
