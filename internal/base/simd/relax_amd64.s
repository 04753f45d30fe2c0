//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// sweepAVX2 follows sweepGo operation for operation. The lanes are two vectors, each with an offset of its own.
//
// DI: x. SI to R8: the unknowns. AX, CX: the items that are left of a row, and their number.
// Y0 to Y3: two sums for each vector. Y8, Y9: active. Y10, Y11: gain. Y12: the diagonal. Y13: its inverse.

// ADD_ITEM adds the item at an offset from AX to two sums.
#define ADD_ITEM(offset, low, high) \
	MOVL         (offset+Item_Column)(AX), DX; \
	SHLQ         $6, DX;                       \
	VBROADCASTSD (offset+Item_Value)(AX), Y4;  \
	VMULPD       (DI)(DX*1), Y4, Y5;           \
	VMULPD       32(DI)(DX*1), Y4, Y4;         \
	VADDPD       Y5, low, low;                 \
	VADDPD       Y4, high, high

// STEP moves one vector of the unknown at BX.
#define STEP(offset, sum, other, active, gain) \
	VADDPD  other, sum, sum;                         \
	VMOVUPD (offset+Unknown_Target)(SI), Y4;         \
	VMOVUPD offset(BX), Y5;                          \
	VSUBPD  sum, Y4, Y4;                             \
	VMULPD  Y13, Y4, Y4;                             \
	VSUBPD  Y5, Y4, Y4;                              \
	VMULPD  (offset+Unknown_Relaxation)(SI), active, Y6; \
	VMULPD  Y6, Y4, Y4;                              \
	VADDPD  Y5, Y4, Y4;                              \
	VMOVUPD (offset+Unknown_Least)(SI), Y6;          \
	VMAXPD  Y4, Y6, Y4;                              \
	VMOVUPD Y4, offset(BX);                          \
	VSUBPD  Y5, Y4, Y4;                              \
	VMULPD  Y4, Y4, Y4;                              \
	VMULPD  Y12, Y4, Y4;                             \
	VADDPD  Y4, gain, gain

TEXT ·sweepAVX2(SB), NOSPLIT, $0-64
	MOVQ         x_base+0(FP), DI
	MOVQ         unknowns_base+24(FP), SI
	MOVQ         unknowns_len+32(FP), R8
	IMULQ        $Unknown__size, R8
	ADDQ         SI, R8
	MOVQ         active+48(FP), AX
	VMOVUPD      (AX), Y8
	VMOVUPD      32(AX), Y9
	VXORPD       Y10, Y10, Y10
	VXORPD       Y11, Y11, Y11
	MOVQ         $0x3FF0000000000000, AX
	VMOVQ        AX, X14
	VBROADCASTSD X14, Y14

unknown:
	VBROADCASTSD Unknown_Diagonal(SI), Y12
	VDIVPD       Y12, Y14, Y13
	VXORPD       Y0, Y0, Y0
	VXORPD       Y1, Y1, Y1
	VXORPD       Y2, Y2, Y2
	VXORPD       Y3, Y3, Y3
	MOVQ         Unknown_Others(SI), AX
	MOVQ         (Unknown_Others+8)(SI), CX

pair:
	CMPQ CX, $2
	JB   odd
	ADD_ITEM(0, Y0, Y1)
	ADD_ITEM(Item__size, Y2, Y3)
	ADDQ $(2*Item__size), AX
	SUBQ $2, CX
	JMP  pair

odd:
	TESTQ CX, CX
	JZ    step
	ADD_ITEM(0, Y0, Y1)

step:
	MOVQ Unknown_Column(SI), BX
	SHLQ $6, BX
	ADDQ DI, BX
	STEP(0, Y0, Y2, Y8, Y10)
	STEP(32, Y1, Y3, Y9, Y11)
	ADDQ $Unknown__size, SI
	CMPQ SI, R8
	JB   unknown

	MOVQ    gain+56(FP), AX
	VMOVUPD Y10, (AX)
	VMOVUPD Y11, 32(AX)
	VZEROUPPER
	RET
