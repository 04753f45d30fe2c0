package metrics

import (
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
)

// definition is a built-in metric and its formulas, the best first. The formulas follow AMD's
// counter_defs.yaml and rocprofiler-compute, with elapsed time in place of GRBM_GUI_ACTIVE.
type definition struct {
	Metric
	variants []variant
}

type variant struct {
	formula     string
	approximate string
	// loss ranks approximations when slots are short: the larger, the rougher.
	loss int
	// peak, unless it is 0, replaces the metric's own peak.
	peak float64
}

func rough(formula, approximate string, loss int) variant {
	return variant{formula: formula, approximate: approximate, loss: loss}
}

func exact(formula string) []variant { return []variant{{formula: formula}} }

func ratio(name, title, formula string) definition {
	return definition{Metric{Name: name, Title: title, Ratio: true}, exact(formula)}
}

// share is a ratio that the hardware limits to 1.
func share(name, title, formula string, fallbacks ...variant) definition {
	return definition{Metric{Name: name, Title: title, Ratio: true, Peak: 1}, append(exact(formula), fallbacks...)}
}

func figure(name, title, unit string, peak float64, formula string, fallbacks ...variant) definition {
	return definition{Metric{Name: name, Title: title, Unit: unit, Peak: peak}, append(exact(formula), fallbacks...)}
}

// builtins returns the definitions for a device. Each can use those before it.
func builtins(d capture.Device, counters []string) []definition {
	return slices.Concat(
		[]definition{share("gpu_busy", "GPU busy", "per_cycle(CPF_CPF_STAT_BUSY) / xccs",
			rough("per_cycle(SQ_BUSY_CYCLES) / ses", "counts only the time in which shader engines hold waves", 1))},
		memoryMetrics(d), cacheMetrics(), waveMetrics(), flopMetrics(d, counters),
		[]definition{figure("shader_clock", "Shader clock", "Hz", d.ClockHz, "SQ_CYCLES / (ses * seconds)",
			rough("cycles / seconds", "without SQ_CYCLES, reads low if the hardware merges windows", 1))},
		detailMetrics(d.Target),
	)
}

// fabric expands the prefix EA_, of the counters between L2 and memory, to its spelling on a target.
func fabric(target, names string) string {
	if target == "gfx90a" {
		return strings.ReplaceAll(names, "EA_", "TCC_EA_")
	}
	return strings.ReplaceAll(names, "EA_", "TCC_EA0_")
}

func memoryMetrics(d capture.Device) []definition {
	const (
		smallReads = "counts a 32-byte read as 64 bytes"
		localOnly  = "counts only traffic to this GPU's own memory"
	)
	var reads, writes []variant
	writes = exact("64*EA_WRREQ_64B + 32*(EA_WRREQ - EA_WRREQ_64B)")
	switch d.Target {
	case "gfx90a":
		reads = append(exact("32*EA_RDREQ_32B + 64*(EA_RDREQ - EA_RDREQ_32B)"), rough("64*EA_RDREQ", smallReads, 1))
	case "gfx942":
		reads = append(exact("128*TCC_BUBBLE + 32*EA_RDREQ_32B + 64*(EA_RDREQ - TCC_BUBBLE - EA_RDREQ_32B)"),
			rough("128*TCC_BUBBLE + 64*(EA_RDREQ - TCC_BUBBLE)", smallReads, 1))
	case "gfx950":
		reads = append(exact("32*EA_RDREQ_32B + 64*EA_RDREQ_64B + 128*EA_RDREQ_128B"),
			rough("128*EA_RDREQ_128B + 64*(EA_RDREQ - EA_RDREQ_128B)", smallReads, 1),
			rough("32*EA_RDREQ_DRAM_32B", localOnly, 2))
		writes = append(writes, rough("32*EA_WRREQ_WRITE_DRAM_32B", localOnly+", and no atomics", 2))
	}
	writes = append(writes, rough("64*EA_WRREQ", "counts a 32-byte write as 64 bytes", 3))
	total := func(name, title string, variants []variant) definition {
		for i := range variants {
			variants[i].formula = fabric(d.Target, variants[i].formula)
		}
		return definition{Metric{Name: name, Title: title, Unit: "B", Total: true}, variants}
	}
	return []definition{
		total("read_bytes", "Bytes read", reads),
		total("write_bytes", "Bytes written", writes),
		figure("read_bandwidth", "Read bandwidth", "B/s", d.Bandwidth, "read_bytes / seconds"),
		figure("write_bandwidth", "Write bandwidth", "B/s", d.Bandwidth, "write_bytes / seconds"),
		figure("memory_bandwidth", "Read + write bandwidth", "B/s", d.Bandwidth,
			"(read_bytes + write_bytes) / seconds"),
		share("vmem_util", "Vector memory unit busy", "per_cycle(TA_TA_BUSY) / cus", vmemEstimate),
	}
}

func cacheMetrics() []definition {
	l1 := func(atomics string) string {
		return "1 - (TCP_TCC_READ_REQ + TCP_TCC_WRITE_REQ" + atomics + ") / TCP_TOTAL_CACHE_ACCESSES"
	}
	const with, without = " + TCP_TCC_ATOMIC_WITH_RET_REQ", " + TCP_TCC_ATOMIC_WITHOUT_RET_REQ"
	// The exact formula needs five slots of TCP's four.
	l1HitRate := ratio("l1_hit_rate", "L1 hit rate", l1(with+without))
	l1HitRate.variants = append(l1HitRate.variants,
		rough(l1(without), "counts atomics that return a value as hits", 1),
		rough(l1(with), "counts atomics that return nothing as hits", 1),
		rough(l1(""), "counts atomics as hits", 2))
	return []definition{
		ratio("l2_hit_rate", "L2 hit rate", "TCC_HIT / (TCC_HIT + TCC_MISS)"),
		l1HitRate,
		shaderCache("scalar_cache_hit_rate", "Scalar cache hit rate", "SQC_DCACHE"),
		shaderCache("instruction_cache_hit_rate", "Instruction cache hit rate", "SQC_ICACHE"),
		share("lds_util", "LDS utilisation", "per_cycle(SQ_LDS_IDX_ACTIVE) / cus"),
		figure("lds_conflicts_per_access", "LDS conflicts per access", "", 0,
			"SQ_LDS_BANK_CONFLICT / (SQ_LDS_IDX_ACTIVE - SQ_LDS_BANK_CONFLICT)"),
		ratio("lds_conflict_share", "Time lost to LDS conflicts", "per_cycle(SQ_LDS_BANK_CONFLICT) / cus"),
	}
}

func shaderCache(name, title, cache string) definition {
	d := ratio(name, title, strings.ReplaceAll("@_HITS / (@_HITS + @_MISSES)", "@", cache))
	d.variants = append(d.variants,
		rough(cache+"_HITS / "+cache+"_REQ", "reads low, as requests that join an earlier miss count as misses", 1))
	return d
}

func waveMetrics() []definition {
	// Only gfx950 counts the cycles in which two instructions issue.
	issue := rough("per_cycle(SQ_ACTIVE_INST_VALU) / cus",
		"counts both of two instructions that issue together, and so can reach 200%", 1)
	issue.peak = 2
	return []definition{
		share("valu_util", "VALU utilisation",
			"(per_cycle(SQ_ACTIVE_INST_VALU) - per_cycle(SQ_ACTIVE_INST_VALU2)) / cus", issue),
		share("mfma_util", "MFMA utilisation", "per_cycle(SQ_VALU_MFMA_BUSY_CYCLES) / (4 * cus)"),
		share("valu_active_lanes", "VALU lanes active", "SQ_THREAD_CYCLES_VALU / (64 * SQ_ACTIVE_INST_VALU)"),
		share("occupancy", "Occupancy", "4*per_cycle(SQ_WAVE_CYCLES) / (32 * cus)"),
		figure("waves_per_cu", "Waves per CU", "waves", 32, "4*per_cycle(SQ_WAVE_CYCLES) / cus"),
		share("cu_util", "CUs that hold waves", "per_cycle(SQ_BUSY_CU_CYCLES) / cus"),
		figure("waves_per_active_cu", "Waves per active CU", "waves", 32,
			"4*per_cycle(SQ_WAVE_CYCLES) / per_cycle(SQ_BUSY_CU_CYCLES)"),
		figure("wave_rate", "Waves started", "waves/s", 0, "SQ_WAVES / seconds"),
		ratio("wave_wait_share", "Wave time blocked", "SQ_WAIT_ANY / SQ_WAVE_CYCLES"),
		ratio("wave_issue_wait_share", "Wave time waiting to issue", "SQ_WAIT_INST_ANY / SQ_WAVE_CYCLES"),
	}
}

// precision is a data type, and the dense operations that a compute unit does on it in a cycle.
type precision struct {
	suffix, title string
	perCycle      float64
}

var matrixPrecisions = map[string][]precision{
	"gfx90a": {{"F16", "FP16", 1024}, {"BF16", "BF16", 1024}, {"F32", "FP32", 256}, {"F64", "FP64", 256}},
	"gfx942": {
		{"F8", "FP8", 4096}, {"F16", "FP16", 2048}, {"BF16", "BF16", 2048}, {"F32", "FP32", 256}, {"F64", "FP64", 256},
	},
	"gfx950": {
		{"F6F4", "FP6/FP4", 16384}, {"F8", "FP8", 8192}, {"F16", "FP16", 4096}, {"BF16", "BF16", 4096},
		{"F32", "FP32", 256}, {"F64", "FP64", 128},
	},
}

// The counters take a packed instruction for one, so the FP16 and FP32 peaks are half the hardware's.
var vectorPrecisions = []precision{{"F16", "FP16", 128}, {"F32", "FP32", 128}, {"F64", "FP64", 128}}

const matrixOps = "SQ_INSTS_VALU_MFMA_MOPS_"

func flopMetrics(d capture.Device, counters []string) []definition {
	var all []definition
	add := func(kind string, p precision, formula string) {
		all = append(all, figure(strings.ToLower(kind+"_flops_"+p.suffix), kind+" "+p.title, "FLOP/s",
			p.perCycle*float64(d.CUs)*d.ClockHz, formula))
	}
	var held, missing []string
	for _, p := range matrixPrecisions[d.Target] {
		add("Matrix", p, "512*"+matrixOps+p.suffix+" / seconds")
		if slices.Contains(counters, matrixOps+p.suffix) {
			held = append(held, matrixOps+p.suffix)
		} else {
			missing = append(missing, p.title)
		}
	}
	if held != nil {
		// The sum has no peak, since each precision has its own.
		sum := figure("matrix_flops", "Matrix FLOP/s", "FLOP/s", 0, "512*("+strings.Join(held, " + ")+") / seconds")
		if missing != nil {
			sum.variants[0].approximate = "leaves out " + strings.Join(missing, ", ")
		}
		all = append(all, sum)
	}
	all = append(all, figure("matrix_intensity", "Matrix FLOPs per byte", "FLOP/B", 0,
		"matrix_flops / memory_bandwidth"))
	for _, p := range vectorPrecisions {
		add("Vector", p, strings.ReplaceAll("64*(SQ_INSTS_VALU_ADD_@ + SQ_INSTS_VALU_MUL_@ + SQ_INSTS_VALU_TRANS_@ + "+
			"2*SQ_INSTS_VALU_FMA_@) / seconds", "@", p.suffix))
		v := &all[len(all)-1].variants[0]
		v.approximate = "takes all 64 lanes to be active"
		if p.suffix != "F64" {
			v.approximate += ", and reads half on packed instructions"
		}
	}
	return all
}
