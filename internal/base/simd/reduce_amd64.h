// REDUCE16 sets lo to the least unsigned 16-bit lane of least, and hi to the greatest of most.
// xleast and xmost are their lower halves, which it changes.
#define REDUCE16(least, xleast, most, xmost, spare, lo, hi) \
	VEXTRACTI128 $1, least, spare      \
	VPMINUW      spare, xleast, xleast \
	VEXTRACTI128 $1, most, spare       \
	VPMAXUW      spare, xmost, xmost   \
	VPCMPEQW     spare, spare, spare   \
	VPXOR        spare, xmost, xmost   \
	VPHMINPOSUW  xleast, xleast        \
	VPHMINPOSUW  xmost, xmost          \
	VMOVD        xleast, lo            \
	VMOVD        xmost, hi             \
	NOTL         hi                    \
	MOVWLZX      lo, lo                \
	MOVWLZX      hi, hi

// REDUCE32 folds the 32-bit lanes of y, whose lower half is x, with op into result.
#define REDUCE32(op, y, x, spare, result) \
	VEXTRACTI128 $1, y, spare    \
	op           spare, x, x     \
	VPSHUFD      $0x4E, x, spare \
	op           spare, x, x     \
	VPSHUFD      $0xB1, x, spare \
	op           spare, x, x     \
	VMOVD        x, result
