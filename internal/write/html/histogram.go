package html

import (
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/job"
)

// histogram is the distribution of the times of some calls, on a logarithmic scale.
type histogram struct {
	// Edges has one more than Counts. The first and the last are the times of the quickest and the slowest call.
	Edges  []int64 `json:"edges"`
	Counts []int64 `json:"counts"`
}

// newHistogram returns nil for fewer than two calls.
func newHistogram(e *job.Entry) *histogram {
	// A bar is several times as wide as the ledger's buckets.
	const mostBars, leastRatio = 40, 1.02
	least, most := int64(math.MaxInt64), int64(0)
	for account := range e.Histograms() {
		if d := &account.Durations; d.Count > 0 {
			least, most = min(least, d.LeastNs), max(most, d.MostNs)
		}
	}
	if e.Calls < 2 || least > most {
		return nil
	}
	low := float64(max(least, 1))
	width := math.Log(max(float64(most), low) / low)
	bars := min(int(width/math.Log(leastRatio))+1, mostBars)
	h := &histogram{Edges: []int64{least}, Counts: make([]int64, bars)}
	counts := map[int64]int64{}
	for _, times := range e.Histograms() {
		for ns, count := range times {
			counts[ns] += count
		}
	}
	buckets := slices.Sorted(maps.Keys(counts))
	for i := 1; i < bars; i++ {
		h.Edges = append(h.Edges, betweenBuckets(buckets, int64(low*math.Exp(width*float64(i)/float64(bars)))))
	}
	for ns, count := range counts {
		after, _ := slices.BinarySearch(h.Edges, ns+1)
		h.Counts[max(after-1, 0)] += count
	}
	h.Edges = append(h.Edges, most)
	return h
}

// betweenBuckets moves an edge to the middle between the buckets around it, if those are neighbours. A bar is then
// as wide as the buckets that it counts.
func betweenBuckets(buckets []int64, edgeNs int64) int64 {
	at, _ := slices.BinarySearch(buckets, edgeNs)
	if at == 0 || at == len(buckets) || buckets[at]-buckets[at-1] > edgeNs/100 {
		return edgeNs
	}
	return (buckets[at-1] + buckets[at] + 1) / 2
}
