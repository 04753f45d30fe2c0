package columnar

import (
	"math"

	pq "github.com/apache/arrow/go/v15/parquet"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// narrowIntegers encodes a column of 8 or 16 bits. The best encoding is known only when the chunk is
// whole. Until then the values wait in simd's frames, from which a dictionary is quickly made.
type narrowIntegers struct {
	kind    Type
	batches []int // the number of values in each
	count   int
}

func (e *narrowIntegers) append(c *chunk, v *Vector, rows int) {
	values := v.U16
	if e.kind == Uint8 {
		c.scratch.narrow = simd.Resize(c.scratch.narrow, rows)
		values = c.scratch.narrow
		simd.Widen(values, v.U8[:rows])
	}
	values = present(values[:rows], v.Null, &c.scratch.present)
	if len(values) == 0 {
		return
	}
	c.waiting = simd.AppendFrames(c.waiting, values)
	e.batches = append(e.batches, len(values))
	e.count += len(values)
}

// take returns the values that wait, and forgets them.
func (e *narrowIntegers) take(c *chunk) []uint16 {
	const overrun = 16 // values that simd may write after the last
	c.scratch.narrow = simd.Resize(c.scratch.narrow, e.count+overrun)
	values, frames := c.scratch.narrow[:0], c.padded()
	for _, n := range e.batches {
		values = values[:len(values)+n]
		frames, _ = simd.ReadFrames(values[len(values)-n:], frames) // they are our own
	}
	e.batches, e.count = e.batches[:0], 0
	return values
}

func (e *narrowIntegers) finish(c *chunk) {
	values := e.take(c)
	d := newRangeDictionary(values, 0, 4, c.scratch)
	c.setBounds(uint64(d.Least), uint64(d.Most), 4, false)
	if d.fits(len(c.waiting)) {
		d.encode(c)
		return
	}
	var delta simd.Delta[uint16]
	c.waiting, _ = delta.Finish(delta.Append(c.waiting[:0], values)) // 16 bits cannot jump too far
	c.addWaiting(pq.Encodings.DeltaBinaryPacked, delta.AppendHeader(c.beginPage(len(values))))
}

// wideIntegers encodes a column whose values have the bits of a T. They wait as deltas, which is
// what most such chunks remain.
type wideIntegers[T uint32 | uint64] struct {
	sign        T // the sign bit of a signed column, or 0
	kind        Type
	delta       simd.Delta[T]
	count       int
	least, most T // with the sign bit flipped, so that they order as unsigned
}

func newWideIntegers[T uint32 | uint64](kind Type) *wideIntegers[T] {
	e := &wideIntegers[T]{kind: kind}
	if kind != Uint32 && kind != Uint64 {
		e.sign = ^(^T(0) >> 1)
	}
	return e
}

func (e *wideIntegers[T]) append(c *chunk, v *Vector, rows int) {
	values := present(simd.Cast[T](v.bytes(e.kind, rows)), v.Null, &c.scratch.present)
	if len(values) == 0 {
		return
	}
	least, most := simd.Range(values, e.sign)
	if e.count > 0 {
		least, most = min(least, e.least), max(most, e.most)
	}
	e.least, e.most = least, most
	e.count += len(values)
	c.waiting = e.delta.Append(c.waiting, values)
}

func (e *wideIntegers[T]) finish(c *chunk) {
	defer func() { *e = wideIntegers[T]{kind: e.kind, sign: e.sign} }()
	least, span, size := e.least^e.sign, uint64(e.most-e.least), e.kind.Size()
	c.setBounds(uint64(least), uint64(e.most^e.sign), size, e.sign != 0)
	var readable bool
	c.waiting, readable = e.delta.Finish(c.waiting)
	// Indices take at least as much room as deltas do, which leaves the entries no more.
	if span <= math.MaxUint16 && int(span)*size <= len(c.waiting) {
		if d := newRangeDictionary(e.indices(c), uint64(least), size, c.scratch); d.fits(len(c.waiting)) {
			d.encode(c)
			return
		}
	}
	if readable {
		c.addWaiting(pq.Encodings.DeltaBinaryPacked, e.delta.AppendHeader(c.beginPage(e.count)))
		return
	}
	values := e.values(c)
	c.waiting = append(c.waiting[:0], simd.Cast[byte](values)...)
	c.addWaiting(pq.Encodings.Plain, c.beginPage(e.count))
}

func (e *wideIntegers[T]) values(c *chunk) []T {
	c.scratch.wide = simd.Resize(c.scratch.wide, e.count)
	values := simd.Cast[T](c.scratch.wide)[:e.count]
	e.delta.Read(values, c.padded())
	return values
}

// indices returns each value less the least, for a chunk in which that fits 16 bits.
func (e *wideIntegers[T]) indices(c *chunk) []uint16 {
	c.scratch.narrow = simd.Resize(c.scratch.narrow, e.count)
	indices, least := c.scratch.narrow, e.least^e.sign
	if e.least == e.most {
		clear(indices)
		return indices
	}
	for i, v := range e.values(c) {
		indices[i] = uint16(v - least)
	}
	return indices
}

// floats encodes doubles as they are.
type floats struct {
	least, most float64
	any         bool
}

func (e *floats) append(c *chunk, v *Vector, rows int) {
	values := present(v.F64[:rows], v.Null, &c.scratch.present)
	if len(values) > 0 && !e.any {
		e.least, e.most = values[0], values[0]
		e.any = true
	}
	for _, x := range values {
		e.least, e.most = min(e.least, x), max(e.most, x) // a NaN stays
	}
	c.waiting = append(c.waiting, simd.Cast[byte](values)...)
}

func (e *floats) finish(c *chunk) {
	c.addWaiting(pq.Encodings.Plain, c.beginPage(len(c.waiting)/8))
	if !math.IsNaN(e.least) {
		// Parquet wants a zero bound to cover both zeros.
		if e.least == 0 {
			e.least = math.Copysign(0, -1)
		}
		if e.most == 0 {
			e.most = 0
		}
		c.setBounds(math.Float64bits(e.least), math.Float64bits(e.most), 8, true)
	}
	e.any = false
}
