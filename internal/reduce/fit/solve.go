package fit

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture/metrics"
)

const (
	// ridge pulls each rate towards the one that dividing by time gives, just enough that the equations
	// always have a solution.
	ridge = 1e-7
	// A kernel that lasts more than longRows samples gets under 1% of its counts from its neighbours, and
	// is not fitted. One that lasts fewer than shortRows gets a large part of them so.
	longRows, shortRows = 32, 2
	// maxInflation is the most by which a kernel's neighbours may multiply the variance of its rate.
	maxInflation = 1e4
	// A fit is accepted if its relative error is under goodError, or if it is under worstError and smaller
	// than the error that it removes.
	goodError, worstError = 0.05, 0.25
	// A counter is taken to be silent in short gaps if its rate there is under quietShare of the kernels'
	// mean rate, and a gap counts no more than the kernels do in strayNs.
	quietShare, strayNs = 0.85, 1500
	// leastGroups is how many groups must have sampled a column for it to have a standard error.
	leastGroups = 4
)

// Estimate is what the fit found for a column. Its rates are counts for each nanosecond that the column
// was sampled, in the order of a stream's sums.
type Estimate struct {
	// Change is the fitted rates less those that dividing by time gives. It is nil unless the fitted
	// ones are the better.
	Change []float64
	// Influence has, for each of the Groups in turn, how far that group moves the rates. Their squares
	// add up to the variance. It is nil if too few groups have samples.
	Influence []float64
	// Short says that a call lasts under two samples, so that it cannot be measured on its own.
	Short bool
	// Inseparable names the neighbours that a short kernel could not be told apart from.
	Inseparable []string
}

// Result is the solution of one stream's equations.
type Result struct {
	model     *Model
	estimates []Estimate
	sampledNs []float64
}

// Solve returns the estimates from all the samples that were added.
func (e *Equations) Solve() *Result { return &Result{e.Model, e.solve().estimates(), e.sampledNs} }

// Of returns the estimate for one of the model's kernels. Several kernels may have the same.
func (r *Result) Of(kernel int32) *Estimate { return &r.estimates[r.model.columnOf[kernel]] }

// SampledNs returns the sampled time of a kernel's segments, summed over XCCs.
func (r *Result) SampledNs(kernel int32) float64 { return r.sampledNs[kernel] }

// Changed reports whether any estimate has a Change.
func (r *Result) Changed() bool {
	return slices.ContainsFunc(r.estimates, func(e Estimate) bool { return e.Change != nil })
}

// solution is the least-squares rates, with the factored matrix from which their errors follow.
type solution struct {
	*Equations
	factors cholesky
	// diagonal is that of the matrix before it was factored.
	diagonal []float64
	// sums is Equations.edge added up over the groups. It and rates have width items for each column.
	sums, rates []float64
}

func (e *Equations) solve() *solution {
	n := len(e.columns)
	s := &solution{Equations: e, factors: make(cholesky, n), diagonal: make([]float64, n), sums: sumOver(&e.edge)}
	lengths := slices.Repeat([]int{1}, n)
	for _, p := range e.pairs {
		lengths[p.high] = max(lengths[p.high], int(p.high-p.low)+1)
	}
	for i := range s.factors {
		s.factors[i] = make([]float64, lengths[i])
	}
	for _, p := range e.pairs {
		for _, product := range p.products {
			s.factors[p.high][int(p.low)-s.factors.first(int(p.high))] += product
		}
	}
	s.rates = make([]float64, len(s.sums))
	metrics.Add(s.rates, s.sums, 1+ridge)
	for i, row := range s.factors {
		row[len(row)-1] += ridge * max(s.sums[i*e.width+metrics.SumNs], 1)
		s.diagonal[i] = row[len(row)-1]
	}
	s.factors.factor()
	s.factors.solve(s.rates, e.width)
	return s
}

func sumOver(all *[Groups][]float64) []float64 {
	sums := slices.Clone(all[0])
	for _, more := range all[1:] {
		metrics.Add(sums, more, 1)
	}
	return sums
}

// residualShifts returns, for each group, how far its residuals move the rates.
func (s *solution) residualShifts() (shifts [Groups][]float64) {
	for g := range shifts {
		shift := slices.Clone(s.edge[g])
		for _, p := range s.pairs {
			metrics.Add(s.sumsOf(shift, p.high), s.sumsOf(s.rates, p.low), -p.products[g])
			if p.low != p.high {
				metrics.Add(s.sumsOf(shift, p.low), s.sumsOf(s.rates, p.high), -p.products[g])
			}
		}
		s.factors.solve(shift, s.width)
		shifts[g] = shift
	}
	return shifts
}

// estimates returns one for each column.
func (s *solution) estimates() []Estimate {
	all := make([]Estimate, len(s.columns))
	bodies, scratch := sumOver(&s.body), make([]float64, len(s.columns))
	mean := s.meanRates(bodies)
	constrain := s.gapConstraint(mean)
	constrain(s.rates)
	shifts := s.residualShifts()
	for _, shift := range shifts {
		constrain(shift)
	}
	for c := range s.rest() {
		e, edge, body := &all[c], s.sumsOf(s.sums, c), s.sumsOf(bodies, c)
		ns := edge[metrics.SumNs] + body[metrics.SumNs]
		callNs := float64(s.columns[c].durationNs) / float64(s.columns[c].calls)
		if edge[metrics.SumNs] == 0 {
			continue
		}
		e.Influence = s.influence(c, &shifts, body, ns)
		rows := callNs * (edge[metrics.SumSamples] + body[metrics.SumSamples]) / ns
		e.Short = rows < shortRows
		if e.Influence == nil || rows > longRows || ns < 0.99*leastCalls*callNs*float64(s.layout.XCCs) {
			continue
		}
		shared, change := make([]float64, s.width), make([]float64, s.width)
		for i, rate := range s.sumsOf(s.rates, c)[metrics.SumSamples:] {
			i += metrics.SumSamples
			shared[i] = (edge[i] + body[i]) / ns
			change[i] = (rate*edge[metrics.SumNs] - edge[i]) / ns
		}
		separable := s.factors.inverseDiagonal(int(c), scratch)*s.diagonal[c] < maxInflation
		if separable && e.improves(shared, change, mean) {
			e.accept(shared, change)
			continue
		}
		if !separable {
			e.Influence = nil
		}
		if e.Short {
			e.Inseparable = s.confounders(c)
		}
	}
	return all
}

// gapConstraint returns a function that moves rates to their best fit with nothing counted in short gaps,
// for the counters that are quiet there. What such a counter seems to count in a gap is the
// kernels' own work, which errors in their timestamps have put beside them.
func (s *solution) gapConstraint(mean []float64) func(rates []float64) {
	gap, inverse := s.shortGap(), s.inverseColumn(s.shortGap())
	most := min(quietShare, strayNs*s.shortGaps/max(s.sumsOf(s.sums, gap)[metrics.SumNs], 1))
	var quiet []int
	for i := metrics.SumCounters; i < s.width; i++ {
		if !countsIdle(s.layout, i) && s.sumsOf(s.rates, gap)[i] < most*mean[i] {
			quiet = append(quiet, i)
		}
	}
	return func(rates []float64) {
		for _, i := range quiet {
			excess := s.sumsOf(rates, gap)[i] / inverse[gap]
			for c, v := range inverse {
				rates[c*s.width+i] -= excess * v
			}
		}
	}
}

// countsIdle reports whether one of a stream's sums is of a counter that is known to count between kernels.
func countsIdle(layout *metrics.StreamLayout, sum int) bool {
	at := sum - metrics.SumCounters
	if sum >= layout.FirstTimed() {
		at = layout.Clock.Timed[sum-layout.FirstTimed()]
	}
	name := layout.Counters[at].Name
	return name == metrics.ClockCounter || name == metrics.BusyCounter
}

// inverseColumn returns a column of the inverse of the normal matrix.
func (s *solution) inverseColumn(c int32) []float64 {
	inverse := make([]float64, len(s.columns))
	inverse[c] = 1
	s.factors.solve(inverse, 1)
	return inverse
}

// meanRates returns the mean rates of all the kernels together.
func (s *solution) meanRates(bodies []float64) []float64 {
	sums, rates := make([]float64, s.width), make([]float64, s.width)
	for c := range s.shortGap() {
		metrics.Add(sums, s.sumsOf(s.sums, c), 1)
		metrics.Add(sums, s.sumsOf(bodies, c), 1)
	}
	metrics.Add(rates, sums, 1/max(sums[metrics.SumNs], 1))
	return rates
}

// influence returns Estimate.Influence for a column that was sampled for ns in all.
func (s *solution) influence(c int32, shifts *[Groups][]float64, body []float64, ns float64) []float64 {
	present := 0.0
	for g := range Groups {
		if s.sumsOf(s.edge[g], c)[metrics.SumNs] > 0 {
			present++
		}
	}
	if present < leastGroups || s.columns[c].calls < leastGroups {
		return nil
	}
	scale := math.Sqrt(present/(present-1)) / ns
	influence := make([]float64, Groups*s.width)
	for g := range int32(Groups) {
		shift, own := s.sumsOf(influence, g), s.sumsOf(s.body[g], c)
		metrics.Add(shift, s.sumsOf(shifts[g], c), scale*(ns-body[metrics.SumNs]))
		if own[metrics.SumNs] > 0 {
			metrics.Add(shift, own, scale)
			metrics.Add(shift, body, -scale*own[metrics.SumNs]/body[metrics.SumNs])
		}
		shift[metrics.SumNs] = 0
	}
	return influence
}

func (e *Estimate) variance(i int) (sum float64) {
	for ; i < len(e.Influence); i += len(e.Influence) / Groups {
		sum += e.Influence[i] * e.Influence[i]
	}
	return sum
}

// improves reports whether a change leaves the rates nearer the truth, over all the counters.
// One that the kernel hardly counts is judged against its mean rate.
func (e *Estimate) improves(shared, change, mean []float64) bool {
	var counters, variances, changes float64
	for i := metrics.SumCounters; i < len(shared); i++ {
		if scale := max(shared[i], shared[i]+change[i], mean[i]); scale > 0 {
			counters++
			variances += e.variance(i) / (scale * scale)
			changes += change[i] * change[i] / (scale * scale)
		}
	}
	relative := math.Sqrt(variances / max(counters, 1))
	// A change holds its own error as well as the one that it removes.
	return relative < goodError || relative < worstError && changes > 2*variances
}

// accept keeps a change. A rate that was nearly all the neighbours', and cannot be told from zero,
// becomes zero, so that no ratio is made of noise.
func (e *Estimate) accept(shared, change []float64) {
	for i := metrics.SumSamples; i < len(shared); i++ {
		noise := max(2*math.Sqrt(e.variance(i)), 1e-3*shared[i])
		if shared[i]+change[i] < min(noise, 0.1*shared[i]) {
			change[i] = -shared[i]
		}
	}
	e.Change = change
}

// confounders names the columns whose rates can make up most for an error in that of another.
func (s *solution) confounders(c int32) (names []string) {
	const most = 3
	inverse := s.inverseColumn(c)
	var others []int
	for i := range inverse {
		inverse[i] *= math.Sqrt(s.diagonal[i])
		if inverse[i] < 0 && s.sums[i*s.width+metrics.SumNs] > 0 {
			others = append(others, i)
		}
	}
	slices.SortStableFunc(others, func(a, b int) int { return cmp.Compare(inverse[a], inverse[b]) })
	for _, i := range others[:min(len(others), most)] {
		if inverse[i] < inverse[others[0]]/2 && !slices.Contains(names, s.columns[i].name) {
			names = append(names, s.columns[i].name)
		}
	}
	return names
}
