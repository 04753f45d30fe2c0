package kernels

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
)

// launchedBy returns the rows of a marker, by looking at every kernel.
func (o *oracle) launchedBy(m capture.Marker) (rows []RangeRow) {
	if m.Kind == capture.Mark {
		m.EndNs = m.BeginNs
	}
	for _, d := range o.header.Devices {
		var begins, ends []int64
		for _, k := range o.trace.Kernels {
			if k.GPU == d.Index && o.holds(&m, &k) {
				begins = append(begins, k.BeginNs)
				ends = append(ends, k.EndNs)
			}
		}
		if begins != nil {
			first := slices.Min(begins)
			rows = append(rows, RangeRow{m, first, int64(len(begins)), d.Index, first, slices.Max(ends)})
		}
	}
	if rows == nil {
		return []RangeRow{{Marker: m, TimeNs: m.BeginNs, GPU: -1}}
	}
	return rows
}

func TestEventsAgreeWithBruteForce(t *testing.T) {
	for seed := range uint64(150) {
		o := randomCase(rand.New(rand.NewPCG(seed, 2)))
		var got, want []string
		for i, k := range o.trace.Kernels {
			want = append(want, fmt.Sprint(k, k.Name, o.overlapped(i), k.EndNs-k.BeginNs < 100))
		}
		for _, m := range o.trace.Markers {
			for _, row := range o.launchedBy(m) {
				want = append(want, fmt.Sprint(row))
			}
		}
		var kernelTimes, rangeTimes []int64
		e := NewEvents(o.header, Options{})
		check(t, e.Add(&o.trace))
		check(t, e.Kernels(func(row *KernelRow) error {
			got = append(got, fmt.Sprint(row.Kernel, row.Demangled, row.Overlapped, row.Short))
			if inAny := slices.ContainsFunc(o.trace.Markers, func(m capture.Marker) bool {
				return o.holds(&m, &row.Kernel)
			}); inAny != o.launchedIn(row.Range, &row.Kernel) {
				t.Errorf("seed %d: %+v has the wrong range", seed, row)
			}
			kernelTimes = append(kernelTimes, row.BeginNs)
			return nil
		}))
		check(t, e.Ranges(func(row *RangeRow) error {
			got = append(got, fmt.Sprint(*row))
			rangeTimes = append(rangeTimes, row.TimeNs)
			return nil
		}))
		e.Close()
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) || !slices.IsSorted(kernelTimes) || !slices.IsSorted(rangeTimes) {
			t.Fatalf("seed %d: out of order, or\n got %q\nwant %q", seed, got, want)
		}
	}
}

func (r *rig) rows(t *testing.T, o Options, yield func(row *KernelRow, bytes float64)) {
	t.Helper()
	o.Reopen = r.open
	e := NewEvents(r.header, o)
	defer e.Close()
	check(t, e.Add(&r.trace))
	_, err := e.Measure(t.Context())
	check(t, err)
	names, _ := e.Metrics()
	check(t, e.Kernels(func(row *KernelRow) error {
		yield(row, row.Metrics[slices.Index(names, "write_bytes")])
		return nil
	}))
}

func TestDispatchesAddUpToTheirEntries(t *testing.T) {
	for _, o := range []Options{
		{}, {Filter: regexp.MustCompile("norm|attend")}, {Window: capture.Window{From: 3e6, To: 30e6}},
	} {
		r := layers(500, 1)
		r.offsetNs, r.jitterNs, r.pause = 1500, 900, [2]int64{9e6, 20e6}
		r.record(1)
		sums, unsampled := Values{}, 0
		r.rows(t, o, func(row *KernelRow, bytes float64) {
			if math.IsNaN(bytes) != (row.SampledNs == 0) {
				t.Fatalf("%+v", row)
			}
			if row.SampledNs == 0 {
				unsampled++
			} else {
				sums[row.Name] += bytes
			}
		})
		entries := r.result(t, o).Kernels
		for _, e := range entries {
			wantValue(t, "the table", sums, e.Name, e.Metrics["write_bytes"])
		}
		if len(sums) != len(entries) || unsampled == 0 {
			t.Errorf("%d names, %d in the report, and %d calls in the pause", len(sums), len(entries), unsampled)
		}
	}
}

func TestEachLongDispatchHasItsOwnCounts(t *testing.T) {
	r := &rig{rates: func(k *capture.Kernel, _ int64) [3]float64 {
		return [3]float64{float64(k.TID), float64(k.TID), 0}
	}}
	for i := range 30 {
		r.run("k", 20_000, 1_000_000).TID = 1 + i%5
	}
	r.record(1)
	r.rows(t, Options{}, func(row *KernelRow, bytes float64) {
		if want := 64e6 * rigXCCs * float64(row.TID); !(math.Abs(bytes/want-1) < 0.01) {
			t.Errorf("%g bytes, want %g", bytes, want)
		}
	})
}

func TestAMeterWaitsForEveryXCCThatItHasRoomFor(t *testing.T) {
	a := New(header(1, 2, l2), Options{})
	check(t, a.prepare(t.Context()))
	m := a.newMeter(&a.gpus[0])
	defer m.pieces.Close()
	m.slots = 2
	var hits []float64
	m.emit = func(_ *piece, sums []float64) { hits = append(hits, sums[sumCounters]) }
	for i := range int64(5) {
		m.list(origin+100*i, origin+100*i, origin+100*i+100, 0)
	}
	for xcc, values := range [][]uint32{{1, 2, 3, 4}, {10, 20, 30, 40}} {
		a.totals.load(batch(0, xcc, 0, values, values), a.streams[0].layout(), 0)
		m.add(&a.totals, 0, xcc)
	}
	m.finish()
	if !slices.Equal(hits, []float64{1, 2, 33, 44, 0}) {
		t.Errorf("%v", hits)
	}
}
