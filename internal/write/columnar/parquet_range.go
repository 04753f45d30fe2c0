package columnar

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// rangeDictionary is a dictionary of every number in the ranges that a chunk uses, in order. A steady
// counter keeps to a few narrow ones. Within each, an index is a difference, which needs no hashing,
// and Polars reads indices far faster than deltas.
type rangeDictionary struct {
	blocks []simd.Bounds
	levels []level
	used   []span
	runs   []run
	turned []byte
}

const (
	// stepSize is how many times wider than a steady block's a range must be for its block to count as a step.
	stepSize = 4
	// maxSplits is how many times over a step's range may be split at a gap.
	maxSplits = 3
)

// level is consecutive blocks whose ranges overlap, or one block that steps from range to range.
type level struct {
	simd.Bounds
	blocks int
}

// span is a range of entries.
type span struct {
	simd.Bounds
	// base is the difference between any value in the span and its index.
	base uint32
}

// run is blocks whose indices are made in the same way, and need the same width.
type run struct {
	blocks, width int
	constant      bool
	// spans are those that hold the run's values. Only a step has more than one.
	spans []span
}

// deltaSize returns about how many bytes the blocks take as deltas, given how many values they have.
func (d *rangeDictionary) deltaSize(count int) int {
	const header = 4
	widths := 0
	for _, b := range d.blocks {
		widths += bits.Len32(b.Most - b.Least)
	}
	return header*len(d.blocks) + widths*min(simd.RangeBlock, count)/8
}

// findLevels lists the ranges that are used, and returns how many entries they have.
func findLevels[T simd.Count](d *rangeDictionary, values []T) (entries int) {
	d.levels, d.used = d.levels[:0], d.used[:0]
	size := func(i int) uint32 { return d.blocks[i].Most - d.blocks[i].Least }
	steady := uint32(0) // the size of the last block that was no step
	for i := 0; i < len(d.blocks); {
		l, usual := level{d.blocks[i], 1}, min(steady, size(min(i+1, len(d.blocks)-1)))
		block := values[i*simd.RangeBlock : min((i+1)*simd.RangeBlock, len(values))]
		if !useStep(d, block, l.Bounds, usual, maxSplits) {
			l = levelAt(d.blocks, i)
			d.use(l.Bounds)
			steady = size(i + l.blocks - 1)
		}
		d.levels = append(d.levels, l)
		i += l.blocks
	}
	for i, s := range d.used {
		d.used[i].base = s.Least - uint32(entries)
		entries += int(s.Most-s.Least) + 1
	}
	return entries
}

// levelAt returns the level that begins with a block that is no step.
func levelAt(blocks []simd.Bounds, first int) level {
	least, most, end := blocks[first].Least, blocks[first].Most, first+1
	for ; end < len(blocks); end++ {
		b := blocks[end]
		if b.Least > most || b.Most < least || (b.Most-b.Least)/2 > most-least {
			break
		}
		least, most = min(least, b.Least), max(most, b.Most)
	}
	return level{simd.Bounds{Least: least, Most: most}, end - first}
}

// useStep reports whether a range of a block's values is far wider than usual, with a gap in its
// middle. If so, it uses the values on either side of that.
func useStep[T simd.Count](d *rangeDictionary, block []T, b simd.Bounds, usual uint32, splits int) bool {
	if splits == 0 || (b.Most-b.Least)/stepSize <= usual {
		return false
	}
	// Less the middle, values below it wrap round. So the two beside it become the least and the greatest.
	middle := T(b.Most - (b.Most-b.Least)/2)
	turned := room[T](&d.turned, len(block))
	copy(turned, block)
	simd.Lower(turned, 0, middle)
	above, below := simd.Range(turned, 0)
	low, high := b, b
	low.Most, high.Least = uint32(middle+below), uint32(middle+above)
	if high.Least-low.Most <= 1+(b.Most-b.Least)/8 { // as in any noise
		return false
	}
	for _, side := range [...]simd.Bounds{low, high} {
		if !useStep(d, block, side, usual, splits-1) {
			d.use(side)
		}
	}
	return true
}

// use adds a range, in place of those that it overlaps.
func (d *rangeDictionary) use(b simd.Bounds) {
	from := d.find(b.Least)
	to := from
	for ; to < len(d.used) && d.used[to].Least <= b.Most; to++ {
		b = simd.Bounds{Least: min(b.Least, d.used[to].Least), Most: max(b.Most, d.used[to].Most)}
	}
	if to == from+1 {
		d.used[from].Bounds = b
	} else {
		d.used = slices.Replace(d.used, from, to, span{Bounds: b})
	}
}

// find returns the position of the first range that does not end before a value.
func (d *rangeDictionary) find(value uint32) int {
	return sort.Search(len(d.used), func(i int) bool { return d.used[i].Most >= value })
}

// findRuns describes the indices of the blocks, and returns the sum of the widths of those that are packed.
func (d *rangeDictionary) findRuns() (widths int) {
	d.runs = d.runs[:0]
	blocks := d.blocks
	for _, l := range d.levels {
		r := run{spans: d.used[d.find(l.Least) : d.find(l.Most)+1]}
		for rest := blocks[:l.blocks]; len(rest) > 0; rest = rest[r.blocks:] {
			r.blocks, r.width = alike(rest, r.spans[len(r.spans)-1].base)
			if r.constant = rest[0].Least == rest[0].Most; !r.constant {
				widths += r.blocks * r.width
			}
			d.runs = append(d.runs, r)
		}
		blocks = blocks[l.blocks:]
	}
	return widths
}

// alike returns how many blocks repeat the one value of the first, or else need the same width.
func alike(blocks []simd.Bounds, base uint32) (n, width int) {
	first := blocks[0]
	width = bits.Len32((first.Most - base) | 1) // some readers refuse 0
	n = 1
	if first.Least == first.Most {
		for n < len(blocks) && blocks[n] == first {
			n++
		}
		return n, width
	}
	for n < len(blocks) && blocks[n].Least != blocks[n].Most && bits.Len32(blocks[n].Most-base) == width {
		n++
	}
	return n, width
}
