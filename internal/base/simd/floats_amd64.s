//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// These follow the portable kernels of floats.go and blend.go operation for operation, with no fused multiply-add,
// so that the results are the same to the last bit.

#define GREATER $0x1e

// A loop over the slots has its slot in AX and that slot's shares in BX.
#define FIRST_SLOT MOVQ SI, AX; MOVQ DI, BX
#define NEXT_SLOT(loop) ADDQ $Slot__size, AX; ADDQ R10, BX; CMPQ AX, R8; JB loop

// apportionAVX2 takes four counters at a time through all the steps. A counter whose level has settled keeps it while
// the others go on.
//
// SI to R8: the slots. R10: the bytes in a row. DI, DX, R11, R12: the shares, rates, counts and peaks of these four.
// Y0: total. Y1: count. Y2: peak. Y3: level. Y4: full. Y13: zero. Y14: one. Y15: 1/length.
TEXT ·apportionAVX2(SB), NOSPLIT, $0-128
	MOVQ         shares_base+0(FP), DI
	MOVQ         slots_base+24(FP), SI
	MOVQ         slots_len+32(FP), R8
	IMULQ        $Slot__size, R8
	ADDQ         SI, R8
	MOVQ         rates_base+56(FP), DX
	MOVQ         counts_base+80(FP), R11
	MOVQ         counts_len+88(FP), CX
	MOVQ         peaks_base+104(FP), R12
	MOVQ         CX, R10
	SHLQ         $3, R10
	LEAQ         (R10)(R10*2), R13
	MOVQ         $0x3FF0000000000000, AX
	VMOVQ        AX, X14
	VBROADCASTSD X14, Y14
	VBROADCASTSD length+48(FP), Y15
	VDIVPD       Y15, Y14, Y15
	VXORPD       Y13, Y13, Y13

counters:
	VXORPD Y0, Y0, Y0
	FIRST_SLOT

weigh:
	MOVQ         Slot_Rates(AX), R9
	LEAQ         (DX)(R9*8), R9
	VBROADCASTSD Slot_Times(AX), Y5
	VBROADCASTSD (Slot_Times+8)(AX), Y6
	VBROADCASTSD (Slot_Times+16)(AX), Y7
	VBROADCASTSD (Slot_Times+24)(AX), Y8
	VMULPD       (R9), Y5, Y5
	VMULPD       (R9)(R10*1), Y6, Y6
	VMULPD       (R9)(R10*2), Y7, Y7
	VMULPD       (R9)(R13*1), Y8, Y8
	VADDPD       Y6, Y5, Y5
	VADDPD       Y8, Y7, Y7
	VADDPD       Y7, Y5, Y5
	VMOVUPD      Y5, (BX)
	VADDPD       Y5, Y0, Y0
	NEXT_SLOT(weigh)

	VMOVUPD (R11), Y1
	VMULPD  Y15, Y1, Y2
	VMAXPD  (R12), Y2, Y2
	VMULPD  Y0, Y2, Y3
	VDIVPD  Y1, Y3, Y3
	VXORPD  Y4, Y4, Y4

settle:
	// Y5 is the length of the slots that are full, and Y6 the weight of the others.
	VXORPD Y5, Y5, Y5
	VXORPD Y6, Y6, Y6
	FIRST_SLOT

sort:
	VBROADCASTSD Slot_Length(AX), Y7
	VMOVUPD      (BX), Y8
	VMULPD       Y7, Y3, Y9
	VCMPPD       GREATER, Y9, Y8, Y9
	VANDPD       Y7, Y9, Y7
	VANDNPD      Y8, Y9, Y8
	VADDPD       Y7, Y5, Y5
	VADDPD       Y8, Y6, Y6
	NEXT_SLOT(sort)

	VMULPD    Y5, Y2, Y7
	VSUBPD    Y7, Y1, Y7
	VCMPPD    GREATER, Y4, Y5, Y8
	VCMPPD    GREATER, Y13, Y6, Y9
	VCMPPD    GREATER, Y13, Y7, Y10
	VANDPD    Y9, Y8, Y8
	VANDPD    Y10, Y8, Y8
	VTESTPD   Y8, Y8
	JZ        settled
	VMULPD    Y6, Y2, Y6
	VDIVPD    Y7, Y6, Y6
	VBLENDVPD Y8, Y6, Y3, Y3
	VBLENDVPD Y8, Y5, Y4, Y4
	JMP       settle

settled:
	VXORPD Y0, Y0, Y0
	FIRST_SLOT

limit:
	VBROADCASTSD Slot_Length(AX), Y7
	VMULPD       Y7, Y3, Y7
	VMINPD       (BX), Y7, Y7
	VADDPD       Y7, Y0, Y0
	VMOVUPD      Y0, (BX)
	NEXT_SLOT(limit)

	VDIVPD Y0, Y14, Y0
	FIRST_SLOT

scale:
	VMULPD  (BX), Y0, Y7
	VMOVUPD Y7, (BX)
	NEXT_SLOT(scale)

	ADDQ $32, DI
	ADDQ $32, DX
	ADDQ $32, R11
	ADDQ $32, R12
	SUBQ $4, CX
	JNZ  counters
	VZEROUPPER
	RET

// interpolateAVX2 takes four columns at a time through all the rows. The last four may overlap those before them.
// Four loads are faster than a gather on AMD's processors.
//
// CX: the first of the columns. R8: the number of columns. AX, BX, R9, R10: the positions of their shares.
TEXT ·interpolateAVX2(SB), NOSPLIT, $0-136
	MOVQ of_len+104(FP), R8
	MOVQ width+120(FP), R12
	XORQ CX, CX

columns:
	MOVQ    before_base+24(FP), AX
	VMOVUPD (AX)(CX*8), Y0
	MOVQ    after_base+48(FP), AX
	VMOVUPD (AX)(CX*8), Y1
	VSUBPD  Y0, Y1, Y2
	MOVQ    of_base+96(FP), DX
	MOVL    (DX)(CX*4), AX
	MOVL    4(DX)(CX*4), BX
	MOVL    8(DX)(CX*4), R9
	MOVL    12(DX)(CX*4), R10
	MOVQ    dst_base+0(FP), DI
	LEAQ    (DI)(CX*8), DI
	MOVQ    shares_base+72(FP), SI
	MOVQ    rows+128(FP), R11

row:
	VMOVSD      (SI)(AX*8), X3
	VMOVHPD     (SI)(BX*8), X3, X3
	VMOVSD      (SI)(R9*8), X4
	VMOVHPD     (SI)(R10*8), X4, X4
	VINSERTF128 $1, X4, Y3, Y3
	VMULPD      Y2, Y3, Y3
	VADDPD      Y0, Y3, Y3
	VMINPD      Y3, Y1, Y3
	VMOVUPD     Y3, (DI)
	LEAQ        (DI)(R8*8), DI
	LEAQ        (SI)(R12*8), SI
	DECQ        R11
	JNZ         row

	ADDQ    $4, CX
	CMPQ    CX, R8
	JAE     done
	LEAQ    -4(R8), AX
	CMPQ    CX, AX
	CMOVQGT AX, CX
	JMP     columns

done:
	VZEROUPPER
	RET

// SPAN does the item, or the vector of items, at CX. X and Y hold the two parts.
#define SPAN(MOV, SUB, MUL, ADD, X, Y, A, B, C) \
	MOV (R9)(CX*8), A;     \
	MOV (R10)(CX*8), B;    \
	MOV (R11)(CX*8), C;    \
	SUB B, C, C;           \
	SUB A, B, B;           \
	SUB (R8)(CX*8), A, A;  \
	MUL X, A, A;           \
	MUL Y, C, C;           \
	ADD B, A, A;           \
	ADD C, A, A;           \
	ADD (DI)(CX*8), A, A;  \
	MOV A, (DI)(CX*8)

TEXT ·addSpanAVX2(SB), NOSPLIT, $0-136
	MOVQ         dst_base+0(FP), DI
	MOVQ         dst_len+8(FP), DX
	MOVQ         a0_base+24(FP), R8
	MOVQ         a1_base+48(FP), R9
	MOVQ         b0_base+72(FP), R10
	MOVQ         b1_base+96(FP), R11
	VBROADCASTSD x+120(FP), Y0
	VBROADCASTSD y+128(FP), Y1
	XORQ         CX, CX
	MOVQ         DX, BX
	ANDQ         $~3, BX

vector:
	CMPQ CX, BX
	JAE  item
	SPAN(VMOVUPD, VSUBPD, VMULPD, VADDPD, Y0, Y1, Y2, Y3, Y4)
	ADDQ $4, CX
	JMP  vector

item:
	CMPQ CX, DX
	JAE  done
	SPAN(VMOVSD, VSUBSD, VMULSD, VADDSD, X0, X1, X2, X3, X4)
	INCQ CX
	JMP  item

done:
	VZEROUPPER
	RET

// func blendAVX2(dst []uint16, rows []Weighted, shifts []uint32)
TEXT ·blendAVX2(SB), NOSPLIT, $0-72
	MOVQ         dst_base+0(FP), DI
	MOVQ         dst_len+8(FP), DX
	MOVQ         shifts_base+48(FP), R8
	MOVL         $0x3F000000, AX // one half, which makes the truncation round
	VMOVD        AX, X5
	VPBROADCASTD X5, Y5
	VPCMPEQD     Y6, Y6, Y6
	VPSRLD       $16, Y6, Y6
	XORQ         CX, CX

vector:
	MOVQ    rows_base+24(FP), SI
	MOVQ    rows_len+32(FP), BX
	VMOVAPS Y5, Y0
	VMOVAPS Y5, Y1

row:
	MOVQ         Weighted_Row(SI), AX
	VBROADCASTSS Weighted_Weight(SI), Y2
	VMULPS       (AX)(CX*4), Y2, Y3
	VMULPS       32(AX)(CX*4), Y2, Y4
	VADDPS       Y3, Y0, Y0
	VADDPS       Y4, Y1, Y1
	ADDQ         $Weighted__size, SI
	DECQ         BX
	JNZ          row

	VCVTTPS2DQ Y0, Y0
	VCVTTPS2DQ Y1, Y1
	VPSRLVD    (R8)(CX*4), Y0, Y0
	VPSRLVD    32(R8)(CX*4), Y1, Y1
	VPAND      Y6, Y0, Y0
	VPAND      Y6, Y1, Y1
	VPACKUSDW  Y1, Y0, Y0
	VPERMQ     $0xD8, Y0, Y0
	VMOVDQU    Y0, (DI)(CX*2)
	ADDQ       $16, CX
	CMPQ       CX, DX
	JB         vector
	VZEROUPPER
	RET
