package gate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// joules is the unit of a step's energy.
const joules = "J"

func (r *Rule) isStepEnergy() bool { return r.kind == stepKind && r.Figure == compare.Energy }

// checkStep refuses a figure that no step has, and a limit that does not suit the figure.
func (r *Rule) checkStep() error {
	known := append(compare.StepFigures(), compare.Energy)
	switch whole := r.callFigure() != nil; {
	case !slices.Contains(known, r.Figure):
		hint := ""
		if near := text.Nearest(r.Figure, known); near != "" {
			hint = fmt.Sprintf(" (did you mean %s?)", near)
		}
		return fmt.Errorf("a step has no figure %q%s; it has %s", r.Figure, hint, text.List(known))
	case r.isStepEnergy():
		return r.Check(&metrics.Metric{Name: r.Figure, Unit: joules})
	case r.Unit == job.UnitNanoseconds || r.Relative || r.Unit == job.UnitShare && !whole:
		return nil
	case whole:
		return r.needsTime()
	}
	return fmt.Errorf("%w, or a share of the step, as in 20%%", r.needsTime())
}

// isVerdict reports whether the rule is about the time of the kernels with one verdict, which rests on counters.
func (r *Rule) isVerdict() bool {
	at := slices.Index(steps.Parts, steps.Part(r.Figure))
	return r.kind == stepKind && at >= 0 && at < slices.Index(steps.Parts, steps.Unjudged)
}

// isPercentile reports whether the rule is about a percentile of the time of a call or a step.
func (r *Rule) isPercentile() bool { return r.callFigure() != nil && r.Figure != "time" }

// patterns returns those of a run that the rule covers. It fails if there are none, or they cannot bear the rule.
func (t *trial) patterns(run *job.Run) (matched []*steps.Pattern, _ error) {
	var names []string
	for _, p := range run.Steps {
		if p.Name != steps.WholeRun && t.names.MatchString(p.Name) {
			matched = append(matched, p)
		} else if p.Name != steps.WholeRun && !slices.Contains(names, p.Name) {
			names = append(names, p.Name)
		}
	}
	switch name := run.Captures[0].Name; {
	case len(run.Steps) == 0:
		return nil, fmt.Errorf("%s has no kernels to find steps in", name)
	case matched == nil && names == nil:
		return nil, fmt.Errorf("nothing repeats in %s, so it has no steps: choose ranges with --step", name)
	case matched == nil:
		return nil, fmt.Errorf("it matches no step of %s, which has %s", name, text.List(names))
	case t.isVerdict() && run.Filter.Narrows():
		return nil, errors.New("the kernels that --kernel and --range hide have no verdict: leave those flags out")
	}
	return matched, nil
}

// lackingSteps returns an error if the steps of a run do not have the rule's figure.
func (t *trial) lackingSteps(run *job.Run) error {
	matched, _ := t.patterns(run)
	for _, p := range matched {
		switch {
		case t.isPercentile() && p.Joined:
			return fmt.Errorf("%s is reduced, and has only the means of several steps, which give no %s: "+
				"test step:time, or keep the full capture", p.Capture, t.Figure)
		case t.isStepEnergy() && math.IsNaN(t.stepValue(p, t.Figure)):
			return fmt.Errorf("the energy of %q in %s is not known: that needs readings of power, which "+
				"steps of this kind fill", p.Name, p.Capture)
		}
	}
	return nil
}

// unjudged returns an error if kernels without a verdict take so much of a step that they might belong to the part.
func (t *trial) unjudged(run *job.Run) error {
	if !t.isVerdict() {
		return nil
	}
	matched, _ := t.patterns(run)
	for _, p := range matched {
		if share := float64(p.Budget[steps.Unjudged]) / float64(p.MeanNs); share >= leastShareInDoubt {
			return fmt.Errorf("kernels without a verdict take %s of a step of %s", text.Percent(share), p.Capture)
		}
	}
	return nil
}

// stepValues returns a case for each pattern of each run, for a rule whose limit is a value.
func (t *trial) stepValues() (cases []Case, _ error) {
	if err := t.flaw(t.lackingSteps); err != nil {
		return nil, err
	}
	for _, run := range t.runs {
		matched, err := t.patterns(run)
		if err != nil {
			return nil, err
		}
		for _, p := range matched {
			c := Case{Name: p.Name, ShortName: p.Name, Share: 1}
			c.Change = compare.Alone(analysis.Value(t.stepValue(p, t.Figure)))
			if g := run.GPUOf(p); g != nil && len(run.GPUs) > 1 {
				c.ShortName += " on " + g.Label
			}
			c.Holds = t.Holds(float64(c.Value))
			if t.isVerdict() { // The kernels without a verdict may belong to the part.
				c.Holds = c.Holds && t.Holds(float64(c.Value)+t.stepValue(p, string(steps.Unjudged)))
			}
			cases = append(cases, c)
		}
	}
	return cases, nil
}

func (t *trial) stepValue(p *steps.Pattern, figure string) float64 {
	mean, _ := compare.MeanStep(p, t.KeepWarmUp)
	switch ns := float64(compare.Sum(mean.Budget, compare.Parts(figure))); {
	case figure == compare.Energy:
		return compare.Joules(mean)
	case figure == "p50":
		return float64(p.P50Ns)
	case figure == "p99" && t.KeepWarmUp:
		return float64(p.P99Ns)
	case figure == "p99":
		return float64(p.SteadyP99Ns)
	case t.Unit == job.UnitShare:
		return ns / float64(max(mean.MeanNs, 1))
	default:
		return ns
	}
}

// stepChanges returns a case for each kind of step, for a relative rule.
func (t *trial) stepChanges() (cases []Case, _ error) {
	_, err := t.patterns(t.runs[0])
	if err = cmp.Or(err, t.flaw(t.lackingSteps)); err != nil {
		return nil, err
	}
	var covered float64
	for _, s := range t.comparison.Steps {
		if t.names.MatchString(s.Name) {
			// A part that is 0 on both sides has the zero Change.
			cases = append(cases, Case{Name: s.Name, ShortName: s.Name, Share: s.Share, Change: s.Figures[t.Figure]})
			covered += s.Share
		}
	}
	for i := range cases {
		cases[i].Share /= covered
		t.judge(&cases[i], compare.Chance*cases[i].Share)
	}
	for _, s := range t.comparison.NewSteps {
		if t.names.MatchString(s.Name) && s.Share >= leastShareInDoubt*covered {
			cases = append(cases, Case{
				Name: s.Name, ShortName: s.Name, Share: s.Share / (covered + s.Share), Change: compare.Unknown(),
				Doubt: "the baseline has no such steps; if they are cut differently there, choose them with --step",
			})
		}
	}
	return cases, nil
}
