package plan

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/testenv"
)

// amdDerived is the names, other than plain sums, that rocprofiler-sdk's counter_defs.yaml and
// rocprof-compute define by a formula for gfx90a, gfx942 or gfx950.
var amdDerived = strings.Fields(`
	ALUStalledByLDS AggSysCycles AvgNumActiveThreads CU_NUM SIMD_NUM CpUtil EaAtomicLatency EaRdDramStallRate
	EaRdGmiStallRate EaRdIoStallRate EaRdLatency EaUtil EaWrDramStallRate EaWrGmiStallRate EaWrIoStallRate EaWrLatency
	EaWrStarveRate FETCH_SIZE BANDWIDTH_EA FetchSize FlatLDSInsts FlatVMemInsts GDSInsts GPUBusy GPU_UTIL GpuUtil
	InstrFetchLatency L1iCacheHitRate L2CacheHit L2CacheTagRamStallRate LDSBankConflict LDSInsts LdsBankConflict
	LdsLatency LdsPipeIssueUtil LdsUtil MAX_WAVE_SIZE MeanOccupancyPerActiveCU MeanOccupancyPerCU OccupancyPercent
	MemUnitBusy MemUnitStalled MemWrites32B MfmaFlops MfmaFlopsBF16 MfmaFlopsF16 MfmaFlopsF32 MfmaFlopsF64 MfmaUtil
	SALUBusy SALUInsts SE_NUM SFetchInsts ScaPipeIssueUtil SmemLatency SpiUtil TA_BUSY_avr TA_BUSY_max TA_BUSY_min
	TCC_BUSY_avr TCC_WRREQ_STALL_max TCP_TCP_TA_DATA_STALL_CYCLES_max TOTAL_16_OPS TOTAL_32_OPS TOTAL_64_OPS TaUtil
	TcUtil VALUBusy VALUInsts VALUUtilization VFetchInsts VWriteInsts ValuIops ValuPipeIssueUtil VmemLatency
	VmemPipeIssueUtil WRITE_REQ_32B WRITE_SIZE WaveDepWait WaveDuration WaveExec WaveIssueWait Wavefronts WriteSize
	WriteUnitStalled sL1dCacheHitRate vL1dAtomicTagConfStallRate vL1dBufCoalesceRate vL1dCacheTcbHitRate vL1dCacheUtil
	vL1dCacheWaveLatency vL1dDataPendRate vL1dDataRetStallRate vL1dMissReqStallRate vL1dRdTagConfStallRate
	vL1dReadFromL2Latency vL1dWrTagConfStallRate vL1dWriteToL2Latency RDC_OPS_16_PER_SIMDCYCLE RDC_OPS_32_PER_SIMDCYCLE
	RDC_OPS_64_PER_SIMDCYCLE SIMD_UTILIZATION SerializedAtomicRatio SQ_LEVEL_WAVES_ACCUM SQ_IFETCH_LEVEL_ACCUM
	SQ_INST_LEVEL_LDS_ACCUM SQ_INST_LEVEL_SMEM_ACCUM SQ_INST_LEVEL_VMEM_ACCUM`)

func TestEveryDerivedMetricOfAMDsIsRecordedOrRefusedWithAReason(t *testing.T) {
	for _, model := range []string{"mi210", "mi300x", "mi355x"} {
		product, _ := counters.Lookup(model)
		r, err := resolve(Request{}, product, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range amdDerived {
			r.units, r.notes = nil, nil
			if err := r.addName(Name{Text: name}); err != nil {
				if !strings.Contains(err.Error(), "the nearest") && !strings.Contains(err.Error(), "a constant") {
					t.Errorf("%s on %s: %v", name, model, err)
				}
				if err := r.addName(Name{Text: name, Where: "job:1"}); err != nil {
					t.Errorf("%s in a file, on %s: %v", name, model, err)
				}
			}
			if groups, err := pack(product, r.units); err != nil || len(groups) > 1 || len(r.notes) == 0 {
				t.Errorf("%s on %s: %d groups, notes %q, %v", name, model, len(groups), r.notes, err)
			}
		}
	}
}

func TestRealJobFilesWork(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Reference(t, "public", "jobs"), "*"))
	if len(paths) < 7 {
		t.Fatalf("the job files are %q", paths)
	}
	for _, path := range paths {
		product, _ := counters.Lookup("mi300x")
		if strings.Contains(filepath.Base(path), "mi350") {
			product, _ = counters.Lookup("mi350x")
		}
		job, err := ReadJob(path)
		if err == nil {
			_, err = Request{Passes: job.Passes, Interval: job.Interval}.Plan(product, 0)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestChannelsOfOtherXCCsAreTakenOnlyFromFiles(t *testing.T) {
	product, _ := counters.Lookup("mi350x")
	p, err := Request{Passes: [][]Name{{{Text: "TCC_HIT[111]", Where: "job:1"}}}}.Plan(product, 0)
	if err != nil || !strings.Contains(p.Warnings[0], "within an XCC") {
		t.Fatalf("%+v, %v", p, err)
	}
	for _, c := range p.Layouts[0].Columns() {
		if c.Counter.Name == "TCC_HIT" && c.Instance != 15 {
			t.Errorf("channel 111 became %s", c.Name)
		}
	}
	for _, r := range []Request{
		{Events: []string{"TCC_HIT[111]"}}, {Passes: [][]Name{{{Text: "TCC_HIT[128]", Where: "job:1"}}}},
	} {
		if _, err := r.Plan(product, 0); err == nil || !strings.Contains(err.Error(), "no instance") {
			t.Errorf("%+v: %v", r, err)
		}
	}
}
