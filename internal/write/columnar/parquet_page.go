package columnar

import (
	"encoding/binary"
	"slices"

	pq "github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/metadata"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// encoder makes the pages of one column, a chunk at a time.
type encoder interface {
	// append takes the values of the rows that are not null. It may use scratch as it likes.
	append(v *Vector, rows int, scratch *[]byte)
	// finish returns the page, which begins with levels and lasts until the next append.
	finish(levels []byte) page
}

// page is the encoded values of one column chunk.
type page struct {
	encoding   pq.Encoding
	data       []byte
	dictionary []byte // PLAIN, if the encoding is RLE_DICTIONARY
	entries    int
	stats      metadata.EncodedStatistics
	signed     bool
}

func newEncoder(t Type, buf *pageBuffer) encoder {
	switch t {
	case Uint8, Uint16:
		return &integers[uint16]{kind: t, buf: buf}
	case Uint32, Int32:
		return &integers[uint32]{kind: t, buf: buf}
	case Float64:
		return &floats{buf: buf}
	case String:
		return &texts{positions: map[string]uint32{}, buf: buf}
	}
	return &integers[uint64]{kind: t, buf: buf}
}

// present returns the values whose rows are not null, in scratch unless that is all of them.
func present[T simd.Number](values []T, null []bool, scratch *[]byte) []T {
	if null == nil {
		return values
	}
	*scratch = simd.Resize(*scratch, 8*len(values))
	kept := simd.Cast[T](*scratch)[:0]
	for i, v := range values {
		if !null[i] {
			kept = append(kept, v)
		}
	}
	return kept
}

// headroom is left free at the start of a page's buffer, for what is known only at its end.
const headroom = 64

// pageBuffer is a page's values after their headroom.
type pageBuffer []byte

func (b *pageBuffer) open() {
	if len(*b) == 0 {
		*b = append(*b, make([]byte, headroom)...)
	}
}

// take returns the values with prefix in front of them, and empties b.
func (b *pageBuffer) take(prefix []byte) []byte {
	b.open()
	if extra := len(prefix) - headroom; extra > 0 {
		*b = slices.Insert(*b, 0, prefix[:extra]...)
	}
	data := (*b)[max(0, headroom-len(prefix)):]
	copy(data, prefix)
	*b = (*b)[:0]
	return data
}

// appendRun appends the header of a run of n equal values in the RLE and bit-packed hybrid.
func appendRun(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)<<1) }

// appendPackedRun appends the header of n bit-packed values, which are padded to a multiple of 8.
func appendPackedRun(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n+7)/8<<1|1) }

// appendLevels appends the definition levels of a nullable column, after their length.
func appendLevels(dst []byte, valid *validity) []byte {
	start := len(dst)
	dst = le.AppendUint32(dst, 0)
	switch valid.Nulls {
	case 0:
		dst = append(appendRun(dst, valid.Rows), 1)
	case valid.Rows:
		dst = append(appendRun(dst, valid.Rows), 0)
	default:
		dst = append(appendPackedRun(dst, valid.Rows), valid.Bits...)
	}
	le.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}
