//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// These follow the portable kernels of floats.go and blend.go operation for operation, with no fused multiply-add,
// so that the results are the same to the last bit.

// interpolateAVX2 takes four columns at a time through all the rows of a cut. The last four may overlap those before
// them. Four loads are faster than a gather on AMD's processors.
//
// R13: the cut. R14: its shares. R15: its totals. CX: the first of the columns. R8: the number of columns.
// AX, BX, R9, R10: the positions of their shares.
TEXT ·interpolateAVX2(SB), NOSPLIT, $8-128
	MOVQ  of_len+104(FP), R8
	MOVQ  width+120(FP), R12
	MOVQ  shares_base+72(FP), R14
	MOVQ  cuts_base+48(FP), R13
	MOVQ  cuts_len+56(FP), AX
	IMULQ $Cut__size, AX
	ADDQ  R13, AX
	MOVQ  AX, end-8(SP)

cut:
	MOVQ totals_base+24(FP), R15
	MOVQ Cut_From(R13), AX
	LEAQ (R15)(AX*8), R15
	XORQ CX, CX

columns:
	LEAQ    (R15)(CX*8), AX
	VMOVUPD (AX), Y0
	VMOVUPD (AX)(R8*8), Y1
	VSUBPD  Y0, Y1, Y2
	MOVQ    of_base+96(FP), DX
	MOVL    (DX)(CX*4), AX
	MOVL    4(DX)(CX*4), BX
	MOVL    8(DX)(CX*4), R9
	MOVL    12(DX)(CX*4), R10
	MOVQ    Cut_To(R13), DX
	ADDQ    CX, DX
	MOVQ    dst_base+0(FP), DI
	LEAQ    (DI)(DX*8), DI
	MOVQ    R14, SI
	MOVQ    Cut_Slots(R13), R11
	DECQ    R11
	JZ      last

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

last:
	VMOVUPD Y1, (DI)
	ADDQ    $4, CX
	CMPQ    CX, R8
	JAE     next
	LEAQ    -4(R8), AX
	CMPQ    CX, AX
	CMOVQGT AX, CX
	JMP     columns

next:
	LEAQ (SI)(R12*8), R14
	ADDQ $Cut__size, R13
	CMPQ R13, end-8(SP)
	JB   cut
	VZEROUPPER
	RET

// An integer below 2^52 becomes a float when it is put in the mantissa of 2^52, which Y15 has, and that is subtracted.
#define TO_FLOAT(from, Y) VPOR from, Y15, Y; VSUBPD Y15, Y, Y

// totalsAVX2 transposes squares of four by four. The last of a row or a column may overlap the one before it.
//
// AX: the first row of the square. BX: its first column. R8, R9: the bytes between rows of dst, and columns of src.
TEXT ·totalsAVX2(SB), NOSPLIT, $0-80
	MOVQ         width+24(FP), R8
	MOVQ         pitch+56(FP), R9
	SHLQ         $3, R8
	SHLQ         $3, R9
	LEAQ         (R8)(R8*2), R10
	LEAQ         (R9)(R9*2), R11
	MOVQ         columns+64(FP), R12
	MOVQ         rows+72(FP), R13
	SUBQ         $4, R12
	SUBQ         $4, R13
	MOVQ         $0x4330000000000000, AX
	VMOVQ        AX, X15
	VPBROADCASTQ X15, Y15
	XORQ         AX, AX

rows:
	MOVQ  AX, CX
	IMULQ R8, CX
	ADDQ  dst_base+0(FP), CX
	MOVQ  src_base+32(FP), DX
	LEAQ  (DX)(AX*8), DX
	XORQ  BX, BX

square:
	MOVQ       BX, SI
	IMULQ      R9, SI
	ADDQ       DX, SI
	LEAQ       (CX)(BX*8), DI
	TO_FLOAT((SI), Y0)
	TO_FLOAT((SI)(R9*1), Y1)
	TO_FLOAT((SI)(R9*2), Y2)
	TO_FLOAT((SI)(R11*1), Y3)
	VUNPCKLPD  Y1, Y0, Y4
	VUNPCKHPD  Y1, Y0, Y5
	VUNPCKLPD  Y3, Y2, Y6
	VUNPCKHPD  Y3, Y2, Y7
	VPERM2F128 $0x20, Y6, Y4, Y0
	VPERM2F128 $0x20, Y7, Y5, Y1
	VPERM2F128 $0x31, Y6, Y4, Y2
	VPERM2F128 $0x31, Y7, Y5, Y3
	VMOVUPD    Y0, (DI)
	VMOVUPD    Y1, (DI)(R8*1)
	VMOVUPD    Y2, (DI)(R8*2)
	VMOVUPD    Y3, (DI)(R10*1)
	CMPQ       BX, R12
	JEQ        next
	ADDQ       $4, BX
	CMPQ       BX, R12
	CMOVQGT    R12, BX
	JMP        square

next:
	CMPQ    AX, R13
	JEQ     done
	ADDQ    $4, AX
	CMPQ    AX, R13
	CMOVQGT R13, AX
	JMP     rows

done:
	VZEROUPPER
	RET

#define WIDEN4(from, to) VCVTPS2PD from, to
#define WIDEN1(from, to) VCVTSS2SD from, X0, to

// EACH_ITEM does a macro for each vector of the DX items, and then for each that is left. CX is their position.
#define EACH_ITEM(DO) \
	XORQ CX, CX;                                         \
	MOVQ DX, BX;                                         \
	ANDQ $~3, BX;                                        \
	JZ   items;                                          \
vector:                                                  \
	DO(VMOVUPD, VSUBPD, VMULPD, VADDPD, VMAXPD, WIDEN4, Y0, Y1, Y2, Y3, Y4); \
	ADDQ $4, CX;                                         \
	CMPQ CX, BX;                                         \
	JB   vector;                                         \
items:                                                   \
	CMPQ CX, DX;                                         \
	JAE  done;                                           \
	DO(VMOVSD, VSUBSD, VMULSD, VADDSD, VMAXSD, WIDEN1, X0, X1, X2, X3, X4); \
	INCQ CX;                                             \
	JMP  items;                                          \
done:                                                    \
	VZEROUPPER

#define SCALED(MOV, SUB, MUL, ADD, MAX, WIDEN, X, Y, A, B, C) \
	MUL (R8)(CX*8), X, A; \
	ADD (DI)(CX*8), A, A; \
	MOV A, (DI)(CX*8)

TEXT ·addScaledAVX2(SB), NOSPLIT, $0-56
	MOVQ         dst_base+0(FP), DI
	MOVQ         dst_len+8(FP), DX
	MOVQ         src_base+24(FP), R8
	VBROADCASTSD factor+48(FP), Y0
	EACH_ITEM(SCALED)
	RET

#define ADD_NARROW(MOV, SUB, MUL, ADD, MAX, WIDEN, X, Y, A, B, C) \
	WIDEN((R8)(CX*4), A); \
	ADD (DI)(CX*8), A, A; \
	MOV A, (DI)(CX*8)

TEXT ·addNarrowAVX2(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), DX
	MOVQ src_base+24(FP), R8
	EACH_ITEM(ADD_NARROW)
	RET

#define MAX_NARROW(MOV, SUB, MUL, ADD, MAX, WIDEN, X, Y, A, B, C) \
	WIDEN((R8)(CX*4), A); \
	MAX (DI)(CX*8), A, A; \
	MOV A, (DI)(CX*8)

TEXT ·maxNarrowAVX2(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), DX
	MOVQ src_base+24(FP), R8
	EACH_ITEM(MAX_NARROW)
	RET

#define DIFFERENCE(MOV, SUB, MUL, ADD, MAX, WIDEN, X, Y, A, B, C) \
	MOV (R9)(CX*8), A;    \
	SUB (R8)(CX*8), A, A; \
	ADD (DI)(CX*8), A, A; \
	MOV A, (DI)(CX*8)

TEXT ·addDifferenceAVX2(SB), NOSPLIT, $0-72
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), DX
	MOVQ a_base+24(FP), R8
	MOVQ b_base+48(FP), R9
	EACH_ITEM(DIFFERENCE)
	RET

// SPAN does the item, or the vector of items, at CX. X and Y hold the two parts.
#define SPAN(MOV, SUB, MUL, ADD, MAX, WIDEN, X, Y, A, B, C) \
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
	EACH_ITEM(SPAN)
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
