package kernels

import (
	"context"
	"math"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
)

// origin puts every time above 2^53, where a float64 would round it.
const origin = 9_100_000_000_000_001

// header describes GPUs that sample every 100 ns, with a stream for each list of counters.
func header(gpus, xccs int, streams ...[]string) *capture.Header {
	h := &capture.Header{}
	for gpu := range gpus {
		h.Devices = append(h.Devices, capture.Device{
			Index: 2 * gpu, Node: gpu + 2, Product: "mi300x", Target: "gfx942", XCCs: xccs, SEs: 1, CUs: 10,
			ClockHz: 1e9,
		})
		for _, counters := range streams {
			s := capture.Stream{GPU: 2 * gpu, Interval: 100}
			for _, name := range counters {
				s.Columns = append(s.Columns, capture.Column{Name: name, Counter: name, Bits: 32})
			}
			h.Streams = append(h.Streams, s)
		}
	}
	return h
}

// batch has rows of 100 ns from a start, and a list of values for each counter.
func batch(stream, xcc int, start int64, columns ...[]uint32) *capture.Batch {
	b := &capture.Batch{Stream: stream, XCC: xcc, Rows: len(columns[0]), StartNs: origin + start}
	for row := range b.Rows {
		b.Time = append(b.Time, b.StartNs+100*int64(row+1))
	}
	for _, values := range columns {
		b.Values = append(b.Values, capture.Values{U32: values})
	}
	return b
}

var queues uint64

// kernel is on a queue of its own.
func kernel(name string, launch, begin, end int64) capture.Kernel {
	queues++
	return capture.Kernel{
		Queue: queues,
		Name:  name, PID: 1, TID: 1, LaunchNs: origin + launch, BeginNs: origin + begin, EndNs: origin + end,
	}
}

func pushed(name string, begin, end int64) capture.Marker {
	return capture.Marker{
		Name: name, Kind: capture.ThreadRange, PID: 1, TID: 1, BeginNs: origin + begin, EndNs: origin + end,
	}
}

func attribute(t testing.TB, h *capture.Header, o Options, trace *capture.Trace, batches ...*capture.Batch) *Result {
	t.Helper()
	a := New(h, o)
	defer a.Close()
	check(t, a.Collect(trace))
	check(t, a.Prepare(t.Context(), capture.NewSummary(h)))
	for _, b := range batches {
		check(t, a.Add(b))
	}
	check(t, a.Finish())
	return a.Result()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func find(t *testing.T, entries []Entry, name string) *Entry {
	t.Helper()
	for i := range entries {
		if entries[i].Name == name {
			return &entries[i]
		}
	}
	t.Fatalf("no entry %q among %d", name, len(entries))
	return nil
}

func wantValue(t *testing.T, what string, values Values, name string, want float64) {
	t.Helper()
	got, present := values[name]
	if !present || math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > 1e-9*math.Abs(want) {
		t.Errorf("%s: %s is %v (present: %v), want %v", what, name, got, present, want)
	}
}

// imported takes the place of a capture's own events.
func imported(trace *capture.Trace) Imported {
	return Imported{Kernels: true, Markers: true, Read: func(
		_ context.Context, _ *capture.Header, _ *capture.Summary, yield func(*capture.Trace) error,
	) ([]string, error) {
		return nil, yield(trace)
	}}
}
