// Package capturetest makes up recordings for tests and benchmarks, without a device.
package capturetest

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/rocspm/rocspm/internal/capture"
)

var le = binary.LittleEndian

// Header describes simulated GPUs with one stream each, of so many 16-bit instances of TCC_HIT and
// 32-bit instances of SQ_WAVES.
func Header(gpus, xccs, narrow, wide int) *capture.Header {
	h := &capture.Header{Version: "test", Host: "node", Simulated: true, StartNs: firstNs}
	var columns []capture.Column
	for i := range narrow {
		columns = append(columns, capture.Column{
			Name: fmt.Sprintf("TCC_HIT_i%d", i), Counter: "TCC_HIT", Block: "TCC", SE: -1, Instance: i, Offset: 8 + 2*i,
			Bits: 16,
		})
	}
	global := (8 + 2*narrow + 63) &^ 63
	for se := range wide {
		columns = append(columns, capture.Column{
			Name: fmt.Sprintf("SQ_WAVES_se%d", se), Counter: "SQ_WAVES", Block: "SQ", SE: se, Offset: global + 64*se,
			Bits: 32,
		})
	}
	for gpu := range gpus {
		h.Devices = append(h.Devices, capture.Device{
			Index: gpu, Product: "mi300x", Target: "gfx942", XCCs: xccs, SEs: 4, CUs: 38 * xccs, ClockHz: 2.1e9,
			TickHz: 1e8,
		})
		h.Streams = append(h.Streams, capture.Stream{
			GPU: gpu, Interval: 8192, SegmentSize: global + 64*wide, Columns: columns,
		})
	}
	return h
}

// The made-up clocks: a tick is 10 ns, and times are odd numbers above 2^53.
const (
	firstTicks = 1 << 44
	firstNs    = 1<<53 + 1
)

// Ns returns the time of a tick in a made-up recording.
func Ns(ticks uint64) int64 { return firstNs + 10*int64(ticks-firstTicks) }

// Ticks reads the timestamp of a raw sample, in the plainest way.
func Ticks(s *capture.Samples, row int) uint64 { return le.Uint64(s.Data[row*len(s.Data)/s.Count:]) }

// Value reads one value of a raw sample, in the plainest way.
func Value(s *capture.Samples, row int, c *capture.Column) uint32 {
	at := s.Data[row*len(s.Data)/s.Count+c.Offset:]
	if c.Bits == 16 {
		return uint32(le.Uint16(at))
	}
	return uint32(le.Uint16(at)) | uint32(le.Uint16(at[capture.HighHalf:]))<<16
}

// Set changes one value of a raw sample.
func Set(s *capture.Samples, row int, c *capture.Column, v uint32) {
	put(s.Data[row*len(s.Data)/s.Count:], c, v)
}

func put(segment []byte, c *capture.Column, v uint32) {
	le.PutUint16(segment[c.Offset:], uint16(v))
	if c.Bits == 32 {
		le.PutUint16(segment[c.Offset+capture.HighHalf:], uint16(v>>16))
	}
}

// Series makes the samples of one XCC: noisy counts in phases of 200 to 4,000 samples. In each
// phase a counter is idle, one time in six, or has a level; every value is that level plus its own
// bell-shaped noise, whose deviation is the level's square root, as for random arrivals.
type Series struct {
	stream     *capture.Stream
	index, xcc int
	phases     *rand.Rand // the same for all XCCs
	noise      *rand.PCG
	ticks      uint64
	left       int // samples in this phase
	levels     []level
}

type level struct{ mean, deviation float32 }

// NewSeries starts the series of one XCC of a stream.
func NewSeries(h *capture.Header, stream, xcc int) *Series {
	return &Series{
		stream: &h.Streams[stream], index: stream, xcc: xcc, ticks: firstTicks + uint64(7*xcc),
		phases: rand.New(rand.NewPCG(1, uint64(stream))), noise: rand.NewPCG(uint64(xcc), uint64(stream)),
	}
}

// Next returns the next count samples, in buf if that has room. Unused lanes keep what buf held.
func (s *Series) Next(count int, buf []byte) *capture.Samples {
	size := s.stream.SegmentSize
	if cap(buf) < count*size {
		buf = make([]byte, count*size)
	}
	r := &capture.Samples{Stream: s.index, XCC: s.xcc, Count: count, StartTicks: s.ticks, Data: buf[:count*size]}
	for row := range count {
		s.fill(r.Data[row*size:])
	}
	r.Earlier = capture.ClockPair{Ticks: r.StartTicks, Ns: Ns(r.StartTicks)}
	r.Later = capture.ClockPair{Ticks: s.ticks + 1, Ns: Ns(s.ticks + 1)}
	return r
}

func (s *Series) fill(segment []byte) {
	s.left--
	if s.left < 0 {
		s.nextPhase()
	}
	s.ticks += uint64(s.stream.Interval/21) + s.noise.Uint64()%3 // 2.1 GHz against 100 MHz
	le.PutUint64(segment, s.ticks)
	for i, l := range s.levels {
		x := s.noise.Uint64()
		bell := float32(x&0xFFFF+x>>16&0xFFFF+x>>32&0xFFFF+x>>48)/37837 - 3.464 // four uniform numbers, scaled
		put(segment, &s.stream.Columns[i], uint32(max(0, l.mean+bell*l.deviation+0.5)))
	}
}

func (s *Series) nextPhase() {
	s.left, s.levels = 200+s.phases.IntN(3800), s.levels[:0]
	var mean float64
	for i, c := range s.stream.Columns {
		if i == 0 || c.Counter != s.stream.Columns[i-1].Counter {
			most := 4000.0
			if c.Bits == 32 {
				most = 300_000
			}
			if c.MaxPerCycle > 0 { // leaves room for the noise
				most = min(most, 0.9*c.MaxPerCycle*float64(s.stream.Interval))
			}
			mean = most * math.Pow(100, -s.phases.Float64())
			if s.phases.IntN(6) == 0 {
				mean = 0
			}
		}
		s.levels = append(s.levels, level{float32(mean), float32(math.Sqrt(mean))})
	}
}

// Records returns a whole recording: so many buffers, each with count samples of every XCC.
func Records(h *capture.Header, buffers, count int) []capture.Record {
	var all []*Series
	for i, stream := range h.Streams {
		for xcc := range h.Device(stream.GPU).XCCs {
			all = append(all, NewSeries(h, i, xcc))
		}
	}
	var records []capture.Record
	for range buffers {
		for _, series := range all {
			records = append(records, series.Next(count, nil))
		}
	}
	return append(records, &capture.End{Complete: true})
}
