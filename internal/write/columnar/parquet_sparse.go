package columnar

import (
	"math/bits"

	pq "github.com/apache/arrow/go/v15/parquet"

	"github.com/rocspm/rocspm/internal/base/simd"
)

const (
	// A sparseDictionary has at most mostSparse entries. It is tried only where the ranges of the values hold
	// leastSparseRange numbers, since a rangeDictionary of fewer wastes little.
	mostSparse, leastSparseRange = 2048, 2048
	// probed is how many values tell whether a chunk is sparse.
	probed = 512
)

// sparseDictionary has only the values that occur, for a counter that moves in large steps or often stands still, as
// real ones do. It takes a hash of each value, so it is for the chunks that ranges and deltas suit badly.
type sparseDictionary struct {
	// slots is a hash table of one more than the positions in entries.
	slots            []uint16
	entries, indices []uint32
	encoded          []byte
}

// reset makes room for so many entries.
func (d *sparseDictionary) reset(entries int) {
	d.slots, d.entries = simd.Resize(d.slots, 1<<bits.Len(uint(2*entries-1))), d.entries[:0]
	clear(d.slots)
}

// position returns that of a value among the entries, to which it is added if it is new.
func (d *sparseDictionary) position(value uint32) uint32 {
	const goldenRatio = 0x9E3779B1
	mask := uint32(len(d.slots) - 1)
	for at := value * goldenRatio >> 16 & mask; ; at = (at + 1) & mask {
		if d.slots[at] == 0 {
			d.entries = append(d.entries, value)
			d.slots[at] = uint16(len(d.entries))
		}
		if position := uint32(d.slots[at] - 1); d.entries[position] == value {
			return position
		}
	}
}

// looksSparse reports whether a few of the values repeat far more often than they would if they took all the numbers
// of their ranges. It passes over those that only repeat the one before.
func looksSparse[T simd.Count](d *sparseDictionary, values []T, inRanges int) bool {
	const leastStride, margin = 32, 8
	if inRanges < leastSparseRange {
		return false
	}
	d.reset(2 * probed)
	taken, stride := 0, max(len(values)/probed, leastStride)|1
	for i := 1; i < len(values); i += stride {
		if values[i] != values[i-1] {
			d.position(uint32(values[i]))
			taken++
		}
	}
	byChance := taken * taken / (2 * inRanges)
	return taken-len(d.entries) > margin*(byChance+1) || taken < len(values)/stride/margin
}

// addSparseDictionary adds offset + values[i] to the chunk, with entries of size bytes, if that takes under room bytes.
func addSparseDictionary[T simd.Count](c *chunk, values []T, offset uint64, size, room int) bool {
	d := &c.scratch.sparse
	d.reset(mostSparse)
	d.indices = simd.Resize(d.indices, len(values))
	for i, value := range values {
		if d.indices[i] = d.position(uint32(value)); len(d.entries) == mostSparse {
			return false
		}
	}
	width := max(1, bits.Len(uint(len(d.entries)-1)))
	if d.encoded = appendIndices(d.encoded[:0], d.indices, width); len(d.encoded)+size*len(d.entries) >= room {
		return false
	}
	page := c.scratch.page[:0]
	for _, value := range d.entries {
		page = le.AppendUint64(page, offset+uint64(value))
		page = page[:len(page)-8+size]
	}
	c.addDictionary(len(d.entries), page)
	c.scratch.page = page
	c.addPage(pq.Encodings.RLEDict, len(values), append(append(c.beginPage(len(values)), byte(width)), d.encoded...))
	return true
}
