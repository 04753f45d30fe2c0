//go:build !purego

package simd

// The AVX2 kernels give the same results as the portable ones. They check no sizes.

// shifts holds, for each width w up to 16, the operands of the steps in pack_amd64.h.
//
//nolint:unused // by the assembly
var shifts = func() (table [17]widthShifts) {
	for i := range table {
		w := uint64(i)
		const twice, fourTimes = 0x1_0000_0001, 0x0001_0001_0001_0001
		both := func(v uint64) [2]uint64 { return [2]uint64{v, v} }
		table[i] = widthShifts{
			pair: both((16 - w) * twice), quad: both(32 - 2*w),
			keep: [2]uint64{0, 64 - 4*w}, carry: both(4 * w),
			lower: [2]uint64{0, 4 * w}, upper: [2]uint64{64, 64 - 4*w},
			raise:  both((1<<(16-w)&0xFFFF | 1<<16) * twice),
			mask16: both((1<<w - 1) * fourTimes), mask32: both((1<<(2*w) - 1) * twice),
		}
	}
	return table
}()

//nolint:unused // by the assembly
type widthShifts struct {
	pair, quad, keep, carry, raise, lower, upper, mask16, mask32 [2]uint64
}

//go:noescape
func joinAVX2(dst []uint32, low, high []uint16)

//go:noescape
func widenAVX2(dst []uint16, src []uint8)

//go:noescape
func range16AVX2(src []uint16) (least, most uint16)

//go:noescape
func range32AVX2(src []uint32) (least, most uint32)

//go:noescape
func range64AVX2(src []uint64) (least, most uint64)

//go:noescape
func markSaturatedAVX2(flags []uint8, src []uint16, bit uint8)

//go:noescape
func lower16AVX2(values []uint16, from, gap uint16)

//go:noescape
func lower32AVX2(values []uint32, from, gap uint32)

//go:noescape
func add16AVX2(dst []uint32, src []uint16)

//go:noescape
func add32AVX2(dst []uint64, src []uint32)

//go:noescape
func sum16AVX2(src []uint16) uint64

//go:noescape
func sum32AVX2(src []uint32) uint64

//go:noescape
func deltaBlocks16AVX2(dst []byte, src []uint16) (size, done int)

//go:noescape
func deltas32AVX2(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint32) (least, most uint32)

//go:noescape
func deltas64AVX2(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint64) bool

//go:noescape
func packFrames16AVX2(dst []byte, src []uint16, base *uint16) int

//go:noescape
func unpackFrames16AVX2(dst []uint16, src []byte, base *uint16) int

//go:noescape
func pack16AVX2(dst []byte, src []uint16, base uint16, width int)

//go:noescape
func pack32AVX2(dst []byte, src []uint32, base uint32, width int)

//go:noescape
func unpack16AVX2(dst []uint16, src []byte, base uint16, width int)

//go:noescape
func unpack32AVX2(dst []uint32, src []byte, base uint32, width int)

// Prefetch asks for the first n bytes of b's spare capacity to be brought into the cache.
//
//go:noescape
func Prefetch(b []byte, n int)
