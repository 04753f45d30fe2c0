package kernels

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
)

// A sample that spans several kernels is the sum of each one's time in it by its rate. Over many calls the
// samples' edges fall at every point of the kernels, so the rates follow by least squares. This file
// sums the normal equations, each sample weighted by one over its length.

// segment is the time in which a kernel ran and none that began before it did.
// A GPU's segments are in order, and do not overlap.
type segment struct {
	begin, end int64
	hiddenNs   int64 // for how long the kernel had run by begin
	ranges     spill.Text
	variant    int32
}

const (
	maxColumns = 1200 // the rates of one fit; solving it takes their cube at worst
	leastCalls = 20   // for a rate of its own
	// shortGapNs divides the pauses of dispatch from those in which the GPU may rest.
	shortGapNs = 50_000
	// Samples further than edgeRows from both ends of a segment are its own, and need no fit. Left
	// out, they do not pass off a long kernel's ramp or tail as its neighbour's doing.
	edgeRows = 2
	// groups is how many parts the samples are dealt into, by time. Their differences give the errors.
	groups = 8
)

// column is the variants that share a rate in the fit.
type column struct {
	name              string
	calls, durationNs int64
	firstNs           int64
}

// columns is those of one GPU: the kernels' in order of first call, which keeps the equations
// near their diagonal, and then the three below.
type columns struct {
	list []column
	of   []int32 // by variant
}

const idleName = "(idle)"

func (c *columns) rest() int32     { return int32(len(c.list) - 3) }
func (c *columns) shortGap() int32 { return int32(len(c.list) - 2) }
func (c *columns) longGap() int32  { return int32(len(c.list) - 1) }

// chooseColumns gives one to each frequent variant, and one to the others of each name.
// Past a limit, the least frequent share the rest.
func (a *Attributor) chooseColumns(gpu int32, limit int) columns {
	type key struct {
		variant, account int32
		hidden           bool
	}
	type candidate struct {
		column
		variants []int
	}
	var candidates []*candidate
	byKey := map[key]*candidate{}
	for id, v := range a.variants.all {
		if v.gpu != gpu || v.durationNs == 0 {
			continue
		}
		k := key{int32(id), a.accounts[v.account].into, v.hidden}
		if v.calls < leastCalls {
			k.variant = noVariant
		}
		c := byKey[k]
		if c == nil {
			c = &candidate{column: column{name: a.accounts[k.account].name, firstNs: v.firstNs}}
			byKey[k], candidates = c, append(candidates, c)
		}
		c.calls += v.calls
		c.durationNs += v.durationNs
		c.variants = append(c.variants, id)
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(b.calls, a.calls) })
	candidates = candidates[:min(len(candidates), limit)]
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(a.firstNs, b.firstNs) })
	chosen := columns{of: slices.Repeat([]int32{int32(len(candidates))}, len(a.variants.all))}
	for i, c := range candidates {
		chosen.list = append(chosen.list, c.column)
		for _, id := range c.variants {
			chosen.of[id] = int32(i)
		}
	}
	chosen.list = append(chosen.list, column{name: otherName}, column{name: idleName}, column{name: idleName})
	return chosen
}

// fit is the normal equations of one stream, kept apart for each group.
type fit struct {
	*columns
	width int

	// edge has, by group and then by column, the sums that sharing by time gives it from the samples
	// in the fit. body has those of the samples that are its own.
	edge, body [groups][]float64
	pairAt     []int32 // the lower triangle of columns, to one more than a position in pairs
	pairs      []pair
	ownNs      []float64 // by variant: the sampled time of its segments
	gaps       float64   // how many short ones have ended in the samples of the fit
	shares     []share   // of the row in hand
	row        []float64
	// squares, if it is not nil, takes the weighted sum of the squares of the samples in the fit.
	squares []float64
}

// pair is, for two columns, the sum over samples of the product of their times, over the sample's length.
type pair struct {
	high, low int32
	products  [groups]float64
}

type share struct {
	column int32
	ns     float64
}

func newFit(c *columns, width int) *fit {
	n := len(c.list)
	f := &fit{
		columns: c, width: width, pairAt: make([]int32, triangle(n)),
		ownNs: make([]float64, len(c.of)), row: make([]float64, width),
	}
	for g := range groups {
		f.edge[g], f.body[g] = make([]float64, n*width), make([]float64, n*width)
	}
	return f
}

// triangle returns how many items the first n rows of a lower triangle hold.
func triangle(n int) int { return n * (n + 1) / 2 }

// groupAt deals time out in blocks of 262 us, so that what XCCs and neighbouring samples have in common
// stays in one group. The order changes, so that no period of the workload keeps to one.
func groupAt(ns int64) int {
	block := uint64(ns) >> 18
	return int((block + block/groups + block/(groups*groups)) % groups)
}

func (f *fit) sumsOf(sums []float64, column int32) []float64 {
	return sums[int(column)*f.width:][:f.width]
}

// place is how far one XCC has come through its GPU's segments.
type place struct {
	reader  *spill.Reader[segment]
	lastEnd int64 // of the segment before the reader's
	begun   bool  // there is one
}

// stretch is a segment, or the gap between two. Before the first and after the last, where untraced work
// may have run, its column is outside.
type stretch struct {
	begin, end      int64
	column, variant int32
}

const outside = -1

// at returns the stretch that holds a time. Times must not fall.
func (p *place) at(ns int64, c *columns) stretch {
	s := p.reader.Peek()
	for ; s != nil && s.end <= ns; s = p.reader.Peek() {
		p.lastEnd, p.begun = s.end, true
		p.reader.Skip()
	}
	switch {
	case s == nil:
		return stretch{ns, math.MaxInt64, outside, noVariant}
	case s.begin <= ns:
		return stretch{s.begin, s.end, c.of[s.variant], s.variant}
	case !p.begun:
		return stretch{ns, s.begin, outside, noVariant}
	case s.begin-p.lastEnd < shortGapNs:
		return stretch{p.lastEnd, s.begin, c.shortGap(), noVariant}
	}
	return stretch{p.lastEnd, s.begin, c.longGap(), noVariant}
}

// add takes a batch of the XCC whose place it is.
func (f *fit) add(t *totals, p *place) {
	s := p.at(t.begin(), f.columns)
	for row := 0; row+1 < len(t.edges); row++ {
		begin, end := t.edges[row], t.edges[row+1]
		if s.end <= begin {
			s = p.at(begin, f.columns)
		}
		margin := edgeRows * (end - begin)
		if s.end-margin >= end && (s.column == outside || s.begin+margin <= begin) {
			row = f.addBody(t, row, &s, s.end-margin) - 1
			continue
		}
		f.shares = f.shares[:0]
		for now := begin; now < end; now = s.end {
			if s.end <= now {
				s = p.at(now, f.columns)
			}
			f.addShare(&s, min(s.end, end)-now)
			if s.column == f.shortGap() && s.end <= end {
				f.gaps++
			}
		}
		f.addRow(t, row)
	}
}

// addBody takes the rows of a stretch that end by a time, and returns the next.
func (f *fit) addBody(t *totals, row int, s *stretch, until int64) int {
	next := len(t.edges) - 1
	if until < t.end() {
		next = t.seek(row, until)
	}
	if s.variant != noVariant {
		f.ownNs[s.variant] += float64(t.edges[next] - t.edges[row])
	}
	if s.column != outside {
		t.add(f.sumsOf(f.body[groupAt(s.begin)], s.column), row, t.edges[row], t.edges[next])
	}
	return next
}

func (f *fit) addShare(s *stretch, ns int64) {
	if s.variant != noVariant {
		f.ownNs[s.variant] += float64(ns)
	}
	column := s.column
	if column == outside {
		column = f.longGap()
	}
	for i := range f.shares {
		if f.shares[i].column == column {
			f.shares[i].ns += float64(ns)
			return
		}
	}
	f.shares = append(f.shares, share{column, float64(ns)})
}

// addRow adds a sample, whose shares are known, to the equations.
func (f *fit) addRow(t *totals, row int) {
	values := f.row
	before, after := t.at(row)[:len(values)], t.at(row + 1)[:len(values)]
	for i := range values {
		values[i] = after[i] - before[i]
	}
	group, perNs := groupAt(t.edges[row]), 1/values[sumNs]
	squares, weight := f.squares, min(perNs, 1)
	for i, value := range values[:len(squares)] {
		squares[i] += value * value * weight
	}
	for i, a := range f.shares {
		fraction := a.ns * perNs
		addScaled(f.sumsOf(f.edge[group], a.column), values, fraction)
		for _, b := range f.shares[:i+1] {
			f.pair(max(a.column, b.column), min(a.column, b.column)).products[group] += fraction * b.ns
		}
	}
}

func (f *fit) pair(high, low int32) *pair {
	at := &f.pairAt[triangle(int(high))+int(low)]
	if *at == 0 {
		f.pairs = append(f.pairs, pair{high: high, low: low})
		*at = int32(len(f.pairs))
	}
	return &f.pairs[*at-1]
}
