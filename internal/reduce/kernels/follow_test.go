package kernels

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

func (r *rig) reducedHeader() *capture.Header { return bins.ReducedHeader(r.header, time.Millisecond) }

func rigRange(name string, begin, end int64) capture.Marker {
	return capture.Marker{Name: name, Kind: capture.ThreadRange, PID: 1, TID: 1, BeginNs: begin, EndNs: end}
}

func keep(records *[]*capture.Results) func(*capture.Results) error {
	return func(r *capture.Results) error {
		*records = append(*records, r)
		return nil
	}
}

// follow plays a recording as it would come live: each event some time after its end.
func (r *rig) follow(t *testing.T, delayNs int64) (records []*capture.Results) {
	t.Helper()
	f, left := NewFollower(r.reducedHeader(), keep(&records)), r.trace
	left.Kernels, left.Markers = slices.Clone(left.Kernels), slices.Clone(left.Markers)
	deliver := func(now int64) error {
		due := capture.Trace{Open: []capture.Marker{}}
		due.Kernels, left.Kernels = divide(left.Kernels, func(k *capture.Kernel) bool { return k.EndNs <= now })
		due.Markers, left.Markers = divide(left.Markers, func(m *capture.Marker) bool { return m.EndNs <= now })
		for _, m := range left.Markers {
			if m.BeginNs <= now {
				m.EndNs = now
				due.Open = append(due.Open, m)
			}
		}
		return f.Trace(&due)
	}
	var piece bins.Piece
	told, binner := int64(0), bins.New(r.header, bins.Options{Every: time.Millisecond, Detail: bins.XCC}, nil)
	check(t, capture.Batches(r.header, func(b *capture.Batch) error {
		if b.StartNs > told+50e6 {
			told = b.StartNs
			check(t, deliver(told-delayNs))
		}
		binner.Prepare(&piece, b)
		return f.Batch(b, &piece)
	}).Write(r.records...))
	check(t, deliver(math.MaxInt64))
	check(t, f.Close())
	return records
}

func (r *rig) restore(t *testing.T, o Options, records []*capture.Results) *Result {
	t.Helper()
	a := New(r.reducedHeader(), o)
	defer a.Close()
	for _, record := range records {
		check(t, a.Restore(record))
	}
	whole := capture.NewSummary(r.header)
	whole.Add(&capture.End{})
	check(t, a.Prepare(t.Context(), whole))
	check(t, a.Finish())
	return a.Result()
}

func TestShortKernelsAreFittedLive(t *testing.T) {
	const calls = 40_000
	r := layers(calls, 1)
	r.offsetNs = 1500
	r.record(1)
	records := r.follow(t, 60e6)
	got := r.restore(t, Options{Gaps: true}, records)
	for name, rates := range layerRates {
		e := find(t, got.Kernels, name)
		if e.Calls != calls || e.Method != Fitted || len(e.Errors) == 0 || e.SampledNs < e.BusyNs-1000 {
			t.Errorf("%+v", e)
		}
		for counter, want := range rates {
			wantRate(t, e, counter, want, 0.03)
		}
	}
	if first := find(t, got.Ranges, "first"); first.Calls != calls || first.Kernels != calls {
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
	r := &rig{rates: func(k *capture.Kernel, sinceNs int64) [3]float64 {
		if k.Name == "long" {
			return [3]float64{float64(sinceNs) / 1e9, 2, 0}
		}
		return [3]float64{0, 0, 1}
	}}
	for range 1500 {
		r.run("short", 1e5, 1e6).LaunchNs = rigStart // all at once, as a graph is
	}
	r.run("long", 700e6, 4e9)
	end := r.run("short", 1e5, 1e6).EndNs
	r.trace.Markers = []capture.Marker{rigRange("all", 1, end), rigRange("graph", rigStart-1, rigStart+1)}
	r.record(1)
	got := r.restore(t, Options{Gaps: true}, r.follow(t, 60e6))
	for _, want := range []struct {
		entry   *Entry
		kernels int64
		counts  [3]float64
	}{
		{find(t, got.Kernels, "long"), 1, [3]float64{8e9, 8e9, 0}},
		{find(t, got.Ranges, "all"), 1502, [3]float64{8e9, 8e9, 1501e6}},
		{find(t, got.Ranges, "graph"), 1500, [3]float64{0, 0, 1500e6}},
	} {
		e := want.entry
		for i, count := range want.counts {
			if got := e.Counters[rigCounters[i]] / rigXCCs; math.Abs(got-count) > 0.01*count+1e5 {
				t.Errorf("%s counted %g of %s, want %g", e.Name, got, rigCounters[i], count)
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
	r := layers(35_000, 1)
	r.record(1)
	e := find(t, r.restore(t, Options{}, r.follow(t, 1500e6)).Kernels, "norm")
	if e.Calls != 35_000 || e.SampledNs == 0 || e.SampledNs > e.BusyNs*3/4 {
		t.Errorf("%+v", e)
	}
	wantRate(t, e, 0, layerRates["norm"][0], 0.05)
}

func TestAHistoryStaysSmallAndExact(t *testing.T) {
	var h history
	const step, steps = 20_000_000, 180_000 // an hour
	for i := range int64(steps) {
		h.extend(&totals{width: 2, edges: []int64{i * step, (i + 1) * step}, sums: []float64{0, 0, step, 3}})
	}
	last := len(h.edges) - 1
	if last > mostEdges || h.at(last)[1] != 3*steps {
		t.Fatalf("%d rows count %v", last, h.at(last))
	}
	for row := range last {
		if length := h.edges[row+1] - h.edges[row]; length > max(step, (h.end()-h.edges[row+1])/rowsInAge) {
			t.Fatalf("row %d of %d is %d ns long", row, last, length)
		}
	}
}

func (r *rig) reduce(t testing.TB) (records []*capture.Results) {
	all := append([]capture.Record{&r.trace}, r.records...)
	open := func() (capture.Source, error) { return &replay{r.header, all}, nil }
	check(t, Reduce(t.Context(), r.reducedHeader(), Options{Reopen: open}, keep(&records)))
	return records
}

func TestResultsWithManyNamesTakeSeveralRecordsAndAreJoined(t *testing.T) {
	const steps = 8000
	r := &rig{rates: steady(layerRates)}
	for i := range steps {
		k := r.run("gemv", 1000, 20_000)
		r.trace.Markers = append(r.trace.Markers, rigRange(fmt.Sprint("step ", i), k.LaunchNs, k.BeginNs))
	}
	r.record(1)
	all := r.trace.Markers
	var records []*capture.Results
	for _, half := range [][]capture.Marker{all[:steps/2], all[steps/2:]} {
		r.trace.Markers = half
		records = append(records, r.reduce(t)...)
	}
	got := r.restore(t, Options{}, records)
	if len(records) < 3 || len(got.Ranges) != 1 || got.Ranges[0].Calls != steps || got.Ranges[0].Kernels != steps {
		t.Fatalf("%d records give %d ranges, from %+v", len(records), len(got.Ranges), got.Ranges[0])
	}
	wantRate(t, &got.Ranges[0], 0, layerRates["gemv"][0], 0.01)
}

func TestAWindowTakesOnlyWholeResults(t *testing.T) {
	r := layers(40_000, 1)
	r.record(1)
	records := r.follow(t, 0)
	second := records[1]
	window := capture.Window{From: time.Duration(second.FromNs - 1), To: time.Duration(second.ToNs + 1)}
	got, want := r.restore(t, Options{Window: window}, records), int64(0)
	for _, k := range r.trace.Kernels {
		if k.Name == "norm" && second.FromNs < k.EndNs && k.EndNs <= second.ToNs {
			want++
		}
	}
	if e := find(t, got.Kernels, "norm"); e.Calls != want || len(got.Notes) != 1 {
		t.Errorf("%d calls, want %d, and the notes %q", e.Calls, want, got.Notes)
	}
}

func FuzzStored(f *testing.F) {
	r := layers(30, 1)
	r.record(1)
	seed, _ := io.ReadAll(flate.NewReader(bytes.NewReader(r.reduce(f)[0].Data)))
	f.Add(seed)
	f.Add([]byte(`{"parts":[{"kind":"range","kernels":1,"credits":[{"stream":0,"sums":[1,0,0,0,0]}]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var data bytes.Buffer
		w, _ := flate.NewWriter(&data, flate.NoCompression)
		_, _ = w.Write(text)
		check(t, w.Close())
		if _, err := decodeStored(r.reducedHeader(), data.Bytes()); err == nil {
			twice := []*capture.Results{{Data: data.Bytes()}, {Data: data.Bytes()}}
			if got := r.restore(t, Options{Gaps: true}, twice); got.Kernels == nil {
				t.Error("no list of kernels")
			}
		}
	})
}
