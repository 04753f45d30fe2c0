//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define FOLD(z, at) \
	VPCLMULQDQ $0x00, Z4, z, Z5 \
	VPCLMULQDQ $0x11, Z4, z, z  \
	VPTERNLOGQ $0x96, at(SI), Z5, z

// func foldAVX512(src []byte, factors *[2]uint64, sum uint32) uint32
// src is a multiple of foldSize bytes, at least twice that.
TEXT ·foldAVX512(SB), NOSPLIT, $256-44
	MOVQ            src_base+0(FP), SI
	MOVQ            src_len+8(FP), DX
	LEAQ            -const_foldSize(SI)(DX*1), DX
	MOVQ            factors+24(FP), AX
	VBROADCASTI32X4 (AX), Z4
	MOVL            sum+32(FP), AX
	NOTL            AX
	VMOVD           AX, X0
	VPXORQ          (SI), Z0, Z0
	VMOVDQU64       64(SI), Z1
	VMOVDQU64       128(SI), Z2
	VMOVDQU64       192(SI), Z3

fold:
	ADDQ $const_foldSize, SI
	FOLD(Z0, 0)
	FOLD(Z1, 64)
	FOLD(Z2, 128)
	FOLD(Z3, 192)
	CMPQ SI, DX
	JB   fold

	VMOVDQU64 Z0, (SP)
	VMOVDQU64 Z1, 64(SP)
	VMOVDQU64 Z2, 128(SP)
	VMOVDQU64 Z3, 192(SP)
	XORL      AX, AX
	XORL      CX, CX

finish:
	CRC32Q (SP)(CX*1), AX
	ADDQ   $8, CX
	CMPQ   CX, $const_foldSize
	JB     finish

	NOTL AX
	MOVL AX, ret+40(FP)
	VZEROUPPER
	RET
