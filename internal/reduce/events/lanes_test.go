package events_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

func TestTimelineNestsAndKeepsEveryEventWhileTheyFit(t *testing.T) {
	trace := kt.Kernels(kt.Kernel("a", 0, 0, 100), kt.Kernel("b", 0, 50, 150), kt.Kernel("c", 0, 100, 101))
	trace.Markers = []capture.Marker{
		kt.Pushed("inner", 0, 10), kt.Pushed("outer", 0, 20), {Name: "mark", PID: 1, TID: 1, BeginNs: kt.Origin + 5},
	}
	var got []string
	for _, lane := range kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{MaxSpans: 100}, trace).Lanes {
		for _, s := range lane.Spans {
			got = append(got, fmt.Sprintf("%s: %s %d-%d", lane.Title, s.Name, s.BeginNs-kt.Origin, s.EndNs-kt.Origin))
		}
	}
	want := []string{
		"Kernels, GPU 0: a 0-100", "Kernels, GPU 0: c 100-101", "Kernels, GPU 0 (2): b 50-150",
		"Ranges, thread 1: outer 0-20", "Ranges, thread 1 (2): inner 0-10", "Marks, thread 1: mark 5-5",
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestTimelineStaysWithinItsLimit(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	trace := kt.Kernels(kt.Kernel("long", 0, 2e6, 4e6))
	for range 10_000 {
		at := r.Int64N(1e6)
		m := kt.Pushed("r", at, at+r.Int64N(3000))
		m.TID, m.Kind = r.IntN(400), capture.MarkerKind(r.IntN(3))
		trace.Kernels = append(trace.Kernels, kt.Kernel(fmt.Sprint("k", r.IntN(3)), at, at, at+r.Int64N(200)))
		trace.Markers = append(trace.Markers, m)
	}
	for _, limit := range []int{16, 100, 3000} {
		spans, count, long := 0, int64(0), false
		for _, lane := range kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{MaxSpans: limit}, trace).Lanes {
			for i, s := range lane.Spans {
				if i > 0 && s.BeginNs < lane.Spans[i-1].EndNs {
					t.Fatalf("%s: %+v overlaps the span before", lane.Title, s)
				}
				spans++
				count += s.Count
				long = long || s == events.Span{
					Name: "long", BeginNs: kt.Origin + 2e6, EndNs: kt.Origin + 4e6, Count: 1, Key: s.Key,
				}
			}
		}
		if spans > limit || spans < limit/4 || count != 20_001 || !long {
			t.Errorf("limit %d: %d spans of %d events; the long kernel stands alone: %v", limit, spans, count, long)
		}
	}
}

func TestJoinedSpansKeepTheTimeInWhichNothingRan(t *testing.T) {
	trace := kt.Kernels()
	for i := range int64(1000) {
		trace.Kernels = append(trace.Kernels, kt.Kernel(fmt.Sprint("k", i%3), 0, 100*i, 100*i+30))
	}
	spans := kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{MaxSpans: 40}, trace).Lanes[0].Spans
	for _, s := range append(spans, events.JoinSpans(spans)) {
		if s.EndNs-s.BeginNs-s.IdleNs != 30*s.Count || (s.Key == nil) != (s.Count > 1) {
			t.Errorf("%+v is not of calls that take 30 ns each", s)
		}
	}
}
