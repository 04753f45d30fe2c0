package recorder

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/describe"
	"github.com/rocspm/rocspm/internal/machine"
	"github.com/rocspm/rocspm/spm"
)

// unit records one GPU, on a goroutine of its own.
type unit struct {
	recorder  *recorder
	gpu       machine.GPU
	device    spm.Device
	recording *spm.Recording
	layouts   []*aqlprofile.Layout
	turn      int // the layout in use

	wake     chan struct{} // the recorder has changed its mind
	sampling atomic.Bool
	sampled  atomic.Bool // at any time
	failed   atomic.Bool

	describer *describe.Device // the consumer's
}

func newUnit(r *recorder, gpu machine.GPU, device spm.Device) *unit {
	u := &unit{recorder: r, gpu: gpu, device: device, layouts: r.Layouts[gpu.Index], wake: make(chan struct{}, 1)}
	u.describer = describe.AddDevice(r.header, gpu.GPU, device.TickHz(), u.layouts...)
	return u
}

func (u *unit) acquire() (err error) {
	options := u.recorder.SPM
	options.AllowUnlocked = true
	u.recording, err = spm.NewRecording(u.device, options, u.deliver)
	return err
}

// deliver never fails: when an output does, the others still get the tail.
func (u *unit) deliver(d *spm.Delivery) error {
	u.recorder.writer.write(u.describer.Records(d)...)
	return nil
}

// obey starts or stops sampling, as the recorder wants it now.
func (u *unit) obey(ctx context.Context) error {
	want := u.recorder.sampling.Load()
	if want == u.sampling.Load() {
		return nil
	}
	defer u.sampling.Store(want)
	if !want {
		return u.recording.Stop()
	}
	u.sampled.Store(true)
	return u.recording.Start(ctx, u.layouts[u.turn])
}

// run serves the recorder until ctx is done or the GPU fails, and then releases the GPU.
func (u *unit) run(ctx context.Context) error {
	var err error
	for err == nil {
		select {
		case <-u.wake:
			err = u.obey(ctx)
		case <-u.recording.Failed():
			err = context.Canceled // close has the cause
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if closed := u.close(); closed != nil || errors.Is(err, context.Canceled) {
		err = closed
	}
	if err != nil {
		u.failed.Store(true)
		u.recorder.writer.note(capture.Note{
			GPU: u.gpu.Index, Code: "device_failed", Warning: true,
			Text: fmt.Sprintf("%v failed, and its recording ends here: %v", u.gpu, err),
		})
	}
	return err
}

// closeTimeout bounds the wait for the runtime to free a queue, which a hung GPU can prolong.
const closeTimeout = 2 * time.Second

func (u *unit) close() (err error) {
	if u.recording != nil {
		err = u.recording.Close()
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = u.device.Close() // SPM is released, and what remains is freed at exit in any case
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
	return err
}
