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
	// testLength is short enough for the driver's rings to hold it all, whatever else is slow.
	testLength = 25 * time.Millisecond

	largeCounter = "SQ_WAVE_CYCLES" // passes 65535 in one interval on a busy GPU
	perCUCounter = "TA_TA_BUSY"
)

// Evidence is a self-test's recording, and what is needed besides to judge it.
type Evidence struct {
	Capture []byte `json:"-"` // raw, and without the host's name or the GPU's identity
	Packets string `json:"-"` // the disassembly
	// StopTicks is the GPU's clock just before the stop was asked for.
	StopTicks uint64 `json:"stop_ticks"`
	Locked    bool   `json:"profiler_lock"`
	Instances int    `json:"cu_instances"`      // in each shader engine, according to the tables
	Failure   string `json:"failure,omitempty"` // of the recording itself
}

// timedDevice reads the GPU's clock right before each packet, of which the stop is the last. Any
// delay between the two would hide as much of a lost tail.
type timedDevice struct {
	spm.Device
	submitted atomic.Uint64
}

func (d *timedDevice) Submit(packet [64]byte, timeout time.Duration) error {
	ticks, _, _, _ := d.Clock() // zero leaves the tail unsettled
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

	header, anonymous := feed.Header(), gpu.GPU
	header.CommandLine, header.Host, header.BootID, anonymous.UUID, anonymous.PCI = nil, "", "", "", ""
	describer := feed.AddDevice(header, anonymous, device.TickHz(), layout)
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
		Packets: fmt.Sprintf("start:\n%v\nstop:\n%v", layout.Start(), layout.Stop()),
	}
	block, _ := gpu.Product.Block("TA")
	e.Instances = block.Instances
	if recording.Start(ctx, layout) == nil { // Close gives any error
		time.Sleep(testLength)
	}
	if err := recording.Close(); err != nil {
		e.Failure = err.Error()
	}
	e.StopTicks = timed.submitted.Load()
	end := &capture.End{Ns: sys.BootNs(), Complete: e.Failure == ""}
	err = errors.Join(writer.Write(end), writer.Close(), context.Cause(ctx))
	e.Capture = file.Bytes()
	return e, err
}

// testLayout samples at the longest interval, and every position of a CU that AMD's own tools do.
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
