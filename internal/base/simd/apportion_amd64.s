//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Both kernels follow apportionSample in floats.go operation for operation, with no fused multiply-add, so that the
// results are the same to the last bit. They take a vector of counters at a time through all the steps. A counter
// whose level has settled keeps it while the others go on.
//
// R14: the cut. SI to R8: its slots. R10: the bytes in a row. CX: the offset of these counters in a row.
// DI, R11: the shares and counts of the cut. DX, R12: the rates and peaks.
// V0: total. V1: count. V2: peak. V3: level. V4: full. V13: zero. V14: one. V15: 1/length.

#define GREATER $0x1e

// A loop over the slots has its slot in AX and that slot's shares in BX.
#define FIRST_SLOT MOVQ SI, AX; LEAQ (DI)(CX*1), BX
#define NEXT_SLOT(loop) ADDQ $Slot__size, AX; ADDQ R10, BX; CMPQ AX, R8; JB loop

#define BEGIN \
	MOVQ         shares_base+0(FP), DI;   \
	MOVQ         cuts_base+24(FP), R14;   \
	MOVQ         cuts_len+32(FP), R15;    \
	MOVQ         slots_base+48(FP), R8;   \
	MOVQ         rates_base+72(FP), DX;   \
	MOVQ         counts_base+96(FP), R11; \
	MOVQ         peaks_base+120(FP), R12; \
	MOVQ         peaks_len+128(FP), R10;  \
	SHLQ         $3, R10;                 \
	LEAQ         (R10)(R10*2), R13;       \
	MOVQ         $0x3FF0000000000000, AX; \
	VMOVQ        AX, X14;                 \
	VBROADCASTSD X14, V14;                \
	VXORPD       X13, X13, X13

// WEIGH begins a cut and a vector of its counters, and finds the first level.
#define WEIGH \
cut:                                      \
	MOVQ         R8, SI;                  \
	MOVQ         Cut_Slots(R14), R8;      \
	IMULQ        $Slot__size, R8;         \
	ADDQ         SI, R8;                  \
	VDIVSD       Cut_Length(R14), X14, X15; \
	VBROADCASTSD X15, V15;                \
	XORQ         CX, CX;                  \
counters:                                 \
	VXORPD       X0, X0, X0;              \
	FIRST_SLOT;                           \
weigh:                                    \
	MOVQ         Slot_Rates(AX), R9;      \
	LEAQ         (DX)(R9*8), R9;          \
	ADDQ         CX, R9;                  \
	VBROADCASTSD Slot_Times(AX), V5;      \
	VBROADCASTSD (Slot_Times+8)(AX), V6;  \
	VBROADCASTSD (Slot_Times+16)(AX), V7; \
	VBROADCASTSD (Slot_Times+24)(AX), V8; \
	VMULPD       (R9), V5, V5;            \
	VMULPD       (R9)(R10*1), V6, V6;     \
	VMULPD       (R9)(R10*2), V7, V7;     \
	VMULPD       (R9)(R13*1), V8, V8;     \
	VADDPD       V6, V5, V5;              \
	VADDPD       V8, V7, V7;              \
	VADDPD       V7, V5, V5;              \
	VMOVUPD      V5, (BX);                \
	VADDPD       V5, V0, V0;              \
	NEXT_SLOT(weigh);                     \
	VMOVUPD      (R11)(CX*1), V1;         \
	VMULPD       V15, V1, V2;             \
	VMAXPD       (R12)(CX*1), V2, V2;     \
	VMULPD       V0, V2, V3;              \
	VDIVPD       V1, V3, V3;              \
	VXORPD       X4, X4, X4

// LIMIT sets the shares from the settled level, and goes on to the next vector, of so many bytes, or the next cut.
#define LIMIT(bytes) \
	VXORPD       X0, X0, X0;          \
	FIRST_SLOT;                       \
limit:                                \
	VBROADCASTSD Slot_Length(AX), V7; \
	VMULPD       V7, V3, V7;          \
	VMINPD       (BX), V7, V7;        \
	VADDPD       V7, V0, V0;          \
	VMOVUPD      V0, (BX);            \
	NEXT_SLOT(limit);                 \
	VDIVPD       V0, V14, V0;         \
	FIRST_SLOT;                       \
scale:                                \
	VMULPD       (BX), V0, V7;        \
	VMOVUPD      V7, (BX);            \
	NEXT_SLOT(scale);                 \
	SUBQ         CX, BX;              \
	ADDQ         $bytes, CX;          \
	CMPQ         CX, R10;             \
	JB           counters;            \
	MOVQ         BX, DI;              \
	ADDQ         R10, R11;            \
	ADDQ         $Cut__size, R14;     \
	DECQ         R15;                 \
	JNZ          cut;                 \
	VZEROUPPER

#define V0 Y0
#define V1 Y1
#define V2 Y2
#define V3 Y3
#define V5 Y5
#define V6 Y6
#define V7 Y7
#define V8 Y8
#define V14 Y14
#define V15 Y15

TEXT ·apportionAVX2(SB), NOSPLIT, $0-144
	BEGIN
	WEIGH

settle:
	// Y5 is the length of the slots that are full, and Y6 the weight of the others.
	VXORPD X5, X5, X5
	VXORPD X6, X6, X6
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
	LIMIT(32)
	RET

#undef V0
#undef V1
#undef V2
#undef V3
#undef V5
#undef V6
#undef V7
#undef V8
#undef V14
#undef V15
#define V0 Z0
#define V1 Z1
#define V2 Z2
#define V3 Z3
#define V5 Z5
#define V6 Z6
#define V7 Z7
#define V8 Z8
#define V14 Z14
#define V15 Z15

TEXT ·apportionAVX512(SB), NOSPLIT, $0-144
	BEGIN
	WEIGH

settle:
	VXORPD X5, X5, X5
	VXORPD X6, X6, X6
	FIRST_SLOT

sort:
	VBROADCASTSD Slot_Length(AX), Z7
	VMOVUPD      (BX), Z8
	VMULPD       Z7, Z3, Z9
	VCMPPD       GREATER, Z9, Z8, K1
	KNOTW        K1, K2
	VADDPD       Z7, Z5, K1, Z5
	VADDPD       Z8, Z6, K2, Z6
	NEXT_SLOT(sort)

	VMULPD   Z5, Z2, Z7
	VSUBPD   Z7, Z1, Z7
	VCMPPD   GREATER, Z4, Z5, K1
	VCMPPD   GREATER, Z13, Z6, K1, K1
	VCMPPD   GREATER, Z13, Z7, K1, K1
	KORTESTW K1, K1
	JZ       settled
	VMULPD   Z6, Z2, Z6
	VDIVPD   Z7, Z6, K1, Z3
	VMOVAPD  Z5, K1, Z4
	JMP      settle

settled:
	LIMIT(64)
	RET
