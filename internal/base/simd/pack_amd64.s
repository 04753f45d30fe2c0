//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "pack_amd64.h"
#include "reduce_amd64.h"

// func pack16AVX2(dst []byte, src []uint16, base uint16, width int)
TEXT ·pack16AVX2(SB), NOSPLIT, $0-64
	MOVQ         dst_base+0(FP), DI
	MOVQ         src_base+24(FP), SI
	MOVQ         src_len+32(FP), DX
	MOVWLZX      base+48(FP), AX
	MOVQ         width+56(FP), CX
	VMOVD        AX, X15
	VPBROADCASTW X15, Y15
	LEAQ         ·shifts(SB), R9
	SQUEEZE_SETUP

loop:
	VMOVDQU (SI), Y0
	PACK16(Y0, X0)
	ADDQ    $32, SI
	SUBQ    $16, DX
	JNZ     loop
	VZEROUPPER
	RET

// func pack32AVX2(dst []byte, src []uint32, base uint32, width int)
TEXT ·pack32AVX2(SB), NOSPLIT, $0-64
	MOVQ         dst_base+0(FP), DI
	MOVQ         src_base+24(FP), SI
	MOVQ         src_len+32(FP), DX
	MOVL         base+48(FP), AX
	MOVQ         width+56(FP), CX
	VMOVD        AX, X15
	VPBROADCASTD X15, Y15
	LEAQ         ·shifts(SB), R9
	CMPQ         CX, $16
	JA           wide
	SQUEEZE_SETUP

narrowLoop:
	VMOVDQU   (SI), Y0
	VMOVDQU   32(SI), Y1
	VPSUBD    Y15, Y0, Y0
	VPSUBD    Y15, Y1, Y1
	VPACKUSDW Y1, Y0, Y0
	VPERMQ    $0xD8, Y0, Y0
	SQUEEZE_PAIRS(Y0)
	SQUEEZE_STORE(Y0, X0)
	ADDQ      $64, SI
	SUBQ      $16, DX
	JNZ       narrowLoop
	VZEROUPPER
	RET

wide:
	SHRQ $1, CX
	SQUEEZE_SETUP

wideLoop:
	VMOVDQU (SI), Y0
	VPSUBD  Y15, Y0, Y0
	SQUEEZE_STORE(Y0, X0)
	ADDQ    $32, SI
	SUBQ    $8, DX
	JNZ     wideLoop
	VZEROUPPER
	RET

// func unpack32AVX2(dst []uint32, src []byte, base uint32, width int)
TEXT ·unpack32AVX2(SB), NOSPLIT, $0-64
	MOVQ         dst_base+0(FP), DI
	MOVQ         dst_len+8(FP), DX
	MOVQ         src_base+24(FP), SI
	MOVL         base+48(FP), AX
	MOVQ         width+56(FP), CX
	VMOVD        AX, X15
	VPBROADCASTD X15, Y15
	LEAQ         ·shifts(SB), R9
	CMPQ         CX, $16
	JA           wide
	SPREAD_SETUP(widthShifts_mask16)

narrowLoop:
	LOAD_SPREAD
	SPREAD_PAIRS
	VEXTRACTI128 $1, Y0, X1
	VPMOVZXWD    X0, Y0
	VPMOVZXWD    X1, Y1
	VPADDD       Y15, Y0, Y0
	VPADDD       Y15, Y1, Y1
	VMOVDQU      Y0, (DI)
	VMOVDQU      Y1, 32(DI)
	ADDQ         $64, DI
	SUBQ         $16, DX
	JNZ          narrowLoop
	VZEROUPPER
	RET

wide:
	SHRQ $1, CX
	SPREAD_SETUP(widthShifts_mask32)

wideLoop:
	LOAD_SPREAD
	VPAND   Y14, Y0, Y0
	VPADDD  Y15, Y0, Y0
	VMOVDQU Y0, (DI)
	ADDQ    $32, DI
	SUBQ    $8, DX
	JNZ     wideLoop
	VZEROUPPER
	RET

// func packFrames16AVX2(dst []byte, src []uint16, base *uint16) int
TEXT ·packFrames16AVX2(SB), NOSPLIT, $0-64
	MOVQ    dst_base+0(FP), DI
	MOVQ    src_base+24(FP), SI
	MOVQ    src_len+32(FP), DX
	MOVQ    base+48(FP), R11
	MOVWLZX (R11), R10
	LEAQ    ·shifts(SB), R9

frame:
	VMOVDQU      (SI), Y0
	VMOVDQU      32(SI), Y1
	VMOVDQU      64(SI), Y2
	VMOVDQU      96(SI), Y3
	VPMINUW      Y1, Y0, Y4
	VPMAXUW      Y1, Y0, Y5
	VPMINUW      Y3, Y2, Y6
	VPMAXUW      Y3, Y2, Y7
	VPMINUW      Y6, Y4, Y4
	VPMAXUW      Y7, Y5, Y5
	REDUCE16(Y4, X4, Y5, X5, X6, AX, BX)
	VPBROADCASTW X4, Y15
	WIDTH

	// The base is always written, and stepped over only if it is new.
	MOVW    AX, 1(DI)
	LEAL    const_sameBase(CX), BX
	LEAQ    3(DI), R12
	LEAQ    1(DI), R13
	CMPL    AX, R10
	CMOVLNE CX, BX
	CMOVQNE R12, R13
	MOVB    BX, (DI)
	MOVQ    R13, DI
	MOVL    AX, R10

	TESTL CX, CX // idle counters have no bits
	JZ    next
	SQUEEZE_SETUP
	PACK16(Y0, X0)
	PACK16(Y1, X1)
	PACK16(Y2, X2)
	PACK16(Y3, X3)

next:
	ADDQ $(2*const_frameSize), SI
	SUBQ $const_frameSize, DX
	JNZ  frame

	MOVW R10, (R11)
	SUBQ dst_base+0(FP), DI
	MOVQ DI, ret+56(FP)
	VZEROUPPER
	RET

#define UNPACK16(at) \
	LOAD_SPREAD         \
	SPREAD_PAIRS        \
	VPADDW  Y15, Y0, Y0 \
	VMOVDQU Y0, at(DI)

// func unpack16AVX2(dst []uint16, src []byte, base uint16, width int)
TEXT ·unpack16AVX2(SB), NOSPLIT, $0-64
	MOVQ         dst_base+0(FP), DI
	MOVQ         dst_len+8(FP), DX
	MOVQ         src_base+24(FP), SI
	MOVWLZX      base+48(FP), AX
	VMOVD        AX, X15
	VPBROADCASTW X15, Y15
	MOVQ         width+56(FP), CX
	LEAQ         ·shifts(SB), R9
	SPREAD_SETUP(widthShifts_mask16)

loop:
	UNPACK16(0)
	ADDQ $32, DI
	SUBQ $16, DX
	JNZ  loop
	VZEROUPPER
	RET

// func unpackFrames16AVX2(dst []uint16, src []byte, base *uint16) int
// src is not trusted: each frame is checked against its end before it is read.
TEXT ·unpackFrames16AVX2(SB), NOSPLIT, $0-64
	MOVQ    dst_base+0(FP), DI
	MOVQ    dst_len+8(FP), DX
	MOVQ    src_base+24(FP), SI
	MOVQ    src_len+32(FP), R12
	MOVQ    base+48(FP), R11
	MOVWLZX (R11), R10
	LEAQ    ·shifts(SB), R9
	SUBQ    $const_slack, R12
	JLT     bad
	ADDQ    SI, R12 // no frame may end beyond this

frame:
	MOVBLZX (SI), CX
	MOVWLZX 1(SI), AX
	LEAQ    3(SI), BX
	INCQ    SI
	TESTL   $const_sameBase, CX
	CMOVLEQ AX, R10
	CMOVQEQ BX, SI
	ANDL    $(const_sameBase-1), CX
	CMPL    CX, $16
	JA      bad
	LEAQ    (SI)(CX*8), BX
	CMPQ    BX, R12
	JA      bad

	VMOVD        R10, X15
	VPBROADCASTW X15, Y15
	SPREAD_SETUP(widthShifts_mask16)
	UNPACK16(0)
	UNPACK16(32)
	UNPACK16(64)
	UNPACK16(96)
	MOVQ         BX, SI
	ADDQ         $(2*const_frameSize), DI
	SUBQ         $const_frameSize, DX
	JNZ          frame

	MOVW R10, (R11)
	SUBQ src_base+24(FP), SI
	MOVQ SI, ret+56(FP)
	VZEROUPPER
	RET

bad:
	MOVQ $-1, ret+56(FP)
	VZEROUPPER
	RET
