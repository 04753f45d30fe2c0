// Package feed turns a live recording into the records of a capture.
//
// Package spm delivers samples in its own types, and knows nothing of files. Header and AddDevice describe
// the host and each GPU, and a Device then turns each delivery into spans, clock readings and samples,
// without copying the data. Its Clock converts other events of that GPU to the samples' time.
package feed

import (
	"os"
	"strings"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/spm"
)

// Header describes this process and host, now. It has no devices yet.
func Header() *capture.Header {
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	now := sys.BootNs()
	h := &capture.Header{
		Version: capture.Version(), CommandLine: os.Args, Host: sys.NodeName(),
		BootID: strings.TrimSpace(string(bootID)), StartNs: now, WallOffsetNs: time.Now().UnixNano() - now,
	}
	if own, _ := os.Hostname(); own != h.Host {
		h.PodName = own
	}
	return h
}

// Device turns the deliveries of one GPU into records. It serves one goroutine.
type Device struct {
	// Clock follows the deliveries that Records is given. Other goroutines may use it.
	Clock Clock

	gpu     int
	streams map[*aqlprofile.Layout]int
	// clockNs is the time of the last clock record.
	clockNs int64

	samples []capture.Samples
	records []capture.Record
}

// AddDevice adds a GPU to a header, with a stream for each layout.
func AddDevice(h *capture.Header, gpu spm.GPU, tickHz float64, layouts ...*aqlprofile.Layout) *Device {
	p := gpu.Product
	h.Simulated = h.Simulated || gpu.Simulated
	h.Devices = append(h.Devices, capture.Device{
		Index: gpu.Index, Product: p.Name, Target: p.Target, PCI: gpu.PCI, UUID: gpu.UUID, Node: gpu.Node,
		XCCs: p.XCCs, SEs: p.SEs, CUs: p.CUs, ClockHz: p.ClockHz, Bandwidth: p.Bandwidth, TickHz: tickHz,
	})
	d := &Device{gpu: gpu.Index, streams: map[*aqlprofile.Layout]int{}, samples: make([]capture.Samples, p.XCCs)}
	d.Clock.nsPerTick = 1e9 / tickHz
	for _, layout := range layouts {
		d.streams[layout] = len(h.Streams)
		s := stream(gpu.Index, layout)
		metrics.MarkSubset(h.Devices[len(h.Devices)-1], &s)
		h.Streams = append(h.Streams, s)
	}
	return d
}

// stream describes the columns that a layout samples.
func stream(gpu int, layout *aqlprofile.Layout) capture.Stream {
	p, columns := layout.Product, layout.Columns()
	present := map[string]int{} // instances of each counter that are sampled and that the product has
	for _, c := range columns {
		if block, _ := p.Block(c.Counter.Block); c.SE <= 0 && c.Instance < block.Instances {
			present[c.Counter.Name]++
		}
	}
	s := capture.Stream{GPU: gpu, Interval: layout.Interval, SegmentSize: layout.SegmentSize()}
	for _, c := range columns {
		block, _ := p.Block(c.Counter.Block)
		s.Columns = append(s.Columns, capture.Column{
			Name: c.Name, Counter: c.Counter.Name, Block: block.Name, SE: c.SE, Instance: c.Instance,
			Offset: c.Offset, Bits: c.Bits, Wraps: block.Name == "SQ" && c.Bits == 16,
			MaxPerCycle: p.MaxPerCycle(c.Counter), Partial: present[c.Counter.Name] < block.Instances,
		})
	}
	return s
}

// Records returns a delivery's records. They share its memory, and last until the next call.
func (d *Device) Records(delivery *spm.Delivery) []capture.Record {
	d.Clock.follow(delivery)
	stream, records := d.streams[delivery.Layout], d.records[:0]
	if delivery.BeganNs != 0 {
		records = append(records, &capture.Span{Stream: stream, Begin: true, Ns: delivery.BeganNs})
	}
	if ns := delivery.Clock.Ns; ns-d.clockNs >= int64(time.Second) || delivery.EndedNs != 0 && ns > d.clockNs {
		d.clockNs = ns
		records = append(records,
			&capture.Clock{GPU: d.gpu, ClockPair: capture.ClockPair(delivery.Clock), ErrorNs: delivery.ClockErrorNs})
	}
	for _, c := range delivery.Chunks {
		s := &d.samples[c.XCC]
		*s = capture.Samples{
			Stream: stream, XCC: c.XCC, Count: len(c.Data) / delivery.Layout.SegmentSize(), Data: c.Data,
			StartTicks: c.StartTicks, Gaps: s.Gaps[:0], LossHint: c.LossHint,
			Earlier: capture.ClockPair(c.Earlier), Later: capture.ClockPair(c.Later),
		}
		for _, gap := range c.Gaps {
			s.Gaps = append(s.Gaps, capture.Gap(gap))
		}
		records = append(records, s)
	}
	if delivery.EndedNs != 0 {
		records = append(records, &capture.Span{Stream: stream, Ns: delivery.EndedNs, Missing: delivery.MissingAtEnd})
	}
	d.records = records
	return records
}
