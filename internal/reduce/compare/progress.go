package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// This file is about the work that a run did not do, or did out of the trace's sight.

// findShortRuns looks for a run that did less than the baseline. The warm-up counts here, since the question is
// how far it got.
func (c *Comparison) findShortRuns() {
	// A run may be shorter than its baseline by design, but only one that ended in order is taken to be.
	const leastWork, leastWorkIfCut = 1.0 / 3, 0.9
	const cure = "so it may have stopped early. If it is meant to be shorter, compare a like stretch of the " +
		"baseline, with --baseline-to."
	baseline := c.Before.Runs[0].Whole
	before, notReached := kernelsOf(baseline), c.notReached()
	for _, r := range c.After.Runs {
		first := r.Whole.Captures[0]
		// The user has said how long it is to be, unless it ends before that.
		if first.To != 0 && first.LengthNs >= int64(first.To) || first.From != baseline.Captures[0].From {
			continue
		}
		ratio := workRatio(before, kernelsOf(r.Whole))
		fewer := fmt.Sprintf("%s made only %s as many calls as the baseline, %s", first.Name, text.Percent(ratio), cure)
		traceCut := hasNote(r.Whole, capture.NoteOutsideTrace) && !hasNote(baseline, capture.NoteOutsideTrace)
		switch {
		case ratio < leastWork:
			c.refuse("%s", fewer)
		case r.endedInOrder() && !traceCut:
		case ratio < leastWorkIfCut:
			c.Unfinished = fewer
		case 1-notReached < leastWorkIfCut:
			c.Unfinished = fmt.Sprintf("%s lacks kernels that took %s of the baseline's time, %s",
				first.Name, text.Percent(notReached), cure)
		}
	}
	if c.Unfinished != "" && len(c.NotComparable) == 0 {
		c.Caveats = append(c.Caveats, job.Caveat{Code: UnlikeRuns, Text: c.Unfinished})
	}
}

// endedInOrder reports whether it is known why a run ends: its application ended, with a status that tells how, or
// rocspm stopped tracing it.
func (r *Run) endedInOrder() bool {
	return r.Whole.Complete && !slices.ContainsFunc(r.Whole.Captures, func(c *analysis.Capture) bool {
		return c.ExitStatus == nil && (r.Imported || len(c.Header.CommandLine) == 0)
	})
}

// notReached returns the share of the baseline's kernel time that has vanished with nothing in its place. It leaves out
// the kernels that were taken out of a step that still runs.
func (c *Comparison) notReached() float64 {
	if c.After.Runs[0].Whole.Filter.Narrows() { // Their replacements may be hidden.
		return 0
	}
	m, inSteps := c.matchings[job.KernelEvent], map[string]bool{}
	paired, _, _ := c.pairSteps()
	for _, side := range paired {
		for _, u := range side.kinds[0].Uses {
			inSteps[u.Name] = true
		}
	}
	_, outside := split(m.vanished, func(w *work) bool { return inSteps[w.Name] })
	return (timeOf(outside) - timeOf(m.added)) / timeOf(m.before.sorted())
}

// hasNote reports whether a run has a note or a warning with some code.
func hasNote(r *job.Run, code string) bool {
	wanted := func(f analysis.Finding) bool { return f.Code == code }
	return slices.ContainsFunc(r.Notes, wanted) || slices.ContainsFunc(r.Quality, wanted)
}

// compareUntraced sets Untraced.
func (c *Comparison) compareUntraced() {
	baseline := c.Before.Runs[0].Whole
	before := kernelsOf(baseline)
	share := func(r *job.Run) float64 {
		var anyNs, ns int64
		for _, p := range r.Steps {
			mean, _ := MeanStep(p, c.After.KeepWarmUp)
			anyNs, ns = anyNs+p.Budget[steps.Untraced], ns+mean.Budget[steps.Untraced]*p.Count
		}
		if anyNs == 0 && hasNote(r, capture.NoteUntracedWork) {
			return math.NaN()
		}
		return float64(ns) / workRatio(before, kernelsOf(r)) / float64(baseline.KernelNs)
	}
	c.Untraced = exact(c.Before.average(share), c.After.average(share))
}
