package record

import (
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

const (
	// The summary may analyse kernelsPerCore kernels a second for each core. One core counts as two. Cores beyond
	// rationedCores do not count, since the summary works on only two goroutines.
	kernelsPerCore, rationedCores = 50_000, 8
	// restNs is how long the summary leaves all kernels out, once it has analysed as many as it may.
	restNs = int64(time.Second)
)

// ration keeps the closing summary from taking the CPU time and memory that the recording and the application need.
// It limits the kernels that the summary analyses in a second. When they come faster, whole stretches of time are left
// out. The summary is told that those were pauses, so that it sees no gap or slow step there.
type ration struct {
	// rate is kernels a second, and left is how many may still be taken. It holds one second's worth at most.
	rate, left float64
	// skipSamples has the samples left out as well, until a time.
	skipSamples func(untilNs int64)

	// lastNs is when the last record came.
	lastNs  int64
	omitted events.Pauses
	// kernels counts those that were left out. It may include a few markers.
	kernels int64
}

func newRation(cores int, skipSamples func(untilNs int64)) *ration {
	rate := float64(kernelsPerCore * min(max(cores, 2), rationedCores))
	return &ration{rate: rate, left: rate, skipSamples: skipSamples}
}

// apply returns a record without the events that are to be left out, and tells each of omit of their times. It reuses
// the record's memory.
func (r *ration) apply(t capture.Trace, nowNs int64, omit ...func(capture.Bounds)) *capture.Trace {
	leaveOut := func(fromNs, toNs int64) {
		b := capture.Bounds{FromNs: fromNs, ToNs: toNs}
		r.omitted.Omit(b)
		for _, tell := range omit {
			tell(b)
		}
	}
	all := len(t.Kernels)
	if all+len(t.Markers) == 0 && t.Dropped > 0 { // The queue had no room for them, and their times are unknown.
		leaveOut(0, nowNs)
		r.kernels += t.Dropped
	}
	t.Kernels = slices.DeleteFunc(t.Kernels, func(k capture.Kernel) bool { return r.omitted.Omits(k.BeginNs, k.EndNs) })
	t.Markers = slices.DeleteFunc(t.Markers, func(m capture.Marker) bool { return r.omitted.Omits(m.BeginNs, m.EndNs) })
	r.kernels += int64(all - len(t.Kernels))
	r.left = min(r.left+r.rate*float64(nowNs-r.lastNs)/1e9, r.rate) - float64(len(t.Kernels))
	if r.lastNs = nowNs; r.left < 0 && !r.omitted.Omits(nowNs, nowNs) {
		leaveOut(nowNs, nowNs+restNs)
		r.skipSamples(nowNs + restNs)
	}
	return &t
}
