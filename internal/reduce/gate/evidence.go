package gate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// This file says whether the data can bear a rule. A rule on a metric needs sound counters, and one on kernels, ranges
// or steps needs a sound trace. So a rule on time can pass although samples were lost.

// These list the codes of warnings.
var (
	// falseCodes are about counts that are wrong. No rule on a metric can be decided.
	falseCodes = []string{
		"saturated", "doubtful", "may_wrap", "not_counting", "all_zero", "timestamps", "timestamps_backwards",
		capture.NoteCountingOff,
	}
	// missingCodes are about counts that are missing, to an extent that coverage does not show.
	missingCodes = []string{
		"cut", "incomplete", "damaged", "empty", "silent_gpu", "silent_xcc", "short_gpu", "short_xcc",
	}
	// traceCodes are about kernels that are missing. So are those that begin with "trace_".
	traceCodes = []string{
		"dropped_events", capture.NoteEventsDropped, capture.NoteKernelsUnfinished, capture.NoteOtherHost,
	}
)

// evidence returns the runs that the rule rests on.
func (t *trial) evidence() []*job.Run {
	runs := slices.Clone(t.runs)
	for i := 0; t.Relative && i < len(t.comparison.Before.Runs); i++ {
		runs = append(runs, t.comparison.Before.Runs[i].Whole)
	}
	return runs
}

// warning returns, as an error, the first warning of a run whose code is wanted.
func warning(run *job.Run, problem string, wanted func(code string) bool) error {
	for _, f := range run.Quality {
		if wanted(f.Code) {
			return fmt.Errorf("%s. %s: %s", problem, f.Capture, strings.TrimSuffix(f.Text, "."))
		}
	}
	return nil
}

func among(codes ...string) func(string) bool {
	return func(code string) bool { return slices.Contains(codes, code) }
}

// falseCounts returns why the rule's metric may be simply wrong, or nil.
func (t *trial) falseCounts() error {
	if t.figure.Series == nil && !t.isVerdict() {
		return nil
	}
	for _, run := range t.evidence() {
		codes := falseCodes
		if !t.isVerdict() && run.Metrics[t.Figure] == 0 {
			codes = append(slices.Clone(codes), "zero_series")
		}
		if err := warning(run, "the counters are not sound", among(codes...)); err != nil {
			return err
		}
	}
	return nil
}

// coverage returns the share of a run's time for which the rule's metric is known, on the worst GPU. A pause is the
// user's choice of the time that a rate is about, so it counts only against a total.
func (t *trial) coverage(run *job.Run) float64 {
	const mostOfSampled = 0.9
	least := analysis.Value(1)
	lossy := warning(run, "", among("loss")) != nil
	for _, g := range run.GPUs {
		s := g.Statistic(t.Figure)
		if s == nil {
			continue
		}
		// A metric that does not come from the counters may be missing where they were sampled.
		lacking := float64(s.Coverage)*float64(g.AnalysedNs) < mostOfSampled*float64(g.SampledNs)
		if lossy || g.Multiplexed || lacking || s.Amount && t.kind == "" {
			least = min(least, s.Coverage)
		}
	}
	if warning(run, "", among(missingCodes...)) != nil || !least.Known() {
		return 0
	}
	return float64(least)
}

// missingCounts returns why the rule's metric is of only a part of a run, or nil.
func (t *trial) missingCounts(run *job.Run) error {
	if err := warning(run, "counts are missing", among(missingCodes...)); err != nil {
		return err
	}
	coverage := t.coverage(run)
	if coverage >= compare.Throughout {
		return nil
	}
	problem := fmt.Sprintf("%s was sampled for only %s of the time", t.Figure, text.Percent(coverage))
	if err := warning(run, problem, among("loss")); err != nil {
		return err
	}
	if slices.ContainsFunc(run.GPUs, func(g *analysis.GPU) bool { return g.Multiplexed }) {
		return fmt.Errorf("%s in %s, because the counters took turns: record counters that fit in one group",
			problem, run.Captures[0].Name)
	}
	return fmt.Errorf("%s in %s", problem, run.Captures[0].Name)
}

// measuredShare returns the share of the time of a kernel or a range that its value of the rule's metric is about.
// The calls that ran beside others have no counts. If enough calls ran alone, their rates stand for all. A total can
// only be compared in that way, call for call.
func (t *trial) measuredShare(e *job.Entry) float64 {
	share := float64(e.SampledNs) / float64(max(e.BusyNs, 1))
	switch {
	case e.SampledNs == 0 || e.Has(job.PartlySampled):
		return share
	case !e.RanAlone() && e.Mixed > 0:
		return 0
	case !e.RanAlone() || t.figure.Series.Amount && !t.Relative:
		return 1 - float64(e.OverlappedNs)/float64(max(e.DurationNs, 1))
	}
	return 1 // The edges of calls keep share from being exactly 1.
}

// unmeasured says why the rule's metric is not about the whole of a kernel or a range.
func (t *trial) unmeasured(run *job.Run, e *job.Entry) string {
	if e.Has(job.Overlapped) && !e.Has(job.PartlySampled) {
		return fmt.Sprintf("%s of the kernels of %s ran beside others in %s, and the counters cannot tell them "+
			"apart: test %s of the whole run, or record with one stream", text.Percent(float64(e.Overlapped)/
			float64(max(e.Kernels, 1))), run.ShortName(e.Name), run.Captures[0].Name, t.Figure)
	}
	return fmt.Sprintf("only %s of the time of %s was sampled in %s",
		text.Percent(t.measuredShare(e)), run.ShortName(e.Name), run.Captures[0].Name)
}

// flaw returns the first error that some tests find in the evidence, or nil.
func (t *trial) flaw(tests ...func(*job.Run) error) error {
	for _, test := range tests {
		for _, run := range t.evidence() {
			if err := test(run); err != nil {
				return err
			}
		}
	}
	return nil
}

// failure returns an error if the application failed. It may be stopped by SIGINT or SIGTERM, as a server is, if
// it was in every run that is compared.
func (t *trial) failure(run *job.Run) error {
	const interrupted, terminated = 130, 143
	for _, c := range run.Captures {
		if c.ExitStatus == nil || *c.ExitStatus == 0 {
			continue
		}
		other := func(r *job.Run) bool { s := r.Captures[0].ExitStatus; return s == nil || *s != *c.ExitStatus }
		stopped := *c.ExitStatus == interrupted || *c.ExitStatus == terminated
		if !stopped || t.Relative && slices.ContainsFunc(t.evidence(), other) {
			return fmt.Errorf("the application of %s ended with status %d, so it may not have done all its work",
				c.Name, *c.ExitStatus)
		}
	}
	return nil
}

// missingKernels returns why the trace of a run may lack what the rule is about, or nil.
func (t *trial) missingKernels(run *job.Run) error {
	if t.kind == "" {
		return nil
	}
	const problem = "the trace is not sound"
	err := warning(run, problem, func(code string) bool {
		switch code {
		case capture.NoteTraceQueuedEarly:
			return false
		case capture.NoteUntracedWork:
			return t.kind != stepKind || t.Figure != string(steps.Untraced)
		case capture.NoteMisnamedKernels:
			return t.kind == job.KernelEvent
		}
		return slices.Contains(traceCodes, code) || strings.HasPrefix(code, "trace_")
	})
	if err != nil || t.kind == job.RangeEvent {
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

// untraced reports whether a capture has no kernels, although one of its GPUs was at work.
func untraced(c *analysis.Capture) bool {
	const mostlyIdle = 0.95
	return slices.ContainsFunc(c.GPUs, func(g *analysis.GPU) bool { return g.Share(analysis.Idle) < mostlyIdle }) &&
		c.Events.KernelNs == 0
}

// missingSamples returns why the rule's metric is not about all that the rule covers, or nil.
func (t *trial) missingSamples(run *job.Run) error {
	if t.figure.Series == nil {
		return nil
	}
	if err := t.missingCounts(run); err != nil || t.kind == "" {
		return err
	}
	entries, coveredNs := t.entries(run)
	entries = slices.DeleteFunc(entries, func(e *job.Entry) bool {
		return e.BusyNs == 0 || t.measuredShare(e) >= compare.Throughout
	})
	var ns float64
	for _, e := range entries {
		if ns += float64(e.DurationNs); ns >= leastShareInDoubt*coveredNs {
			return errors.New(t.unmeasured(run, entries[0]))
		}
	}
	return nil
}
