package doctor

import (
	"cmp"
	"math"
	"slices"
)

const (
	// offsetRounds is how many of the fastest rounds are used to bound the offset between the clocks.
	offsetRounds = 32
	// maxDrift is the largest relative difference between two clocks' rates. It allows for a poor crystal plus
	// NTP's fastest slew.
	maxDrift = 600e-6
)

// Latency summarizes the round trips. Times are in nanoseconds.
type Latency struct {
	Iterations int     `json:"iterations"`
	MinNs      int64   `json:"min_ns"`
	MedianNs   int64   `json:"median_ns"`
	P99Ns      int64   `json:"p99_ns"`
	TickHz     float64 `json:"tick_hz"`
	// When the GPU's clock showed Ticks, CLOCK_BOOTTIME was Ticks / TickHz + OffsetNs, give or take
	// OffsetErrorNs. The offset drifts from there.
	Ticks         uint64 `json:"gpu_ticks"`
	OffsetNs      int64  `json:"offset_ns"`
	OffsetErrorNs int64  `json:"offset_error_ns"`
	// Consistent is false if the fastest rounds contradict each other, as they do when the clock
	// does not tick at TickHz. The offset is then that of the fastest alone.
	Consistent bool `json:"consistent"`
}

func summarize(rounds []round, tickHz float64) *Latency {
	slices.SortFunc(rounds, func(a, b round) int { return cmp.Compare(a.seen-a.sent, b.seen-b.sent) })
	percentile := func(p float64) int64 { // by nearest rank
		r := rounds[max(int(math.Ceil(p*float64(len(rounds))))-1, 0)]
		return r.seen - r.sent
	}
	best, tick := rounds[0], 1e9/tickHz
	// Each round gives an earliest and a latest time, counted from best.sent, at which the GPU's clock reached
	// best.ticks.
	bounds := func(r round) (early, late float64) {
		apart := float64(int64(r.ticks-best.ticks)) * tick
		slack := math.Abs(apart) * maxDrift
		return float64(r.sent-best.sent) - apart - slack - tick, float64(r.seen-best.sent) - apart + slack
	}
	early, late := bounds(best)
	for _, r := range rounds[:min(len(rounds), offsetRounds)] {
		e, l := bounds(r)
		early, late = max(early, e), min(late, l)
	}
	consistent := early <= late
	if !consistent {
		early, late = bounds(best)
	}
	whole, part := best.ticks/uint64(tickHz), best.ticks%uint64(tickHz) // a float would lose the nanoseconds
	return &Latency{
		Iterations: len(rounds), MinNs: percentile(0), MedianNs: percentile(0.5), P99Ns: percentile(0.99),
		TickHz: tickHz, Ticks: best.ticks, Consistent: consistent,
		OffsetNs:      best.sent + int64(math.Round((early+late)/2-float64(part)*tick)) - int64(whole)*1e9,
		OffsetErrorNs: int64(math.Ceil((late - early) / 2)),
	}
}
