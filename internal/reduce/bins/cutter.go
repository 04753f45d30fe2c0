package bins

import (
	"math"
	"math/bits"
)

// cutter divides one piece at the edges of bins, a page of them at a time.
type cutter struct {
	*Piece
	grid *binEdges
	more bool

	// bin is the first that the piece adds to in the present page.
	bin int64
	// edges has one more element than there are bins.
	edges []edge
	// late counts the rows that belong before bin, in bins that have been given out.
	late int
}

// edge is a moment in a batch.
type edge struct {
	time int64
	// row is the first that ends after the edge.
	row int
	// fraction is the part of that row that lies before the edge, in units of 2^-64.
	fraction uint64
}

// share returns the part of a row's value that lies before the edge.
func (e *edge) share(v uint64) uint64 {
	high, low := bits.Mul64(v, e.fraction)
	return high + low>>63
}

// load takes a piece. last is where the one before it ended.
func (c *cutter) load(p *Piece, g *binEdges, last int64) {
	// Two records can disagree by so many nanoseconds about the moment between them.
	const rounding = 2
	if max(p.start-last, last-p.start) <= rounding {
		p.start = min(last, p.time[0])
	}
	c.Piece, c.grid = p, g
	e := edge{time: p.start}
	if g.from > p.start {
		e = c.edgeAt(g.from, 0)
	}
	c.edges = append(c.edges[:0], e)
	c.more = e.row < len(p.time) && e.time < g.to
}

// edgeAt finds a moment that is not before the start of a row.
func (c *cutter) edgeAt(t int64, row int) edge {
	const near = 8
	for row+near < len(c.time) && c.time[row+near] <= t {
		row += near
	}
	for row < len(c.time) && c.time[row] <= t {
		row++
	}
	if row == len(c.time) {
		return edge{time: c.time[row-1], row: row}
	}
	begin := c.start
	if row > 0 {
		begin = c.time[row-1]
	}
	fraction, _ := bits.Div64(uint64(t-begin), 0, uint64(c.time[row]-begin))
	return edge{t, row, fraction}
}

// next finds the edges of the next page. Bins before open are gone, so what they would have held
// goes to that one.
func (c *cutter) next(open int64) bool {
	if !c.more {
		return false
	}
	g, e := c.grid, c.edges[len(c.edges)-1]
	c.edges = append(c.edges[:0], e)
	c.bin = g.bin(e.time)
	c.late = 0
	if open > c.bin {
		if g.to != math.MaxInt64 && open > g.bin(g.to-1) {
			return false
		}
		c.bin = open
		c.late = c.edgeAt(open*g.every, e.row).row - e.row
	}
	for bin := c.bin; c.more && (bin == c.bin || bin%pageBins != 0); bin++ {
		e = c.edgeAt(g.end(bin), e.row)
		c.edges = append(c.edges, e)
		c.more = e.row < len(c.time) && e.time < g.to
	}
	return true
}

// addTo adds the rows between the edges to their page.
func (c *cutter) addTo(to slab, st *streamState) {
	at, edges := int(c.bin&(pageBins-1)), c.edges
	ns := to.column(slabNs)[at:]
	samples := to.column(slabSamples)[at:]
	flags := to.column(slabFlags)[at:]
	for i := range edges[1:] {
		ns[i] += uint64(edges[i+1].time - edges[i].time)
		samples[i] += uint64(edges[i+1].row - edges[i].row)
	}
	if c.late > 0 {
		flags[0] |= FlagLate
	}
	if c.flagged {
		c.addFlags(flags)
	}
	for i := range st.counters {
		spread(to.column(slabCounters + i)[at:], c.total(i), edges)
	}
	for i := range st.timed {
		spread(to.column(slabCounters + len(st.counters) + i)[at:], c.total(len(st.sums)+i), edges)
	}
	cycles := to.column(slabCycles)[at:]
	if st.cycles >= 0 {
		spread(cycles, c.total(st.cycles), edges)
		return
	}
	for i := range edges[1:] {
		a, b := &edges[i], &edges[i+1]
		cycles[i] += uint64(b.row-a.row)*st.interval + b.share(st.interval) - a.share(st.interval)
	}
}

func (c *cutter) addFlags(dst []uint64) {
	for i, end := range c.edges[1:] {
		if end.fraction > 0 {
			end.row++
		}
		for _, f := range c.flags[c.edges[i].row:end.row] {
			dst[i] |= uint64(f)
		}
	}
}

// spread adds to each bin the difference of a running total at its edges. Rounding that total,
// and not the differences, is what conserves the sum.
func spread(dst, totals []uint64, edges []edge) {
	// Nothing was counted, as on an idle GPU and for many rare events.
	if totals[edges[0].row] == totals[edges[len(edges)-1].row+1] {
		return
	}
	before := edges[0].at(totals)
	edges = edges[1:]
	dst = dst[:len(edges)]
	for i := range edges {
		at := edges[i].at(totals)
		dst[i] += at - before
		before = at
	}
}

// at returns a running total at the edge.
func (e *edge) at(totals []uint64) uint64 {
	next, before := totals[e.row+1], totals[e.row]
	return before + e.share(next-before)
}
