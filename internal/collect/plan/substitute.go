package plan

import (
	"fmt"
	"strconv"
	"strings"
)

// substitute is why SPM cannot give something that AMD's tools do, and the nearest thing that it has.
type substitute struct{ reason, nearest string }

const (
	noGRBM      = "it comes from block GRBM, which does not stream"
	accumulated = "it needs a level to be integrated, and what that yields under SPM is unconfirmed"
	inFlight    = "it needs a sum of latencies, which overflows SPM's 16 bits at the usual intervals"
	constant    = "it is a constant, which 'rocspm devices' shows and formulas have as cus, ses or xccs"
)

// substitutes are keyed by AMD's name in capitals.
var substitutes = map[string]substitute{
	"GRBM_GUI_ACTIVE": {noGRBM, "CPF_CPF_STAT_BUSY"},
	"GRBM_COUNT":      {noGRBM, "SQ_CYCLES"},
	"GRBM_CP_BUSY":    {noGRBM, "CPF_CPF_STAT_BUSY"},
	"GRBM_CPF_BUSY":   {noGRBM, "CPF_CPF_STAT_BUSY"},
	"GRBM_CPC_BUSY":   {noGRBM, "CPC_CPC_STAT_BUSY"},
	"GRBM_SPI_BUSY":   {noGRBM, "SPI_CSN_BUSY"},
	"GRBM_TA_BUSY":    {noGRBM, "TA_TA_BUSY"},
	"GRBM_TC_BUSY":    {noGRBM, "TCC_BUSY"},
	"GRBM_EA_BUSY":    {noGRBM, "TCC_BUSY"},
	"GRBM_UTCL2_BUSY": {noGRBM, "CPC_CPC_UTCL2IU_BUSY"},
	"AGGSYSCYCLES":    {noGRBM, "CPF_CPF_STAT_BUSY"},
	"CPUTIL":          {noGRBM, "gpu_busy"},
	"SPIUTIL":         {noGRBM, "SPI_CSN_BUSY"},
	"TAUTIL":          {noGRBM, "vmem_util"},
	"TCUTIL":          {noGRBM, "TCC_BUSY"},
	"EAUTIL":          {noGRBM, "memory_bandwidth"},

	"SQ_LEVEL_WAVES_ACCUM":     {accumulated, "SQ_WAVE_CYCLES"},
	"SQ_IFETCH_LEVEL_ACCUM":    {accumulated, "SQ_IFETCH"},
	"SQ_INST_LEVEL_LDS_ACCUM":  {accumulated, "SQ_WAIT_INST_LDS"},
	"SQ_INST_LEVEL_SMEM_ACCUM": {accumulated, "SQ_WAIT_ANY"},
	"SQ_INST_LEVEL_VMEM_ACCUM": {accumulated, "SQ_WAIT_ANY"},
	"INSTRFETCHLATENCY":        {accumulated, "instruction_cache_hit_rate"},
	"LDSLATENCY":               {accumulated, "wave_lds_wait_share"},
	"SMEMLATENCY":              {accumulated, "wave_wait_share"},
	"VMEMLATENCY":              {accumulated, "wave_wait_share"},

	"EARDLATENCY":           {inFlight, "l2_dram_read_stall_share"},
	"EAWRLATENCY":           {inFlight, "l2_write_stall_share"},
	"EAATOMICLATENCY":       {inFlight, "l2_write_stall_share"},
	"VL1DCACHEWAVELATENCY":  {inFlight, "l1_pending_stall_share"},
	"VL1DREADFROML2LATENCY": {inFlight, "l1_pending_stall_share"},
	"VL1DWRITETOL2LATENCY":  {inFlight, "l1_miss_stall_share"},

	"FLATLDSINSTS": {"only gfx90a counts flat instructions that reach the LDS", "lds_insts_per_wave"},

	"CU_NUM":        {constant, ""},
	"SE_NUM":        {constant, ""},
	"SIMD_NUM":      {constant, ""},
	"MAX_WAVE_SIZE": {"it is a constant: 64", ""},
}

// addSubstitute records the nearest thing to a name in a job file, since a file written for rocprofv3 should
// work as it is. It refuses the same name on the command line.
func (r *resolver) addSubstitute(n Name, name string, s substitute) error {
	switch {
	case n.Where == "" && s.nearest == "":
		return fmt.Errorf("SPM cannot sample %s: %s", name, s.reason)
	case n.Where == "":
		return fmt.Errorf("SPM cannot sample %s: %s; use %s, the nearest", name, s.reason, s.nearest)
	case s.nearest == "":
		r.notef(n, "%s is left out: %s", name, s.reason)
		return nil
	}
	r.notef(n, "SPM cannot sample %s: %s; recording its substitute, %s", name, s.reason, s.nearest)
	return r.addName(Name{Text: s.nearest, Where: n.Where})
}

// counterFor returns the counter behind one of AMD's names for a sum, mean or extreme of its instances.
func (r *resolver) counterFor(upper string) string {
	if _, err := r.product.Counter(upper); err == nil {
		return upper // TCP_UTCL1_STALL_INFLIGHT_MAX is no reduction
	}
	switch counter := withoutReduction(upper); {
	case counter == "WAVEFRONTS":
		return "SQ_WAVES"
	case counter == "TA_BUSY":
		return "TA_TA_BUSY"
	case counter == "TCC_WRREQ_STALL" && r.product.Target == "gfx90a":
		return "TCC_EA_WRREQ_STALL"
	case counter == "TCC_WRREQ_STALL":
		return "TCC_EA0_WRREQ_STALL"
	default:
		return counter
	}
}

// withoutReduction drops the suffix by which rocprofv3 combines a counter's instances.
func withoutReduction(name string) string {
	for _, suffix := range []string{"_SUM", "_AVR", "_MIN", "_MAX"} {
		if base, ok := strings.CutSuffix(name, suffix); ok {
			return base
		}
	}
	return name
}

// inOneXCC renumbers an L2 channel of a file by rocprof-compute, which counts on through all XCCs.
func (r *resolver) inOneXCC(n Name, counter string) string {
	name, index, _ := strings.Cut(counter, "[")
	channel, err := strconv.Atoi(strings.TrimSuffix(index, "]"))
	tcc, _ := r.product.Block("TCC")
	across := err == nil && channel >= tcc.Instances && channel < tcc.Instances*r.product.XCCs
	if n.Where == "" || !strings.HasPrefix(name, "TCC_") || !across {
		return counter
	}
	r.notef(n, "L2 channels are numbered within an XCC, and recorded on all: channel N is N %% %d of XCC N / %[1]d",
		tcc.Instances)
	return fmt.Sprintf("%s[%d]", name, channel%tcc.Instances)
}
