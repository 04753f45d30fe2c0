package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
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
	traceCodes = []string{"dropped_events", capture.NoteEventsDropped, capture.NoteKernelsUnfinished}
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
	least := analysis.Value(1)
	lossy := warning(run, "", among("loss")) != nil
	for _, g := range run.GPUs {
		if s := g.Statistic(t.Figure); s != nil && (lossy || g.Multiplexed || s.Amount && t.kind == "") {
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

// sampledShare returns the share of the time of a kernel or a range for which there are samples.
func sampledShare(e *job.Entry) float64 {
	if e.SampledNs > 0 && !e.Has(job.PartlySampled) { // The edges of calls keep it from being exactly 1.
		return 1
	}
	return float64(e.SampledNs) / float64(max(e.BusyNs, 1))
}

// flaw returns why a rule that does not hold cannot pass either, or nil.
func (t *trial) flaw() error {
	for _, run := range t.evidence() {
		for _, find := range []func(*job.Run) error{t.failure, t.missingKernels, t.missingSamples, t.unjudged} {
			if err := find(run); err != nil {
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

func (t *trial) missingKernels(run *job.Run) error {
	if t.kind == "" {
		return nil
	}
	return warning(run, "the trace is not complete", func(code string) bool {
		return slices.Contains(traceCodes, code) ||
			strings.HasPrefix(code, "trace_") && code != capture.NoteTraceQueuedEarly
	})
}

func (t *trial) missingSamples(run *job.Run) error {
	if t.figure.Series == nil {
		return nil
	}
	if err := t.missingCounts(run); err != nil || t.kind == "" {
		return err
	}
	entries, coveredNs := t.entries(run)
	for _, e := range entries {
		if share := sampledShare(e); share < 1 && e.BusyNs > 0 && float64(e.DurationNs) >= leastShareInDoubt*coveredNs {
			return fmt.Errorf("only %s of the time of %s was sampled in %s",
				text.Percent(share), run.ShortName(e.Name), run.Captures[0].Name)
		}
	}
	return nil
}
