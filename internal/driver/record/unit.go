package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/feed"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/sense"
	"github.com/rocspm/rocspm/internal/gpu/sim"
	"github.com/rocspm/rocspm/spm"
)

// unit records one GPU, on a goroutine of its own.
type unit struct {
	recorder  *recorder
	gpu       host.GPU
	device    spm.Device
	recording *spm.Recording
	tap       *sense.Tap
	layouts   []*aqlprofile.Layout
	slice     int // of a buffer, for each XCC
	turn      int // the layout in use

	wake     chan struct{} // the recorder has changed its mind
	released chan struct{} // closed when the driver has SPM back, which no stalled output delays
	sampling atomic.Bool
	failed   atomic.Bool
	ended    atomic.Bool
	// sampledUntil is 0 before any sampling, the end of time during it, and else when it stopped.
	sampledUntil atomic.Int64

	// These are the consumer's.
	describer *feed.Device
	packer    *capture.Packer
	writing   sync.WaitGroup
}

func newUnit(r *recorder, gpu host.GPU, device spm.Device) *unit {
	u := &unit{recorder: r, gpu: gpu, device: device, layouts: r.Layouts[gpu.Index], wake: make(chan struct{}, 1)}
	u.released = make(chan struct{})
	if simulated, ok := device.(*sim.Device); ok {
		simulated.SetClock(r.Clock)
	}
	u.describer = feed.AddDevice(r.header, gpu.GPU, device.TickHz(), u.layouts...)
	tap, notes := r.sensors.Add(gpu, device, r.header.Device(gpu.Index))
	u.tap, r.Notes = tap, append(r.Notes, notes...)
	return u
}

func (u *unit) acquire() (err error) {
	options := u.recorder.SPM
	options.AllowUnlocked = true
	options.BufferSize = cmp.Or(options.BufferSize, u.recorder.slice*u.gpu.Product.XCCs)
	u.slice = options.BufferSize / u.gpu.Product.XCCs
	var device spm.Device = releasing{u.device, sync.OnceFunc(func() { close(u.released) })}
	// The partitions of a board share one lock, so of the ranks on them only one can have it.
	if u.recorder.Job.Size > 1 && u.recorder.library != "" && strings.Contains(u.gpu.Product.Name, "-") {
		device = lockShared{device}
	}
	u.recording, err = spm.NewRecording(device, options, u.deliver)
	if err == nil {
		u.announce()
	}
	return err
}

// releasing is a device that tells when it has been released.
type releasing struct {
	spm.Device
	tell func()
}

func (d releasing) Release() error {
	err := d.Device.Release()
	if err == nil {
		d.tell()
	}
	return err
}

// lockShared is a device that does without the profiler lock when another process has it.
type lockShared struct{ spm.Device }

func (d lockShared) EnableCounting() error {
	err := d.Device.EnableCounting()
	if errors.Is(err, syscall.EBUSY) {
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	return err
}

// deliver never fails: when an output does, the others still get the tail.
func (u *unit) deliver(d *spm.Delivery) error {
	// A prompt swap finds a slice at most a third full.
	if len(d.Chunks) > 0 && len(d.Chunks[0].Data) > u.slice/2 {
		u.recorder.records.hardPressed()
	}
	u.tap.Flush()
	records := u.describer.Records(d)
	if simulated, ok := u.device.(*sim.Device); ok && !u.recorder.NoTrace {
		records = append(records, u.recorder.withoutUnwantedKernels(feed.Simulated(simulated.Trace())))
	}
	if !u.recorder.packs() {
		u.recorder.records.write(records...)
		return nil
	}
	if u.packer == nil { // by now the header has every stream
		u.packer = capture.NewPacker(u.recorder.header)
	}
	for lot := range u.packer.Pack(records) {
		u.writing.Wait()
		u.writing.Go(func() { // while the next is packed
			defer crash.Guard()
			u.recorder.records.write(lot...)
		})
	}
	return nil
}

// packs reports whether samples are packed as they arrive. Only raw ones can be cut to fit closely.
func (c *Config) packs() bool { return len(c.Outputs) > 0 && !c.Export.Raw && c.MaxSize == 0 }

// obey starts or stops sampling, as the recorder wants it now.
func (u *unit) obey(ctx context.Context) error {
	want := u.recorder.wanted()
	u.recorder.steerTiming()
	defer u.recorder.steerTiming()
	if want == u.sampling.Load() {
		return nil
	}
	defer u.sampling.Store(want)
	if !want {
		defer func() { u.sampledUntil.Store(u.recorder.Clock()) }()
		return u.tap.Around(u.recording.Stop)
	}
	u.sampledUntil.Store(math.MaxInt64)
	defer u.tap.Open()
	return u.recording.Start(ctx, u.layouts[u.turn])
}

// rotate gives the next group of counters its turn.
func (u *unit) rotate(ctx context.Context) error {
	if err := u.recording.Stop(); err != nil {
		return err
	}
	u.turn = (u.turn + 1) % len(u.layouts)
	return u.recording.Start(ctx, u.layouts[u.turn])
}

// run serves the recorder until ctx is done or the GPU fails, and then releases the GPU.
func (u *unit) run(ctx context.Context) error {
	defer u.ended.Store(true)
	var err error
	var turnOver <-chan time.Time
	for err == nil {
		if len(u.layouts) > 1 && turnOver == nil && u.sampling.Load() {
			// Turns vary in length, so that they cannot lock onto a workload that repeats.
			turnOver = time.After(u.recorder.Turn*3/4 + rand.N(u.recorder.Turn/2))
		}
		select {
		case <-turnOver:
			turnOver = nil
			if u.sampling.Load() {
				err = u.rotate(ctx)
			}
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
		u.recorder.records.note(capture.Note{
			GPU: u.gpu.Index, Code: capture.NoteDeviceFailed, Warning: true,
			Text: fmt.Sprintf("%v failed, and its recording ends here: %v", u.gpu, err),
		})
	}
	return err
}

// closeTimeout bounds the wait for the runtime to free a queue, which a hung GPU can prolong.
const closeTimeout = 2 * time.Second

func (u *unit) close() (err error) {
	if u.recording != nil {
		err = u.tap.Around(u.recording.Close)
		u.writing.Wait()
	}
	closed := make(chan struct{})
	go func() {
		defer crash.Guard()
		defer close(closed)
		_ = u.device.Close() // SPM is released, and what remains is freed at exit in any case
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
	return err
}
