package gate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// Noise may fail a rule in 5% of builds at most. A rule on one thing takes compare.Chance of that. A rule on many
// shares chanceOfEach among them by their time, which is a weighted Bonferroni correction, and gives chanceOfAll
// to their total. What is left of the 5% allows for noise that is not normal.
const chanceOfEach, chanceOfAll = 0.02, 0.01

// A case can fail a rule if it has leastShare of the time that the rule covers, or adds as much as one with that
// share would at the limit. The smaller ones count only in the total. A case that is too noisy to judge keeps the rule
// from passing only from the larger leastShareInDoubt, since among hundreds of kernels one always is.
const leastShare, leastShareInDoubt = 0.01, 0.05

// NotComparable begins the reason of a relative rule if the comparison has reasons of that name.
const NotComparable = "the runs are not comparable"

// changeCases returns the judged cases of a relative rule. There is at least one, unless it fails.
func (t *trial) changeCases() ([]Case, error) {
	if reasons := t.comparison.NotComparable; len(reasons) > 0 {
		return nil, errors.New(NotComparable + ". " + strings.TrimSuffix(strings.Join(reasons, " "), "."))
	}
	if err := t.flaw(t.falseCounts); err != nil {
		return nil, err
	}
	if t.kind == stepKind {
		return t.stepChanges()
	} else if t.kind != "" {
		return t.callChanges()
	}
	c := Case{Change: t.comparison.Metrics[t.Figure], Share: 1}
	if math.IsNaN(float64(c.Change.Change)) {
		return nil, t.noValueInBoth()
	}
	// The host and the run's phases do not blur what its kernels show.
	if kernels := t.comparison.Changes(job.KernelEvent, t.figure).Together(); kernels.Baseline != 0 {
		c.Steady = &kernels
	}
	t.judge(&c, compare.Chance)
	// A run that does the same work in less time has more of a total in each second.
	if c.Holds && c.PerSecond && c.Steady != nil && !t.Holds(float64(c.Steady.Change)) {
		c.Holds, c.Inconclusive = false, true
		c.Doubt = "the total can be compared only for each second, and that of the kernels' calls is within the limit"
	}
	return []Case{c}, nil
}

func (t *trial) noValueInBoth() error {
	return cmp.Or(t.flaw(t.missingSamples),
		fmt.Errorf("nothing that it matches has a value of %s in both runs", t.Figure))
}

// callChanges returns the cases of the kernels or the ranges that the rule covers, and that of their total.
func (t *trial) callChanges() (cases []Case, _ error) {
	every := t.comparison.Changes(t.kind, t.figure)
	all := every.Select(func(c compare.Calls) bool { return t.matches(c.Name, c.ShortName) })
	if len(all.Pairs)+len(all.Added)+len(all.Vanished) == 0 {
		return nil, t.noMatch()
	}
	var coveredNs, covered float64
	for i, p := range all.Pairs {
		for _, calls := range slices.Concat([]compare.Calls{p.Calls}, p.With, p.Replaces) {
			t.paired[calls.Name] = true
		}
		coveredNs, covered = coveredNs+timeOf(&all.Pairs[i]), covered+t.weightOf(&all.Pairs[i])
	}
	chance := chanceOfEach
	alone := len(all.Pairs)+len(all.Added)+len(all.Vanished) == 1
	if alone {
		chance = compare.Chance
	}
	valued := false
	for _, p := range all.Pairs {
		c := Case{Name: p.Name, ShortName: p.ShortName, Grid: p.Grid, Replaces: p.Replaces, Change: p.Change}
		c.Share = t.weightOf(&p) / covered
		if !math.IsNaN(float64(c.Change.Change)) {
			t.judge(&c, chance*c.Share)
			cases, valued = append(cases, c), true
		}
	}
	if !valued {
		return nil, t.noValueInBoth()
	}
	if !alone {
		total := t.together(all, coveredNs)
		// What has vanished counts as a gain, which it is not if its work has gone out of the rule's sight.
		least := leastShareInDoubt * coveredNs
		elsewhere := t.runs[0].Filter.Narrows() || compare.TimeOf(every.Added)-compare.TimeOf(all.Added) >= least
		if !total.Holds && elsewhere && compare.TimeOf(all.Vanished) >= least {
			total.Doubt = all.Vanished[0].ShortName + " has vanished, and its work may be done by what the rule " +
				"does not cover: widen the rule, and any --kernel or --range"
		}
		cases = append(cases, total)
	}
	if all.OtherInputs {
		doubtReplacements(cases, compare.TimeOf(all.Added)/coveredNs)
	}
	return cases, nil
}

// doubtReplacements withdraws the verdicts that rest on pairing different kernels. added is the time of the kernels
// without a pair, as a share of that of the cases.
func doubtReplacements(cases []Case, added float64) {
	const doubt = "the runs seem to have had inputs of other sizes, so what one has and the other lacks cannot be " +
		"compared: give both the same inputs, or name kernels that both have"
	unlike := added
	for _, c := range cases {
		if c.Replaces != nil {
			unlike += c.Share
		}
	}
	for i := range cases {
		if c := &cases[i]; c.Replaces != nil && (c.Holds || unlike >= leastShareInDoubt) ||
			c.Together && unlike >= leastShareInDoubt {
			c.Holds, c.BySteady, c.Inconclusive, c.Doubt = false, false, c.Holds || c.Inconclusive, doubt
		}
	}
}

// timeOf returns the nanoseconds of a pair's calls, at the slower side's pace.
func timeOf(p *compare.CallChange) float64 {
	return float64(max(p.DurationNs, p.DurationNs-p.AddedNs, 1))
}

// weightOf says how much a pair matters. For a metric that is its amount, since a long kernel may have next to none.
func (t *trial) weightOf(p *compare.CallChange) float64 {
	if t.figure.Series == nil {
		return timeOf(p)
	} else if amount := p.Amount(); amount > 0 {
		return amount
	}
	return math.SmallestNonzeroFloat32
}

// together returns the case of all that a rule covers. Many small changes show there, and so do new kernels.
func (t *trial) together(all *compare.Changes, coveredNs float64) Case {
	c := Case{ShortName: "all " + t.kind + "s", Together: true, New: all.Added, Share: 1, Change: all.Together()}
	if t.names.String() != "" {
		c.ShortName += " that match"
	}
	if len(all.Added)+len(all.Vanished) > 0 { // The typical call says nothing of those.
		c.Steady = nil
	}
	t.judge(&c, chanceOfAll)
	if share := compare.TimeOf(all.Added) / coveredNs; t.Figure != "time" && !c.Holds && share >= leastShareInDoubt {
		c.Doubt = fmt.Sprintf("%s is new, so the baseline has no %s for it", all.Added[0].ShortName, t.Figure)
	}
	return c
}

// tolerance is how far past the limit a change must lie for the gate to promise that it does not pass.
func (t *trial) tolerance() float64 {
	const least = 0.01
	return max(math.Abs(t.Limit), least)
}

// stake returns a case's share, or the share that a case would need in order to add as much at the limit.
func (t *trial) stake(c *Case) float64 {
	change := t.sign() * float64(c.Change.Change)
	// Share is of the larger of its two figures, and a change is of the baseline.
	if change > 0 && t.sign() > 0 {
		change = 1 - 1/(1+change)
	}
	return c.Share * max(1, change/t.tolerance())
}

func (t *trial) matters(c *Case) bool { return !t.Relative || t.stake(c) >= leastShare }

// judge decides a case, which noise may make hold with some chance.
func (t *trial) judge(c *Case, chance float64) {
	whole, steady := &c.Change, c.Steady
	past := t.Holds(float64(whole.Change))
	if !t.matters(c) {
		c.Negligible = past
		return
	}
	if t.Holds(0) { // The rule demands an improvement, so the run has to show it.
		if c.Holds = past; !past && !whole.Sure(chance) && c.Share >= leastShareInDoubt {
			c.Doubt = t.tooNoisy(whole)
		}
		return
	}
	steadyHolds := steady != nil && t.Holds(float64(steady.Change)) && steady.Sure(chance)
	switch {
	case past && whole.Sure(chance):
		c.Holds = true
	case steadyHolds && t.paced(whole):
		c.Doubt = "the change in the kernels is past the limit, and the wait for the host makes up for it, " +
			"perhaps by chance: " + t.cure(whole)
	case steadyHolds && (past || t.mayHide(whole)):
		c.Holds, c.BySteady = true, true
	case t.ruledOut(whole):
	case t.ofCalls() && steady != nil && t.ruledOut(steady) && t.slight(whole):
	case c.Share >= leastShareInDoubt || t.stake(c) >= 2*leastShareInDoubt:
		c.Doubt = t.tooNoisy(whole)
	}
	c.Inconclusive = past && !c.Holds
}

// chanceOfMiss is how often a change of twice the limit may be taken for a smaller one, given the noise.
const chanceOfMiss = 0.05

// ruledOut reports whether a change is surely under twice the limit. For one that is past the limit, that must hold
// in spite of the noise that could not be measured. So it must for the wait for the host, which is all such noise.
func (t *trial) ruledOut(c *compare.Change) bool {
	assumed := t.Holds(float64(c.Change)) || t.kind == stepKind && t.Figure == string(steps.HostWait)
	return t.Excess(c.Bound(t.sign(), chanceOfMiss, assumed)) < t.tolerance()
}

// mayHide reports whether noise may be all that keeps a figure within the limit, given that its steady part is surely
// past it. Stalls hide slower calls in that way, and a host that happened to be quick hides slower kernels. A step or a
// run is taken to follow its kernels, unless there is strong evidence that its waits make up for them.
func (t *trial) mayHide(whole *compare.Change) bool {
	const strong = 0.005
	if !t.ofCalls() {
		return t.Holds(whole.Bound(t.sign(), strong, t.hasLoneRun()))
	}
	return t.Excess(whole.Bound(t.sign(), chanceOfMiss, false)) > t.tolerance()/2
}

// hasLoneRun reports whether a side has only one run, whose host may have been unusually quick or slow.
func (t *trial) hasLoneRun() bool {
	return min(t.comparison.Before.Count, t.comparison.After.Count) == 1
}

// paced reports whether a figure of a step or a run has stayed just the same, as it does if the host sets the pace.
// With one run on a side, that may be a coincidence.
func (t *trial) paced(whole *compare.Change) bool {
	within := func(sign float64) bool { return math.Abs(whole.Bound(sign, compare.Chance, false)) < t.tolerance()/2 }
	return !t.ofCalls() && !t.isVerdict() && t.hasLoneRun() && within(1) && within(-1) && t.mayHide(whole)
}

// slight reports whether a noisy change needs no explanation, given that the typical call has not changed. A single
// call can move a percentile by any amount, so that has to be further off than chance usually takes it.
func (t *trial) slight(c *compare.Change) bool {
	const oneDeviation = 0.16
	return t.Excess(float64(c.Change)) < t.tolerance() || t.Figure != "time" && !c.Sure(oneDeviation)
}

func (t *trial) tooNoisy(c *compare.Change) string {
	change := text.TenthsPercent(float64(c.Change))
	if c.Change > 0 {
		change = "+" + change
	}
	if !c.Change.Known() {
		change = "from 0"
	}
	return fmt.Sprintf("the change in %s (%s) cannot be told from noise at this limit: %s", t.Figure, change, t.cure(c))
}

// cure says how to get a figure that can be judged.
func (t *trial) cure(c *compare.Change) string {
	cures := []string{"record for longer", "give more runs"}
	if !t.comparison.Repeated() {
		cures[1] = "give repeated runs with --repeats"
	}
	if t.kind == stepKind && t.callFigure() != nil {
		if c.Assumed() {
			cures = slices.Delete(cures, 0, 1)
		}
		cures = append(cures, "test step:gpu_time, which leaves out the wait for the host")
	}
	return strings.Join(cures, ", or ")
}
