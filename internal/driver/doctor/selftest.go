package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/collect/feed"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/spm"
)

const (
	// testLength is short enough for the driver's rings to hold the whole recording, however slow the host is.
	testLength = 25 * time.Millisecond

	// largeCounter exceeds 65535 in one interval on a busy GPU, so it exercises the high half.
	largeCounter = "SQ_WAVE_CYCLES"
	// perCUCounter has an instance for each CU, so it shows which CUs are harvested.
	perCUCounter = "TA_TA_BUSY"
)

// Evidence is a self-test's recording, with the other facts that are needed to judge it.
type Evidence struct {
	// Capture is a raw capture, without the host's name or the GPU's identity.
	Capture []byte `json:"-"`
	// Packets is the disassembly of the start and stop streams.
	Packets string `json:"-"`
	// StopTicks is the GPU's clock just before the stop was asked for.
	StopTicks uint64 `json:"stop_ticks"`
	// Locked reports whether the profiler lock was held.
	Locked bool `json:"profiler_lock"`
	// Instances is the number of CU positions in each shader engine, according to rocspm's tables.
	Instances int `json:"cu_instances"`
	// Failure is the error of the recording itself, if it had one.
	Failure string `json:"failure,omitempty"`
	// Verification is what --verify adds to the self-test. It is nil for a self-test alone.
	Verification *Verification `json:"verification,omitempty"`
}

// timedDevice reads the GPU's clock just before it submits each packet. The last packet is the stop, so the
// last reading says how far the samples should reach. An earlier reading would hide the loss of the last
// samples.
type timedDevice struct {
	spm.Device
	submitted atomic.Uint64
}

func (d *timedDevice) Submit(packet [64]byte, timeout time.Duration) error {
	ticks, _, _, _ := d.Clock() // on failure it is zero, and checkTail is skipped
	d.submitted.Store(ticks)
	return d.Device.Submit(packet, timeout)
}

// SelfTest takes a short recording. It fails only if sampling could not be attempted.
func SelfTest(ctx context.Context, gpu host.GPU) (*Evidence, error) {
	layout, err := testLayout(gpu.Product)
	if err != nil {
		return nil, err
	}
	held, err := host.ClaimGPUs([]host.GPU{gpu}, host.Job{}, "")
	if err != nil {
		return nil, err
	}
	defer held.Release()
	device, err := gpu.Open()
	if err != nil {
		return nil, err
	}
	defer device.Close()

	header := feed.Header()
	describer := feed.AddDevice(header, gpu.GPU, device.TickHz(), layout)
	anonymize(header)
	var file bytes.Buffer
	writer, err := capture.NewWriter(&file, header, capture.WriterOptions{Raw: true})
	if err != nil {
		return nil, err
	}
	timed := &timedDevice{Device: device}
	recording, err := spm.NewRecording(timed, spm.Options{AllowUnlocked: true}, func(d *spm.Delivery) error {
		return writer.Write(describer.Records(d)...)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%v: %w", gpu, err), writer.Close())
	}
	defer recording.Close() // after a panic, before the device is closed
	e := &Evidence{
		Locked:  recording.Unlocked() == nil,
		Packets: disassemble(layout),
	}
	block, _ := gpu.Product.Block("TA")
	e.Instances = block.Instances
	if recording.Start(ctx, layout) == nil { // Close gives any error
		time.Sleep(testLength)
	}
	if err := recording.Close(); err != nil {
		e.Failure = withoutPaths(err.Error())
	}
	e.StopTicks = timed.submitted.Load()
	end := &capture.End{Ns: sys.BootNs(), Complete: e.Failure == ""}
	err = errors.Join(writer.Write(end), writer.Close(), context.Cause(ctx))
	e.Capture = file.Bytes()
	return e, err
}

func disassemble(layout *aqlprofile.Layout) string {
	return fmt.Sprintf("start:\n%v\nstop:\n%v", layout.Start(), layout.Stop())
}

// testLayout plans the self-test's counters. It uses the longest interval, and samples every CU position that
// AMD's own tools do.
func testLayout(p counters.Product) (*aqlprofile.Layout, error) {
	names := []string{metrics.ClockCounter, largeCounter, metrics.BusyCounter}
	block, _ := p.Block("TA")
	positions := block.Addressable
	if p.SEs > 4 { // more would make the segment larger than is known to be safe
		positions = block.Instances
	}
	for i := range positions {
		names = append(names, fmt.Sprintf("%s[%d]", perCUCounter, i))
	}
	events, err := p.Events(names...)
	if err != nil {
		return nil, err
	}
	return aqlprofile.Plan(p, events, aqlprofile.Options{Interval: aqlprofile.MaxInterval})
}
