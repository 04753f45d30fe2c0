package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Imbalance is an XCC or an L2 channel that does much more or less than its peers.
type Imbalance struct {
	// Unit is "xcc" or "l2_channel".
	Unit  string `json:"unit"`
	Index int    `json:"index"`
	// Counter is the one that shows the imbalance best.
	Counter string `json:"counter"`
	// Ratio compares the unit with the median of its peers, or with their mean if the median did nothing.
	Ratio Value `json:"ratio"`
	// XCCs lists those on which a channel stands out.
	XCCs []int `json:"xccs,omitempty"`
}

const (
	// unevenRatio is how far from its peers a unit must be, either way.
	unevenRatio = 1.25
	// leastCounts is the count of an average peer from which a difference is no accident.
	leastCounts = 1000
)

// distance says how far the ratio is from 1. It is the same for half and for double.
func (i Imbalance) distance() float64 { return math.Abs(math.Log(float64(i.Ratio))) }

// findImbalance takes the streams of one GPU. It compares rates, so that lost samples do not look like less work.
func findImbalance(streams []*streamTotals) []Imbalance {
	found := []Imbalance{}
	keep := func(next Imbalance) {
		i := slices.IndexFunc(found, func(old Imbalance) bool {
			return old.Unit == next.Unit && old.Index == next.Index
		})
		if i < 0 {
			found = append(found, next)
		} else if next.distance() > found[i].distance()+0.05 {
			found[i] = next
		}
	}
	for _, s := range streams {
		for i, c := range s.Counters {
			if slices.Contains(s.work, i) {
				s.compareXCCs(c, keep)
			}
			if s.described.Columns[c.From].Block == "TCC" &&
				(slices.Contains(s.work, i) || metrics.CountsWrites(c.Name)) {
				s.compareChannels(c, keep)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Imbalance) int {
		return cmp.Or(cmp.Compare(b.Unit, a.Unit), cmp.Compare(b.distance(), a.distance()))
	})
	return found
}

func (s *streamTotals) compareXCCs(c capture.Counter, keep func(Imbalance)) {
	var xccs []int
	var rates []float64
	var all uint64
	for xcc, rows := range s.rows {
		// An XCC with far fewer samples has seen another part of the run.
		if rows > slices.Max(s.rows)/2 {
			total := s.total(xcc, c)
			xccs = append(xccs, xcc)
			rates = append(rates, float64(total)/float64(rows))
			all += total
		}
	}
	if all >= leastCounts*uint64(len(rates)) && !s.mayWrap(c) {
		outliers(rates, func(i int, ratio float64) {
			keep(Imbalance{Unit: "xcc", Index: xccs[i], Counter: c.Name, Ratio: Value(ratio)})
		})
	}
}

func (s *streamTotals) compareChannels(c capture.Counter, keep func(Imbalance)) {
	channels, counts := make([]Imbalance, c.To-c.From), make([]float64, c.To-c.From)
	for xcc := range s.tallies {
		totals := s.tallies[xcc].Totals
		if totals == nil || s.total(xcc, c) < leastCounts*uint64(len(counts)) {
			continue
		}
		for i := range counts {
			counts[i] = float64(totals[c.From+i])
		}
		outliers(counts, func(i int, ratio float64) {
			channels[i].XCCs = append(channels[i].XCCs, xcc)
			channels[i].Ratio += Value(ratio)
		})
	}
	for i, channel := range channels {
		if n := len(channel.XCCs); n > 0 {
			keep(Imbalance{"l2_channel", s.described.Columns[c.From+i].Instance, c.Name, channel.Ratio / Value(n),
				channel.XCCs})
		}
	}
}

// outliers visits the values that are far from the typical one.
func outliers(values []float64, visit func(i int, ratio float64)) {
	if len(values) < 2 {
		return
	}
	typical, idle := Median(values), false
	// When most are idle, the few that work are reported, and not the many that do not.
	if typical == 0 {
		typical, idle = sum(values)/float64(len(values)), true
	}
	for i, v := range values {
		if ratio := v / typical; ratio > unevenRatio || ratio < 1/unevenRatio && !idle {
			visit(i, ratio)
		}
	}
}

// Median returns that of some values, or NaN if there are none.
func Median(values []float64) float64 {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	if n == 0 {
		return math.NaN()
	}
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}
