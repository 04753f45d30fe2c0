package metrics

import "strings"

// detailMetrics look into one unit. With them, every derived metric of AMD's that SPM can feed has
// one of ours.
func detailMetrics(target string) []definition {
	perWave := func(name, what, count string, fallbacks ...variant) definition {
		return figure(name+"_per_wave", what+" per wave", "", 0, count+" / SQ_WAVES", fallbacks...)
	}
	l2Stall := func(name, what, counter string) definition {
		return ratio("l2_"+name+"_share", "L2 busy time stalled on "+what, fabric(target, counter)+" / TCC_BUSY")
	}
	l1Stall := func(name, what, counter string) definition {
		return ratio("l1_"+name+"_share", "L1 active time stalled on "+what, counter+"_STALL_CYCLES / TCP_GATE_EN2")
	}
	ops := func(name, title, formula string) definition {
		formula = strings.NewReplacer("@", "SQ_INSTS_VALU_", "#", matrixOps).Replace(formula)
		d := figure(name, title, "OP/s", 0, "("+formula+") / seconds")
		d.variants[0].approximate = "takes all 64 lanes to be active, and a packed instruction for one"
		return d
	}
	const withFlat = "includes flat instructions that reach the LDS"
	all := []definition{
		share("salu_util", "Scalar ALU utilisation", "per_cycle(SQ_INST_CYCLES_SALU) / cus"),
		ratio("scalar_issue_util", "Scalar issue utilisation", "per_cycle(SQ_ACTIVE_INST_SCA) / cus"),
		ratio("lds_issue_util", "LDS issue utilisation", "2*per_cycle(SQ_ACTIVE_INST_LDS) / cus"),
		ratio("vmem_issue_util", "Vector memory issue utilisation",
			"4*(per_cycle(SQ_ACTIVE_INST_VMEM) + per_cycle(SQ_ACTIVE_INST_FLAT)) / cus"),
		ratio("vmem_stall_share", "Vector memory unit stalled", "per_cycle(TCP_TCP_TA_DATA_STALL_CYCLES) / cus"),
		ratio("wave_execute_share", "Wave time executing", "SQ_ACTIVE_INST_ANY / SQ_WAVE_CYCLES"),
		ratio("wave_lds_wait_share", "Wave time waiting for LDS", "SQ_WAIT_INST_LDS / SQ_WAVE_CYCLES"),

		perWave("cycles", "Cycles", "4*SQ_WAVE_CYCLES"),
		perWave("valu_insts", "VALU instructions", "SQ_INSTS_VALU"),
		perWave("salu_insts", "Scalar ALU instructions", "SQ_INSTS_SALU"),
		perWave("smem_insts", "Scalar memory instructions", "SQ_INSTS_SMEM"),
		perWave("vmem_reads", "Vector reads, less flat ones,", "(SQ_INSTS_VMEM_RD - TA_FLAT_READ_WAVEFRONTS)"),
		perWave("vmem_writes", "Vector writes, less flat ones,", "(SQ_INSTS_VMEM_WR - TA_FLAT_WRITE_WAVEFRONTS)"),
		perWave("lds_insts", "LDS instructions", "(SQ_INSTS_LDS - SQ_INSTS_FLAT_LDS_ONLY)",
			rough("SQ_INSTS_LDS / SQ_WAVES", withFlat, 1)),
		perWave("flat_lds_insts", "Flat LDS instructions", "SQ_INSTS_FLAT_LDS_ONLY"),
		perWave("flat_vmem_insts", "Flat memory instructions", "(SQ_INSTS_FLAT - SQ_INSTS_FLAT_LDS_ONLY)",
			rough("SQ_INSTS_FLAT / SQ_WAVES", withFlat, 1)),
		perWave("gds_insts", "GDS instructions", "SQ_INSTS_GDS"),

		ops("ops_16bit", "16-bit operations",
			"64*(2*@FMA_F16 + @ADD_F16 + @MUL_F16 + @TRANS_F16) + 512*(#F16 + #BF16)"),
		ops("ops_32bit", "32-bit operations", "64*(2*@FMA_F32 + @ADD_F32 + @MUL_F32 + @TRANS_F32 + @INT32) + 512*#F32"),
		ops("ops_64bit", "64-bit operations", "64*(2*@FMA_F64 + @ADD_F64 + @MUL_F64 + @INT64) + 512*#F64"),
		ops("vector_int_ops", "Vector integer operations", "64*(@INT32 + @INT64)"),

		ratio("l1_active_share", "L1 active, of its clocked time", "TCP_GATE_EN2 / TCP_GATE_EN1"),
		ratio("l1_tlb_hit_rate", "L1 translation hit rate", "TCP_UTCL1_TRANSLATION_HIT / TCP_UTCL1_REQUEST"),
		ratio("l1_coalescing", "L1 coalescing", "16*TA_TOTAL_WAVEFRONTS / TCP_TOTAL_ACCESSES"),
		figure("l2_requests_per_access", "L2 requests per vector memory instruction", "", 0,
			"(TCP_TCC_READ_REQ + TCP_TCC_WRITE_REQ) / TA_TOTAL_WAVEFRONTS"),
		l1Stall("pending_stall", "data from L2", "TCP_PENDING"),
		l1Stall("miss_stall", "requests to L2", "TCP_TCR_TCP"),
		l1Stall("read_conflict", "tags of reads", "TCP_READ_TAGCONFLICT"),
		l1Stall("write_conflict", "tags of writes", "TCP_WRITE_TAGCONFLICT"),
		l1Stall("atomic_conflict", "tags of atomics", "TCP_ATOMIC_TAGCONFLICT"),
		ratio("l1_return_stall_share", "Data return time stalled on L1", "TD_TC_STALL / TD_TD_BUSY"),
		ratio("serialized_atomic_share", "L1 clocked time stalled on atomics",
			"TCP_ATOMIC_TAGCONFLICT_STALL_CYCLES / TCP_GATE_EN1"),

		l2Stall("tag_stall", "tags", "TCC_TAG_STALL"),
		l2Stall("write_stall", "writes", "EA_WRREQ_STALL"),
		ratio("l2_write_starve_share", "L2 busy time with too many writes", "TCC_TOO_MANY_EA_WRREQS_STALL / TCC_BUSY"),
	}
	for _, link := range []string{"DRAM", "GMI", "IO"} {
		name := strings.ToLower(link)
		all = append(all,
			l2Stall(name+"_read_stall", link+" reads", "EA_RDREQ_"+link+"_CREDIT_STALL"),
			l2Stall(name+"_write_stall", link+" writes", "EA_WRREQ_"+link+"_CREDIT_STALL"))
	}
	for i := range all {
		all[i].Detail = true
	}
	return all
}
