// Bit packing at a width w that is known only at run time. Eight values of w bits fill w bytes, so
// each half of a register packs on its own: neighbouring lanes are squeezed together, doubling in
// size, in three steps. Unpacking spreads them in the reverse order. An even width above 16 uses
// the last two steps of w/2.
//
// CX is w, and Y8 to Y15 belong to these macros. Y15 holds the base.

// SHIFTS points R8 at the operands for w, in the table at R9.
#define SHIFTS \
	IMUL3Q $widthShifts__size, CX, R8 \
	ADDQ   R9, R8

#define SQUEEZE_SETUP \
	SHIFTS                                    \
	VBROADCASTI128 widthShifts_pair(R8), Y10  \
	VBROADCASTI128 widthShifts_quad(R8), Y11  \
	VBROADCASTI128 widthShifts_keep(R8), Y12  \
	VBROADCASTI128 widthShifts_carry(R8), Y13 \
	VBROADCASTI128 widthShifts_raise(R8), Y14

// The first two steps raise the lower lane of each pair until it meets the upper, and lower them together.
#define SQUEEZE_PAIRS(y) \
	VPMULLW Y14, y, y \
	VPSRLVD Y10, y, y

// SQUEEZE_STORE does the last two steps, writes 2w bytes and some slack at DI, and steps past them.
#define SQUEEZE_STORE(y, x) \
	VPSLLVD      Y11, y, y         \
	VPSRLVQ      Y11, y, y         \
	VPSRLDQ      $8, y, Y8         \
	VPSRLVQ      Y12, y, y         \
	VPSLLVQ      Y13, Y8, Y8       \
	VPOR         Y8, y, y          \
	VMOVDQU      x, (DI)           \
	VEXTRACTI128 $1, y, (DI)(CX*1) \
	LEAQ         (DI)(CX*2), DI

#define PACK16(y, x) \
	VPSUBW Y15, y, y \
	SQUEEZE_PAIRS(y) \
	SQUEEZE_STORE(y, x)

#define SPREAD_SETUP(mask) \
	SHIFTS                                    \
	VBROADCASTI128 widthShifts_pair(R8), Y10  \
	VBROADCASTI128 widthShifts_quad(R8), Y11  \
	VBROADCASTI128 widthShifts_lower(R8), Y12 \
	VBROADCASTI128 widthShifts_upper(R8), Y13 \
	VBROADCASTI128 mask(R8), Y14

// LOAD_SPREAD takes 2w bytes at SI into the 32-bit lanes of Y0, with undefined bits above their 2w bits.
#define LOAD_SPREAD \
	VMOVDQU     (SI), X0               \
	VINSERTI128 $1, (SI)(CX*1), Y0, Y0 \
	LEAQ        (SI)(CX*2), SI         \
	VPSHUFD     $0x44, Y0, Y8          \
	VPSLLVQ     Y13, Y0, Y0            \
	VPSRLVQ     Y12, Y8, Y8            \
	VPOR        Y8, Y0, Y0             \
	VPSLLVQ     Y11, Y0, Y8            \
	VPBLENDD    $0xAA, Y8, Y0, Y0

#define SPREAD_PAIRS \
	VPSLLVD  Y10, Y0, Y8       \
	VPBLENDW $0xAA, Y8, Y0, Y0 \
	VPAND    Y14, Y0, Y0

// WIDTH sets CX to the bits that the span from AX to BX needs.
#define WIDTH \
	SUBL AX, BX          \
	LEAL 1(BX)(BX*1), BX \
	BSRL BX, CX
