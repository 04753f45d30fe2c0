package sim

import (
	"cmp"
	"math"
	"strings"
)

// window is what one hardware instance did in one interval. All its counters derive from the same
// window, which keeps them in agreement.
type window struct {
	*kernel
	target string
	cycles float64
	cus    float64 // in this shader engine
	load   float64 // about 1: noise and imbalance
	// channelBytes is the peak traffic of one L2 channel in a cycle, and cuShare the L2 channels
	// for each CU.
	channelBytes, cuShare float64
}

// busy is the cycles in which there was work.
func (w window) busy() float64 {
	if w.name == "" {
		return 0
	}
	return w.cycles
}

// share is a fraction of the cycles, with noise.
func (w window) share(fraction float64) float64 { return w.cycles * min(fraction*w.load, 1) }

// mostVALU is how many vector instructions a SIMD can issue at once.
const mostVALU = 2

// issued is the vector instructions of one CU. A kernel that issues them in pairs passes one in a cycle.
func (w window) issued() float64 { return w.cycles * min(w.valu*w.load, mostVALU) }

// memoryPath is the cycles in which a CU's vector memory units are busy.
func (w window) memoryPath() float64 { return w.share(cmp.Or(w.path, 0.8*(w.read+w.write)+0.3*w.mfma)) }

// waveCycles is the time of the shader engine's waves, in units of four cycles.
func (w window) waveCycles() float64 { return w.share(w.occupancy) * w.cus * 8 }

// traffic is one L2 channel's requests to memory, and those that it served itself.
func (w window) traffic() (reads, writes, hits float64) {
	reads = math.RoundToEven(w.share(w.read) * w.channelBytes / w.readSize())
	writes = math.RoundToEven(w.share(w.write) * w.channelBytes / 64)
	hits = math.RoundToEven((reads + writes) * w.l2Hit / (1 - w.l2Hit))
	// A channel takes one request in a cycle.
	writes = min(writes, w.cycles-reads)
	return reads, writes, min(hits, w.cycles-reads-writes)
}

func (w window) readSize() float64 {
	if w.target == "gfx90a" {
		return 64
	}
	return 128
}

// count is the value of a counter in the window. Counters that the model does not describe follow
// the general activity, at a low rate that depends on their name.
func (w window) count(name string) float64 {
	block, event, _ := strings.Cut(name, "_")
	var value float64
	var known bool
	switch block {
	case "SQ":
		value, known = w.shader(event)
	case "SQC":
		value, known = w.shaderCache(event)
	case "TCC":
		value, known = w.l2(strings.TrimPrefix(strings.TrimPrefix(event, "EA0_"), "EA_"))
	case "TCP":
		value, known = w.l1(event)
	}
	switch {
	case known:
		return value
	case strings.HasSuffix(name, "_CYCLE"), name == "CPC_ALWAYS_COUNT":
		return w.cycles
	case strings.HasSuffix(name, "_IDLE"):
		return w.cycles - w.busy()
	case name == "TA_TA_BUSY", name == "TD_TD_BUSY":
		return w.memoryPath()
	case name == "TD_TC_STALL":
		return w.memoryPath() / 2
	case name == "TA_TOTAL_WAVEFRONTS": // an instruction takes 16 cycles
		return w.memoryPath() / 16
	case strings.HasPrefix(name, "TA_FLAT_"):
		return 0
	case strings.HasSuffix(name, "_BUSY"):
		return w.busy()
	case name == "SPI_CSN_WAVE":
		return w.count("SQ_WAVES")
	}
	return w.busy() * w.load * float64(1+len(name)*int(name[len(name)-1])%32) / 512
}

// matrixOps is the FP16 operations in a CU's cycle, over the 512 that one count stands for.
var matrixOps = map[string]float64{"gfx90a": 2, "gfx942": 4, "gfx950": 8}

func (w window) shader(event string) (float64, bool) {
	blocked := cmp.Or(w.blocked, w.read+w.write)
	switch event {
	case "CYCLES":
		return w.cycles, true
	case "BUSY_CYCLES":
		return w.busy(), true
	case "BUSY_CU_CYCLES":
		return w.busy() * w.cus * cmp.Or(w.active, 1), true
	case "WAVES", "WAVES_EQ_64": // a wave lives for 4000 cycles
		return w.share(w.occupancy) * w.cus * 32 / 4000, true
	case "WAVE_CYCLES":
		return w.waveCycles(), true
	case "WAIT_ANY":
		return w.waveCycles() * blocked, true
	case "WAIT_INST_ANY":
		return w.waveCycles() * (1 - blocked) * 0.4, true
	case "WAIT_INST_LDS":
		return w.waveCycles() * (1 - blocked) * 0.4 * w.lds, true
	case "INSTS_FLAT_LDS_ONLY":
		return 0, true
	case "ACTIVE_INST_ANY":
		return w.waveCycles() * (1 - blocked) * 0.6, true
	case "ACTIVE_INST_VALU", "INSTS_VALU":
		return w.issued() * w.cus, true
	case "ACTIVE_INST_VALU2":
		return max(w.issued()-w.cycles, 0) * w.cus, true
	case "THREAD_CYCLES_VALU":
		return w.issued() * w.cus * 60, true
	case "INSTS_VALU_FMA_F32":
		return w.share(w.valu) * w.cus * 0.5, true
	case "INSTS_VALU_ADD_F32", "INSTS_VALU_MUL_F32":
		return w.share(w.valu) * w.cus * 0.15, true
	case "VALU_MFMA_BUSY_CYCLES":
		return w.share(w.mfma) * w.cus * 4, true
	case "INSTS_VALU_MFMA_MOPS_F16":
		return w.share(w.mfma) * w.cus * matrixOps[w.target], true
	case "INSTS_MFMA", "INSTS_VALU_MFMA_F16":
		return w.share(w.mfma) * w.cus / 8, true
	case "LDS_IDX_ACTIVE":
		return w.share(w.lds) * w.cus, true
	case "LDS_BANK_CONFLICT":
		return w.share(w.lds) * w.cus * cmp.Or(w.conflicts, 0.1), true
	}
	return 0, strings.HasPrefix(event, "INSTS_VALU_") || strings.HasPrefix(event, "WAVES_")
}

// shaderCache is the scalar and instruction caches. A request hits, misses, or joins an earlier miss.
func (w window) shaderCache(event string) (float64, bool) {
	requests := w.busy() * w.load * w.cus / 64
	hits, misses := math.Floor(0.95*requests), math.Floor(0.02*requests)
	switch _, event, _ = strings.Cut(event, "CACHE_"); event {
	case "REQ":
		return math.Floor(requests), true
	case "HITS":
		return hits, true
	case "MISSES":
		return misses, true
	case "MISSES_DUPLICATE":
		return math.Floor(requests) - hits - misses, true
	}
	return 0, false
}

// l2 takes names without the EA or EA0 that marks traffic to memory.
func (w window) l2(event string) (float64, bool) {
	reads, writes, hits := w.traffic()
	switch event {
	case "RDREQ", "RDREQ_DRAM", "RDREQ_128B":
		return reads, true
	case "BUBBLE": // gfx942 counts its 128-byte reads here
		if w.target == "gfx942" {
			return reads, true
		}
		return 0, true
	case "RDREQ_DRAM_32B":
		return reads * w.readSize() / 32, true
	case "WRREQ", "WRREQ_64B", "WRREQ_DRAM", "WRREQ_WRITE_DRAM", "WRITE":
		return writes, true
	case "WRREQ_WRITE_DRAM_32B":
		return writes * 2, true
	case "HIT":
		return hits, true
	case "MISS":
		return reads + writes, true
	case "READ":
		return reads + hits, true
	case "REQ":
		return reads + writes + hits, true
	}
	return 0, event == "RDREQ_32B" || event == "RDREQ_64B" || strings.Contains(event, "ATOMIC")
}

func (w window) l1(event string) (float64, bool) {
	reads, writes, hits := w.traffic()
	reads, writes = math.RoundToEven((reads+hits)*w.cuShare), math.RoundToEven(writes*w.cuShare)
	switch event {
	case "TCC_READ_REQ":
		return reads, true
	case "TCC_WRITE_REQ":
		return writes, true
	case "GATE_EN1", "GATE_EN2":
		return w.busy(), true
	case "TOTAL_ACCESSES": // each lane of an instruction
		return w.memoryPath() * 4, true
	case "UTCL1_REQUEST":
		return reads + writes, true
	case "UTCL1_TRANSLATION_HIT":
		return math.Floor(0.99 * (reads + writes)), true
	case "TOTAL_CACHE_ACCESSES":
		return (reads + writes) / (1 - w.l1Hit), true
	}
	return 0, strings.Contains(event, "ATOMIC")
}
