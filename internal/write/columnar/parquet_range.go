package columnar

import (
	"math"
	"math/bits"

	pq "github.com/apache/arrow/go/v15/parquet"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// rangeDictionary is a dictionary of every number from a chunk's least value to its greatest. An
// index is then a difference, which needs no hashing, and Polars reads it far faster than deltas.
// Each page has a width of its own, so a stretch of low counts takes few bits.
type rangeDictionary struct {
	simd.Bounds[uint16]
	values []uint16
	offset uint64        // to add to each of them
	size   int           // of an entry
	blocks []simd.Bounds[uint16] // pages and runs begin only between these
}

const (
	// pageCost is the bytes that a new page must save, for its header and its reader's time.
	pageCost = 64
	// maxGrowth is how many times larger than deltas a dictionary and its indices may be.
	maxGrowth = 2
)

func newRangeDictionary(values []uint16, offset uint64, size int, room *scratch) rangeDictionary {
	room.blocks = simd.AppendRanges(room.blocks[:0], values)
	all := simd.Bounds[uint16]{Least: math.MaxUint16}
	for _, b := range room.blocks {
		all = simd.Bounds[uint16]{Least: min(all.Least, b.Least), Most: max(all.Most, b.Most)}
	}
	return rangeDictionary{Bounds: all, values: values, offset: offset, size: size, blocks: room.blocks}
}

func (d *rangeDictionary) entries() int { return int(d.Most-d.Least) + 1 }

// width returns the bits of a block's greatest index. Some readers refuse none.
func (d *rangeDictionary) width(b simd.Bounds[uint16]) int { return bits.Len16((b.Most - d.Least) | 1) }

func isConstant(b simd.Bounds[uint16]) bool { return b.Least == b.Most }

// fits reports whether the chunk would be small enough, given about its size as deltas.
func (d *rangeDictionary) fits(deltaSize int) bool {
	widths := 0
	for _, b := range d.blocks {
		if !isConstant(b) {
			widths += d.width(b)
		}
	}
	return (d.entries()-1)*d.size+widths*min(simd.RangeBlock, len(d.values))/8 <= maxGrowth*deltaSize
}

// encode adds the dictionary and its pages to the chunk.
func (d *rangeDictionary) encode(c *chunk) {
	entries := simd.Resize(c.scratch.page, d.entries()*d.size)
	if first := d.offset + uint64(d.Least); d.size == 4 {
		countUp(simd.Cast[uint32](entries), uint32(first))
	} else {
		countUp(simd.Cast[uint64](entries), first)
	}
	c.addDictionary(d.entries(), entries)
	c.scratch.page = entries
	for blocks, values := d.blocks, d.values; len(blocks) > 0; {
		n, width := d.nextPage(blocks, c.valid.Nulls == 0)
		count := min(n*simd.RangeBlock, len(values))
		page := d.appendRuns(append(c.beginPage(count), byte(width)), blocks[:n], values[:count], width)
		c.addPage(pq.Encodings.RLEDict, count, page)
		blocks, values = blocks[n:], values[count:]
	}
}

func countUp[T uint32 | uint64](dst []T, first T) {
	for i := range dst {
		dst[i] = first + T(i)
	}
}

// nextPage returns how many blocks the next page takes, and its width. If it may be cut, it ends
// where the bits that are wasted on narrower blocks would pay for another.
func (d *rangeDictionary) nextPage(blocks []simd.Bounds[uint16], mayCut bool) (n, width int) {
	packed, wasted := 0, 0
	for ; n < len(blocks); n++ {
		own := d.width(blocks[n])
		wasted += max(0, own-width) * packed
		if !isConstant(blocks[n]) {
			wasted += max(0, width-own)
			packed++
		}
		if mayCut && wasted*simd.RangeBlock/8 > pageCost {
			break
		}
		width = max(width, own)
	}
	return n, width
}

// appendRuns appends the indices of some blocks in the RLE and bit-packed hybrid.
func (d *rangeDictionary) appendRuns(dst []byte, blocks []simd.Bounds[uint16], values []uint16, width int) []byte {
	for len(blocks) > 0 {
		n, first := 1, blocks[0]
		for n < len(blocks) && (blocks[n] == first || !isConstant(first) && !isConstant(blocks[n])) {
			n++
		}
		count := min(n*simd.RangeBlock, len(values))
		if isConstant(first) {
			dst = appendRepeats(dst, count, uint32(first.Least-d.Least), width)
		} else {
			dst = simd.AppendPacked(appendPackedRun(dst, count), values[:count], d.Least, width)
		}
		blocks, values = blocks[n:], values[count:]
	}
	return dst
}
