package fit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/base/simd"
)

// An Estimate's error is made of independent Terms: the noise of each group, the choice of model, and the offset
// between the clocks. Reduced captures store a value for each, so their number cannot change.
const (
	modelTerm = groups + iota
	offsetTerm
	Terms
)

const (
	// A kernel that lasts more than longRows samples gets under 1% of its counts from its neighbours, and does not
	// count as fitted. One that lasts fewer than shortRows gets a large part of them so.
	longRows, shortRows = 32, 2
	// leastGroups is how many groups must have sampled a kernel for it to have a standard error.
	leastGroups = 4
	// A kernel counts as fitted if its relative error is under worstError, and the samples that tell it from its
	// closest neighbour outweigh the ridge leastEvidence times.
	worstError, leastEvidence = 0.25, 10
	// modelShare of the distance between the shaped model's answer and the flat one's is taken for the former's error.
	modelShare = 1.0 / 3
	// floorShare of the kernels' mean rate is added to every rate, so that counts that nothing explains are
	// divided by time.
	floorShare = 1e-4
)

// Estimate is how well the fit knows a kernel.
type Estimate struct {
	// Fitted says that the kernel is short enough to need rates of its own, and that the samples determine them.
	Fitted bool
	// Influence has, for each of the Terms in turn, how far it moves the kernel's mean rates. Those are counts for each
	// nanosecond, in the order of a stream's sums. The squares add up to the variance. It is nil if too few groups
	// have samples.
	Influence []float64
	// Inseparable names the neighbours that a short kernel could not be told apart from.
	Inseparable []string
}

// Rates is the solution of one stream's equations. It is safe for concurrent use.
type Rates struct {
	model    *Model
	counters *Counters
	// weights has, for each column, the rate of each counter and then a 1 for time, repeated to fill a vector.
	weights []float64
	// peaks has, in the same order, the rate that handing out may not pass.
	peaks []float64
	// columns is Counters.of.
	columns   simd.Columns
	estimates []Estimate
}

// Of returns the estimate for one of the model's kernels. Several kernels may have the same.
func (r *Rates) Of(kernel int32) *Estimate { return &r.estimates[r.model.unitOf[kernel]] }

// Useful reports whether any kernel is fitted. If none is, dividing by time does as well.
func (r *Rates) Useful() bool {
	return slices.ContainsFunc(r.estimates, func(e Estimate) bool { return e.Fitted })
}

// Solve returns the rates that explain all the samples that were added.
func (survey *Survey) Solve() *Rates {
	_ = survey.pipe.Close() // No job can fail.
	e := survey.exact
	var solvers [2]*solver
	fits := [...]*equations{e, survey.shifted}
	ordered.Do(len(fits), survey.cores, func(i int) { solvers[i] = fits[i].solver() })
	s, columns := solvers[0], len(e.units)*parts
	width := (e.width/simd.FloatLanes + 1) * simd.FloatLanes
	r := &Rates{
		model: e.Model, counters: e.counters, weights: slices.Repeat([]float64{1}, columns*width),
		peaks: slices.Repeat([]float64{math.Inf(1)}, width), columns: simd.NewColumns(e.counters.of, width),
		estimates: make([]Estimate, len(e.units)),
	}
	solutions := survey.solveAll(solvers)
	for i, c := range e.counters.list {
		for column, rate := range solutions[i].shaped {
			r.weights[column*width+i] = rate + floorShare*solutions[i].mean + 1e-30
		}
		if !c.hard {
			c.peak = max(c.peak, e.highest[i])
		}
		r.peaks[i] = c.peak
	}
	noise := s.noise(solutions, survey.cores)
	for u := range e.rest() {
		r.estimates[u] = s.estimate(u, solutions, noise)
	}
	return r
}

// solveAll returns a solution for each counter, given the solvers of the exact fit and of the shifted one.
func (survey *Survey) solveAll(solvers [2]*solver) []*solution {
	width := survey.exact.width
	solutions, shifted := make([]*solution, width), make([][]float64, width)
	ordered.Do(2*((width+simd.FloatLanes-1)/simd.FloatLanes), survey.cores, func(job int) {
		s, from := solvers[job%2], job/2*simd.FloatLanes
		for _, r := range s.solveShaped(s.solveFlat(from, min(from+simd.FloatLanes, width))) {
			if s.equations == survey.exact {
				s.chooseModel(r)
				solutions[r.counter] = r
				continue
			}
			for u := range s.rest() {
				shifted[r.counter] = append(shifted[r.counter], s.meanRate(u, r.counter, r))
			}
		}
	})
	for i, r := range solutions {
		r.shifted = shifted[i]
	}
	return solutions
}

// noise returns, for each counter and group, how far the group's residuals move the rates.
func (s *solver) noise(solutions []*solution, cores int) [][groups][]float64 {
	shifts, rates := make([][groups][]float64, s.width), make([]float64, len(s.edges.counts))
	for i, r := range solutions {
		for column, rate := range r.shaped {
			rates[column*s.width+i] = rate
		}
	}
	var left [groups][]float64
	mean := make([]float64, len(rates))
	ordered.Do(groups, cores, func(g int) { left[g] = s.residuals(g, rates) })
	for g := range groups {
		floats.AddScaled(mean, 1.0/groups, left[g])
	}
	for g := range groups {
		// What all groups leave is the pull of the bounds and of the ridge, and is no noise.
		floats.Sub(left[g], mean)
	}
	ordered.Do(s.width, cores, func(i int) { shifts[i] = s.respond(solutions[i], &left) })
	return shifts
}

// residuals returns what the rates of all counters leave of one group's right-hand side.
func (s *solver) residuals(group int, rates []float64) []float64 {
	left := slices.Clone(s.edge[group].counts)
	for _, p := range s.pairs {
		for i := range int32(parts * parts) {
			high, low, value := p.high*parts+i/parts, p.low*parts+i%parts, p.products[group][i/parts][i%parts]
			if value == 0 {
				continue
			}
			simd.AddScaled(s.of(left, high), s.of(rates, low), -value)
			if p.high != p.low {
				simd.AddScaled(s.of(left, low), s.of(rates, high), -value)
			}
		}
	}
	return left
}

func (s *solver) estimate(u int32, solutions []*solution, noise [][groups][]float64) (e Estimate) {
	if s.units[u].size > 0 {
		return e
	}
	present := 0.0
	for g := range groups {
		if floats.Sum(s.span(s.edge[g].ns, u, parts)) > 0 {
			present++
		}
	}
	calls := s.units[u].calls
	if present < leastGroups || calls < leastGroups {
		return e
	}
	ns, callNs := s.sampledNs(u), float64(s.units[u].durationNs)/float64(calls)
	terms, variances, counters := make([][Terms]float64, s.width), 0.0, 0.0
	for i, r := range solutions {
		terms[i] = s.terms(u, i, r, &noise[i], math.Sqrt(present/(present-1)))
		// A counter that the kernel hardly counts is judged against the mean rate of all kernels.
		if scale := max(s.byTime(u, i), r.mean); scale > 0 {
			variances += floats.Dot(terms[i][:groups], terms[i][:groups]) / (scale * scale)
			counters++
		}
	}
	e.Influence = s.influence(terms)
	rows := callNs * s.rows / s.ns
	// Only some of the samples are in the equations, so half as many sampled calls are enough.
	if rows > longRows || calls < leastCalls || ns < leastCalls/2*callNs {
		return e
	}
	closest, evidence := s.closest(u)
	separable := evidence > leastEvidence*s.ridge
	e.Fitted = separable && variances < worstError*worstError*max(counters, 1)
	if !separable {
		e.Influence = nil
	}
	if !e.Fitted && rows < shortRows && closest != noUnit {
		e.Inseparable = []string{s.units[closest].name}
	}
	return e
}

// sampledNs returns the time of a unit in the samples that were added.
func (s *solver) sampledNs(u int32) float64 {
	return floats.Sum(s.span(s.edges.ns, u, parts)) + floats.Sum(s.span(s.inners.ns, u, 1))
}

// span returns the items of all the sizes of a kernel, given its first unit, in a list that has so many for each unit.
func (m *Model) span(all []float64, u int32, each int) []float64 {
	return all[int(u)*each:][:(len(m.units[u].cutsNs)+1)*each]
}

// total returns what a kernel counted of one counter, by totals that have so many times for each unit.
func (s *solver) total(t *totals, u int32, each, counter int) (sum float64) {
	counts := s.span(t.counts, u, each*s.width)
	for i := counter; i < len(counts); i += s.width {
		sum += counts[i]
	}
	return sum
}

// byTime returns the rate of a counter that dividing by time gives a unit.
func (s *solver) byTime(u int32, counter int) float64 {
	return (s.total(&s.edges, u, parts, counter) + s.total(&s.inners, u, 1, counter)) / s.sampledNs(u)
}

// meanRate returns the rate of a counter that a solution gives a kernel, over all its sampled time.
func (s *solver) meanRate(u int32, counter int, r *solution) float64 {
	count := floats.Dot(s.span(s.edges.ns, u, parts), s.span(r.shaped, u, parts)) + s.total(&s.inners, u, 1, counter)
	return count / max(s.sampledNs(u), 1)
}

// terms returns those of the error in a kernel's mean rate of one counter. The noise is multiplied by scale.
func (s *solver) terms(u int32, counter int, r *solution, noise *[groups][]float64, scale float64) (t [Terms]float64) {
	ns, partNs := s.sampledNs(u), s.span(s.edges.ns, u, parts)
	mean := func(rates []float64) float64 { return floats.Dot(partNs, s.span(rates, u, parts)) / ns }
	innerNs := func(t *totals) float64 { return floats.Sum(s.span(t.ns, u, 1)) }
	innerRate := s.total(&s.inners, u, 1, counter) / max(innerNs(&s.inners), 1)
	for g := range groups {
		inner := s.total(&s.inner[g], u, 1, counter) - innerRate*innerNs(&s.inner[g])
		t[g] = scale * (mean(noise[g]) + inner/ns)
	}
	t[modelTerm] = modelShare * (mean(r.flat) - mean(r.shaped))
	if !r.sharp { // An offset would have made kernels with sharp ends seem to ramp or drain.
		t[offsetTerm] = r.shifted[u] - s.meanRate(u, counter, r)
	}
	return t
}

// influence lays the terms of each counter out as Estimate.Influence.
func (s *solver) influence(terms [][Terms]float64) []float64 {
	width := len(s.counters.of)
	influence := make([]float64, Terms*width)
	for sum, counter := range s.counters.of {
		if counter == s.width {
			continue
		}
		// A counter that is fitted in nanoseconds has a count as well, which moves in proportion.
		scale := s.all[sum] / max(s.all[s.counters.list[counter].sum], 1)
		for term, shift := range terms[counter] {
			influence[term*width+sum] = scale * shift
		}
	}
	return influence
}

const noUnit = -1

// closest returns the unit whose time in the samples is most nearly in proportion to that of another, and how much of
// the other's item on the diagonal is left when that is accounted for.
func (s *solver) closest(u int32) (closest int32, evidence float64) {
	own, products := u*parts+body, map[int32]float64{}
	for _, it := range s.flat.others[own] {
		products[it.Column] += it.Value
	}
	closest, evidence = noUnit, s.flat.diagonal[own]
	for _, it := range s.flat.others[own] {
		left := s.flat.diagonal[own] - products[it.Column]*products[it.Column]/s.flat.diagonal[it.Column]
		if it.Column/parts < s.shortGap() && left < evidence {
			closest, evidence = it.Column/parts, left
		}
	}
	return closest, evidence
}
