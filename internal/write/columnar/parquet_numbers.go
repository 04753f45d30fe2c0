package columnar

import (
	"math"

	pq "github.com/apache/arrow/go/v15/parquet"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// extent is how many integers a chunk has, and their range.
type extent[T uint16 | uint32 | uint64] struct {
	count       int
	least, most T // with the sign bit flipped, so that they order as unsigned
}

func (e *extent[T]) add(more extent[T]) {
	if e.count > 0 {
		more = extent[T]{e.count + more.count, min(e.least, more.least), max(e.most, more.most)}
	}
	*e = more
}

// width returns the bits in which a batch of up to 32 bits waits.
func (e *extent[T]) width() int { return simd.Width(uint32(e.most - e.least)) }

func extentOf[T uint16 | uint32 | uint64](values []T, sign T) extent[T] {
	least, most := simd.Range(values, sign)
	return extent[T]{len(values), least, most}
}

// narrowEncoder encodes a column of up to 32 bits. The best encoding is known only when the chunk is whole.
// Until then each batch is packed in the bits that its range needs, which is the quickest form to undo.
type narrowEncoder[T simd.Count] struct {
	kind    Type
	widen   bool // the column is declared as INT64
	sign    T    // the sign bit of a signed column, or 0
	all     extent[T]
	batches []extent[T]
}

func (e *narrowEncoder[T]) append(c *chunk, v *Vector, rows int) {
	values := simd.Cast[T](v.bytes(e.kind, rows))
	if e.kind == Uint8 {
		c.scratch.narrow = simd.Resize(c.scratch.narrow, rows)
		simd.Widen(c.scratch.narrow, v.U8[:rows])
		values = simd.Cast[T](c.scratch.narrow)
	}
	if values = present(values, v.Null, &c.scratch.present); len(values) == 0 {
		return
	}
	b := extentOf(values, e.sign)
	c.waiting = simd.AppendPacked(c.waiting, values, b.least^e.sign, b.width())
	e.batches = append(e.batches, b)
	e.all.add(b)
}

// take returns the values that wait, and forgets them.
func (e *narrowEncoder[T]) take(c *chunk) []T {
	values, packed := room[T](&c.scratch.values, e.all.count)[:0], c.padded()
	for _, b := range e.batches {
		values = values[:len(values)+b.count]
		packed = simd.ReadPacked(values[len(values)-b.count:], packed, b.least^e.sign, b.width())
	}
	e.batches, e.all = e.batches[:0], extent[T]{}
	return values
}

func (e *narrowEncoder[T]) finish(c *chunk) {
	size, most := 4, uint64(e.all.most^e.sign)
	if e.widen {
		size = 8
	}
	c.setBounds(uint64(e.all.least^e.sign), most, size, e.widen || e.sign != 0)
	values := e.take(c)
	if addDictionaryOf(c, values, 0, size, 0) {
		return
	}
	var delta simd.Delta[T]
	var readable bool
	c.waiting, readable = delta.Finish(delta.Append(c.waiting[:0], values))
	switch {
	// The deltas of INT32 are also those of INT64, unless they rely on wrapping at 32 bits.
	case e.widen && (!readable || most > math.MaxInt32):
		c.waiting = appendWidened(c.waiting[:0], values)
		c.addWaiting(pq.Encodings.Plain, c.beginPage(len(values)))
	case readable:
		c.addWaiting(pq.Encodings.DeltaBinaryPacked, delta.AppendHeader(c.beginPage(len(values))))
	default: // 16 bits cannot jump too far
		c.addPlain(simd.Cast[byte](values))
	}
}

// longEncoder encodes a column of 64 bits. The values are kept as deltas, which is the encoding that most such
// chunks end up with.
type longEncoder struct {
	kind  Type
	sign  uint64 // the sign bit of a signed column, or 0
	all   extent[uint64]
	delta simd.Delta[uint64]
}

func (e *longEncoder) append(c *chunk, v *Vector, rows int) {
	if values := present(simd.Cast[uint64](v.bytes(e.kind, rows)), v.Null, &c.scratch.present); len(values) > 0 {
		e.all.add(extentOf(values, e.sign))
		c.waiting = e.delta.Append(c.waiting, values)
	}
}

func (e *longEncoder) finish(c *chunk) {
	defer func() { *e = longEncoder{kind: e.kind, sign: e.sign} }()
	least, span := e.all.least^e.sign, e.all.most-e.all.least
	c.setBounds(least, e.all.most^e.sign, 8, e.sign != 0)
	var readable bool
	c.waiting, readable = e.delta.Finish(c.waiting)
	// Indices take at least as much room as deltas do, which leaves the entries no more.
	mayFit := span <= math.MaxUint16 && int(span)*8 <= len(c.waiting)
	if mayFit && addDictionaryOf(c, e.offsets(c), least, 8, len(c.waiting)) {
		return
	}
	if readable {
		c.addWaiting(pq.Encodings.DeltaBinaryPacked, e.delta.AppendHeader(c.beginPage(e.all.count)))
	} else {
		c.addPlain(simd.Cast[byte](e.values(c)))
	}
}

func (e *longEncoder) values(c *chunk) []uint64 {
	values := room[uint64](&c.scratch.values, e.all.count)
	e.delta.Read(values, c.padded())
	return values
}

// offsets returns each value less the least, for a chunk in which that fits 16 bits.
func (e *longEncoder) offsets(c *chunk) []uint16 {
	c.scratch.narrow = simd.Resize(c.scratch.narrow, e.all.count)
	offsets, least := c.scratch.narrow, e.all.least^e.sign
	if e.all.least == e.all.most {
		clear(offsets)
		return offsets
	}
	for i, v := range e.values(c) {
		offsets[i] = uint16(v - least)
	}
	return offsets
}

// floatEncoder encodes doubles as they are.
type floatEncoder struct {
	least, most float64
	any         bool
}

func (e *floatEncoder) append(c *chunk, v *Vector, rows int) {
	values := present(v.F64[:rows], v.Null, &c.scratch.present)
	if len(values) > 0 && !e.any {
		e.least, e.most = values[0], values[0]
		e.any = true
	}
	for _, x := range values {
		if !(x >= e.least && x <= e.most) { // The test is much cheaper than min and max, and seldom passes.
			e.least, e.most = min(e.least, x), max(e.most, x) // a NaN stays
		}
	}
	c.waiting = append(c.waiting, simd.Cast[byte](values)...)
}

func (e *floatEncoder) finish(c *chunk) {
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
