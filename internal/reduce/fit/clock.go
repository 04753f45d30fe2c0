package fit

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat"
)

// Clock says how far the kernels' clock is ahead of the samples'. It is a line through each two neighbouring points,
// and the outer lines go on beyond them. With one point the offset is constant, and with none it is zero.
type Clock []Point

// Point is the offset at one time of the samples.
type Point struct{ AtNs, OffsetNs int64 }

// At returns the offset at a time of the samples.
func (c Clock) At(ns int64) int64 {
	switch len(c) {
	case 0:
		return 0
	case 1:
		return c[0].OffsetNs
	}
	next := 1 + sort.Search(len(c)-2, func(i int) bool { return c[i+1].AtNs > ns })
	return c[next].OffsetNs + int64(math.Round(slope(c[next-1], c[next])*(float64(ns)-float64(c[next].AtNs))))
}

// Drift returns how much the offset grows in a nanosecond, on average.
func (c Clock) Drift() float64 {
	if len(c) < 2 {
		return 0
	}
	return slope(c[0], c[len(c)-1])
}

// Middle returns the offset halfway between the first point and the last.
func (c Clock) Middle() int64 {
	if len(c) == 0 {
		return 0
	}
	return c.At(c[0].AtNs + (c[len(c)-1].AtNs-c[0].AtNs)/2)
}

func slope(a, b Point) float64 { return float64(b.OffsetNs-a.OffsetNs) / float64(b.AtNs-a.AtNs) }

const (
	// maxDrift is the most that NTP slews a clock by, and maxWander is the most that the drift is taken to change.
	maxDrift, maxWander = 500e-6, 50e-6
	// scatterNs is how far the offsets that are found for one clock differ, with the kernels that they were found by.
	scatterNs = 1000
)

// agreeing returns the most of some measured points that one clock could have. False offsets, at which a workload that
// repeats happens to fit, do not lie on a line.
func agreeing(measured []Point) (best []Point) {
	for i, a := range measured {
		for _, b := range measured[i:] {
			line := slices.Compact(Clock{a, b})
			near := slices.DeleteFunc(slices.Clone(measured), func(p Point) bool {
				distance := min(abs(p.AtNs-a.AtNs), abs(p.AtNs-b.AtNs))
				return abs(line.At(p.AtNs)-p.OffsetNs) > 3*scatterNs+int64(maxWander*float64(distance))
			})
			if math.Abs(line.Drift()) <= 1.1*maxDrift && len(near) > len(best) {
				best = near
			}
		}
	}
	return best
}

// simplest returns the clock with the fewest points that follows some: a constant, a line, or a line between each two.
func simplest(points []Point) Clock {
	var times, offsets []float64
	for _, p := range points {
		times, offsets = append(times, float64(p.AtNs-points[0].AtNs)), append(offsets, float64(p.OffsetNs))
	}
	follows := func(c Clock) bool {
		return !slices.ContainsFunc(points, func(p Point) bool { return abs(c.At(p.AtNs)-p.OffsetNs) > scatterNs })
	}
	first, last := points[0].AtNs, points[len(points)-1].AtNs
	if constant := (Clock{{first, int64(math.Round(stat.Mean(offsets, nil)))}}); follows(constant) {
		return constant
	}
	base, drift := stat.LinearRegression(times, offsets, nil, false)
	if line := (Clock{{first, int64(base)}, {last, int64(base + drift*float64(last-first))}}); follows(line) {
		return line
	}
	return points
}

func abs(ns int64) int64 { return max(ns, -ns) }
