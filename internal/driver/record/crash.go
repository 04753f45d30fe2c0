package record

import (
	"context"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
)

// salvageTimeout is how long the files get to close after a panic, which may have left them stuck.
const salvageTimeout = 3 * time.Second

// survive runs the recording, and outlives a panic in any goroutine for the application's sake.
func (r *recorder) survive() (int, error) {
	causes, cancel := crash.Survive()
	defer cancel()
	var status int
	done := make(chan error, 1)
	go func() {
		defer crash.Guard()
		var err error
		status, err = r.run()
		done <- err
	}()
	select {
	case err := <-done:
		if !crash.Failed() {
			return status, err
		}
		r.salvage(<-causes)
	case cause := <-causes:
		r.salvage(cause)
	}
	if a := r.signals.started(); a != nil {
		<-a.Done()
	}
	return 0, ErrReported
}

// salvage saves what it can once the GPUs have been stopped. It relies on no other goroutine.
func (r *recorder) salvage(cause error) {
	r.console.Notef("internal error: sampling has been stopped, and any application runs on. "+
		"Please report this:\n%v", cause)
	done := make(chan struct{})
	go func() {
		defer crash.Guard()
		defer close(done)
		r.releaseClaim()
		if !closed(r.records.ready) {
			return
		}
		r.records.write(&capture.Note{
			GPU: -1, Code: capture.NoteCrashed, Warning: true,
			Text: "the recording ends here, at an internal error of rocspm",
		})
		if !r.endRecords(capture.End{Ns: r.Clock()}) {
			return
		}
		if r.onlyRing() {
			_ = r.closeRing(context.Background()) // the files that it could write are announced
		}
		_, _ = r.outputs.finish(context.Background(), r.console, false, r.outputs.destinations()...)
		r.outputs.settleRecovery(r.console, true)
	}()
	select {
	case <-done:
	case <-time.After(salvageTimeout):
	}
}
