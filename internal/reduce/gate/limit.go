package gate

import (
	"cmp"
	"fmt"
	"math"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// limitCases returns the judged cases of a rule whose limit is a value. There is at least one, unless it fails.
// Each run is taken whole, with its warm-up.
func (t *trial) limitCases() (cases []Case, _ error) {
	if err := t.flaw(t.falseCounts); err != nil {
		return nil, err
	}
	if t.kind == stepKind {
		return t.stepValues()
	}
	matched := t.kind == ""
	for _, run := range t.runs {
		if t.kind == "" {
			if value, known := run.Metrics[t.Figure]; known && !math.IsNaN(float64(value)) {
				c := Case{Change: compare.Alone(value), Share: 1}
				t.judgeValue(&c, t.coverage(run), 0)
				cases = append(cases, c)
			}
			continue
		}
		entries, coveredNs := t.entries(run)
		for _, e := range entries {
			if c := t.entryCase(run, e, float64(e.DurationNs)/coveredNs); !math.IsNaN(float64(c.Value)) {
				cases = append(cases, c)
			}
		}
		matched = matched || entries != nil
	}
	if !matched {
		return nil, t.noMatch()
	} else if cases == nil {
		return nil, cmp.Or(t.flaw(t.missingSamples), fmt.Errorf("nothing that it matches has a value of %s", t.Figure))
	}
	return cases, nil
}

// entries returns the kernels or the ranges of a run that the rule covers, and their time, which is not 0.
func (t *trial) entries(run *job.Run) (matched []*job.Entry, ns float64) {
	all := run.Entries(t.kind)
	for i := range all {
		if e := &all[i]; t.matches(e.Name, e.ShortName) || t.paired[e.Name] {
			matched, ns = append(matched, e), ns+float64(e.DurationNs)
		}
	}
	return matched, max(ns, 1)
}

func (t *trial) entryCase(run *job.Run, e *job.Entry, share float64) Case {
	c := Case{Name: e.Name, ShortName: cmp.Or(e.ShortName, e.Name), Grid: e.Grid, Share: share}
	c.Change = compare.Alone(analysis.Value(t.figure.Value(e)))
	if t.figure.Series == nil {
		t.judgeValue(&c, 1, 0)
		return c
	}
	measured := t.measuredShare(e)
	t.judgeValue(&c, min(t.coverage(run), measured), 2*e.Errors[t.Figure])
	if c.Doubt != "" && measured < compare.Throughout && t.missingCounts(run) == nil {
		c.Doubt = t.unmeasured(run, e)
	}
	if e.Has(job.Inseparable) {
		c.Holds, c.Inconclusive = false, c.Holds || c.Inconclusive
		if share >= leastShareInDoubt || c.Inconclusive {
			c.Doubt = "its counts cannot be separated from those of its neighbours: record with a shorter --interval"
		}
	}
	return c
}

// judgeValue decides a case whose figure is of some share of the time, and may be off by a margin. It holds only if
// it would whatever happened in the rest of the time.
func (t *trial) judgeValue(c *Case, coverage, margin float64) {
	value := float64(c.Value)
	least, most := value-margin, value+margin
	switch d := t.figure.Series; {
	case coverage >= compare.Throughout && (d == nil || !d.Amount):
	case coverage >= compare.Throughout:
		most /= min(coverage, 1)
	case d.User: // Nothing is known of how it depends on its counters.
		least, most = math.Inf(-1), math.Inf(1)
	case d.Amount:
		most = math.Inf(1)
	case d.HardwarePeak > 0:
		least, most = least*coverage, most*coverage+d.HardwarePeak*(1-coverage)
	default:
		least, most = least*coverage, math.Inf(1)
	}
	c.Holds = t.Holds(least) && t.Holds(most)
	c.Inconclusive = t.Holds(value) && !c.Holds
	switch {
	case c.Holds || !t.Holds(least) && !t.Holds(most) || !c.Inconclusive && c.Share < leastShareInDoubt:
	case coverage < compare.Throughout || margin == 0:
		c.Doubt = t.partlySampled(coverage)
	default:
		c.Doubt = fmt.Sprintf("its %s is within two standard errors of the limit: record for longer", t.Figure)
	}
}

func (t *trial) partlySampled(coverage float64) string {
	for _, run := range t.runs {
		if err := t.missingCounts(run); err != nil {
			return err.Error()
		}
	}
	return fmt.Sprintf("%s was sampled for only %s of the time", t.Figure, text.Percent(coverage))
}
