// Package simd holds the loops that touch every counter value: transposing samples into columns, finding
// ranges, summing, bit packing, checksumming, and dividing samples among the kernels that ran in them.
//
// In this package a kernel is such an inner loop on the CPU, and not a GPU kernel. Each has a portable version,
// whose name ends in Go. On amd64 it also has a version in assembly for AVX2, AVX-512 or both, which
// kernels_amd64.go chooses at run time. All versions give the same bytes.
//
// The assembly checks no sizes. The exported functions do that before they call it, and handle the values that
// do not fill a vector. To use only the portable kernels, build with -tags purego, or run with
// GODEBUG=cpu.avx2=off.
package simd

import "slices"

// lanes is the number of values that a kernel takes at a time. Most need a length that is a multiple of it.
const lanes = 16

// roundToLanes rounds n down to a multiple of lanes.
func roundToLanes(n int) int { return n &^ (lanes - 1) }

// Join sets dst[i] to the 32-bit value whose halves are low[i] and high[i].
func Join(dst []uint32, low, high []uint16) {
	low, high = low[:len(dst)], high[:len(dst)]
	n := roundToLanes(len(dst))
	if n > 0 {
		join(dst[:n], low, high)
	}
	joinGo(dst[n:], low[n:], high[n:])
}

// Range16 returns the least and greatest of src, which must not be empty.
func Range16(src []uint16) (least, most uint16) {
	if len(src) < lanes {
		return rangeGo(src)
	}
	return range16(src)
}

// Range32 is Range16 for 32-bit values.
func Range32(src []uint32) (least, most uint32) {
	if len(src) < lanes {
		return rangeGo(src)
	}
	return range32(src)
}

// RangeBlock is how many values AppendRanges measures together.
const RangeBlock = 128

// Bounds is the least and greatest of some values.
type Bounds struct{ Least, Most uint32 }

// AppendRanges appends the bounds of each block of RangeBlock values in src. The last block may be shorter.
func AppendRanges[T Count](dst []Bounds, src []T) []Bounds {
	n := len(src) / RangeBlock
	dst = slices.Grow(dst, n+1)[:len(dst)+n]
	switch blocks := dst[len(dst)-n:]; {
	case n == 0:
	case isNarrow[T]():
		ranges16(blocks, Cast[uint16](src))
	default:
		ranges32(blocks, Cast[uint32](src))
	}
	if rest := src[n*RangeBlock:]; len(rest) > 0 {
		dst = append(dst, boundsOf(rest))
	}
	return dst
}

func boundsOf[T Count](src []T) Bounds {
	least, most := Range(src, 0)
	return Bounds{uint32(least), uint32(most)}
}

func rangesGo[T Count](dst []Bounds, src []T) {
	for i := range dst {
		dst[i] = boundsOf(src[i*RangeBlock:][:RangeBlock])
	}
}

// MarkSaturated sets bit in flags[i] wherever src[i] is all ones.
func MarkSaturated(flags []uint8, src []uint16, bit uint8) {
	flags = flags[:len(src)]
	n := roundToLanes(len(src))
	if n > 0 {
		markSaturated(flags, src[:n], bit)
	}
	markSaturatedGo(flags[n:], src[n:], bit)
}

// Lower subtracts gap from each value that is at least from. The result may wrap.
func Lower[T Count](values []T, from, gap T) {
	n := roundToLanes(len(values))
	switch {
	case n == 0:
	case isNarrow[T]():
		lower16(Cast[uint16](values[:n]), uint16(from), uint16(gap))
	default:
		lower32(Cast[uint32](values[:n]), uint32(from), uint32(gap))
	}
	lowerGo(values[n:], from, gap)
}

// Add16 adds src[i] to dst[i].
func Add16(dst []uint32, src []uint16) {
	dst = dst[:len(src)]
	n := roundToLanes(len(src))
	if n > 0 {
		add16(dst, src[:n])
	}
	addGo(dst[n:], src[n:])
}

// Add32 adds src[i] to dst[i].
func Add32(dst []uint64, src []uint32) {
	dst = dst[:len(src)]
	n := roundToLanes(len(src))
	if n > 0 {
		add32(dst, src[:n])
	}
	addGo(dst[n:], src[n:])
}

// Sum16 returns the total of src.
func Sum16(src []uint16) (total uint64) {
	n := roundToLanes(len(src))
	if n > 0 {
		total = sum16(src[:n])
	}
	return total + sumGo(src[n:])
}

// Sum32 returns the total of src.
func Sum32(src []uint32) (total uint64) {
	n := roundToLanes(len(src))
	if n > 0 {
		total = sum32(src[:n])
	}
	return total + sumGo(src[n:])
}

// Fill sets every element of dst to v.
func Fill[T any](dst []T, v T) {
	if len(dst) == 0 {
		return
	}
	dst[0] = v
	for n := 1; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// Widen sets dst[i] to src[i].
func Widen(dst []uint16, src []uint8) {
	dst = dst[:len(src)]
	n := roundToLanes(len(src))
	if n > 0 {
		widen(dst, src[:n])
	}
	widenGo(dst[n:], src[n:])
}

// Range returns the least and greatest of src[i] ^ sign, where sign is 0 or the top bit: flipping
// that makes signed values order as unsigned ones do. src must not be empty.
func Range[T uint16 | uint32 | uint64](src []T, sign T) (least, most T) {
	switch any(sign).(type) {
	case uint16:
		lo, hi := Range16(Cast[uint16](src))
		least, most = T(lo), T(hi)
	case uint32:
		lo, hi := Range32(Cast[uint32](src))
		least, most = T(lo), T(hi)
	default:
		if len(src) < lanes {
			least, most = rangeGo(src)
			break
		}
		lo, hi := range64(Cast[uint64](src))
		least, most = T(lo), T(hi)
	}
	if (least^most)&sign == 0 { // all have the same sign, so their order stays
		return least ^ sign, most ^ sign
	}
	least, most = ^T(0), 0
	for _, v := range src {
		least, most = min(least, v^sign), max(most, v^sign)
	}
	return least, most
}
