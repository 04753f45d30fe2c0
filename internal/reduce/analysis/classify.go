package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Kind is what a GPU was doing.
type Kind int

// The kinds, in the order in which reports list them.
const (
	Compute Kind = iota
	Memory
	Neither // at work, and near neither limit
	Idle
	Unknown // the counters cannot tell
	Kinds   // their number
)

func (k Kind) String() string {
	return [Kinds]string{"compute-bound", "memory-bound", "neither", "idle", "undetermined"}[k]
}

// MarshalText gives the kind its name in JSON, as a value or as a key.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// signal is a figure that a window is judged by. Each is a share of the most that is possible.
type signal int

// The signals.
const (
	signalBusy signal = iota
	signalBandwidth
	signalMatrix
	signalVector
	signalOccupancy
	signalLDS
	signalPath
	signalCount
)

// signals has NaN for those that the counters do not give.
type signals [signalCount]float64

// unit is a part of the GPU whose peak can be the limit.
type unit struct {
	signal  signal
	verdict kernels.Verdict
	name    string
}

var units = [...]unit{
	{signalBandwidth, kernels.VerdictBandwidth, "bandwidth"},
	{signalMatrix, kernels.VerdictMatrix, "matrix"},
	{signalVector, kernels.VerdictVector, "vector"},
	{signalLDS, kernels.VerdictLDS, "LDS"},
}

// byLoad returns the units, the busiest first and the unknown last.
func (s *signals) byLoad() [len(units)]unit {
	sorted := units
	slices.SortStableFunc(sorted[:], func(a, b unit) int { return cmp.Compare(s[b.signal], s[a.signal]) })
	return sorted
}

// complete reports whether the load of every unit is known.
func (s *signals) complete() bool {
	return !slices.ContainsFunc(units[:], func(u unit) bool { return math.IsNaN(s[u.signal]) })
}

// limit returns the unit that sets the pace of a kernel or a window, if any does. The memory path
// is also busy while it waits for the others, so it is the limit only when none of them is.
func (s *signals) limit() kernels.Verdict {
	if busiest := s.byLoad()[0]; s[busiest.signal] >= BoundFrom {
		return busiest.verdict
	}
	if s.complete() && s[signalPath] >= PathFrom {
		return kernels.VerdictMemoryPath
	}
	return ""
}

// The thresholds of kernels and phases. Well-tuned kernels reach 60 to 80% of a nominal peak.
const (
	IdleBelow = 0.10 // of signalBusy
	BoundFrom = 0.60 // of a unit
	PathFrom  = 0.70 // of signalPath
	// slack keeps noise around a threshold from making phases: a kind lasts until its signal has
	// passed the threshold by this share.
	slack = 0.1
)

// window is a stretch of time that is long enough to average out noise and the shortest kernels.
type window struct {
	beginNs, endNs int64
	sampledNs      int64
	cycles         float64
	signals        signals
	// whole is set when the signals cover reads, writes and both kinds of arithmetic, so that
	// low values rule out both limits.
	whole bool
	// silent is set when there are counters that any work would move, and none moved.
	silent bool
}

// kindSignals are those that make a kind.
var kindSignals = [Kinds][]signal{
	Compute: {signalMatrix, signalVector, signalLDS},
	Memory:  {signalBandwidth, signalPath},
}

// classify judges a window that follows one of the kind before.
func classify(w *window, before Kind) Kind {
	idle := IdleBelow
	if before == Idle {
		idle *= 1 + slack
	}
	held := w.signals
	for _, s := range kindSignals[before] {
		held[s] /= 1 - slack
	}
	limit, busiest := held.limit(), known(held[held.byLoad()[0].signal])
	switch busy := w.signals[signalBusy]; {
	case limit == kernels.VerdictBandwidth, limit == kernels.VerdictMemoryPath:
		return Memory // even with no queue busy: a DMA engine may be copying
	case limit != "":
		return Compute
	case busy < idle && max(busiest, known(w.signals[signalOccupancy])) < idle:
		return Idle
	case w.silent && (math.IsNaN(busy) || w.signals[signalOccupancy] == 0): // a queue can be busy with no wave to run
		return Idle
	case w.whole:
		return Neither
	}
	return Unknown
}

func known(v float64) float64 {
	if math.IsNaN(v) {
		return 0
	}
	return v
}

// signalPool pools the signals of windows.
type signalPool struct {
	sums, weights [signalCount]float64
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
	for s := range signalCount {
		e.sums[s] += other.sums[s]
		e.weights[s] += other.weights[s]
	}
}

// mean returns a signal over all the windows, or NaN if none had it.
func (e *signalPool) mean(s signal) float64 { return e.sums[s] / e.weights[s] }

// clockHz returns the mean shader clock of the windows.
func (e *signalPool) clockHz() float64 { return e.cycles / e.ns * 1e9 }
