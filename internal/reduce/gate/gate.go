// Package gate tries the rules of report --fail-if on a run.
//
// A rule tests a figure of the whole run, or of each kernel or range that its pattern matches. Its limit is
// a value, or a change from a baseline. A change that is past the limit counts only if it is also larger
// than its uncertainty, so that noise does not fail a build. A rule that finds nothing to test is an error,
// so that a renamed kernel does not pass unnoticed.
package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// Check is what became of a Rule.
type Check struct {
	Rule string `json:"rule"`
	// Failed says that the rule holds in some case.
	Failed bool `json:"failed"`
	// Cases has all that it was tried on: first those in which it holds, and then the nearest.
	Cases []Case `json:"cases"`

	// Series describes the figure. A time has the unit job.UnitNanoseconds.
	Series   analysis.Description `json:"-"`
	Relative bool                 `json:"-"`
}

// Case is the whole run, a kernel or a range under a rule. Unless that is relative, Change has only a Value.
type Case struct {
	Name      string `json:"name,omitempty"`
	ShortName string `json:"short_name,omitempty"`
	Grid      string `json:"grid,omitempty"`
	compare.Change
	Holds bool `json:"holds"`
	// Inconclusive is a change that is past the limit, but no larger than its uncertainty.
	Inconclusive bool `json:"inconclusive"`
}

// trial is a rule that is being tried.
type trial struct {
	Rule
	figure   job.Figure
	run      *job.Run
	baseline *compare.Comparison
}

// Try tries the rule on a run. The comparison is needed only by a relative rule. Try fails if the rule has
// nothing to be tried on.
func (r *Rule) Try(run *job.Run, baseline *compare.Comparison) (Check, error) {
	rule := &trial{Rule: *r, run: run, baseline: baseline}
	if err := rule.findFigure(); err != nil {
		return Check{}, err
	}
	cases, err := rule.cases()
	if err != nil {
		return Check{}, err
	}
	tested := func(c Case) float64 {
		if rule.Relative {
			return float64(c.Change.Change)
		}
		return float64(c.Value)
	}
	cases = slices.DeleteFunc(cases, func(c Case) bool { return math.IsNaN(tested(c)) })
	if len(cases) == 0 && rule.Relative {
		return Check{}, fmt.Errorf("nothing that it matches has a value of %s in both runs", rule.Figure)
	} else if len(cases) == 0 {
		return Check{}, fmt.Errorf("nothing that it matches has a value of %s, for want of samples", rule.Figure)
	}
	var holding, others []Case
	slices.SortStableFunc(cases, func(a, b Case) int {
		return cmp.Compare(rule.Excess(tested(b)), rule.Excess(tested(a)))
	})
	for _, c := range cases {
		past := rule.Holds(tested(c))
		c.Inconclusive = past && rule.Relative && !c.Significant && !rule.Holds(0)
		c.Holds = past && !c.Inconclusive
		if c.Holds {
			holding = append(holding, c)
		} else {
			others = append(others, c)
		}
	}
	check := Check{Rule: r.Text, Failed: holding != nil, Cases: append(holding, others...), Relative: r.Relative}
	check.Series = analysis.Description{Name: r.Figure, Unit: rule.figure.Unit}
	if d := rule.figure.Series; d != nil {
		check.Series = *d
	}
	return check, nil
}

func (t *trial) findFigure() error {
	all := slices.Clone(job.Figures)
	for i := range t.run.Series {
		all = append(all, job.SeriesFigure(&t.run.Series[i]))
	}
	var known []string
	for _, f := range all {
		if f.RuleName == t.Figure {
			t.figure = f
			return t.checkLimit()
		} else if f.RuleName != "" {
			known = append(known, f.RuleName)
		}
	}
	return job.UnknownFigure(t.Figure, known)
}

func (t *trial) checkLimit() error {
	d := t.figure.Series
	if d == nil { // ParseRule has checked the limit of a time.
		return nil
	}
	err := t.Check(&metrics.Metric{Name: d.Name, Unit: d.Unit, Ratio: d.Ratio, User: d.User})
	if err != nil && !d.Ratio {
		return fmt.Errorf("%w; for a change from the baseline, write a signed percentage such as -5%%", err)
	}
	return err
}

func (t *trial) cases() (cases []Case, _ error) {
	switch {
	case t.kind == "" && t.Relative:
		return []Case{{Change: t.baseline.Metrics[t.Figure]}}, nil
	case t.kind == "":
		return []Case{{Change: compare.Alone(t.run.Metrics[t.Figure])}}, nil
	}
	matched, entries := map[string]bool{}, t.run.Entries(t.kind)
	for i := range entries {
		if e := &entries[i]; t.names.MatchString(e.Name) || e.ShortName != "" && t.names.MatchString(e.ShortName) {
			matched[e.Name] = true
			cases = append(cases, t.entryCase(e))
		}
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("it matches no %s of the %d in this report", t.kind, len(entries))
	}
	if !t.Relative || t.Figure != "time" {
		return cases, nil
	}
	cases = nil // A change in time is tested at each grid.
	for _, c := range t.baseline.Calls {
		if c.Kind == t.kind && matched[c.Name] {
			cases = append(cases, Case{Name: c.Name, ShortName: c.ShortName, Grid: c.Grid, Change: c.Change})
		}
	}
	return cases, nil
}

func (t *trial) entryCase(e *job.Entry) Case {
	c := Case{Name: e.Name, ShortName: cmp.Or(e.ShortName, e.Name), Grid: e.Grid}
	c.Change = compare.Alone(analysis.Value(t.figure.Value(e)))
	if !t.Relative {
		return c
	}
	before := t.baseline.Run.Entries(t.kind)
	i := slices.IndexFunc(before, func(b job.Entry) bool { return b.Name == e.Name && b.Grid == e.Grid })
	if i < 0 {
		return c
	}
	old, now := t.estimate(&before[i]), t.estimate(e)
	c.Change = compare.NewChange(analysis.Value(old.Mean), analysis.Value(now.Mean), math.Hypot(old.Margin, now.Margin))
	return c
}

// estimate returns an entry's figure for a comparison, with a margin of NaN if that is unknown. A total is
// shared among the calls that were sampled.
func (t *trial) estimate(e *job.Entry) analysis.Estimate {
	d := t.figure.Series
	if d == nil {
		return analysis.Estimate{Mean: t.figure.Value(e), Margin: math.NaN()}
	}
	calls := 1.0
	if d.Amount {
		calls = float64(e.Calls) * float64(e.SampledNs) / float64(e.BusyNs)
	}
	return analysis.Estimate{Mean: t.figure.Value(e) / calls, Margin: 2 * e.Errors.Get(d.Name) / calls}
}
