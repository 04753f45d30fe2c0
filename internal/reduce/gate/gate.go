// Package gate tries the rules of report --fail-if on a run.
//
// A rule tests a figure of the whole run, of its steps, or of each kernel or range that its pattern matches. Its
// limit is a value (limit.go), or a change from a baseline (change.go). It has one of three outcomes. It fails if
// it surely holds, so that noise does not fail a build. It passes if the evidence is sound (evidence.go) and would
// have shown a change of twice the limit. Otherwise it is undecided, and says why. So is a rule that finds nothing
// to test, so that a renamed kernel does not pass unnoticed.
package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// Outcome is what became of a rule.
type Outcome string

// The outcomes.
const (
	Passed    Outcome = "passed"
	Failed    Outcome = "failed"
	Undecided Outcome = "undecided"
)

// Check is what became of a Rule.
type Check struct {
	Rule    string  `json:"rule"`
	Outcome Outcome `json:"outcome"`
	// Failed says that the rule holds in some case.
	Failed bool `json:"failed"`
	// Reason says why the rule is undecided.
	Reason string `json:"reason,omitempty"`
	// Cases has all that it was tried on: first those in which it holds, then the undecided, and then the nearest.
	Cases []Case `json:"cases"`

	// Series describes the figure. A time has the unit job.UnitNanoseconds.
	Series   analysis.Description `json:"-"`
	Relative bool                 `json:"-"`
	// Steady says what Change.Steady is in these cases. It is the beginning of a clause, which that change ends.
	Steady string `json:"-"`
}

// Case is the whole run, a pattern of steps, a kernel or a range under a rule. Unless that is relative, Change has
// only a Value.
type Case struct {
	Name      string `json:"name,omitempty"`
	ShortName string `json:"short_name,omitempty"`
	Grid      string `json:"grid,omitempty"`
	// Replaces is as in compare.CallChange.
	Replaces []compare.Calls `json:"replaces,omitempty"`
	// Together says that the case is the average call of all that the rule covers.
	Together bool `json:"together,omitempty"`
	// New lists, for that case, the kernels or ranges that have no counterpart in the baseline.
	New []compare.Calls `json:"new,omitempty"`
	// Share is its part of the time that the rule covers or, under a change in a metric, its part of that.
	Share float64 `json:"share"`
	compare.Change
	Holds bool `json:"holds"`
	// BySteady says that it holds on the evidence of Change.Steady.
	BySteady bool `json:"by_steady,omitempty"`
	// Inconclusive is a figure that is past the limit, but may be so by chance or for want of sound data.
	Inconclusive bool `json:"inconclusive"`
	// Negligible is a change that is past the limit, in a kernel or a range that takes too little time to matter.
	Negligible bool `json:"negligible,omitempty"`
	// Doubt says why the case keeps the rule from passing, although it does not hold. It is a clause.
	Doubt string `json:"doubt,omitempty"`
}

// trial is a rule that is being tried.
type trial struct {
	Rule
	figure job.Figure
	// runs has the run, and then its repeats.
	runs       []*job.Run
	comparison *compare.Comparison
	// paired has the names that a relative rule covers because they do the same work as one that it matches.
	paired map[string]bool
}

// Try tries the rule on a run. The comparison is needed only by a relative rule, and it brings any repeats of the
// run. If the rule is undecided, Try returns the reason as an error too.
func (r *Rule) Try(run *job.Run, comparison *compare.Comparison) (Check, error) {
	t := &trial{Rule: *r, runs: []*job.Run{run}, comparison: comparison, paired: map[string]bool{}}
	if comparison != nil {
		for _, repeat := range comparison.After.Runs[1:] {
			t.runs = append(t.runs, repeat.Whole)
		}
	}
	check := Check{Rule: r.Text, Outcome: Passed, Cases: []Case{}, Relative: r.Relative, Steady: r.steadyWords()}
	err := t.try(&check)
	if check.Failed {
		check.Outcome = Failed
	} else if err != nil {
		check.Outcome, check.Reason = Undecided, err.Error()
	}
	return check, err
}

// steadyWords returns Check.Steady.
func (r *Rule) steadyWords() string {
	switch {
	case r.ofCalls():
		return "a call without stalls or waits has changed by"
	case r.kind == "":
		return "that of its kernels has changed by"
	case r.callFigure() != nil:
		return "its time on the GPU alone changes the step by"
	case r.Figure == string(steps.DispatchGap):
		return "if no launch were late, it would have changed by"
	}
	return "the kernels that count under it in any run have changed by"
}

// try sets the cases of a check. It returns the reason if the rule is undecided.
func (t *trial) try(check *Check) error {
	if err := t.findFigure(); err != nil {
		return err
	}
	check.Series = analysis.Description{Name: t.Figure, Unit: t.figure.Unit}
	if d := t.figure.Series; d != nil {
		check.Series = *d
	} else if t.Unit == job.UnitShare && !t.Relative {
		check.Series.Unit, check.Series.Ratio = "", true
	}
	find := t.limitCases
	if t.Relative {
		find = t.changeCases
	}
	cases, err := find()
	partial := t.flaw(t.missingKernels, t.failure)
	if err != nil {
		return cmp.Or(partial, err) // That may be why there is nothing to test.
	}
	for i := range cases {
		if c := &cases[i]; c.Holds && partial != nil && t.kind != "" && t.restsOnEveryKernel(c) {
			c.Holds, c.BySteady, c.Inconclusive = false, false, true
		}
	}
	t.sort(cases)
	check.Cases, check.Failed = cases, cases[0].Holds
	switch first := &cases[0]; {
	case first.Holds:
		return nil
	case partial != nil:
		return partial
	case first.Doubt != "" && first.ShortName != "" && first.ShortName != stepKind:
		return fmt.Errorf("%s: %s", first.ShortName, first.Doubt)
	case first.Doubt != "":
		return errors.New(first.Doubt)
	}
	return cmp.Or(t.unfinished(), t.flaw(t.missingSamples, t.unjudged))
}

// restsOnEveryKernel reports whether kernels that are missing from a run could make a case hold.
func (t *trial) restsOnEveryKernel(c *Case) bool {
	if d := t.figure.Series; d != nil { // They may move a rate either way, but can only add to a total.
		return !d.Amount || t.Relative || t.sign() < 0
	}
	return t.kind == stepKind || c.Together || c.Replaces != nil
}

// sort puts cases in the order of Check.Cases.
func (t *trial) sort(cases []Case) {
	rank := func(c *Case) int {
		return slices.Index([]bool{c.Holds, c.Doubt != "", c.Inconclusive, t.matters(c), true}, true)
	}
	excess := func(c *Case) float64 {
		if t.Relative && (c.Holds || c.Doubt != "") { // What costs most comes first.
			return c.Share * t.sign() * float64(c.Change.Change)
		} else if t.Relative {
			return t.Excess(float64(c.Change.Change))
		}
		return t.Excess(float64(c.Value))
	}
	slices.SortStableFunc(cases, func(a, b Case) int {
		if order := cmp.Compare(rank(&a), rank(&b)); order != 0 || a.Together == b.Together {
			return cmp.Or(order, cmp.Compare(excess(&b), excess(&a)))
		} else if a.Together { // One kernel says more than their total.
			return 1
		}
		return -1
	})
}

func (t *trial) findFigure() error {
	if t.kind == stepKind { // ParseRule has checked the figure and its limit.
		if t.figure.Unit = job.UnitNanoseconds; t.isStepEnergy() {
			t.figure.Unit = joules
		}
		return nil
	}
	all := slices.Clone(job.Figures)
	for i := range t.runs[0].Series {
		all = append(all, job.SeriesFigure(&t.runs[0].Series[i]))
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

// matches reports whether the rule's pattern matches a full name or a short one.
func (t *trial) matches(name, short string) bool {
	return t.names.MatchString(name) || short != "" && t.names.MatchString(short)
}

func (t *trial) noMatch() error {
	c := t.runs[0].Captures[0]
	if c.Header.Reduced() && (c.From != 0 || c.To != 0) && len(t.runs[0].Entries(t.kind)) == 0 {
		return fmt.Errorf("%s is reduced, so it has its %ss only for the whole recording: "+
			"test its steps, or leave out --from and --to", c.Name, t.kind)
	}
	return fmt.Errorf("it matches no %s of the %d in this report", t.kind, len(t.runs[0].Entries(t.kind)))
}

// sign is 1 for a rule that holds above its limit, and -1 for one that holds below.
func (t *trial) sign() float64 {
	if t.Operator[0] == '<' {
		return -1
	}
	return 1
}
