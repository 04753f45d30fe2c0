package credit_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

func TestStraddlingSamplesAreSharedByTime(t *testing.T) {
	r := kt.Measure(t, kt.Header(1, 2, kt.L2), credit.Request{},
		kt.Kernels(kt.Kernel("_Z1bv", 0, 225, 250), kt.Kernel("_Z1av", 0, 50, 225)),
		kt.Batch(0, 0, 0, []uint32{100, 200, 400}, []uint32{0, 100, 800}),
		kt.Batch(0, 1, 50, []uint32{10}, []uint32{0}), kt.Batch(0, 1, 150, []uint32{40}, []uint32{400}))
	a, b := kt.Find(t, r.Kernels, "a()"), kt.Find(t, r.Kernels, "b()")
	kt.WantValue(t, "a", a.Counters, "TCC_HIT", 50+200+100+10+30)
	kt.WantValue(t, "a", a.Metrics, "l2_hit_rate", 390.0/(390+100+200+300))
	kt.WantValue(t, "b", b.Counters, "TCC_HIT", 100+10)
	if a != &r.Kernels[0] || a.Short != 0 || b.Short != 1 || a.Overlapped+b.Overlapped != 0 || a.SampledNs != 175 {
		t.Errorf("%+v\n%+v", a, b)
	}
}

func TestARangeGetsWhatItLaunchedAndNotWhatRanDuringIt(t *testing.T) {
	trace := kt.Kernels(kt.Kernel("before", -50, 0, 100), kt.Kernel("inside", 20, 100, 200),
		kt.Kernel("nested", 40, 150, 300), kt.Kernel("after", 90, 300, 400))
	trace.Markers = []capture.Marker{
		kt.Pushed("inner", 30, 50), kt.Pushed("outer", 10, 90), kt.Pushed("empty", 100, 400),
	}
	trace.Markers = append(trace.Markers, capture.Marker{Name: "token"}, capture.Marker{Name: "token"})
	r := kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{Filter: regexp.MustCompile("^nest")}, trace,
		kt.Batch(0, 0, 0, []uint32{1, 10, 100, 1000}, make([]uint32, 4)))
	kt.WantValue(t, "outer", kt.Find(t, r.Ranges, "outer").Counters, "TCC_HIT", 110)
	kt.WantValue(t, "inner", kt.Find(t, r.Ranges, "inner").Counters, "TCC_HIT", 105)
	kt.WantValue(t, "empty", kt.Find(t, r.Ranges, "empty").Metrics, "l2_hit_rate", math.NaN())
	if len(r.Kernels) != 1 || r.Kernels[0].Overlapped != 1 {
		t.Errorf("the filter must keep one kernel, and its overlap with a hidden one: %+v", r.Kernels)
	}
	if !slices.Equal(r.Marks, []ledger.Mark{{Name: "token", Calls: 2}}) {
		t.Errorf("%+v", r.Marks)
	}
}

func TestOnlySampledTimeCounts(t *testing.T) {
	h := kt.Header(1, 1, []string{"TCC_EA0_WRREQ", "TCC_EA0_WRREQ_64B"}, kt.L2)
	r := kt.Measure(t, h, credit.Request{}, kt.Kernels(kt.Kernel("k", 0, 0, 1000)),
		kt.Batch(0, 0, 0, []uint32{5}, []uint32{5}), kt.Batch(0, 0, 900, []uint32{15, 999}, []uint32{15, 999}))
	k := r.Kernels[0]
	kt.WantValue(t, "k", k.Metrics, "write_bytes", 20*64)
	kt.WantValue(t, "k", k.Metrics, "write_bandwidth", 20*64/200e-9)
	encoded, err := json.Marshal(k)
	kt.Check(t, err)
	if k.SampledNs != 200 || !strings.Contains(string(encoded), `"l2_hit_rate":null`) {
		t.Errorf("%s", encoded)
	}
}

func TestMergedWindowsCountTheirCycles(t *testing.T) {
	r := kt.Measure(t, kt.Header(1, 1, []string{"SQ_ACTIVE_INST_VALU", "SQ_CYCLES"}), credit.Request{},
		kt.Kernels(kt.Kernel("k", 0, 0, 200)),
		kt.Batch(0, 0, 0, []uint32{500, 1500}, []uint32{100, 300}))
	kt.WantValue(t, "k", r.Kernels[0].Metrics, "valu_util", 2000.0/(400*10))
}

func TestAClockThatWrapsIsNotBelieved(t *testing.T) {
	h := kt.Header(1, 1, []string{"SQ_ACTIVE_INST_VALU", "SQ_CYCLES"})
	h.Streams[0].Interval = 1<<16 + 64
	h.Streams[0].Columns[1].Wraps = true
	r := kt.Measure(t, h, credit.Request{}, kt.Kernels(kt.Kernel("k", 0, 0, 100)),
		kt.Batch(0, 0, 0, []uint32{32_800}, []uint32{64}))
	kt.WantValue(t, "k", r.Kernels[0].Metrics, "valu_util", 0.05)
}

func TestPartOfACounterFeedsNoMetric(t *testing.T) {
	h := kt.Header(1, 1, kt.L2)
	h.Streams[0].Columns[0].Partial = true
	k := kt.Measure(t, h, credit.Request{}, kt.Kernels(kt.Kernel("k", 0, 0, 100)),
		kt.Batch(0, 0, 0, []uint32{3}, []uint32{1})).Kernels[0]
	if _, present := k.Metrics["l2_hit_rate"]; present || k.Counters["TCC_HIT (some instances)"] != 3 ||
		math.Round(k.Rates["TCC_HIT"]) != 3e7 {
		t.Errorf("%v, %v", k.Metrics, k.Counters)
	}
}

func TestMergeSumsBeforeItDivides(t *testing.T) {
	one := kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{}, kt.Kernels(kt.Kernel("k", 0, 0, 100)),
		kt.Batch(0, 0, 0, []uint32{1}, []uint32{9}))
	other := kt.Measure(t, kt.Header(1, 1, []string{"TCC_MISS", "SQ_WAVES", "TCC_HIT"}), credit.Request{},
		kt.Kernels(kt.Kernel("k", 0, 0, 100)),
		kt.Batch(0, 0, 0, []uint32{0}, []uint32{7}, []uint32{80}))
	k := ledger.Merge(one, other, one).Kernels[0]
	kt.WantValue(t, "k", k.Metrics, "l2_hit_rate", 0.82)
	kt.WantValue(t, "the first result", ledger.Merge(one).Kernels[0].Counters, "TCC_MISS", 9)
	if k.Calls != 3 || k.DurationNs != 300 || k.SampledNs != 300 {
		t.Errorf("%+v", k)
	}
}

// letters spells a number without digits.
func letters(n int) string {
	return strings.Map(func(r rune) rune { return r - '0' + 'a' }, fmt.Sprint(n))
}

func TestTooManyNamesAreJoinedAndNothingIsLost(t *testing.T) {
	const steps = 3 * events.MaxMarkerNames
	trace := &capture.Trace{Markers: []capture.Marker{kt.Pushed("epoch 1", 0, 100*steps)}}
	for i := range steps {
		at := 100 * int64(i)
		trace.Kernels = append(trace.Kernels, kt.Kernel("k", at, at, at+100))
		trace.Markers = append(trace.Markers, kt.Pushed(fmt.Sprint("step ", i), at, at+1))
	}
	for i := range steps {
		trace.Markers = append(trace.Markers, kt.Pushed(letters(i), 100*int64(i), 100*int64(i)+1))
	}
	r := kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{}, trace,
		kt.Batch(0, 0, 0, slices.Repeat([]uint32{1}, steps), make([]uint32, steps)))
	var calls int64
	var hits float64
	for _, e := range r.Ranges {
		calls, hits = calls+e.Calls, hits+e.Counters["TCC_HIT"]
	}
	step := kt.Find(t, r.Ranges, "step #")
	if step.Calls != steps || kt.Find(t, r.Ranges, "epoch 1").Kernels != steps ||
		kt.Find(t, r.Ranges, events.OtherName).Calls < events.MaxMarkerNames {
		t.Errorf("%+v", step)
	}
	if len(r.Ranges) > 2*events.MaxMarkerNames || calls != 2*steps+1 || hits != 3*steps || len(r.Notes) != 2 {
		t.Errorf("%d names, %d calls, %v hits, notes %q", len(r.Ranges), calls, hits, r.Notes)
	}
}

// More sets of ranges than there are labels, and more kernels than fit in memory.
func TestManyShuffledKernels(t *testing.T) {
	const names, count = 200, 80_000
	trace := &capture.Trace{}
	for i := range int64(count) {
		trace.Kernels = append(trace.Kernels, kt.Kernel(fmt.Sprint("k", i%names), 50*i-7, 50*i, 50*i+25))
		trace.Markers = append(trace.Markers, kt.Pushed(fmt.Sprint("inner", i%names), 50*i-7, 50*i))
		if i%names == 0 {
			trace.Markers = append(trace.Markers, kt.Pushed(fmt.Sprint("outer", i/names%names), 50*i-7, 50*(i+names)-7))
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(count, func(i, j int) {
		trace.Kernels[i], trace.Kernels[j] = trace.Kernels[j], trace.Kernels[i]
	})
	r := kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{}, trace,
		kt.Batch(0, 0, 0, slices.Repeat([]uint32{8}, count/2), make([]uint32, count/2)))
	if len(r.Kernels) != names || len(r.Ranges) != 2*names {
		t.Fatalf("%d kernels and %d ranges", len(r.Kernels), len(r.Ranges))
	}
	for _, e := range append(r.Kernels, r.Ranges...) {
		kt.WantValue(t, e.Name, e.Counters, "TCC_HIT", 2*count/names)
	}
}

func TestImpossibleTimesDoNoHarm(t *testing.T) {
	trace := kt.Kernels(kt.Kernel("backwards", 0, 90, 10),
		capture.Kernel{Name: "endless", BeginNs: math.MinInt64, EndNs: math.MaxInt64}, capture.Kernel{GPU: -1})
	r := kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{MaxSpans: 1}, trace,
		kt.Batch(0, 0, 0, []uint32{3}, []uint32{1}))
	kt.WantValue(t, "endless", kt.Find(t, r.Kernels, "endless").Counters, "TCC_HIT", 3)
	if kt.Find(t, r.Kernels, "backwards").DurationNs != 0 || len(r.Notes) != 1 {
		t.Errorf("%+v", r)
	}
}

func TestKernelsOfOneQueueOnlySeemToOverlap(t *testing.T) {
	trace := kt.Kernels(kt.Kernel("a", 0, 0, 2000), kt.Kernel("b", 0, 2000-568, 4000), kt.Kernel("c", 0, 5000, 9000),
		kt.Kernel("d", 0, 7000, 10_000), kt.Kernel("e", 0, 11_000, 12_000), kt.Kernel("other queue", 0, 11_900, 13_000))
	for i := range 5 {
		trace.Kernels[i].Queue = 0
	}
	r := kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{}, trace,
		kt.Batch(0, 0, 0, slices.Repeat([]uint32{100}, 130), make([]uint32, 130)))
	e := credit.NewListing(kt.Header(1, 1, kt.L2), credit.Request{})
	defer e.Close()
	kt.Check(t, e.Add(trace))
	kt.Check(t, e.Kernels(t.Context(), func(row *credit.KernelRow) error {
		want := row.Name != "a" && row.Name != "b"
		if entry := kt.Find(t, r.Kernels, row.Name); row.Overlapped != want || (entry.Overlapped > 0) != want {
			t.Errorf("%s: %v in the table, and %d in the report", row.Name, row.Overlapped, entry.Overlapped)
		}
		return nil
	}))
	kt.WantValue(t, "b", kt.Find(t, r.Kernels, "b").Counters, "TCC_HIT", 2000)
}

func TestARangeGetsTheWorkOfThreadsWithoutRanges(t *testing.T) {
	on := func(pid, tid int) capture.Kernel {
		k := kt.Kernel("k", 50, 100, 200)
		k.PID, k.TID = pid, tid
		return k
	}
	worker, threadless := kt.Pushed("worker", 0, 90), kt.Pushed("threadless", 0, 90)
	worker.TID, threadless.TID = 3, 0
	trace := kt.Kernels(on(1, 1), on(1, 2), on(1, 2), on(0, 2), on(1, 3), on(9, 2))
	trace.Markers = []capture.Marker{kt.Pushed("step", 0, 90), worker, threadless}
	r := kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{}, trace)
	for name, want := range map[string]int64{"step": 4, "worker": 4, "threadless": 5} {
		if got := kt.Find(t, r.Ranges, name).Kernels; got != want {
			t.Errorf("%s has %d kernels, want %d", name, got, want)
		}
	}
}

func TestUtilisationIsAShareOfTime(t *testing.T) {
	// Busy for 100 ns, and then idle for as long at a tenth of the clock.
	r := kt.Measure(t, kt.Header(1, 1, []string{"SQ_ACTIVE_INST_VALU", "SQ_CYCLES"}), credit.Request{},
		&capture.Trace{
			Kernels: []capture.Kernel{kt.Kernel("k", 0, 0, 200)}, Markers: []capture.Marker{kt.Pushed("r", 0, 1)},
		},
		kt.Batch(0, 0, 0, []uint32{1000, 0}, []uint32{100, 10}))
	kt.WantValue(t, "k", r.Kernels[0].Metrics, "valu_util", 0.5)
	kt.WantValue(t, "r", r.Ranges[0].Metrics, "valu_util", 0.5)
}

func TestCountersThatStandStillAreNoData(t *testing.T) {
	k := kt.Measure(t, kt.Header(1, 1, []string{"SQ_WAVES", "SQ_CYCLES"}), credit.Request{},
		kt.Kernels(kt.Kernel("k", 0, 0, 200)),
		kt.Batch(0, 0, 0, []uint32{0}, []uint32{0}), kt.Batch(0, 0, 100, []uint32{7}, []uint32{100})).Kernels[0]
	kt.WantValue(t, "k", k.Rates, "SQ_WAVES", 7/100e-9)
}

func TestImportedEventsFollowTheWindow(t *testing.T) {
	h := kt.Header(1, 1, kt.L2)
	h.StartNs = kt.Origin
	trace := kt.Kernels(kt.Kernel("k", 0, 0, 99), kt.Kernel("k", 0, 600, 700))
	o := credit.Request{Window: capture.Window{From: 500}, Imported: kt.Imported(trace)}
	if r := kt.Measure(t, h, o, kt.Kernels()); r.KernelNs != 100 {
		t.Errorf("%+v", r.Kernels)
	}
}

// figures returns as JSON all of a result that is there whichever outputs are asked for.
func figures(t *testing.T, r *ledger.Result) string {
	t.Helper()
	kernels := slices.Clone(r.Kernels)
	for i := range kernels {
		kernels[i].Fold = nil
	}
	encoded, err := json.Marshal([]any{kernels, r.Ranges, r.Marks, r.KernelNs, r.Notes})
	kt.Check(t, err)
	return string(encoded)
}

func TestNoFigureDependsOnTheOutputs(t *testing.T) {
	r := kt.Layers(200, 1)
	r.OffsetNs, r.JitterNs, r.Pause = 1500, 900, [2]int64{9e6, 11e6}
	r.Record(1)
	for _, plain := range []credit.Request{
		{}, {Filter: regexp.MustCompile("norm|attend")}, {Range: regexp.MustCompile("first")},
		{Window: capture.Window{From: 3e6, To: 15e6}},
	} {
		want := figures(t, r.Result(t, plain))
		if !strings.Contains(want, `"method":"fitted"`) {
			t.Fatalf("%+v: nothing is fitted", plain)
		}
		for outputs := 1; outputs < 12; outputs++ {
			request := plain
			request.Gaps, request.Fold = outputs&1 != 0, outputs&2 != 0
			request.MaxSpans = []int{0, 16, 100_000}[outputs/4]
			got := r.Result(t, request)
			if (len(got.Gaps) > 0) != request.Gaps || (got.Kernels[0].Fold != nil) != request.Fold ||
				(len(got.Lanes) > 0) != (request.MaxSpans > 0) {
				t.Errorf("%+v: the outputs are not those that were asked for", request)
			}
			if got := figures(t, got); got != want {
				t.Fatalf("%+v:\n got %s\nwant %s", request, got, want)
			}
		}
		plain.Reopen = r.Open
		listing := credit.NewListing(r.Header, plain)
		kt.Check(t, listing.Add(&r.Trace))
		withRows, err := listing.Measure(t.Context())
		listing.Close()
		kt.Check(t, err)
		if got := figures(t, withRows); got != want {
			t.Errorf("%+v, with rows:\n got %s\nwant %s", plain, got, want)
		}
	}
}
