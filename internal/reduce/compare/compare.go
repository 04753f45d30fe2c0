// Package compare sets a run beside a baseline, and says which figures changed by more than their
// uncertainty.
//
// The time of a kernel or a range is compared call by call and at like grids, so that another mix of sizes
// is no change. Its uncertainty comes from the scatter of the calls. Metrics, counters and shares of time
// take theirs from the estimates of package analysis. Totals are compared as they are only if both runs did
// the same work, and otherwise for each sampled second. The uncertainties are those within each run: two
// runs of one program can differ by more.
package compare

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// Comparison sets a report beside that of a baseline.
type Comparison struct {
	Captures  []*analysis.Capture `json:"captures"`
	Simulated bool                `json:"simulated"`
	Complete  bool                `json:"complete"`
	Quality   []analysis.Finding  `json:"quality"`

	// SameWork says that both runs made the same calls and were sampled throughout, so that totals compare.
	SameWork bool `json:"same_work"`
	// Coverage is the share of each run for which its least sampled counter has samples.
	Coverage   Change                   `json:"coverage"`
	DurationNs Change                   `json:"duration_ns"`
	TimeShare  map[analysis.Kind]Change `json:"time_share"`
	// Metrics has those of either run.
	Metrics map[string]Change `json:"metrics"`
	// Counters compares the counters' totals.
	Counters map[string]Change `json:"counters"`
	// Kernels and Ranges compare the nanoseconds of an average call, by name. The change is that at like grids.
	Kernels map[string]Change `json:"kernel_call_ns"`
	Ranges  map[string]Change `json:"range_call_ns"`
	// Calls has the kernels and ranges of both runs, by name and grid. Those that gained or lost most time come first.
	Calls []CallChange `json:"changes"`
	// New and Vanished are the kernels and ranges of one run alone, longest first.
	New      []Calls `json:"new"`
	Vanished []Calls `json:"vanished"`

	// Series describes those of either run.
	Series []analysis.Description `json:"-"`
	// Caveats has the baseline's warnings, and the ways in which the two recordings are unlike.
	Caveats []job.Caveat `json:"-"`
	// Run is the baseline.
	Run *job.Run `json:"-"`
}

// Change is one figure in the two runs.
type Change struct {
	Baseline analysis.Value `json:"baseline"`
	Value    analysis.Value `json:"value"`
	// Change is Value over Baseline, less 1.
	Change analysis.Value `json:"change"`
	// Uncertainty is how far Change may be off, at about 95%, judged by the scatter within each run.
	Uncertainty analysis.Value `json:"uncertainty"`
	// Significant says that the two differ, and by more than the uncertainty if that is known.
	Significant bool `json:"significant"`
	// PerSecond says that Change is of a total for each second that was sampled.
	PerSecond bool `json:"per_second,omitempty"`
	// Margin is Uncertainty in the unit of what was compared. It has a value even if the baseline is 0.
	Margin analysis.Value `json:"-"`
}

// NewChange compares two figures whose difference may be off by a margin, which is NaN if it is unknown.
func NewChange(baseline, value analysis.Value, margin float64) Change {
	size, difference := math.Abs(float64(baseline)), float64(value-baseline)
	c := Change{
		Baseline: baseline, Value: value, Uncertainty: analysis.Value(margin / size), Margin: analysis.Value(margin),
	}
	if baseline != value {
		c.Change = analysis.Value(difference / size)
		c.Significant = !math.IsNaN(difference) && (math.IsNaN(margin) || math.Abs(difference) > margin)
	}
	return c
}

// Alone returns a figure that is compared with nothing.
func Alone(v analysis.Value) Change { return NewChange(analysis.Value(math.NaN()), v, math.NaN()) }

// Runs compares a run with a baseline. The kernels of both must be grouped by name.
func Runs(baseline, r *job.Run) *Comparison {
	c := &Comparison{
		Captures:   baseline.Captures,
		Simulated:  baseline.Simulated,
		Complete:   baseline.Complete,
		Quality:    baseline.Quality,
		Coverage:   NewChange(coverage(baseline), coverage(r), 0),
		DurationNs: NewChange(analysis.Value(baseline.DurationNs), analysis.Value(r.DurationNs), 0),
		Run:        baseline,
	}
	const throughout = 0.99
	c.SameWork = min(c.Coverage.Baseline, c.Coverage.Value) >= throughout && !r.Filter.Narrows() &&
		len(r.Kernels) > 0 && maps.Equal(callCounts(baseline.Kernels), callCounts(r.Kernels))
	for _, s := range slices.Concat(r.Series, baseline.Series) {
		if !slices.ContainsFunc(c.Series, func(listed analysis.Description) bool { return listed.Name == s.Name }) {
			c.Series = append(c.Series, s)
		}
	}
	c.compareSeries(baseline, r)
	c.compareCalls(baseline, r)
	c.addCaveats(r)
	return c
}

// coverage returns the least coverage of any series of any GPU.
func coverage(r *job.Run) analysis.Value {
	least := analysis.Value(1)
	for _, g := range r.GPUs {
		for _, s := range g.Statistics {
			if s.Coverage < least {
				least = s.Coverage
			}
		}
	}
	return least
}

func callCounts(entries []job.Entry) map[string]int64 {
	counts := map[string]int64{}
	for _, e := range entries {
		counts[e.Name] += e.Calls
	}
	return counts
}

// UnlikeRuns is the code of a caveat that says how the recordings differ, apart from what they measured.
const UnlikeRuns = "unlike_runs"

func (c *Comparison) addCaveats(r *job.Run) {
	for _, caveat := range c.Run.Caveats {
		if caveat.Warning {
			caveat.Code, caveat.Text = "baseline_"+caveat.Code, "In the baseline: "+caveat.Text
			c.Caveats = append(c.Caveats, caveat)
		}
	}
	unlike := func(format string, args ...any) {
		c.Caveats = append(c.Caveats, job.Caveat{Code: UnlikeRuns, Text: fmt.Sprintf(format, args...)})
	}
	if !c.SameWork && math.Abs(float64(c.DurationNs.Change)) > 0.05 {
		unlike("The runs differ in length (%s, and now %s), so they may hold another mix of phases. "+
			"The times of calls compare best.", text.Duration(c.Run.DurationNs), text.Duration(r.DurationNs))
	}
	if before, now := float64(c.Coverage.Baseline), float64(c.Coverage.Value); min(before, now) < 0.95 {
		unlike("Some counters were sampled for only part of the time: %s of the baseline, and %s of this run.",
			text.WholePercent(before), text.WholePercent(now))
	}
	if len(c.Run.GPUs) != len(r.GPUs) {
		unlike("The baseline has %s, and this run %d. Totals are of all, and rates of the average one.",
			text.Plural(len(c.Run.GPUs), "GPU"), len(r.GPUs))
	}
	if (c.Run.KernelNs > 0) != (r.KernelNs > 0) {
		unlike("Only one of the runs has kernels, so none is compared. " +
			"--baseline-trace gives the baseline a trace file.")
	}
}
