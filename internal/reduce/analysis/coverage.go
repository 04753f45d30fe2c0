package analysis

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// This file makes sure that time without samples, or with counters that stood still, is not taken for idle time.

// analysedNs returns the time in which the GPUs were meant to be sampled, within the window: from the
// first sample of any to the last, or to the end of a recording that lost its last samples.
// It is 0 if the timestamps are too wrong to tell.
func (a *Analyser) analysedNs() int64 {
	begin, end := int64(math.MaxInt64), int64(math.MinInt64)
	for _, g := range a.gpus {
		if g.begin < g.end {
			begin = min(begin, g.origin()+g.begin)
			end = max(end, g.origin()+max(g.end, g.lostUntil))
		}
	}
	if begin > end || a.times.outside(a.header.StartNs) != "" {
		return 0
	}
	if s := a.summary; !s.Cut() && !s.Complete() {
		end = max(end, min(s.End.Ns, a.options.Bounds(a.header).ToNs))
	}
	return end - begin
}

// moved reports whether any counter of a kind was sampled, and whether any of those counted.
func (g *gpuAnalyser) moved(kind func(counter string) bool) (sampled, moved bool) {
	for _, s := range g.streams {
		for _, c := range s.Counters {
			for xcc, rows := range s.rows {
				if rows > 0 && kind(c.Name) {
					sampled = true
					moved = moved || s.total(xcc, c) > 0
				}
			}
		}
	}
	return sampled, moved
}

// neverCounted reports whether the counters read zero throughout, although they cannot have been:
// cycles passed, or kernels ran.
func (g *gpuAnalyser) neverCounted() bool {
	if _, moved := g.moved(func(name string) bool { return !metrics.CountsTime(name) }); moved {
		return false
	}
	clocked, ticked := g.moved(func(name string) bool { return name == metrics.ClockCounter })
	watched, _ := g.moved(func(name string) bool { return metrics.CountsWork(name) || name == metrics.BusyCounter })
	return clocked && !ticked || watched && g.dispatches.ranIn(g.tracker.phases)
}

// withdrawUncounted withdraws all figures of the GPUs whose counters were not counting.
func (a *Analyser) withdrawUncounted(accounts *ledger.Ledger) {
	for index, g := range a.gpus {
		g.dispatches = a.dispatches.of(index)
		if g.dead = g.neverCounted(); g.dead {
			g.cells.Clear()
			accounts.Forget(index)
		}
	}
}

// WatchedNs returns the time in which any XCC was sampled.
func (g *GPU) WatchedNs() (ns int64) {
	for _, p := range g.Phases {
		if p.Share > 0 {
			ns += p.EndNs - p.BeginNs
		}
	}
	return ns
}

// alikeFrom is the share of the longer that the shorter of two times must be, for them to be alike.
const alikeFrom = 0.9

// Alike reports whether two lengths of time, or two counts, are about the same.
func Alike(a, b int64) bool { return float64(min(a, b)) >= alikeFrom*float64(max(a, b)) }

// lossy reports whether every XCC of a GPU lost so much that it may have missed a part of the run.
func lossy(s *capture.Summary, gpu int) bool {
	return !slices.ContainsFunc(s.XCCs, func(x capture.XCCCounts) bool {
		return x.GPU == gpu && x.Samples > 0 && Alike(x.Samples, x.Samples+x.LostSamples)
	})
}
