package compare

import (
	"math"
	"slices"
)

// This file compares two samples of times: their means, their percentiles and their typical calls.

// A call that was made only once is taken to scatter by this share of its time, and by this much besides.
const loneScatter, loneScatterNs = 0.1, 1000

// tailJitterNs is the least by which a high percentile differs between runs, as a standard deviation. The slowest
// calls of a very short kernel are those that were disturbed, and disturbances come and go.
const tailJitterNs = 100

// meanNoise returns the noise of the difference between the means of two sides.
func meanNoise(old, now samples) noise {
	n := noise{before: old.each((*sample).mean), after: now.each((*sample).mean)}
	for _, sides := range [][2]samples{{old, now}, {now, old}} {
		variance, freedom := sides[0].scatter()
		if freedom < 1 {
			n.assumed += (square(loneScatter*mean(n.before)) + square(loneScatterNs)) * sides[0].weight()
			variance, freedom = sides[1].scatter()
		}
		if freedom >= 1 {
			n.measure(variance*sides[0].weight(), freedom)
		}
	}
	// Calls often differ by design, as when one kernel serves two layers of a model, and that is no noise. Two
	// samples of pure noise differ in shape by about the standard error of their means. So if the shapes are far
	// more alike than that, their misfit bounds the noise.
	const leastCalls, safety = 5, 3
	a, b := pool(old...), pool(now...)
	bound := square(safety) * misfit(&a, &b)
	if min(a.count, b.count) >= leastCalls || bound == 0 {
		n.bound(bound)
	}
	return n
}

// typicalChange returns the factor by which the typical call has changed, applied to the baseline's mean. That factor
// is the median of the ratios between like quantiles. Stalls do not move it, and neither does a slightly different
// mix of long and short calls. With few calls, it is that of the means.
func typicalChange(old, now samples) Change {
	const leastCalls, parts = 20, 100
	a, b := pool(old...), pool(now...)
	n := meanNoise(old, now)
	if min(a.count, b.count) < leastCalls {
		return newChange(mean(n.before), mean(n.after), n)
	}
	base, size := a.quantiles(parts), mean(n.before)
	ratios := func(s *sample) []float64 {
		all := s.quantiles(parts)
		for i := range all {
			all[i] /= base[i]
		}
		return all
	}
	typical := func(s *sample) float64 { return size * median(ratios(s)) }
	n = noise{before: old.each(typical), after: now.each(typical)}
	// The scatter of like calls shows in how close the quantiles lie: a fifth of a normal sample typically spans
	// 0.62 standard deviations. A median is less efficient than a mean, and such a span than a variance.
	const fifth, normalSpan, efficiency = parts / 5, 0.62, 0.8
	for _, side := range []struct {
		samples
		all *sample
	}{{old, &a}, {now, &b}} {
		var spans []float64
		for i, q := 0, side.all.quantiles(parts); i+fifth < parts; i++ {
			spans = append(spans, math.Log(q[i+fifth]/q[i]))
		}
		n.measure(square(size*median(spans)/normalSpan)*side.weight()/efficiency, side.all.count/2)
	}
	// As in meanNoise, calls that differ by design are no noise. Nine tenths of the ratios lie in this range.
	sorted := slices.Sorted(slices.Values(ratios(&b)))
	n.bound(square(size * (sorted[parts*19/20-1] - sorted[parts/20])))
	return newChange(mean(n.before), mean(n.after), n)
}

// bound lowers the variance within the runs to some limit.
func (n *noise) bound(limit float64) {
	if limit < n.within {
		n.within, n.roughness = limit, n.roughness*square(limit/n.within)
	}
}

// compareTimes compares a quantile of the times, or their mean if q is 0.
func compareTimes(old, now samples, q float64) Change {
	n, typical := meanNoise(old, now), typicalChange(old, now)
	if q > 0 {
		quantile := func(s *sample) float64 { return s.quantile(q) }
		n = typical.noise
		n.before, n.after = old.each(quantile), now.each(quantile)
		if q > quantiles["p50"] {
			n.between = square(tailJitterNs)
		}
		higher, lower := pool(now...), pool(old...)
		if mean(n.after) < mean(n.before) {
			higher, lower = lower, higher
		}
		const sameShape = 1e-4 // Only the same calls, or calls without noise, are so alike.
		if misfit(&higher, &lower) > square(sameShape*lower.mean()) {
			n.reach = func(z float64) float64 { return reach(&higher, lower.count, q, z) }
		}
	}
	c := newChange(mean(n.before), mean(n.after), n)
	c.Steady = &typical
	return c
}

// reach returns how far the quantile q of a sample may lie above that of another, of so many times, by chance.
// It assumes nothing about their distribution. Chance can put only so large a share of one sample above the
// other's quantile, and that share is the upper root of a score test of two proportions.
func reach(s *sample, others, q, z float64) float64 {
	above := max(1-q, 1/(others+1))
	own, theirs := z*z/s.count, z*z*above*(1-above)/others
	share := (2*above + own + math.Sqrt(own*own+4*own*above*(1-above)+4*(1+own)*theirs)) / (2 * (1 + own))
	return s.quantile(q) - s.quantile(1-share)
}
