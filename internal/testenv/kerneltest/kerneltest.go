// Package kerneltest makes up kernels, ranges and samples for the tests of the packages that measure them.
//
// Header, Batch and Kernel build small cases whose answers can be worked out by hand. A Rig builds a whole
// recording from rates that the test chooses, which are then the truth that a fit must find.
package kerneltest

import (
	"context"
	"math"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// Origin puts every time above 2^53, where a float64 would round it.
const Origin = 9_100_000_000_000_001

// Header describes GPUs that sample every 100 ns, with a stream for each list of counters.
func Header(gpus, xccs int, streams ...[]string) *capture.Header {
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

// Batch has rows of 100 ns from a start, and a list of values for each counter.
func Batch(stream, xcc int, start int64, columns ...[]uint32) *capture.Batch {
	b := &capture.Batch{Stream: stream, XCC: xcc, Rows: len(columns[0]), StartNs: Origin + start}
	for row := range b.Rows {
		b.Time = append(b.Time, b.StartNs+100*int64(row+1))
	}
	for _, values := range columns {
		b.Values = append(b.Values, capture.Values{U32: values})
	}
	return b
}

var queues uint64

// Kernel returns a dispatch on a queue of its own. Its times count from Origin.
func Kernel(name string, launch, begin, end int64) capture.Kernel {
	queues++
	return capture.Kernel{
		Queue: queues,
		Name:  name, PID: 1, TID: 1, LaunchNs: Origin + launch, BeginNs: Origin + begin, EndNs: Origin + end,
	}
}

// Pushed returns a range of the thread that launches the kernels.
func Pushed(name string, begin, end int64) capture.Marker {
	return capture.Marker{
		Name: name, Kind: capture.ThreadRange, PID: 1, TID: 1, BeginNs: Origin + begin, EndNs: Origin + end,
	}
}

// Measure runs the stages on a trace and some batches, without aligning the clocks.
func Measure(
	t testing.TB, h *capture.Header, o credit.Request, trace *capture.Trace, batches ...*capture.Batch,
) *ledger.Result {
	t.Helper()
	builder := events.NewBuilder(h, o.Events())
	defer builder.Close()
	Check(t, builder.Add(trace))
	_, err := builder.Import(t.Context(), capture.NewSummary(h))
	Check(t, err)
	table, err := builder.Build(t.Context())
	Check(t, err)
	layout, err := ledger.NewLayout(h)
	Check(t, err)
	m, err := credit.Start(t.Context(), table, layout, credit.Options{Gaps: o.Gaps, Fold: o.Fold})
	Check(t, err)
	defer m.Close()
	var share credit.Share
	for _, b := range batches {
		m.Prepare(&share, b, nil)
		Check(t, m.Commit(&share))
	}
	l, err := m.Finish()
	Check(t, err)
	r := l.Result()
	r.Lanes, err = table.Lanes(t.Context(), o.MaxSpans)
	Check(t, err)
	return r
}

// Check ends the test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Find returns the entry with a name, or ends the test.
func Find(t *testing.T, entries []ledger.Entry, name string) *ledger.Entry {
	t.Helper()
	for i := range entries {
		if entries[i].Name == name {
			return &entries[i]
		}
	}
	t.Fatalf("no entry %q among %d", name, len(entries))
	return nil
}

// WantValue checks a value to nine digits. want may be NaN.
func WantValue(t *testing.T, what string, values ledger.Values, name string, want float64) {
	t.Helper()
	got, present := values[name]
	if !present || math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > 1e-9*math.Abs(want) {
		t.Errorf("%s: %s is %v (present: %v), want %v", what, name, got, present, want)
	}
}

// Imported takes the place of a capture's own events.
func Imported(trace *capture.Trace) events.Imported {
	return events.Imported{Kernels: true, Markers: true, Read: func(
		_ context.Context, _ *capture.Header, _ *capture.Summary, yield func(*capture.Trace) error,
	) ([]string, error) {
		return nil, yield(trace)
	}}
}

// L2 is the counters of the L2 hit rate.
var L2 = []string{"TCC_HIT", "TCC_MISS"}

// Kernels returns a trace of some dispatches.
func Kernels(all ...capture.Kernel) *capture.Trace { return &capture.Trace{Kernels: all} }
