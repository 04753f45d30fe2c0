package metrics

import (
	"math"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
)

// A row is a slice of numbers that says what a GPU counted over any set of moments: a bin, a phase, or
// the calls of a kernel. It holds the sums of each of the GPU's streams, one stream after another.
// Every number is a plain sum over time, instances and XCCs, so rows are combined by adding them.
//
// These are the positions among one stream's sums. Reduced captures store the sums of kernels in this
// order, so it cannot change.
const (
	// SumNs is the sampled time in nanoseconds.
	SumNs = iota
	// SumSamples is the number of samples, which gives the cycles of a stream that has no clock counter.
	SumSamples
	// SumCounters is the first counter. After the last come those of Clock.Timed, in nanoseconds.
	SumCounters
)

// Layout describes the rows of one GPU.
type Layout struct {
	// Streams has the GPU's streams in the order of the header. A position in it is called a slot.
	Streams []StreamLayout
	// Width is the length of a row.
	Width int
}

// StreamLayout describes the sums of one stream.
type StreamLayout struct {
	// Index is the stream's position in the header.
	Index int
	// Offset is where the stream's sums begin in a row.
	Offset int
	// XCCs is the number of XCCs that the sums are taken over.
	XCCs     int
	Counters []capture.Counter
	Clock    Clock
}

// NewLayout describes the rows of a device. As for NewSet, the device may be scaled down to one XCC.
func NewLayout(h *capture.Header, d capture.Device) *Layout {
	l := &Layout{}
	for i := range h.Streams {
		if s := &h.Streams[i]; s.GPU == d.Index {
			stream := StreamLayout{
				Index: i, Offset: l.Width, XCCs: d.XCCs, Counters: capture.Counters(s), Clock: ClockOf(s),
			}
			l.Streams = append(l.Streams, stream)
			l.Width += stream.Width()
		}
	}
	return l
}

// Seconds returns the time that any stream sampled in a row, as a mean over the XCCs.
func (l *Layout) Seconds(row []float64) (seconds float64) {
	for i := range l.Streams {
		seconds += l.Streams[i].Seconds(l.Streams[i].Of(row))
	}
	return seconds
}

// Width returns the number of the stream's sums.
func (s *StreamLayout) Width() int { return s.FirstTimed() + len(s.Clock.Timed) }

// FirstTimed returns the position, among the stream's sums, of the first of Clock.Timed.
func (s *StreamLayout) FirstTimed() int { return SumCounters + len(s.Counters) }

// Of returns the stream's part of a row.
func (s *StreamLayout) Of(row []float64) []float64 { return row[s.Offset:][:s.Width()] }

// Seconds returns the sampled time of the stream's sums, as a mean over the XCCs.
func (s *StreamLayout) Seconds(sums []float64) float64 { return sums[SumNs] / float64(s.XCCs) / 1e9 }

// Cycles returns the shader cycles of one shader engine in the stream's sums, as a mean over the XCCs.
func (s *StreamLayout) Cycles(sums []float64) float64 {
	counted := 0.0
	if s.Clock.Counter >= 0 {
		counted = sums[SumCounters+s.Clock.Counter]
	}
	return s.Clock.Cycles(counted, sums[SumSamples]*float64(s.Clock.interval)) / float64(s.XCCs)
}

// AddWindows adds to a row what one of its streams counted in the windows from from up to to.
// Time and cycles are turned back into whole numbers, so that the result does not depend on how the
// windows were grouped into calls.
func AddWindows[T float32 | float64](row []T, s *StreamLayout, c *Counts[uint64], from, to int) {
	sums, xccs := row[s.Offset:][:s.Width()], float64(s.XCCs)
	sums[SumNs] += T(math.Round(sumOf(c.Seconds[from:to]) * 1e9 * xccs))
	if s.Clock.Counter < 0 { // The cycles include the shares of samples that straddle an edge.
		sums[SumSamples] += T(math.Round(sumOf(c.Cycles[from:to])*xccs) / float64(s.Clock.interval))
	} else if c.Samples != nil {
		sums[SumSamples] += T(sumOf(c.Samples[from:to]))
	}
	for i, column := range c.Sums {
		sums[SumCounters+i] += T(int64(sumOf(column[from:to])))
	}
	for i, column := range c.Timed {
		sums[s.FirstTimed()+i] += T(int64(sumOf(column[from:to])))
	}
}

func sumOf[T Count](values []T) (total T) {
	for _, v := range values {
		total += v
	}
	return total
}

// Sheet turns rows into the columns that a Pool evaluates. It has a number of lines, each of which
// collects rows of any of its GPUs and yields one value of each metric.
type Sheet struct {
	lines   int
	streams []sheetStream
}

type sheetStream struct {
	layout *StreamLayout
	counts Counts[float64]
	// cells is the memory of counts. It has a column for each of the stream's sums, with seconds in
	// place of nanoseconds and cycles in place of samples.
	cells []float64
}

// NewSheet returns a sheet of so many empty lines. The streams of the GPUs are numbered one after
// another, as those of NewPool are.
func NewSheet(lines int, gpus ...*Layout) *Sheet {
	s := &Sheet{}
	for _, l := range gpus {
		for i := range l.Streams {
			s.streams = append(s.streams, sheetStream{layout: &l.Streams[i]})
		}
	}
	s.Reset(lines)
	return s
}

// Reset empties the sheet, and gives it so many lines.
func (s *Sheet) Reset(lines int) {
	s.lines = lines
	for i := range s.streams {
		st := &s.streams[i]
		st.cells = simd.Resize(st.cells, st.layout.Width()*lines)
		clear(st.cells)
		if st.counts.Sums != nil && len(st.counts.Seconds) == lines {
			continue
		}
		columns := make([][]float64, st.layout.Width())
		for c := range columns {
			columns[c] = st.cells[c*lines:][:lines]
		}
		timed := st.layout.FirstTimed()
		st.counts = Counts[float64]{
			Seconds: columns[SumNs], Cycles: columns[SumSamples],
			Sums: columns[SumCounters:timed], Timed: columns[timed:],
		}
	}
}

// Add adds a row of the sheet's first GPU to a line.
func (s *Sheet) Add(line int, row []float64) {
	for i := 0; i < len(s.streams) && (i == 0 || s.streams[i].layout.Offset > 0); i++ {
		s.AddStream(line, i, s.streams[i].layout.Of(row), 1)
	}
}

// AddStream adds a multiple of the sums of one stream to a line.
func (s *Sheet) AddStream(line, stream int, sums []float64, factor float64) {
	st := &s.streams[stream]
	st.counts.Seconds[line] += factor * st.layout.Seconds(sums)
	st.counts.Cycles[line] += factor * st.layout.Cycles(sums)
	for i := SumCounters; i < len(sums); i++ {
		st.cells[i*s.lines+line] += factor * sums[i]
	}
}

// Lines returns the number of lines.
func (s *Sheet) Lines() int { return s.lines }

// Counts returns the columns of a stream, which last until the next Reset.
func (s *Sheet) Counts(stream int) *Counts[float64] { return &s.streams[stream].counts }

// Eval evaluates every line with a pool of the same GPUs. The pool's Values then has the results.
func (s *Sheet) Eval(p *Pool[float64]) { p.Eval(s.lines, s.Counts) }
