package ledger_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

func TestGroupings(t *testing.T) {
	trace := kt.Kernels(kt.Kernel("gemm_a", 0, 0, 100), kt.Kernel("gemm_a", 0, 100, 300),
		kt.Kernel("gemv", 0, 300, 700), kt.Kernel("softmax", 0, 700, 750), kt.Kernel("gemv", 0, 0, 30))
	for i, operator := range []string{"aten::mm", "aten::bmm", "aten::mm", "", "aten::mm"} {
		k := &trace.Kernels[i]
		k.Operator, k.Grid, k.Workgroup = operator, [3]uint32{100 * uint32(1+i%2), 2, 1}, [3]uint32{64, 1, 1}
		k.Resources.VGPRs = 32
	}
	trace.Kernels[4].GPU = 2
	r := kt.Measure(t, kt.Header(2, 1, kt.L2), credit.Request{}, trace,
		kt.Batch(0, 0, 0, []uint32{1, 2, 4, 8, 16, 32, 64, 128}, make([]uint32, 8)))
	list := func(entries []ledger.Entry) (all string) {
		for _, e := range entries {
			all += fmt.Sprintf("%s %s %d %d %g; ", e.Name, e.Grid, e.Calls, e.DurationNs, e.Counters["TCC_HIT"])
		}
		return all
	}
	for by, want := range map[string]string{
		ledger.ByName:     "gemv  2 430 120; gemm_a  2 300 7; softmax  1 50 64; ",
		ledger.ByClass:    "gemm  4 730 127; reduction  1 50 64; ",
		ledger.ByOperator: "aten::mm  3 530 121; aten::bmm  1 200 6; (no operator)  1 50 64; ",
		ledger.ByGrid: "gemv 100x2x1/64x1x1 2 430 120; gemm_a 200x2x1/64x1x1 1 200 6; gemm_a 100x2x1/64x1x1 1 100 1; " +
			"softmax 200x2x1/64x1x1 1 50 64; ",
	} {
		if got := list(ledger.Group(r.Kernels, by)); got != want {
			t.Errorf("by %s: %s", by, got)
		}
	}
	if other := r.OfGPU(2); list(other.Kernels) != "gemv  1 30 NaN; " || other.KernelNs != 30 {
		t.Errorf("GPU 2: %s of %d ns", list(other.Kernels), other.KernelNs)
	}
	want := ledger.Shape{
		Grid: "200x2x1/64x1x1", Calls: 1, DurationNs: 200, Workgroups: 8, WorkgroupSize: 64,
		Resources: capture.Resources{VGPRs: 32},
	}
	if shapes := kt.Find(t, r.Kernels, "gemm_a").Shapes; len(shapes) != 2 || shapes[0] != want {
		t.Errorf("%+v", shapes)
	}
}

func TestFiltersKeepTheTimeOfAllKernels(t *testing.T) {
	trace := kt.Kernels(kt.Kernel("gemv", 5, 0, 100), kt.Kernel("gemv", 15, 100, 300), kt.Kernel("gemm", 16, 300, 700))
	trace.Markers = []capture.Marker{
		kt.Pushed("prefill", 0, 10), kt.Pushed("decode", 10, 20), kt.Pushed("layer", 12, 18),
	}
	samples := kt.Batch(0, 0, 0, []uint32{1, 2, 4, 8, 16, 32, 64}, make([]uint32, 7))
	r := kt.Measure(t, kt.Header(1, 1, kt.L2),
		credit.Request{Filter: regexp.MustCompile("gemv"), Range: regexp.MustCompile("^dec")},
		trace, samples)
	if len(r.Kernels) != 1 || r.Kernels[0].Calls != 1 || ledger.Merge(r, r).KernelNs != 1400 {
		t.Fatalf("%+v", r)
	}
	kt.WantValue(t, "gemv", r.Kernels[0].Counters, "TCC_HIT", 6)
	kt.WantValue(t, "prefill", kt.Find(t, r.Ranges, "prefill").Counters, "TCC_HIT", 1)
	for want, o := range map[string]credit.Request{
		"No range's name matches --range 'x'.":             {Range: regexp.MustCompile("x")},
		"No kernel's demangled name matches --kernel 'x'.": {Filter: regexp.MustCompile("x")},
		"No such kernel was launched in --range 'pre'.": {
			Filter: regexp.MustCompile("gemm"), Range: regexp.MustCompile("pre"),
		},
	} {
		r := kt.Measure(t, kt.Header(1, 1, kt.L2), o, trace)
		if len(r.Kernels) > 0 || !slices.Equal(r.Notes, []string{want}) {
			t.Errorf("%d kernels, and notes %q, want %q", len(r.Kernels), r.Notes, want)
		}
	}
}

func TestPercentilesAndSpreadAgreeWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	var lengths []int64
	var results []*ledger.Result
	for range 3 {
		trace := kt.Kernels()
		for range 1000 {
			ns := int64(float64(130_000+135_000*random.IntN(2)) * math.Exp(0.1*random.NormFloat64()))
			lengths, trace.Kernels = append(lengths, ns), append(trace.Kernels, kt.Kernel("k", 0, 0, ns))
			trace.Kernels[len(trace.Kernels)-1].Grid[0] = random.Uint32N(3)
		}
		results = append(results, kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{}, trace))
	}
	e := ledger.Merge(results...).Kernels[0]
	slices.Sort(lengths)
	var squares float64
	for _, ns := range lengths {
		squares += math.Pow(float64(ns)-float64(e.DurationNs)/3000, 2)
	}
	for i, pair := range [][2]float64{
		{float64(e.P50Ns), float64(lengths[1499])}, {float64(e.P99Ns), float64(lengths[2969])},
		{e.StdNs, math.Sqrt(squares / 2999)},
	} {
		if math.Abs(pair[0]/pair[1]-1) > 0.004 {
			t.Errorf("figure %d is %g, want %g", i, pair[0], pair[1])
		}
	}
}

func TestTooManyGridsAreJoinedAndNothingIsLost(t *testing.T) {
	trace := kt.Kernels()
	for i := range int64(events.MaxKernelKeys + 100) {
		trace.Kernels = append(trace.Kernels, kt.Kernel("k", 0, i, i+1))
		trace.Kernels[i].Grid[0] = uint32(i + 1)
	}
	r := kt.Measure(t, kt.Header(1, 1, kt.L2), credit.Request{}, trace)
	k := r.Kernels[0]
	if k.Calls != events.MaxKernelKeys+100 || k.Shapes[0].Calls != 100 || k.Shapes[0].Grid != "" || len(r.Notes) != 1 {
		t.Errorf("%d calls, %+v, %q", k.Calls, k.Shapes[0], r.Notes)
	}
}
