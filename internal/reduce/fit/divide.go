package fit

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// cutsAtOnce is how many samples are divided together. Their slots and shares stay in the fastest cache.
const cutsAtOnce = 32

// Divider hands samples out. It holds only scratch space, so the zero value is ready, and any Divider gives the same
// result. It is for one goroutine.
type Divider struct {
	out prefix.Sums
	// cuts has the samples that wait to be divided. Each is cut into slots, one for each interval in it. shares has,
	// for each slot, the part of each of the sample's counts that has been handed out by its end.
	cuts           []simd.Cut
	slots          []simd.Slot
	counts, shares []float64
}

// Divide returns samples with further edges, wherever a segment begins or ends. Each sample is handed out in
// proportion to the rates, so the sums at the samples' own edges stay as they are. The samples must be on the
// kernels' clock, and c must not have passed their beginning. The result is valid until the next call.
func (d *Divider) Divide(r *Rates, samples *prefix.Sums, c *Cursor) *prefix.Sums {
	out, edges, width, copied := &d.out, samples.Edges, samples.Width, 0
	out.Width, out.Edges, out.Values = width, out.Edges[:0], out.Values[:0]
	d.counts = simd.Resize(d.counts, cutsAtOnce*len(r.peaks))
	clear(d.counts)
	for row, rows := 0, samples.Rows(); row < rows; row++ {
		endNs := c.at(edges[row]).endNs()
		if endNs >= edges[rows] {
			break
		}
		if row = samples.Seek(row, endNs); edges[row] >= endNs {
			row-- // The interval ends at an edge, so the next one begins this row.
			continue
		}
		if copied <= row {
			out.Edges = append(out.Edges, edges[copied:row+1]...)
			out.Values = append(out.Values, samples.Values[copied*width:(row+1)*width]...)
		}
		slots := d.findSlots(r, c, edges[row], edges[row+1])
		d.cuts = append(d.cuts, simd.Cut{})
		cut := &d.cuts[len(d.cuts)-1]
		cut.Slots, cut.Length, cut.From, cut.To = slots, float64(edges[row+1]-edges[row]), row*width, len(out.Values)
		out.Values, copied = slices.Grow(out.Values, slots*width)[:len(out.Edges)*width], row+2
		if len(d.cuts) == cutsAtOnce {
			d.cut(r, samples)
		}
	}
	if copied == 0 {
		return samples
	}
	d.cut(r, samples)
	out.Edges, out.Values = append(out.Edges, edges[copied:]...), append(out.Values, samples.Values[copied*width:]...)
	return out
}

// findSlots adds those of a sample, with an edge at the end of each, and returns their number.
func (d *Divider) findSlots(r *Rates, c *Cursor, now, endNs int64) (count int) {
	for unitSize := parts * len(r.peaks); now < endNs; count++ {
		in := c.at(now)
		until := min(in.endNs(), endNs)
		headEnd := max(min(in.cuts[body], until), now)
		bodyEnd := max(min(in.cuts[tail], until), headEnd)
		tailEnd := max(min(in.cuts[drain], until), bodyEnd)
		d.slots = slices.Grow(d.slots, 1)[:len(d.slots)+1]
		s := &d.slots[len(d.slots)-1]
		s.Rates, s.Length = int(in.unit)*unitSize, float64(until-now)
		s.Times[head], s.Times[body] = float64(headEnd-now), float64(bodyEnd-headEnd)
		s.Times[tail], s.Times[drain] = float64(tailEnd-bodyEnd), float64(until-tailEnd)
		d.out.Edges, now = append(d.out.Edges, until), until
	}
	return count
}

// cut sets the sums at the ends of the slots that wait.
func (d *Divider) cut(r *Rates, samples *prefix.Sums) {
	if len(d.cuts) == 0 {
		return
	}
	width := len(r.peaks)
	for i := range d.cuts {
		before := samples.Values[d.cuts[i].From:]
		r.counters.read(d.counts[i*width:], before, before[samples.Width:])
	}
	d.shares = simd.Resize(d.shares, len(d.slots)*width)
	simd.Apportion(d.shares, d.cuts, d.slots, r.weights, d.counts, r.peaks)
	simd.Interpolate(d.out.Values, samples.Values, d.cuts, d.shares, r.columns)
	d.cuts, d.slots = d.cuts[:0], d.slots[:0]
}
