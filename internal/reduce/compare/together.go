package compare

import (
	"math"
	"slices"
)

// This file is about what many kernels say together: their total, and how much noise is usual among them.

// Separate runs are taken to differ by at least leastBetween of any figure, as a standard deviation, since clocks
// and temperatures do. Where kernels differ by more than mostBetween, that is taken for a change and not for noise.
const leastBetween, mostBetween = 0.005, 0.04

// allowBetween raises the least variance between runs, given that of one run a side as a share of the figure.
func (c *Change) allowBetween(variance float64) {
	runs := (1/float64(len(c.noise.before)) + 1/float64(len(c.noise.after))) / 2
	c.noise.between = max(c.noise.between, max(variance, square(leastBetween)*runs)*square(c.size))
}

// borrowNoise gives each pair the noise that the others show, and that its own calls cannot.
func (all *Changes) borrowNoise() {
	var whole, steady []*Change
	var calls []float64
	for i := range all.Pairs {
		p := &all.Pairs[i]
		whole, calls = append(whole, &p.Change), append(calls, p.calls)
		if p.Steady != nil {
			steady = append(steady, p.Steady)
		}
	}
	borrowNoise(whole, calls)
	borrowNoise(steady, calls)
}

// borrowNoise takes changes with the longest first, and the CallChange.calls of each. Most kernels of a program do
// not change, so the spread of their changes shows the noise between the runs. And a few calls may lie close
// together by chance, so they are taken to scatter at least as those of the usual kernel do.
func borrowNoise(changes []*Change, calls []float64) {
	const leastKernels, fewCalls = 8, 10
	var moves, variances, scatters, learned []float64
	for i, c := range changes[:min(len(changes), mostCandidates)] {
		if c.Change.Known() && c.size > 0 && c.noise.assumed == 0 {
			variance := c.noise.within / square(c.size)
			moves, variances = append(moves, float64(c.Change)), append(variances, variance)
			scatters = append(scatters, variance/calls[i])
			shown, _ := c.noise.learned()
			learned = append(learned, shown/square(c.size)-variance)
		}
	}
	var between, scatter float64
	if len(moves) >= leastKernels {
		between, scatter = min(square(spread(moves))-median(variances), square(mostBetween)), median(scatters)
		between = max(between, median(learned)) // Repeated runs show it too.
	}
	for i, c := range changes {
		c.allowBetween(between)
		if calls[i] > 2.0/fewCalls {
			c.noise.between += max(scatter*calls[i]*square(c.size)-c.noise.within-c.noise.assumed, 0)
		}
	}
}

// spread estimates a standard deviation, even if half of the values are far off. It is Rousseeuw and Croux's Qn.
func spread(values []float64) float64 {
	const forNormal = 2.22
	var distances []float64
	for i, v := range values {
		for _, w := range values[:i] {
			distances = append(distances, math.Abs(v-w))
		}
	}
	slices.Sort(distances)
	return forNormal * distances[len(distances)/4]
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// Select returns the changes of the kernels or ranges that are wanted. A pair is wanted if either side of it is.
func (all *Changes) Select(wanted func(Calls) bool) *Changes {
	unwanted := func(c Calls) bool { return !wanted(c) }
	return &Changes{
		Pairs: slices.DeleteFunc(slices.Clone(all.Pairs), func(p CallChange) bool {
			return !wanted(p.Calls) && !slices.ContainsFunc(p.Replaces, wanted) && !slices.ContainsFunc(p.With, wanted)
		}),
		Added:    slices.DeleteFunc(slices.Clone(all.Added), unwanted),
		Vanished: slices.DeleteFunc(slices.Clone(all.Vanished), unwanted),
		isTime:   all.isTime, OtherInputs: all.OtherInputs,
	}
}

// Together returns the change in the average call of all the pairs that have a value. If the figure is the mean
// time, what was added or has vanished counts too.
func (all *Changes) Together() Change {
	whole := all.together(func(p *CallChange) *Change { return &p.Change })
	if len(all.Pairs) > 0 && all.Pairs[0].Steady != nil {
		whole.Steady = new(all.together(func(p *CallChange) *Change { return p.Steady }))
	}
	return whole
}

func (all *Changes) together(of func(*CallChange) *Change) Change {
	pairs := slices.DeleteFunc(slices.Clone(all.Pairs), func(p CallChange) bool { return math.IsNaN(p.difference) })
	var weight, before, after float64
	var n noise
	for i := range pairs {
		c := of(&pairs[i])
		weight += pairs[i].weight
		n.before, n.after = longer(n.before, c.noise.before), longer(n.after, c.noise.after)
	}
	for i := range pairs {
		c, share := of(&pairs[i]), pairs[i].weight/weight
		before, after = before+share*float64(c.Baseline), after+share*float64(c.Value)
		n.add(&c.noise, share)
		addRuns(n.before, c.noise.before, share)
		addRuns(n.after, c.noise.after, share)
	}
	if all.isTime {
		before, after = before+TimeOf(all.Vanished)/weight, after+TimeOf(all.Added)/weight
	}
	c := newChange(before, after, n)
	c.allowBetween(0)
	return c
}

// longer returns a 0 for each item of the longer of two lists.
func longer(a, b []float64) []float64 { return make([]float64, max(len(a), len(b))) }

// addRuns adds a share of one figure to the sum of each run. If some runs lack the figure, its mean stands for all.
func addRuns(sums, values []float64, share float64) {
	for run := range sums {
		if len(values) == len(sums) {
			sums[run] += share * values[run]
		} else {
			sums[run] += share * mean(values)
		}
	}
}

// add adds the noise of another figure, times a factor. It leaves the figures of the runs to the caller.
func (n *noise) add(more *noise, factor float64) {
	n.within += more.within * square(factor)
	n.roughness += more.roughness * square(square(factor))
	n.assumed += more.assumed * square(factor)
	n.between += more.between * square(factor)
	if more.reach == nil {
		return
	}
	// A percentile errs to one side, so these errors do not cancel.
	others, own := n.reach, more.reach
	n.reach = func(z float64) float64 {
		if others == nil {
			return factor * own(z)
		}
		return others(z) + factor*own(z)
	}
}

// TimeOf returns the nanoseconds of some calls.
func TimeOf(all []Calls) (ns float64) {
	for _, c := range all {
		ns += float64(c.DurationNs)
	}
	return ns
}
