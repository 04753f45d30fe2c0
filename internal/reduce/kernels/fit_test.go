package kernels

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
	"github.com/rocspm/rocspm/internal/testenv"
)

var layerRates = map[string][3]float64{
	"norm": {9, 10, 0}, "rope": {2, 3, 1}, "gemv": {4, 6, 8}, "act": {7, 7, 2}, "attend": {1, 2, 5},
}

// layers makes so many calls of each kernel, always in the same order, each round in a range.
func layers(calls int, seed uint64) *rig {
	r, random := &rig{rates: steady(layerRates), noise: 0.02}, rand.New(rand.NewPCG(seed, 4))
	for range calls {
		for _, k := range []struct {
			name string
			ns   int64
		}{{"norm", 4000}, {"rope", 5000}, {"gemv", 21_000}, {"act", 6000}, {"attend", 47_000}} {
			run := r.run(k.name, 1000+random.Int64N(1000), k.ns+random.Int64N(k.ns/10))
			if k.name == "norm" {
				r.trace.Markers = append(r.trace.Markers, capture.Marker{
					Name: "first", Kind: capture.ThreadRange, PID: 1, TID: 1, BeginNs: run.LaunchNs, EndNs: run.BeginNs,
				})
			}
		}
	}
	return r
}

func wantRate(t *testing.T, e *Entry, counter int, want, tolerance float64) {
	t.Helper()
	if got := rate(e, counter); !(math.Abs(got-want) <= tolerance*max(want, 1)) {
		t.Errorf("%s, %s: %s is %.3f a nanosecond, want %g", e.Name, e.Method, rigCounters[counter], got, want)
	}
}

func TestShortKernelsAreWithinATenthFrom500Calls(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"exact":  func(*rig) {},
		"late":   func(r *rig) { r.offsetNs = 300 },
		"early":  func(r *rig) { r.offsetNs = -300 },
		"jitter": func(r *rig) { r.jitterNs = 300 },
		"rough":  func(r *rig) { r.jitterNs = 520 }, // a standard deviation of 300
		"far":    func(r *rig) { r.offsetNs = 2500 },
		"paused": func(r *rig) { r.pause = [2]int64{9e6, 20e6} },
	} {
		t.Run(name, func(t *testing.T) {
			r := layers(500, 1)
			spoil(r)
			r.record(1)
			got := r.result(t, Options{})
			for name, want := range layerRates {
				e := find(t, got.Kernels, name)
				wantRate(t, e, 0, want[0], 0.1)
				wantRate(t, e, 1, want[1], 0.1)
				if e.Method != Fitted || e.Inseparable != nil {
					t.Errorf("%s is %s, and inseparable from %q", name, e.Method, e.Inseparable)
				}
			}
			wantRate(t, find(t, got.Kernels, "norm"), 2, 0, 0.3)
			wantRate(t, find(t, got.Ranges, "first"), 0, layerRates["norm"][0], 0.1)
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
		r := layers(200, seed)
		r.noise = 0.05
		r.record(seed)
		e := find(t, r.result(t, Options{}).Kernels, "act")
		truth := 64 * layerRates["act"][1] * rigXCCs * 1e9
		misses = math.Hypot(misses, e.Metrics["write_bandwidth"]-truth)
		errors = math.Hypot(errors, e.Errors["write_bandwidth"])
	}
	if ratio := errors / misses; !(ratio > 0.6 && ratio < 1.6) {
		t.Errorf("the standard errors are %.2f of the true errors", ratio)
	}
}

func TestKernelsThatNoSampleDividesAreSaidToBeInseparable(t *testing.T) {
	r := &rig{rates: steady(layerRates), noise: 0.05}
	for range 100 {
		r.run("norm", 100_000, 60)
		r.run("attend", 0, 60)
	}
	r.record(1)
	e := find(t, r.result(t, Options{}).Kernels, "norm")
	if e.Method != Shared || !slices.Equal(e.Inseparable, []string{"attend"}) {
		t.Errorf("%s, and inseparable from %q", e.Method, e.Inseparable)
	}
}

func TestFewCallsAreSharedAndHaveNoErrors(t *testing.T) {
	r := layers(3, 1)
	r.record(1)
	for _, e := range r.result(t, Options{}).Kernels {
		if e.Method != Shared || len(e.Errors) > 0 {
			t.Errorf("%s is %s, with errors %v", e.Name, e.Method, e.Errors)
		}
	}
}

func TestEachGridHasItsOwnRate(t *testing.T) {
	r := layers(1000, 1)
	for i := range r.trace.Kernels {
		k := &r.trace.Kernels[i]
		k.Grid, k.Workgroup = [3]uint32{256 << (i / 5 % 2), 1, 1}, [3]uint32{64, 1, 1}
	}
	r.rates = func(k *capture.Kernel, _ int64) [3]float64 {
		if k.Name == "norm" && k.Grid[0] == 256 {
			return [3]float64{3, 3, 0}
		}
		return layerRates[k.Name]
	}
	r.record(1)
	got := r.result(t, Options{Filter: regexp.MustCompile("norm")}).Kernels
	wantRate(t, &got[0], 0, 6, 0.05)
	grids := Group(got, ByGrid)
	for i := range grids {
		wantRate(t, &grids[i], 0, map[string]float64{"256x1x1/64x1x1": 3, "512x1x1/64x1x1": 9}[grids[i].Grid], 0.1)
	}
	if len(grids) != 2 {
		t.Errorf("%d grids", len(grids))
	}
}

func TestALongKernelsTailIsNotItsNeighbours(t *testing.T) {
	r := &rig{noise: 0.02, rates: func(k *capture.Kernel, since int64) [3]float64 {
		if k.Name == "long" && (since < 50_000 || k.BeginNs+since > k.EndNs-50_000) {
			return [3]float64{2, 2, 2}
		}
		return map[string][3]float64{"long": {10, 10, 10}, "short": {5, 5, 5}}[k.Name]
	}}
	for i := range int64(500) {
		r.run("long", 1000, 200_000)
		r.run("short", 1000+i%7*100, 4000)
	}
	r.record(1)
	got := r.result(t, Options{})
	wantRate(t, find(t, got.Kernels, "short"), 0, 5, 0.1)
	wantRate(t, find(t, got.Kernels, "long"), 0, 6, 0.01)
}

// sglang returns the kernels of a real graph replay, repeated, as a rig's.
func sglang(t *testing.T, repeats int) *rig {
	path := testenv.Reference(t, "public", "kineto", "mi300x_rocm7.2_sglang_graph.json.gz")
	var once []capture.Kernel
	file := ingest.Traces{Kernels: []string{path}}
	_, err := file.Read(t.Context(), capturetest.Header(1, 1, 1, 0), &capture.Summary{},
		func(trace *capture.Trace) error {
			once = append(once, trace.Kernels...)
			return nil
		})
	check(t, err)
	slices.SortFunc(once, func(a, b capture.Kernel) int { return cmp.Compare(a.BeginNs, b.BeginNs) })
	r := &rig{noise: 0.05}
	for repeat := range repeats {
		for i, k := range once {
			gap := int64(20_000 + 1234*repeat)
			if i > 0 {
				gap = min(max(k.BeginNs-once[i-1].EndNs, 0), 200_000)
			}
			r.run(Demangle(k.Name), gap, k.EndNs-k.BeginNs).Grid = k.Grid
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
		for _, k := range r.trace.Kernels {
			if _, known := rates[k.Name]; !known {
				rates[k.Name] = [3]float64{2 + 8*random.Float64(), 2 + 8*random.Float64(), 2 + 8*random.Float64()}
			}
		}
		r.rates, r.offsetNs = steady(rates), c.offsetNs
		r.record(1)
		var o Options
		if c.imported {
			o.Imported = imported(&r.trace)
		}
		var misses []string
		for _, e := range r.result(t, o).Kernels {
			if e.Calls < 500 || e.DurationNs/e.Calls > 16_000 {
				continue
			}
			for counter, want := range rates[e.Name] {
				wantRate(t, &e, counter, want, 0.1)
				misses = append(misses, fmt.Sprintf("%04.1f%%", 100*math.Abs(rate(&e, counter)/want-1)))
			}
		}
		slices.Sort(misses)
		if len(misses) < 3*5 {
			t.Errorf("only %d rates are of short, frequent kernels", len(misses))
		}
		t.Logf("%d ns of clock error: %s", c.offsetNs, strings.Join(misses, " "))
	}
}
