//go:build !purego

#include "textflag.h"
#include "reduce_amd64.h"

// Kernels that pass once over a column. Lengths are multiples of 16 and not 0, except that the
// range kernels take any length from 16 up, and read their last vector twice.

// func joinAVX2(dst []uint32, low, high []uint16)
TEXT ·joinAVX2(SB), NOSPLIT, $0-72
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ low_base+24(FP), SI
	MOVQ high_base+48(FP), DX
	XORL AX, AX

loop:
	VPERMQ     $0xD8, (SI)(AX*2), Y0
	VPERMQ     $0xD8, (DX)(AX*2), Y1
	VPUNPCKLWD Y1, Y0, Y2
	VPUNPCKHWD Y1, Y0, Y3
	VMOVDQU    Y2, (DI)(AX*4)
	VMOVDQU    Y3, 32(DI)(AX*4)
	ADDQ       $16, AX
	CMPQ       AX, CX
	JB         loop
	VZEROUPPER
	RET

// func widenAVX2(dst []uint16, src []uint8)
TEXT ·widenAVX2(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), CX
	XORL AX, AX

loop:
	VPMOVZXBW (SI)(AX*1), Y0
	VMOVDQU   Y0, (DI)(AX*2)
	ADDQ      $16, AX
	CMPQ      AX, CX
	JB        loop
	VZEROUPPER
	RET

// RANGE leaves in Y0 and Y1 the least and greatest, lane by lane, of the bytes from SI to DX.
// It takes two vectors at a time while it can.
#define RANGE(least, most) \
	VMOVDQU -32(DX), Y0    \
	VMOVDQA Y0, Y1         \
	VMOVDQU (SI), Y2       \
	VMOVDQA Y2, Y3         \
	SUBQ    $64, DX        \
	CMPQ    SI, DX         \
	JA      ranged         \
pairs:                     \
	VMOVDQU (DX), Y4       \
	VMOVDQU 32(DX), Y5     \
	least   Y4, Y0, Y0     \
	most    Y4, Y1, Y1     \
	least   Y5, Y2, Y2     \
	most    Y5, Y3, Y3     \
	SUBQ    $64, DX        \
	CMPQ    SI, DX         \
	JBE     pairs          \
	least   32(SI), Y0, Y0 \
	most    32(SI), Y1, Y1 \
ranged:                    \
	least   Y2, Y0, Y0     \
	most    Y3, Y1, Y1

// func range16AVX2(src []uint16) (least, most uint16)
TEXT ·range16AVX2(SB), NOSPLIT, $0-28
	MOVQ src_base+0(FP), SI
	MOVQ src_len+8(FP), CX
	LEAQ (SI)(CX*2), DX
	RANGE(VPMINUW, VPMAXUW)
	REDUCE16(Y0, X0, Y1, X1, X2, AX, BX)
	MOVW AX, least+24(FP)
	MOVW BX, most+26(FP)
	VZEROUPPER
	RET

// func range32AVX2(src []uint32) (least, most uint32)
TEXT ·range32AVX2(SB), NOSPLIT, $0-32
	MOVQ src_base+0(FP), SI
	MOVQ src_len+8(FP), CX
	LEAQ (SI)(CX*4), DX
	RANGE(VPMINUD, VPMAXUD)
	REDUCE32(VPMINUD, Y0, X0, X2, AX)
	REDUCE32(VPMAXUD, Y1, X1, X3, BX)
	MOVL AX, least+24(FP)
	MOVL BX, most+28(FP)
	VZEROUPPER
	RET

// AVX2 compares 64-bit lanes only as signed numbers, so range64 flips their top bits.
#define LEAST64(v, sofar) \
	VPCMPGTQ  v, sofar, Y6 \
	VBLENDVPD Y6, v, sofar, sofar

#define MOST64(v, sofar) \
	VPCMPGTQ  sofar, v, Y7 \
	VBLENDVPD Y7, v, sofar, sofar

// func range64AVX2(src []uint64) (least, most uint64)
TEXT ·range64AVX2(SB), NOSPLIT, $0-40
	MOVQ     src_base+0(FP), SI
	MOVQ     src_len+8(FP), CX
	LEAQ     -64(SI)(CX*8), DX
	VPCMPEQD Y8, Y8, Y8
	VPSLLQ   $63, Y8, Y8
	VPXOR    (DX), Y8, Y0
	VMOVDQA  Y0, Y1
	VPXOR    32(DX), Y8, Y2
	VMOVDQA  Y2, Y3

loop:
	VPXOR (SI), Y8, Y4
	VPXOR 32(SI), Y8, Y5
	LEAST64(Y4, Y0)
	MOST64(Y4, Y1)
	LEAST64(Y5, Y2)
	MOST64(Y5, Y3)
	ADDQ  $64, SI
	CMPQ  SI, DX
	JB    loop

	LEAST64(Y2, Y0)
	MOST64(Y3, Y1)
	VPERMQ $0x4E, Y0, Y2
	VPERMQ $0x4E, Y1, Y3
	LEAST64(Y2, Y0)
	MOST64(Y3, Y1)
	VPERMQ $0xB1, Y0, Y2
	VPERMQ $0xB1, Y1, Y3
	LEAST64(Y2, Y0)
	MOST64(Y3, Y1)
	VPXOR  Y8, Y0, Y0
	VPXOR  Y8, Y1, Y1
	VMOVQ  X0, least+24(FP)
	VMOVQ  X1, most+32(FP)
	VZEROUPPER
	RET

// func markSaturatedAVX2(flags []uint8, src []uint16, bit uint8)
// Saturation is rare, so a first pass only looks for it.
TEXT ·markSaturatedAVX2(SB), NOSPLIT, $0-49
	MOVQ     src_base+24(FP), SI
	MOVQ     src_len+32(FP), CX
	LEAQ     (SI)(CX*2), DX
	RANGE(VPMAXUW, VPMAXUW)
	VPCMPEQW Y2, Y2, Y2
	VPCMPEQW Y2, Y1, Y1
	VPTEST   Y1, Y1
	JZ       done

	MOVQ         flags_base+0(FP), DI
	MOVBLZX      bit+48(FP), AX
	VMOVD        AX, X3
	VPBROADCASTB X3, X3
	XORL         AX, AX

mark:
	VPCMPEQW     (SI)(AX*2), Y2, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKSSWB    X1, X0, X0
	VPAND        X3, X0, X0
	VPOR         (DI)(AX*1), X0, X0
	VMOVDQU      X0, (DI)(AX*1)
	ADDQ         $16, AX
	CMPQ         AX, CX
	JB           mark

done:
	VZEROUPPER
	RET

// LOWER subtracts BX from each of the CX values at SI that is at least AX.
#define LOWER(broadcast, most, equal, minus, values) \
	VMOVD     AX, X2      \
	VMOVD     BX, X3      \
	broadcast X2, Y2      \
	broadcast X3, Y3      \
loop:                     \
	VMOVDQU   (SI), Y0    \
	most      Y2, Y0, Y1  \
	equal     Y0, Y1, Y1  \
	VPAND     Y3, Y1, Y1  \
	minus     Y1, Y0, Y0  \
	VMOVDQU   Y0, (SI)    \
	ADDQ      $32, SI     \
	SUBQ      $values, CX \
	JNZ       loop

// func lower16AVX2(values []uint16, from, gap uint16)
TEXT ·lower16AVX2(SB), NOSPLIT, $0-28
	MOVQ    values_base+0(FP), SI
	MOVQ    values_len+8(FP), CX
	MOVWLZX from+24(FP), AX
	MOVWLZX gap+26(FP), BX
	LOWER(VPBROADCASTW, VPMAXUW, VPCMPEQW, VPSUBW, 16)
	VZEROUPPER
	RET

// func lower32AVX2(values []uint32, from, gap uint32)
TEXT ·lower32AVX2(SB), NOSPLIT, $0-32
	MOVQ values_base+0(FP), SI
	MOVQ values_len+8(FP), CX
	MOVL from+24(FP), AX
	MOVL gap+28(FP), BX
	LOWER(VPBROADCASTD, VPMAXUD, VPCMPEQD, VPSUBD, 8)
	VZEROUPPER
	RET

// ADD widens the bytes from SI to DX and adds them to those at DI.
#define ADD(widen, plus) \
loop:                     \
	widen   (SI), Y0      \
	widen   16(SI), Y1    \
	plus    (DI), Y0, Y0  \
	plus    32(DI), Y1, Y1 \
	VMOVDQU Y0, (DI)      \
	VMOVDQU Y1, 32(DI)    \
	ADDQ    $32, SI       \
	ADDQ    $64, DI       \
	CMPQ    SI, DX        \
	JB      loop

// func add16AVX2(dst []uint32, src []uint16)
TEXT ·add16AVX2(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), CX
	LEAQ (SI)(CX*2), DX
	ADD(VPMOVZXWD, VPADDD)
	VZEROUPPER
	RET

// func add32AVX2(dst []uint64, src []uint32)
TEXT ·add32AVX2(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), CX
	LEAQ (SI)(CX*4), DX
	ADD(VPMOVZXDQ, VPADDQ)
	VZEROUPPER
	RET

// TOTAL sets AX to the sum of the 64-bit lanes of Y0.
#define TOTAL \
	VEXTRACTI128 $1, Y0, X1    \
	VPADDQ       X1, X0, X0    \
	VPSHUFD      $0x4E, X0, X1 \
	VPADDQ       X1, X0, X0    \
	VMOVQ        X0, AX

// func sum16AVX2(src []uint16) uint64
// VPSADBW sums bytes into 64 bits. The total is that of all bytes, and 255 times that of the high ones.
TEXT ·sum16AVX2(SB), NOSPLIT, $0-32
	MOVQ  src_base+0(FP), SI
	MOVQ  src_len+8(FP), CX
	VPXOR Y0, Y0, Y0
	VPXOR Y1, Y1, Y1
	VPXOR Y4, Y4, Y4

loop:
	VMOVDQU (SI), Y2
	VPSRLW  $8, Y2, Y3
	VPSADBW Y4, Y2, Y2
	VPSADBW Y4, Y3, Y3
	VPADDQ  Y2, Y0, Y0
	VPADDQ  Y3, Y1, Y1
	ADDQ    $32, SI
	SUBQ    $16, CX
	JNZ     loop

	VPSUBQ Y1, Y0, Y0
	VPSLLQ $8, Y1, Y1
	VPADDQ Y1, Y0, Y0
	TOTAL
	MOVQ   AX, ret+24(FP)
	VZEROUPPER
	RET

// func sum32AVX2(src []uint32) uint64
TEXT ·sum32AVX2(SB), NOSPLIT, $0-32
	MOVQ  src_base+0(FP), SI
	MOVQ  src_len+8(FP), CX
	VPXOR Y0, Y0, Y0
	VPXOR Y1, Y1, Y1

loop:
	VPMOVZXDQ (SI), Y2
	VPMOVZXDQ 16(SI), Y3
	VPADDQ    Y2, Y0, Y0
	VPADDQ    Y3, Y1, Y1
	ADDQ      $32, SI
	SUBQ      $8, CX
	JNZ       loop

	VPADDQ Y1, Y0, Y0
	TOTAL
	MOVQ   AX, ret+24(FP)
	VZEROUPPER
	RET

// func Prefetch(b []byte, n int)
TEXT ·Prefetch(SB), NOSPLIT, $0-32
	MOVQ b_base+0(FP), SI
	ADDQ b_len+8(FP), SI
	MOVQ n+24(FP), CX

loop:
	PREFETCHT0 (SI)
	PREFETCHT0 64(SI)
	ADDQ       $128, SI
	SUBQ       $128, CX
	JGT        loop
	RET
