package simd

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// deltaBlock is the number of values in a block of Parquet's DELTA_BINARY_PACKED. A block is written as two
// miniblocks, because cuDF reads no longer ones. Both have the same width, since separate widths save little on
// noisy counts.
const deltaBlock = 128

// maxDeltaWidth is the widest difference, in bits, that fastparquet reads correctly.
const maxDeltaWidth = 28

// Delta encodes a column as DELTA_BINARY_PACKED, a few values at a time. Values of 16 and 32 bits
// become Parquet's INT32, and values of 64 bits its INT64. The zero value is ready for use.
type Delta[T uint16 | uint32 | uint64] struct {
	count int
	first T
	// held[0] is the last value that was encoded. After it come the waiting values, which do not yet fill a
	// block.
	held    [deltaBlock + 1]T
	waiting int
	// widest is the greatest width of any block so far, in bits.
	widest int
}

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
		dst = d.appendBlocks(dst, d.held[:])
	}
	d.count += len(src)
	src = src[taken-1:] // begins with the last value encoded
	d.waiting = (len(src) - 1) % deltaBlock
	dst = d.appendBlocks(dst, src[:len(src)-d.waiting])
	copy(d.held[:], src[len(src)-d.waiting-1:])
	return dst
}

// Finish appends the last block to dst. It reports false if a difference is too wide for some Parquet readers.
// The caller must then recover the values with Read, and use another encoding.
func (d *Delta[T]) Finish(dst []byte) (_ []byte, ok bool) {
	if d.waiting > 0 {
		step := d.held[d.waiting] - d.held[d.waiting-1] // padding that does not widen the block
		for i := d.waiting; i < deltaBlock; i++ {
			d.held[i+1] = d.held[i] + step
		}
		start := len(dst)
		dst = d.appendBlocks(dst, d.held[:])
		if d.waiting <= deltaBlock/2 { // an unused miniblock has no bytes
			_, size := binary.Varint(dst[start:])
			dst = dst[:len(dst)-packedSize(deltaBlock/2, int(dst[start+size]))]
		}
	}
	return dst, d.widest <= maxDeltaWidth
}

// AppendHeader appends what must precede the first block.
func (d *Delta[T]) AppendHeader(dst []byte) []byte {
	first := int64(d.first)
	if _, ok := any(d.first).(uint32); ok {
		first = int64(int32(d.first))
	}
	dst = binary.AppendUvarint(dst, deltaBlock)
	dst = binary.AppendUvarint(dst, 2)
	dst = binary.AppendUvarint(dst, uint64(d.count))
	return binary.AppendVarint(dst, first)
}

// Read decodes the finished blocks, which must be followed by FramePadding bytes. The length of dst must be the
// number of values that were appended.
func (d *Delta[T]) Read(dst []T, blocks []byte) {
	var steps [deltaBlock]uint32
	value := d.first
	dst[0] = value
	for part := range slices.Chunk(dst[1:], deltaBlock) {
		least, size := binary.Varint(blocks)
		width, packed := int(blocks[size]), blocks[size+2:]
		blocks = packed[min(packedSize(deltaBlock, width), len(packed)):]
		if width == wideWidth {
			for i := range part {
				value += T(le.Uint64(packed[8*i:]))
				part[i] = value
			}
			continue
		}
		unpack32(steps[:roundToLanes(len(part)+lanes-1)], packed, 0, width)
		for i, step := range steps[:len(part)] {
			value += T(least) + T(step)
			part[i] = value
		}
	}
}

// appendBlocks encodes src[1:], a whole number of blocks, which follow the value src[0].
func (d *Delta[T]) appendBlocks(dst []byte, src []T) []byte {
	switch any(T(0)).(type) {
	case uint16:
		return appendBlocks16(dst, Cast[uint16](src))
	case uint32:
		return appendBlocks32(dst, Cast[uint32](src), &d.widest)
	}
	return appendBlocks64(dst, Cast[uint64](src), &d.widest)
}

// appendBlock encodes one block of differences, whose top bits are flipped so that they order as unsigned
// numbers. least and most are their range.
func appendBlock(dst []byte, deltas *[deltaBlock]uint32, least, most uint32, widest *int) []byte {
	width := Width(most - least)
	*widest = max(*widest, width)
	size := packedSize(deltaBlock, width)
	dst = slices.Grow(dst, binary.MaxVarintLen64+2+size+slack)
	dst = append(binary.AppendVarint(dst, int64(least)-1<<31), byte(width), byte(width))
	pack32(dst[len(dst):cap(dst)], deltas[:], least, width)
	return dst[:len(dst)+size]
}

func appendBlocks16(dst []byte, src []uint16) []byte {
	const worst = 5 + 2*deltaBlock // the most bytes that the 16-bit kernel writes for a block
	for len(src) > deltaBlock {
		dst = slices.Grow(dst, len(src)/deltaBlock*worst+slack)
		size, done := deltaBlocks16(dst[len(dst):cap(dst)], src)
		dst, src = dst[:len(dst)+size], src[done:]
		if len(src) > deltaBlock {
			var wide [deltaBlock + 1]uint32
			Add16(wide[:], src[:deltaBlock+1])
			dst = appendBlocks32(dst, wide[:], new(int)) // 17 bits are within maxDeltaWidth
			src = src[deltaBlock:]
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
		dst[size], dst[size+1] = byte(width), byte(width)
		pack16Go(dst[size+2:], deltas[:], least, width)
		size += 2 + deltaBlock/8*width
	}
	return size, done
}

func appendBlocks32(dst []byte, src []uint32, widest *int) []byte {
	var deltas [deltaBlock]uint32
	for ; len(src) > deltaBlock; src = src[deltaBlock:] {
		least, most := deltas32(&deltas, (*[deltaBlock + 1]uint32)(src))
		dst = appendBlock(dst, &deltas, least, most, widest)
	}
	return dst
}

// wideWidth is the width of a block in which some difference needs more than 32 bits.
const wideWidth = 64

// appendBlocks64 leaves blocks of small steps, such as timestamps make, to the 32-bit kernels.
func appendBlocks64(dst []byte, src []uint64, widest *int) []byte {
	var deltas [deltaBlock]uint32
	for ; len(src) > deltaBlock; src = src[deltaBlock:] {
		if deltas64(&deltas, (*[deltaBlock + 1]uint64)(src)) {
			least, most := range32(deltas[:])
			dst = appendBlock(dst, &deltas, least, most, widest)
			continue
		}
		*widest = wideWidth
		dst = append(dst, 0, wideWidth, wideWidth)
		for i := range deltaBlock {
			dst = le.AppendUint64(dst, src[i+1]-src[i])
		}
	}
	return dst
}
