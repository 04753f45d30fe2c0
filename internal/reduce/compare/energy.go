package compare

import (
	"math"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// Energy names the joules that one GPU takes in a step.
const Energy = "energy"

// Joules returns the Energy of a mean step, or NaN if it is unknown.
func Joules(m steps.Mean) float64 {
	if m.Energy == nil {
		return math.NaN()
	}
	return *m.Energy
}

// compareEnergy compares the Energy of a kind of step, given the change in its time. That is the mean power times the
// mean time, so it has the noise of both.
func (c *Comparison) compareEnergy(old, now stepSide, time *Change) Change {
	joules := func(_ *steps.Pattern, m steps.Mean) float64 { return Joules(m) }
	n := noise{before: old.each(joules), after: now.each(joules)}
	n.add(&time.noise, mean(n.before)/time.size)
	for _, runs := range [][]*job.Run{c.Before.steady(), c.After.steady()} {
		power := figureOf(runs, analysis.FigureKey{Metric: "power"})
		n.assumed += square(mean(n.before) * power.margin / mean(power.rates) / deviations)
	}
	return newChange(mean(n.before), mean(n.after), n)
}
