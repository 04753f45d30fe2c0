package credit_test

import (
	"math"
	"regexp"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

func TestAFoldShowsARampAndItsSpread(t *testing.T) {
	const length = 400_000
	r := &kt.Rig{Rates: func(k *capture.Kernel, since int64) [3]float64 {
		rate := 10 * float64(since) / length * float64(k.Grid[1]) / 10 // calls are 10% below and above in turn
		return [3]float64{rate, rate, 0}
	}}
	for i := range uint32(100) {
		r.Run("ramp", 33_000, length).Grid[1] = 9 + 2*(i%2)
		r.Run("other", 1000, 50_000)
	}
	r.Record(1)
	one := r.Result(t, credit.Request{Fold: true, Filter: regexp.MustCompile("ramp")})
	fold := ledger.Merge(one, one).Kernels[0].Fold
	last := len(fold.OffsetNs) - 1
	if fold.Calls[0] != 200 || fold.OffsetNs[0] > length/32 || fold.OffsetNs[last] < length*31/32 {
		t.Fatalf("%v calls at %v", fold.Calls, fold.OffsetNs)
	}
	for i := 5; i < last-2; i++ { // the ends are blurred by a sample
		want := 64 * kt.RigXCCs * 1e9 * 10 * float64(fold.OffsetNs[i]) / length
		mean, spread := fold.Metrics["write_bandwidth"][i], fold.Spread["write_bandwidth"][i]
		if !(math.Abs(mean/want-1) < 0.02 && math.Abs(spread/want-0.1) < 0.02) {
			t.Errorf("at %d ns: %g, spread %g; want %g and a tenth of it", fold.OffsetNs[i], mean, spread, want)
		}
	}
	if _, present := fold.Metrics["write_bytes"]; present {
		t.Error("an amount depends on the step, and has no place in a fold")
	}
}

func TestFoldsWithDifferentStepsAreJoined(t *testing.T) {
	r := &kt.Rig{Rates: kt.Steady(kt.LayerRates)}
	for range 10 {
		r.Run("gemv", 20_000, 128_000).Grid[0] = 1
		r.Run("gemv", 20_000, 512_000).Grid[0] = 2
	}
	r.Record(1)
	fold := r.Result(t, credit.Request{Fold: true}).Kernels[0].Fold
	for i, offset := range fold.OffsetNs {
		if want := map[bool]int64{true: 20, false: 10}[offset < 128_000]; fold.Calls[i] != want {
			t.Errorf("%d calls at %d ns, want %d", fold.Calls[i], offset, want)
		}
	}
	if len(fold.OffsetNs) != 64 {
		t.Errorf("%v", fold.OffsetNs)
	}
}

// Of one grid's many calls, every fourth writes at twice the rate of the others. Another grid has few calls, at a
// higher rate still. A sample must neither fall in with that period, nor let the few calls weigh more than they do.
func TestAFoldOfASampleOfCallsIsThatOfAll(t *testing.T) {
	const many, few = 8192, 1024
	r := &kt.Rig{Rates: func(k *capture.Kernel, _ int64) [3]float64 {
		return [3]float64{float64(k.Queue), float64(k.Queue), 0}
	}}
	total := 0.0
	for i := range many + few {
		k := r.Run("gemv", 1000, 64_000)
		k.Queue = 1
		if i >= many {
			k.Queue, k.Grid[0] = 4, 2
		} else if i%4 == 0 {
			k.Queue = 2
		}
		total += float64(k.Queue)
	}
	r.Record(1)
	fold := r.Result(t, credit.Request{Fold: true}).Kernels[0].Fold
	middle := len(fold.OffsetNs) / 2
	if calls := fold.Calls[middle]; calls < 2048+few-20 || calls > 2048+few+20 {
		t.Errorf("%d calls, want half of the 4,096 that two folds share, and all the few", calls)
	}
	want := 64 * kt.RigXCCs * 1e9 * total / (many + few)
	if got := fold.Metrics["write_bandwidth"][middle]; !(math.Abs(got/want-1) < 0.01) {
		t.Errorf("%g B/s, want %g", got, want)
	}
}
