package audit

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
	"github.com/rocspm/rocspm/internal/testenv/silicon"
)

// check audits a trace against samples from real silicon. It returns the warnings and the untraced time.
func check(t *testing.T, r *silicon.Recording, trace *capture.Trace) (warnings []capture.Note, ns int64) {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	h := r.Header()
	builder := events.NewBuilder(h, events.Options{})
	defer builder.Close()
	must(builder.Add(trace))
	table, err := builder.Build(t.Context())
	must(err)
	a, err := New(t.Context(), table)
	must(err)
	defer a.Close()
	layout := &metrics.NewLayout(h, h.Devices[0]).Streams[0]
	var sums prefix.Sums
	must(capture.Batches(h, func(b *capture.Batch) error {
		sums.Load(b, nil, layout)
		var signals Signals
		signals.Load(layout, &sums)
		a.Add(0, 0, &signals)
		return nil
	}).Write(r.Samples()...))
	findings, err := a.Finish()
	must(err)
	// Stretches that divide the holes add up to the whole.
	cursor := a.Untraced(0)
	for from := r.Edges[0]; from < r.Edges[len(r.Edges)-1]; from += 70_001 {
		ns += cursor.Between(from, from+70_001)
	}
	if whole := a.Untraced(0).Between(0, 1<<60); math.Abs(float64(whole-ns)) > 1e4 {
		t.Errorf("the parts have %d ns, and the whole %d", ns, whole)
	}
	return slices.DeleteFunc(findings, func(n capture.Note) bool { return !n.Warning }), ns
}

func TestAWholeTraceHasNoUntracedWorkEvenIfItsClockIsOff(t *testing.T) {
	for _, name := range []string{"decode_b1", "known_fixed"} {
		fine := silicon.Load(t, name)
		for _, us := range []int{4, 16} {
			r := fine.Summed(us)
			for _, offNs := range []int64{0, -8000, 60_000, 2e6} {
				trace := r.Trace()
				for i := range trace.Kernels {
					trace.Kernels[i].BeginNs += offNs
					trace.Kernels[i].EndNs += offNs
				}
				if warnings, ns := check(t, r, trace); len(warnings) > 0 || ns != 0 {
					t.Errorf("%s at %d us, %d ns off: %d ns, %v", name, us, offNs, ns, warnings)
				}
			}
		}
	}
}

func TestDroppedKernelsAreUntracedWork(t *testing.T) {
	fine := silicon.Load(t, "decode_b1")
	for _, us := range []int{4, 16} {
		r := fine.Summed(us)
		for _, share := range []float64{0.3, 0.87} {
			random := rand.New(rand.NewPCG(1, 2))
			all := r.Trace().Kernels
			kept := &capture.Trace{}
			var droppedNs float64
			for i, k := range all {
				if i > 0 && i < len(all)-1 && random.Float64() < share {
					droppedNs += float64(k.EndNs - k.BeginNs)
				} else {
					kept.Kernels = append(kept.Kernels, k)
				}
			}
			warnings, ns := check(t, r, kept)
			t.Logf("%d us, %v dropped: found %.3f of their time", us, share, float64(ns)/droppedNs)
			if len(warnings) != 1 || warnings[0].Code != "untraced_work" || math.Abs(float64(ns)/droppedNs-1) > 0.1 {
				t.Errorf("%d us, %v dropped: %d ns of %.0f, %v", us, share, ns, droppedNs, warnings)
			}
		}
	}
}

func TestACopyExplainsWaves(t *testing.T) {
	r := silicon.Load(t, "decode_b1").Summed(8)
	trace := &capture.Trace{}
	for i, k := range r.Trace().Kernels {
		if i%100 < 50 {
			trace.Kernels = append(trace.Kernels, k)
		} else {
			trace.Copies = append(trace.Copies, capture.MemoryCopy{BeginNs: k.BeginNs, EndNs: k.EndNs})
		}
	}
	if warnings, ns := check(t, r, trace); len(warnings) > 0 || ns != 0 {
		t.Errorf("%d ns, %v", ns, warnings)
	}
}
