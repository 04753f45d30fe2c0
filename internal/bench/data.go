package main

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write"
)

const model = "mi300x"

// shape is a set of counters, as flags of record.
type shape struct {
	name  string
	flags []string
	// size is the number of bytes of driver data that the peers can write in a second or two.
	size float64
}

var (
	oneCounter = shape{"1 counter", []string{"-e", "TCC_HIT"}, 8e8}
	defaultSet = shape{"default set", nil, 4.5e8}
	everySlot  = shape{"every slot", []string{"-e", fullSlots()}, 2.7e8}
	shapes     = []shape{oneCounter, defaultSet, everySlot}
)

// fullSlots names as many counters of each block as it has slots.
func fullSlots() string {
	product, err := counters.Lookup(model)
	if err != nil {
		panic(err)
	}
	names := []string{"SQ_CYCLES"} // record would add it anyway
	used := map[string]int{"SQ": 1}
	for _, c := range product.Counters() {
		block, _ := product.Block(c.Block)
		if used[c.Block] < block.Slots && c.Name != names[0] && c.Kind == counters.Count {
			names = append(names, c.Name)
			used[c.Block]++
		}
	}
	return strings.Join(names, ",")
}

// record returns the command that records a shape on simulated GPUs.
func (b *bench) record(s shape, gpus, duration, output string, more ...string) command {
	args := append([]string{"record", "--simulate", gpus, "--duration", duration, "-o", output}, s.flags...)
	return b.rocspm(append(args, more...)...)
}

// header returns the description that record gives a shape.
func (b *bench) header(s shape) (*capture.Header, error) {
	path := b.path("header.spm")
	if _, err := b.once(b.record(s, model, "50ms", path)); err != nil {
		return nil, err
	}
	src, err := ingest.Open(path)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	return src.Header(), nil
}

// noisyCapture writes a capture of a shape, with about size bytes of driver data before scaling. Unlike the
// simulator, which replays rows, it draws fresh noise for every value.
func (b *bench) noisyCapture(path string, s shape, size float64, raw bool) (*capture.Summary, error) {
	h, err := b.header(s)
	if err != nil {
		return nil, err
	}
	sink, err := write.Create(path, h, write.Options{Raw: raw, Force: true})
	if err != nil {
		return nil, err
	}
	defer sink.Abort()
	var xccs []*capturetest.Series
	for xcc := range h.Devices[0].XCCs {
		xccs = append(xccs, capturetest.NewSeries(h, 0, xcc))
	}
	perBuffer := int(0.010 * h.Devices[0].ClockHz / float64(h.Streams[0].Interval)) // a swap every 10 ms
	summary := capture.NewSummary(h)
	var buf []byte
	for float64(summary.RawBytes) < size*b.scale {
		for _, series := range xccs {
			samples := series.Next(perBuffer, buf)
			buf = samples.Data
			summary.Add(samples)
			if err := errors.Join(sink.Write(samples), b.ctx.Err()); err != nil {
				return nil, err
			}
		}
	}
	_ = sink.Write(&capture.End{Ns: summary.LastNs, Complete: true}) // Close repeats its error
	return summary, sink.Close()
}

// repeatCapture writes the samples of a raw capture count times in succession, which is quicker than generating
// that many.
func repeatCapture(b *bench, to, from string, count int) error {
	whole, err := ingest.Summarize(from)
	if err != nil {
		return err
	}
	src, err := ingest.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	sink, err := write.Create(to, src.Header(), write.Options{Raw: true, Force: true})
	if err != nil {
		return err
	}
	defer sink.Abort()
	ticks := uint64(whole.LastNs-whole.FirstNs) / 10
	for round := range uint64(count) {
		if err := errors.Join(copyLater(sink, from, round*ticks), b.ctx.Err()); err != nil {
			return err
		}
	}
	_ = sink.Write(whole.End) // Close repeats its error
	return sink.Close()
}

// copyLater copies the samples of a generated raw capture, and adds a number of ticks to their timestamps. It
// cannot use capture.Copy, which leaves the samples' data in the file.
func copyLater(dst capture.Sink, path string, ticks uint64) error {
	src, err := ingest.Open(path)
	if err != nil {
		return err
	}
	defer src.Close()
	for {
		record, err := src.Next()
		s, ok := record.(*capture.Samples)
		if !ok { // the end follows the last samples
			return err
		}
		for at := 0; at < len(s.Data); at += len(s.Data) / s.Count {
			binary.LittleEndian.PutUint64(s.Data[at:], binary.LittleEndian.Uint64(s.Data[at:])+ticks)
		}
		s.StartTicks += ticks
		if err := dst.Write(s); err != nil {
			return err
		}
	}
}
