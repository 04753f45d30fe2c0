package simd

import (
	"math/bits"
	"slices"
	"unsafe"
)

// A packed column is a series of frames of frameSize values; the last may be shorter. A frame is
//
//	one byte   the width in bits, plus sameBase if the base is that of the frame before (at first 0)
//	the base   2 or 4 bytes, unless sameBase
//	the values each less the base, in width bits, lowest bit first, padded to a multiple of 8 values
const (
	frameSize = 64
	sameBase  = 0x80
)

// FramePadding is how many bytes must follow the last packed column, for the unpackers to read.
const FramePadding = slack

// Width returns the number of bits in which values from 0 to span are packed. Above 16 it is even, so that four
// values end on a byte boundary.
func Width(span uint32) int {
	width := bits.Len32(span)
	if width > 16 {
		width += width & 1
	}
	return width
}

// packedSize returns the bytes that n values of a width take.
func packedSize(n, width int) int { return (n + 7) / 8 * width }

// AppendPacked subtracts base from each value of src and appends the results in width bits each, lowest bit
// first, padded to a multiple of 8 values. Every result must fit the width, which must be one that Width gives
// for a T. A 16-bit value must not be below base.
func AppendPacked[T Count](dst []byte, src []T, base T, width int) []byte {
	n, size := roundToLanes(len(src)), packedSize(len(src), width)
	dst = slices.Grow(dst, size+slack)
	out := dst[len(dst):cap(dst)]
	if n > 0 && width > 0 {
		pack(out, src[:n], base, width)
	}
	if n < len(src) {
		var last [lanes]T
		for i := range last {
			last[i] = base
		}
		copy(last[:], src[n:])
		pack(out[packedSize(n, width):], last[:], base, width)
	}
	return dst[:len(dst)+size]
}

func pack[T Count](dst []byte, src []T, base T, width int) {
	if isNarrow[T]() {
		pack16(dst, Cast[uint16](src), uint16(base), width)
	} else {
		pack32(dst, Cast[uint32](src), uint32(base), width)
	}
}

// ReadPacked reverses AppendPacked into dst, which must not be empty, and returns the rest of src. It needs the
// same padding after dst and src as ReadFrames.
func ReadPacked[T Count](dst []T, src []byte, base T, width int) (rest []byte) {
	room, size := dst[:roundToLanes(len(dst)+lanes-1)], packedSize(len(dst), width)
	if isNarrow[T]() {
		unpack16(Cast[uint16](room), src[:size+slack], uint16(base), width)
	} else {
		unpack32(Cast[uint32](room), src[:size+slack], uint32(base), width)
	}
	return src[size:]
}

// Count is the type of a counter's values.
type Count interface{ uint16 | uint32 }

// isNarrow reports whether T has 16 bits.
func isNarrow[T Count]() bool { return unsafe.Sizeof(T(0)) == 2 }

// AppendFrames appends src to dst as a packed column.
func AppendFrames[T Count](dst []byte, src []T) []byte {
	size := int(unsafe.Sizeof(T(0)))
	dst = slices.Grow(dst, (len(src)/frameSize+1)*(1+size+frameSize*size)+slack)
	out := dst[len(dst):cap(dst)]
	if isNarrow[T]() {
		return dst[:len(dst)+packColumn16(out, Cast[uint16](src))]
	}
	return dst[:len(dst)+packColumn32(out, Cast[uint32](src))]
}

// ReadFrames fills dst from the packed column that src begins with, and returns the rest of src.
// It may write to dst's capacity up to the next multiple of 16 values, which must exist.
// It reports false if the column is malformed or FramePadding bytes do not follow it.
func ReadFrames[T Count](dst []T, src []byte) (rest []byte, ok bool) {
	size, room := 0, dst[:roundToLanes(len(dst)+lanes-1)]
	switch {
	case len(dst) == 0:
	case isNarrow[T]():
		size = unpackColumn16(Cast[uint16](room)[:len(dst)], src)
	default:
		size = unpackColumn32(Cast[uint32](room)[:len(dst)], src)
	}
	return src[max(size, 0):], size >= 0
}

// fullFrame returns the first frame of src. A short one is filled up, in spare, with its last value.
func fullFrame[T any](src []T, spare *[frameSize]T) []T {
	if len(src) >= frameSize {
		return src[:frameSize]
	}
	Fill(spare[copy(spare[:], src):], src[len(src)-1])
	return spare[:]
}

// packColumn16Go writes src to out as a packed column, and returns its size in bytes.
func packColumn16Go(out []byte, src []uint16) (at int) {
	var base uint16
	full := len(src) &^ (frameSize - 1)
	if full > 0 {
		at += packFrames16(out[at:], src[:full], &base)
	}
	if n := len(src) - full; n > 0 {
		var spare [frameSize]uint16
		size := packFrames16(out[at:], fullFrame(src[full:], &spare), &base)
		width := int(out[at] &^ sameBase)
		at += size - packedSize(frameSize, width) + packedSize(n, width)
	}
	return at
}

// packFrames16Go packs whole frames that follow one with the given base, and returns their size.
func packFrames16Go(dst []byte, src []uint16, base *uint16) (size int) {
	for ; len(src) > 0; src = src[frameSize:] {
		least, most := range16Go(src[:frameSize])
		width := bits.Len16(most - least)
		dst[size] = byte(width) | sameBase
		if least != *base {
			dst[size], *base = byte(width), least
			le.PutUint16(dst[size+1:], least)
			size += 2
		}
		pack16Go(dst[size+1:], src[:frameSize], least, width)
		size += 1 + packedSize(frameSize, width)
	}
	return size
}

func packColumn32Go(out []byte, src []uint32) (at int) {
	var spare [frameSize]uint32
	var base uint32
	for i := 0; i < len(src); i += frameSize {
		frame := fullFrame(src[i:], &spare)
		least, most := range32(frame)
		width := Width(most - least)
		out[at] = byte(width) | sameBase
		if least != base {
			out[at], base = byte(width), least
			le.PutUint32(out[at+1:], base)
			at += 4
		}
		pack32(out[at+1:], frame, base, width)
		at += 1 + packedSize(min(frameSize, len(src)-i), width)
	}
	return at
}

// unpackColumn16Go fills dst from a packed column. It returns the column's size in bytes, or -1 if it is
// malformed.
func unpackColumn16Go(dst []uint16, src []byte) (size int) {
	var base uint16
	full := len(dst) &^ (frameSize - 1)
	if full > 0 {
		size = unpackFrames16(dst[:full], src, &base)
	}
	if size < 0 {
		return -1
	}
	last := unpackFrames16Go(dst[full:], src[size:], &base)
	if last < 0 {
		return -1
	}
	return size + last
}

// unpackFrames16Go undoes packFrames16Go, and also takes a short last frame. It returns -1 for bad frames.
func unpackFrames16Go(dst []uint16, src []byte, base *uint16) (size int) {
	for i := 0; i < len(dst); i += frameSize {
		if len(src) < size+slack {
			return -1
		}
		n, width, at := min(frameSize, len(dst)-i), int(src[size]&^sameBase), size+1
		if src[size]&sameBase == 0 {
			*base, at = le.Uint16(src[at:]), at+2
		}
		size = at + packedSize(n, width)
		if width > 16 || len(src) < size+slack {
			return -1
		}
		unpack16Go(dst[i:i+roundToLanes(n+lanes-1)], src[at:], *base, width)
	}
	return size
}

func unpackColumn32Go(dst []uint32, src []byte) (size int) {
	var base uint32
	for i := 0; i < len(dst); i += frameSize {
		if len(src) < size+slack {
			return -1
		}
		n, width, at := min(frameSize, len(dst)-i), int(src[size]&^sameBase), size+1
		if src[size]&sameBase == 0 {
			base, at = le.Uint32(src[at:]), at+4
		}
		size = at + packedSize(n, width)
		if width > 32 || width > 16 && width%2 != 0 || len(src) < size+slack {
			return -1
		}
		unpack32(dst[i:i+roundToLanes(n+lanes-1)], src[at:], base, width)
	}
	return size
}
