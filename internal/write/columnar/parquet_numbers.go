package columnar

import (
	"math"

	pq "github.com/apache/arrow/go/v15/parquet"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// integers encodes a column whose values have the bits of a T. Bytes are widened to 16 bits.
type integers[T uint16 | uint32 | uint64] struct {
	kind        Type
	delta       simd.Delta[T]
	buf         *pageBuffer
	least, most T // with the sign bit flipped in a signed column, so that they order as unsigned
	bounds      [16]byte
	widened     []uint16
}

// sign returns the sign bit of a signed column, or 0.
func (e *integers[T]) sign() T {
	if e.kind == Int32 || e.kind == Int64 || e.kind == Timestamp {
		return ^(^T(0) >> 1)
	}
	return 0
}

func (e *integers[T]) append(v *Vector, rows int, scratch *[]byte) {
	raw := v.bytes(e.kind, rows)
	if e.kind == Uint8 {
		e.widened = simd.Resize(e.widened, rows)
		simd.Widen(e.widened, raw)
		raw = simd.Cast[byte](e.widened)
	}
	values := present(simd.Cast[T](raw), v.Null, scratch)
	if len(values) == 0 {
		return
	}
	least, most := simd.Range(values, e.sign())
	if e.delta.Count() > 0 {
		least, most = min(least, e.least), max(most, e.most)
	}
	e.least, e.most = least, most
	e.buf.open()
	*e.buf = e.delta.Append(*e.buf, values)
}

func (e *integers[T]) finish(levels []byte) page {
	count := e.delta.Count()
	if count == 0 {
		return page{encoding: pq.Encodings.Plain, data: e.buf.take(levels)}
	}
	size := max(4, e.kind.Size())
	le.PutUint64(e.bounds[:], uint64(e.least^e.sign()))
	le.PutUint64(e.bounds[8:], uint64(e.most^e.sign()))
	p := page{encoding: pq.Encodings.DeltaBinaryPacked, signed: e.sign() != 0}
	p.stats.SetMin(e.bounds[:size]).SetMax(e.bounds[8 : 8+size])

	var prefix []byte
	prefix, *e.buf = e.delta.Finish(levels, *e.buf)
	if e.least == e.most { // one run of index 0, in one bit
		p.encoding = pq.Encodings.RLEDict
		p.dictionary, p.entries = e.bounds[:size], 1
		prefix = append(appendRun(append(levels, 1), count), 0)
		*e.buf = (*e.buf)[:0]
	}
	p.data = e.buf.take(prefix)
	return p
}

// floats encodes doubles as they are.
type floats struct {
	buf         *pageBuffer
	least, most float64
	any         bool
	bounds      [16]byte
}

func (e *floats) append(v *Vector, rows int, scratch *[]byte) {
	values := present(v.F64[:rows], v.Null, scratch)
	if len(values) > 0 && !e.any {
		e.least, e.most = values[0], values[0]
		e.any = true
	}
	for _, x := range values {
		e.least, e.most = min(e.least, x), max(e.most, x) // a NaN stays
	}
	e.buf.open()
	*e.buf = append(*e.buf, simd.Cast[byte](values)...)
}

func (e *floats) finish(levels []byte) page {
	p := page{encoding: pq.Encodings.Plain, data: e.buf.take(levels), signed: true}
	if e.any && !math.IsNaN(e.least) {
		// Parquet wants a zero bound to cover both zeros.
		if e.least == 0 {
			e.least = math.Copysign(0, -1)
		}
		if e.most == 0 {
			e.most = 0
		}
		le.PutUint64(e.bounds[:], math.Float64bits(e.least))
		le.PutUint64(e.bounds[8:], math.Float64bits(e.most))
		p.stats.SetMin(e.bounds[:8]).SetMax(e.bounds[8:])
	}
	e.any = false
	return p
}
