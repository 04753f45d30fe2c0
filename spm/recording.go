package spm

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/base/crash"
)

// Options tune a recording. The zero value suits most.
type Options struct {
	// BufferSize is the size in bytes of each of the three buffers, which the XCCs share equally.
	// The default is 5 MiB for each XCC.
	BufferSize int
	// Timeout bounds each wait for the device. The default is 5 seconds.
	Timeout time.Duration
	// AllowUnlocked goes on when the driver has no profiler lock or refuses it for lack of
	// privilege. Only queues that switch counting on themselves are then counted.
	AllowUnlocked bool
}

// Check reports whether the options can record a layout.
func (o Options) Check(layout *aqlprofile.Layout) error {
	xccs, segment := layout.Product.XCCs, layout.SegmentSize()
	if xccs < 1 || segment < 1 {
		return errors.New("the layout was not made by aqlprofile.Plan")
	}
	if size := o.bufferSize(xccs); size > maxBufferSize || segmentsPerSlice(size, xccs, segment) < 1 {
		return fmt.Errorf("a buffer of %d bytes is impossible: "+
			"for %d XCCs and samples of %d bytes, use %d bytes to 1 GiB",
			size, xccs, segment, xccs*(headerSize+segment))
	}
	return nil
}

func (o Options) bufferSize(xccs int) int { return cmp.Or(o.BufferSize, xccs*defaultSlice) }

// Recording holds a device's SPM unit, from NewRecording to Close. In between, sampling can start
// and stop any number of times. Only Failed may be called while another method runs.
type Recording struct {
	device    *boundedDevice
	options   Options
	handler   Handler
	unlocked  error
	unprotect func()

	packets map[*aqlprofile.Layout]packets
	// producer is nil until the first Start.
	producer *producer
	// consumed is closed when the consumer has ended.
	consumed chan struct{}
	running  *span
	closed   bool

	failed chan struct{}
	mu     sync.Mutex
	errs   []error
}

// packets are the AQL packets of a layout whose streams are in the device's memory.
type packets struct{ start, stop [64]byte }

// span is one stretch of sampling.
type span struct {
	stopPacket [64]byte
	// Closing stop asks the producer to return, and done is closed when it has.
	stop, done chan struct{}
}

// NewRecording takes the profiler lock and acquires the device. Close the recording before the
// device.
func NewRecording(device Device, options Options, handler Handler) (*Recording, error) {
	r := &Recording{
		device:  &boundedDevice{Device: device, timeout: cmp.Or(options.Timeout, 5*time.Second)},
		options: options,
		handler: handler,
		packets: map[*aqlprofile.Layout]packets{},
		failed:  make(chan struct{}),
	}
	r.unprotect = crash.Protect(r.device.releaseAfterPanic)
	err := r.device.call(2*r.device.timeout, device.EnableCounting)
	if options.AllowUnlocked && (errors.Is(err, os.ErrPermission) || errors.Is(err, errors.ErrUnsupported)) {
		r.unlocked, err = err, nil
	}
	if err == nil {
		err = r.device.acquire()
	}
	if err != nil {
		defer r.unprotect()
		return nil, errors.Join(err, r.device.release())
	}
	return r, nil
}

// Unlocked returns why the profiler lock is not held, or nil if it is.
func (r *Recording) Unlocked() error { return r.unlocked }

// Failed is closed when the device or the handler has failed. Close then gives the cause.
func (r *Recording) Failed() <-chan struct{} { return r.failed }

func (r *Recording) fail(err error) {
	if err == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.errs) == 0 {
		close(r.failed)
	}
	for _, known := range r.errs {
		if errors.Is(known, err) {
			return
		}
	}
	r.errs = append(r.errs, err)
}

func (r *Recording) err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.errs...)
}

// Prepare makes the buffers, which the first Start would otherwise do. At a high rate that takes tens of milliseconds.
func (r *Recording) Prepare(layout *aqlprofile.Layout) error {
	if r.closed || r.running != nil {
		return errors.New("the recording is closed or already sampling")
	}
	if err := errors.Join(r.err(), r.options.Check(layout)); err != nil || r.producer != nil {
		return err
	}
	return r.launch(layout)
}

// Start begins sampling with a layout that was planned for the device's product. It first waits,
// as long as ctx allows, until the handler has had the samples from before the last Stop.
func (r *Recording) Start(ctx context.Context, layout *aqlprofile.Layout) error {
	if err := r.Prepare(layout); err != nil {
		return err
	}
	idle := make(chan struct{})
	r.producer.handoffs <- handoff{idle: idle}
	select {
	case <-idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	r.fail(r.begin(layout))
	return r.err()
}

// launch makes the buffers and starts the consumer.
func (r *Recording) launch(layout *aqlprofile.Layout) error {
	xccs := layout.Product.XCCs
	// There is room for every buffer and for the other handoffs between them, so sending never waits.
	handoffs := make(chan handoff, bufferCount+maxSpares+4)
	p := &producer{
		device: r.device, size: r.options.bufferSize(xccs), xccs: xccs,
		free: make(chan *buffer, bufferCount), handoffs: handoffs,
	}
	for range bufferCount {
		b, err := newBuffer(p.size, xccs)
		if err != nil {
			for len(p.free) > 0 {
				(<-p.free).free()
			}
			return err
		}
		if p.isTight(layout) {
			b.populate()
		}
		p.free <- b
	}
	r.producer, r.consumed = p, make(chan struct{})
	c := &consumer{handler: r.handler, tickHz: r.device.TickHz(), fail: r.fail}
	go func() {
		defer crash.Guard()
		defer close(r.consumed)
		c.run(handoffs, p.free)
	}()
	return nil
}

func (r *Recording) begin(layout *aqlprofile.Layout) error {
	packets, err := r.load(layout)
	if err != nil {
		return err
	}
	p := r.producer
	p.segment = layout.SegmentSize()
	// The driver sets the SPM unit up when it gets its first buffer, so that comes before the start packet.
	if _, err := p.giveToDriver(<-p.free); err != nil {
		return err
	}
	now, err := r.device.clock()
	if err != nil {
		return err
	}
	p.handoffs <- handoff{begin: layout, clock: now}
	// From here on the stop packet must be submitted, even if the start packet is not seen to complete.
	s := &span{stopPacket: packets.stop, stop: make(chan struct{}), done: make(chan struct{})}
	r.running = s
	r.device.pendingStop.Store(&s.stopPacket)
	if err = r.device.submit(packets.start); err != nil {
		err = fmt.Errorf("submitting the start packet: %w", err)
	} else {
		_, _, err = p.swap(<-p.free) // so that a driver that cannot stream is found out now
	}
	if err != nil {
		close(s.done)
		return err
	}
	p.caughtUp(layout)
	go func() {
		defer crash.Guard()
		defer close(s.done)
		r.fail(p.run(layout, s.stop))
	}()
	return nil
}

// load puts a layout's streams in the device's memory, once.
func (r *Recording) load(layout *aqlprofile.Layout) (packets, error) {
	if p, ok := r.packets[layout]; ok {
		return p, nil
	}
	start, startErr := layout.Start().Encode()
	stop, stopErr := layout.Stop().Encode()
	if err := errors.Join(startErr, stopErr); err != nil {
		return packets{}, err
	}
	stopAt := (4*len(start) + 255) &^ 255
	memory, address, err := r.device.Alloc(stopAt + 4*len(stop))
	if err == nil {
		_, err = binary.Encode(memory, binary.LittleEndian, start)
	}
	if err == nil {
		_, err = binary.Encode(memory[stopAt:], binary.LittleEndian, stop)
	}
	if err != nil {
		return packets{}, fmt.Errorf("loading the command streams: %w", err)
	}
	r.packets[layout] = packets{
		aqlprofile.Packet(address, len(start)),
		aqlprofile.Packet(address+uint64(stopAt), len(stop)),
	}
	return r.packets[layout], nil
}

// Stop ends sampling, drains the driver and resets the SPM unit for the next Start, as AMD's tools
// do. The handler may still be at work on the last samples.
func (r *Recording) Stop() error {
	if r.running == nil {
		return r.err()
	}
	r.end()
	if r.err() == nil { // after a failure there is no next Start
		r.fail(r.producer.reset())
	}
	return r.err()
}

// end stops the span that is running, and drains the driver.
func (r *Recording) end() {
	s, p := r.running, r.producer
	r.running = nil
	p.awaitCatchUp(s.done)
	before, _ := r.device.clock() // only refines the count of lost samples
	swaps := 1024 + 4*ringSize/(p.size/p.xccs)
	if err := r.device.submit(s.stopPacket); err != nil {
		r.fail(fmt.Errorf("submitting the stop packet: %w", err))
		swaps = bufferCount // the GPU may still be sampling, and would never run dry
	}
	r.device.pendingStop.Store(nil)
	after, _ := r.device.clock()
	close(s.stop)
	<-s.done
	err := p.drain(swaps)
	if err != nil && r.err() == nil {
		r.fail(fmt.Errorf("draining the last samples: %w", err))
	}
	drained := err == nil && r.err() == nil
	p.handoffs <- handoff{clock: after, end: &stopReport{before.Ticks, after.Ns + after.errorNs, drained}}
}

// Close stops sampling and releases the device, whatever has failed, and then waits for the
// handler to finish. It returns every error that the recording met.
func (r *Recording) Close() error {
	if r.closed {
		return r.err()
	}
	if r.running != nil {
		r.end()
	}
	r.closed = true
	released := r.device.release()
	r.unprotect()
	if released != nil {
		r.fail(fmt.Errorf("releasing the GPU: %w", released))
	}
	if p := r.producer; p != nil {
		close(p.handoffs)
		<-r.consumed
		for len(p.free) > 0 {
			(<-p.free).free()
		}
		// While the driver may still write to its buffers, they have to stay mapped.
		if released == nil && !r.device.stuck.Load() {
			for _, b := range append(p.unreturned, p.filling) {
				if b != nil {
					b.free()
				}
			}
		}
	}
	return r.err()
}
