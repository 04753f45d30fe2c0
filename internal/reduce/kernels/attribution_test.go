package kernels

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
)

var l2 = []string{"TCC_HIT", "TCC_MISS"}

func kernels(all ...capture.Kernel) *capture.Trace { return &capture.Trace{Kernels: all} }

func TestStraddlingSamplesAreSharedByTime(t *testing.T) {
	r := attribute(t, header(1, 2, l2), Options{}, kernels(kernel("_Z1bv", 0, 225, 250), kernel("_Z1av", 0, 50, 225)),
		batch(0, 0, 0, []uint32{100, 200, 400}, []uint32{0, 100, 800}),
		batch(0, 1, 50, []uint32{10}, []uint32{0}), batch(0, 1, 150, []uint32{40}, []uint32{400}))
	a, b := find(t, r.Kernels, "a()"), find(t, r.Kernels, "b()")
	wantValue(t, "a", a.Counters, "TCC_HIT", 50+200+100+10+30)
	wantValue(t, "a", a.Metrics, "l2_hit_rate", 390.0/(390+100+200+300))
	wantValue(t, "b", b.Counters, "TCC_HIT", 100+10)
	if a != &r.Kernels[0] || a.Short != 0 || b.Short != 1 || a.Overlapped+b.Overlapped != 0 || a.SampledNs != 175 {
		t.Errorf("%+v\n%+v", a, b)
	}
}

func TestARangeGetsWhatItLaunchedAndNotWhatRanDuringIt(t *testing.T) {
	trace := kernels(kernel("before", -50, 0, 100), kernel("inside", 20, 100, 200), kernel("nested", 40, 150, 300),
		kernel("after", 90, 300, 400))
	trace.Markers = []capture.Marker{pushed("inner", 30, 50), pushed("outer", 10, 90), pushed("empty", 100, 400)}
	trace.Markers = append(trace.Markers, capture.Marker{Name: "token"}, capture.Marker{Name: "token"})
	r := attribute(t, header(1, 1, l2), Options{Filter: regexp.MustCompile("^nest")}, trace,
		batch(0, 0, 0, []uint32{1, 10, 100, 1000}, make([]uint32, 4)))
	wantValue(t, "outer", find(t, r.Ranges, "outer").Counters, "TCC_HIT", 110)
	wantValue(t, "inner", find(t, r.Ranges, "inner").Counters, "TCC_HIT", 105)
	wantValue(t, "empty", find(t, r.Ranges, "empty").Metrics, "l2_hit_rate", math.NaN())
	if len(r.Kernels) != 1 || r.Kernels[0].Overlapped != 1 {
		t.Errorf("the filter must keep one kernel, and its overlap with a hidden one: %+v", r.Kernels)
	}
	if !slices.Equal(r.Marks, []Mark{{"token", 2}}) {
		t.Errorf("%+v", r.Marks)
	}
}

func TestOnlySampledTimeCounts(t *testing.T) {
	h := header(1, 1, []string{"TCC_EA0_WRREQ", "TCC_EA0_WRREQ_64B"}, l2)
	r := attribute(t, h, Options{}, kernels(kernel("k", 0, 0, 1000)),
		batch(0, 0, 0, []uint32{5}, []uint32{5}), batch(0, 0, 900, []uint32{15, 999}, []uint32{15, 999}))
	k := r.Kernels[0]
	wantValue(t, "k", k.Metrics, "write_bytes", 20*64)
	wantValue(t, "k", k.Metrics, "write_bandwidth", 20*64/200e-9)
	encoded, err := json.Marshal(k)
	check(t, err)
	if k.SampledNs != 200 || !strings.Contains(string(encoded), `"l2_hit_rate":null`) {
		t.Errorf("%s", encoded)
	}
}

func TestMergedWindowsCountTheirCycles(t *testing.T) {
	r := attribute(t, header(1, 1, []string{"SQ_ACTIVE_INST_VALU", "SQ_CYCLES"}), Options{},
		kernels(kernel("k", 0, 0, 200)),
		batch(0, 0, 0, []uint32{500, 1500}, []uint32{100, 300}))
	wantValue(t, "k", r.Kernels[0].Metrics, "valu_util", 2000.0/(400*10))
}

func TestAClockThatWrapsIsNotBelieved(t *testing.T) {
	h := header(1, 1, []string{"SQ_ACTIVE_INST_VALU", "SQ_CYCLES"})
	h.Streams[0].Interval = 1<<16 + 64
	h.Streams[0].Columns[1].Wraps = true
	r := attribute(t, h, Options{}, kernels(kernel("k", 0, 0, 100)), batch(0, 0, 0, []uint32{32_800}, []uint32{64}))
	wantValue(t, "k", r.Kernels[0].Metrics, "valu_util", 0.05)
}

func TestPartOfACounterFeedsNoMetric(t *testing.T) {
	h := header(1, 1, l2)
	h.Streams[0].Columns[0].Partial = true
	k := attribute(t, h, Options{}, kernels(kernel("k", 0, 0, 100)),
		batch(0, 0, 0, []uint32{3}, []uint32{1})).Kernels[0]
	if _, present := k.Metrics["l2_hit_rate"]; present || k.Counters["TCC_HIT (some instances)"] != 3 ||
		math.Round(k.Rates["TCC_HIT"]) != 3e7 {
		t.Errorf("%v, %v", k.Metrics, k.Counters)
	}
}

func TestMergeSumsBeforeItDivides(t *testing.T) {
	one := attribute(t, header(1, 1, l2), Options{}, kernels(kernel("k", 0, 0, 100)),
		batch(0, 0, 0, []uint32{1}, []uint32{9}))
	other := attribute(t, header(1, 1, []string{"TCC_MISS", "SQ_WAVES", "TCC_HIT"}), Options{},
		kernels(kernel("k", 0, 0, 100)),
		batch(0, 0, 0, []uint32{0}, []uint32{7}, []uint32{80}))
	k := Merge(one, other, one).Kernels[0]
	wantValue(t, "k", k.Metrics, "l2_hit_rate", 0.82)
	wantValue(t, "the first result", Merge(one).Kernels[0].Counters, "TCC_MISS", 9)
	if k.Calls != 3 || k.DurationNs != 300 || k.SampledNs != 300 {
		t.Errorf("%+v", k)
	}
}

// letters spells a number without digits.
func letters(n int) string {
	return strings.Map(func(r rune) rune { return r - '0' + 'a' }, fmt.Sprint(n))
}

func TestTooManyNamesAreJoinedAndNothingIsLost(t *testing.T) {
	const steps = 3 * maxMarkerNames
	trace := &capture.Trace{Markers: []capture.Marker{pushed("epoch 1", 0, 100*steps)}}
	for i := range steps {
		at := 100 * int64(i)
		trace.Kernels = append(trace.Kernels, kernel("k", at, at, at+100))
		trace.Markers = append(trace.Markers, pushed(fmt.Sprint("step ", i), at, at+1))
	}
	for i := range steps {
		trace.Markers = append(trace.Markers, pushed(letters(i), 100*int64(i), 100*int64(i)+1))
	}
	r := attribute(t, header(1, 1, l2), Options{}, trace,
		batch(0, 0, 0, slices.Repeat([]uint32{1}, steps), make([]uint32, steps)))
	var calls int64
	var hits float64
	for _, e := range r.Ranges {
		calls, hits = calls+e.Calls, hits+e.Counters["TCC_HIT"]
	}
	step := find(t, r.Ranges, "step #")
	if step.Calls != steps || find(t, r.Ranges, "epoch 1").Kernels != steps ||
		find(t, r.Ranges, otherName).Calls < maxMarkerNames {
		t.Errorf("%+v", step)
	}
	if len(r.Ranges) > 2*maxMarkerNames || calls != 2*steps+1 || hits != 3*steps || len(r.Notes) != 2 {
		t.Errorf("%d names, %d calls, %v hits, notes %q", len(r.Ranges), calls, hits, r.Notes)
	}
}

// More sets of ranges than there are labels, and more kernels than fit in memory.
func TestManyShuffledKernels(t *testing.T) {
	const names, count = 200, 80_000
	trace := &capture.Trace{}
	for i := range int64(count) {
		trace.Kernels = append(trace.Kernels, kernel(fmt.Sprint("k", i%names), 50*i-7, 50*i, 50*i+25))
		trace.Markers = append(trace.Markers, pushed(fmt.Sprint("inner", i%names), 50*i-7, 50*i))
		if i%names == 0 {
			trace.Markers = append(trace.Markers, pushed(fmt.Sprint("outer", i/names%names), 50*i-7, 50*(i+names)-7))
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(count, func(i, j int) {
		trace.Kernels[i], trace.Kernels[j] = trace.Kernels[j], trace.Kernels[i]
	})
	r := attribute(t, header(1, 1, l2), Options{}, trace,
		batch(0, 0, 0, slices.Repeat([]uint32{8}, count/2), make([]uint32, count/2)))
	if len(r.Kernels) != names || len(r.Ranges) != 2*names {
		t.Fatalf("%d kernels and %d ranges", len(r.Kernels), len(r.Ranges))
	}
	for _, e := range append(r.Kernels, r.Ranges...) {
		wantValue(t, e.Name, e.Counters, "TCC_HIT", 2*count/names)
	}
}

func TestTimelineNestsAndKeepsEveryEventWhileTheyFit(t *testing.T) {
	trace := kernels(kernel("a", 0, 0, 100), kernel("b", 0, 50, 150), kernel("c", 0, 100, 101))
	trace.Markers = []capture.Marker{
		pushed("inner", 0, 10), pushed("outer", 0, 20), {Name: "mark", PID: 1, TID: 1, BeginNs: origin + 5},
	}
	var got []string
	for _, lane := range attribute(t, header(1, 1, l2), Options{MaxSpans: 100}, trace).Lanes {
		for _, s := range lane.Spans {
			got = append(got, fmt.Sprintf("%s: %s %d-%d", lane.Title, s.Name, s.BeginNs-origin, s.EndNs-origin))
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
	trace := kernels(kernel("long", 0, 2e6, 4e6))
	for range 10_000 {
		at := r.Int64N(1e6)
		m := pushed("r", at, at+r.Int64N(3000))
		m.TID, m.Kind = r.IntN(400), capture.MarkerKind(r.IntN(3))
		trace.Kernels = append(trace.Kernels, kernel(fmt.Sprint("k", r.IntN(3)), at, at, at+r.Int64N(200)))
		trace.Markers = append(trace.Markers, m)
	}
	for _, limit := range []int{16, 100, 3000} {
		spans, events, long := 0, int64(0), false
		for _, lane := range attribute(t, header(1, 1, l2), Options{MaxSpans: limit}, trace).Lanes {
			for i, s := range lane.Spans {
				if i > 0 && s.BeginNs < lane.Spans[i-1].EndNs {
					t.Fatalf("%s: %+v overlaps the span before", lane.Title, s)
				}
				spans++
				events += s.Count
				long = long || s == Span{"long", origin + 2e6, origin + 4e6, 1, false}
			}
		}
		if spans > limit || spans < limit/4 || events != 20_001 || !long {
			t.Errorf("limit %d: %d spans of %d events; the long kernel stands alone: %v", limit, spans, events, long)
		}
	}
}

func TestImpossibleTimesDoNoHarm(t *testing.T) {
	trace := kernels(kernel("backwards", 0, 90, 10),
		capture.Kernel{Name: "endless", BeginNs: math.MinInt64, EndNs: math.MaxInt64}, capture.Kernel{GPU: -1})
	r := attribute(t, header(1, 1, l2), Options{MaxSpans: 1}, trace, batch(0, 0, 0, []uint32{3}, []uint32{1}))
	wantValue(t, "endless", find(t, r.Kernels, "endless").Counters, "TCC_HIT", 3)
	if find(t, r.Kernels, "backwards").DurationNs != 0 || len(r.Notes) != 1 {
		t.Errorf("%+v", r)
	}
}

func TestKernelsOfOneQueueOnlySeemToOverlap(t *testing.T) {
	trace := kernels(kernel("a", 0, 0, 2000), kernel("b", 0, 2000-568, 4000), kernel("c", 0, 5000, 9000),
		kernel("d", 0, 7000, 10_000), kernel("e", 0, 11_000, 12_000), kernel("other queue", 0, 11_900, 13_000))
	for i := range 5 {
		trace.Kernels[i].Queue = 0
	}
	r := attribute(t, header(1, 1, l2), Options{}, trace,
		batch(0, 0, 0, slices.Repeat([]uint32{100}, 130), make([]uint32, 130)))
	e := NewEvents(header(1, 1, l2), Options{})
	defer e.Close()
	check(t, e.Add(trace))
	check(t, e.Kernels(func(row *KernelRow) error {
		want := row.Name != "a" && row.Name != "b"
		if entry := find(t, r.Kernels, row.Name); row.Overlapped != want || (entry.Overlapped > 0) != want {
			t.Errorf("%s: %v in the table, and %d in the report", row.Name, row.Overlapped, entry.Overlapped)
		}
		return nil
	}))
	wantValue(t, "b", find(t, r.Kernels, "b").Counters, "TCC_HIT", 2000)
}

func TestARangeGetsTheWorkOfThreadsWithoutRanges(t *testing.T) {
	on := func(pid, tid int) capture.Kernel {
		k := kernel("k", 50, 100, 200)
		k.PID, k.TID = pid, tid
		return k
	}
	worker, threadless := pushed("worker", 0, 90), pushed("threadless", 0, 90)
	worker.TID, threadless.TID = 3, 0
	trace := kernels(on(1, 1), on(1, 2), on(1, 2), on(0, 2), on(1, 3), on(9, 2))
	trace.Markers = []capture.Marker{pushed("step", 0, 90), worker, threadless}
	r := attribute(t, header(1, 1, l2), Options{}, trace)
	for name, want := range map[string]int64{"step": 4, "worker": 4, "threadless": 5} {
		if got := find(t, r.Ranges, name).Kernels; got != want {
			t.Errorf("%s has %d kernels, want %d", name, got, want)
		}
	}
}

func TestUtilisationIsAShareOfTime(t *testing.T) {
	// Busy for 100 ns, and then idle for as long at a tenth of the clock.
	r := attribute(t, header(1, 1, []string{"SQ_ACTIVE_INST_VALU", "SQ_CYCLES"}), Options{},
		&capture.Trace{Kernels: []capture.Kernel{kernel("k", 0, 0, 200)}, Markers: []capture.Marker{pushed("r", 0, 1)}},
		batch(0, 0, 0, []uint32{1000, 0}, []uint32{100, 10}))
	wantValue(t, "k", r.Kernels[0].Metrics, "valu_util", 0.5)
	wantValue(t, "r", r.Ranges[0].Metrics, "valu_util", 0.5)
}

func TestCountersThatStandStillAreNoData(t *testing.T) {
	k := attribute(t, header(1, 1, []string{"SQ_WAVES", "SQ_CYCLES"}), Options{}, kernels(kernel("k", 0, 0, 200)),
		batch(0, 0, 0, []uint32{0}, []uint32{0}), batch(0, 0, 100, []uint32{7}, []uint32{100})).Kernels[0]
	wantValue(t, "k", k.Rates, "SQ_WAVES", 7/100e-9)
}

func TestImportedEventsFollowTheWindow(t *testing.T) {
	h := header(1, 1, l2)
	h.StartNs = origin
	trace := kernels(kernel("k", 0, 0, 99), kernel("k", 0, 600, 700))
	o := Options{Window: capture.Window{From: 500}, Imported: imported(trace)}
	if r := attribute(t, h, o, kernels()); r.KernelNs != 100 {
		t.Errorf("%+v", r.Kernels)
	}
}
