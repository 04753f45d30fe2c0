package metrics

import (
	"slices"
	"strings"
)

type alias struct{ amd, ours, difference string }

// aliases are the derived metrics of rocprofiler-sdk that measure what one of ours does, and how ours
// differs in more than its unit. Two of them differ only in letter case.
var aliases = []alias{
	{"GPUBusy GPU_UTIL GpuUtil", "gpu_busy", "the command processor's busy time"},
	{"FETCH_SIZE FetchSize", "read_bytes", ""},
	{"WRITE_SIZE WriteSize WRITE_REQ_32B MemWrites32B", "write_bytes", ""},
	{"BANDWIDTH_EA", "memory_bandwidth", ""},
	{"MemUnitBusy", "vmem_util", meanOfCUs},
	{"MemUnitStalled", "vmem_stall_share", meanOfCUs + " over the number of shader engines"},
	{"WriteUnitStalled", "l2_write_stall_share", "the mean over channels of their busy time, not the greatest"},
	{"L2CacheHit", "l2_hit_rate", ""},
	{"L1iCacheHitRate", "instruction_cache_hit_rate", noDuplicates},
	{"sL1dCacheHitRate", "scalar_cache_hit_rate", noDuplicates},
	{"LDSBankConflict", "lds_conflict_share", ""},
	{"LdsBankConflict", "lds_conflicts_per_access", ""},
	{"LdsUtil", "lds_util", ""},
	{"VALUBusy ValuPipeIssueUtil", "valu_util", ""},
	{"VALUUtilization AvgNumActiveThreads", "valu_active_lanes", ""},
	{"SALUBusy", "salu_util", ""},
	{"MfmaUtil", "mfma_util", ""},
	{"MfmaFlops", "matrix_flops", "with the types under 16 bits too"},
	{"MfmaFlopsF16", "matrix_flops_f16", ""},
	{"MfmaFlopsBF16", "matrix_flops_bf16", ""},
	{"MfmaFlopsF32", "matrix_flops_f32", ""},
	{"MfmaFlopsF64", "matrix_flops_f64", ""},
	{"TOTAL_16_OPS RDC_OPS_16_PER_SIMDCYCLE", "ops_16bit", ""},
	{"TOTAL_32_OPS RDC_OPS_32_PER_SIMDCYCLE", "ops_32bit", ""},
	{"TOTAL_64_OPS RDC_OPS_64_PER_SIMDCYCLE", "ops_64bit", ""},
	{"ValuIops", "vector_int_ops", ""},
	{"OccupancyPercent", "occupancy", ""},
	{"MeanOccupancyPerCU", "waves_per_cu", ""},
	{"MeanOccupancyPerActiveCU", "waves_per_active_cu", ""},
	{"SIMD_UTILIZATION", "cu_util", ""},
	{"WaveDepWait", "wave_wait_share", ""},
	{"WaveIssueWait", "wave_issue_wait_share", ""},
	{"WaveExec", "wave_execute_share", ""},
	{"WaveDuration", "cycles_per_wave", ""},
	{"ALUStalledByLDS", "wave_lds_wait_share", "a share of the waves' own time, not of the kernel's"},
	{"ScaPipeIssueUtil", "scalar_issue_util", ""},
	{"LdsPipeIssueUtil", "lds_issue_util", ""},
	{"VmemPipeIssueUtil", "vmem_issue_util", ""},
	{"VALUInsts", "valu_insts_per_wave", ""},
	{"SALUInsts", "salu_insts_per_wave", ""},
	{"SFetchInsts", "smem_insts_per_wave", ""},
	{"VFetchInsts", "vmem_reads_per_wave", ""},
	{"VWriteInsts", "vmem_writes_per_wave", ""},
	{"LDSInsts", "lds_insts_per_wave", ""},
	{"FlatLDSInsts", "flat_lds_insts_per_wave", ""},
	{"FlatVMemInsts", "flat_vmem_insts_per_wave", ""},
	{"GDSInsts", "gds_insts_per_wave", ""},
	{"L2CacheTagRamStallRate", "l2_tag_stall_share", ""},
	{"EaRdDramStallRate", "l2_dram_read_stall_share", ""},
	{"EaRdGmiStallRate", "l2_gmi_read_stall_share", ""},
	{"EaRdIoStallRate", "l2_io_read_stall_share", ""},
	{"EaWrDramStallRate", "l2_dram_write_stall_share", ""},
	{"EaWrGmiStallRate", "l2_gmi_write_stall_share", ""},
	{"EaWrIoStallRate", "l2_io_write_stall_share", ""},
	{"EaWrStarveRate", "l2_write_starve_share", ""},
	{"vL1dCacheUtil", "l1_active_share", ""},
	{"vL1dCacheTcbHitRate", "l1_tlb_hit_rate", ""},
	{"vL1dBufCoalesceRate", "l1_coalescing", ""},
	{"vL1dDataPendRate", "l1_pending_stall_share", ""},
	{"vL1dMissReqStallRate", "l1_miss_stall_share", ""},
	{"vL1dDataRetStallRate", "l1_return_stall_share", ""},
	{"vL1dRdTagConfStallRate", "l1_read_conflict_share", ""},
	{"vL1dWrTagConfStallRate", "l1_write_conflict_share", ""},
	{"vL1dAtomicTagConfStallRate", "l1_atomic_conflict_share", ""},
	{"SerializedAtomicRatio", "serialized_atomic_share", ""},
}

const (
	meanOfCUs    = "the mean over CUs, where AMD takes the greatest"
	noDuplicates = "without the requests that join an earlier miss"
)

// FromAMD returns our name for a metric of AMD's tools, or "", and how ours differs in more than its unit.
func FromAMD(name string) (ours, difference string) {
	for _, a := range aliases {
		for amd := range strings.FieldsSeq(a.amd) {
			if amd == name || ours == "" && strings.EqualFold(amd, name) {
				ours, difference = a.ours, a.difference
			}
		}
	}
	return ours, difference
}

// AMDNames returns what AMD's tools call a built-in metric.
func AMDNames(name string) []string {
	if i := slices.IndexFunc(aliases, func(a alias) bool { return a.ours == name }); i >= 0 {
		return strings.Fields(aliases[i].amd)
	}
	return nil
}
