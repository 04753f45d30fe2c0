package spm

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"
)

// piece is what a driver says in one swap. A negative size is an impossible header.
type piece struct {
	size int
	hint bool
}

// consumeStream plays a driver that cuts one XCC's evenly spaced samples into pieces, and that
// is stopped a second after the start. It returns the timestamps delivered and the loss counted.
func consumeStream(t *testing.T, firstTicks uint64, pieces ...piece) (ticks []uint64, missing int64) {
	t.Helper()
	const beganTicks, step = 1 << 40, 400
	layout := plan(t, "mi300x-cpx", 8192, "TCC_HIT")
	segment := layout.SegmentSize()
	c := &consumer{tickHz: 100e6, fail: func(error) {}, handler: func(d *Delivery) error {
		for _, chunk := range d.Chunks {
			for sample := range slices.Chunk(chunk.Data, segment) {
				ticks = append(ticks, binary.LittleEndian.Uint64(sample))
			}
			for _, gap := range chunk.Gaps {
				missing += gap.Missing
			}
		}
		for _, n := range d.MissingAtEnd {
			missing += n
		}
		return nil
	}}
	c.consume(handoff{begin: layout, clock: reading{ClockPair: ClockPair{beganTicks, 1e9}}})
	var stream []byte
	for _, p := range pieces {
		size := max(p.size, -p.size)
		for len(stream) < size {
			stream = append(binary.LittleEndian.AppendUint64(stream, firstTicks), make([]byte, segment-8)...)
			firstTicks += step
		}
		b := &buffer{memory: append(make([]byte, headerSize), stream[:size]...), xccs: 1, slice: headerSize + size}
		stream = stream[size:]
		binary.LittleEndian.PutUint32(b.memory[4:], uint32(p.size))
		if p.hint {
			b.memory[8] = 1
		}
		c.consume(handoff{buffer: b})
	}
	c.consume(handoff{end: &stopReport{beforeTicks: beganTicks + 100e6, afterNs: 2e9, drained: true}})
	return ticks, missing
}

func TestSilenceBeforeTheStopIsLossWhateverTheDriverHints(t *testing.T) {
	const onClock, ringOfSamples = 1<<40 + 400, ringSize / 128 // of 128 bytes
	for name, c := range map[string]struct {
		first  uint64
		pieces []piece
		want   float64
	}{
		"a full ring":      {onClock, []piece{{ringSize, true}}, 250_000 - ringOfSamples},
		"slice, then ring": {onClock, []piece{{ringSize, true}, {ringSize, false}}, 250_000 - 2*ringOfSamples},
		"no hint":          {onClock, []piece{{ringSize, false}}, 250_000 - ringOfSamples},
		"a few samples":    {onClock, []piece{{1280, true}, {1280, true}}, 250_000 - 20},
		"another clock":    {1000, []piece{{ringSize, true}}, 0},
	} {
		if _, got := consumeStream(t, c.first, c.pieces...); math.Abs(float64(got)-c.want) > c.want/1000 {
			t.Errorf("%s: %d missing, want %v", name, got, c.want)
		}
	}
}

func TestNothingIsMadeOfBytesAfterABadHeader(t *testing.T) {
	ticks, _ := consumeStream(t, 1<<40, piece{size: 4*128 + 32}, piece{size: -64}, piece{size: 1280})
	if want := []uint64{1 << 40, 1<<40 + 400, 1<<40 + 800, 1<<40 + 1200}; !slices.Equal(ticks, want) {
		t.Errorf("got %v, want %v", ticks, want)
	}
}
