package analysis

import (
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Comparison sets a report beside that of a baseline.
type Comparison struct {
	Captures  []*Capture `json:"captures"`
	Simulated bool       `json:"simulated"`
	Complete  bool       `json:"complete"`
	Quality   []Finding  `json:"quality"`

	// SameWork says that both runs made the same calls and were sampled throughout, so that totals compare.
	SameWork bool `json:"same_work"`
	// Coverage is the share of each run for which its least sampled counter has samples.
	Coverage   Change            `json:"coverage"`
	DurationNs Change            `json:"duration_ns"`
	TimeShare  map[Kind]Change   `json:"time_share"`
	Metrics    map[string]Change `json:"metrics"`  // of either run
	Counters   map[string]Change `json:"counters"` // totals
	// Kernels and Ranges compare the nanoseconds of an average call, by name. The change is that at like grids.
	Kernels map[string]Change `json:"kernel_call_ns"`
	Ranges  map[string]Change `json:"range_call_ns"`
	// Calls has the kernels and ranges of both runs, by name and grid. Those that gained or lost most time come first.
	Calls []CallChange `json:"changes"`
	// New and Vanished are the kernels and ranges of one run alone, longest first.
	New      []Calls `json:"new"`
	Vanished []Calls `json:"vanished"`

	Series []Description `json:"-"` // of either run
	GPUs   int           `json:"-"` // of the baseline
	Traced bool          `json:"-"` // the baseline has kernels

	report *Report // the baseline's
}

// Change is one figure in the two runs.
type Change struct {
	Baseline Value `json:"baseline"`
	Value    Value `json:"value"`
	Change   Value `json:"change"` // Value over Baseline, less 1
	// Uncertainty is how far Change may be off, at about 95%, judged by the scatter within each run.
	Uncertainty Value `json:"uncertainty"`
	// Significant says that the two differ, and by more than the uncertainty if that is known.
	Significant bool `json:"significant"`
	// PerSecond says that Change is of a total for each second that was sampled.
	PerSecond bool `json:"per_second,omitempty"`
}

// change compares two figures whose difference may be off by a margin, which is NaN if it is unknown.
func change(baseline, value Value, margin float64) Change {
	size, difference := math.Abs(float64(baseline)), float64(value-baseline)
	c := Change{Baseline: baseline, Value: value, Uncertainty: Value(margin / size)}
	if baseline != value {
		c.Change = Value(difference / size)
		c.Significant = !math.IsNaN(difference) && (math.IsNaN(margin) || math.Abs(difference) > margin)
	}
	return c
}

// Compare sets r.Baseline.
func (r *Report) Compare(baseline *Report) {
	c := &Comparison{
		Captures:   baseline.Captures,
		Simulated:  baseline.Simulated,
		Complete:   baseline.Complete,
		Quality:    baseline.Quality,
		Coverage:   change(baseline.coverage(), r.coverage(), 0),
		DurationNs: change(Value(baseline.DurationNs), Value(r.DurationNs), 0),
		GPUs:       len(baseline.GPUs),
		Traced:     baseline.KernelNs > 0,
		report:     baseline,
	}
	const throughout = 0.99
	c.SameWork = min(c.Coverage.Baseline, c.Coverage.Value) >= throughout && !r.Filter.Narrows() &&
		len(r.Kernels) > 0 && maps.Equal(callCounts(baseline.Kernels), callCounts(r.Kernels))
	for _, s := range slices.Concat(r.Series, baseline.Series) {
		if !slices.ContainsFunc(c.Series, func(listed Description) bool { return listed.Name == s.Name }) {
			c.Series = append(c.Series, s)
		}
	}
	c.compareSeries(baseline, r)
	c.compareCalls(baseline, r)
	r.Baseline = c
	r.Simulated = r.Simulated || baseline.Simulated
}

// coverage returns the least of any series of any GPU.
func (r *Report) coverage() Value {
	least := Value(1)
	for _, g := range r.GPUs {
		for _, s := range g.Statistics {
			if s.Coverage < least {
				least = s.Coverage
			}
		}
	}
	return least
}

func callCounts(entries []kernels.Entry) map[string]int64 {
	counts := map[string]int64{}
	for _, e := range entries {
		counts[e.Name] += e.Calls
	}
	return counts
}
