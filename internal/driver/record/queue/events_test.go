package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// traceConsumer is a Consumer of nothing but traces.
type traceConsumer func(*capture.Trace)

func (c traceConsumer) Flush() {}

func (c traceConsumer) Write(records ...capture.Record) {
	for _, record := range records {
		c(record.(*capture.Trace))
	}
}

// A million kernels are nearly three seconds of eight GPUs that decode.
func TestAMillionEventsOutlastAStallUnchanged(t *testing.T) {
	q, random := New(capturetest.Header(1, 1, 1, 0), nil, Sum), rand.New(rand.NewPCG(1, 28))
	q.sumRoom = 100 * smallSize // so that they are joined too
	var want, got capture.Trace
	for ns := int64(1e12); len(want.Kernels) < 1e6; {
		more := capture.Trace{Dropped: 1, Markers: []capture.Marker{{Name: "step", PID: 7, BeginNs: ns, EndNs: ns + 9}}}
		for range random.IntN(2000) {
			name := random.Uint32N(50)
			ns += random.Int64N(20_000)
			more.Kernels = append(more.Kernels, capture.Kernel{
				Name: string(rune('A' + name)), PID: 7, TID: 8, Queue: 1, Grid: [3]uint32{name << 8, 1, 1},
				LaunchNs: ns - 5000, BeginNs: ns, EndNs: ns + 3000, Resources: capture.Resources{VGPRs: name},
			})
		}
		want.Kernels, want.Markers = append(want.Kernels, more.Kernels...), append(want.Markers, more.Markers...)
		want.Dropped++
		q.Add([]capture.Record{&more})
	}
	q.Start(traceConsumer(func(t *capture.Trace) {
		got.Kernels, got.Markers = append(got.Kernels, t.Kernels...), append(got.Markers, t.Markers...)
		got.Dropped += t.Dropped
	}))
	q.Finish()
	if !slices.Equal(got.Kernels, want.Kernels) || !slices.Equal(got.Markers, want.Markers) {
		t.Errorf("%d of %d kernels came out, or they have changed", len(got.Kernels), len(want.Kernels))
	}
	if got.Dropped != want.Dropped || q.eventRoom != eventsBudget {
		t.Errorf("%d were dropped, not %d, and the room is now %d", got.Dropped, want.Dropped, q.eventRoom)
	}
}

// The program repeats a step of 40 kernels without a pause, so any slow step is an artefact of the queue.
func TestEventsThatAreDroppedMakeNoSlowStep(t *testing.T) {
	const perStep, kernelNs, perRecord = 40, 20_000, 1000
	h := capturetest.Header(1, 1, 1, 1)
	q, follower := New(h, nil, Sum), steps.NewFollower(h)
	defer follower.Close()
	for record := range int64(100) {
		var trace capture.Trace
		for n := record * perRecord; n < (record+1)*perRecord; n++ {
			begin := h.StartNs + n*kernelNs
			trace.Kernels = append(trace.Kernels, capture.Kernel{
				Name: string(rune('A' + n%perStep)), PID: 1, BeginNs: begin, EndNs: begin + kernelNs - 100,
			})
		}
		if q.eventRoom = eventsBudget; record%30 == 29 {
			q.eventRoom = -1
		}
		q.Add([]capture.Record{&trace})
	}
	var dropped, longest, count int64
	q.Start(traceConsumer(func(trace *capture.Trace) {
		if dropped += trace.Dropped; follower.Trace(trace) != nil {
			t.Error("the follower has failed")
		}
	}))
	q.Finish()
	if err := follower.Finish(); err != nil {
		t.Fatal(err)
	}
	err := follower.Log().Rows(steps.Judging{}, func(s *steps.Row) error {
		longest, count = max(longest, (s.EndNs-s.BeginNs)/s.Steps), count+s.Steps
		return nil
	})
	if err != nil || dropped != 3*perRecord || longest > 2*perStep*kernelNs || count < 96*perRecord/perStep {
		t.Errorf("%d kernels were dropped, and the longest of %d steps took %d ns (%v)", dropped, count, longest, err)
	}
}
