package credit_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

// launchedBy returns the rows of a marker, by looking at every kernel.
func (o *oracle) launchedBy(m capture.Marker) (rows []events.RangeRow) {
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
			rows = append(rows, events.RangeRow{
				Marker: m, TimeNs: first, Kernels: int64(len(begins)),
				GPU: d.Index, GPUBeginNs: first, GPUEndNs: slices.Max(ends),
			})
		}
	}
	if rows == nil {
		return []events.RangeRow{{Marker: m, TimeNs: m.BeginNs, GPU: -1}}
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
		e := credit.NewListing(o.header, credit.Request{})
		kt.Check(t, e.Add(&o.trace))
		kt.Check(t, e.Kernels(t.Context(), func(row *credit.KernelRow) error {
			got = append(got, fmt.Sprint(row.Kernel, row.Demangled, row.Overlapped, row.Short))
			if inAny := slices.ContainsFunc(o.trace.Markers, func(m capture.Marker) bool {
				return o.holds(&m, &row.Kernel)
			}); inAny != o.launchedIn(row.Range, &row.Kernel) {
				t.Errorf("seed %d: %+v has the wrong range", seed, row)
			}
			kernelTimes = append(kernelTimes, row.BeginNs)
			return nil
		}))
		kt.Check(t, e.Ranges(t.Context(), func(row *events.RangeRow) error {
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

func rows(t *testing.T, r *kt.Rig, o credit.Request, yield func(row *credit.KernelRow, bytes float64)) {
	t.Helper()
	o.Reopen = r.Open
	e := credit.NewListing(r.Header, o)
	defer e.Close()
	kt.Check(t, e.Add(&r.Trace))
	_, err := e.Measure(t.Context())
	kt.Check(t, err)
	names, _ := e.Metrics()
	kt.Check(t, e.Kernels(t.Context(), func(row *credit.KernelRow) error {
		yield(row, row.Metrics[slices.Index(names, "write_bytes")])
		return nil
	}))
}

func TestDispatchesAddUpToTheirEntries(t *testing.T) {
	for _, o := range []credit.Request{
		{}, {Filter: regexp.MustCompile("norm|attend")}, {Window: capture.Window{From: 3e6, To: 30e6}},
	} {
		r := kt.Layers(500, 1)
		r.OffsetNs, r.JitterNs, r.Pause = 1500, 900, [2]int64{9e6, 20e6}
		r.Record(1)
		sums, unsampled := ledger.Values{}, 0
		rows(t, r, o, func(row *credit.KernelRow, bytes float64) {
			if math.IsNaN(bytes) != (row.SampledNs == 0) {
				t.Fatalf("%+v", row)
			}
			if row.SampledNs == 0 {
				unsampled++
			} else {
				sums[row.Name] += bytes
			}
		})
		entries := r.Result(t, o).Kernels
		for _, e := range entries {
			kt.WantValue(t, "the table", sums, e.Name, e.Metrics["write_bytes"])
		}
		if len(sums) != len(entries) || unsampled == 0 {
			t.Errorf("%d names, %d in the report, and %d calls in the pause", len(sums), len(entries), unsampled)
		}
	}
}

func TestEachLongDispatchHasItsOwnCounts(t *testing.T) {
	r := &kt.Rig{Rates: func(k *capture.Kernel, _ int64) [3]float64 {
		return [3]float64{float64(k.TID), float64(k.TID), 0}
	}}
	for i := range 30 {
		r.Run("k", 20_000, 1_000_000).TID = 1 + i%5
	}
	r.Record(1)
	rows(t, r, credit.Request{}, func(row *credit.KernelRow, bytes float64) {
		if want := 64e6 * kt.RigXCCs * float64(row.TID); !(math.Abs(bytes/want-1) < 0.01) {
			t.Errorf("%g bytes, want %g", bytes, want)
		}
	})
}

// listed returns the rows of a listing of one trace, each as its name and beginning.
func listed(t *testing.T, h *capture.Header, r credit.Request, trace *capture.Trace) (all []string) {
	t.Helper()
	listing := credit.NewListing(h, r)
	defer listing.Close()
	kt.Check(t, listing.Add(trace))
	_, err := listing.Measure(t.Context())
	kt.Check(t, err)
	kt.Check(t, listing.Kernels(t.Context(), func(row *credit.KernelRow) error {
		all = append(all, fmt.Sprint(row.Name, "@", row.BeginNs-h.StartNs))
		return nil
	}))
	return all
}

func TestRangeFiltersTheRowsAsFilterDoes(t *testing.T) {
	r := &kt.Rig{Rates: kt.Steady(kt.LayerRates)}
	for i, name := range []string{"gemv", "gemv", "norm", "act", "gemv"} {
		r.Run(name, 0, 100_000).LaunchNs = int64(10 * (i + 1))
	}
	r.Record(1)
	r.Trace.Kernels[3].GPU = -1
	r.Trace.Markers = []capture.Marker{
		kt.RigRange("prefill", 5, 15), kt.RigRange("decode", 15, 45), kt.RigRange("layer", 25, 35),
	}
	decode := regexp.MustCompile("^dec")
	for want, request := range map[string]credit.Request{
		"[gemv@1100000 norm@1200000 act@1300000]": {Range: decode},
		"[gemv@1100000]": {Range: decode, Filter: regexp.MustCompile("gemv")},
		"[gemv@1000000]": {Range: regexp.MustCompile("prefill")},
		"[]":             {Range: regexp.MustCompile("other")},
		// The range ended on the host long before the window.
		"[norm@1200000 act@1300000]": {Range: decode, Window: capture.Window{From: 1_250_000}},
	} {
		if got := fmt.Sprint(listed(t, r.Header, request, &r.Trace)); got != want {
			t.Errorf("without samples: %s, want %s", got, want)
		}
		request.Reopen = r.Open
		if got := fmt.Sprint(listed(t, r.Header, request, &r.Trace)); got != want {
			t.Errorf("measured: %s, want %s", got, want)
		}
	}
}

func TestRowsAndReportAgreeWithBruteForceInAWindowAndARange(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 5))
		o, from := randomCase(random), 1+random.Int64N(oracleNs)
		to := from + random.Int64N(1000)
		o.header.StartNs = kt.Origin
		request := credit.Request{Window: capture.Window{From: time.Duration(from), To: time.Duration(to)}}
		if seed%2 == 0 {
			request.Range = regexp.MustCompile("r[01]")
		}
		// Each of these counts the calls of a name, and those that overlap another.
		want, inRows, inReport := map[string][2]int64{}, map[string][2]int64{}, map[string][2]int64{}
		count := func(counts map[string][2]int64, name string, overlapped bool) {
			c := counts[name]
			if c[0]++; overlapped {
				c[1]++
			}
			counts[name] = c
		}
		for i, k := range o.trace.Kernels {
			inRange := request.Range == nil || o.launchedIn("r0", &k) || o.launchedIn("r1", &k)
			if inRange && k.EndNs >= kt.Origin+from && k.BeginNs <= kt.Origin+to {
				count(want, k.Name, o.overlapped(i))
			}
		}
		listing := credit.NewListing(o.header, request)
		kt.Check(t, listing.Add(&o.trace))
		kt.Check(t, listing.Kernels(t.Context(), func(row *credit.KernelRow) error {
			count(inRows, row.Name, row.Overlapped)
			return nil
		}))
		listing.Close()
		for _, e := range kt.Measure(t, o.header, request, &o.trace).Kernels {
			inReport[e.Name] = [2]int64{e.Calls, e.Overlapped}
		}
		if !maps.Equal(inRows, want) || !maps.Equal(inReport, want) {
			t.Fatalf("seed %d: the rows have %v and the report %v, want %v", seed, inRows, inReport, want)
		}
	}
}

func TestARowFindsItsEntryInAnyGrouping(t *testing.T) {
	h := kt.Header(1, 1, kt.L2)
	trace := kt.Kernels(kt.Kernel("_Z4gemmv", 0, 0, 100), kt.Kernel("_Z4gemmv", 0, 100, 300),
		kt.Kernel("gemv", 0, 300, 700), kt.Kernel("softmax", 0, 700, 1500), kt.Kernel("elsewhere", 0, 1600, 1700))
	trace.Kernels[1].Grid[0], trace.Kernels[1].Operator, trace.Kernels[4].GPU = 64, "aten::mm", -1
	report := kt.Measure(t, h, credit.Request{}, trace)
	listing := credit.NewListing(h, credit.Request{})
	defer listing.Close()
	kt.Check(t, listing.Add(trace))
	for by, want := range map[string][]int64{
		ledger.ByName: {300, 300, 400, 800, 0}, ledger.ByGrid: {100, 200, 400, 800, 0},
		ledger.ByClass: {700, 700, 700, 800, 0}, ledger.ByOperator: {1300, 200, 1300, 1300, 0},
	} {
		index := ledger.NewIndex(ledger.Group(report.Kernels, by), by)
		var got []int64
		kt.Check(t, listing.Kernels(t.Context(), func(row *credit.KernelRow) error {
			got = append(got, cmp.Or(index.Find(row.Key), &ledger.Entry{}).DurationNs)
			return nil
		}))
		if !slices.Equal(got, want) {
			t.Errorf("by %s, the rows' entries took %v, want %v", by, got, want)
		}
	}
}

func TestRowsKeepWhatThereIsNoRoomForInAKey(t *testing.T) {
	trace := kt.Kernels()
	for i := range int64(events.MaxKernelKeys + 100) {
		k := kt.Kernel(fmt.Sprint("k", i), 0, i, i+1)
		k.Grid[0], k.Resources.VGPRs, k.Operator = uint32(i+1), 8, fmt.Sprint("op", i%3)
		trace.Kernels = append(trace.Kernels, k)
	}
	listing := credit.NewListing(kt.Header(1, 1, kt.L2), credit.Request{})
	defer listing.Close()
	kt.Check(t, listing.Add(trace))
	var got []capture.Kernel
	var last events.Key
	kt.Check(t, listing.Kernels(t.Context(), func(row *credit.KernelRow) error {
		got, last = append(got, row.Kernel), *row.Key
		return nil
	}))
	if !slices.Equal(got, trace.Kernels) || last.Name != "k#" || last.Grid[0] != 0 {
		t.Errorf("%d rows end with %+v, under the key %+v", len(got), got[len(got)-1], last)
	}
}
