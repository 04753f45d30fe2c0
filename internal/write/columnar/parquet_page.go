package columnar

import (
	"encoding/binary"
	"unsafe"

	pq "github.com/apache/arrow/go/v15/parquet"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// encoder makes the pages of one column, a chunk at a time.
type encoder interface {
	// append takes the values of the rows that are not null. It may keep them in the chunk's buffer.
	append(c *chunk, v *Vector, rows int)
	// finish adds the pages to a chunk that has values, and sets its bounds.
	finish(c *chunk)
}

// scratch is the memory that the columns of a group use in turn, so that it stays in the cache.
type scratch struct {
	present    []byte
	values     []byte // of a whole chunk
	narrow     []uint16
	dictionary rangeDictionary
	sparse     sparseDictionary
	page       []byte
}

// room returns n values in the memory of buf, with space after them for simd to write to.
func room[T simd.Number](buf *[]byte, n int) []T {
	*buf = simd.Resize(*buf, n*int(unsafe.Sizeof(T(0)))+simd.FramePadding)
	return simd.Cast[T](*buf)[:n]
}

func newEncoder(f Field) encoder {
	t := f.Type
	switch t {
	case Uint8, Uint16:
		return &narrowEncoder[uint16]{kind: t, widen: f.Widen}
	case Uint32:
		return &narrowEncoder[uint32]{kind: t, widen: f.Widen}
	case Int32:
		if f.Widen {
			return &narrowEncoder[uint32]{kind: t, widen: true}
		}
		return &narrowEncoder[uint32]{kind: t, sign: 1 << 31}
	case Uint64:
		return &longEncoder{kind: t}
	case Float64:
		return &floatEncoder{}
	case String:
		return &texts{positions: map[string]uint32{}}
	}
	return &longEncoder{kind: t, sign: 1 << 63}
}

// present returns the values whose rows are not null, in scratch unless that is all of them.
func present[T simd.Number](values []T, null []bool, scratch *[]byte) []T {
	if null == nil {
		return values
	}
	kept := room[T](scratch, len(values))[:0]
	for i, v := range values {
		if !null[i] {
			kept = append(kept, v)
		}
	}
	return kept
}

// Page headers are written here, in Thrift's compact protocol. A chunk has a page for each level of
// its counts, and the library takes longer over a header than the kernels do over its page.
const (
	nextInt32      = 0x15 // a field, numbered one after the last
	dataHeader     = 0x2C // field 5 after field 3, a struct
	dictHeader     = 0x4C // field 7 after field 3, a struct
	endOfStruct    = 0
	dataPage       = 0
	dictionaryPage = 2
)

func appendInt32s(dst []byte, fields ...int) []byte {
	for _, field := range fields {
		dst = binary.AppendVarint(append(dst, nextInt32), int64(field))
	}
	return dst
}

// addDictionary adds the chunk's first page, of PLAIN entries.
func (c *chunk) addDictionary(entries int, page []byte) {
	c.pages = append(appendInt32s(c.pages, dictionaryPage, len(page), len(page)), dictHeader)
	c.pages = append(appendInt32s(c.pages, entries, int(pq.Encodings.Plain)), endOfStruct, endOfStruct)
	c.pages = append(c.pages, page...)
	c.dataStart = len(c.pages)
}

// beginPage returns the beginning of a page of so many values, for addPage.
// A chunk with nulls must have only one.
func (c *chunk) beginPage(values int) []byte {
	if !c.nullable {
		return c.scratch.page[:0]
	}
	page := le.AppendUint32(c.scratch.page[:0], 0) // the length of the definition levels
	switch {
	case c.valid.Nulls == 0:
		page = appendRepeats(page, values, 1, 1)
	case values == 0:
		page = appendRepeats(page, c.valid.Rows, 0, 1)
	default:
		page = append(appendPackedRun(page, c.valid.Rows), c.valid.Bits...)
	}
	le.PutUint32(page, uint32(len(page)-4))
	return page
}

func (c *chunk) addPage(encoding pq.Encoding, values int, page []byte) {
	size, levels := len(page)+len(c.rest), int(pq.Encodings.RLE)
	c.pages = append(appendInt32s(c.pages, dataPage, size, size), dataHeader)
	c.pages = appendInt32s(c.pages, values+c.valid.Nulls, int(encoding), levels, levels)
	c.pages = append(append(c.pages, endOfStruct, endOfStruct), page...)
	c.encoding = encoding
	c.scratch.page = page
}

// addWaiting adds the chunk's only page: its beginning, and then the values that wait, where they lie.
func (c *chunk) addWaiting(encoding pq.Encoding, beginning []byte) {
	c.pages, c.rest = c.head[:0], c.waiting
	c.addPage(encoding, c.valid.Rows-c.valid.Nulls, beginning)
	c.head = c.pages
}

// addPlain adds the chunk's only page, of values as they lie in memory.
func (c *chunk) addPlain(values []byte) {
	c.waiting = append(c.waiting[:0], values...)
	c.addWaiting(pq.Encodings.Plain, c.beginPage(c.valid.Rows-c.valid.Nulls))
}

// padded returns the values that wait, and the bytes that simd may read after them.
func (c *chunk) padded() []byte { return append(c.waiting, make([]byte, simd.FramePadding)...) }

// setBounds gives the statistics the bits of the least and greatest value, of size bytes each.
func (c *chunk) setBounds(least, most uint64, size int, signed bool) {
	le.PutUint64(c.bounds[:], least)
	le.PutUint64(c.bounds[8:], most)
	c.stats.SetMin(c.bounds[:size]).SetMax(c.bounds[8 : 8+size])
	c.stats.Signed = signed
}

// appendRepeats appends a run of n equal values in the RLE and bit-packed hybrid.
func appendRepeats(dst []byte, n int, value uint32, width int) []byte {
	dst = le.AppendUint32(binary.AppendUvarint(dst, uint64(n)<<1), value)
	return dst[:len(dst)-4+(width+7)/8]
}

// appendPackedRun appends the header of n bit-packed values, which are padded to a multiple of 8.
func appendPackedRun(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n+7)/8<<1|1) }
