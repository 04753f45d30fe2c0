package audit

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// waveCounters lists those that move for as long as a wave is resident, the best first. The busy time of the
// command processor is no proof of work, because it includes waits.
var waveCounters = []string{"SQ_BUSY_CU_CYCLES", "SQ_WAVE_CYCLES", "SQ_BUSY_CYCLES", "SQ_ACTIVE_INST_VALU"}

// These are the positions of the sums in Signals.
const (
	waves = iota
	busy
	clock
	signalCount
)

// Signals is the little that the audit needs of a batch. The zero value is ready, and its memory is reused.
type Signals struct {
	prefix.Sums
	// usable is false for a stream with no counter of waves, which shows nothing.
	usable bool
	// clocks is the number of instances that the clock's counter is summed over, for each of the busy counter's.
	// It is 0 unless the stream has both.
	clocks float64
}

// Load copies the signals from the samples of a stream.
func (s *Signals) Load(layout *metrics.StreamLayout, samples *prefix.Sums) {
	find := func(name string) int {
		return slices.IndexFunc(layout.Counters, func(c capture.Counter) bool { return c.Name == name })
	}
	best := slices.IndexFunc(waveCounters, func(name string) bool { return find(name) >= 0 })
	if s.usable, s.clocks = best >= 0, 0; !s.usable {
		return
	}
	from := [signalCount]int{find(waveCounters[best]), find(metrics.BusyCounter), find(metrics.ClockCounter)}
	if from[busy] >= 0 && from[clock] >= 0 {
		b, c := layout.Counters[from[busy]], layout.Counters[from[clock]]
		s.clocks = float64(c.To-c.From) / float64(b.To-b.From)
	} else {
		from[busy], from[clock] = 0, 0 // They are copied, but never read.
	}
	s.Edges, s.Width = append(s.Edges[:0], samples.Edges...), signalCount
	s.Values = simd.Resize(s.Values, len(s.Edges)*signalCount)
	for edge := range s.Edges {
		own, all := s.Values[edge*signalCount:][:signalCount], samples.Values[edge*samples.Width+metrics.SumCounters:]
		own[waves], own[busy], own[clock] = all[from[waves]], all[from[busy]], all[from[clock]]
	}
}

// count returns what the counter at a position counted between two edges.
func (s *Signals) count(at, from, to int) float64 {
	return s.Values[to*s.Width+at] - s.Values[from*s.Width+at]
}

func (s *Signals) ns(from, to int) float64 { return float64(s.Edges[to] - s.Edges[from]) }

// busyShare returns the share of the time between two edges in which the command processor was busy, or 1 if
// that is unknown.
func (s *Signals) busyShare(from, to int) float64 {
	if s.clocks == 0 {
		return 1
	}
	return min(s.count(busy, from, to)*s.clocks/max(s.count(clock, from, to), 1), 1)
}

// workShare returns the share of a row in which the GPU was at work.
func (s *Signals) workShare(row int) float64 {
	if s.count(waves, row, row+1) <= leastWaves*s.ns(row, row+1) {
		return 0
	}
	return s.busyShare(row, row+1)
}
