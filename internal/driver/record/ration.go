package record

import (
	"slices"
	"sync"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

const (
	// The summary may analyse kernelsPerCore kernels a second for each core. One core counts as two. Cores beyond
	// rationedCores do not count, since the summary works on only two goroutines.
	kernelsPerCore, rationedCores = 50_000, 8
	// restNs is how long the summary leaves everything out, once it has analysed as many kernels as it may.
	restNs = int64(3 * time.Second)
)

// ration keeps the closing summary from taking the CPU time and memory that the recording and the application need.
// It limits the kernels that the summary analyses in a second. When they come faster, whole stretches of time are left
// out before they are queued. The summary is told of those, so that it sees no gap or slow step there. Any goroutine
// may call it.
type ration struct {
	// rate is kernels a second.
	rate float64
	// skipSamples has the samples left out as well, until a time.
	skipSamples func(untilNs int64)

	mu sync.Mutex
	// left is how many kernels may still be taken. It holds one second's worth at most.
	left float64
	// lastNs is when the last record came.
	lastNs  int64
	omitted events.Pauses
	// kernels counts those that were left out.
	kernels int64
}

func newRation(cores int, skipSamples func(untilNs int64)) *ration {
	rate := float64(kernelsPerCore * min(max(cores, 2), rationedCores))
	return &ration{rate: rate, left: rate, skipSamples: skipSamples}
}

// apply returns a record without the events that are to be left out. It does not change the one that it is given.
func (r *ration) apply(t capture.Trace, nowNs int64) *capture.Trace {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := len(t.Kernels)
	t.Kernels = without(t.Kernels, func(k *capture.Kernel) bool { return r.omitted.Omits(k.BeginNs, k.EndNs) })
	t.Markers = without(t.Markers, func(m *capture.Marker) bool { return r.omitted.Omits(m.BeginNs, m.EndNs) })
	r.kernels += int64(all - len(t.Kernels))
	nowNs = max(nowNs, r.lastNs)
	r.left = min(r.left+r.rate*float64(nowNs-r.lastNs)/1e9, r.rate) - float64(len(t.Kernels))
	if r.lastNs = nowNs; r.left < 0 && !r.omitted.Omits(nowNs, nowNs) {
		t.Omitted = capture.Bounds{FromNs: nowNs, ToNs: nowNs + restNs}
		r.omitted.Omit(t.Omitted)
		r.skipSamples(t.Omitted.ToNs)
	}
	return &t
}

// leftOut returns the number of kernels that have been left out. A nil ration has left out none.
func (r *ration) leftOut() int64 {
	if r == nil {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.kernels
}

// without returns the items that are not unwanted. It copies them only if some are.
func without[T any](all []T, unwanted func(*T) bool) []T {
	first := 0
	for first < len(all) && !unwanted(&all[first]) {
		first++
	}
	kept := slices.Clip(all[:first])
	for i := first + 1; i < len(all); i++ {
		if !unwanted(&all[i]) {
			kept = append(kept, all[i])
		}
	}
	return kept
}
