// Package prefix holds a batch of samples as prefix sums, so that what was counted between any two
// times takes a few subtractions, however many samples lie between them.
//
// A sample that straddles one of the two times is divided in proportion to time, as if its counts
// were spread evenly over it. The sums are those of one stream in a metrics row: sampled time, the
// number of samples, the counters, and the counters in nanoseconds.
package prefix

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// Sums is the prefix sums of consecutive samples of one stream on one XCC. A sample is called a row.
// Loading a new batch reuses the memory of the last.
type Sums struct {
	// Edges has the time at which each row begins, and then the time at which the last one ends.
	Edges []int64
	// Values has Width sums for each edge: what was counted from the first edge up to that one.
	Values []float64
	Width  int

	columns columns
}

// Usable reports whether a batch has real samples. One that was spread evenly from a sum cannot tell
// one kernel from another.
func Usable(b *capture.Batch) bool {
	return b.Rows > 0 && (len(b.Flags) == 0 || b.Flags[0]&capture.FlagSummed == 0)
}

// Load sets the sums from a batch. If the caller has the piece of exactly that batch, the counters'
// instances are not added up again. piece may be nil, and the sums are the same either way.
func (s *Sums) Load(b *capture.Batch, piece *bins.Piece, layout *metrics.StreamLayout) {
	s.Edges = append(append(s.Edges[:0], b.StartNs), b.Time[:b.Rows]...)
	// Sums does not repair absurd timestamps, so the timed counters of a repaired piece would not suit it.
	if piece != nil && piece.Unaltered() {
		s.loadPiece(piece, layout.Width())
		return
	}
	s.reset(layout.Width())
	s.columns.each(b, layout, s.accumulate)
}

// columns is the memory in which the sums of a batch are worked out.
type columns struct {
	column  []uint64
	periods []float64
}

// each lends yield what each row adds to each sum from metrics.SumCounters on, with the position of that sum.
func (c *columns) each(b *capture.Batch, layout *metrics.StreamLayout, yield func(at int, column []uint64)) {
	if len(layout.Clock.Timed) > 0 {
		c.periods = layout.Clock.Periods(c.periods, b, b.StartNs, b.Time)
	}
	for i, counter := range layout.Counters {
		c.column = b.Sum(c.column, counter)
		yield(metrics.SumCounters+i, c.column)
		if timed := slices.Index(layout.Clock.Timed, i); timed >= 0 {
			yield(layout.FirstTimed()+timed, metrics.InTime(c.column, c.column, c.periods))
		}
	}
}

// loadPiece turns the columns of a piece into rows.
func (s *Sums) loadPiece(piece *bins.Piece, width int) {
	s.reset(width)
	totals, pitch := piece.AllTotals()
	simd.Totals(s.Values[metrics.SumCounters:], width, totals, pitch, width-metrics.SumCounters, len(s.Edges))
}

// reset makes room for the sums of Edges, and sets those of time and samples. The caller sets the others.
func (s *Sums) reset(width int) {
	s.Width = width
	s.Values = simd.Resize(s.Values, len(s.Edges)*width)
	clear(s.Values[:width])
	for i := range s.Edges {
		sums := s.Values[i*s.Width:]
		sums[metrics.SumNs], sums[metrics.SumSamples] = float64(s.Edges[i]-s.Edges[0]), float64(i)
	}
}

// accumulate sets the sum at a position from its value in each row.
func (s *Sums) accumulate(at int, column []uint64) {
	values, width, total := s.Values, s.Width, int64(0)
	for _, value := range column {
		at += width
		total += int64(value)
		values[at] = float64(total)
	}
}

// Counting reports whether the counters were running. They were not if the stream has a clock counter,
// and neither that nor any other has moved.
func (s *Sums) Counting(layout *metrics.StreamLayout) bool {
	totals := s.At(s.Rows())[metrics.SumCounters:]
	return layout.Clock.Counter < 0 || slices.ContainsFunc(totals, func(total float64) bool { return total > 0 })
}

// Shift moves the samples later in time.
func (s *Sums) Shift(ns int64) {
	for i := 0; ns != 0 && i < len(s.Edges); i++ {
		s.Edges[i] += ns
	}
}

// Clone returns a copy of the rows from from up to to. Its sums do not begin at zero.
func (s *Sums) Clone(from, to int) *Sums {
	return &Sums{
		Edges: slices.Clone(s.Edges[from : to+1]), Values: slices.Clone(s.Values[from*s.Width : (to+1)*s.Width]),
		Width: s.Width,
	}
}

// At returns the sums up to an edge.
func (s *Sums) At(edge int) []float64 { return s.Values[edge*s.Width:][:s.Width] }

// Rows returns the number of samples.
func (s *Sums) Rows() int { return len(s.Edges) - 1 }

// BeginNs returns when the first row begins.
func (s *Sums) BeginNs() int64 { return s.Edges[0] }

// EndNs returns when the last row ends.
func (s *Sums) EndNs() int64 { return s.Edges[len(s.Edges)-1] }

// Seek returns the row that holds a time. It searches forwards from a row that the caller knows not to be later.
func (s *Sums) Seek(row int, ns int64) int {
	const stride = 16
	for row+stride < len(s.Edges)-1 && s.Edges[row+stride] <= ns {
		row += stride
	}
	for row+2 < len(s.Edges) && s.Edges[row+1] <= ns {
		row++
	}
	return row
}
