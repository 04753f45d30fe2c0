//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// These are variables so that tests can compare the versions of each kernel.
var (
	useAVX2   = cpu.X86.HasAVX2
	useAVX512 = useAVX2 && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI && cpu.X86.HasBMI2
)

func join(dst []uint32, low, high []uint16) {
	if useAVX2 {
		joinAVX2(dst, low, high)
	} else {
		joinGo(dst, low, high)
	}
}

func widen(dst []uint16, src []uint8) {
	if useAVX2 {
		widenAVX2(dst, src)
	} else {
		widenGo(dst, src)
	}
}

func range16(src []uint16) (least, most uint16) {
	if useAVX2 {
		return range16AVX2(src)
	}
	return range16Go(src)
}

func ranges16(dst []Bounds, src []uint16) {
	if useAVX512 {
		ranges16AVX512(dst, src)
	} else {
		rangesGo(dst, src)
	}
}

func ranges32(dst []Bounds, src []uint32) {
	if useAVX512 {
		ranges32AVX512(dst, src)
	} else {
		rangesGo(dst, src)
	}
}

func range32(src []uint32) (least, most uint32) {
	if useAVX2 {
		return range32AVX2(src)
	}
	return rangeGo(src)
}

func range64(src []uint64) (least, most uint64) {
	if useAVX2 {
		return range64AVX2(src)
	}
	return rangeGo(src)
}

func markSaturated(flags []uint8, src []uint16, bit uint8) {
	if useAVX2 {
		markSaturatedAVX2(flags, src, bit)
	} else {
		markSaturatedGo(flags, src, bit)
	}
}

func lower16(values []uint16, from, gap uint16) {
	if useAVX2 {
		lower16AVX2(values, from, gap)
	} else {
		lowerGo(values, from, gap)
	}
}

func lower32(values []uint32, from, gap uint32) {
	if useAVX2 {
		lower32AVX2(values, from, gap)
	} else {
		lowerGo(values, from, gap)
	}
}

func add16(dst []uint32, src []uint16) {
	if useAVX2 {
		add16AVX2(dst, src)
	} else {
		addGo(dst, src)
	}
}

func add32(dst []uint64, src []uint32) {
	if useAVX2 {
		add32AVX2(dst, src)
	} else {
		addGo(dst, src)
	}
}

func sum16(src []uint16) uint64 {
	if useAVX2 {
		return sum16AVX2(src)
	}
	return sumGo(src)
}

func sum32(src []uint32) uint64 {
	if useAVX2 {
		return sum32AVX2(src)
	}
	return sumGo(src)
}

func deltaBlocks16(dst []byte, src []uint16) (size, done int) {
	if useAVX2 {
		return deltaBlocks16AVX2(dst, src)
	}
	return deltaBlocks16Go(dst, src)
}

func deltas32(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint32) (least, most uint32) {
	if useAVX2 {
		return deltas32AVX2(dst, src)
	}
	return deltas32Go(dst, src)
}

func deltas64(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint64) bool {
	if useAVX2 {
		return deltas64AVX2(dst, src)
	}
	return deltas64Go(dst, src)
}

func packFrames16(dst []byte, src []uint16, base *uint16) int {
	if useAVX2 {
		return packFrames16AVX2(dst, src, base)
	}
	return packFrames16Go(dst, src, base)
}

func unpackFrames16(dst []uint16, src []byte, base *uint16) int {
	if useAVX2 {
		return unpackFrames16AVX2(dst, src, base)
	}
	return unpackFrames16Go(dst, src, base)
}

func pack16(dst []byte, src []uint16, base uint16, width int) {
	switch {
	case useAVX512:
		pack16AVX512(dst, src, base, width)
	case useAVX2:
		pack16AVX2(dst, src, base, width)
	default:
		pack16Go(dst, src, base, width)
	}
}

func packColumn16(dst []byte, src []uint16) int {
	if useAVX512 {
		return packColumn16AVX512(dst, src)
	}
	return packColumn16Go(dst, src)
}

func unpackColumn16(dst []uint16, src []byte) int {
	if useAVX512 {
		return unpackColumn16AVX512(dst, src)
	}
	return unpackColumn16Go(dst, src)
}

func pack32(dst []byte, src []uint32, base uint32, width int) {
	switch {
	case useAVX512:
		pack32AVX512(dst, src, base, width)
	case useAVX2:
		pack32AVX2(dst, src, base, width)
	default:
		pack32Go(dst, src, base, width)
	}
}

func packColumn32(dst []byte, src []uint32) int {
	if useAVX512 {
		return packColumn32AVX512(dst, src)
	}
	return packColumn32Go(dst, src)
}

func unpackColumn32(dst []uint32, src []byte) int {
	if useAVX512 {
		return unpackColumn32AVX512(dst, src)
	}
	return unpackColumn32Go(dst, src)
}

func unpack16(dst []uint16, src []byte, base uint16, width int) {
	switch {
	case useAVX512:
		unpack16AVX512(dst, src, base, width)
	case useAVX2:
		unpack16AVX2(dst, src, base, width)
	default:
		unpack16Go(dst, src, base, width)
	}
}

func unpack32(dst []uint32, src []byte, base uint32, width int) {
	switch {
	case useAVX512:
		unpack32AVX512(dst, src, base, width)
	case useAVX2:
		unpack32AVX2(dst, src, base, width)
	default:
		unpack32Go(dst, src, base, width)
	}
}
