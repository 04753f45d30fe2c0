package fit

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/rocspm/rocspm/internal/base/simd"
)

const (
	// ridgeShare is the variance of a sample's noise, over that of a rate of which nothing is known. It decides
	// how much evidence moves a rate away from the one that dividing by time gives.
	ridgeShare = 0.01
	// A counter is taken to be silent in the margins of gaps if its rate there is under quietShare of the kernels'.
	quietShare = 0.85
	// A counter is steady if the variance of its rate is under steadyShare of the mean's square.
	steadyShare = 1e-3
	// A solution takes at most workPerRow multiplications for each counter and sample, within these numbers of sweeps.
	workPerRow, leastSweeps, mostSweeps = 200, 20, 400
)

// solver has what the solutions for all counters have in common.
type solver struct {
	*equations
	// shaped is the normal matrix. flat is that of a simpler model, in which the body of a kernel stands for all its
	// sizes and parts, and one margin for both of a gap.
	shaped, flat *matrix
	// edges and inners are equations.edge and inner, added up over the groups.
	edges, inners totals
	ridge         float64
}

// solution is the rates of one counter, with a value for each column.
type solution struct {
	counter      int
	flat, shaped []float64
	// shifted has the mean rate of each kernel when the clocks are offsetErrorNs apart, at its first unit.
	shifted []float64
	// sums is the right-hand side of the equations.
	sums []float64
	// mean is the rate of all the kernels together.
	mean float64
	// silent says that the counter is held to count nothing in the margins of gaps.
	silent bool
	// sharp says that the samples show no ramp or drain, so that shaped is flat.
	sharp bool
}

func (e *equations) solver() *solver {
	columns := len(e.units) * parts
	s := &solver{
		equations: e, shaped: newMatrix(columns), flat: newMatrix(columns),
		edges: sumOver(&e.edge), inners: sumOver(&e.inner), ridge: ridgeShare * e.ns / max(e.rows, 1),
	}
	for _, p := range e.pairs {
		var sum [parts][parts]float64
		for g := range groups {
			for part := range parts {
				floats.Add(sum[part][:], p.products[g][part][:])
			}
		}
		for i := range int32(parts * parts) {
			high, low, value := p.high*parts+i/parts, p.low*parts+i%parts, sum[i/parts][i%parts]
			if s.add(high, low, value); p.high != p.low {
				s.add(low, high, value)
			}
		}
	}
	return s
}

func (s *solver) add(row, column int32, value float64) {
	s.shaped.add(row, column, value)
	s.flat.add(s.flatColumn(row), s.flatColumn(column), value)
}

// margin reports whether a column is one of a gap's margins.
func (m *Model) margin(column int) bool {
	return int32(column/parts) >= m.shortGap() && column%parts != body
}

// flatColumn returns the column that stands for another in the flat model.
func (m *Model) flatColumn(column int32) int32 {
	if m.margin(int(column)) {
		return m.shortGap()*parts + head
	}
	u := column / parts
	return (u-m.units[u].size)*parts + body
}

// sweeps returns how many a matrix may take.
func (s *solver) sweeps(m *matrix) int {
	return min(max(workPerRow*int(s.rows)/(m.items+1), leastSweeps), mostSweeps)
}

// variance returns the weighted sum of the squares of a counter's distances from its mean rate.
func (s *solver) variance(counter int) float64 {
	total := floats.Sum(s.column(s.edges.counts, counter))
	return max(s.squares[counter]-total*total/max(s.ns, 1), 0)
}

// column returns one counter's values, from a list that has all counters'.
func (s *solver) column(all []float64, counter int) []float64 {
	values := make([]float64, len(all)/s.width)
	for i := range values {
		values[i] = all[i*s.width+counter]
	}
	return values
}

// solveFlat fits the flat model for the counters from one up to another, of which there may be simd.FloatLanes.
func (s *solver) solveFlat(from, to int) []*solution {
	margin := s.flatColumn(s.shortGap() * parts)
	quiet := func(r *solution) bool {
		return !s.counters.list[r.counter].busy && s.variance(r.counter) > steadyShare*s.squares[r.counter]
	}
	var all, again []*solution
	for counter := from; counter < to; counter++ {
		r := s.dividedByTime(counter)
		if all = append(all, r); quiet(r) {
			r.flat[margin] = 0
		}
	}
	s.improveFlat(all)
	for _, r := range all {
		if r.silent = quiet(r) && r.flat[margin] < quietShare*r.mean; r.silent && r.flat[margin] > 0 {
			r.flat[margin], again = 0, append(again, r)
		}
	}
	s.improveFlat(again)
	for _, r := range all {
		s.spread(r.flat)
	}
	return all
}

// dividedByTime returns a solution whose flat rates are those that dividing by time gives.
func (s *solver) dividedByTime(counter int) *solution {
	r := &solution{counter: counter, sums: s.column(s.edges.counts, counter)}
	margin := s.flatColumn(s.shortGap() * parts)
	sums, ns := s.gather(r.sums), s.gather(s.edges.ns)
	r.mean = floats.Sum(sums[:margin]) / max(floats.Sum(ns[:margin]), 1)
	r.flat = slices.Repeat([]float64{r.mean}, len(r.sums))
	for column := range r.flat {
		if ns[column] > 0 {
			r.flat[column] = sums[column] / ns[column]
		}
	}
	return r
}

func (s *solver) improveFlat(all []*solution) {
	for i, rates := range s.improve(s.flat, all, s.gather) {
		all[i].flat = rates
	}
}

// solveShaped adds the shaped model's rates to some solutions. They begin at the flat one's.
func (s *solver) solveShaped(all []*solution) []*solution {
	for i, rates := range s.improve(s.shaped, all, slices.Clone) {
		all[i].shaped = rates
	}
	return all
}

// improve returns the best rates under a matrix for each of some solutions, from their flat ones. copySums returns a
// solution's sums in the matrix's columns.
func (s *solver) improve(m *matrix, all []*solution, copySums func([]float64) []float64) [][]float64 {
	var problems []problem
	for _, r := range all {
		left := copySums(r.sums)
		m.subtract(left, r.flat)
		problems = append(problems, problem{left, r.flat, s.pinned(r)})
	}
	rates := m.descend(problems, s.ridge, s.sweeps(m))
	for i, r := range all {
		floats.Add(rates[i], r.flat)
	}
	return rates
}

// chooseModel keeps the flat model's rates unless the shaped one explains more than its further unknowns would by
// chance.
func (s *solver) chooseModel(r *solution) {
	// Samples that are close in time or of one call share their noise, so the F statistic must be well above 1.
	const leastF = 4
	left, unknowns := s.unexplained(r, r.shaped), s.shaped.unknowns(r.shaped)
	chance := left / max(s.rows-unknowns, 1) * max(unknowns-s.flat.unknowns(r.flat), 1)
	if r.sharp = s.unexplained(r, r.flat)-left <= leastF*chance; r.sharp {
		r.shaped = r.flat
	}
}

// respond returns how far the residuals of each group move the rates of a solution. They are of all the counters.
func (s *solver) respond(r *solution, residuals *[groups][]float64) [groups][]float64 {
	m, problems := s.shaped, make([]problem, groups)
	for g, all := range residuals {
		if problems[g] = (problem{s.column(all, r.counter), r.shaped, s.pinned(r)}); r.sharp {
			m, problems[g].residual = s.flat, s.gather(problems[g].residual)
		}
	}
	shifts := m.descend(problems, s.ridge, s.sweeps(m)/8)
	for g := 0; r.sharp && g < groups; g++ {
		s.spread(shifts[g])
	}
	return [groups][]float64(shifts)
}

// gather returns, for each column of the flat model, the sum of the values of those that it stands for.
func (m *Model) gather(values []float64) []float64 {
	sums := simd.Zeros[float64](len(values))
	for column, value := range values {
		sums[m.flatColumn(int32(column))] += value
	}
	return sums
}

// spread gives every column the rate of the one that stands for it in the flat model, and returns the rates.
func (m *Model) spread(rates []float64) []float64 {
	for column := range rates {
		rates[column] = rates[m.flatColumn(int32(column))]
	}
	return rates
}

func (s *solver) pinned(r *solution) func(column int) bool {
	return func(column int) bool { return r.silent && s.margin(column) }
}

// unexplained returns the weighted sum of the squares that some rates of a solution leave in a counter's samples.
func (s *solver) unexplained(r *solution, rates []float64) float64 {
	left := slices.Clone(r.sums)
	s.shaped.subtract(left, rates)
	return max(s.squares[r.counter]-floats.Dot(rates, r.sums)-floats.Dot(rates, left), 0)
}
