package metrics

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
)

func device(t testing.TB, model string) (capture.Device, []string) {
	p, err := counters.Lookup(model)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, c := range p.Counters() {
		names = append(names, c.Name)
	}
	return capture.Device{Target: p.Target, XCCs: p.XCCs, SEs: p.SEs, CUs: p.CUs, ClockHz: p.ClockHz,
		Bandwidth: p.Bandwidth}, names
}

func presetCounters(d capture.Device, name string) []string {
	return Presets(d.Target)[slices.Index(PresetNames(), name)].Counters
}

type sums = map[string]float64

// evaluate returns one metric over a window of a millisecond and two million cycles.
func evaluate(t *testing.T, model, name string, counts sums, user ...string) (float64, *Metric) {
	t.Helper()
	d, _ := device(t, model)
	names := slices.Sorted(maps.Keys(counts))
	all, err := For(d, names, user)
	m := Find(all, name)
	if err != nil || m == nil {
		t.Fatalf("%s on %s from %v: not available (%v)", name, model, names, err)
	}
	var values []float64
	for _, n := range names {
		values = append(values, counts[n])
	}
	return single(m, values, 1e-3, 2e6), m
}

// single evaluates one window.
func single(m *Metric, values []float64, seconds, cycles float64) float64 {
	w := &Counts[float64]{Seconds: []float64{seconds}, Cycles: []float64{cycles}}
	w.Sums = slices.Collect(slices.Chunk(values, 1))
	for _, v := range values {
		w.Timed = append(w.Timed, []float64{v * 1e9 * seconds / cycles})
	}
	result := make([]float64, 1)
	m.evalColumns(result, w)
	return result[0]
}

func near(a, b, tolerance float64) bool { return math.Abs(a-b) <= tolerance*math.Abs(b) }

// The counts are AMD's, recorded on hardware for a copy of 8 MiB (rocprofiler-compute's test workloads).
func TestCopyOfEightMiB(t *testing.T) {
	for _, c := range []struct {
		model, name string
		counts      sums
		approximate bool
	}{
		{"mi210", "read_bytes", sums{"TCC_EA_RDREQ": 131081, "TCC_EA_RDREQ_32B": 0}, false},
		{"mi300x", "read_bytes", sums{"TCC_EA0_RDREQ": 65768, "TCC_BUBBLE": 65536, "TCC_EA0_RDREQ_32B": 0}, false},
		{"mi300x", "read_bytes", sums{"TCC_EA0_RDREQ": 65768, "TCC_BUBBLE": 65536}, true},
		{"mi300x", "write_bytes", sums{"TCC_EA0_WRREQ": 131072, "TCC_EA0_WRREQ_64B": 131072}, false},
		// The split of gfx950's 65,612 reads by size is inferred from the size of the copy.
		{"mi355x", "read_bytes", sums{"TCC_EA0_RDREQ_128B": 65536, "TCC_EA0_RDREQ_64B": 76, "TCC_EA0_RDREQ_32B": 0,
			"TCC_BUBBLE": 0, "TCC_EA0_RDREQ": 65612}, false},
		{"mi355x", "read_bytes", sums{"TCC_EA0_RDREQ_128B": 65536, "TCC_EA0_RDREQ": 65612}, true},
		{"mi355x", "read_bytes", sums{"TCC_EA0_RDREQ_DRAM_32B": 262144}, true},
		{"mi355x", "write_bytes", sums{"TCC_EA0_WRREQ": 131072, "TCC_EA0_WRREQ_64B": 131072}, false},
	} {
		got, m := evaluate(t, c.model, c.name, c.counts)
		if !near(got, 8<<20, 0.002) || (m.Approximate != "") != c.approximate {
			t.Errorf("%v: %v bytes, approximation %q", c, got, m.Approximate)
		}
	}
	d, _ := device(t, "mi355x")
	all, _ := For(d, []string{"TCC_EA0_RDREQ", "TCC_BUBBLE", "TCC_EA0_RDREQ_32B"}, nil)
	if Find(all, "read_bytes") != nil {
		t.Error("gfx950 uses the read formula of gfx942, which gives half")
	}
}

func TestShareOfPeakBandwidth(t *testing.T) {
	const requests = 2022e6 / 128
	got, m := evaluate(t, "mi300x", "read_bandwidth", sums{"TCC_EA0_RDREQ": requests, "TCC_BUBBLE": requests})
	if got != 2022e9 || math.Round(100*got/m.Peak) != 38 || m.Approximate == "" {
		t.Errorf("%v B/s of %v, approximation %q", got, m.Peak, m.Approximate)
	}
}

func TestUtilisationIsTheSameInEveryPartition(t *testing.T) {
	for model, xccs := range map[string]float64{"mi300x": 8, "mi300x-cpx": 1, "mi300a": 6} {
		cuCycles := 38 * xccs * 2e6
		counts := sums{
			"SQ_ACTIVE_INST_VALU": cuCycles / 2, "SQ_VALU_MFMA_BUSY_CYCLES": cuCycles, "SQ_WAVE_CYCLES": cuCycles * 6,
			"CPF_CPF_STAT_BUSY": xccs * 1.8e6, "SQ_CYCLES": xccs * 4 * 2e6, "SQ_LDS_BANK_CONFLICT": cuCycles / 10,
			"SQ_LDS_IDX_ACTIVE": cuCycles / 2,
		}
		for name, want := range (sums{
			"valu_util": 0.5, "mfma_util": 0.25, "occupancy": 0.75, "waves_per_cu": 24, "gpu_busy": 0.9,
			"shader_clock":       2e9,
			"lds_conflict_share": 0.1, "lds_conflicts_per_access": 0.25,
		}) {
			if got, _ := evaluate(t, model, name, counts); !near(got, want, 1e-12) {
				t.Errorf("%s on %s is %v, want %v", name, model, got, want)
			}
		}
	}
}

func TestFlops(t *testing.T) {
	counts := sums{
		matrixOps + "F16": 1000, matrixOps + "F8": 3000,
		"SQ_INSTS_VALU_ADD_F64": 1, "SQ_INSTS_VALU_MUL_F64": 2, "SQ_INSTS_VALU_TRANS_F64": 3,
		"SQ_INSTS_VALU_FMA_F64": 47,
	}
	got, m := evaluate(t, "mi300x", "matrix_flops", counts)
	if got != 2048e6 || m.Approximate != "leaves out BF16, FP32, FP64" {
		t.Errorf("matrix: %v, %q", got, m.Approximate)
	}
	if got, _ := evaluate(t, "mi300x", "vector_flops_f64", counts); got != 6.4e6 {
		t.Errorf("vector: %v", got)
	}
	for model, peaks := range map[string]sums{ // AMD's published TFLOP/s
		"mi300x": {
			"matrix_flops_f16": 1307.4, "matrix_flops_f8": 2614.9, "matrix_flops_f64": 163.4, "vector_flops_f64": 81.7,
		},
		"mi210":  {"matrix_flops_bf16": 181, "matrix_flops_f64": 45.3},
		"mi355x": {"matrix_flops_f8": 5033.2, "matrix_flops_f64": 78.6},
	} {
		d, names := device(t, model)
		all, _ := For(d, names, nil)
		for name, want := range peaks {
			if got := Find(all, name).Peak / 1e12; !near(got, want, 0.002) {
				t.Errorf("peak %s on %s is %v, want %v", name, model, got, want)
			}
		}
	}
}

func TestNullAndNoClamping(t *testing.T) {
	if got, _ := evaluate(t, "mi300x", "l2_hit_rate", sums{"TCC_HIT": 0, "TCC_MISS": 0}); !math.IsNaN(got) {
		t.Errorf("0/0 is %v", got)
	}
	if _, clock := evaluate(t, "mi300x", "shader_clock", nil); !math.IsNaN(single(clock, nil, 1, 0)) {
		t.Error("a window of unknown cycles has a clock")
	}
	counts := sums{"TCP_TOTAL_CACHE_ACCESSES": 10, "TCP_TCC_READ_REQ": 12, "TCP_TCC_WRITE_REQ": 3}
	if got, m := evaluate(t, "mi300x", "l1_hit_rate", counts); got != -0.5 || m.Approximate == "" {
		t.Errorf("L1 hit rate %v, approximation %q", got, m.Approximate)
	}
}

func TestEveryFormulaCompilesOnItsTarget(t *testing.T) {
	for _, model := range []string{"gfx90a", "gfx942", "gfx950"} {
		d, names := device(t, model)
		s := newScope(d, append(names, vmemSubset))
		for _, def := range builtins(d, names) {
			for _, v := range def.variants {
				if strings.Contains(v.formula, "VALU2") && model != "gfx950" ||
					strings.Contains(v.formula, "FLAT_LDS_ONLY") && model != "gfx90a" {
					continue
				}
				if err := s.compile(&Metric{Formula: v.formula}); err != nil {
					t.Errorf("%s: %s = %s: %v", model, def.Name, v.formula, err)
				}
			}
		}
		overview, _ := For(d, presetCounters(d, OverviewPreset), nil)
		for name := range strings.FieldsSeq("gpu_busy read_bandwidth write_bandwidth valu_util mfma_util occupancy " +
			"matrix_flops matrix_intensity shader_clock") {
			if Find(overview, name) == nil {
				t.Errorf("the overview of %s lacks %s", model, name)
			}
		}
	}
}

// The values follow from the definitions in AMD's counter_defs.yaml, as fractions, bytes and rates.
func TestAMDsNamesMeanWhatAMDDefines(t *testing.T) {
	const cuCycles = 304 * 2e6
	counts := sums{
		"CPF_CPF_STAT_BUSY": 8 * 1.8e6, "TCC_HIT": 3, "TCC_MISS": 1,
		"TCC_EA0_RDREQ": 10, "TCC_BUBBLE": 5, "TCC_EA0_RDREQ_32B": 2, "TCC_EA0_WRREQ": 10, "TCC_EA0_WRREQ_64B": 4,
		"SQ_LDS_BANK_CONFLICT": cuCycles / 10, "SQ_LDS_IDX_ACTIVE": cuCycles / 2, "SQ_WAVE_CYCLES": cuCycles * 3,
		"SQ_ACTIVE_INST_VALU": cuCycles / 2, "SQ_THREAD_CYCLES_VALU": cuCycles * 4,
		"SQ_VALU_MFMA_BUSY_CYCLES": cuCycles * 0.8, "SQ_INST_CYCLES_SALU": cuCycles / 4, "TA_TA_BUSY": cuCycles / 5,
		"SQ_BUSY_CU_CYCLES": cuCycles / 2, "SQ_WAVES": 1e6, "SQ_INSTS_VALU": 7e6, matrixOps + "F16": 10,
	}
	for amd, want := range (sums{
		"GPUBusy": 0.9, "GPU_UTIL": 0.9, "FETCH_SIZE": 896, "FetchSize": 896, "WRITE_SIZE": 448, "WriteSize": 448,
		"L2CacheHit": 0.75, "LDSBankConflict": 0.1, "LdsBankConflict": 0.25, "VALUBusy": 0.5, "VALUUtilization": 0.125,
		"MfmaUtil": 0.2, "OccupancyPercent": 0.375, "MeanOccupancyPerCU": 12, "MeanOccupancyPerActiveCU": 24,
		"BANDWIDTH_EA": 1344e3, "SALUBusy": 0.25, "MemUnitBusy": 0.2, "VALUInsts": 7, "MfmaFlopsF16": 5120e3,
		"WaveDuration": 7296, "SIMD_UTILIZATION": 0.5, "LdsUtil": 0.5,
	}) {
		ours, _ := FromAMD(amd)
		if got, _ := evaluate(t, "mi300x", ours, counts); !near(got, want, 1e-12) {
			t.Errorf("%s is %v, want %v", amd, got, want)
		}
	}
}

func TestUserMetrics(t *testing.T) {
	counts := sums{"TCC_HIT": 30, "TCC_MISS": 10}
	for formula, want := range (sums{
		"tcc_hit_sum - 2*TCC_MISS - 1": 9, "-TCC_HIT / -(4)": 7.5, "100*l2_hit_rate": 75, "half + 010": 25, "1/2": 0.5,
		"max(TCC_HIT, 40) +\nMIN(cus, ses)": 72, "cycles/seconds/1e9": 2, "1/(1/0)": math.NaN(),
		"1e300*TCC_HIT*1e300": math.NaN(),
		"max(TCC_HIT/0, 1)":   math.NaN(),
	}) {
		got, _ := evaluate(t, "mi300x", "x", counts, "half = TCC_HIT/2", "lacking=SQ_WAVES", "x="+formula)
		if got != want && math.IsNaN(got+want) != (math.IsNaN(got) && math.IsNaN(want)) || math.Abs(got-want) > 1e-12 {
			t.Errorf("%s is %v, want %v", formula, got, want)
		}
	}
	if got, _ := evaluate(t, "mi300x", "l2_hit_rate", counts, "l2_hit_rate=100*l2_hit_rate"); got != 75 {
		t.Errorf("a redefined metric is %v", got)
	}
}

func TestUserErrors(t *testing.T) {
	d, names := device(t, "mi300x")
	doubling := []string{"m=TCC_HIT"}
	for name := "m"; len(name) < 60; name += "m" {
		doubling = append(doubling, name+"m="+name+"+"+name)
	}
	for _, c := range [][]string{ // the error, then the definitions
		{"column 11: unknown name TCC_MIS: the nearest available is TCC_MISS\n  TCC_HIT / TCC_MIS\n            ^",
			"x=TCC_HIT / TCC_MIS"},
		{"column 10: expected operand, found the end", "x=TCC_HIT +"},
		{"column 1: expected operand", "x="},
		{"column 3: expected ')'", "x=(1"},
		{"column 33: parentheses are nested", "x=" + strings.Repeat("(", 1e6)},
		{"column 4097: the expression is longer", "x=" + strings.Repeat("- ", 1e6)},
		{"column 9: there is no operator //", "x=TCC_HIT // 2"},
		{"column 2: there is no operator ^", "x=2^3"},
		{"column 8: a metric sums", "x=TCC_HIT[3]"},
		{"column 1: the only functions", "x=exec(1)"},
		{"column 11: per_cycle takes one of", "x=per_cycle(TCC_HIT)"},
		{"column 1: this is not a decimal", `x="1"`},
		{"column 1: unknown name x", "x=x"},
		{"use cycles", "x=GRBM_GUI_ACTIVE"},
		append([]string{"more than 1000 operations"}, doubling...),
		{"name=expression", "TCC_HIT"},
		{"letters, digits", "<b>=1"},
		{"name of a counter", "tcc_hit=1"},
		{"reserved", "time_ns=1"},
		{"twice", "x=1", "X=2"},
	} {
		want, user := c[0], c[1:]
		if err := Check(d, names, user); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 400 {
			t.Errorf("error %.500v, want a short one with %q", err, want)
		}
	}
}

func randomWindows(counters, n int) *Counts[float64] {
	r := rand.New(rand.NewPCG(1, 2))
	column := func() []float64 {
		c := make([]float64, n)
		for i := range c {
			c[i] = []float64{0, math.NaN(), float64(r.IntN(1e6))}[min(r.IntN(20), 2)]
		}
		return c
	}
	w := &Counts[float64]{Seconds: column(), Cycles: column()}
	for range counters {
		w.Sums = append(w.Sums, column())
	}
	w.Timed = w.Sums
	return w
}

// one evaluates a single window, in the plainest way.
func (n *node) one(sums []float64, seconds, cycles float64) float64 {
	switch n.op {
	case opConstant:
		return n.value
	case opCounter:
		return sums[n.index]
	case opPerCycle:
		if cycles == 0 {
			return math.NaN()
		}
		return divide(sums[n.index], 1e9*seconds)
	case opSeconds:
		return seconds
	case opCycles:
		return knownCycles(cycles)
	}
	a, b := n.left.one(sums, seconds, cycles), n.right.one(sums, seconds, cycles)
	switch n.op {
	case opAdd:
		return a + b
	case opSubtract:
		return a - b
	case opMultiply:
		return a * b
	case opDivide:
		return divide(a, b)
	case opMin:
		return min(a, b)
	}
	return max(a, b)
}

func checkColumns(t *testing.T, m *Metric, w *Counts[float64]) {
	t.Helper()
	got, row := make([]float64, len(w.Seconds)), make([]float64, len(w.Sums))
	m.evalColumns(got, w)
	for i := range got {
		for c := range row {
			row[c] = w.Sums[c][i]
		}
		want := finite(m.root.one(row, w.Seconds[i], w.Cycles[i]))
		if math.IsInf(want, 0) || got[i] != want && (!math.IsNaN(got[i]) || !math.IsNaN(want)) {
			t.Fatalf("%s, window %d: %v by columns, %v alone", m.Formula, i, got[i], want)
		}
	}
}

func TestColumnsEqualSingleWindowsAndDoNotAllocate(t *testing.T) {
	d, names := device(t, "mi355x")
	all, _ := For(d, names, []string{"a=TCC_HIT", "b=3", "d=min(TCC_HIT, max(TCC_MISS, cycles))"})
	w, dst := randomWindows(len(names), 2*stride+5), make([]float64, stride+1)
	for _, m := range all {
		checkColumns(t, &m, w)
		if n := testing.AllocsPerRun(3, func() { m.evalColumns(dst, w) }); n > 0 {
			t.Errorf("%s allocates %v times", m.Name, n)
		}
	}
}

func FuzzExpression(f *testing.F) {
	f.Add("x=max(TCC_HIT, 1e3) / -(l2_hit_rate*cus)")
	d, _ := device(f, "mi300x")
	w := randomWindows(2, 9)
	f.Fuzz(func(t *testing.T, definition string) {
		all, _ := For(d, []string{"TCC_HIT", "TCC_MISS"}, []string{definition})
		for _, m := range all {
			checkColumns(t, &m, w)
		}
	})
}

func BenchmarkOverviewColumns(b *testing.B) {
	d, _ := device(b, "mi300x")
	names := presetCounters(d, OverviewPreset)
	all, _ := For(d, names, nil)
	w, dst := randomWindows(len(names), 1024), make([]float64, 1024)
	for b.Loop() {
		for i := range all {
			all[i].evalColumns(dst, w)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(dst)), "ns/window")
}
