package simd

import (
	"encoding/binary"
	"unsafe"
)

var le = binary.LittleEndian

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
		lo0, hi0, lo1, hi1 = min(lo0, a), max(hi0, a), min(lo1, b), max(hi1, b)
	}
	return T(min(lo0, lo1)), T(max(hi0, hi1))
}

// markSaturatedGo tests four values at once: the complement of a saturated one is a zero lane.
func markSaturatedGo(flags []uint8, src []uint16, bit uint8) {
	const ones, tops = 0x0001_0001_0001_0001, 0x8000_8000_8000_8000
	raw := Cast[byte](src)
	for i := 0; i < len(src); i += 4 {
		if i+4 <= len(src) {
			if x := le.Uint64(raw[2*i : 2*i+8]); (^x-ones)&x&tops == 0 {
				continue
			}
		}
		for j := i; j < min(i+4, len(src)); j++ {
			if src[j] == 0xFFFF {
				flags[j] |= bit
			}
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
		dst[0], dst[1], dst[2], dst[3] = at(offset), at(offset+stride), at(offset+2*stride), at(offset+3*stride)
	}
	for i := range dst {
		dst[i] = at(offset + i*stride)
	}
}

// deltas16Go sets dst[i] to src[i+1] - src[i] + 0x8000, clamped to 16 bits, and returns their range.
func deltas16Go(dst *[deltaBlock]uint16, src *[deltaBlock + 1]uint16) (least, most uint16) {
	lo, hi := int32(0xFFFF), int32(0)
	for i := range dst {
		d := int32(src[i+1]) - int32(src[i]) + 0x8000
		dst[i], lo, hi = uint16(d), min(lo, d), max(hi, d)
	}
	return uint16(max(lo, 0)), uint16(min(hi, 0xFFFF))
}

// deltas32Go sets dst[i] to src[i+1] - src[i] + 1<<31, which wraps, and returns their range.
func deltas32Go(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint32) (least, most uint32) {
	least = 1<<32 - 1
	for i := range dst {
		d := src[i+1] - src[i] + 1<<31
		dst[i], least, most = d, min(least, d), max(most, d)
	}
	return least, most
}

// The packers write src[i] - base in width bits each, lowest bit first, and the unpackers undo
// that. They work on eight values at a time, and may touch up to slack bytes past the packed ones.
const slack = 64

// pack16Go squeezes the four lanes of a word together, in two steps.
func pack16Go(dst []byte, src []uint16, base uint16, width int) {
	w, bases := uint(width), uint64(base)*0x0001_0001_0001_0001
	squeeze := func(x uint64) uint64 {
		x = x&0x0000_FFFF_0000_FFFF | x&0xFFFF_0000_FFFF_0000>>((16-w)&63)
		return x&0xFFFF_FFFF | x>>32<<(2*w&63)
	}
	for raw, at := Cast[byte](src), 0; len(raw) >= 16; raw, at = raw[16:], at+width {
		a, b := squeeze(le.Uint64(raw)-bases), squeeze(le.Uint64(raw[8:])-bases)
		out := dst[at : at+16]
		le.PutUint64(out, a|b<<(4*w))
		le.PutUint64(out[8:], b>>(64-4*w))
	}
}

func unpack16Go(dst []uint16, src []byte, base uint16, width int) {
	const tops = 0x8000_8000_8000_8000
	w, bases := uint(width), uint64(base)*0x0001_0001_0001_0001
	pair, single := uint64(1)<<(2*w)-1, (uint64(1)<<w-1)*0x1_0000_0001
	spread := func(x uint64) uint64 {
		x = x&pair | x>>(2*w&63)&pair<<32
		x = x&single | x>>(w&63)&single<<16
		return (x&^tops + bases&^tops) ^ (x^bases)&tops // no carry leaves its lane
	}
	for raw, at := Cast[byte](dst), 0; len(raw) >= 16; raw, at = raw[16:], at+width {
		in := src[at : at+16]
		a, b := le.Uint64(in), le.Uint64(in[8:])
		le.PutUint64(raw, spread(a))
		le.PutUint64(raw[8:], spread(a>>(4*w)|b<<(64-4*w)))
	}
}

func pack32Go(dst []byte, src []uint32, base uint32, width int) {
	var word uint64
	var used uint
	for _, v := range src {
		word |= uint64(v-base) << (used & 63)
		if used += uint(width); used >= 32 {
			le.PutUint32(dst, uint32(word))
			dst, word, used = dst[4:], word>>32, used-32
		}
	}
	le.PutUint32(dst, uint32(word))
}

func unpack32Go(dst []uint32, src []byte, base uint32, width int) {
	mask := uint32(uint64(1)<<width - 1)
	for i := range dst {
		bit := uint(i * width)
		dst[i] = base + uint32(le.Uint64(src[bit/8:])>>(bit%8))&mask
	}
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
