package bins

import (
	"math"
	"math/bits"
	"slices"

	"github.com/rocspm/rocspm/internal/decode"
	"github.com/rocspm/rocspm/internal/simd"
)

// cutter divides one batch at the edges of bins, a page of them at a time.
type cutter struct {
	batch *decode.Batch
	grid  *grid
	start int64   // of the first row
	time  []int64 // at the end of each row
	flags []uint8
	more  bool

	bin   int64  // the first of this page's share
	edges []edge // one more than there are bins
	late  int    // rows that belong before bin

	ownFlags []uint8
	narrow   []uint32
	wide     []uint64
}

// edge is a moment in a batch.
type edge struct {
	time     int64
	row      int    // the first that ends after it
	fraction uint64 // of that row that lies before it, in units of 2^-64
}

// share returns the part of a row's value that lies before the edge.
func (e *edge) share(v uint64) uint64 {
	high, low := bits.Mul64(v, e.fraction)
	return high + low>>63
}

// load takes a batch. last is where the one before it ended.
func (c *cutter) load(b *decode.Batch, g *grid, p *pace, last int64) {
	c.batch, c.grid, c.flags = b, g, b.Flags
	c.time = simd.Resize(c.time, b.Rows)
	c.start = g.since(min(b.StartNs, b.Time[0]))
	const rounding = 2 // by which two records can disagree about the moment between them
	first := g.since(b.Time[0])
	if max(c.start-last, last-c.start) <= rounding {
		c.start = min(last, first)
	}
	if first-c.start > p.longest && b.Rows > 1 && b.Time[1] > b.Time[0] && b.Time[1]-b.Time[0] <= p.longest {
		c.start = first - p.shortest // the rows agree with each other, so it is the start that is wrong
	}
	previous := c.start
	for row, ns := range b.Time[:b.Rows] {
		t := g.since(ns)
		if uint64(t-previous) > uint64(p.longest) {
			c.repair(row, previous, p)
			break
		}
		c.time[row], previous = t, t
	}
	e := edge{time: c.start}
	if g.from > c.start {
		e = c.edgeAt(g.from, 0)
	}
	c.edges, c.more = append(c.edges[:0], e), e.row < b.Rows && e.time < g.to
}

// repair gives times to the rows from one whose timestamp is absurd. The decoder has given that
// time to all later rows, so theirs are worked out again from their ticks.
func (c *cutter) repair(from int, previous int64, p *pace) {
	c.ownFlags = append(c.ownFlags[:0], c.flags...)
	c.flags = c.ownFlags
	ticks := c.batch.Ticks
	known, knownTime := ticks[max(from-1, 0)], previous
	for row := from; row < len(c.time); row++ {
		step := float64(knownTime-previous) + float64(ticks[row]-known)*p.tick
		if step > 0 && step <= float64(p.longest) {
			previous += int64(math.Round(step))
		} else {
			previous += p.shortest
			c.flags[row] |= decode.FlagDoubtful
		}
		c.time[row] = previous
	}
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
	c.edges, c.bin, c.late = append(c.edges[:0], e), g.bin(e.time), 0
	if open > c.bin {
		if g.to != math.MaxInt64 && open > g.bin(g.to-1) {
			return false
		}
		c.bin = open
		c.late = c.edgeAt(open*g.every, e.row).row - e.row
	}
	for bin := c.bin; c.more && (bin == c.bin || bin%pageBins != 0); bin++ {
		e = c.edgeAt(g.end(bin), e.row)
		c.edges, c.more = append(c.edges, e), e.row < len(c.time) && e.time < g.to
	}
	return true
}

// addTo adds the rows between the edges to their page.
func (c *cutter) addTo(to slab, st *stream) {
	at, edges := int(c.bin&(pageBins-1)), c.edges
	ns, samples, flags := to.column(slabNs)[at:], to.column(slabSamples)[at:], to.column(slabFlags)[at:]
	for i := range edges[1:] {
		ns[i] += uint64(edges[i+1].time - edges[i].time)
		samples[i] += uint64(edges[i+1].row - edges[i].row)
	}
	c.addFlags(flags)
	for i, counter := range st.counters {
		c.addSums(to.column(slabCounters + i)[at:], c.batch.Values[counter.From:counter.To])
	}
	cycles := to.column(slabCycles)[at:]
	if st.cycles >= 0 {
		c.addSums(cycles, c.batch.Values[st.cycles:][:st.engines])
		return
	}
	for i := range edges[1:] {
		a, b := &edges[i], &edges[i+1]
		cycles[i] += uint64(b.row-a.row)*st.interval + b.share(st.interval) - a.share(st.interval)
	}
}

// rows returns those that the edges touch.
func (c *cutter) rows() (from, to int) {
	return c.edges[0].row, min(c.edges[len(c.edges)-1].row+1, len(c.time))
}

func (c *cutter) addFlags(dst []uint64) {
	if c.late > 0 {
		dst[0] |= FlagLate
	}
	if from, to := c.rows(); !slices.ContainsFunc(c.flags[from:to], func(f uint8) bool { return f != 0 }) {
		return
	}
	for i, end := range c.edges[1:] {
		if end.fraction > 0 {
			end.row++
		}
		for _, f := range c.flags[c.edges[i].row:end.row] {
			dst[i] |= uint64(f)
		}
	}
}

// addSums adds the sum of some columns to each bin.
func (c *cutter) addSums(dst []uint64, columns []decode.Values) {
	from, to := c.rows()
	c.narrow, c.wide = simd.Resize(c.narrow, to-from), simd.Resize(c.wide, to-from)
	narrow, wide := false, false
	for _, v := range columns {
		if v.U32 != nil {
			if !wide {
				clear(c.wide)
			}
			wide = true
			simd.Add32(c.wide, v.U32[from:to])
			continue
		}
		if !narrow {
			clear(c.narrow)
		}
		narrow = true
		simd.Add16(c.narrow, v.U16[from:to]) // a stream has too few columns for this to overflow
	}
	if narrow && wide {
		simd.Add32(c.wide, c.narrow)
	}
	if wide {
		spread(dst, c.wide, c.edges)
	} else {
		spread(dst, c.narrow, c.edges)
	}
}

// spread adds to each bin the difference of the running total at its edges. values begins with the
// row of the first edge.
func spread[T uint32 | uint64](dst []uint64, values []T, edges []edge) {
	first, row := edges[0].row, 0
	total, before := uint64(0), edges[0].share(uint64(values[0]))
	edges = edges[1:]
	dst = dst[:len(edges)]
	for i := range edges {
		e := &edges[i]
		for _, v := range values[row : e.row-first] {
			total += uint64(v)
		}
		at := total
		if row = e.row - first; row < len(values) {
			at += e.share(uint64(values[row]))
		}
		dst[i] += at - before
		before = at
	}
}
