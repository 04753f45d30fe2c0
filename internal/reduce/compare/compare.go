// Package compare sets a run beside a baseline, and says which figures changed by more than noise explains.
//
// Each of the two sides is one run, or repeated runs of the same code. Their warm-up is left out.
//
// Kernels are paired by name and grid, so that another mix of sizes is no change. One that has vanished is paired
// with the new one that does its work: at the same place in the step, under the same name, or called as often
// (match.go). Steps are compared whole and by the parts of their budget (steps.go). Totals are compared for the same
// amount of work or, if that is unknown, for each sampled second (series.go).
//
// Every Change carries its noise (change.go). That has three sources: the scatter within each run (times.go), the
// spread of the changes among all kernels (together.go), and the scatter between repeated runs. Noise that is
// known to be there but cannot be measured, such as that of a kernel which ran once or of the host (host.go), is
// assumed and never taken to be 0.
//
// What makes two sides unfit for a comparison is listed too (unlike.go, progress.go). Package gate decides on it all.
package compare

import (
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// Comparison sets a report beside that of a baseline.
type Comparison struct {
	// These four are of all the runs of the baseline.
	Captures  []*analysis.Capture `json:"captures"`
	Simulated bool                `json:"simulated"`
	Complete  bool                `json:"complete"`
	Quality   []analysis.Finding  `json:"quality"`

	// Before is the baseline, and After what is compared with it.
	Before Side `json:"before"`
	After  Side `json:"after"`
	// NotComparable has the reasons for which no change can be put down to the code. They are sentences.
	NotComparable []string `json:"not_comparable"`
	// Steps has the kinds of step that both sides have, most time first. NewSteps has those of this side alone.
	Steps    []StepChange `json:"steps"`
	NewSteps []NewStep    `json:"new_steps,omitempty"`
	// SameWork says that both sides made the same calls and were sampled throughout, so that totals compare.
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
	// Calls has the kernels and ranges that do the same work on both sides. Those that gained or lost most time
	// come first.
	Calls []CallChange `json:"changes"`
	// New and Vanished are the kernels and ranges of one side alone, longest first. Those that replace each other
	// are in Calls too.
	New      []Calls `json:"new"`
	Vanished []Calls `json:"vanished"`

	// Series describes those of either run.
	Series []analysis.Description `json:"-"`
	// Caveats has the baseline's warnings, and the ways in which the two sides are unlike.
	Caveats []job.Caveat `json:"-"`

	// Unfinished is a sentence if a run may have stopped early, although it made enough calls to compare.
	Unfinished string `json:"-"`
	// Untraced is the time of the work that only the counters saw, for as many calls on both sides. It is a share of
	// the time of the baseline's kernels, and has no value if some run has such work outside its steps alone.
	Untraced Change `json:"-"`

	// matchings has that of the kernels and that of the ranges, by grid.
	matchings map[string]*matching
}

// Side is one run, or repeated runs of the same code.
type Side struct {
	Runs []Run `json:"-"`
	// KeepWarmUp says that no slow first step and no cold call is to be left out.
	KeepWarmUp bool `json:"-"`

	// Sides sets the other fields.

	// Count is the number of runs.
	Count   int     `json:"runs"`
	LeftOut LeftOut `json:"left_out"`
}

// Run is one run of a Side. Its kernels must be grouped by name.
type Run struct {
	Whole *job.Run
	// Steady is the run after its warm-up, or nil if there is none to leave out.
	Steady *job.Run
	// Lead is what ran before the first step, such as a prefill, or nil. It is set only with Steady.
	Lead *job.Run
	// Imported says that its kernels come from another tool's trace, which does not say why it ends.
	Imported bool
}

// LeftOut is what a comparison ignores of one side, summed over its runs.
type LeftOut struct {
	// WarmUpSteps and WarmUpNs are the slow first steps and their time, on the GPU of each run that had most.
	WarmUpSteps int   `json:"warm_up_steps"`
	WarmUpNs    int64 `json:"warm_up_ns"`
	// ColdCalls counts the later calls that took far longer than any other of their kernel, and ColdNs is their time.
	ColdCalls int   `json:"cold_calls"`
	ColdNs    int64 `json:"cold_ns"`
}

func (r *Run) steady() *job.Run {
	if r.Steady != nil {
		return r.Steady
	}
	return r.Whole
}

func (s *Side) steady() (runs []*job.Run) {
	for i := range s.Runs {
		runs = append(runs, s.Runs[i].steady())
	}
	return runs
}

func (s *Side) whole() (runs []*job.Run) {
	for _, r := range s.Runs {
		runs = append(runs, r.Whole)
	}
	return runs
}

func (s *Side) countWarmUp() {
	for i := 0; i < len(s.Runs) && !s.KeepWarmUp; i++ {
		var longest steps.Pattern
		for _, p := range s.Runs[i].Whole.Steps {
			if p.WarmupNs > longest.WarmupNs {
				longest = *p
			}
		}
		s.LeftOut.WarmUpSteps += int(longest.Warmup)
		s.LeftOut.WarmUpNs += longest.WarmupNs
	}
}

// average returns the mean of a figure over the whole runs.
func (s *Side) average(figure func(*job.Run) float64) float64 {
	var values []float64
	for _, r := range s.whole() {
		values = append(values, figure(r))
	}
	return mean(values)
}

// Runs compares one run with one of a baseline.
func Runs(baseline, r *job.Run) *Comparison {
	return Sides(Side{Runs: []Run{{Whole: baseline}}}, Side{Runs: []Run{{Whole: r}}})
}

// Sides compares two sides, each of which has a run or more.
func Sides(before, after Side) *Comparison {
	before.Count, after.Count = len(before.Runs), len(after.Runs)
	duration := func(r *job.Run) float64 { return float64(r.DurationNs) }
	coverage := func(r *job.Run) float64 { return coverageOf(r, "") }
	c := &Comparison{
		Before: before, After: after, Complete: true, Quality: []analysis.Finding{}, NotComparable: []string{},
		Coverage:   exact(before.average(coverage), after.average(coverage)),
		DurationNs: exact(before.average(duration), after.average(duration)),
		matchings:  map[string]*matching{},
	}
	for _, r := range before.whole() {
		c.Captures, c.Quality = append(c.Captures, r.Captures...), append(c.Quality, r.Quality...)
		c.Simulated, c.Complete = c.Simulated || r.Simulated, c.Complete && r.Complete
	}
	for _, s := range slices.Concat(after.Runs[0].Whole.Series, before.Runs[0].Whole.Series) {
		if !slices.ContainsFunc(c.Series, func(listed analysis.Description) bool { return listed.Name == s.Name }) {
			c.Series = append(c.Series, s)
		}
	}
	c.matchings[job.RangeEvent], _, _ = c.match(job.RangeEvent, true)
	c.matchings[job.KernelEvent], c.Before.LeftOut, c.After.LeftOut = c.match(job.KernelEvent, true)
	c.Before.countWarmUp()
	c.After.countWarmUp()
	c.compareSeries()
	c.compareCalls()
	c.compareSteps()
	c.compareUntraced()
	c.findUnlike()
	return c
}

// match pairs the kernels or the ranges of the two sides, and returns the cold calls that each side had.
func (c *Comparison) match(kind string, byGrid bool) (_ *matching, coldBefore, coldAfter LeftOut) {
	before, coldBefore := c.Before.gather(kind, byGrid)
	after, coldAfter := c.After.gather(kind, byGrid)
	oldSteps, nowSteps, _ := c.pairSteps()
	return match(before, after, oldSteps, nowSteps), coldBefore, coldAfter
}

// Repeated reports whether either side has several runs, so that the noise between runs was measured.
func (c *Comparison) Repeated() bool { return c.Before.Count+c.After.Count > 2 }
