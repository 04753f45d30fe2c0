package gate

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// This file says whether the counters, or the sensors, can bear a rule on a metric.

// These list the codes of warnings.
var (
	// falseCodes are about counts that are wrong. No rule on a metric of the counters can be decided.
	falseCodes = []string{
		"saturated", "doubtful", "may_wrap", "not_counting", "all_zero", "timestamps", "timestamps_backwards",
		capture.NoteCountingOff,
	}
	// cutCodes are about a part of the recording that is missing, and silentCodes about samples that are. Coverage
	// does not show the extent of either.
	cutCodes    = []string{"cut", "incomplete", "damaged", "empty"}
	silentCodes = []string{"silent_gpu", "silent_xcc", "short_gpu", "short_xcc", capture.NoteInstancesMissing}
)

// ofSensor reports whether the rule's metric is read from a sensor, which no flaw of the counters affects.
func (t *trial) ofSensor() bool { return t.figure.Series != nil && t.figure.Series.Sensor }

// falseCounts returns why the rule's metric may be simply wrong, or nil.
func (t *trial) falseCounts(run *job.Run) error {
	if t.figure.Series == nil && !t.isVerdict() {
		return nil
	}
	if warning(run, "", among(capture.NoteUntracedWork)) != nil {
		if err := warning(run, "the figures include other work", among("other_users")); err != nil {
			return err
		}
	}
	if t.ofSensor() {
		return nil
	}
	codes := falseCodes
	if !t.isVerdict() && run.Metrics[t.Figure] == 0 {
		codes = append(slices.Clone(codes), "zero_series")
	}
	return warning(run, "the counters are not sound", among(codes...))
}

// unknownLoss returns an error if the rule's metric lacks a part of a run whose size is not known.
func (t *trial) unknownLoss(run *job.Run) error {
	for _, g := range run.GPUs {
		if s := g.Statistic(t.Figure); s == nil || t.ofSensor() && !s.Mean.Known() {
			return fmt.Errorf("%s of %s has no %s", g.Label, g.CaptureName, t.Figure)
		}
	}
	if t.ofSensor() {
		return warning(run, "readings are missing", among(cutCodes...))
	}
	return warning(run, "counts are missing", among(slices.Concat(cutCodes, silentCodes)...))
}

// coverage returns the share of a run's time for which the rule's metric is known, on the worst GPU. A pause is the
// user's choice of the time that a rate is about, so it counts only against a total.
func (t *trial) coverage(run *job.Run) float64 {
	const mostOfSampled = 0.9
	if t.unknownLoss(run) != nil {
		return 0
	}
	least := analysis.Value(1)
	lossy := warning(run, "", among("loss")) != nil
	for _, g := range run.GPUs {
		s := g.Statistic(t.Figure)
		// A sensor's readings may be missing where the counters were sampled, and the other way round.
		lacking := float64(s.Coverage)*float64(g.AnalysedNs) < mostOfSampled*float64(g.SampledNs)
		if lacking || (lossy || g.Multiplexed) && !t.ofSensor() || s.Amount && t.kind == "" {
			least = min(least, s.Coverage)
		}
	}
	if !least.Known() {
		return 0
	}
	return float64(least)
}

// missingCounts returns why the rule's metric is of only a part of a run, or nil.
func (t *trial) missingCounts(run *job.Run) error {
	coverage := t.coverage(run)
	if err := t.unknownLoss(run); err != nil || coverage >= compare.Throughout {
		return err
	}
	problem := fmt.Sprintf("%s was sampled for only %s of the time", t.Figure, text.Percent(coverage))
	switch lost := warning(run, problem, among("loss")); {
	case t.ofSensor():
	case lost != nil:
		return lost
	case slices.ContainsFunc(run.GPUs, func(g *analysis.GPU) bool { return g.Multiplexed }):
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
	case t.ofSensor() && math.IsNaN(t.figure.Value(e)):
		return 0
	case t.ofSensor():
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
	if t.ofSensor() {
		return fmt.Sprintf("the calls of %s are too short for the sensors, so they have no %s in %s: "+
			"test %[2]s of the whole run, or of a long range", run.ShortName(e.Name), t.Figure, run.Captures[0].Name)
	} else if e.Has(job.Overlapped) && !e.Has(job.PartlySampled) {
		return fmt.Sprintf("%s of the kernels of %s ran beside others in %s, and the counters cannot tell them "+
			"apart: test %s of the whole run, or record with one stream", text.Percent(float64(e.Overlapped)/
			float64(max(e.Kernels, 1))), run.ShortName(e.Name), run.Captures[0].Name, t.Figure)
	}
	return fmt.Sprintf("only %s of the time of %s was sampled in %s",
		text.Percent(t.measuredShare(e)), run.ShortName(e.Name), run.Captures[0].Name)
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
		return e.BusyNs == 0 && !t.ofSensor() || t.measuredShare(e) >= compare.Throughout
	})
	var ns float64
	for _, e := range entries {
		if ns += float64(e.DurationNs); ns >= leastShareInDoubt*coveredNs {
			return errors.New(t.unmeasured(run, entries[0]))
		}
	}
	return nil
}
