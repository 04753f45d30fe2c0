package analysis

import (
	"math"

	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// Kind is what a GPU was doing.
type Kind int

// The kinds, in the order in which reports list them.
const (
	Compute Kind = iota
	Memory
	// Neither is a GPU that is at work, but near neither limit.
	Neither
	Idle
	// Unknown is time that the counters cannot judge.
	Unknown
	// Kinds is the number of kinds.
	Kinds
)

func (k Kind) String() string {
	return [Kinds]string{"compute-bound", "memory-bound", "neither", "idle", "undetermined"}[k]
}

// MarshalText gives the kind its name in JSON, as a value or as a key.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

const (
	// IdleBelow is the share of its peak under which every signal of an idle GPU lies.
	IdleBelow = 0.10
	// hysteresis keeps noise around a threshold from making phases. A phase ends only when its signal is
	// this share past the threshold.
	hysteresis = 0.1
)

// window is a stretch of time that is long enough to average out noise and the shortest kernels.
type window struct {
	beginNs, endNs int64
	sampledNs      int64
	cycles         float64
	signals        verdict.Signals
	// whole is set when the signals cover reads, writes and both kinds of arithmetic, so that
	// low values rule out both limits.
	whole bool
	// silent is set when there are counters that any work would move, and none moved.
	silent bool
}

// kindSignals are those that make a kind.
var kindSignals = [Kinds][]verdict.Signal{
	Compute: {verdict.SignalMatrix, verdict.SignalVector, verdict.SignalLDS},
	Memory:  {verdict.SignalBandwidth, verdict.SignalPath},
}

// classify judges a window that follows one of the kind before.
func classify(w *window, before Kind) Kind {
	idle := IdleBelow
	if before == Idle {
		idle *= 1 + hysteresis
	}
	held := w.signals
	for _, s := range kindSignals[before] {
		held[s] /= 1 - hysteresis
	}
	limit, busiest := held.Limit(), held.Busiest()
	switch busy := w.signals[verdict.SignalBusy]; {
	case limit == ledger.VerdictBandwidth, limit == ledger.VerdictMemoryPath:
		// This holds even with no queue busy, because a DMA engine may be copying.
		return Memory
	case limit != "":
		return Compute
	case busy < idle && busiest < idle && !(w.signals[verdict.SignalOccupancy] >= idle):
		return Idle
	case w.silent && (math.IsNaN(busy) || w.signals[verdict.SignalOccupancy] == 0):
		// A queue can be busy with no wave to run.
		return Idle
	case w.whole:
		return Neither
	}
	return Unknown
}

// signalPool pools the signals of windows.
type signalPool struct {
	sums, weights [verdict.SignalCount]float64
	cycles, ns    float64
}

// add weighs each signal by time, so that a mean is a sum over a sum.
func (e *signalPool) add(w *window) {
	e.cycles, e.ns = e.cycles+w.cycles, e.ns+float64(w.sampledNs)
	for s, v := range w.signals {
		if !math.IsNaN(v) {
			e.sums[s] += v * float64(w.sampledNs)
			e.weights[s] += float64(w.sampledNs)
		}
	}
}

// merge adds the windows of other.
func (e *signalPool) merge(other *signalPool) {
	e.cycles, e.ns = e.cycles+other.cycles, e.ns+other.ns
	for s := range verdict.SignalCount {
		e.sums[s] += other.sums[s]
		e.weights[s] += other.weights[s]
	}
}

// mean returns a signal over all the windows, or NaN if none had it.
func (e *signalPool) mean(s verdict.Signal) float64 { return e.sums[s] / e.weights[s] }

// clockHz returns the mean shader clock of the windows.
func (e *signalPool) clockHz() float64 { return e.cycles / e.ns * 1e9 }
