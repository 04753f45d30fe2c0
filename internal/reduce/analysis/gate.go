package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Check is what became of a Rule.
type Check struct {
	Rule   string `json:"rule"`
	Failed bool   `json:"failed"` // it holds in some case
	Cases  []Case `json:"cases"`  // all that it was tried on: those where it holds first, then the nearest

	Series   Description `json:"-"` // of the figure; a time has the unit "ns"
	Relative bool        `json:"-"`
}

// Case is the whole run, a kernel or a range under a rule. Unless that is relative, Change has only a Value.
type Case struct {
	Name      string `json:"name,omitempty"`
	ShortName string `json:"short_name,omitempty"`
	Grid      string `json:"grid,omitempty"`
	Change
	Holds bool `json:"holds"`
	// Inconclusive is a change that is past the limit, but no larger than its uncertainty.
	Inconclusive bool `json:"inconclusive"`
}

// Check tries a rule, and adds the outcome to r.Checks. It fails if the rule has nothing to be tried on.
func (r *Report) Check(rule Rule) error {
	d, err := r.ruleSeries(&rule)
	if err != nil {
		return err
	}
	cases, err := r.cases(&rule, &d)
	if err != nil {
		return err
	}
	tested := func(c Case) Value {
		if rule.relative {
			return c.Change.Change
		}
		return c.Value
	}
	cases = slices.DeleteFunc(cases, func(c Case) bool { return math.IsNaN(float64(tested(c))) })
	if len(cases) == 0 && rule.relative {
		return fmt.Errorf("nothing that it matches has a value of %s in both runs", rule.figure)
	} else if len(cases) == 0 {
		return fmt.Errorf("nothing that it matches has a value of %s, for want of samples", rule.figure)
	}
	var holding, others []Case
	slices.SortStableFunc(cases, func(a, b Case) int {
		return cmp.Compare(rule.excess(tested(b)), rule.excess(tested(a)))
	})
	for _, c := range cases {
		past := rule.holds(tested(c))
		c.Inconclusive = past && rule.relative && !c.Significant && !rule.holds(0)
		c.Holds = past && !c.Inconclusive
		if c.Holds {
			holding = append(holding, c)
		} else {
			others = append(others, c)
		}
	}
	r.Checks = append(r.Checks, Check{
		Rule: rule.Text, Failed: holding != nil, Cases: append(holding, others...), Series: d, Relative: rule.relative,
	})
	return nil
}

func (r *Report) ruleSeries(rule *Rule) (Description, error) {
	if rule.ofCalls() {
		return Description{Name: rule.figure, Unit: "ns"}, nil
	}
	known := slices.Clone(callFigures)
	for _, d := range r.Series {
		if d.Counter {
			continue
		}
		if d.Name == rule.figure {
			return d, rule.suits(&d)
		}
		known = append(known, d.Name)
	}
	return Description{}, UnknownFigure(rule.figure, known)
}

// UnknownFigure words the error for a name that is none of those known.
func UnknownFigure(name string, known []string) error {
	hint := ""
	if near := text.Nearest(name, known); near != "" {
		hint = fmt.Sprintf(" (did you mean %s?)", near)
	}
	return fmt.Errorf("this recording has no figure %q%s; it has %s", name, hint, strings.Join(known, ", "))
}

// alone is a figure that is compared with nothing.
func alone(v Value) Change { return change(Value(math.NaN()), v, math.NaN()) }

func (r *Report) events(kind string) []kernels.Entry {
	if kind == KernelEvent {
		return r.Kernels
	}
	return r.Ranges
}

func (r *Report) cases(rule *Rule, d *Description) (cases []Case, _ error) {
	switch {
	case rule.kind == "" && rule.relative:
		return []Case{{Change: r.Baseline.Metrics[d.Name]}}, nil
	case rule.kind == "":
		return []Case{{Change: alone(r.Metrics[d.Name])}}, nil
	}
	matched := map[string]bool{}
	for _, e := range r.events(rule.kind) {
		if rule.names.MatchString(e.Name) || e.ShortName != "" && rule.names.MatchString(e.ShortName) {
			matched[e.Name] = true
			cases = append(cases, r.entryCase(rule, d, &e))
		}
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("it matches no %s of the %d in this report", rule.kind, len(r.events(rule.kind)))
	}
	if !rule.relative || rule.figure != "time" {
		return cases, nil
	}
	cases = nil // times compare at each grid
	for _, c := range r.Baseline.Calls {
		if c.Kind == rule.kind && matched[c.Name] {
			cases = append(cases, Case{Name: c.Name, ShortName: c.ShortName, Grid: c.Grid, Change: c.Change})
		}
	}
	return cases, nil
}

func (r *Report) entryCase(rule *Rule, d *Description, e *kernels.Entry) Case {
	now := entryFigure(e, d.Name)
	c := Case{Name: e.Name, ShortName: cmp.Or(e.ShortName, e.Name), Grid: e.Grid, Change: alone(Value(now.mean))}
	if !rule.relative {
		return c
	}
	before := r.Baseline.report.events(rule.kind)
	i := slices.IndexFunc(before, func(b kernels.Entry) bool { return b.Name == e.Name && b.Grid == e.Grid })
	if i < 0 {
		return c
	}
	old := entryFigure(&before[i], d.Name)
	if d.Amount {
		old, now = old.forOneCall(&before[i]), now.forOneCall(e)
	}
	c.Change = change(Value(old.mean), Value(now.mean), math.Hypot(old.margin, now.margin))
	return c
}

// entryFigure returns a metric or a time. Its margin is NaN if it is unknown.
func entryFigure(e *kernels.Entry, name string) estimate {
	unknown := math.NaN()
	switch name {
	case "time":
		return estimate{mean: float64(e.DurationNs) / float64(e.Calls), margin: unknown}
	case "p50":
		return estimate{mean: float64(e.P50Ns), margin: unknown}
	case "p99":
		return estimate{mean: float64(e.P99Ns), margin: unknown}
	}
	return estimate{mean: e.Metrics.Get(name), margin: 2 * e.Errors.Get(name)}
}

// forOneCall shares a total among the calls that were sampled.
func (e estimate) forOneCall(of *kernels.Entry) estimate {
	calls := float64(of.Calls) * float64(of.SampledNs) / float64(of.BusyNs)
	return estimate{mean: e.mean / calls, margin: e.margin / calls}
}
