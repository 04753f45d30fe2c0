package metrics

import (
	"regexp"
	"slices"
	"strings"
)

// The counters of elapsed shader cycles, and of those in which a queue has work.
const (
	ClockCounter = "SQ_CYCLES"
	BusyCounter  = "CPF_CPF_STAT_BUSY"
)

var workCounter = regexp.MustCompile(`^(SQ_(WAVES|WAVE_CYCLES|BUSY_CYCLES|BUSY_CU_CYCLES|INSTS|INSTS_VALU|` +
	`ACTIVE_INST_VALU)|TCC_(HIT|MISS|REQ|READ|EA0?_RDREQ|EA0_RDREQ_DRAM_32B)|TA_TA_BUSY|TD_TD_BUSY|` +
	`TCP_TOTAL_CACHE_ACCESSES|SPI_CSN_(WAVE|BUSY))$`)

// CountsWork reports whether a counter moves whenever a kernel does anything much.
func CountsWork(name string) bool { return workCounter.MatchString(name) }

// CountsWrites reports whether a counter moves with every write that reaches L2 or memory.
func CountsWrites(name string) bool {
	return slices.Contains([]string{"TCC_WRITE", "TCC_EA_WRREQ", "TCC_EA0_WRREQ", "TCC_EA0_WRREQ_WRITE_DRAM_32B"}, name)
}

// CountsTime reports whether a counter moves on an idle GPU too.
func CountsTime(name string) bool {
	return name == ClockCounter || name == "CPC_ALWAYS_COUNT" ||
		strings.HasSuffix(name, "_CYCLE") || strings.HasSuffix(name, "_IDLE")
}
