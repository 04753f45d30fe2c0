package metrics

import "strings"

// DefaultPreset is recorded when the user names nothing. DiagnosePreset has all that a verdict needs.
const (
	DefaultPreset  = "overview"
	DiagnosePreset = "diagnose"
)

// Preset is a set of counters that fit the slots together and answer one question.
type Preset struct {
	Name     string
	Question string
	Counters []string
}

// Presets returns those of a target, the default first.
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
		return Preset{name, question, strings.Fields(fabric(target, names))}
	}
	const alus = "SQ_ACTIVE_INST_VALU SQ_VALU_MFMA_BUSY_CYCLES"
	const lds = "SQ_LDS_BANK_CONFLICT SQ_LDS_IDX_ACTIVE"
	return []Preset{
		preset(DefaultPreset, "Is the GPU idle, waiting on memory or computing?", "SQ_WAVE_CYCLES", alus, matrix,
			overviewTraffic),
		preset(DiagnosePreset, "What limits each kernel?", "SQ_BUSY_CU_CYCLES SQ_WAVE_CYCLES SQ_WAIT_ANY", alus, lds,
			overviewTraffic, "TA_TA_BUSY"),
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
