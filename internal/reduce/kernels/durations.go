package kernels

import (
	"maps"
	"math"
	"slices"
)

// moments is a weighted mean and spread that can be added to and merged.
type moments struct{ weight, mean, squares float64 }

func (m *moments) add(value, weight float64) { m.merge(moments{weight: weight, mean: value}) }

func (m *moments) merge(other moments) {
	if other.weight == 0 {
		return
	}
	distance, share := other.mean-m.mean, other.weight/(m.weight+other.weight)
	m.squares += other.squares + distance*distance*m.weight*share
	m.mean += distance * share
	m.weight += other.weight
}

// std returns the standard deviation of values that each had a weight of 1.
func (m *moments) std() float64 { return math.Sqrt(m.squares / max(m.weight-1, 1)) }

// A bucket of durations keeps 7 bits of their mantissa.
const droppedBits = 23 - 7

// durations is a distribution of times, in at most 128 buckets for each doubling.
type durations struct {
	moments
	least, most int64
	buckets     map[uint32]int64
}

func (d *durations) add(ns int64) {
	d.widen(ns, ns)
	d.buckets[math.Float32bits(float32(ns))>>droppedBits]++
	d.moments.add(float64(ns), 1)
}

func (d *durations) merge(other *durations) {
	if other.buckets == nil {
		return
	}
	d.widen(other.least, other.most)
	for bucket, count := range other.buckets {
		d.buckets[bucket] += count
	}
	d.moments.merge(other.moments)
}

func (d *durations) widen(least, most int64) {
	if d.buckets == nil {
		d.buckets, d.least, d.most = map[uint32]int64{}, least, most
	}
	d.least, d.most = min(d.least, least), max(d.most, most)
}

// quantile returns the least time that a share q of the times do not exceed.
func (d *durations) quantile(q float64) int64 {
	left := int64(math.Ceil(q * d.weight))
	for _, bucket := range slices.Sorted(maps.Keys(d.buckets)) {
		left -= d.buckets[bucket]
		if left <= 0 {
			middle := math.Float32frombits(bucket<<droppedBits | 1<<(droppedBits-1))
			return min(max(int64(middle), d.least), d.most)
		}
	}
	return 0
}
