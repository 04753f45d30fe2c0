//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// In all of these CX is the width, Z15 the base, and R9 the table. Z8 to Z14 belong to the macros.

#define SQUEEZE_SETUP \
	IMUL3Q          $squeeze__size, CX, R8         \
	VMOVDQU64       squeeze_first(R9)(R8*1), Z9    \
	VMOVDQU64       squeeze_second(R9)(R8*1), Z10  \
	KMOVQ           squeeze_hasSecond(R9)(R8*1), K1 \
	VPBROADCASTD    squeeze_raise(R9)(R8*1), Z11   \
	VPBROADCASTD    squeeze_pair(R9)(R8*1), Z12    \
	VPBROADCASTQ    squeeze_quad(R9)(R8*1), Z13    \
	VBROADCASTI32X4 squeeze_rotate(R9)(R8*1), Z14

// SQUEEZE32 packs 16 values of twice the width. It writes a vector at DI, and advances DI by widths * CX.
#define SQUEEZE32(z, widths) \
	VPSLLVD   Z13, z, z       \
	VPRORVQ   Z14, z, z       \
	VPERMB.Z  z, Z10, K1, Z8  \
	VPERMB    z, Z9, z        \
	VPORQ     Z8, z, z        \
	VMOVDQU64 z, (DI)         \
	LEAQ      (DI)(CX*widths), DI

#define SQUEEZE16(z, widths) \
	VPMULLW Z11, z, z \
	VPSRLVD Z12, z, z \
	SQUEEZE32(z, widths)

// FOLD halves the lanes of Z4, the least values, and Z5, the greatest, twice. It leaves the least
// in X4 and the complements of the greatest in X5.
#define FOLD(least) \
	VPTERNLOGD    $0x55, Z5, Z5, Z5 \
	VSHUFI64X2    $0x44, Z5, Z4, Z6 \
	VSHUFI64X2    $0xEE, Z5, Z4, Z4 \
	least         Z6, Z4, Z4        \
	VPERMQ        $0x4E, Z4, Z6     \
	least         Z6, Z4, Z4

// BOUNDS16 and BOUNDS32 set AX to the least lane of Z4, and BX to the greatest of Z5.
#define BOUNDS16 \
	FOLD(VPMINUW)            \
	VEXTRACTI32X4 $2, Z4, X5 \
	VPHMINPOSUW   X4, X4     \
	VPHMINPOSUW   X5, X5     \
	VMOVD         X4, AX     \
	VMOVD         X5, BX     \
	NOTL          BX         \
	MOVWLZX       AX, AX     \
	MOVWLZX       BX, BX

#define BOUNDS32 \
	FOLD(VPMINUD)               \
	VPSHUFD       $0x4E, Z4, Z6 \
	VPMINUD       Z6, Z4, Z4    \
	VPSHUFD       $0xB1, Z4, Z6 \
	VPMINUD       Z6, Z4, Z4    \
	VEXTRACTI32X4 $2, Z4, X5    \
	VMOVD         X4, AX        \
	VMOVD         X5, BX        \
	NOTL          BX

#define LOAD4(at) \
	VMOVDQU64 at(SI), Z0       \
	VMOVDQU64 (at+64)(SI), Z1  \
	VMOVDQU64 (at+128)(SI), Z2 \
	VMOVDQU64 (at+192)(SI), Z3

// EXTREME sets z to the least or greatest of Z0 to Z3.
#define EXTREME(op, z) \
	op Z1, Z0, z  \
	op Z3, Z2, Z8 \
	op Z8, z, z

// func ranges16AVX512(dst []Bounds, src []uint16)
TEXT ·ranges16AVX512(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), DX
	MOVQ src_base+24(FP), SI

block:
	LOAD4(0)
	EXTREME(VPMINUW, Z4)
	EXTREME(VPMAXUW, Z5)
	BOUNDS16
	MOVL AX, Bounds_Least(DI)
	MOVL BX, Bounds_Most(DI)
	ADDQ $(2*const_RangeBlock), SI
	ADDQ $Bounds__size, DI
	DECQ DX
	JNZ  block
	VZEROUPPER
	RET

// func ranges32AVX512(dst []Bounds, src []uint32)
TEXT ·ranges32AVX512(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), DX
	MOVQ src_base+24(FP), SI

block:
	LOAD4(0)
	EXTREME(VPMINUD, Z4)
	EXTREME(VPMAXUD, Z5)
	LOAD4(256)
	EXTREME(VPMINUD, Z6)
	EXTREME(VPMAXUD, Z7)
	VPMINUD Z6, Z4, Z4
	VPMAXUD Z7, Z5, Z5
	BOUNDS32
	MOVL    AX, Bounds_Least(DI)
	MOVL    BX, Bounds_Most(DI)
	ADDQ    $(4*const_RangeBlock), SI
	ADDQ    $Bounds__size, DI
	DECQ    DX
	JNZ     block
	VZEROUPPER
	RET

// func pack16AVX512(dst []byte, src []uint16, base uint16, width int)
TEXT ·pack16AVX512(SB), NOSPLIT, $0-64
	MOVQ         dst_base+0(FP), DI
	MOVQ         src_base+24(FP), SI
	MOVQ         src_len+32(FP), DX
	MOVWLZX      base+48(FP), AX
	MOVQ         width+56(FP), CX
	VPBROADCASTW AX, Z15
	MOVQ         ·squeezes(SB), R9
	SQUEEZE_SETUP
	JMP          next

loop:
	VMOVDQU64 (SI), Z0
	VPSUBW    Z15, Z0, Z0
	SQUEEZE16(Z0, 4)
	ADDQ      $64, SI

next:
	SUBQ    $32, DX
	JGE     loop
	CMPQ    DX, $-16
	JNE     done
	VMOVDQU (SI), Y0
	VPSUBW  Y15, Y0, Y0
	SQUEEZE16(Z0, 2)

done:
	VZEROUPPER
	RET

// func pack32AVX512(dst []byte, src []uint32, base uint32, width int)
TEXT ·pack32AVX512(SB), NOSPLIT, $0-64
	MOVQ         dst_base+0(FP), DI
	MOVQ         src_base+24(FP), SI
	MOVQ         src_len+32(FP), DX
	MOVL         base+48(FP), AX
	MOVQ         width+56(FP), CX
	VPBROADCASTD AX, Z15
	MOVQ         ·squeezes(SB), R9
	CMPQ         CX, $16
	JA           wide
	SQUEEZE_SETUP

narrowLoop:
	VMOVDQU64 (SI), Z0
	VPSUBD    Z15, Z0, Z0
	VPMOVDW   Z0, Y0
	SQUEEZE16(Z0, 2)
	ADDQ      $64, SI
	SUBQ      $16, DX
	JNZ       narrowLoop
	VZEROUPPER
	RET

wide:
	SHRQ $1, CX
	SQUEEZE_SETUP

wideLoop:
	VMOVDQU64 (SI), Z0
	VPSUBD    Z15, Z0, Z0
	SQUEEZE32(Z0, 4)
	ADDQ      $64, SI
	SUBQ      $16, DX
	JNZ       wideLoop
	VZEROUPPER
	RET

// WIDTH sets CX to the bits that the span from AX to BX needs.
#define WIDTH \
	SUBL   AX, BX  \
	LZCNTL BX, BX  \
	MOVL   $32, CX \
	SUBL   BX, CX

// BEGIN_FRAME writes the width and the base in AX, which it steps over only if it is not that in R10.
// It sets R11 to the frame's end, given in R12 its number of groups of eight values.
#define BEGIN_FRAME(size) \
	MOVL    AX, 1(DI)              \
	LEAL    const_sameBase(CX), BX \
	LEAQ    (1+size)(DI), R11      \
	LEAQ    1(DI), R13             \
	CMPL    AX, R10                \
	CMOVLNE CX, BX                 \
	CMOVQNE R11, R13               \
	MOVB    BX, (DI)               \
	MOVQ    R13, DI                \
	MOVL    AX, R10                \
	MOVQ    CX, R11                \
	IMULQ   R12, R11               \
	ADDQ    DI, R11

#define PACK_SETUP \
	MOVQ ·squeezes(SB), R9       \
	XORL R10, R10                \
	MOVL $(const_frameSize/8), R12

// SHORT_FRAME sets K2 to a bit for each of the DX values that are left, and R12 to their groups of eight.
#define SHORT_FRAME \
	MOVQ  $-1, R12     \
	BZHIQ DX, R12, R12 \
	KMOVQ R12, K2      \
	LEAQ  7(DX), R12   \
	SHRQ  $3, R12

// LOAD_SHORT loads what there is of a vector, and fills it up from Z4.
#define LOAD_SHORT(move, values, at, z) \
	VMOVDQA64 Z4, z         \
	move      at(SI), K2, z \
	KSHIFTRQ  $values, K2, K2

// func packColumn16AVX512(dst []byte, src []uint16) int
TEXT ·packColumn16AVX512(SB), NOSPLIT, $0-56
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), DX
	PACK_SETUP
	JMP  next

whole:
	VMOVDQU64 (SI), Z0
	VMOVDQU64 64(SI), Z1

frame:
	VPMINUW      Z1, Z0, Z4
	VPMAXUW      Z1, Z0, Z5
	BOUNDS16
	VPBROADCASTW X4, Z15
	WIDTH
	BEGIN_FRAME(2)
	SQUEEZE_SETUP
	VPSUBW       Z15, Z0, Z0
	VPSUBW       Z15, Z1, Z1
	SQUEEZE16(Z0, 4)
	SQUEEZE16(Z1, 4)
	MOVQ         R11, DI
	ADDQ         $(2*const_frameSize), SI
	SUBQ         $const_frameSize, DX

next:
	CMPQ         DX, $const_frameSize
	JGE          whole
	TESTQ        DX, DX
	JLE          done
	SHORT_FRAME
	VPBROADCASTW -2(SI)(DX*2), Z4
	LOAD_SHORT(VMOVDQU16, 32, 0, Z0)
	LOAD_SHORT(VMOVDQU16, 32, 64, Z1)
	JMP          frame

done:
	SUBQ dst_base+0(FP), DI
	MOVQ DI, ret+48(FP)
	VZEROUPPER
	RET

// NARROW makes 16-bit lanes of a and b, in a.
#define NARROW(a, b) \
	VPACKUSDW b, a, a \
	VPERMQ    a, Z7, a

DATA unzip<>(SB)/8, $0x0705030106040200
GLOBL unzip<>(SB), RODATA|NOPTR, $8

// func packColumn32AVX512(dst []byte, src []uint32) int
TEXT ·packColumn32AVX512(SB), NOSPLIT, $0-56
	MOVQ      dst_base+0(FP), DI
	MOVQ      src_base+24(FP), SI
	MOVQ      src_len+32(FP), DX
	PACK_SETUP
	VPMOVZXBQ unzip<>(SB), Z7
	JMP       next

whole:
	LOAD4(0)

frame:
	EXTREME(VPMINUD, Z4)
	EXTREME(VPMAXUD, Z5)
	BOUNDS32
	VPBROADCASTD X4, Z15
	VPSUBD       Z15, Z0, Z0
	VPSUBD       Z15, Z1, Z1
	VPSUBD       Z15, Z2, Z2
	VPSUBD       Z15, Z3, Z3
	WIDTH
	CMPL         CX, $16
	JA           wide
	BEGIN_FRAME(4)
	SQUEEZE_SETUP
	NARROW(Z0, Z1)
	NARROW(Z2, Z3)
	SQUEEZE16(Z0, 4)
	SQUEEZE16(Z2, 4)
	JMP          packed

wide:
	INCL CX
	ANDL $~1, CX
	BEGIN_FRAME(4)
	SHRL $1, CX
	SQUEEZE_SETUP
	SQUEEZE32(Z0, 4)
	SQUEEZE32(Z1, 4)
	SQUEEZE32(Z2, 4)
	SQUEEZE32(Z3, 4)

packed:
	MOVQ R11, DI
	ADDQ $(4*const_frameSize), SI
	SUBQ $const_frameSize, DX

next:
	CMPQ         DX, $const_frameSize
	JGE          whole
	TESTQ        DX, DX
	JLE          done
	SHORT_FRAME
	VPBROADCASTD -4(SI)(DX*4), Z4
	LOAD_SHORT(VMOVDQU32, 16, 0, Z0)
	LOAD_SHORT(VMOVDQU32, 16, 64, Z1)
	LOAD_SHORT(VMOVDQU32, 16, 128, Z2)
	LOAD_SHORT(VMOVDQU32, 16, 192, Z3)
	JMP          frame

done:
	SUBQ dst_base+0(FP), DI
	MOVQ DI, ret+48(FP)
	VZEROUPPER
	RET

// UNPACK_SETUP takes the length of the packed bytes in R13, and makes it the end that no frame may pass.
#define UNPACK_SETUP(table) \
	MOVQ table(SB), R9     \
	XORL R10, R10          \
	SUBQ $const_slack, R13 \
	JLT  bad               \
	ADDQ SI, R13

// SPREAD_SETUP takes the base in R10.
#define SPREAD_SETUP(broadcast) \
	broadcast R10, Z15                   \
	IMUL3Q    $spread__size, CX, R8      \
	VMOVDQU64 spread_bytes(R9)(R8*1), Z9 \
	VMOVDQU64 spread_bits(R9)(R8*1), Z10 \
	VMOVDQU64 spread_mask(R9)(R8*1), Z11

// READ_FRAME steps past a frame's width and base, and prepares to unpack it. Bit w of widths says
// that w is allowed.
#define READ_FRAME(load, size, broadcast, widths) \
	MOVBLZX   (SI), CX                     \
	load      1(SI), AX                    \
	LEAQ      (1+size)(SI), BX             \
	INCQ      SI                           \
	TESTL     $const_sameBase, CX          \
	CMOVLEQ   AX, R10                      \
	CMOVQEQ   BX, SI                       \
	ANDL      $(const_sameBase-1), CX      \
	CMPL      CX, $(8*size)                \
	JA        bad                          \
	MOVQ      $widths, AX                  \
	BTQ       CX, AX                       \
	JCC       bad                          \
	SPREAD_SETUP(broadcast)

// SPREAD unpacks a vector at SI into Z0, and advances SI by widths * CX.
#define SPREAD(add, widths) \
	VPERMB         (SI), Z9, Z0 \
	VPMULTISHIFTQB Z0, Z10, Z0  \
	VPANDQ         Z11, Z0, Z0  \
	add            Z15, Z0, Z0  \
	LEAQ           (SI)(CX*widths), SI

#define SPREAD_STORE(add, widths, at) \
	SPREAD(add, widths) \
	VMOVDQU64 Z0, at(DI)

// func unpack16AVX512(dst []uint16, src []byte, base uint16, width int)
TEXT ·unpack16AVX512(SB), NOSPLIT, $0-64
	MOVQ    dst_base+0(FP), DI
	MOVQ    dst_len+8(FP), DX
	MOVQ    src_base+24(FP), SI
	MOVWLZX base+48(FP), R10
	MOVQ    width+56(FP), CX
	MOVQ    ·spreads16(SB), R9
	SPREAD_SETUP(VPBROADCASTW)
	JMP     next

loop:
	SPREAD_STORE(VPADDW, 4, 0)
	ADDQ $64, DI

next:
	SUBQ    $32, DX
	JGE     loop
	CMPQ    DX, $-16
	JNE     done
	SPREAD(VPADDW, 2)
	VMOVDQU Y0, (DI)

done:
	VZEROUPPER
	RET

// func unpack32AVX512(dst []uint32, src []byte, base uint32, width int)
TEXT ·unpack32AVX512(SB), NOSPLIT, $0-64
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), DX
	MOVQ src_base+24(FP), SI
	MOVL base+48(FP), R10
	MOVQ width+56(FP), CX
	MOVQ ·spreads32(SB), R9
	SPREAD_SETUP(VPBROADCASTD)

loop:
	SPREAD_STORE(VPADDD, 2, 0)
	ADDQ $64, DI
	SUBQ $16, DX
	JNZ  loop
	VZEROUPPER
	RET

// WHOLE_END sets BX to the end of a whole frame, and checks it.
#define WHOLE_END \
	LEAQ (SI)(CX*8), BX \
	CMPQ BX, R13        \
	JA   bad

// SPREAD_SHORT unpacks a short frame, and sets BX to its end.
#define SPREAD_SHORT(move, add, widths, values) \
	SHORT_FRAME              \
	IMULQ    CX, R12         \
	LEAQ     (SI)(R12*1), BX \
	CMPQ     BX, R13         \
	JA       bad             \
vector:                      \
	SPREAD(add, widths)      \
	move     Z0, K2, (DI)    \
	KSHIFTRQ $values, K2, K2 \
	ADDQ     $64, DI         \
	SUBQ     $values, DX     \
	JGT      vector

// func unpackColumn16AVX512(dst []uint16, src []byte) int
// dst is not empty. src is not trusted: each frame is checked against its end before it is read.
TEXT ·unpackColumn16AVX512(SB), NOSPLIT, $0-56
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), DX
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), R13
	UNPACK_SETUP(·spreads16)

frame:
	READ_FRAME(MOVWLZX, 2, VPBROADCASTW, 0x1FFFF)
	CMPQ DX, $const_frameSize
	JLT  short
	WHOLE_END
	SPREAD_STORE(VPADDW, 4, 0)
	SPREAD_STORE(VPADDW, 4, 64)
	MOVQ BX, SI
	ADDQ $(2*const_frameSize), DI
	SUBQ $const_frameSize, DX
	JNZ  frame
	JMP  done

short:
	SPREAD_SHORT(VMOVDQU16, VPADDW, 4, 32)

done:
	SUBQ src_base+24(FP), BX
	MOVQ BX, ret+48(FP)
	VZEROUPPER
	RET

bad:
	MOVQ $-1, ret+48(FP)
	VZEROUPPER
	RET

// func unpackColumn32AVX512(dst []uint32, src []byte) int
TEXT ·unpackColumn32AVX512(SB), NOSPLIT, $0-56
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), DX
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), R13
	UNPACK_SETUP(·spreads32)

frame:
	READ_FRAME(MOVL, 4, VPBROADCASTD, 0x15555FFFF)
	CMPQ DX, $const_frameSize
	JLT  short
	WHOLE_END
	SPREAD_STORE(VPADDD, 2, 0)
	SPREAD_STORE(VPADDD, 2, 64)
	SPREAD_STORE(VPADDD, 2, 128)
	SPREAD_STORE(VPADDD, 2, 192)
	MOVQ BX, SI
	ADDQ $(4*const_frameSize), DI
	SUBQ $const_frameSize, DX
	JNZ  frame
	JMP  done

short:
	SPREAD_SHORT(VMOVDQU32, VPADDD, 2, 16)

done:
	SUBQ src_base+24(FP), BX
	MOVQ BX, ret+48(FP)
	VZEROUPPER
	RET

bad:
	MOVQ $-1, ret+48(FP)
	VZEROUPPER
	RET
