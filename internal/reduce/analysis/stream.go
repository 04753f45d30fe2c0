package analysis

import (
	"math"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// stream gathers what the bins of the whole GPU hide: each XCC, each instance, and odd samples.
type stream struct {
	*capture.Stream
	index    int // in the header
	offset   int // of its sums in a cell
	counters []capture.Counter
	work     []int // the counters that count work
	clock    metrics.Clock

	rows   []int64    // by XCC
	totals [][]uint64 // by XCC and column

	saturated, doubtful, merged int64  // samples
	stuck                       []bool // by counter: it saturated
}

func newStream(g *gpu, index int) *stream {
	s := &stream{Stream: &g.header.Streams[index], index: index}
	s.clock = metrics.ClockOf(s.Stream)
	s.counters = capture.Counters(s.Stream)
	for i, c := range s.counters {
		if metrics.CountsWork(c.Name) {
			s.work = append(s.work, i)
		}
	}
	s.rows = make([]int64, g.device.XCCs)
	s.totals = make([][]uint64, g.device.XCCs)
	s.stuck = make([]bool, len(s.counters))
	return s
}

// mayWrap reports whether a column holds the low half of a counter that can pass 65535 in an interval.
func mayWrap(s *capture.Stream, c *capture.Column) bool {
	return c.Wraps && c.MaxPerCycle*float64(s.Interval) > math.MaxUint16
}

func (s *stream) addBatch(b *capture.Batch) {
	s.rows[b.XCC] += int64(b.Rows)
	s.check(b)
	if s.totals[b.XCC] == nil {
		s.totals[b.XCC] = make([]uint64, len(s.Columns))
	}
	for column := range s.Columns {
		s.totals[b.XCC][column] += b.Total(column, 0, b.Rows)
	}
}

// check counts the samples that are saturated, doubtful or merged.
func (s *stream) check(b *capture.Batch) {
	var seen uint8
	for _, f := range b.Flags {
		seen |= f
	}
	if seen&(capture.FlagSaturated|capture.FlagDoubtful) != 0 {
		s.countFlags(b)
	}
	if seen&capture.FlagSaturated != 0 {
		s.findStuck(b)
	}
	if s.clock.Counter < 0 || s.Interval == 0 || seen&capture.FlagDoubtful != 0 {
		return
	}
	cycles := b.Values[s.counters[s.clock.Counter].From].U32
	usual := uint32(min(s.Interval+s.Interval*3/4, math.MaxUint32))
	if len(cycles) == 0 {
		return
	}
	if _, most := simd.Range32(cycles); most > usual {
		for _, v := range cycles {
			if v > usual {
				s.merged++
			}
		}
	}
}

func (s *stream) countFlags(b *capture.Batch) {
	for _, f := range b.Flags {
		if f&capture.FlagSaturated != 0 {
			s.saturated++
		}
		if f&capture.FlagDoubtful != 0 {
			s.doubtful++
		}
	}
}

func (s *stream) findStuck(b *capture.Batch) {
	for i, c := range s.counters {
		for column := c.From; column < c.To && !s.stuck[i] && !s.Columns[column].Wraps; column++ {
			if v := b.Values[column]; v.U32 != nil {
				_, most := simd.Range32(v.U32)
				s.stuck[i] = most == math.MaxUint32
			} else {
				_, most := simd.Range16(v.U16)
				s.stuck[i] = most == math.MaxUint16
			}
		}
	}
}

// total returns what the instances of a counter counted on one XCC.
func (s *stream) total(xcc int, c capture.Counter) uint64 {
	if s.totals[xcc] == nil {
		return 0
	}
	return sum(s.totals[xcc][c.From:c.To])
}
