package compare

import (
	"math"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// Chance is how often noise alone lies above a 95% interval, and also how often it lies below.
const Chance = 0.025

// deviations is how many standard deviations a 95% interval reaches to either side.
const deviations = 1.96

// Change is one figure on the two sides. With repeated runs, a side's figure is the mean over its runs.
type Change struct {
	Baseline analysis.Value `json:"baseline"`
	Value    analysis.Value `json:"value"`
	// Change is Value over Baseline, less 1.
	Change analysis.Value `json:"change"`
	// Uncertainty is how far Change may be off, at about 95%. It covers the scatter within each run and, if
	// there are repeated runs, that between them.
	Uncertainty analysis.Value `json:"uncertainty"`
	// Significant says that the two differ by more than the uncertainty. It is false if that is unknown.
	Significant bool `json:"significant"`
	// PerWork says that Change is of a total for as many calls of kernels, and PerSecond that it is of a total for
	// each second that was sampled.
	PerWork   bool `json:"per_work,omitempty"`
	PerSecond bool `json:"per_second,omitempty"`
	// Margin is Uncertainty in the unit of what was compared. It has a value even if the baseline is 0.
	Margin analysis.Value `json:"-"`
	// Steady is the change in a part of the figure that is less noisy than the whole, or nil:
	//   - for the time of a call, the typical call or, of a collective, the quickest calls;
	//   - for a step, all but the wait for the host;
	//   - for its gaps of dispatch, those that it would have if no launch were late;
	//   - for its part with one verdict, the time of the kernels that have that verdict in any run;
	//   - for a metric of the run, that of the kernels, which package gate sets.
	Steady *Change `json:"steady,omitempty"`

	// Change is difference over size.
	difference, size float64
	noise            noise
}

// newChange compares two figures.
func newChange(baseline, value float64, n noise) Change {
	c := Change{
		Baseline: analysis.Value(baseline), Value: analysis.Value(value),
		difference: value - baseline, size: math.Abs(baseline), noise: n,
	}
	c.settle()
	return c
}

// settle sets the exported fields that follow from the others.
func (c *Change) settle() {
	margin := c.noise.margin(Chance, c.noise.assumed)
	c.Margin, c.Uncertainty = analysis.Value(margin), analysis.Value(margin/c.size)
	c.Significant = math.Abs(c.difference) > margin
	if c.difference != 0 {
		c.Change = analysis.Value(c.difference / c.size)
	}
}

// exact compares two figures that have no noise.
func exact(baseline, value float64) Change { return newChange(baseline, value, noise{}) }

// Alone returns a figure that is compared with nothing.
func Alone(v analysis.Value) Change {
	return newChange(math.NaN(), float64(v), noise{within: math.NaN()})
}

// Unknown returns a figure that neither side has.
func Unknown() Change { return Alone(analysis.Value(math.NaN())) }

// Sure reports whether noise has less than some chance of making so large a difference. Unlike Significant, it
// also allows for the least that two runs are taken to differ by.
func (c *Change) Sure(chance float64) bool {
	return math.Abs(c.difference) > c.noise.margin(chance, c.noise.assumed+c.noise.between)
}

// Bound returns the most that Change may be but for some chance, or the least if sign is negative. With assumed, it
// also allows for the noise that could not be measured.
func (c *Change) Bound(sign, chance float64, assumed bool) float64 {
	var more float64
	if assumed {
		more = c.noise.assumed + c.noise.between
	}
	switch margin := c.noise.margin(chance, more); {
	case c.size == 0 && c.difference == 0:
		return 0
	case sign > 0 && c.difference < 0 && c.noise.reach != nil: // The doubt is about the baseline's percentile.
		return (c.size+c.difference)/max(c.size-margin, 0) - 1
	default:
		return (c.difference + sign*margin) / c.size
	}
}

// Assumed reports whether most of the uncertainty could not be measured, as with a kernel that ran once.
func (c *Change) Assumed() bool { return c.noise.assumed > c.noise.within }

// noise is what may make a figure differ between two sides that are alike. Its variances are those of the
// difference. The zero value is no noise.
type noise struct {
	// within is the variance that was measured within the runs. roughness is the sum, over its parts, of each
	// part's square over its degrees of freedom, as in the Welch-Satterthwaite equation.
	within, roughness float64
	// assumed stands in for a variance that is known to be there, but could not be measured.
	assumed float64
	// between is the least variance that separate runs are taken to add.
	between float64
	// before and after have the figure of each run. Where they scatter by more than the other fields explain,
	// the excess is the noise between runs.
	before, after []float64
	// reach is set for a percentile. It returns how far that may be off, at so many standard deviations.
	reach func(z float64) float64
}

func (n *noise) measure(variance, freedom float64) {
	n.within += variance
	n.roughness += variance * variance / freedom
}

// margin returns the difference that noise exceeds, in one direction, with some chance. more is a variance to add.
func (n *noise) margin(chance, more float64) float64 {
	variance, roughness := n.within+more, n.roughness
	if learned, freedom := n.learned(); learned > variance {
		// Only the part that the other variances leave unexplained rests on the few runs.
		excess := max(learned-n.within-n.assumed-n.between, 0)
		variance, roughness = learned, roughness+excess*excess/freedom
	}
	z := math.Sqrt2 * math.Erfcinv(2*chance)
	margin := math.Sqrt(variance) * student(z, variance*variance/roughness)
	if n.reach != nil {
		return math.Hypot(margin, n.reach(z))
	}
	return margin
}

// learned returns the variance of the difference as the repeated runs show it, or 0 if there are none.
func (n *noise) learned() (variance, freedom float64) {
	k, l := float64(len(n.before)), float64(len(n.after))
	if freedom = k + l - 2; freedom < 1 {
		return 0, 0
	}
	return (squares(n.before) + squares(n.after)) / freedom * (1/k + 1/l), freedom
}

// student returns the quantile of Student's t that matches the normal quantile z, by Wallace's approximation
// (1959). It errs on the large side: at 97.5% by 4% with two degrees of freedom, and by less with more.
func student(z, freedom float64) float64 {
	if !(freedom < 1e6) { // This includes the NaN of a variance that is 0.
		return z
	}
	z *= (8*freedom + 3) / (8*freedom + 1)
	return math.Sqrt(freedom * math.Expm1(z*z/freedom))
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v - values[0] // Equal values then give exactly that value.
	}
	if len(values) == 0 {
		return math.NaN()
	}
	return values[0] + sum/float64(len(values))
}

// squares returns the sum of the squares of the distances from the mean.
func squares(values []float64) (sum float64) {
	m := mean(values)
	for _, v := range values {
		sum += square(v - m)
	}
	return sum
}

func square(x float64) float64 { return x * x }
