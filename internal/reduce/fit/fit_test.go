package fit_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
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

func TestShortKernelsAreWithinATenthFrom500Calls(t *testing.T) {
	for name, spoil := range map[string]func(*kt.Rig){
		"exact":  func(*kt.Rig) {},
		"late":   func(r *kt.Rig) { r.OffsetNs = 300 },
		"early":  func(r *kt.Rig) { r.OffsetNs = -300 },
		"jitter": func(r *kt.Rig) { r.JitterNs = 300 },
		"rough":  func(r *kt.Rig) { r.JitterNs = 520 }, // a standard deviation of 300
		"far":    func(r *kt.Rig) { r.OffsetNs = 2500 },
		"paused": func(r *kt.Rig) { r.Pause = [2]int64{9e6, 20e6} },
	} {
		t.Run(name, func(t *testing.T) {
			r := kt.Layers(500, 1)
			spoil(r)
			r.Record(1)
			got := r.Result(t, credit.Request{})
			for name, want := range kt.LayerRates {
				e := kt.Find(t, got.Kernels, name)
				kt.WantRate(t, e, 0, want[0], 0.1)
				kt.WantRate(t, e, 1, want[1], 0.1)
				if e.Method != ledger.Fitted || e.Inseparable != nil {
					t.Errorf("%s is %s, and inseparable from %q", name, e.Method, e.Inseparable)
				}
			}
			kt.WantRate(t, kt.Find(t, got.Kernels, "norm"), 2, 0, 0.3)
			kt.WantRate(t, kt.Find(t, got.Ranges, "first"), 0, kt.LayerRates["norm"][0], 0.1)
			told := slices.ContainsFunc(got.Notes, regexp.MustCompile(`2\.[45]\d us earlier`).MatchString)
			if told != (name == "far") {
				t.Errorf("notes: %q", got.Notes)
			}
		})
	}
}

func TestErrorsAreAsLargeAsTheScatter(t *testing.T) {
	const runs = 16
	var misses, errors float64
	for seed := range uint64(runs) {
		r := kt.Layers(200, seed)
		r.Noise = 0.05
		r.Record(seed)
		e := kt.Find(t, r.Result(t, credit.Request{}).Kernels, "act")
		truth := 64 * kt.LayerRates["act"][1] * kt.RigXCCs * 1e9
		misses = math.Hypot(misses, e.Metrics["write_bandwidth"]-truth)
		errors = math.Hypot(errors, e.Errors["write_bandwidth"])
	}
	if ratio := errors / misses; !(ratio > 0.6 && ratio < 1.6) {
		t.Errorf("the standard errors are %.2f of the true errors", ratio)
	}
}

func TestKernelsThatNoSampleDividesAreSaidToBeInseparable(t *testing.T) {
	r := &kt.Rig{Rates: kt.Steady(kt.LayerRates), Noise: 0.05}
	for range 100 {
		r.Run("norm", 100_000, 60)
		r.Run("attend", 0, 60)
	}
	r.Record(1)
	e := kt.Find(t, r.Result(t, credit.Request{}).Kernels, "norm")
	if e.Method != ledger.Shared || !slices.Equal(e.Inseparable, []string{"attend"}) {
		t.Errorf("%s, and inseparable from %q", e.Method, e.Inseparable)
	}
}

func TestFewCallsAreSharedAndHaveNoErrors(t *testing.T) {
	r := kt.Layers(3, 1)
	r.Record(1)
	for _, e := range r.Result(t, credit.Request{}).Kernels {
		if e.Method != ledger.Shared || len(e.Errors) > 0 {
			t.Errorf("%s is %s, with errors %v", e.Name, e.Method, e.Errors)
		}
	}
}

func TestEachGridHasItsOwnRate(t *testing.T) {
	r := kt.Layers(1000, 1)
	for i := range r.Trace.Kernels {
		k := &r.Trace.Kernels[i]
		k.Grid, k.Workgroup = [3]uint32{256 << (i / 5 % 2), 1, 1}, [3]uint32{64, 1, 1}
	}
	r.Rates = func(k *capture.Kernel, _ int64) [3]float64 {
		if k.Name == "norm" && k.Grid[0] == 256 {
			return [3]float64{3, 3, 0}
		}
		return kt.LayerRates[k.Name]
	}
	r.Record(1)
	got := r.Result(t, credit.Request{Filter: regexp.MustCompile("norm")}).Kernels
	kt.WantRate(t, &got[0], 0, 6, 0.05)
	grids := ledger.Group(got, ledger.ByGrid)
	for i := range grids {
		kt.WantRate(t, &grids[i], 0, map[string]float64{"256x1x1/64x1x1": 3, "512x1x1/64x1x1": 9}[grids[i].Grid], 0.1)
	}
	if len(grids) != 2 {
		t.Errorf("%d grids", len(grids))
	}
}

func TestALongKernelsTailIsNotItsNeighbours(t *testing.T) {
	r := &kt.Rig{Noise: 0.02, Rates: func(k *capture.Kernel, since int64) [3]float64 {
		if k.Name == "long" && (since < 50_000 || k.BeginNs+since > k.EndNs-50_000) {
			return [3]float64{2, 2, 2}
		}
		return map[string][3]float64{"long": {10, 10, 10}, "short": {5, 5, 5}}[k.Name]
	}}
	for i := range int64(500) {
		r.Run("long", 1000, 200_000)
		r.Run("short", 1000+i%7*100, 4000)
	}
	r.Record(1)
	got := r.Result(t, credit.Request{})
	kt.WantRate(t, kt.Find(t, got.Kernels, "short"), 0, 5, 0.1)
	kt.WantRate(t, kt.Find(t, got.Kernels, "long"), 0, 6, 0.01)
}

// sglang returns the kernels of a real graph replay, repeated, as a rig's.
func sglang(t *testing.T, repeats int) *kt.Rig {
	path := testenv.Reference(t, "public", "kineto", "mi300x_rocm7.2_sglang_graph.json.gz")
	var once []capture.Kernel
	file := ingest.Traces{Kernels: []string{path}}
	_, err := file.Read(t.Context(), capturetest.Header(1, 1, 1, 0), &capture.Summary{},
		func(trace *capture.Trace) error {
			once = append(once, trace.Kernels...)
			return nil
		})
	kt.Check(t, err)
	slices.SortFunc(once, func(a, b capture.Kernel) int { return cmp.Compare(a.BeginNs, b.BeginNs) })
	r := &kt.Rig{Noise: 0.05}
	for repeat := range repeats {
		for i, k := range once {
			gap := int64(20_000 + 1234*repeat)
			if i > 0 {
				gap = min(max(k.BeginNs-once[i-1].EndNs, 0), 200_000)
			}
			r.Run(symbol.Demangle(k.Name), gap, k.EndNs-k.BeginNs).Grid = k.Grid
		}
	}
	return r
}

func TestARealTimelineWithInventedRates(t *testing.T) {
	for _, c := range []struct {
		offsetNs int64
		imported bool
	}{{0, false}, {300, false}, {-1000, false}, {17_000, true}} {
		r, rates, random := sglang(t, 20), map[string][3]float64{}, rand.New(rand.NewPCG(5, 5))
		for _, k := range r.Trace.Kernels {
			if _, known := rates[k.Name]; !known {
				rates[k.Name] = [3]float64{2 + 8*random.Float64(), 2 + 8*random.Float64(), 2 + 8*random.Float64()}
			}
		}
		r.Rates, r.OffsetNs = kt.Steady(rates), c.offsetNs
		r.Record(1)
		var o credit.Request
		if c.imported {
			o.Imported = kt.Imported(&r.Trace)
		}
		var misses []string
		for _, e := range r.Result(t, o).Kernels {
			if e.Calls < 500 || e.DurationNs/e.Calls > 16_000 {
				continue
			}
			for counter, want := range rates[e.Name] {
				kt.WantRate(t, &e, counter, want, 0.05)
				misses = append(misses, fmt.Sprintf("%04.1f%%", 100*math.Abs(kt.Rate(&e, counter)/want-1)))
			}
		}
		slices.Sort(misses)
		if len(misses) < 3*5 {
			t.Errorf("only %d rates are of short, frequent kernels", len(misses))
		}
		t.Logf("%d ns of clock error: %s", c.offsetNs, strings.Join(misses, " "))
	}
}
