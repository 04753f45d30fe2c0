package credit_test

import (
	"math"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
	"github.com/rocspm/rocspm/internal/testenv"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

func TestAKernelIsJudgedByTheCallsThatRanAlone(t *testing.T) {
	// The GEMM counts 10 in a sample and takes 400 ns alone. Beside the collective, which counts 90, it takes 600 ns.
	trace, hits := kt.Kernels(), slices.Repeat([]uint32{10}, 160)
	for i := range int64(4) {
		at := 4000 * i
		trace.Kernels = append(trace.Kernels, kt.Kernel("gemm", 0, at, at+400), kt.Kernel("gemm", 0, at+900, at+1500),
			kt.Kernel("ncclDevKernel_AllReduce", 0, at+1000, at+3000), kt.Kernel("gemm", 0, at+1500, at+2100))
		copy(hits[40*i+10:], slices.Repeat([]uint32{100}, 20))
		// Most calls of this one run alone, but they hold little of its time.
		trace.Kernels = append(trace.Kernels, kt.Kernel("copy", 0, at+2100, at+3000),
			kt.Kernel("copy", 0, at+3100, at+3150), kt.Kernel("copy", 0, at+3200, at+3250))
	}
	h := kt.Header(1, 1, kt.L2)
	full := kt.Measure(t, h, credit.Request{}, trace, kt.Batch(0, 0, 0, hits, make([]uint32, len(hits))))
	records, err := full.Ledger.Records(0, 1)
	kt.Check(t, err)
	layout, err := ledger.NewLayout(h)
	kt.Check(t, err)
	restorer := ledger.NewRestorer(layout, capture.Window{}, ledger.Selection{})
	kt.Check(t, restorer.Add(records[0]))
	for _, r := range []*ledger.Result{full, restorer.Ledger(capture.NewSummary(h)).Result()} {
		gemm, collective := kt.Find(t, r.Kernels, "gemm"), kt.Find(t, r.Kernels, "ncclDevKernel_AllReduce")
		kt.WantValue(t, "gemm", gemm.Counters, "TCC_HIT", 4*4*10)
		kt.WantValue(t, "the collective", collective.Counters, "TCC_HIT", math.NaN())
		if !gemm.RanAlone() || gemm.CollectiveSlowdown != 1.5 || gemm.OverlappedNs != 8*600 {
			t.Errorf("%+v", gemm)
		}
		if collective.RanAlone() || kt.Find(t, r.Kernels, "copy").RanAlone() {
			t.Errorf("%+v", r.Kernels)
		}
	}
}

func TestASweepOfOneKernelKeepsItsRatesApart(t *testing.T) {
	r := &kt.Rig{Noise: 0.01, Rates: func(k *capture.Kernel, _ int64) [3]float64 {
		return [3]float64{float64(k.PID), float64(k.PID), 0}
	}}
	for _, name := range []string{"slow", "fast"} {
		from := r.Run("sweep", 100_000, 21_000).LaunchNs
		for range 400 {
			r.Run("sweep", 1500, 21_000)
		}
		calls := r.Trace.Kernels[len(r.Trace.Kernels)-401:]
		marker := kt.RigRange(name, from, calls[400].BeginNs)
		if name == "fast" {
			marker.PID = 10
		}
		for i := range calls {
			calls[i].PID = marker.PID
		}
		r.Trace.Markers = append(r.Trace.Markers, marker)
	}
	r.Record(1)
	got := r.Result(t, credit.Request{})
	kt.WantRate(t, kt.Find(t, got.Ranges, "slow"), 0, 1, 0.01)
	kt.WantRate(t, kt.Find(t, got.Ranges, "fast"), 0, 10, 0.01)
	rows(t, r, credit.Request{}, func(row *credit.KernelRow, bytes float64) {
		if want := 64 * 21_000 * kt.RigXCCs * float64(row.PID); !(math.Abs(bytes/want-1) < 0.1) {
			t.Errorf("a call in %s wrote %g bytes, want %g", row.Range, bytes, want)
		}
	})
}

func TestMostOfARealTrainingStepRanAloneEnoughToJudge(t *testing.T) {
	file := ingest.Traces{Kernels: []string{testenv.Reference(t, "public", "kineto", "ddp4_rank0.json.gz")}}
	h, trace := capturetest.Header(1, 1, 1, 0), kt.Kernels()
	_, err := file.Read(t.Context(), h, &capture.Summary{}, func(more *capture.Trace) error {
		trace.Kernels = append(trace.Kernels, more.Kernels...)
		return nil
	})
	kt.Check(t, err)
	for i := range trace.Kernels {
		trace.Kernels[i].GPU = 0
	}
	var computeNs, aloneNs int64
	slowed := 0
	for _, e := range kt.Measure(t, h, credit.Request{}, trace).Kernels {
		if e.Class == symbol.ClassCollective {
			continue
		}
		if computeNs += e.DurationNs; e.RanAlone() {
			aloneNs += e.DurationNs
		}
		if e.CollectiveSlowdown > 1 {
			slowed++
		}
	}
	t.Logf("%d of %d ns can be judged", aloneNs, computeNs)
	if float64(aloneNs) < 0.7*float64(computeNs) || slowed == 0 {
		t.Errorf("that is under 70%%, or none of the kernels is slower beside a collective: %d", slowed)
	}
}
