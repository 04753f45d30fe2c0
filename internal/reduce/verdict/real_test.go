package verdict

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/testenv"
)

// realKernel is one whose counts were measured on hardware.
type realKernel struct {
	ID, GPU, Verdict string
	Known, Counters  map[string]float64
	DurationNs       int64 `json:"duration_ns"`
	Cycles           float64
	Grid, Workgroup  int
	VGPRs, SGPRs     uint32
	LDSBytes         uint32 `json:"lds_bytes"`
	ScratchBytes     uint32 `json:"scratch_bytes"`

	device capture.Device
}

func realKernels(t *testing.T) map[string]*realKernel {
	t.Helper()
	data, err := os.ReadFile(testenv.Reference(t, "real-counters.json"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Kernels []*realKernel
		GPUs    map[string]struct {
			Target         string
			XCCs, SEs, CUs int
			ClockHz        float64 `json:"peak_clock_hz"`
			Bandwidth      float64 `json:"peak_bandwidth"`
		}
	}
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	all := map[string]*realKernel{}
	for _, k := range file.Kernels {
		g := file.GPUs[k.GPU]
		k.device = capture.Device{
			Target: g.Target, XCCs: g.XCCs, SEs: g.SEs / g.XCCs, CUs: g.CUs, ClockHz: g.ClockHz, Bandwidth: g.Bandwidth,
		}
		// These two were counted for longer than the kernel ran.
		k.Counters[metrics.ClockCounter] = k.Cycles * float64(g.SEs)
		k.Counters[metrics.BusyCounter] = k.Cycles * float64(g.XCCs)
		all[k.ID] = k
	}
	return all
}

// seconds is 1 where the source has no duration.
func (k *realKernel) seconds() float64 {
	if k.DurationNs == 0 {
		return 1
	}
	return float64(k.DurationNs) / 1e9
}

// metrics evaluates the counters of a preset, or all for "".
func (k *realKernel) metrics(t *testing.T, preset string) ledger.Values {
	t.Helper()
	names := slices.Sorted(maps.Keys(k.Counters))
	for _, p := range metrics.Presets(k.device.Target) {
		if p.Name == preset {
			names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(p.Counters, name) })
		}
	}
	h := &capture.Header{Streams: []capture.Stream{{}}}
	counts := &metrics.Counts[float64]{Seconds: []float64{k.seconds()}, Cycles: []float64{k.Cycles}}
	for _, name := range names {
		h.Streams[0].Columns = append(h.Streams[0].Columns, capture.Column{Counter: name})
		counts.Sums = append(counts.Sums, []float64{k.Counters[name]})
	}
	set, err := metrics.NewSet(h, k.device, nil)
	if err != nil {
		t.Fatal(err)
	}
	pool := metrics.NewPool[float64](set)
	pool.Eval(1, func(int) *metrics.Counts[float64] { return counts })
	values := ledger.Values{}
	for i, m := range pool.List {
		values[m.Name] = pool.Values(i)[0]
		// The counts are of several runs, and their ratios can be off by a tenth.
		if m.Peak > 0 && k.DurationNs > 0 && m.Name != "shader_clock" && values[m.Name] > 1.1*m.Peak {
			t.Errorf("%s: %s is %v, over its peak of %v", k.ID, m.Name, values[m.Name], m.Peak)
		}
	}
	return values
}

// diagnosis is that under samples of 8 us.
func (k *realKernel) diagnosis(t *testing.T, preset string) *ledger.Diagnosis {
	t.Helper()
	entries := []ledger.Entry{{
		Calls: 1, DurationNs: k.DurationNs, SampledNs: k.DurationNs, Metrics: k.metrics(t, preset),
		Device: &k.device, IntervalNs: 8000, Method: ledger.Shared,
		Shapes: []ledger.Shape{{
			DurationNs: k.DurationNs, Workgroups: int64(k.Grid / k.Workgroup), WorkgroupSize: k.Workgroup,
			Resources: capture.Resources{
				VGPRs: k.VGPRs, SGPRs: k.SGPRs, LDSBytes: k.LDSBytes, ScratchBytes: k.ScratchBytes,
			},
		}},
	}}
	Diagnose(entries)
	return entries[0].Diagnosis
}

func TestMetricsGiveKnownBytesAndFlops(t *testing.T) {
	checked := 0
	for id, k := range realKernels(t) {
		for _, preset := range []string{"", metrics.OverviewPreset} {
			values := k.metrics(t, preset)
			for name, want := range k.Known {
				got, ok := values[name]
				if !ok {
					continue
				}
				// A kernel also reads its code and arguments, and a cache may keep its last writes.
				slack := 0.02*want + 1<<20
				if strings.Contains(name, "flops") {
					got, slack = got*k.seconds(), 0.02*want
				}
				if name == "vector_flops_f32" && math.Abs(2*got-want) <= 0.05*want {
					continue // packed, as its label warns
				}
				if !(math.Abs(got-want) <= slack) {
					t.Errorf("%s, preset %q: %s is %v, want %v", id, preset, name, got, want)
				}
				checked++
			}
		}
	}
	if checked < 60 {
		t.Errorf("only %d amounts were checked", checked)
	}
}

func TestVerdictsMatchTheLabels(t *testing.T) {
	labelled, told := 0, 0
	for id, k := range realKernels(t) {
		if k.Verdict == "" {
			continue
		}
		labelled++
		d := k.diagnosis(t, metrics.DiagnosePreset)
		if string(d.Verdict) != k.Verdict || len(d.Evidence) == 0 || len(d.Advice) == 0 {
			t.Errorf("%s is %+v, want %s", id, d, k.Verdict)
		}
		if (d.HeadroomNs == nil) != (k.Verdict == "too_short") || d.HeadroomNs != nil && *d.HeadroomNs > k.DurationNs {
			t.Errorf("%s has a headroom of %v", id, d.HeadroomNs)
		}
		for _, p := range metrics.Presets(k.device.Target) {
			switch d := k.diagnosis(t, p.Name); {
			case d.Verdict == "" && p.Name == metrics.DefaultPreset:
				t.Errorf("%s has no verdict by default", id)
			case d.Verdict == "" && !strings.Contains(d.Advice[0], "--preset verdicts"):
				t.Errorf("%s under %s: advice %q", id, p.Name, d.Advice)
			case d.Verdict != "" && string(d.Verdict) != k.Verdict:
				t.Errorf("%s under %s is %s, want %s or none", id, p.Name, d.Verdict, k.Verdict)
			case d.Verdict != "" && p.Name == metrics.OverviewPreset:
				told++
			}
		}
	}
	if labelled < 25 || told < 16 {
		t.Errorf("%d are labelled, and the overview tells %d", labelled, told)
	}
}

func TestRemarksOnRealKernels(t *testing.T) {
	all := realKernels(t)
	for id, wants := range map[string][]string{
		"gemm_bf16_8192_hipblaslt": {"busy 86%", "1.37 GHz", "power cap", "4 of 32 waves", "no fault", "narrower type"},
		"gemm_bf16_4096_tuned":     {"16% of the 304 CUs", "tile sizes"},
		"gemm_fp8_lds_conflicts":   {"conflicts take 84%", "32 banks"},
		"max_f32":                  {"blocked 96%", "holds 8 of", "more workgroups"},
		"scale_bf16":               {"bytes in flight"},
		"reduce_scratch_mi308x":    {"1024 bytes of scratch"},
	} {
		d := all[id].diagnosis(t, metrics.DiagnosePreset)
		words := strings.Join(slices.Concat(d.Evidence, d.Advice), " ")
		for _, want := range wants {
			if !strings.Contains(words, want) {
				t.Errorf("%s lacks %q: %s", id, want, words)
			}
		}
	}
	if got := all["gemm_bf16_8192_hipblaslt"].metrics(t, "cache")["scalar_cache_hit_rate"]; got < 0.9 {
		t.Errorf("the scalar cache's hit rate is %v", got)
	}
}

// A GEMM has workgroups enough to reach its limit, and no kernel can pass it.
func TestOccupancyLimitMatchesResidentWaves(t *testing.T) {
	for id, k := range realKernels(t) {
		if k.VGPRs == 0 || k.DurationNs == 0 {
			continue
		}
		limit := k.diagnosis(t, "").Occupancy
		share := k.metrics(t, "")["waves_per_active_cu"] / float64(limit.Waves)
		if share > 1.06 || strings.HasPrefix(id, "gemm") && share < 0.94 {
			t.Errorf("%s holds %.2f of %+v", id, share, limit)
		}
	}
}
