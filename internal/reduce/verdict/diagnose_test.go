package verdict

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// streaming is 100 calls of 100 us at three quarters of the peak bandwidth.
func streaming() ledger.Entry {
	return ledger.Entry{
		Calls: 100, DurationNs: 1e7, SampledNs: 1e7, IntervalNs: 16_000, Method: ledger.Shared,
		Device: &capture.Device{Target: "gfx942", CUs: 100, ClockHz: 2e9, Bandwidth: 4e12},
		Metrics: ledger.Values{
			"memory_bandwidth": 3e12, "mfma_util": 0, "valu_util": 0.1, "lds_util": 0, "vmem_util": 0.5,
			"cu_util": 1, "wave_wait_share": 0.9, "waves_per_active_cu": 8,
		},
		Shapes: []ledger.Shape{{
			DurationNs: 1e7, Workgroups: 5000, WorkgroupSize: 256, Resources: capture.Resources{VGPRs: 32},
		}},
	}
}

func TestDiagnose(t *testing.T) {
	type entry = ledger.Entry
	slow := func(e *entry) { e.Metrics["memory_bandwidth"] = 1e12 }
	fitted := func(e *entry) { e.Calls, e.Method = 2000, ledger.Fitted }
	gemm := func(hz float64) func(*entry) {
		return func(e *entry) {
			e.Metrics["memory_bandwidth"], e.Metrics["mfma_util"], e.Metrics["shader_clock"] = 0, 0.85, hz
		}
	}
	// Fusing a call of 5 us does not save the tracer's 2 us, which is 0.4 of it.
	for name, c := range map[string]struct {
		change   func(*entry)
		verdict  ledger.Verdict
		headroom float64 // of its time; -1 for none
		words    string
	}{
		"plain":            {func(*entry) {}, "bandwidth", 0.25, "75% of the peak"},
		"short":            {func(e *entry) { e.Calls = 400 }, "too_short", -1, "--interval"},
		"short and fitted": {fitted, "bandwidth", 0.25, "fewer bytes"},
		"at no limit": {
			func(e *entry) { fitted(e); slow(e) }, "launch_overhead", 0.35, "1.75 us a call, 3.50 ms in all",
		},
		"overhead before a small grid": {
			func(e *entry) { fitted(e); slow(e); e.Shapes[0].Workgroups, e.Metrics["cu_util"] = 1, 0.01 },
			"launch_overhead", 0.35, "Fuse",
		},
		"too long for overhead": {func(e *entry) { fitted(e); slow(e); e.Calls = 800 }, "latency", 0.75, "blocked"},
		"an error that changes nothing": {
			func(e *entry) { fitted(e); slow(e); e.Errors = ledger.Values{"memory_bandwidth": 4e11} },
			"launch_overhead", 0.35, "Fuse",
		},
		"a limit before a small grid": {
			func(e *entry) { e.Shapes[0].Workgroups, e.Metrics["cu_util"] = 40, 0.4 }, "bandwidth", 0.25, "fewer bytes",
		},
		"full clock":   {gemm(2e9), "matrix", 0.15, "near the limit"},
		"capped clock": {gemm(1.2e9), "matrix", 1 - 0.85*0.6, "costs up to 40%"},
		"stuck clock":  {gemm(66e6), "matrix", 1 - 0.85*0.033, "performance level"},
		"memory ignores the clock": {
			func(e *entry) { e.Metrics["shader_clock"] = 1.2e9 }, "bandwidth", 0.25, "60% of its peak",
		},
		"misnamed":    {func(e *entry) { e.Name = capture.MisnamedKernel }, "", -1, "mixed up"},
		"inseparable": {func(e *entry) { fitted(e); e.Inseparable = []string{"x"} }, "too_short", -1, "mixed"},
		"ill fitted": {
			func(e *entry) { fitted(e); e.Errors = ledger.Values{"memory_bandwidth": 1e12} }, "too_short", -1, "mixed",
		},
		"overlapped": {
			func(e *entry) { e.Overlapped, e.OverlappedNs = 50, e.DurationNs*9/10 }, "", -1, "50 of its 100 calls",
		},
		"once overlapped": {func(e *entry) { e.Overlapped = 1 }, "bandwidth", 0.25, "1 of its 100 calls"},
		"collective":      {func(e *entry) { e.Class = symbol.ClassCollective }, "", -1, "straggler"},
		"unsampled":       {func(e *entry) { e.Device, e.SampledNs = nil, 0 }, "", -1, "No samples"},
		"corrupt":         {func(e *entry) { e.Metrics["mfma_util"] = 900 }, "", -1, "--verify"},
		"unknown board":   {func(e *entry) { e.Device.Bandwidth = 0 }, "", -1, "peak bandwidth"},
		"null metric":     {func(e *entry) { slow(e); e.Metrics["lds_util"] = math.NaN() }, "", -1, "--multiplex"},
		"registers": {
			func(e *entry) { slow(e); e.Shapes[0].Resources.AGPRs = 200 }, "latency", 0.75, "fewer VGPRs",
		},
		"tail": {
			func(e *entry) { e.Shapes[0].Workgroups, e.Metrics["cu_util"] = 1000, 0.7 }, "bandwidth", 0.25, "38% idle",
		},
		"small grid": {
			func(e *entry) { slow(e); e.Shapes[0].Workgroups = 40; delete(e.Metrics, "cu_util") },
			"small_grid", 0.6, "60% of the 100 CUs",
		},
	} {
		entries := []entry{streaming()}
		c.change(&entries[0])
		Diagnose(entries)
		d, headroom := entries[0].Diagnosis, -1.0
		if d.HeadroomNs != nil {
			headroom = float64(*d.HeadroomNs) / 1e7
		}
		words := strings.Join(slices.Concat(d.Evidence, d.Advice), " ")
		if d.Verdict != c.verdict || math.Abs(headroom-c.headroom) > 1e-6 || !strings.Contains(words, c.words) {
			t.Errorf("%s: %q with headroom %v: %s", name, d.Verdict, headroom, words)
		}
		if strings.Contains(words, "as a graph") ||
			strings.Contains(words, "near the limit") != (name == "full clock") ||
			name == "stuck clock" && !strings.Contains(d.Advice[0], "low clock") ||
			d.Verdict == "bandwidth" && strings.Contains(words, "smaller tiles") {
			t.Errorf("%s has wrong advice: %s", name, words)
		}
	}
}

func TestNoVerdictRestsOnRedefinedOrWrappedMetrics(t *testing.T) {
	for want, h := range map[string]*capture.Header{
		"another name": {Metrics: []string{"MFMA_util = 100*mfma_util"}},
		"--sq-bits 32": {Streams: []capture.Stream{
			{Interval: 32768, Columns: []capture.Column{{Wraps: true, MaxPerCycle: 40}}},
		}},
	} {
		entries := []ledger.Entry{streaming()}
		entries[0].Metrics["memory_bandwidth"], entries[0].Metrics["mfma_util"] = 0, 0.9
		Diagnose(entries, h)
		if d := entries[0].Diagnosis; d.Verdict != "" || !strings.Contains(d.Advice[0], want) {
			t.Errorf("%+v, want no verdict and %q", d, want)
		}
	}
}

func TestOccupancyLimit(t *testing.T) {
	for _, c := range []struct {
		target string
		size   int
		r      capture.Resources
		waves  int64
		by     string
	}{
		{"gfx942", 256, capture.Resources{VGPRs: 64}, 32, "slots"},
		{"gfx942", 256, capture.Resources{VGPRs: 65}, 28, "vgprs"},
		{"gfx942", 64, capture.Resources{VGPRs: 8, SGPRs: 112}, 28, "sgprs"},
		{"gfx942", 1024, capture.Resources{VGPRs: 72}, 16, "vgprs"},
		{"gfx942", 65, capture.Resources{VGPRs: 8, LDSBytes: 21800}, 4, "lds"},
		{"gfx950", 256, capture.Resources{VGPRs: 8, LDSBytes: 32768}, 16, "lds"},
		{"gfx942", 512, capture.Resources{VGPRs: 256, LDSBytes: 65536}, 8, "vgprs and lds"},
	} {
		if got := occupancyLimit(c.target, c.size, c.r); got.Waves != c.waves || got.By != c.by {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
	if got := occupancyLimit("gfx942", 256, capture.Resources{}); got != nil {
		t.Errorf("unknown resources give %+v", got)
	}
}
