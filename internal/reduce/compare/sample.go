package compare

import (
	"cmp"
	"iter"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// sample is the times of some calls or steps in one run, in nanoseconds.
type sample struct {
	count, sum float64
	// squares is the sum of the squares of the distances from the mean.
	squares float64
	// histogram is in rising order of time.
	histogram []bucket
}

type bucket struct{ ns, count float64 }

func (s *sample) mean() float64 { return s.sum / s.count }

// sampleOf returns the sample of some times.
func sampleOf(times []float64) sample {
	s := sample{count: float64(len(times)), squares: squares(times)}
	for _, ns := range slices.Sorted(slices.Values(times)) {
		s.sum += ns
		s.histogram = append(s.histogram, bucket{ns, 1})
	}
	return s
}

// sampleOfCalls returns the sample of the calls of one account.
func sampleOfCalls(d *ledger.Durations, histogram iter.Seq2[int64, int64]) sample {
	s := sample{count: float64(d.Count), sum: float64(d.SumNs), squares: d.Squares}
	for ns, count := range histogram {
		s.histogram = append(s.histogram, bucket{float64(ns), float64(count)})
	}
	return s
}

// pool returns all the times of some samples as one.
func pool(samples ...sample) (all sample) {
	if len(samples) == 1 {
		return samples[0]
	}
	for _, s := range samples {
		if all.count > 0 && s.count > 0 {
			all.squares += square(all.mean()-s.mean()) * all.count * s.count / (all.count + s.count)
		}
		all.count, all.sum, all.squares = all.count+s.count, all.sum+s.sum, all.squares+s.squares
		all.histogram = append(all.histogram, s.histogram...)
	}
	slices.SortFunc(all.histogram, func(a, b bucket) int { return cmp.Compare(a.ns, b.ns) })
	return all
}

// dropCold removes the longest call, which took longestNs, if it stands far apart from all the others. That is
// how a call looks that had to load its code or fault its pages in. It reports whether it removed one.
func (s *sample) dropCold(longestNs float64) bool {
	const leastGap = 0.25
	last := len(s.histogram) - 1
	if s.count < 3 || last < 1 || s.histogram[last].count > 1 {
		return false
	}
	least, next := s.histogram[0].ns, s.histogram[last-1].ns
	if longestNs-next <= max(leastGap*next, next-least) {
		return false
	}
	s.squares = max(s.squares-square(longestNs-s.mean())*s.count/(s.count-1), 0)
	s.count, s.sum, s.histogram = s.count-1, s.sum-longestNs, s.histogram[:last]
	return true
}

// quantile returns the least time that a share q of the times do not exceed.
func (s *sample) quantile(q float64) (ns float64) {
	left := q * s.count
	for _, b := range s.histogram {
		if ns, left = b.ns, left-b.count; left <= 0 {
			break
		}
	}
	return ns
}

// quantiles returns the quantiles in the middle of so many equal parts of the times.
func (s *sample) quantiles(parts int) (all []float64) {
	var seen float64
	for _, b := range s.histogram {
		for seen += b.count; (float64(len(all))+0.5)/float64(parts)*s.count < seen; {
			all = append(all, max(b.ns, 1))
		}
	}
	return all
}

// misfit returns the mean square of the distance between the quantiles of two samples, once one is scaled to the
// mean of the other.
func misfit(a, b *sample) (sum float64) {
	scale := b.mean() / max(a.mean(), 1)
	i, j, done := 0, 0, 0.0
	for inA, inB := 0.0, 0.0; i < len(a.histogram) && j < len(b.histogram); {
		x, y := a.histogram[i], b.histogram[j]
		endA, endB := (inA+x.count)/a.count, (inB+y.count)/b.count
		sum += (min(endA, endB) - done) * square(y.ns-scale*x.ns)
		done = min(endA, endB)
		if endA == done {
			i, inA = i+1, inA+x.count
		}
		if endB == done {
			j, inB = j+1, inB+y.count
		}
	}
	return sum
}

// samples has a sample for each run of one side.
type samples []sample

func (all samples) each(figure func(*sample) float64) []float64 {
	values := make([]float64, len(all))
	for i := range all {
		values[i] = figure(&all[i])
	}
	return values
}

func (all samples) count() float64 { return mean(all.each(func(s *sample) float64 { return s.count })) }

// scatter returns the variance of one time about the mean of its run, with its degrees of freedom.
func (all samples) scatter() (variance, freedom float64) {
	for _, s := range all {
		variance, freedom = variance+s.squares, freedom+s.count-1
	}
	return variance / freedom, freedom
}

// weight returns the variance of the side's mean, if that of one time is 1.
func (all samples) weight() float64 {
	return mean(all.each(func(s *sample) float64 { return 1 / s.count })) / float64(len(all))
}
