package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// The codes of the caveats of a comparison.
const (
	// NotComparable is that of a reason for which no change can be put down to the code.
	NotComparable = "not_comparable"
	// UnlikeRuns is that of a lesser way in which the recordings differ, apart from what they measured.
	UnlikeRuns = "unlike_runs"
)

// findUnlike sets NotComparable and Caveats.
func (c *Comparison) findUnlike() {
	c.inherit(c.Before.Runs, "baseline_", "In the baseline")
	c.inherit(c.After.Runs[1:], "repeat_", "In a repeat")
	c.findOtherHardware()
	c.findOtherWork()
	c.findLesserDifferences()
}

// inherit takes over the warnings of the runs that the report is not about.
func (c *Comparison) inherit(runs []Run, prefix, where string) {
	for _, r := range runs {
		place := where + ": "
		if c.Repeated() {
			place = where + ", " + r.Whole.Captures[0].Name + ": "
		}
		for _, caveat := range r.Whole.Caveats {
			if caveat.Warning {
				caveat.Code, caveat.Text = prefix+caveat.Code, place+caveat.Text
				c.Caveats = append(c.Caveats, caveat)
			}
		}
	}
}

func (c *Comparison) refuse(format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	if !slices.Contains(c.NotComparable, reason) {
		c.NotComparable = append(c.NotComparable, reason)
		c.Caveats = append(c.Caveats, job.Caveat{Code: NotComparable, Text: reason})
	}
}

// describeGPUs says what a run was measured on, as in "8 simulated mi300x". The GPUs that ran none of its kernels
// are no part of it.
func describeGPUs(r *job.Run) string {
	counts, traced := map[string]int{}, r.KernelNs > 0
	for _, g := range r.GPUs {
		if traced && len(g.KernelTimes) == 0 {
			continue
		}
		name := g.Product
		if g.Capture.Simulated {
			name = "simulated " + name
		}
		counts[name]++
	}
	var parts []string
	for name, count := range counts {
		parts = append(parts, fmt.Sprintf("%d %s", count, name))
	}
	slices.Sort(parts)
	return text.List(parts)
}

func (c *Comparison) findOtherHardware() {
	first := c.Before.Runs[0].Whole
	for _, r := range slices.Concat(c.Before.whole(), c.After.whole()) {
		if old, now := describeGPUs(first), describeGPUs(r); old != now {
			cure := "Record both on the same GPUs."
			if len(first.Captures) != len(r.Captures) {
				cure += " If the captures are repeated runs, and not the ranks of one job, add --repeats."
			}
			c.refuse("The runs used other GPUs: %s for %s, and %s for %s. %s",
				old, first.Captures[0].Name, now, r.Captures[0].Name, cure)
		}
	}
}

// findOtherWork looks for signs that a side stopped early, or is of another program.
func (c *Comparison) findOtherWork() {
	const leastShared, mostVanished = 0.2, 0.5
	m, run := c.matchings[job.KernelEvent], c.After.Runs[0].Whole
	if len(m.before) == 0 || len(m.after) == 0 {
		return
	}
	beforeNs, afterNs := timeOf(m.before.sorted()), timeOf(m.after.sorted())
	var sharedBeforeNs, sharedAfterNs float64
	for _, p := range m.pairs {
		if len(p.old) == len(p.now) || p.regridded() {
			sharedBeforeNs, sharedAfterNs = sharedBeforeNs+timeOf(p.old), sharedAfterNs+timeOf(p.now)
		}
	}
	vanishedNs, found := timeOf(m.vanished), len(c.NotComparable)
	switch {
	case run.Filter.Narrows(): // The kernels that are listed may be few, and their replacements hidden.
	case sharedBeforeNs < leastShared*beforeNs && sharedAfterNs < leastShared*afterNs &&
		min(len(m.before), len(m.after)) > 2:
		c.refuse("The runs have few kernels in common (%s of the baseline's time), so they seem to be of different "+
			"programs.", text.Percent(sharedBeforeNs/beforeNs))
	case vanishedNs > mostVanished*beforeNs && timeOf(m.added) < m.ratio*vanishedNs/10:
		c.refuse("The kernels that took %s of the baseline's time did not run, and nothing took their place, so "+
			"the run may have stopped early. If they are meant to be gone, record a new baseline.",
			text.Percent(vanishedNs/beforeNs))
	}
	if found == len(c.NotComparable) {
		c.findShortRuns()
	}
}

func (c *Comparison) findLesserDifferences() {
	unlike := func(format string, args ...any) {
		c.Caveats = append(c.Caveats, job.Caveat{Code: UnlikeRuns, Text: fmt.Sprintf(format, args...)})
	}
	old, now := c.Before.Runs[0].Whole, c.After.Runs[0].Whole
	if !c.SameWork && math.Abs(float64(c.DurationNs.Change)) > 0.05 {
		unlike("The runs differ in length (%s, and now %s), so they may hold another mix of phases. The times of "+
			"calls compare best.",
			text.Duration(int64(c.DurationNs.Baseline)), text.Duration(int64(c.DurationNs.Value)))
	}
	if before, now := float64(c.Coverage.Baseline), float64(c.Coverage.Value); min(before, now) < 0.95 {
		unlike("Some counters were sampled for only part of the time: %s of the baseline, and %s of this run.",
			text.WholePercent(before), text.WholePercent(now))
	}
	if len(old.GPUs) != len(now.GPUs) {
		unlike("The baseline has %s, and this run %d. Totals are of all, and rates of the average one.",
			text.Plural(len(old.GPUs), "GPU"), len(now.GPUs))
	}
	if (old.KernelNs > 0) != (now.KernelNs > 0) {
		unlike("Only one of the runs has kernels, so none is compared. " +
			"--baseline-trace gives the baseline a trace file.")
	}
	if c.matchings[job.KernelEvent].otherInputs() {
		unlike("Many kernels or grids are in only one of the runs, as if the inputs were of other sizes.")
	}
	a, b := old.Captures[0], now.Captures[0]
	if a.Host != b.Host && len(old.Captures) == 1 {
		unlike("The baseline ran on %s, and this run on %s. Two GPUs of one model can differ by a few percent.",
			a.Host, b.Host)
	}
	if !slices.Equal(a.Application, b.Application) && len(a.Application) > 0 && len(b.Application) > 0 {
		const most = 80
		unlike("The commands differ: %s, and now %s.",
			text.CutMiddle(strings.Join(a.Application, " "), most),
			text.CutMiddle(strings.Join(b.Application, " "), most))
	}
}
