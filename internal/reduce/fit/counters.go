package fit

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Counters is those of one stream that are fitted. That is all but the clock, which a sample's kernels share by time.
type Counters struct {
	list []counter
	// of has, for each of the stream's sums, the position in list of the counter in whose proportion it is handed
	// out. It is len(list) for the sums that are divided by time.
	of []int
}

type counter struct {
	// sum is the position of the sum that is fitted. It is that in nanoseconds, for a counter that has one.
	sum int
	// busy says that the counter is known to count between kernels.
	busy bool
	// peak is the rate on one XCC that takes a metric to its peak, or infinity. Unless hard is set the peak is
	// nominal, and real samples may pass it.
	peak float64
	hard bool
}

// NewCounters describes the stream in one slot of a GPU that has some metrics.
func NewCounters(layout *metrics.Layout, slot int, set *metrics.Set) *Counters {
	stream, c := &layout.Streams[slot], &Counters{}
	fitted := len(stream.Counters)
	if stream.Clock.Counter >= 0 {
		fitted--
	}
	c.of = slices.Repeat([]int{fitted}, stream.Width())
	for i := range stream.Counters {
		if i == stream.Clock.Counter {
			continue
		}
		name := stream.Counters[i].Name
		k := counter{
			sum: metrics.SumCounters + i, busy: name == metrics.BusyCounter || name == metrics.ClockCounter,
			peak: math.Inf(1),
		}
		c.of[k.sum] = len(c.list)
		if timed := slices.Index(stream.Clock.Timed, i); timed >= 0 {
			k.sum = stream.FirstTimed() + timed
			c.of[k.sum] = len(c.list)
		}
		c.list = append(c.list, k)
	}
	c.findPeaks(layout, slot, set)
	return c
}

// findPeaks evaluates the metrics with each counter alone at a rate of 1, and with none. A metric that has a peak,
// and is a sum of positive multiples of counters, limits each of them.
func (c *Counters) findPeaks(layout *metrics.Layout, slot int, set *metrics.Set) {
	none := len(c.list)
	sheet, pool := metrics.NewSheet(none+1, layout), metrics.NewPool[float64](set)
	for line := range none + 1 {
		sums := make([]float64, len(c.of))
		for i, of := range c.of {
			if of == line || of == none {
				sums[i] = 1
			}
		}
		sheet.AddStream(line, slot, sums, 1e9)
	}
	sheet.Eval(pool)
	for i, m := range pool.List {
		values := pool.Values(i)[:none+1]
		if m.Peak <= 0 || values[none] != 0 || slices.ContainsFunc(values, func(v float64) bool { return !(v >= 0) }) {
			continue
		}
		for at, value := range values[:none] {
			if k, peak := &c.list[at], m.Peak/value; peak > 0 && peak < k.peak*(1-1e-9) {
				k.peak, k.hard = peak, m.Unit != "B/s"
			}
		}
	}
}

// read sets dst to what each counter counted between two edges, whose prefix sums are given.
func (c *Counters) read(dst, before, after []float64) {
	for i := range c.list {
		sum := c.list[i].sum
		dst[i] = after[sum] - before[sum]
	}
}
