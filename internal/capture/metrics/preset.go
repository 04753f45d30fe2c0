package metrics

import "strings"

// The presets that other packages choose or recommend.
const (
	// DefaultPreset is recorded when the user names nothing. It has all that a verdict needs.
	DefaultPreset = "verdicts"
	// OverviewPreset has matrix FLOP/s in place of the counters that only verdicts need.
	OverviewPreset = "overview"
	// DiagnosePreset is DefaultPreset with VMemCounter on every compute unit.
	DiagnosePreset = "diagnose"
)

// Preset is a set of counters that fit the slots together and answer one question.
type Preset struct {
	Name     string
	Question string
	Counters []string
	// Subset says that VMemCounter is recorded only at the SubsetPositions.
	Subset bool
}

// PresetNames returns the names of the presets, which are the same on every target, the default first.
func PresetNames() []string {
	var names []string
	for _, p := range Presets("") {
		names = append(names, p.Name)
	}
	return names
}

// Presets returns the presets of a target, the default first.
func Presets(target string) []Preset {
	// Four TCC slots and eight SQ slots force a choice on each target.
	traffic := "EA_RDREQ TCC_BUBBLE EA_WRREQ EA_WRREQ_64B"
	matrix := "@F16 @BF16 @F8 @F64"
	moreMatrix := "@F32"
	overviewTraffic := traffic
	switch target {
	case "gfx90a":
		traffic = "EA_RDREQ EA_RDREQ_32B EA_WRREQ EA_WRREQ_64B"
		matrix = "@F16 @BF16 @F32 @F64"
		moreMatrix = "SQ_THREAD_CYCLES_VALU"
		overviewTraffic = traffic
	case "gfx950":
		traffic = "EA_RDREQ EA_RDREQ_128B EA_WRREQ EA_WRREQ_64B"
		matrix = "@F16 @BF16 @F8 @F6F4"
		moreMatrix = "@F64"
		overviewTraffic = "EA_RDREQ_DRAM_32B EA_WRREQ_WRITE_DRAM_32B TCC_HIT TCC_MISS"
	}
	preset := func(name, question string, lists ...string) Preset {
		names := ClockCounter + " " + BusyCounter + " " + strings.ReplaceAll(strings.Join(lists, " "), "@", matrixOps)
		return Preset{name, question, strings.Fields(fabric(target, names)), name == DefaultPreset}
	}
	const alus = "SQ_ACTIVE_INST_VALU SQ_VALU_MFMA_BUSY_CYCLES"
	const lds = "SQ_LDS_BANK_CONFLICT SQ_LDS_IDX_ACTIVE"
	const waves = "SQ_BUSY_CU_CYCLES SQ_WAVE_CYCLES SQ_WAIT_ANY"
	return []Preset{
		preset(DefaultPreset, "What limits each kernel?", waves, alus, lds, overviewTraffic, VMemCounter),
		preset(OverviewPreset, "Is the GPU idle, waiting on memory or computing?", "SQ_WAVE_CYCLES", alus, matrix,
			overviewTraffic),
		preset(DiagnosePreset, "What limits each kernel, with the memory path of every CU?", waves, alus, lds,
			overviewTraffic, VMemCounter),
		preset("memory", "How much traffic reaches memory, and do waves wait for it?", traffic,
			"TA_TA_BUSY SQ_WAVE_CYCLES SQ_WAIT_ANY"),
		preset("compute", "How busy are the vector and matrix units, and at which precision?", alus, matrix,
			moreMatrix),
		preset("cache", "Which caches hit, and does LDS conflict?", "TCC_HIT TCC_MISS",
			"TCP_TOTAL_CACHE_ACCESSES TCP_TCC_READ_REQ TCP_TCC_WRITE_REQ TCP_TCC_ATOMIC_WITHOUT_RET_REQ",
			"SQC_DCACHE_HITS SQC_DCACHE_MISSES SQC_DCACHE_REQ SQC_ICACHE_HITS SQC_ICACHE_REQ", lds),
		preset("occupancy", "How many waves are resident, and what holds them up?",
			"SQ_WAVE_CYCLES SQ_WAVES SQ_WAIT_ANY SQ_WAIT_INST_ANY SPI_RA_RES_STALL_CSN SPI_RA_TMP_STALL_CSN "+
				"SPI_RA_WVLIM_STALL_CSN"),
	}
}
