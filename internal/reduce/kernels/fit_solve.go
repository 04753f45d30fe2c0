package kernels

import (
	"cmp"
	"math"
	"slices"
)

const (
	// ridge pulls each rate towards the shared one, just enough that the equations always have a solution.
	ridge = 1e-7
	// A kernel of more than longRows samples gets under 1% of its counts from its neighbours, and is
	// not fitted. One of fewer than shortRows gets much of them.
	longRows, shortRows = 32, 2
	// maxInflation is by how much a kernel's neighbours may multiply the variance of its rate.
	maxInflation = 1e4
	// A fit is taken if its relative error is under goodError, or if it is under worstError and smaller
	// than the error that it removes.
	goodError, worstError = 0.05, 0.25
	// A short gap is quiet if it counts under quietShare of the kernels' mean rate, and no more than
	// they do in strayNs.
	quietShare, strayNs = 0.85, 1500
	leastGroups         = 4 // for a standard error
)

// estimate is what the fit found for a column. Its rates are for each nanosecond that the column was sampled.
type estimate struct {
	change []float64 // the fitted rates less the shared; nil unless the fit is the better
	// swings has a row for each group: how far that group pulls the rates. Their squares add up to
	// the variance. It is nil if too few groups have samples.
	swings      []float64
	short       bool
	inseparable []string
}

// solution is a fit, solved.
type solution struct {
	*fit
	factors  cholesky
	diagonal []float64
	sums     []float64 // edge, over all groups
	rates    []float64 // by column
}

func (f *fit) solve() *solution {
	n := len(f.list)
	s := &solution{fit: f, factors: make(cholesky, n), diagonal: make([]float64, n), sums: sumOver(&f.edge)}
	lengths := slices.Repeat([]int{1}, n)
	for _, p := range f.pairs {
		lengths[p.high] = max(lengths[p.high], int(p.high-p.low)+1)
	}
	for i := range s.factors {
		s.factors[i] = make([]float64, lengths[i])
	}
	for _, p := range f.pairs {
		for _, product := range p.products {
			s.factors[p.high][int(p.low)-s.factors.first(int(p.high))] += product
		}
	}
	s.rates = make([]float64, len(s.sums))
	addScaled(s.rates, s.sums, 1+ridge)
	for i, row := range s.factors {
		row[len(row)-1] += ridge * max(s.sums[i*f.width+sumNs], 1)
		s.diagonal[i] = row[len(row)-1]
	}
	s.factors.factor()
	s.factors.solve(s.rates, f.width)
	return s
}

func sumOver(all *[groups][]float64) []float64 {
	sums := slices.Clone(all[0])
	for _, more := range all[1:] {
		addScaled(sums, more, 1)
	}
	return sums
}

// pulls returns, for each group, how far its residuals move the rates.
func (s *solution) pulls() (pulls [groups][]float64) {
	for g := range pulls {
		pull := slices.Clone(s.edge[g])
		for _, p := range s.pairs {
			addScaled(s.sumsOf(pull, p.high), s.sumsOf(s.rates, p.low), -p.products[g])
			if p.low != p.high {
				addScaled(s.sumsOf(pull, p.low), s.sumsOf(s.rates, p.high), -p.products[g])
			}
		}
		s.factors.solve(pull, s.width)
		pulls[g] = pull
	}
	return pulls
}

// estimates returns one for each column. xccs is how many have sampled each moment.
func (s *solution) estimates(layout *streamClass, xccs int) []estimate {
	all := make([]estimate, len(s.list))
	bodies, room := sumOver(&s.body), make([]float64, len(s.list))
	usual := s.usualRates(bodies)
	quieten := s.quietener(layout, usual)
	quieten(s.rates)
	pulls := s.pulls()
	for _, pull := range pulls {
		quieten(pull)
	}
	for c := range s.rest() {
		e, edge, body := &all[c], s.sumsOf(s.sums, c), s.sumsOf(bodies, c)
		ns, callNs := edge[sumNs]+body[sumNs], float64(s.list[c].durationNs)/float64(s.list[c].calls)
		if edge[sumNs] == 0 {
			continue
		}
		e.swings = s.swings(c, &pulls, body, ns)
		rows := callNs * (edge[sumRows] + body[sumRows]) / ns
		e.short = rows < shortRows
		if e.swings == nil || rows > longRows || ns < 0.99*leastCalls*callNs*float64(xccs) {
			continue
		}
		shared, change := make([]float64, s.width), make([]float64, s.width)
		for i, rate := range s.sumsOf(s.rates, c)[sumRows:] {
			i += sumRows
			shared[i] = (edge[i] + body[i]) / ns
			change[i] = (rate*edge[sumNs] - edge[i]) / ns
		}
		separable := s.factors.inverseDiagonal(int(c), room)*s.diagonal[c] < maxInflation
		if separable && e.improves(shared, change, usual) {
			e.accept(shared, change)
			continue
		}
		if !separable {
			e.swings = nil
		}
		if e.short {
			e.inseparable = s.partners(c)
		}
	}
	return all
}

// quietener returns a function that moves rates to their best fit with nothing counted in short gaps,
// for the counters that are quiet there. What those seem to count is the kernels' own, put
// beside them by errors in their times.
func (s *solution) quietener(layout *streamClass, usual []float64) func(rates []float64) {
	gap, inverse := s.shortGap(), s.inverseColumn(s.shortGap())
	most := min(quietShare, strayNs*s.gaps/max(s.sumsOf(s.sums, gap)[sumNs], 1))
	var quiet []int
	for i := sumCounters; i < s.width; i++ {
		if !layout.countsIdle(i) && s.sumsOf(s.rates, gap)[i] < most*usual[i] {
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

func (s *solution) inverseColumn(c int32) []float64 {
	inverse := make([]float64, len(s.list))
	inverse[c] = 1
	s.factors.solve(inverse, 1)
	return inverse
}

// usualRates returns the mean rates of all the kernels together.
func (s *solution) usualRates(bodies []float64) []float64 {
	sums, rates := make([]float64, s.width), make([]float64, s.width)
	for c := range s.shortGap() {
		addScaled(sums, s.sumsOf(s.sums, c), 1)
		addScaled(sums, s.sumsOf(bodies, c), 1)
	}
	addScaled(rates, sums, 1/max(sums[sumNs], 1))
	return rates
}

// swings returns estimate.swings for a column that was sampled for ns in all.
func (s *solution) swings(c int32, pulls *[groups][]float64, body []float64, ns float64) []float64 {
	present := 0.0
	for g := range groups {
		if s.sumsOf(s.edge[g], c)[sumNs] > 0 {
			present++
		}
	}
	if present < leastGroups || s.list[c].calls < leastGroups {
		return nil
	}
	scale := math.Sqrt(present/(present-1)) / ns
	swings := make([]float64, groups*s.width)
	for g := range int32(groups) {
		swing, own := s.sumsOf(swings, g), s.sumsOf(s.body[g], c)
		addScaled(swing, s.sumsOf(pulls[g], c), scale*(ns-body[sumNs]))
		if own[sumNs] > 0 {
			addScaled(swing, own, scale)
			addScaled(swing, body, -scale*own[sumNs]/body[sumNs])
		}
		swing[sumNs] = 0
	}
	return swings
}

func (e *estimate) variance(i int) (sum float64) {
	for ; i < len(e.swings); i += len(e.swings) / groups {
		sum += e.swings[i] * e.swings[i]
	}
	return sum
}

// improves reports whether a change leaves the rates nearer the truth, over all the counters.
// One that the kernel hardly counts is judged against its usual rate.
func (e *estimate) improves(shared, change, usual []float64) bool {
	var counters, variances, changes float64
	for i := sumCounters; i < len(shared); i++ {
		if scale := max(shared[i], shared[i]+change[i], usual[i]); scale > 0 {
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
func (e *estimate) accept(shared, change []float64) {
	for i := sumRows; i < len(shared); i++ {
		noise := max(2*math.Sqrt(e.variance(i)), 1e-3*shared[i])
		if shared[i]+change[i] < min(noise, 0.1*shared[i]) {
			change[i] = -shared[i]
		}
	}
	e.change = change
}

// partners names the columns whose rates can make up most for an error in that of another.
func (s *solution) partners(c int32) (names []string) {
	const most = 3
	inverse := s.inverseColumn(c)
	var others []int
	for i := range inverse {
		inverse[i] *= math.Sqrt(s.diagonal[i])
		if inverse[i] < 0 && s.sums[i*s.width+sumNs] > 0 {
			others = append(others, i)
		}
	}
	slices.SortStableFunc(others, func(a, b int) int { return cmp.Compare(inverse[a], inverse[b]) })
	for _, i := range others[:min(len(others), most)] {
		if inverse[i] < inverse[others[0]]/2 && !slices.Contains(names, s.list[i].name) {
			names = append(names, s.list[i].name)
		}
	}
	return names
}
