package simd

import (
	"encoding/binary"
	"unsafe"
)

var le = binary.LittleEndian

// Several portable kernels treat a word as four 16-bit lanes.
const (
	laneOnes    = 0x0001_0001_0001_0001
	laneTopBits = 0x8000_8000_8000_8000
)

func joinGo(dst []uint32, low, high []uint16) {
	low, high = low[:len(dst)], high[:len(dst)]
	for i := range dst {
		dst[i] = uint32(low[i]) | uint32(high[i])<<16
	}
}

func widenGo(dst []uint16, src []uint8) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = uint16(v)
	}
}

// rangeGo keeps two chains of comparisons, so that neither waits for the other.
func rangeGo[T uint16 | uint32 | uint64](src []T) (least, most T) {
	last := uint64(src[len(src)-1])
	lo0, hi0, lo1, hi1 := last, last, last, last
	for i := 1; i < len(src); i += 2 {
		a, b := uint64(src[i-1]), uint64(src[i])
		lo0 = min(lo0, a)
		hi0 = max(hi0, a)
		lo1 = min(lo1, b)
		hi1 = max(hi1, b)
	}
	return T(min(lo0, lo1)), T(max(hi0, hi1))
}

// sortLanes returns the lesser and the greater of each lane. Lanes must be below 1<<15.
func sortLanes(a, b uint64) (lesser, greater uint64) {
	notLess := (a | laneTopBits - b) & laneTopBits
	swap := (a ^ b) & (notLess - notLess>>15)
	return a ^ swap, b ^ swap
}

// laneRange returns the least lane of lo and the greatest of hi.
func laneRange(lo, hi uint64) (least, most uint16) {
	return min(uint16(lo), uint16(lo>>16), uint16(lo>>32), uint16(lo>>48)),
		max(uint16(hi), uint16(hi>>16), uint16(hi>>32), uint16(hi>>48))
}

// range16Go needs at least 8 values. It compares four at once within a word, and falls back on rangeGo if any
// has its top bit set.
func range16Go(src []uint16) (least, most uint16) {
	raw := Cast[byte](src)
	a, b := le.Uint64(raw[len(raw)-16:]), le.Uint64(raw[len(raw)-8:])
	all := a | b
	lo, hi := sortLanes(a, b)
	for i := 0; i <= len(raw)-16; i += 16 {
		words := (*[16]byte)(raw[i : i+16])
		a, b = le.Uint64(words[:]), le.Uint64(words[8:])
		all |= a | b
		a, b = sortLanes(a, b)
		lo, _ = sortLanes(lo, a)
		_, hi = sortLanes(hi, b)
	}
	if all&laneTopBits != 0 {
		return rangeGo(src)
	}
	return laneRange(lo, hi)
}

// markSaturatedGo first looks, four values at once, for any with its top bit set.
func markSaturatedGo(flags []uint8, src []uint16, bit uint8) {
	var all uint64
	raw := Cast[byte](src)
	for ; len(raw) >= 32; raw = raw[32:] {
		all |= le.Uint64(raw) | le.Uint64(raw[8:]) | le.Uint64(raw[16:]) | le.Uint64(raw[24:])
	}
	first := 0
	if all&laneTopBits == 0 {
		first = roundToLanes(len(src))
	}
	for i := first; i < len(src); i++ {
		if src[i] == 0xFFFF {
			flags[i] |= bit
		}
	}
}

func lowerGo[T Count](values []T, from, gap T) {
	for i, v := range values {
		if v >= from {
			values[i] = v - gap
		}
	}
}

func addGo[Sum uint32 | uint64, T uint16 | uint32](dst []Sum, src []T) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] += Sum(v)
	}
}

func sumGo[T uint16 | uint32](src []T) (total uint64) {
	for ; len(src) >= 4; src = src[4:] {
		total += uint64(src[0]) + uint64(src[1]) + uint64(src[2]) + uint64(src[3])
	}
	for _, v := range src {
		total += uint64(v)
	}
	return total
}

// gatherGo fills dst with the 16-bit values that lie stride bytes apart in src.
func gatherGo(dst []uint16, src []byte, stride int) {
	_ = src[(len(dst)-1)*stride+1]
	base := unsafe.Pointer(unsafe.SliceData(src))
	at := func(offset int) uint16 { return le.Uint16((*[2]byte)(unsafe.Add(base, offset))[:]) }
	offset := 0
	for ; len(dst) >= 4; dst, offset = dst[4:], offset+4*stride {
		dst[0] = at(offset)
		dst[1] = at(offset + stride)
		dst[2] = at(offset + 2*stride)
		dst[3] = at(offset + 3*stride)
	}
	for i := range dst {
		dst[i] = at(offset + i*stride)
	}
}

// deltas16Go sets dst[i] to src[i+1] - src[i] + 0x8000, clamped to 16 bits, and returns their range.
func deltas16Go(dst *[deltaBlock]uint16, src *[deltaBlock + 1]uint16) (least, most uint16) {
	if least, most, ok := smallDeltas16(dst, src); ok {
		return least, most
	}
	lo, hi := int32(0xFFFF), int32(0)
	for i := range dst {
		d := int32(src[i+1]) - int32(src[i]) + 0x8000
		dst[i] = uint16(d)
		lo = min(lo, d)
		hi = max(hi, d)
	}
	return uint16(max(lo, 0)), uint16(min(hi, 0xFFFF))
}

// smallDeltas16 is deltas16Go, four values at once, for values below 1<<14. It reports whether they were.
func smallDeltas16(dst *[deltaBlock]uint16, src *[deltaBlock + 1]uint16) (least, most uint16, ok bool) {
	const quarter = laneTopBits >> 1
	in := (*[2*deltaBlock + 2]byte)(unsafe.Pointer(src))
	out := (*[2 * deltaBlock]byte)(unsafe.Pointer(dst))
	lo, hi, all := ^uint64(laneTopBits), uint64(0), uint64(src[0])
	for i := 0; i <= len(out)-16; i += 16 {
		a, b := le.Uint64(in[i+2:]), le.Uint64(in[i+10:])
		all |= a | b
		a, b = a+quarter-le.Uint64(in[i:]), b+quarter-le.Uint64(in[i+8:])
		le.PutUint64(out[i:], a+quarter)
		le.PutUint64(out[i+8:], b+quarter)
		a, b = sortLanes(a, b)
		lo, _ = sortLanes(lo, a)
		_, hi = sortLanes(hi, b)
	}
	least, most = laneRange(lo+quarter, hi+quarter)
	return least, most, all&(laneTopBits|quarter) == 0
}

// deltas32Go sets dst[i] to src[i+1] - src[i] + 1<<31, which wraps, and returns their range.
func deltas32Go(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint32) (least, most uint32) {
	least = 1<<32 - 1
	for i := range dst {
		d := src[i+1] - src[i] + 1<<31
		dst[i] = d
		least = min(least, d)
		most = max(most, d)
	}
	return least, most
}

// deltas64Go sets dst[i] to src[i+1] - src[i] + 1<<31, and reports whether all of them fit.
func deltas64Go(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint64) bool {
	var all uint64
	for i := range dst {
		d := src[i+1] - src[i] + 1<<31
		dst[i], all = uint32(d), all|d
	}
	return all>>32 == 0
}
