package analysis

import (
	"math"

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

	// These are by XCC.
	rows    []int64
	tallies []capture.Tally
	binned  [][]uint64 // of a reduced capture: each counter's total, at its first column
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
	s.tallies = make([]capture.Tally, g.device.XCCs)
	s.binned = make([][]uint64, g.device.XCCs)
	return s
}

// mayWrap reports whether a column holds the low half of a counter that can pass 65535 in an interval.
func mayWrap(s *capture.Stream, c *capture.Column) bool {
	return c.Wraps && c.MaxPerCycle*float64(s.Interval) > math.MaxUint16
}

func (s *stream) addBatch(b *capture.Batch) {
	s.rows[b.XCC] += int64(b.Rows)
	s.tallies[b.XCC].Add(b, s.Stream, s.clock.Column())
}

// addBins takes those of a reduced capture whose middles lie inside. The tally is no finer than the record.
func (s *stream) addBins(h *capture.Header, xcc int, from *capture.BinnedStream, inside capture.Bounds) {
	if s.binned[xcc] == nil {
		s.binned[xcc] = make([]uint64, len(s.Columns))
	}
	touched := len(from.Numbers) == 0
	for row, number := range from.Numbers {
		if middle := h.Middle(number); !inside.Touches(middle, middle) {
			continue
		}
		touched = true
		s.rows[xcc] += int64(from.Columns[capture.BinSamples][row])
		for i, c := range s.counters {
			s.binned[xcc][c.From] += from.Columns[capture.BinCounters+i][row]
		}
	}
	if touched {
		s.tallies[xcc].Merge(&from.Tally)
	}
}

// total returns what the instances of a counter counted on one XCC.
func (s *stream) total(xcc int, c capture.Counter) uint64 {
	switch {
	case s.binned[xcc] != nil:
		return s.binned[xcc][c.From]
	case s.tallies[xcc].Totals != nil:
		return sum(s.tallies[xcc].Totals[c.From:c.To])
	}
	return 0
}
