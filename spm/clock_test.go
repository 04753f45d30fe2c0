package spm

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/gpu/sim"
)

// The simulator's clock runs 50 ppm fast, which is 30 ms in ten minutes. The test plays the
// producer, with one sample in each buffer, taken at a time that it knows.
func TestDriftOverTenMinutes(t *testing.T) {
	layout := plan(t, "mi300x-cpx", 65504, "TCC_HIT")
	now := int64(5e12)
	device := sim.New(sim.Config{Product: layout.Product, Now: func() int64 { return now }})
	read := func() (r reading) {
		r.Ticks, r.Ns, r.errorNs, _ = device.Clock()
		return r
	}
	truth, worst := map[uint64]int64{}, 0.0
	c := &consumer{tickHz: device.TickHz(), fail: func(err error) { t.Error(err) }}
	c.handler = func(d *Delivery) error {
		for _, chunk := range d.Chunks {
			for segment := range slices.Chunk(chunk.Data, layout.SegmentSize()) {
				at := line{chunk.Earlier, chunk.Later}.at(binary.LittleEndian.Uint64(segment))
				worst = max(worst, math.Abs(float64(at.Ns-truth[at.Ticks])))
				delete(truth, at.Ticks)
			}
		}
		return nil
	}
	b := &buffer{memory: make([]byte, 4096), xccs: 1}
	b.prepare(layout.SegmentSize())
	binary.LittleEndian.PutUint32(b.memory[4:], uint32(layout.SegmentSize()))
	c.consume(handoff{begin: layout, clock: read()})
	for range 30_000 {
		now += 19_990_000
		ticks := read().Ticks
		truth[ticks] = now
		binary.LittleEndian.PutUint64(b.memory[headerSize:], ticks)
		now += 10_000
		c.consume(handoff{buffer: b, clock: read()})
	}
	c.consume(handoff{end: &stopReport{drained: true}})
	t.Logf("worst error %.0f ns", worst)
	if worst > 2000 || len(truth) > 0 {
		t.Errorf("worst error %.0f ns, %d samples not delivered", worst, len(truth))
	}
}

func TestInterruptedReadingIsPassedOver(t *testing.T) {
	c := newClock(100e6, reading{ClockPair{1000, 10_000}, 500})
	c.observe(reading{ClockPair{1_001_000, 13_010_000}, 3_000_000}) // 3 ms late
	if got := c.lineFrom(c.latest.ClockPair).at(2_001_000).Ns; got != 20_010_000 {
		t.Errorf("got %d", got)
	}
}
