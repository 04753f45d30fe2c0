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
	// A sample is cut into slots, one for each interval in it. ends has the end of each. weights has, for each
	// slot, what it is expected to count of each counter, and then its time. totals is the sum over the slots.
	ends            []int64
	weights, totals []float64
	// shares has the part of the sample that has been handed out, in the order of weights.
	counts, shares []float64
}

// Divide returns later samples of an XCC with further edges, wherever a segment begins or ends. Each sample is
// handed out in proportion to the rates, so the sums at the samples' own edges stay as they are. The samples must be
// on the kernels' clock, and c must be their XCC's cursor. The result is valid until the next call.
func (d *Divider) Divide(r *Rates, samples *prefix.Sums, c *Cursor) *prefix.Sums {
	out, copied := &d.out, 0
	out.Width, out.Edges, out.Values = samples.Width, out.Edges[:0], out.Values[:0]
	copyTo := func(edge int) {
		out.Edges = append(out.Edges, samples.Edges[copied:edge]...)
		out.Values = append(out.Values, samples.Values[copied*out.Width:edge*out.Width]...)
		copied = edge
	}
	for row := 0; row < samples.Rows(); row++ {
		if in := c.at(samples.Edges[row]); in.endNs() >= samples.EndNs() {
			break
		} else if in.endNs() >= samples.Edges[row+1] {
			continue
		}
		copyTo(row + 1)
		d.weigh(r, c, samples.Edges[row], samples.Edges[row+1])
		d.cut(r, samples.At(row), samples.At(row+1))
	}
	if copied == 0 {
		return samples
	}
	copyTo(len(samples.Edges))
	return out
}

// weigh finds the slots of a sample.
func (d *Divider) weigh(r *Rates, c *Cursor, beginNs, endNs int64) {
	width := len(r.peaks) + 1
	d.ends, d.weights, d.totals = d.ends[:0], d.weights[:0], simd.Resize(d.totals, width)
	totals := d.totals[:width]
	clear(totals)
	for now := beginNs; now < endNs; {
		in, used := c.at(now), len(d.weights)
		d.weights = slices.Grow(d.weights, width)[:used+width]
		own, rates := d.weights[used:][:width], r.weights[int(in.unit)*parts*width:]
		a, b := float64(in.timeIn(head, now, endNs)), float64(in.timeIn(body, now, endNs))
		e, f := float64(in.timeIn(tail, now, endNs)), float64(in.timeIn(drain, now, endNs))
		heads, bodies := rates[head*width:][:width], rates[body*width:][:width]
		tails, drains := rates[tail*width:][:width], rates[drain*width:][:width]
		for i := range own {
			weight := a*heads[i] + b*bodies[i] + e*tails[i] + f*drains[i]
			own[i] = weight
			totals[i] += weight
		}
		now = min(in.endNs(), endNs)
		d.ends = append(d.ends, now)
	}
}

// cut adds an edge after each slot but the last. before and after are the sums at the sample's edges.
func (d *Divider) cut(r *Rates, before, after []float64) {
	width, out := len(d.totals), &d.out
	d.counts, d.shares = simd.Resize(d.counts, width), simd.Resize(d.shares, width)
	r.counters.read(d.counts, before, after)
	for i, peak := range r.peaks {
		if d.counts[i] > 0 && peak < infinite {
			d.limit(i, peak)
		}
	}
	totals, shares := d.totals[:width], d.shares[:width]
	for i, total := range totals {
		totals[i], shares[i] = 1/total, 0
	}
	of := r.counters.of[:len(before)]
	after = after[:len(before)]
	for slot, end := range d.ends[:len(d.ends)-1] {
		for i, weight := range d.weights[slot*width:][:width] {
			shares[i] += weight * totals[i]
		}
		used := len(out.Values)
		out.Edges, out.Values = append(out.Edges, end), slices.Grow(out.Values, len(before))[:used+len(before)]
		sums := out.Values[used:][:len(before)]
		for i, from := range before {
			sum := from + shares[of[i]]*(after[i]-from)
			if sum > after[i] { // Rounding must not leave the last slot a negative count.
				sum = after[i]
			}
			sums[i] = sum
		}
	}
}

// infinite is above any real peak.
const infinite = 1e300

// limit lowers the weights of the slots that would get more of a counter than its peak allows, so that the excess
// goes to the others. If the whole sample is above the peak, they all get the same rate.
func (d *Divider) limit(counter int, peak float64) {
	width := len(d.totals)
	time := width - 1
	count, ns := d.counts[counter], d.totals[time]
	peak = max(peak, count/ns)
	// level is the weight for each nanosecond that takes a slot to the peak. It falls as slots reach it.
	level := peak * d.totals[counter] / count
	for full := 0.0; ; {
		fullNs, others := 0.0, 0.0
		for at := 0; at < len(d.weights); at += width {
			if weight, own := d.weights[at+counter], d.weights[at+time]; weight > level*own {
				fullNs += own
			} else {
				others += weight
			}
		}
		if fullNs == 0 {
			return
		}
		left := count - peak*fullNs
		if fullNs <= full || others == 0 || left <= 0 {
			break
		}
		full, level = fullNs, peak*others/left
	}
	d.totals[counter] = 0
	for at := 0; at < len(d.weights); at += width {
		d.weights[at+counter] = min(d.weights[at+counter], level*d.weights[at+time])
		d.totals[counter] += d.weights[at+counter]
	}
}
