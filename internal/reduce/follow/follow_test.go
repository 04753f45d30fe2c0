package follow

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

// play plays a recording as it would come live: each event some time after its end.
func play(t *testing.T, r *kt.Rig, delayNs int64, output Output) {
	t.Helper()
	f, err := New(r.ReducedHeader(), output)
	kt.Check(t, err)
	left := r.Trace
	left.Kernels, left.Markers = slices.Clone(left.Kernels), slices.Clone(left.Markers)
	deliver := func(now int64) error {
		due := capture.Trace{Open: []capture.Marker{}}
		due.Kernels, left.Kernels = divide(left.Kernels, nil, func(k *capture.Kernel) bool { return k.EndNs <= now })
		due.Markers, left.Markers = divide(left.Markers, nil, func(m *capture.Marker) bool { return m.EndNs <= now })
		for _, m := range left.Markers {
			if m.BeginNs <= now {
				m.EndNs = now
				due.Open = append(due.Open, m)
			}
		}
		return f.Trace(&due)
	}
	var piece bins.Piece
	told, binner := int64(0), bins.New(r.Header, bins.Options{Every: time.Millisecond, Detail: bins.XCC}, nil)
	kt.Check(t, capture.Batches(r.Header, func(b *capture.Batch) error {
		if b.StartNs > told+50e6 {
			told = b.StartNs
			kt.Check(t, deliver(told-delayNs))
		}
		binner.Prepare(&piece, b)
		return f.Batch(b, &piece)
	}).Write(r.Records...))
	kt.Check(t, deliver(math.MaxInt64))
	kt.Check(t, f.Close())
}

func follow(t *testing.T, r *kt.Rig, delayNs int64) (records []*capture.Results) {
	t.Helper()
	play(t, r, delayNs, Output{Record: kt.Keep(&records)})
	return records
}

func TestShortKernelsAreFittedLive(t *testing.T) {
	const calls = 40_000
	r := kt.Layers(calls, 1)
	r.OffsetNs = 1500
	r.Record(1)
	records := follow(t, r, 60e6)
	got := r.Restore(t, credit.Request{Gaps: true}, records)
	for name, rates := range kt.LayerRates {
		e := kt.Find(t, got.Kernels, name)
		if e.Calls != calls || e.Method != ledger.Fitted || len(e.Errors) == 0 || e.SampledNs < e.BusyNs-1000 {
			t.Errorf("%+v", e)
		}
		for counter, want := range rates {
			kt.WantRate(t, e, counter, want, 0.03)
		}
	}
	if first := kt.Find(t, got.Ranges, "first"); first.Calls != calls || first.Kernels != calls {
		t.Errorf("%+v", first)
	}
	gaps := int64(0)
	for _, gap := range got.Gaps {
		gaps += gap.Count
	}
	if len(records) < 3 || gaps != 5*calls-1 || len(got.Notes) != 1 {
		t.Errorf("%d records, %d gaps, and the notes %q", len(records), gaps, got.Notes)
	}
}

// A kernel or a range is told of when it ends, long after the samples of its beginning have gone.
func TestLongKernelsAndRangesKeepTheirPast(t *testing.T) {
	r := &kt.Rig{Rates: func(k *capture.Kernel, sinceNs int64) [3]float64 {
		if k.Name == "long" {
			return [3]float64{float64(sinceNs) / 1e9, 2, 0}
		}
		return [3]float64{0, 0, 1}
	}}
	for range 1500 {
		r.Run("short", 1e5, 1e6).LaunchNs = kt.RigStart // all at once, as a graph is
	}
	r.Run("long", 700e6, 4e9)
	end := r.Run("short", 1e5, 1e6).EndNs
	r.Trace.Markers = []capture.Marker{kt.RigRange("all", 1, end), kt.RigRange("graph", kt.RigStart-1, kt.RigStart+1)}
	r.Record(1)
	got := r.Restore(t, credit.Request{Gaps: true}, follow(t, r, 60e6))
	for _, want := range []struct {
		entry   *ledger.Entry
		kernels int64
		counts  [3]float64
	}{
		{kt.Find(t, got.Kernels, "long"), 1, [3]float64{8e9, 8e9, 0}},
		{kt.Find(t, got.Ranges, "all"), 1502, [3]float64{8e9, 8e9, 1501e6}},
		{kt.Find(t, got.Ranges, "graph"), 1500, [3]float64{0, 0, 1500e6}},
	} {
		e := want.entry
		for i, count := range want.counts {
			if got := e.Counters[kt.RigCounters[i]] / kt.RigXCCs; math.Abs(got-count) > 0.01*count+1e5 {
				t.Errorf("%s counted %g of %s, want %g", e.Name, got, kt.RigCounters[i], count)
			}
		}
		if e.Calls != 1 || e.Kernels != want.kernels {
			t.Errorf("%s has %d calls and %d kernels", e.Name, e.Calls, e.Kernels)
		}
	}
	if gap := got.Gaps[0]; gap.Before != "long" || gap.DurationNs != 700e6 {
		t.Errorf("%+v", gap)
	}
}

func TestAShortKernelThatComesTooLateIsCountedAndNotSampled(t *testing.T) {
	r := kt.Layers(35_000, 1)
	r.Record(1)
	e := kt.Find(t, r.Restore(t, credit.Request{}, follow(t, r, 1500e6)).Kernels, "norm")
	if e.Calls != 35_000 || e.SampledNs == 0 || e.SampledNs > e.BusyNs*3/4 {
		t.Errorf("%+v", e)
	}
	kt.WantRate(t, e, 0, kt.LayerRates["norm"][0], 0.05)
}

func TestAHistoryStaysSmallAndExact(t *testing.T) {
	var h history
	const step, steps = 20_000_000, 180_000 // an hour
	for i := range int64(steps) {
		h.extend(&prefix.Sums{Width: 2, Edges: []int64{i * step, (i + 1) * step}, Values: []float64{0, 0, step, 3}})
	}
	last := len(h.Edges) - 1
	if last > maxEdges || h.At(last)[1] != 3*steps {
		t.Fatalf("%d rows count %v", last, h.At(last))
	}
	for row := range last {
		if length := h.Edges[row+1] - h.Edges[row]; length > max(step, (h.EndNs()-h.Edges[row+1])/rowsInAge) {
			t.Fatalf("row %d of %d is %d ns long", row, last, length)
		}
	}
}

func TestAWindowTakesOnlyWholeResults(t *testing.T) {
	r := kt.Layers(40_000, 1)
	r.Record(1)
	records := follow(t, r, 0)
	second := records[1]
	window := capture.Window{From: time.Duration(second.FromNs - 1), To: time.Duration(second.ToNs + 1)}
	got, want := r.Restore(t, credit.Request{Window: window}, records), int64(0)
	for _, k := range r.Trace.Kernels {
		if k.Name == "norm" && second.FromNs < k.EndNs && k.EndNs <= second.ToNs {
			want++
		}
	}
	if e := kt.Find(t, got.Kernels, "norm"); e.Calls != want || len(got.Notes) != 1 {
		t.Errorf("%d calls, want %d, and the notes %q", e.Calls, want, got.Notes)
	}
}

func TestTheLedgersOfEpochsAddUpWithoutAFile(t *testing.T) {
	const calls = 30_000
	r := kt.Layers(calls, 1)
	r.Record(1)
	var sum ledger.Ledger
	epochs := 0
	play(t, r, 60e6, Output{Ledger: func(l *ledger.Ledger) error {
		sum.Add(l)
		epochs++
		return nil
	}})
	got := sum.Result()
	var kernelNs int64
	for _, k := range r.Trace.Kernels {
		kernelNs += k.EndNs - k.BeginNs
	}
	if epochs < 3 || got.KernelNs != kernelNs || kt.Find(t, got.Ranges, "first").Kernels != calls {
		t.Errorf("%d epochs have %d ns of kernels, want %d, and the ranges %+v",
			epochs, got.KernelNs, kernelNs, got.Ranges)
	}
	for name, rates := range kt.LayerRates {
		e := kt.Find(t, got.Kernels, name)
		if e.Calls != calls || e.Method != ledger.Fitted || len(e.Errors) == 0 {
			t.Errorf("%+v", e)
		}
		kt.WantRate(t, e, 0, rates[0], 0.03)
	}
}
