package fit

import (
	"math"
	"sort"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

const (
	// An Alignment keeps at most alignRows samples, needs leastAlignRows, and fits alignColumns rates.
	alignRows, leastAlignRows = 4096, 256
	alignColumns              = 256
	// The search halves its step from firstStepNs to lastStepNs, so it reaches about twice firstStepNs
	// to either side. A wide search begins at the best point of a scan over wideReachNs.
	firstStepNs, lastStepNs = 2048, 32
	wideReachNs             = 40 * 1024
	// leastGain is the share of the residual that an offset must remove, for each counter on average.
	leastGain = 0.01
)

// Alignment finds the offset between the clock of a GPU's kernels and that of its samples. The two are
// timed by different paths, and a microsecond between them spoils the rates of short kernels. It keeps
// a few samples of one stream on one XCC, fits them at many offsets, and picks the one that explains
// them best.
type Alignment struct {
	kernels []Kernel
	// fromNs is when the most frequent short kernel first ran. Earlier samples are of no use.
	fromNs  int64
	layout  *metrics.StreamLayout
	batches []*prefix.Sums
	rows    int
}

// NewAlignment takes what NewModel does, and the length of a sample. It returns nil if no short kernel
// is frequent enough to align the clocks by.
func NewAlignment(kernels []Kernel, intervalNs float64) *Alignment {
	var best column
	for _, c := range NewModel(kernels, MaxColumns).columns {
		short := float64(c.durationNs) < shortRows*intervalNs*float64(c.calls)
		if short && c.calls >= leastCalls && c.calls > best.calls {
			best = c
		}
	}
	if best.calls == 0 {
		return nil
	}
	return &Alignment{kernels: kernels, fromNs: best.firstNs}
}

// Full reports whether the alignment has all the samples that it can use.
func (a *Alignment) Full() bool { return a.rows == alignRows }

// Wants reports whether the alignment can use samples of a stream and an XCC that end at a time.
func (a *Alignment) Wants(layout *metrics.StreamLayout, xcc int, endNs int64) bool {
	return !a.Full() && (a.layout == nil || a.layout == layout) && xcc == 0 && endNs > a.fromNs
}

// Add copies the useful rows of samples that Wants has accepted. They are on their own clock.
func (a *Alignment) Add(layout *metrics.StreamLayout, samples *prefix.Sums) {
	ends := samples.Edges[1:]
	from := sort.Search(len(ends), func(row int) bool { return ends[row] > a.fromNs })
	if to := min(len(ends), from+alignRows-a.rows); from < to {
		a.layout, a.batches = layout, append(a.batches, samples.Clone(from, to))
		a.rows += to - from
	}
}

// Offset returns how far the kernels' clock is ahead of the samples', and whether there were enough
// samples to tell. A wide search is for timestamps that come from another tool.
func (a *Alignment) Offset(segments *spill.List[Segment], wide bool) (offsetNs int64, known bool) {
	if a.rows < leastAlignRows {
		return 0, false
	}
	var near spill.List[Segment]
	defer near.Close()
	from, to := a.batches[0].BeginNs()-2*wideReachNs, a.batches[len(a.batches)-1].EndNs()+2*wideReachNs
	all := segments.Read()
	for s := all.Peek(); s != nil && s.BeginNs < to; s = all.Peek() {
		if s.EndNs > from {
			near.Append(*s)
		}
		all.Skip()
	}
	model := NewModel(a.kernels, alignColumns)
	unshifted := a.misfit(model, &near, 0)
	least := unshifted
	try := func(ns int64) {
		if misfit := a.misfit(model, &near, ns); misfit < least {
			offsetNs, least = ns, misfit
		}
	}
	for ns := int64(-wideReachNs); wide && ns <= wideReachNs; ns += 2 * firstStepNs {
		try(ns)
	}
	for step := int64(firstStepNs); step >= lastStepNs; step /= 2 {
		centre := offsetNs
		try(centre - step)
		try(centre + step)
	}
	if unshifted-least < leastGain {
		return 0, true
	}
	return offsetNs, true
}

// misfit returns the mean, over the counters, of the logarithm of the variance that a fit leaves.
func (a *Alignment) misfit(m *Model, segments *spill.List[Segment], offsetNs int64) float64 {
	e, cursor := NewEquations(m, a.layout), NewCursor(segments)
	e.squares = make([]float64, e.width)
	for _, batch := range a.batches {
		batch.Shift(offsetNs)
		e.Add(batch, cursor)
		batch.Shift(-offsetNs)
	}
	s := e.solve()
	var sum, counters float64
	for i := metrics.SumCounters; i < e.width; i++ {
		left := e.squares[i]
		if left == 0 {
			continue
		}
		for at := i; at < len(s.rates); at += e.width {
			left -= s.rates[at] * s.sums[at]
		}
		// The floor keeps a counter that is all but constant from deciding.
		sum += math.Log(max(left/e.squares[i], 0) + 1e-5)
		counters++
	}
	return sum / max(counters, 1)
}
