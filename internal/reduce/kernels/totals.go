package kernels

import (
	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// A stream's sums are, in this order and summed over XCCs: the time that was sampled, the samples,
// its counters, and those of metrics.Clock.Timed.
const (
	sumNs = iota
	sumRows
	sumCounters
)

// totals is a batch as running sums, so that what was counted between two times is one subtraction.
// Within a sample, the counts are taken to be even.
type totals struct {
	edges []int64   // where each row begins, and the last ends, on the kernels' clock
	sums  []float64 // for each edge, the sums up to it
	width int

	column  []uint64
	periods []float64
}

// load takes a batch, and reports whether it is data: a clock counter that stands still was not counting.
func (t *totals) load(b *capture.Batch, s *streamClass, offsetNs int64) bool {
	t.edges = append(append(t.edges[:0], b.StartNs), b.Time[:b.Rows]...)
	t.start(s, offsetNs)
	if len(s.clock.Timed) > 0 {
		t.periods = s.clock.Periods(t.periods, b, b.StartNs, b.Time)
	}
	counted, timed := s.clock.Counter < 0, 0
	for i, counter := range s.counters {
		t.column = b.Sum(t.column, counter)
		counted = accumulate(t, sumCounters+i, t.column) > 0 || counted
		if timed < len(s.clock.Timed) && s.clock.Timed[timed] == i {
			t.column = metrics.InTime(t.column, t.column, t.periods)
			accumulate(t, sumCounters+len(s.counters)+timed, t.column)
			timed++
		}
	}
	return counted
}

// start moves edges that are on the samples' clock, and sets the sums that follow from them.
func (t *totals) start(s *streamClass, offsetNs int64) {
	t.width = s.width()
	t.sums = simd.Resize(t.sums, len(t.edges)*t.width)
	clear(t.sums[:t.width])
	first := t.edges[0]
	for i, ns := range t.edges {
		sums := t.at(i)
		sums[sumNs], sums[sumRows] = float64(ns-first), float64(i)
		t.edges[i] += offsetNs
	}
}

// accumulate stores the running sums of a column at a position, and returns the last.
func accumulate[T uint32 | uint64](t *totals, at int, column []T) (total int64) {
	sums, width := t.sums, t.width
	for _, value := range column {
		at += width
		total += int64(value)
		sums[at] = float64(total)
	}
	return total
}

func (t *totals) at(edge int) []float64 { return t.sums[edge*t.width:][:t.width] }

func (t *totals) begin() int64 { return t.edges[0] }

func (t *totals) end() int64 { return t.edges[len(t.edges)-1] }

// seek returns the row that holds a time of the batch, which is not before the given row.
func (t *totals) seek(row int, ns int64) int {
	const stride = 16
	for row+stride < len(t.edges)-1 && t.edges[row+stride] <= ns {
		row += stride
	}
	for row+2 < len(t.edges) && t.edges[row+1] <= ns {
		row++
	}
	return row
}

// fraction returns how much of a row lies before a time.
func (t *totals) fraction(row int, ns int64) float64 {
	if ns >= t.edges[row+1] {
		return 1
	}
	return float64(ns-t.edges[row]) / float64(t.edges[row+1]-t.edges[row])
}

// add adds to dst what was counted between two times of the batch, which are not before the given row.
func (t *totals) add(dst []float64, row int, from, to int64) {
	first := t.seek(row, from)
	last := t.seek(first, to)
	head, tail := t.fraction(first, from), t.fraction(last, to)
	a0, a1 := t.at(first)[:len(dst)], t.at(first + 1)[:len(dst)]
	if first == last {
		for i := range dst {
			dst[i] += (tail - head) * (a1[i] - a0[i])
		}
		return
	}
	b0, b1 := t.at(last)[:len(dst)], t.at(last + 1)[:len(dst)]
	for i := range dst {
		dst[i] += (1-head)*(a1[i]-a0[i]) + (b0[i] - a1[i]) + tail*(b1[i]-b0[i])
	}
}

// addScaled adds a multiple of src to dst.
func addScaled(dst, src []float64, factor float64) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] += factor * v
	}
}
