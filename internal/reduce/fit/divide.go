package fit

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// Divider hands samples out. It holds only scratch space, so the zero value is ready, and any Divider gives the same
// result. It is for one goroutine.
type Divider struct {
	out prefix.Sums
	// A sample is cut into slots, one for each interval in it. shares has, for each slot, the part of each of the
	// sample's counts that has been handed out by its end.
	slots          []simd.Slot
	counts, shares []float64
}

// Divide returns samples with further edges, wherever a segment begins or ends. Each sample is handed out in
// proportion to the rates, so the sums at the samples' own edges stay as they are. The samples must be on the
// kernels' clock, and c must not have passed their beginning. The result is valid until the next call.
func (d *Divider) Divide(r *Rates, samples *prefix.Sums, c *Cursor) *prefix.Sums {
	out, copied := &d.out, 0
	out.Width, out.Edges, out.Values = samples.Width, out.Edges[:0], out.Values[:0]
	d.counts = simd.Resize(d.counts, len(r.peaks))
	clear(d.counts)
	copyTo := func(edge int) {
		out.Edges = append(out.Edges, samples.Edges[copied:edge]...)
		out.Values = append(out.Values, samples.Values[copied*out.Width:edge*out.Width]...)
		copied = edge
	}
	for row, rows := 0, samples.Rows(); row < rows; row++ {
		endNs := c.at(samples.Edges[row]).endNs()
		if endNs >= samples.EndNs() {
			break
		}
		if row = samples.Seek(row, endNs); samples.Edges[row] >= endNs {
			row-- // The interval ends at an edge, so the next one begins this row.
			continue
		}
		copyTo(row + 1)
		d.findSlots(r, c, samples.Edges[row], samples.Edges[row+1])
		d.cut(r, samples.At(row), samples.At(row+1), float64(samples.Edges[row+1]-samples.Edges[row]))
	}
	if copied == 0 {
		return samples
	}
	copyTo(len(samples.Edges))
	return out
}

// findSlots sets those of a sample, and adds an edge after each but the last.
func (d *Divider) findSlots(r *Rates, c *Cursor, beginNs, endNs int64) {
	d.slots = d.slots[:0]
	for now := beginNs; ; {
		in := c.at(now)
		until := min(in.endNs(), endNs)
		d.slots = append(d.slots, simd.Slot{})
		s := &d.slots[len(d.slots)-1]
		s.Rates, s.Length = int(in.unit)*parts*len(r.peaks), float64(until-now)
		for part := range parts {
			reached := max(min(in.cuts[part+1], until), now)
			s.Times[part], now = float64(reached-now), reached
		}
		if until == endNs {
			return
		}
		d.out.Edges = append(d.out.Edges, until)
	}
}

// cut adds the sums at the edges between the slots. before and after are those at the sample's own edges.
func (d *Divider) cut(r *Rates, before, after []float64, ns float64) {
	width, edges, out := len(d.counts), len(d.slots)-1, &d.out
	r.counters.read(d.counts, before, after)
	d.shares = simd.Resize(d.shares, len(d.slots)*width)
	simd.Apportion(d.shares, d.slots, ns, r.weights, d.counts, r.peaks)
	used := len(out.Values)
	out.Values = slices.Grow(out.Values, edges*len(before))[:used+edges*len(before)]
	simd.Interpolate(out.Values[used:], before, after, d.shares[:edges*width], r.columns)
}
