package ledger

import (
	"maps"
	"math"
	"slices"
)

// moments is a weighted mean, with the weighted sum of the squares of the distances from it.
type moments struct{ weight, mean, squares float64 }

func (m *moments) merge(other moments) {
	if other.weight == 0 {
		return
	}
	distance, share := other.mean-m.mean, other.weight/(m.weight+other.weight)
	m.squares += other.squares + distance*distance*m.weight*share
	m.mean += distance * share
	m.weight += other.weight
}

// droppedBits is how many bits of a float32's mantissa a bucket of Durations ignores. It keeps 7.
const droppedBits = 23 - 7

// Durations is a distribution of times. The zero value is empty.
type Durations struct {
	Count int64 `json:"count"`
	SumNs int64 `json:"sum_ns"`
	// Squares is the sum of the squares of the distances from the mean.
	Squares float64 `json:"squares"`
	LeastNs int64   `json:"least_ns"`
	MostNs  int64   `json:"most_ns"`
	// Buckets is a histogram with 128 buckets for each doubling. A key is the high bits of a time as a float32.
	Buckets map[uint32]int64 `json:"buckets"`

	// mean is updated with Squares, as in Welford's algorithm. It is not stored.
	mean float64
}

// Observe adds one time.
func (d *Durations) Observe(ns int64) {
	d.include(1, ns, ns, ns, moments{weight: 1, mean: float64(ns)})
	d.Buckets[math.Float32bits(float32(ns))>>droppedBits]++
}

func (d *Durations) add(other *Durations) {
	if other.Count <= 0 {
		return
	}
	d.include(other.Count, other.SumNs, other.LeastNs, other.MostNs, other.moments())
	for bucket, count := range other.Buckets {
		d.Buckets[bucket] += count
	}
}

// include updates all but the histogram.
func (d *Durations) include(count, sumNs, leastNs, mostNs int64, more moments) {
	if d.Buckets == nil {
		d.Buckets, d.LeastNs, d.MostNs = map[uint32]int64{}, leastNs, mostNs
	}
	m := d.moments()
	m.merge(more)
	d.Count, d.SumNs, d.mean, d.Squares = d.Count+count, d.SumNs+sumNs, m.mean, m.squares
	d.LeastNs, d.MostNs = min(d.LeastNs, leastNs), max(d.MostNs, mostNs)
}

func (d *Durations) moments() moments { return moments{float64(d.Count), d.mean, d.Squares} }

// restore sets what is not stored, after decoding.
func (d *Durations) restore() {
	if d.Count <= 0 {
		*d = Durations{}
		return
	}
	d.mean = float64(d.SumNs) / float64(d.Count)
}

// std returns the standard deviation of the times.
func (d *Durations) std() float64 { return math.Sqrt(d.Squares / float64(max(d.Count-1, 1))) }

// Quantile returns the least time that a share q of the times do not exceed, to within 0.4%.
func (d *Durations) Quantile(q float64) int64 {
	left := int64(math.Ceil(q * float64(d.Count)))
	for _, bucket := range slices.Sorted(maps.Keys(d.Buckets)) {
		left -= d.Buckets[bucket]
		if left <= 0 {
			return d.middle(bucket)
		}
	}
	return 0
}

// middle returns the time that stands for those in a bucket.
func (d *Durations) middle(bucket uint32) int64 {
	ns := math.Float32frombits(bucket<<droppedBits | 1<<(droppedBits-1))
	return min(max(int64(ns), d.LeastNs), d.MostNs)
}
