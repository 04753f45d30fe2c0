package spm

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/gpu/sim"
)

func plan(t testing.TB, model string, interval int, names string) *aqlprofile.Layout {
	t.Helper()
	product, err := counters.Lookup(model)
	if err != nil {
		t.Fatal(err)
	}
	events, err := product.Events(names)
	if err != nil {
		t.Fatal(err)
	}
	layout, err := aqlprofile.Plan(product, events, aqlprofile.Options{Interval: interval})
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

// rig is a recording of a simulated GPU whose time moves only when the test says so.
type rig struct {
	*sim.Device
	*Recording
	t     *testing.T
	now   atomic.Int64
	swaps atomic.Int64
	truth sim.State // just before the release

	gate    sync.Mutex // held to stall the handler
	samples []int64
	missing []int64
	last    []ClockPair
	hints   int
	spans   []int64 // beginnings and ends
}

// rigDevice lets the rig watch the simulator.
type rigDevice struct {
	*sim.Device
	r *rig
}

func (d rigDevice) Swap(b []byte) error {
	defer d.r.swaps.Add(1)
	return d.Device.Swap(b)
}

func (d rigDevice) Release() error {
	d.r.truth = d.State()
	return d.Device.Release()
}

func newRig(t *testing.T, layout *aqlprofile.Layout, options Options, faults ...string) *rig {
	t.Helper()
	xccs := layout.Product.XCCs
	r := &rig{t: t, samples: make([]int64, xccs), missing: make([]int64, xccs), last: make([]ClockPair, xccs)}
	r.now.Store(9_100_000_000_000_001) // above 2^53
	config := sim.Config{Product: layout.Product, Now: r.now.Load}
	for _, s := range faults {
		fault, err := sim.ParseFault(s)
		if err != nil {
			t.Fatal(err)
		}
		config.Faults = append(config.Faults, fault)
	}
	r.Device = sim.New(config)
	t.Cleanup(func() { _ = r.Device.Close() })
	var err error
	if r.Recording, err = NewRecording(rigDevice{r.Device, r}, options, r.handle); err == nil {
		err = r.Start(t.Context(), layout)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) handle(d *Delivery) error {
	r.gate.Lock()
	defer r.gate.Unlock()
	for _, c := range d.Chunks {
		for segment := range slices.Chunk(c.Data, d.Layout.SegmentSize()) {
			at := line{c.Earlier, c.Later}.at(binary.LittleEndian.Uint64(segment))
			last := r.last[c.XCC]
			if at.Ticks <= last.Ticks || at.Ns <= last.Ns || len(segment) != d.Layout.SegmentSize() {
				r.t.Errorf("XCC %d: sample at %v after %v", c.XCC, at, last)
				return errors.New("out of order")
			}
			r.last[c.XCC] = at
			r.samples[c.XCC]++
		}
		for _, gap := range c.Gaps {
			r.missing[c.XCC] += gap.Missing
		}
		if c.LossHint {
			r.hints++
		}
	}
	for xcc, n := range d.MissingAtEnd {
		r.missing[xcc] += n
	}
	for _, ns := range []int64{d.BeganNs, d.EndedNs} {
		if ns != 0 {
			r.spans = append(r.spans, ns)
		}
	}
	return nil
}

// pass moves time on, and waits until the producer has swapped twice or failed.
func (r *rig) pass(d time.Duration) {
	r.now.Add(int64(d))
	for target := r.swaps.Load() + 2; r.swaps.Load() < target; {
		select {
		case <-r.Failed():
			return
		case <-time.After(100 * time.Microsecond):
		}
	}
}

// backlog is how many of the first XCC's samples are still on their way.
func (r *rig) backlog() int64 {
	r.gate.Lock()
	defer r.gate.Unlock()
	return r.State().Made[0] - r.samples[0]
}

// finish closes the recording and checks that every sample that was made has arrived.
func (r *rig) finish() {
	r.t.Helper()
	if err := r.Recording.Close(); err != nil {
		r.t.Fatal(err)
	}
	if r.truth.Sampling || r.State().Held {
		r.t.Errorf("released while sampling, or not at all: %+v", r.truth)
	}
	if r.samples[0] == 0 || !slices.Equal(r.samples, r.truth.Made) {
		r.t.Errorf("delivered %v, the GPU made %v", r.samples, r.truth.Made)
	}
}

func (r *rig) wantMissing(tolerance float64) {
	r.t.Helper()
	for xcc, lost := range r.truth.Lost {
		if math.Abs(float64(r.missing[xcc]-lost)) > tolerance*float64(lost) {
			r.t.Errorf("XCC %d: counted %d missing, the GPU lost %d", xcc, r.missing[xcc], lost)
		}
	}
}

// Any buffer size, with copies that end anywhere, through a workload whose clock falls to a quarter.
func TestEverySampleArrivesOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, model := range []string{"mi300x", "mi300a", "mi210", "mi355x-cpx"} {
		layout := plan(t, model, 16384+32*random.IntN(1000), "SQ_WAVES TCC_HIT")
		size := layout.Product.XCCs * (2000 + random.IntN(200_000))
		r := newRig(t, layout, Options{BufferSize: size}, "torn")
		for range 20 {
			r.pass(time.Duration(random.IntN(30e6)))
			for r.backlog() > 1000 {
				r.pass(0)
			}
		}
		r.now.Add(3e6) // a tail for the drain
		r.finish()
		r.wantMissing(0)
	}
}

func TestFullRingsDrainThroughTheSmallestBuffer(t *testing.T) {
	layout := plan(t, "mi300x-cpx", 1024, "SQ_WAVES TCC_HIT")
	r := newRig(t, layout, Options{BufferSize: headerSize + layout.SegmentSize()})
	r.now.Add(10e6) // twice the ring
	r.finish()
	r.wantMissing(0.05)
}

func TestDroppedSamplesAreCounted(t *testing.T) {
	r := newRig(t, plan(t, "mi300x", 8192, "TCC_HIT"), Options{}, "drop")
	for range 4 {
		r.pass(15 * time.Millisecond)
	}
	r.finish()
	r.wantMissing(0.03)
	if r.missing[0] < 500 || r.hints == 0 {
		t.Errorf("%d missing and %d hints", r.missing[0], r.hints)
	}
}

// A sample of 8192 cycles takes 3.9 us at 2.1 GHz, and the workload's first 50 ms run near that clock.
func TestSilenceBeforeAStopIsLoss(t *testing.T) {
	for _, c := range []struct {
		fault       string
		span        time.Duration
		first, last int64 // missing on those XCCs
	}{
		{"lost-tail", 20 * time.Millisecond, 1280, 1280},
		{"lost-tail", 4 * time.Millisecond, 1025, 1025}, // all of it
		{"silent-xcc", 20 * time.Millisecond, 0, 5128},
	} {
		r := newRig(t, plan(t, "mi300x-qpx", 8192, "TCC_HIT"), Options{}, c.fault)
		r.pass(c.span)
		if err := r.Recording.Close(); err != nil {
			t.Fatal(err)
		}
		for xcc, want := range []int64{c.first, c.last} {
			if got := r.missing[xcc]; got > want+want/50 || got < want*4/5 {
				t.Errorf("%s for %v: XCC %d misses %d, want about %d", c.fault, c.span, xcc, got, want)
			}
		}
	}
}

func TestMergedWindowsAreNotLoss(t *testing.T) {
	r := newRig(t, plan(t, "mi300x-cpx", 8192, "SQ_WAVES SQ_CYCLES"), Options{}, "merge")
	for range 10 {
		r.pass(30 * time.Millisecond)
	}
	r.finish()
	r.wantMissing(0)
}

func TestStalledHandlerIsCountedLossAndDoesNotHoldTheGPU(t *testing.T) {
	r := newRig(t, plan(t, "mi300x-cpx", 1024, "SQ_WAVES TCC_HIT"), Options{})
	r.pass(time.Millisecond)
	r.gate.Lock()
	r.now.Add(200e6) // 150 MB of samples
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = r.Recording.Close() // finish asks again
	}()
	for r.State().Held {
		time.Sleep(time.Millisecond)
	}
	r.gate.Unlock()
	<-closed
	r.finish()
	r.wantMissing(0.15) // the clock changed while nothing was sampled
	if r.missing[0] < 300_000 {
		t.Errorf("only %d missing", r.missing[0])
	}
}

func TestPausedTimeIsNotLoss(t *testing.T) {
	first, second := plan(t, "mi300x", 8192, "TCC_HIT"), plan(t, "mi300x", 4096, "SQ_WAVES TA_TA_BUSY")
	r := newRig(t, first, Options{})
	for _, layout := range []*aqlprofile.Layout{second, first, second} {
		r.now.Add(5e6)
		if err := r.Stop(); err != nil {
			t.Fatal(err)
		}
		r.now.Add(50e6)
		if err := r.Start(t.Context(), layout); err != nil {
			t.Fatal(err)
		}
	}
	r.finish()
	r.wantMissing(0)
	if len(r.spans) != 8 || !slices.IsSorted(r.spans) {
		t.Errorf("spans %v, want four in order", r.spans)
	}
}

func TestFailedResetKeepsWhatWasRecorded(t *testing.T) {
	layout := plan(t, "mi300x", 8192, "TCC_HIT")
	r := newRig(t, layout, Options{}, "no-spm@1ms")
	r.now.Add(5e6)
	if err := r.Stop(); err == nil || !strings.Contains(err.Error(), "resetting the SPM unit") {
		t.Errorf("got %v", err)
	}
	if r.Start(t.Context(), layout) == nil || r.Recording.Close() == nil || r.State().Held {
		t.Errorf("went on after the failure: %+v", r.State())
	}
	if r.samples[0] == 0 || !slices.Equal(r.samples, r.truth.Made) {
		t.Errorf("delivered %v, the GPU made %v", r.samples, r.truth.Made)
	}
}

// Spans of any length and layout, through buffers that each end in the middle of a sample.
func TestNoSampleIsLostOrRepeatedAtAReset(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	layouts := []*aqlprofile.Layout{
		plan(t, "mi300x-qpx", 8192, "TCC_HIT"),
		plan(t, "mi300x-qpx", 4096, "SQ_WAVES TA_TA_BUSY"),
	}
	r := newRig(t, layouts[0], Options{BufferSize: 50_000}, "torn")
	for range 100 {
		r.now.Add(random.Int64N(2e6))
		if err := r.Stop(); err != nil {
			t.Fatal(err)
		}
		r.now.Add(1e5 + random.Int64N(1e6))
		if err := r.Start(t.Context(), layouts[random.IntN(2)]); err != nil {
			t.Fatal(err)
		}
	}
	r.finish()
}

func TestDeviceFaultsKeepWhatWasRecorded(t *testing.T) {
	for fault, message := range map[string]string{
		"swap-fails@10ms": "swapping buffers",
		"swap-hangs@10ms": "did not answer",
		"bad-header@10ms": "XCC 7: the driver's buffer header is impossible",
		"stop-hangs":      "stop packet",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, plan(t, "mi300x", 8192, "TCC_HIT"), Options{Timeout: 2 * time.Second}, fault)
			r.pass(8 * time.Millisecond)
			before := r.State().Made
			r.pass(8 * time.Millisecond)
			if err := r.Recording.Close(); err == nil || !strings.Contains(err.Error(), message) {
				t.Errorf("got %v, want %q", err, message)
			}
			for xcc, n := range before {
				if n == 0 || r.samples[xcc] < n {
					t.Errorf("XCC %d: %d delivered, %d made before the fault", xcc, r.samples[xcc], n)
				}
			}
			if r.State().Held || r.truth.Sampling != (fault == "stop-hangs") || len(r.spans) != 2 {
				t.Errorf("held %v, sampling at release %v, spans %v", r.State().Held, r.truth.Sampling, r.spans)
			}
		})
	}
}

func TestHandlerErrorEndsTheRecording(t *testing.T) {
	layout := plan(t, "mi300x", 8192, "TCC_HIT")
	device, calls := sim.New(sim.Config{Product: layout.Product}), 0
	r, err := NewRecording(device, Options{}, func(*Delivery) error { calls++; return syscall.ENOSPC })
	if err != nil {
		t.Fatal(err)
	}
	_ = r.Start(context.Background(), layout) // may already know of the failure
	<-r.Failed()
	if err := r.Close(); !errors.Is(err, syscall.ENOSPC) || calls != 1 || device.State().Held {
		t.Errorf("error %v after %d calls, state %+v", err, calls, device.State())
	}
}

func TestRefusalsLeaveNothingHeld(t *testing.T) {
	product := plan(t, "mi300x", 0, "TCC_HIT").Product
	for fault, want := range map[string]error{
		"no-lock": os.ErrPermission,
		"busy":    syscall.EBUSY,
		"no-spm":  syscall.EINVAL,
	} {
		device := sim.New(sim.Config{Product: product, Faults: []sim.Fault{{Name: fault}}})
		_, err := NewRecording(device, Options{AllowUnlocked: fault != "no-lock"}, nil)
		if !errors.Is(err, want) || device.State().Held {
			t.Errorf("%s: error %v, state %+v", fault, err, device.State())
		}
	}
}

func TestImpossibleBufferSize(t *testing.T) {
	layout := plan(t, "mi300x", 0, "SQ_WAVES") // 320 bytes, as in AMD's vector
	for size, ok := range map[int]bool{-1: false, 8*352 - 1: false, 8 * 352: true, 1 << 30: true, 1<<30 + 1: false} {
		if err := (Options{BufferSize: size}).Check(layout); (err == nil) != ok {
			t.Errorf("size %d: %v", size, err)
		}
	}
}
