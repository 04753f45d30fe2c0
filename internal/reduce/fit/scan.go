package fit

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

const (
	// A probe is scored on at most probeCounters counters.
	probeCounters = 3
	// leastStepNs is the least distance between the offsets of a scan.
	leastStepNs = 4000
	// A scan proposes up to mostPeaks of its best offsets, among those that score nearBest of the way from the
	// median to the best.
	mostPeaks, nearBest = 3, 0.8
	// The sides of a peak are sideSteps away.
	sideSteps = 2
	// A best score that is leastDistinct times as far above the median as the upper quartile is no accident.
	leastDistinct = 15
)

// variation describes how the rate of one counter varies over a probe.
type variation struct {
	counter counter
	// mean is the mean rate, and squares the weighted sum of the squares of the distances from it.
	mean, squares float64
	// spread is the standard deviation over the mean, and memory the correlation of each sample with the next.
	spread, memory float64
}

// showsWork reports whether the counter rises and falls as work comes and goes, and not as noise does.
func (v *variation) showsWork() bool { return v.spread > 0.2 && v.memory > 0.2 }

// findVariations sets varied and stepNs, and leaves in counters only those that are in varied.
func (p *probe) findVariations() {
	var lengths []float64
	rates := make([][]float64, len(p.counters.list))
	for _, batch := range p.batches {
		for row := range batch.Rows() {
			ns := float64(max(batch.Edges[row+1]-batch.Edges[row], 1))
			lengths = append(lengths, ns)
			for i, c := range p.counters.list {
				rates[i] = append(rates[i], (batch.At(row + 1)[c.sum]-batch.At(row)[c.sum])/ns)
			}
		}
	}
	for i, rates := range rates {
		mean, variance := stat.PopMeanVariance(rates, lengths)
		v := variation{
			p.counters.list[i], mean, variance * floats.Sum(lengths), math.Sqrt(variance) / mean,
			stat.Correlation(rates[1:], rates[:len(rates)-1], nil),
		}
		// Counters that rise and fall together, such as two kinds of write, say no more than one.
		repeats := func(other variation) bool { return math.Abs(other.spread/v.spread-1) < 1e-4 }
		if v.spread*v.spread > steadyShare && !math.IsNaN(v.memory) && !slices.ContainsFunc(p.varied, repeats) {
			p.varied = append(p.varied, v)
		}
	}
	interest := func(v variation) float64 { return min(v.spread, 0.5) * (1 + v.memory) }
	slices.SortStableFunc(p.varied, func(a, b variation) int { return cmp.Compare(interest(b), interest(a)) })
	p.varied = p.varied[:min(len(p.varied), probeCounters)]
	p.counters = &Counters{of: p.counters.of}
	for _, v := range p.varied {
		p.counters.list = append(p.counters.list, v.counter)
	}
	p.stepNs = max(int64(stat.Mean(lengths, nil)/2), leastStepNs)
}

// scan scores every offset within some reach of a centre, in steps, and proposes the most promising. distinct says
// how far the best stands out from the rest.
func (p *probe) scan(centreNs, reachNs int64) (proposed []int64, distinct float64) {
	steps := int(reachNs / p.stepNs)
	scores := p.scores(centreNs, steps)
	sorted := slices.Sorted(slices.Values(scores))
	median, best := sorted[steps], sorted[2*steps]
	var peaks []int
	for i, score := range scores {
		if score >= median+nearBest*(best-median) && score == slices.Max(scores[max(i-1, 0):min(i+2, len(scores))]) {
			peaks = append(peaks, i)
		}
	}
	slices.SortStableFunc(peaks, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	chosen := slices.Clone(peaks[:min(len(peaks), mostPeaks)])
	slices.SortStableFunc(peaks, func(a, b int) int { return cmp.Compare(abs(int64(a-steps)), abs(int64(b-steps))) })
	chosen = append(append(chosen, peaks[:min(len(peaks), 1)]...), sharpest(scores))
	slices.Sort(chosen)
	for _, i := range slices.Compact(chosen) {
		proposed = append(proposed, centreNs+int64(steps-i)*p.stepNs)
	}
	return proposed, (best - median) / (sorted[steps+steps/2] - median)
}

// sharpest returns the position of the score that stands highest above those at its sides. Of several that are
// at least half as sharp, it returns the one nearest the middle.
func sharpest(scores []float64) int {
	heights, middle := make([]float64, len(scores)), len(scores)/2
	for i := sideSteps; i < len(scores)-sideSteps; i++ {
		heights[i] = scores[i] - max(scores[i-sideSteps], scores[i+sideSteps])
	}
	least := slices.Max(heights) / 2
	for distance := range middle {
		for _, i := range [...]int{middle - distance, middle + distance} {
			if heights[i] >= least {
				return i
			}
		}
	}
	return middle
}

// scores returns, for each offset from so many steps above a centre to as many below, the share of the counters'
// variance that lies between the kernels when the samples are divided by time. That takes no fit, and one vector
// addition for each end of a segment scores all the offsets.
func (p *probe) scores(centreNs int64, steps int) []float64 {
	reachNs, width := int64(steps)*p.stepNs, len(p.varied)+1
	originNs, length := p.beginNs()-2*reachNs, (2*steps+1)*width
	totals := p.resample(originNs, int((p.endNs()-originNs)/p.stepNs)+2*steps+3)
	at := func(ns int64) int {
		ns = min(max(ns-centreNs-reachNs, originNs), max(p.endNs(), originNs))
		return int((ns-originNs+p.stepNs/2)/p.stepNs) * width
	}
	byUnit := make([][][2]int, len(p.model.units))
	for _, s := range p.near {
		if u, from, to := p.model.unitOf[s.Kernel], at(s.BeginNs), at(s.EndNs); from < to {
			byUnit[u] = append(byUnit[u], [2]int{from, to})
		}
	}
	scores, sums := make([]float64, 2*steps+1), make([]float64, length)
	score := func(sums []float64) {
		for i := range scores {
			own := sums[i*width:][:width]
			for c, v := range p.varied {
				scores[i] += own[c] * own[c] / max(own[width-1], float64(p.stepNs)) / v.squares
			}
		}
	}
	idle := slices.Repeat(totals[len(totals)-width:], len(scores))
	// The totals change only between these positions, so a segment changes only the offsets that bring it there.
	first, last := 2*steps*width, len(totals)-(2*steps+1)*width
	for _, spans := range byUnit {
		if spans == nil {
			continue
		}
		clear(sums)
		for _, span := range spans {
			from, to := max(first-span[1], 0), min(last-span[0], length)
			if from < to {
				floats.Add(sums[from:to], totals[span[1]+from:span[1]+to])
				floats.Sub(sums[from:to], totals[span[0]+from:span[0]+to])
			}
		}
		score(sums)
		floats.Sub(idle, sums)
	}
	score(idle)
	return scores
}

// resample returns running totals at so many times, a step apart. Each has the counts in excess of the mean rate,
// and then the sampled time.
func (p *probe) resample(originNs int64, points int) []float64 {
	width := len(p.varied) + 1
	totals, sums := make([]float64, points*width), make([]float64, p.batches[0].Width)
	for _, batch := range p.batches {
		span := prefix.Span{Sums: batch}
		for point := max(int((batch.BeginNs()-originNs)/p.stepNs), 0) + 1; point < points; point++ {
			endNs := originNs + int64(point)*p.stepNs
			from, to := max(endNs-p.stepNs, batch.BeginNs()), min(endNs, batch.EndNs())
			if from >= to {
				break
			}
			clear(sums)
			span.MoveTo(from, to)
			span.AddTo(sums)
			for c, v := range p.varied {
				totals[point*width+c] += sums[v.counter.sum] - v.mean*float64(to-from)
			}
			totals[point*width+width-1] += float64(to - from)
		}
	}
	for i := width; i < len(totals); i++ {
		totals[i] += totals[i-width]
	}
	return totals
}
