package sim

// The kernels of the decode workload. Their names are from real traces. Their loads and resources are
// those counted on an MI325X for another kernel of the same kind, which each comment describes.
var (
	// A sum with workgroups for half the CUs.
	addNorm = &kernel{
		name: "_ZN5aiter24add_rmsnorm_quant_kernelIDF16bDF16bLi64ELi8ELb0ELb0ELb1ELi1EEEvPT0_PT_PfS4_S4_S4_diii" +
			"iiiib",
		read: 0.26, valu: 0.02, lds: 0.01, path: 0.19, active: 0.49, occupancy: 0.12, blocked: 0.97,
		l2Hit: 0.02, l1Hit: 0.3, clock: 0.94,
		workgroup: 512, resources: Resources{VGPRs: 32, SGPRs: 80, LDSBytes: 2560},
	}
	// A streaming add, here with all its traffic as reads of weights.
	projection = &kernel{
		name: "Cijk_Alik_Bljk_BBS_BH_Bias_HAS_SAV_UserArgs_MT16x16x256_MI16x16x1_SN_LDSB1_AFC1_AFEM1_AFEM1_ASEM" +
			"1_CLR1_CADS0_DTVA0_DTVB0_EPS0_FDSI0_GRPM1_GRVWA8_GRVWB8_GSUAMB_GLS0_ISA942_IU1_K1_LBSPPA512_LBSPPB512_" +
			"LBSPPM0_LPA16_LPB16_LPM0_LRVW8_LWPMn1_MIAV0_MIWT1_1_MO40_NTn1_NTA4_NTB0_NTC0_NTD4_NTM0_NEPBS16_NLCA1_N" +
			"LCB1_ONLL1_PGR2_PLR1_PKA1_SIA3_SS1_SPO0_SRVW0_SSO0_SVW1_SK0_SKXCCM0_TLDS1_ULSGRO0_USL1_UIOFGRO0_USFGRO" +
			"n1_VSn1_VWA1_VWB1_WSGRA0_WSGRB0_WS64_WG16_4_4",
		read: 0.76, write: 0.02, valu: 0.03, mfma: 0.04, path: 0.98, occupancy: 0.88, blocked: 0.96,
		l2Hit: 0.25, l1Hit: 0.3, clock: 0.93,
		workgroup: 256, resources: Resources{VGPRs: 56, AGPRs: 8, SGPRs: 80, LDSBytes: 8192},
	}
	// A scaling of BF16 values.
	rotary = &kernel{
		name: "void vllm::rotary_embedding_kernel<c10::BFloat16, true>(long const*, c10::BFloat16*, c10::BFloat" +
			"16*, c10::BFloat16 const*, int, long, long, long, int, int, int)",
		read: 0.27, write: 0.27, valu: 0.14, path: 0.62, occupancy: 0.85, blocked: 0.97,
		l2Hit: 0.33, l1Hit: 0.5, clock: 0.93,
		workgroup: 256, resources: Resources{VGPRs: 24, SGPRs: 32},
	}
	// A transpose.
	cacheWrite = &kernel{
		name: "void vllm::reshape_and_cache_flash_kernel<__hip_bfloat16, __hip_bfloat16, (vllm::Fp8KVCacheDataT" +
			"ype)0>(__hip_bfloat16 const*, __hip_bfloat16 const*, __hip_bfloat16*, __hip_bfloat16*, long const*, lo" +
			"ng, long, long, long, long, int, int, int, float const*, float const*, int)",
		read: 0.07, write: 0.07, valu: 0.16, path: 0.98, occupancy: 0.93, blocked: 0.07,
		l2Hit: 0.9, l1Hit: 0.1, clock: 0.9,
		workgroup: 128, resources: Resources{VGPRs: 40, SGPRs: 64},
	}
	// A sum with one workgroup for each CU.
	pagedAttention = &kernel{
		name: "void paged_attention_ll4mi_QKV_mfma16_kernel<0, __hip_bfloat16, __hip_bfloat16, (vllm::Fp8KVCach" +
			"eDataType)0, 1, 128, 256, false, 4, 1, ck_tile::ComposedAttention<0u, false> >(__hip_bfloat16 const*, " +
			"__hip_bfloat16 const*, __hip_bfloat16 const*, float, int const*, int const*, int const*, float const*," +
			" int, int, int, int, float*, float*, __hip_bfloat16*, float, float, float const*, float const*, float " +
			"const*, ck_tile::ComposedAttention<0u, false> const*)",
		read: 0.52, valu: 0.03, lds: 0.01, path: 0.36, occupancy: 0.25, blocked: 0.97,
		l2Hit: 0.01, l1Hit: 0.3, clock: 0.92,
		workgroup: 512, resources: Resources{VGPRs: 32, SGPRs: 80, LDSBytes: 2560, ScratchBytes: 48},
	}
	// A tuned BF16 GEMM of 256 workgroups.
	gateUp = &kernel{
		name: "Cijk_Ailk_Bljk_BBS_BH_MT256x256x32_MI32x32x8x1_SN_1LDSB1_APM1_AF0EM1_AF1EM1_AMAS3_ASE_ASGT_ASLT_" +
			"ASM_ASAE01_ASCE01_ASEM1_BL1_BS1_CLR1_DTVA0_DTVB0_ETSP_EPS1_ELFLR4_EMLL0_FSSC10_FL0_GLVWA8_GLVWB8_GRCGA" +
			"1_GRCGB1_GRPM1_GRVWn1_GSU1_GSUASB_GLS1_ISA942_IU1_K1_KLA_LBSPPA0_LBSPPB256_LPA0_LPB8_LRVW8_LWPMn1_MIAV" +
			"0_MKFGSU256_NTA0_NTB0_NTC0_NTD0_NEPBS0_NLCA1_NLCB1_ONLL1_PK0_PGR2_PLR5_PKA0_SIA3_SLW1_SS1_SU4_SUM0_SUS" +
			"256_SPO1_SRVW0_SSO16_SVW2_TSGRA0_TSGRB0_TT2_256_TLDS1_UMLDSA0_UMLDSB1_U64SL1_USFGROn1_VAW1_VSn1_VW2_VW" +
			"B4_VFLRP1_WSGRA1_WSGRB0_WG128_2_1_WGM32",
		read: 0.24, write: 0.04, valu: 0.2, mfma: 0.76, lds: 0.38, path: 0.26, active: 0.84, occupancy: 0.21,
		blocked: 0.25, l2Hit: 0.81, l1Hit: 0.5, clock: 0.74,
		workgroup: 512, resources: Resources{VGPRs: 128, AGPRs: 128, SGPRs: 48, LDSBytes: 65536},
	}
	// A streaming add.
	activation = &kernel{
		name: "_ZN7sgl_hip10activation18act_and_mul_kernelI14__hip_bfloat16TnPFT_RKS3_EXadL_Z4siluIS2_ES3_S5_EE" +
			"EEvPS3_PS4_i",
		read: 0.52, write: 0.26, valu: 0.01, path: 0.98, occupancy: 0.88, blocked: 0.96,
		l2Hit: 0.25, l1Hit: 0.5, clock: 0.93,
		workgroup: 256, resources: Resources{VGPRs: 16, SGPRs: 32},
	}
	// An FP8 GEMM with bank conflicts.
	logits = &kernel{
		name: "Cijk_Ailk_Bljk_BBS_BH_MT128x128x64_MI16x16x16x1_SN_1LDSB0_APM1_AF0EM1_AF1EM1_AMAS3_ASE_ASGT_ASLT" +
			"_ASM_ASAE01_ASCE01_ASEM1_BL1_BS1_CLR1_DTVA1_DTVB0_ETSP_EPS1_ELFLR0_EMLL0_FSSC10_FL0_GLVWA2_GLVWB4_GRCG" +
			"A1_GRCGB1_GRPM1_GRVWn1_GSU1_GSUASB_GLS0_ISA942_IU1_K1_KLA_LBSPPA0_LBSPPB1024_LPA0_LPB4_LRVW4_LWPMn1_MI" +
			"AV0_MKFGSU256_NTA0_NTB0_NTC1_NTD1_NEPBS0_NLCA1_NLCB1_ONLL1_PK0_PGR2_PLR5_PKA0_SIA3_SLW1_SS1_SU0_SUM0_S" +
			"US0_SPO1_SRVW0_SSO0_SVW2_TSGRA0_TSGRB0_TT2_128_TLDS0_UMLDSA0_UMLDSB0_U64SL1_USFGROn1_VAW1_VSn1_VW2_VWB" +
			"4_VFLRP1_WSGRA0_WSGRB0_WG64_4_1_WGMn2",
		read: 0.09, write: 0.01, valu: 0.14, mfma: 0.1, lds: 0.68, conflicts: 0.84, path: 0.2, occupancy: 0.25,
		blocked: 0.44, l2Hit: 0.73, l1Hit: 0.5, clock: 0.97,
		workgroup: 512, resources: Resources{VGPRs: 104, AGPRs: 32, SGPRs: 32, LDSBytes: 32768},
	}
	// A generator of normal random numbers.
	softmax = &kernel{
		name: "void (anonymous namespace)::softmax_warp_forward<float, float, float, 8, false, false>(float*, f" +
			"loat const*, int, int, int, bool const*, int, bool)",
		write: 0.29, valu: 1.23, path: 0.5, occupancy: 0.62, blocked: 0.16, l2Hit: 0.5, l1Hit: 0.5, clock: 0.89,
		workgroup: 256, resources: Resources{VGPRs: 56, SGPRs: 48},
	}
	// A sum with workgroups for half the CUs.
	argmax = addNorm.named(
		"void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::ArgMaxOps<float>," +
			" unsigned int, long, 4, 4> >(at::native::ReduceOp<float, at::native::ArgMaxOps<float>, unsigned int, l" +
			"ong, 4, 4>)")

	downProjection = projection.named(
		"Cijk_Alik_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_MT32x16x256_MI16x16x1_SN_LDSB1_AFC1_AG0_AFEM1_AFEM1" +
			"_ASEM1_CLR1_CADS0_DTLA0_DTLB0_DTVA0_DTVB0_DTVMXSA0_DTVMXSB0_DTVSM0_DPLB0_EPS0_ELFLR0_EMLLn1_FDSI0_GRPM" +
			"1_GRVWA8_GRVWB8_GSUAMBSK_GLS0_ISA942_IU1_K1_LDSTI0_LBSPPA1024_LBSPPB512_LBSPPM0_LPA16_LPB16_LPM0_LRVW8" +
			"_LWPMn1_MIAV0_MIWT2_1_MO40_MGRIPM1_NTn1_NTA0_NTB0_NTC0_NTD4_NTM0_NEPBS16_NLCA1_NLCB1_ONLL1_PGR2_PLR1_P" +
			"KA1_SGROB0_SIA3_SS1_SPO0_SRVW0_SSO0_SVW2_SK0_SKFTR0_SKXCCM0_SGRO0_TDMI0_TIN0_TLDS1_TLDSM1_ULSGRO1_USL1" +
			"_USLMX0_UIOFGRO0_UPLRP0_USFGROn1_USI0_VSn1_VWA2_VWB1_WSGRA0_WSGRB0_WS64_WG16_4_4")
	dispatching = &kernel{clock: 0.93}
)

// decodeToken is the replay of a graph of 16 layers, and then the kernels that pick a token, which
// the host launches one by one.
var decodeToken = []stage{
	{name: "decode", repeats: 16, launch: inGraph, steps: []step{
		{dispatching, 1500, 0}, {addNorm, 4 * us, 152},
		{dispatching, 1500, 0}, {projection, 14 * us, 7296},
		{dispatching, 1500, 0}, {rotary, 3200, 2432},
		{dispatching, 1500, 0}, {cacheWrite, 18 * us, 4864},
		{dispatching, 1500, 0}, {pagedAttention, 35 * us, 304},
		{dispatching, 1500, 0}, {projection, 10 * us, 4864},
		{dispatching, 1500, 0}, {addNorm, 4 * us, 152},
		{dispatching, 1500, 0}, {gateUp, 47 * us, 256},
		{dispatching, 1500, 0}, {activation, 6 * us, 4864},
		{dispatching, 1500, 0}, {downProjection, 36 * us, 19456},
	}},
	{name: "sample", repeats: 1, launch: eagerly, steps: []step{
		{dispatching, 30 * us, 0}, {logits, 47 * us, 1216},
		{dispatching, 20 * us, 0}, {softmax, 40 * us, 2432},
		{dispatching, 20 * us, 0}, {argmax, 42 * us, 152},
	}},
	{repeats: 1, steps: []step{{dispatching, 150 * us, 0}}},
}
