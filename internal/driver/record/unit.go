package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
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
	recorder *recorder
	gpu      host.GPU
	hold     *host.Hold
	// device is the last that was opened, or nil. recording is nil unless the GPU is acquired.
	device    spm.Device
	recording *spm.Recording
	tap       *sense.Tap
	layouts   []*aqlprofile.Layout
	slice     int // of a buffer, for each XCC
	turn      int // the layout in use

	// unready is why a service has begun without the GPU, or nil.
	unready error
	// closing is nil while the device is open. It is closed when the device has been.
	closing chan struct{}
	// hangs counts the recordings in which the GPU stopped answering.
	hangs int

	wake     chan struct{} // the recorder has changed its mind
	released chan struct{} // closed when the driver has SPM back for good, which no stalled output delays
	sampling atomic.Bool
	// failed is cleared when the GPU works again, and everFailed is not.
	failed, everFailed atomic.Bool
	ended              atomic.Bool
	// absence says why the unit does not hold the GPU. It is nil while it does.
	absence atomic.Pointer[capture.Note]
	// unlocked says why the profiler lock was not had. It is nil if it was.
	unlocked atomic.Pointer[error]
	// sampledUntil is 0 before any sampling, the end of time during it, and else when it stopped.
	sampledUntil atomic.Int64
	// simulated is device, for any goroutine, if that is simulated.
	simulated atomic.Pointer[sim.Device]

	// These are the consumer's.
	describer *feed.Device
	packer    *capture.Packer
	writing   sync.WaitGroup
}

func newUnit(r *recorder, gpu host.GPU) *unit {
	return &unit{
		recorder: r, gpu: gpu, hold: r.claim.Load().Hold(gpu), layouts: r.Layouts[gpu.Index],
		wake: make(chan struct{}, 1), released: make(chan struct{}),
	}
}

func (u *unit) open() error {
	device, err := u.gpu.Open()
	if err != nil {
		return err
	}
	if simulated, ok := device.(*sim.Device); ok {
		simulated.SetClock(u.recorder.Clock)
		u.simulated.Store(simulated)
	}
	u.device, u.closing = device, nil
	return nil
}

// acquire gives errLent if another recorder has the GPU. Whatever it returns, close must follow.
func (u *unit) acquire() (err error) {
	if u.closing = nil; !u.hold.Begin() {
		return errLent
	}
	options := u.recorder.SPM
	options.AllowUnlocked = true
	options.BufferSize = cmp.Or(options.BufferSize, u.recorder.slice*u.gpu.Product.XCCs)
	u.slice = options.BufferSize / u.gpu.Product.XCCs
	device := u.device
	if !u.recorder.isService() {
		device = releasing{device, sync.OnceFunc(func() { close(u.released) })}
	}
	// The partitions of a board share one lock, so of the ranks on them only one can have it.
	if job := u.recorder.Job; (job.Size > 1 || job.Unranked) && u.recorder.library != "" &&
		strings.Contains(u.gpu.Product.Name, "-") {
		device = lockShared{device}
	}
	if u.recording, err = spm.NewRecording(device, options, u.deliver); err != nil {
		return err
	}
	if why := u.recording.Unlocked(); why != nil {
		u.unlocked.Store(&why)
	} else {
		u.unlocked.Store(nil)
	}
	u.announce()
	return u.recording.Prepare(u.layouts[u.turn]) // so that a delayed start is prompt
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

// serve obeys the recorder until ctx is done, the GPU fails or another recorder wants it. It then releases the GPU,
// and returns nil, the failure or errLent.
func (u *unit) serve(ctx context.Context) error {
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
		case <-u.hold.Changed():
			if u.hold.Taker() != "" {
				err = errLent
			}
		case <-u.recording.Failed():
			err = context.Canceled // close has the cause
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return u.letGo(err)
}

// letGo closes the unit. It returns the GPU's failure if it has had one, and otherwise why, unless that is the end
// of the recording.
func (u *unit) letGo(why error) error {
	if closed := u.close(); closed != nil || errors.Is(why, context.Canceled) {
		why = closed
	}
	if errors.Is(why, os.ErrDeadlineExceeded) {
		u.hangs++
	}
	return why
}

// closeTimeout bounds the wait for the runtime to free a queue, which a hung GPU can prolong.
const closeTimeout = 2 * time.Second

// close stops and releases the GPU. It is lent only once no call of ours can still be under way in the driver.
func (u *unit) close() (err error) {
	if u.recording != nil {
		err = u.tap.Around(u.recording.Close)
		u.writing.Wait()
		u.recording = nil
	}
	if u.sampling.Swap(false) {
		u.sampledUntil.Store(u.recorder.Clock())
	}
	if u.device == nil || u.closing != nil {
		return err
	}
	device, closing := u.device, make(chan struct{})
	u.closing = closing
	go func() {
		defer crash.Guard()
		defer close(closing)
		_ = device.Close() // SPM is released, and what remains is freed at exit in any case
		u.hold.End()
	}()
	select {
	case <-closing:
	case <-time.After(closeTimeout):
	}
	return err
}
