package simd

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// deltaBlock is the number of values in a block of Parquet's DELTA_BINARY_PACKED. Each block is one
// miniblock: on noisy counts, narrower miniblocks save no more than their width bytes cost.
const deltaBlock = 128

// Delta encodes a column as DELTA_BINARY_PACKED, a few values at a time. Values of 16 and 32 bits
// become Parquet's INT32, and values of 64 bits its INT64. The zero value is ready for use.
type Delta[T uint16 | uint32 | uint64] struct {
	count int
	first T
	// held[:waiting+1] is the last value that was encoded, and those that do not yet fill a block.
	held    [deltaBlock + 1]T
	waiting int
}

// Count returns the number of values so far.
func (d *Delta[T]) Count() int { return d.count }

// Append appends the blocks that src completes to dst.
func (d *Delta[T]) Append(dst []byte, src []T) []byte {
	if len(src) == 0 {
		return dst
	}
	taken := 1
	if d.count == 0 {
		d.first, d.held[0] = src[0], src[0]
	} else {
		taken = copy(d.held[1+d.waiting:], src)
		d.waiting += taken
		if d.waiting < deltaBlock {
			d.count += taken
			return dst
		}
		dst = appendBlocks(dst, d.held[:])
	}
	d.count += len(src)
	src = src[taken-1:] // begins with the last value encoded
	d.waiting = (len(src) - 1) % deltaBlock
	dst = appendBlocks(dst, src[:len(src)-d.waiting])
	copy(d.held[:], src[len(src)-d.waiting-1:])
	return dst
}

// Finish appends the last block to dst, and to header what must precede the first. It resets d.
func (d *Delta[T]) Finish(header, dst []byte) (newHeader, newDst []byte) {
	if d.waiting > 0 {
		step := d.held[d.waiting] - d.held[d.waiting-1] // padding that does not widen the block
		for i := d.waiting; i < deltaBlock; i++ {
			d.held[i+1] = d.held[i] + step
		}
		dst = appendBlocks(dst, d.held[:])
	}
	first := int64(d.first)
	if _, ok := any(d.first).(uint32); ok {
		first = int64(int32(d.first))
	}
	header = binary.AppendUvarint(header, deltaBlock)
	header = binary.AppendUvarint(header, 1)
	header = binary.AppendUvarint(header, uint64(d.count))
	d.count = 0
	d.waiting = 0
	d.first = 0
	return binary.AppendVarint(header, first), dst
}

// appendBlocks encodes src[1:], a whole number of blocks, which follow the value src[0].
func appendBlocks[T uint16 | uint32 | uint64](dst []byte, src []T) []byte {
	switch any(T(0)).(type) {
	case uint16:
		return appendBlocks16(dst, Cast[uint16](src))
	case uint32:
		return appendBlocks32(dst, Cast[uint32](src))
	}
	return appendBlocks64(dst, Cast[uint64](src))
}

// beginBlock appends a block's header, and returns dst with the block's size and the place for its bits.
func beginBlock(dst []byte, least int64, width int) (grown, packed []byte) {
	size := deltaBlock / 8 * width
	dst = slices.Grow(dst, binary.MaxVarintLen64+1+size+slack)
	dst = append(binary.AppendVarint(dst, least), byte(width))
	return dst[:len(dst)+size], dst[len(dst):cap(dst)]
}

func appendBlocks16(dst []byte, src []uint16) []byte {
	const worst = 4 + 2*deltaBlock // bytes in a block that the 16-bit kernel takes
	for len(src) > deltaBlock {
		dst = slices.Grow(dst, len(src)/deltaBlock*worst+slack)
		size, done := deltaBlocks16(dst[len(dst):cap(dst)], src)
		dst, src = dst[:len(dst)+size], src[done:]
		if len(src) > deltaBlock {
			var wide [deltaBlock + 1]uint32
			Add16(wide[:], src[:deltaBlock+1])
			dst, src = appendBlocks32(dst, wide[:]), src[deltaBlock:]
		}
	}
	return dst
}

// deltaBlocks16Go encodes blocks until src ends, or one has a jump that may need 17 bits.
// It returns the bytes written and the values encoded.
func deltaBlocks16Go(dst []byte, src []uint16) (size, done int) {
	var deltas [deltaBlock]uint16
	for ; len(src)-done > deltaBlock; done += deltaBlock {
		least, most := deltas16Go(&deltas, (*[deltaBlock + 1]uint16)(src[done:]))
		if least == 0 || most == 0xFFFF {
			break
		}
		width := bits.Len16(most - least)
		size += binary.PutVarint(dst[size:], int64(least)-0x8000)
		dst[size] = byte(width)
		pack16Go(dst[size+1:], deltas[:], least, width)
		size += 1 + deltaBlock/8*width
	}
	return size, done
}

func appendBlocks32(dst []byte, src []uint32) []byte {
	var deltas [deltaBlock]uint32
	var packed []byte
	for ; len(src) > deltaBlock; src = src[deltaBlock:] {
		least, most := deltas32(&deltas, (*[deltaBlock + 1]uint32)(src))
		width := width32(most - least)
		dst, packed = beginBlock(dst, int64(least)-1<<31, width)
		pack32(packed, deltas[:], least, width)
	}
	return dst
}

// appendBlocks64 leaves blocks of small steps, such as timestamps make, to the 32-bit kernels.
func appendBlocks64(dst []byte, src []uint64) []byte {
	var deltas [deltaBlock]uint32
	var packed []byte
	for ; len(src) > deltaBlock; src = src[deltaBlock:] {
		block := (*[deltaBlock + 1]uint64)(src)
		if !deltas64(&deltas, block) {
			dst = appendWideBlock(dst, block)
			continue
		}
		least, most := range32(deltas[:])
		width := width32(most - least)
		dst, packed = beginBlock(dst, int64(least)-1<<31, width)
		pack32(packed, deltas[:], least, width)
	}
	return dst
}

func appendWideBlock(dst []byte, src *[deltaBlock + 1]uint64) []byte {
	var deltas [deltaBlock]int64
	for i := range deltas {
		deltas[i] = int64(src[i+1] - src[i])
	}
	least := slices.Min(deltas[:])
	width := bits.Len64(uint64(slices.Max(deltas[:]) - least))
	dst, packed := beginBlock(dst, least, width)
	var word uint64
	used := 0
	for _, d := range deltas {
		v := uint64(d - least)
		word |= v << used
		used += width
		if used >= 64 {
			le.PutUint64(packed, word)
			used -= 64
			packed, word = packed[8:], v>>(width-used)
		}
	}
	return dst
}
