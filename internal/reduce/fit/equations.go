package fit

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

const (
	// groups is how many parts the samples are dealt into, by time. Their differences measure the noise.
	groups = 6
	// A sample that is further than edgeRows samples from both ends of a segment belongs to that segment
	// alone. It is left out of the equations, so that a long kernel's middle does not set the rate at its ends.
	edgeRows = 2
	// maxPairs bounds the memory of the equations. Past it, a sample with two units that have not met is left out.
	maxPairs = 1 << 15
)

// equations is the normal equations of one stream, kept apart for each group. Each sample is weighted by
// one over its length.
type equations struct {
	*Model
	counters *Counters
	// width is the number of counters.
	width int
	// everyRow puts even those samples in the equations that are far from the ends of segments, or untraced.
	everyRow bool

	// edge has, for each group and column, what dividing by time gives the column from the samples in the
	// equations. inner has, for each group and unit, the samples that belong to the unit alone.
	edge, inner [groups]totals
	// pairAt maps the lower triangle of units to one more than a position in pairs, or to 0.
	pairAt []int32
	pairs  []*pair
	// These are of the samples in the equations: their number, their time, and for each counter the sum of
	// the weighted squares and the highest rate.
	rows, ns         float64
	squares, highest []float64
	// all has the stream's sums over every sample that was added.
	all []float64

	// These describe the sample that is being added.
	shares []share
	row    []float64
}

// totals has a time for each column or unit, and for each of those a count of each counter.
type totals struct{ ns, counts []float64 }

func newTotals(n, width int) totals {
	return totals{simd.Zeros[float64](n), simd.Zeros[float64](n * width)}
}

// pair is the items of the normal matrix for the columns of two units. Each is the sum, over samples, of the product
// of two columns' times in the sample, divided by the sample's length.
type pair struct {
	high, low int32
	products  [groups][parts][parts]float64
}

// share is the time that each part of a unit has in one sample.
type share struct {
	unit int32
	ns   [parts]float64
}

// newEquations returns the equations of a stream, with no samples yet.
func newEquations(m *Model, counters *Counters) *equations {
	n, width := len(m.units), len(counters.list)
	e := &equations{
		Model: m, counters: counters, width: width, pairAt: make([]int32, triangle(int32(n))),
		squares: make([]float64, width), highest: make([]float64, width), row: make([]float64, width),
		all: make([]float64, len(counters.of)),
	}
	for g := range groups {
		e.edge[g], e.inner[g] = newTotals(n*parts, width), newTotals(n, width)
	}
	return e
}

// triangle returns how many items the first n rows of a lower triangle hold.
func triangle(n int32) int32 { return n * (n + 1) / 2 }

// groupAt deals time out in blocks of 262 us, so that the noise that XCCs and neighbouring samples have
// in common stays in one group. The order rotates, so that no period of the workload keeps to one group.
func groupAt(ns int64) int {
	block := uint64(ns) >> 18
	return int((block + block/groups + block/(groups*groups)) % groups)
}

// of returns the items of one column or unit, in a list that has one for each counter.
func (e *equations) of(all []float64, at int32) []float64 { return all[int(at)*e.width:][:e.width] }

// add takes samples on the kernels' clock, with a cursor that has not passed their beginning.
func (e *equations) add(samples *prefix.Sums, c *Cursor) {
	simd.AddScaled(e.all, samples.At(samples.Rows()), 1)
	simd.AddScaled(e.all, samples.At(0), -1)
	for row := 0; row < samples.Rows(); row++ {
		begin, end := samples.Edges[row], samples.Edges[row+1]
		in, margin := c.at(begin), edgeRows*(end-begin)
		switch {
		case end <= begin:
		case !e.everyRow && end <= in.endNs()-margin && (in.untraced || in.beginNs()+margin <= begin):
			row = e.addInner(samples, row, in, in.endNs()-margin) - 1
		case e.findShares(c, begin, end):
			e.counters.read(e.row, samples.At(row), samples.At(row+1))
			e.addRow(groupAt(begin), float64(end-begin))
		}
	}
}

// addInner gives an interval the rows that end by a time, and returns the row after them.
func (e *equations) addInner(samples *prefix.Sums, row int, in *interval, untilNs int64) int {
	next := samples.Rows()
	if untilNs < samples.EndNs() {
		next = max(samples.Seek(row, untilNs), row+1)
	}
	if !in.untraced {
		t, ns := &e.inner[groupAt(in.beginNs())], float64(samples.Edges[next]-samples.Edges[row])
		e.counters.read(e.row, samples.At(row), samples.At(next))
		t.ns[in.unit] += ns
		simd.AddScaled(e.of(t.counts, in.unit), e.row, 1)
		for i, count := range e.row {
			e.highest[i] = max(e.highest[i], count/max(ns, 1))
		}
	}
	return next
}

// findShares sets those of a sample, and reports whether it belongs in the equations.
func (e *equations) findShares(c *Cursor, beginNs, endNs int64) bool {
	e.shares = e.shares[:0]
	for now := beginNs; now < endNs; {
		in, at := c.at(now), 0
		if in.untraced && !e.everyRow {
			return false
		}
		for at < len(e.shares) && e.shares[at].unit != in.unit {
			at++
		}
		if at == len(e.shares) {
			e.shares = append(e.shares, share{unit: in.unit})
		}
		for part := range parts {
			e.shares[at].ns[part] += float64(in.timeIn(part, now, endNs))
		}
		now = in.endNs()
	}
	for i := 0; len(e.pairs)+len(e.shares)*len(e.shares) > maxPairs && i < len(e.shares); i++ {
		for _, other := range e.shares[:i] {
			if a, b := e.shares[i].unit, other.unit; e.pairAt[triangle(max(a, b))+min(a, b)] == 0 {
				return false
			}
		}
	}
	return true
}

// addRow adds a sample, whose shares and counts are known, to the equations.
func (e *equations) addRow(group int, ns float64) {
	perNs, t := 1/ns, &e.edge[group]
	e.rows++
	e.ns += ns
	for i, count := range e.row {
		e.squares[i] += count * count * perNs
		if count*perNs > e.highest[i] {
			e.highest[i] = count * perNs
		}
	}
	for i := range e.shares {
		a := &e.shares[i]
		for part, own := range a.ns {
			if column := a.unit*parts + int32(part); own > 0 {
				t.ns[column] += own
				simd.AddScaled(e.of(t.counts, column), e.row, own*perNs)
			}
		}
		for j := range i + 1 {
			high, low := a, &e.shares[j]
			if high.unit < low.unit {
				high, low = low, high
			}
			products := &e.pair(high.unit, low.unit).products[group]
			for part := range parts {
				if p, fraction := &products[part], high.ns[part]*perNs; fraction > 0 {
					p[head] += fraction * low.ns[head]
					p[body] += fraction * low.ns[body]
					p[tail] += fraction * low.ns[tail]
					p[drain] += fraction * low.ns[drain]
				}
			}
		}
	}
}

func (e *equations) pair(high, low int32) *pair {
	at := &e.pairAt[triangle(high)+low]
	if *at == 0 {
		p := &simd.Zeros[pair](1)[0]
		p.high, p.low, e.pairs = high, low, append(e.pairs, p)
		*at = int32(len(e.pairs))
	}
	return e.pairs[*at-1]
}

// sumOver adds up the totals of the groups.
func sumOver(all *[groups]totals) totals {
	sum := totals{slices.Clone(all[0].ns), slices.Clone(all[0].counts)}
	for _, t := range all[1:] {
		simd.AddScaled(sum.ns, t.ns, 1)
		simd.AddScaled(sum.counts, t.counts, 1)
	}
	return sum
}
