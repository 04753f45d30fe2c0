//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "pack_amd64.h"
#include "reduce_amd64.h"

// DELTA16 sets y to 16 differences. With their top bits flipped by Y9, the values are signed, and
// a difference that needs 17 bits saturates instead of wrapping.
#define DELTA16(at, y) \
	VPXOR   at(SI), Y9, Y8    \
	VPXOR   (at+2)(SI), Y9, y \
	VPSUBSW Y8, y, y

#define BOUNDS16(a, b) \
	VPMINSW b, a, Y12     \
	VPMAXSW b, a, Y13     \
	VPMINSW Y12, Y10, Y10 \
	VPMAXSW Y13, Y11, Y11

// func deltaBlocks16AVX2(dst []byte, src []uint16) (size, done int)
// A block's 128 differences stay in Y0 to Y7 from their making to their packing.
TEXT ·deltaBlocks16AVX2(SB), NOSPLIT, $0-64
	MOVQ     dst_base+0(FP), DI
	MOVQ     src_base+24(FP), SI
	MOVQ     src_len+32(FP), DX
	LEAQ     ·shifts(SB), R9
	VPCMPEQW Y9, Y9, Y9
	VPSLLW   $15, Y9, Y9

block:
	CMPQ    DX, $const_deltaBlock
	JLE     done
	DELTA16(0, Y0)
	DELTA16(32, Y1)
	DELTA16(64, Y2)
	DELTA16(96, Y3)
	DELTA16(128, Y4)
	DELTA16(160, Y5)
	DELTA16(192, Y6)
	DELTA16(224, Y7)
	VPMINSW Y1, Y0, Y10
	VPMAXSW Y1, Y0, Y11
	BOUNDS16(Y2, Y3)
	BOUNDS16(Y4, Y5)
	BOUNDS16(Y6, Y7)
	VPXOR   Y9, Y10, Y10
	VPXOR   Y9, Y11, Y11
	REDUCE16(Y10, X10, Y11, X11, X12, AX, BX)
	TESTL   AX, AX
	JZ      done
	CMPL    BX, $0xFFFF
	JEQ     done

	VPBROADCASTW X10, Y15
	VPXOR        Y9, Y15, Y15
	WIDTH

	// The least difference, as a zigzag varint of up to three bytes, without a branch.
	SUBL    $0x8000, AX
	MOVL    AX, BX
	SARL    $31, BX
	ADDL    AX, AX
	XORL    BX, AX
	MOVL    AX, R10
	ANDL    $0xFF80, R10
	ADDL    AX, R10      // moves bits 7 and up one place
	MOVL    AX, R11
	ANDL    $0xC000, R11
	LEAL    (R10)(R11*2), R10 // and bits 14 and up another
	MOVL    $1, R11
	MOVL    $2, R12
	LEAL    0x80(R10), BX
	LEAL    0x8080(R10), R13
	CMPL    AX, $0x80
	CMOVLCC BX, R10
	CMOVLCC R12, R11
	INCL    R12
	CMPL    AX, $0x4000
	CMOVLCC R13, R10
	CMOVLCC R12, R11
	MOVL    R10, (DI)
	MOVB    CX, (DI)(R11*1)
	MOVB    CX, 1(DI)(R11*1)
	LEAQ    2(DI)(R11*1), DI

	TESTL CX, CX // idle counters have no bits
	JZ    next
	SQUEEZE_SETUP
	PACK16(Y0, X0)
	PACK16(Y1, X1)
	PACK16(Y2, X2)
	PACK16(Y3, X3)
	PACK16(Y4, X4)
	PACK16(Y5, X5)
	PACK16(Y6, X6)
	PACK16(Y7, X7)

next:
	ADDQ $(2*const_deltaBlock), SI
	SUBQ $const_deltaBlock, DX
	JMP  block

done:
	SUBQ dst_base+0(FP), DI
	MOVQ DI, size+48(FP)
	MOVQ src_len+32(FP), AX
	SUBQ DX, AX
	MOVQ AX, done+56(FP)
	VZEROUPPER
	RET

// func deltas32AVX2(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint32) (least, most uint32)
TEXT ·deltas32AVX2(SB), NOSPLIT, $0-24
	MOVQ     dst+0(FP), DI
	MOVQ     src+8(FP), SI
	VPCMPEQD Y0, Y0, Y0
	VPSLLD   $31, Y0, Y4
	VPXOR    Y1, Y1, Y1
	XORL     AX, AX

loop:
	VPXOR   4(SI)(AX*4), Y4, Y2
	VPXOR   36(SI)(AX*4), Y4, Y3
	VPSUBD  (SI)(AX*4), Y2, Y2
	VPSUBD  32(SI)(AX*4), Y3, Y3
	VMOVDQU Y2, (DI)(AX*4)
	VMOVDQU Y3, 32(DI)(AX*4)
	VPMINUD Y3, Y2, Y5
	VPMAXUD Y3, Y2, Y6
	VPMINUD Y5, Y0, Y0
	VPMAXUD Y6, Y1, Y1
	ADDQ    $16, AX
	CMPQ    AX, $const_deltaBlock
	JB      loop

	REDUCE32(VPMINUD, Y0, X0, X2, AX)
	REDUCE32(VPMAXUD, Y1, X1, X3, BX)
	MOVL AX, least+16(FP)
	MOVL BX, most+20(FP)
	VZEROUPPER
	RET

// func deltas64AVX2(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint64) bool
TEXT ·deltas64AVX2(SB), NOSPLIT, $0-17
	MOVQ     dst+0(FP), DI
	MOVQ     src+8(FP), SI
	VPCMPEQD Y4, Y4, Y4
	VPSRLQ   $63, Y4, Y4
	VPSLLQ   $31, Y4, Y4
	VPXOR    Y0, Y0, Y0
	XORL     AX, AX

loop:
	VPADDQ  8(SI)(AX*8), Y4, Y2
	VPADDQ  40(SI)(AX*8), Y4, Y3
	VPSUBQ  (SI)(AX*8), Y2, Y2
	VPSUBQ  32(SI)(AX*8), Y3, Y3
	VPOR    Y2, Y3, Y1
	VPOR    Y1, Y0, Y0
	VSHUFPS $0x88, Y3, Y2, Y2
	VPERMQ  $0xD8, Y2, Y2
	VMOVDQU Y2, (DI)(AX*4)
	ADDQ    $8, AX
	CMPQ    AX, $const_deltaBlock
	JB      loop

	VPSRLQ $32, Y0, Y0
	VPTEST Y0, Y0
	SETEQ  ret+16(FP)
	VZEROUPPER
	RET
