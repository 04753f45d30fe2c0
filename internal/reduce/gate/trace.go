package gate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// This file says whether a trace can bear a rule on kernels, ranges or steps.

// traceCodes are those of the warnings about kernels that are missing. So are most that begin with "trace_".
var traceCodes = []string{
	"dropped_events", capture.NoteEventsDropped, capture.NoteKernelsUnfinished, capture.NoteOtherHost,
}

// missingKernels returns why the trace of a run may lack what the rule is about, or nil.
func (t *trial) missingKernels(run *job.Run) error {
	if t.kind == "" {
		return nil
	}
	const problem = "the trace is not sound"
	if err := warning(run, problem, t.spoilsTrace); err != nil || t.kind == job.RangeEvent {
		return err
	}
	traced := func(r *job.Run) bool { return r.KernelNs > 0 }
	for _, c := range run.Captures {
		if untraced(c) && slices.ContainsFunc(t.evidence(), traced) {
			return fmt.Errorf("%s has no kernels, although the other captures have: give it its trace", c.Name)
		}
	}
	// A tracer is often on for only some steps, which stand for the others. They give no total of the run.
	for _, note := range run.Notes {
		if d := t.figure.Series; note.Code == capture.NoteOutsideTrace && d != nil && d.Amount && !t.Relative {
			return fmt.Errorf("%s. %s: %s", problem, note.Capture, strings.TrimSuffix(note.Text, "."))
		}
	}
	return nil
}

// spoilsTrace reports whether a warning with some code bears on the kernels, ranges or steps that the rule tests.
func (t *trial) spoilsTrace(code string) bool {
	needsCounts := t.figure.Series != nil || t.isVerdict()
	switch code {
	case capture.NoteTraceQueuedEarly:
		return false
	case capture.NoteMisaligned: // The kernels cannot be placed among the samples, but their times stand.
		return needsCounts || t.isStepEnergy()
	case capture.NoteUntracedWork:
		return needsCounts || t.untracedMatters()
	case capture.NoteMisnamedKernels:
		return t.kind == job.KernelEvent
	}
	return slices.Contains(traceCodes, code) || strings.HasPrefix(code, "trace_")
}

// untracedMatters reports whether work that only the counters saw could decide a rule on time. A change cannot hide in
// it if both sides have as much. A fixed limit is not about it if the rule names its kernels.
func (t *trial) untracedMatters() bool {
	switch {
	case t.kind == stepKind && t.Figure == string(steps.Untraced):
		return false
	case !t.Relative:
		const noName = "\x00" // Only a pattern for all names matches it.
		return t.kind == stepKind || t.names.MatchString(noName)
	}
	c := &t.comparison.Untraced
	return !(math.Abs(float64(c.Value-c.Baseline)) < t.tolerance()*max(float64(c.Baseline), leastShareInDoubt))
}

// untraced reports whether a capture has no kernels, although one of its GPUs was at work.
func untraced(c *analysis.Capture) bool {
	const mostlyIdle = 0.95
	return slices.ContainsFunc(c.GPUs, func(g *analysis.GPU) bool { return g.Share(analysis.Idle) < mostlyIdle }) &&
		c.Events.KernelNs == 0
}
