//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// The transpose works on 8 lanes of 16 rows: rows i and i+8 share a register, and three rounds of
// interleaving leave each lane's 16 values in one. Taking a line's 16 lanes at once would be no
// faster, and would waste twice as much on the many lines of which few lanes are used.

// ROWS4 loads the rows at AX and, 8 rows on, at BX, and steps both past them. R8 is the stride and
// R9 three strides.
#define ROWS4(xa, a, xb, b, xc, c, xd, d) \
	VMOVDQU     (AX), xa             \
	VMOVDQU     (AX)(R8*1), xb       \
	VMOVDQU     (AX)(R8*2), xc       \
	VMOVDQU     (AX)(R9*1), xd       \
	VINSERTI128 $1, (BX), a, a       \
	VINSERTI128 $1, (BX)(R8*1), b, b \
	VINSERTI128 $1, (BX)(R8*2), c, c \
	VINSERTI128 $1, (BX)(R9*1), d, d \
	LEAQ        (AX)(R8*4), AX       \
	LEAQ        (BX)(R8*4), BX

#define STORE2(a, b, lane, at) \
	VPUNPCKLQDQ b, a, Y8                       \
	VPUNPCKHQDQ b, a, Y9                       \
	MOVL        (laneGroup_to+4*lane)(R10), CX \
	VMOVDQU     Y8, at(DI)(CX*1)               \
	MOVL        (laneGroup_to+4*lane+4)(R10), CX \
	VMOVDQU     Y9, at(DI)(CX*1)

// ROWS16 transposes the 16 rows at AX into the columns of the group at R10, at bytes from DI.
#define ROWS16(at) \
	LEAQ       (AX)(R8*8), BX             \
	ROWS4(X0, Y0, X1, Y1, X2, Y2, X3, Y3) \
	ROWS4(X4, Y4, X5, Y5, X6, Y6, X7, Y7) \
	VPUNPCKLWD Y1, Y0, Y8                 \
	VPUNPCKHWD Y1, Y0, Y9                 \
	VPUNPCKLWD Y3, Y2, Y10                \
	VPUNPCKHWD Y3, Y2, Y11                \
	VPUNPCKLWD Y5, Y4, Y12                \
	VPUNPCKHWD Y5, Y4, Y13                \
	VPUNPCKLWD Y7, Y6, Y14                \
	VPUNPCKHWD Y7, Y6, Y15                \
	VPUNPCKLDQ Y10, Y8, Y0                \
	VPUNPCKHDQ Y10, Y8, Y1                \
	VPUNPCKLDQ Y11, Y9, Y2                \
	VPUNPCKHDQ Y11, Y9, Y3                \
	VPUNPCKLDQ Y14, Y12, Y4               \
	VPUNPCKHDQ Y14, Y12, Y5               \
	VPUNPCKLDQ Y15, Y13, Y6               \
	VPUNPCKHDQ Y15, Y13, Y7               \
	STORE2(Y0, Y4, 0, at)                 \
	STORE2(Y1, Y5, 2, at)                 \
	STORE2(Y2, Y6, 4, at)                 \
	STORE2(Y3, Y7, 6, at)

// func transposeAVX2(dst []uint16, src []byte, stride, rows int, groups []laneGroup)
// There is at least one tile of rows and one group. A partial last tile overlaps the one before.
TEXT ·transposeAVX2(SB), NOSPLIT, $8-88
	MOVQ stride+48(FP), R8
	LEAQ (R8)(R8*2), R9

	// Rows come from memory when the driver has just written them, and the hardware does not
	// predict 32 strided reads. So each group prefetches its share of the next tile.
	MOVQ R8, AX
	SHLQ $5, AX
	XORL DX, DX
	DIVQ groups_len+72(FP)
	MOVQ AX, share-8(SP)
	XORL R12, R12 // the tile's first row

tile:
	MOVQ  R12, SI
	IMULQ R8, SI
	ADDQ  src_base+24(FP), SI
	MOVQ  dst_base+0(FP), DI
	LEAQ  (DI)(R12*2), DI
	MOVQ  groups_base+64(FP), R10
	MOVQ  groups_len+72(FP), R11
	MOVQ  R8, DX
	SHLQ  $5, DX
	ADDQ  SI, DX  // the next byte to fetch
	MOVQ  DX, R13 // and the end of this group's share

group:
	ADDQ share-8(SP), R13

fetch:
	PREFETCHT0 (DX)
	PREFETCHT0 64(DX)
	ADDQ       $128, DX
	CMPQ       DX, R13
	JB         fetch

	MOVL laneGroup_from(R10), AX
	ADDQ SI, AX
	ROWS16(0)
	MOVQ BX, AX
	ROWS16(32)
	ADDQ $laneGroup__size, R10
	DECQ R11
	JNZ  group

	MOVQ    rows+56(FP), AX
	SUBQ    $const_tile, AX
	CMPQ    R12, AX
	JEQ     done
	ADDQ    $const_tile, R12
	CMPQ    R12, AX
	CMOVQGT AX, R12
	JMP     tile

done:
	VZEROUPPER
	RET
