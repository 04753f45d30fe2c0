package fit

import (
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

const (
	// Groups is how many parts the samples are dealt into, by time. Their differences give the standard
	// errors. Reduced captures store a value for each group, so the number cannot change.
	Groups = 8
	// A sample that is further than edgeRows samples from both ends of a segment belongs to that segment
	// alone. It is left out of the equations, so that a long kernel's ramp or tail is not taken for the
	// work of its neighbour.
	edgeRows = 2
)

// Equations is the normal equations of one stream, kept apart for each group. Each sample is weighted by
// one over its length.
type Equations struct {
	*Model
	layout *metrics.StreamLayout
	width  int

	// edge has, for each group and column, the sums that dividing by time gives the column from the
	// samples in the equations. body has the sums of the samples that belong to the column alone.
	edge, body [Groups][]float64
	// pairAt maps the lower triangle of columns to one more than a position in pairs, or to 0.
	pairAt []int32
	pairs  []pair
	// sampledNs has, for each Kernel.ID, the sampled time of its segments.
	sampledNs []float64
	// shortGaps counts those that ended within the samples in the equations.
	shortGaps float64
	// squares, unless it is nil, accumulates the weighted squares of the samples in the equations.
	squares []float64

	// These describe the sample that is being added.
	shares []share
	row    []float64
}

// pair is an item of the normal matrix: the sum, over samples, of the product of two columns' times in
// the sample, divided by the sample's length.
type pair struct {
	high, low int32
	products  [Groups]float64
}

// share is the time that a column has in one sample.
type share struct {
	column int32
	ns     float64
}

// NewEquations returns the equations of a stream, with no samples yet.
func NewEquations(m *Model, layout *metrics.StreamLayout) *Equations {
	n, width := len(m.columns), layout.Width()
	e := &Equations{
		Model: m, layout: layout, width: width, pairAt: make([]int32, triangle(n)),
		sampledNs: make([]float64, len(m.columnOf)), row: make([]float64, width),
	}
	for g := range Groups {
		e.edge[g], e.body[g] = make([]float64, n*width), make([]float64, n*width)
	}
	return e
}

// triangle returns how many items the first n rows of a lower triangle hold.
func triangle(n int) int { return n * (n + 1) / 2 }

// groupAt deals time out in blocks of 262 us, so that the noise that XCCs and neighbouring samples have
// in common stays in one group. The order rotates, so that no period of the workload keeps to one group.
func groupAt(ns int64) int {
	block := uint64(ns) >> 18
	return int((block + block/Groups + block/(Groups*Groups)) % Groups)
}

// sumsOf returns one column's part of a list that has width items for each column.
func (e *Equations) sumsOf(sums []float64, column int32) []float64 {
	return sums[int(column)*e.width:][:e.width]
}

// Add takes the next samples of an XCC, on the kernels' clock, with that XCC's cursor.
func (e *Equations) Add(samples *prefix.Sums, c *Cursor) {
	in := c.at(samples.BeginNs(), e.Model)
	for row := 0; row < samples.Rows(); row++ {
		begin, end := samples.Edges[row], samples.Edges[row+1]
		if in.endNs <= begin {
			in = c.at(begin, e.Model)
		}
		margin := edgeRows * (end - begin)
		if in.endNs-margin >= end && (in.column == untraced || in.beginNs+margin <= begin) {
			row = e.addBody(samples, row, &in, in.endNs-margin) - 1
			continue
		}
		e.shares = e.shares[:0]
		for now := begin; now < end; now = in.endNs {
			if in.endNs <= now {
				in = c.at(now, e.Model)
			}
			e.addShare(&in, min(in.endNs, end)-now)
			if in.column == e.shortGap() && in.endNs <= end {
				e.shortGaps++
			}
		}
		e.addRow(samples, row)
	}
}

// addBody gives an interval the rows that end by a time, and returns the row after them.
func (e *Equations) addBody(samples *prefix.Sums, row int, in *interval, untilNs int64) int {
	next := samples.Rows()
	if untilNs < samples.EndNs() {
		next = samples.Seek(row, untilNs)
	}
	from, to := samples.Edges[row], samples.Edges[next]
	if in.kernel != noKernel {
		e.sampledNs[in.kernel] += float64(to - from)
	}
	if in.column != untraced {
		samples.AddTo(e.sumsOf(e.body[groupAt(in.beginNs)], in.column), row, from, to)
	}
	return next
}

func (e *Equations) addShare(in *interval, ns int64) {
	if in.kernel != noKernel {
		e.sampledNs[in.kernel] += float64(ns)
	}
	column := in.column
	if column == untraced {
		column = e.longGap()
	}
	for i := range e.shares {
		if e.shares[i].column == column {
			e.shares[i].ns += float64(ns)
			return
		}
	}
	e.shares = append(e.shares, share{column, float64(ns)})
}

// addRow adds a sample, whose shares are known, to the equations.
func (e *Equations) addRow(samples *prefix.Sums, row int) {
	values := e.row
	before, after := samples.At(row)[:len(values)], samples.At(row + 1)[:len(values)]
	for i := range values {
		values[i] = after[i] - before[i]
	}
	group, perNs := groupAt(samples.Edges[row]), 1/values[metrics.SumNs]
	squares, weight := e.squares, min(perNs, 1)
	for i, value := range values[:len(squares)] {
		squares[i] += value * value * weight
	}
	for i, a := range e.shares {
		fraction := a.ns * perNs
		metrics.Add(e.sumsOf(e.edge[group], a.column), values, fraction)
		for _, b := range e.shares[:i+1] {
			e.pair(max(a.column, b.column), min(a.column, b.column)).products[group] += fraction * b.ns
		}
	}
}

func (e *Equations) pair(high, low int32) *pair {
	at := &e.pairAt[triangle(int(high))+int(low)]
	if *at == 0 {
		e.pairs = append(e.pairs, pair{high: high, low: low})
		*at = int32(len(e.pairs))
	}
	return &e.pairs[*at-1]
}
