package columnar

import (
	"math"

	pq "github.com/apache/arrow/go/v15/parquet"

	"github.com/rocspm/rocspm/internal/base/simd"
)

const (
	// pageCost is the bytes that a new page must save, for its header and its reader's time.
	pageCost = 768
	// maxGrowth is how many times larger than deltas a dictionary and its indices may be.
	maxGrowth = 2
)

// addDictionaryOf adds offset + values[i] to the chunk as a rangeDictionary or a sparseDictionary, with entries of size
// bytes, if either is small enough. deltaSize is what they take as deltas, or 0 if that is not known.
// Each page has a width of its own, so a stretch of low counts takes few bits.
func addDictionaryOf[T simd.Count](c *chunk, values []T, offset uint64, size, deltaSize int) bool {
	d := &c.scratch.dictionary
	d.blocks = simd.AppendRanges(d.blocks[:0], values)
	if deltaSize == 0 {
		deltaSize = d.deltaSize(len(values))
	}
	entries := findLevels(d, values)
	room := maxGrowth*deltaSize - (entries-1)*size
	// A sparse dictionary must be smaller than the encoding that would be used without it.
	fits, sizeToBeat := entries <= math.MaxUint16+1 && room >= 0, deltaSize
	if fits {
		indices := d.findRuns() * min(simd.RangeBlock, len(values)) / 8
		if fits = indices <= room; fits {
			sizeToBeat = indices + entries*size
		}
	}
	if looksSparse(&c.scratch.sparse, values, entries) && addSparseDictionary(c, values, offset, size, sizeToBeat) {
		return true
	}
	if !fits {
		return false
	}
	c.scratch.page = simd.Resize(c.scratch.page, entries*size)
	if size == 4 {
		countUp(simd.Cast[uint32](c.scratch.page), d.used, uint32(offset))
	} else {
		countUp(simd.Cast[uint64](c.scratch.page), d.used, offset)
	}
	c.addDictionary(entries, c.scratch.page)
	for runs := d.runs; len(runs) > 0; {
		n, width := nextPage(runs, c.valid.Nulls == 0)
		count := valuesIn(runs[:n], len(values))
		page := appendRuns(append(c.beginPage(count), byte(width)), runs[:n], values[:count], width)
		c.addPage(pq.Encodings.RLEDict, count, page)
		runs, values = runs[n:], values[count:]
	}
	return true
}

func countUp[T uint32 | uint64](dst []T, ranges []span, offset T) {
	for _, r := range ranges {
		part := dst[:r.Most-r.Least+1]
		for i := range part {
			part[i] = offset + T(r.Least) + T(i)
		}
		dst = dst[len(part):]
	}
}

// valuesIn returns how many of the values that are left belong to some runs.
func valuesIn(runs []run, left int) (count int) {
	for _, r := range runs {
		count += r.blocks * simd.RangeBlock
	}
	return min(count, left)
}

// nextPage returns how many runs the next page takes, and its width. If it may be cut, it ends
// before a run that would widen it, or before narrower ones, where the bits saved pay for another.
func nextPage(runs []run, mayCut bool) (n, width int) {
	limit := math.MaxInt // in bits for each value of a block
	if mayCut {
		limit = pageCost * 8 / simd.RangeBlock
	}
	packed, wasted := 0, 0 // wasted since n, which follows the last run that needs the whole width
	for i, r := range runs {
		if r.width >= width {
			if (r.width-width)*packed > limit {
				return i, width
			}
			n, width, wasted = i+1, r.width, 0
		}
		if !r.constant {
			packed += r.blocks
			if wasted += (width - r.width) * r.blocks; wasted > limit {
				return n, width
			}
		}
	}
	return len(runs), width
}

// appendRuns appends the indices of some runs in the RLE and bit-packed hybrid. It changes the values.
func appendRuns[T simd.Count](dst []byte, runs []run, values []T, width int) []byte {
	for i, r := range runs {
		part := values[:min(r.blocks*simd.RangeBlock, len(values))]
		if !r.constant && (i == 0 || runs[i-1].constant) {
			end := i + 1
			for end < len(runs) && !runs[end].constant {
				end++
			}
			dst = appendPackedRun(dst, valuesIn(runs[i:end], len(values)))
		}
		for k := len(r.spans) - 1; k > 0; k-- { // closes the gaps, so that the first base serves all
			simd.Lower(part, T(r.spans[k].Least), T(r.spans[k].base-r.spans[k-1].base))
		}
		if r.constant {
			dst = appendRepeats(dst, len(part), uint32(part[0])-r.spans[0].base, width)
		} else {
			dst = simd.AppendPacked(dst, part, T(r.spans[0].base), width)
		}
		values = values[len(part):]
	}
	return dst
}
