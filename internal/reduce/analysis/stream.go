package analysis

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// streamTotals gathers what the bins of the whole GPU hide about one stream: each XCC, each instance,
// and odd samples.
type streamTotals struct {
	*metrics.StreamLayout
	described *capture.Stream
	// work has the positions in Counters of those that count work.
	work []int

	// rows, tallies and binned each have an element for each XCC. rows counts the samples.
	rows    []int64
	tallies []capture.Tally
	// binned is for a reduced capture. It has each counter's total at the position of its first column.
	binned [][]uint64
}

func newStreamTotals(h *capture.Header, layout *metrics.StreamLayout) *streamTotals {
	s := &streamTotals{StreamLayout: layout, described: &h.Streams[layout.Index]}
	for i, c := range s.Counters {
		if metrics.CountsWork(c.Name) {
			s.work = append(s.work, i)
		}
	}
	s.rows = make([]int64, s.XCCs)
	s.tallies = make([]capture.Tally, s.XCCs)
	s.binned = make([][]uint64, s.XCCs)
	return s
}

func (s *streamTotals) mayWrap(c capture.Counter) bool {
	return bins.MayWrap(s.described, &s.described.Columns[c.From])
}

func (s *streamTotals) addBatch(b *capture.Batch) {
	s.rows[b.XCC] += int64(b.Rows)
	s.tallies[b.XCC].Add(b, s.described, s.Clock.Column())
}

// addBins takes the bins of a reduced capture whose middles lie inside some bounds. A record has one tally
// for all its bins, which is taken whole if any of them is.
func (s *streamTotals) addBins(h *capture.Header, xcc int, from *capture.BinnedStream, inside capture.Bounds) {
	if s.binned[xcc] == nil {
		s.binned[xcc] = make([]uint64, len(s.described.Columns))
	}
	touched := len(from.Numbers) == 0
	for row, number := range from.Numbers {
		if middle := h.Middle(number); !inside.Touches(middle, middle) {
			continue
		}
		touched = true
		s.rows[xcc] += int64(from.Columns[capture.BinSamples][row])
		for i, c := range s.Counters {
			s.binned[xcc][c.From] += from.Columns[capture.BinCounters+i][row]
		}
	}
	if touched {
		s.tallies[xcc].Merge(&from.Tally)
	}
}

// total returns what the instances of a counter counted on one XCC.
func (s *streamTotals) total(xcc int, c capture.Counter) uint64 {
	switch {
	case s.binned[xcc] != nil:
		return s.binned[xcc][c.From]
	case s.tallies[xcc].Totals != nil:
		return sum(s.tallies[xcc].Totals[c.From:c.To])
	}
	return 0
}
