package analysis

import "math"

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
	signalCount
)

// The thresholds of the verdict. Well-tuned kernels reach 60 to 80% of a nominal peak, so a unit
// that is asked for 40% of it is the one to look at.
const (
	IdleBelow = 0.10 // of signalBusy
	BoundFrom = 0.40
	// slack keeps noise around a threshold from making phases: a kind lasts until its signal has
	// passed the threshold by this share.
	slack = 0.1
)

// window is a stretch of time that is long enough to average out noise and the shortest kernels.
type window struct {
	beginNs, endNs int64
	sampledNs      int64
	cycles         float64
	signals        [signalCount]float64 // NaN for those that the counters do not give
	// whole is set when the signals cover reads, writes and both kinds of arithmetic, so that
	// low values rule out both limits.
	whole bool
	// silent is set when there are counters that any work would move, and none moved.
	silent bool
}

// classify judges a window that follows one of the kind before.
func classify(w *window, before Kind) Kind {
	idle := IdleBelow
	if before == Idle {
		idle *= 1 + slack
	}
	memory := known(w.signals[signalBandwidth])
	compute := max(known(w.signals[signalMatrix]), known(w.signals[signalVector]))
	switch before {
	case Memory:
		memory /= 1 - slack
	case Compute:
		compute /= 1 - slack
	}
	switch busy := w.signals[signalBusy]; {
	case memory >= BoundFrom && memory >= compute: // even with no queue busy: a DMA engine may be copying
		return Memory
	case compute >= BoundFrom:
		return Compute
	case busy < idle && max(memory, compute, known(w.signals[signalOccupancy])) < idle:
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

// add weighs each signal by its own denominator, so that a mean is a sum over a sum.
func (e *signalPool) add(w *window) {
	e.cycles, e.ns = e.cycles+w.cycles, e.ns+float64(w.sampledNs)
	for s, v := range w.signals {
		weight := w.cycles
		if signal(s) == signalBandwidth {
			weight = float64(w.sampledNs)
		}
		if !math.IsNaN(v) {
			e.sums[s] += v * weight
			e.weights[s] += weight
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
