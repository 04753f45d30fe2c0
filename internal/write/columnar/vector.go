package columnar

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// bytes returns the memory of the first rows values of a vector of any type but String.
func (v *Vector) bytes(t Type, rows int) []byte {
	switch t {
	case Uint8:
		return v.U8[:rows]
	case Uint16:
		return simd.Cast[byte](v.U16[:rows])
	case Uint32:
		return simd.Cast[byte](v.U32[:rows])
	case Uint64:
		return simd.Cast[byte](v.U64[:rows])
	case Int32:
		return simd.Cast[byte](v.I32[:rows])
	case Float64:
		return simd.Cast[byte](v.F64[:rows])
	}
	return simd.Cast[byte](v.I64[:rows])
}

// appendWidened appends values to dst as 64-bit integers.
func appendWidened[T simd.Count](dst []byte, values []T) []byte {
	start := len(dst)
	dst = slices.Grow(dst, 8*len(values))[:start+8*len(values)]
	wide := simd.Cast[uint64](dst[start:])[:len(values)]
	for i, v := range values {
		wide[i] = uint64(v)
	}
	return dst
}

// isNull reports whether a row has no value.
func (v *Vector) isNull(row int) bool { return v.Absent || v.Null != nil && v.Null[row] }

// validity records which rows of a column have a value, one bit each as Arrow and Parquet want it.
type validity struct {
	Rows, Nulls int
	Bits        []byte // empty while there are no nulls
}

// Append adds the rows of a vector.
func (b *validity) Append(v *Vector, rows int) {
	first := b.Rows
	b.Rows += rows
	if b.Nulls == 0 && !v.Absent && v.Null == nil {
		return
	}
	known := len(b.Bits)
	b.Bits = append(b.Bits, make([]byte, (b.Rows+7)/8-known)...)
	simd.Fill(b.Bits[known:], 0xFF)
	if v.Absent {
		b.Bits[first/8] &= 1<<(first%8) - 1
		clear(b.Bits[first/8+1:])
		if b.Rows%8 != 0 { // bits beyond the last row stay set
			b.Bits[b.Rows/8] |= 0xFF << (b.Rows % 8)
		}
		b.Nulls += rows
	} else if v.Null != nil {
		for i, null := range v.Null[:rows] {
			if null {
				b.Bits[(first+i)/8] &^= 1 << ((first + i) % 8)
				b.Nulls++
			}
		}
	}
	if b.Nulls == 0 {
		b.Bits = b.Bits[:0]
	}
}

// Reset forgets the rows.
func (b *validity) Reset() { *b = validity{Bits: b.Bits[:0]} }
