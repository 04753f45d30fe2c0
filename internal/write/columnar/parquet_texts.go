package columnar

import (
	"math/bits"
	"strings"

	pq "github.com/apache/arrow/go/v15/parquet"
)

// maxBound is the longest text that statistics repeat.
const maxBound = 256

// texts encodes strings with a dictionary, as ours are names that repeat.
type texts struct {
	positions   map[string]uint32
	dictionary  []byte
	indices     []uint32
	least, most string
	buf         *pageBuffer
}

func (e *texts) append(v *Vector, rows int, _ *[]byte) {
	last, position := -1, uint32(0)
	for row, s := range v.Str[:rows] {
		if v.isNull(row) {
			continue
		}
		if last < 0 || s != v.Str[last] {
			last, position = row, e.position(s)
		}
		e.indices = append(e.indices, position)
	}
}

func (e *texts) position(s string) uint32 {
	position, known := e.positions[s]
	if known {
		return position
	}
	s = strings.Clone(s)
	position = uint32(len(e.positions))
	e.positions[s] = position
	s = strings.ToValidUTF8(s, "\uFFFD")
	if position == 0 {
		e.dictionary = e.dictionary[:0]
		e.least, e.most = s, s
	}
	e.least, e.most = min(e.least, s), max(e.most, s)
	e.dictionary = append(le.AppendUint32(e.dictionary, uint32(len(s))), s...)
	return position
}

func (e *texts) finish(levels []byte) page {
	if len(e.indices) == 0 {
		return page{encoding: pq.Encodings.Plain, data: e.buf.take(levels)}
	}
	p := page{encoding: pq.Encodings.RLEDict, dictionary: e.dictionary, entries: len(e.positions)}
	if max(len(e.least), len(e.most)) <= maxBound {
		p.stats.SetMin([]byte(e.least)).SetMax([]byte(e.most))
	}
	width := max(1, bits.Len(uint(p.entries-1)))
	e.buf.open()
	*e.buf = appendIndices(append(*e.buf, byte(width)), e.indices, width)
	p.data = e.buf.take(levels)
	e.indices = e.indices[:0]
	clear(e.positions)
	return p
}

// appendIndices appends the RLE and bit-packed hybrid. A run begins only after a multiple of
// eight packed values.
func appendIndices(dst []byte, indices []uint32, width int) []byte {
	const minRun = 16
	for len(indices) > 0 {
		packed, run := 0, 0
		for ; packed < len(indices); packed += 8 {
			if run = runLength(indices[packed:]); run >= minRun {
				break
			}
		}
		if packed >= len(indices) {
			return appendPacked(dst, indices, width)
		}
		if packed > 0 {
			dst = appendPacked(dst, indices[:packed], width)
		}
		dst = le.AppendUint32(appendRun(dst, run), indices[packed])
		dst = dst[:len(dst)-4+(width+7)/8]
		indices = indices[packed+run:]
	}
	return dst
}

func runLength(indices []uint32) int {
	n := 1
	for n < len(indices) && indices[n] == indices[0] {
		n++
	}
	return n
}

func appendPacked(dst []byte, indices []uint32, width int) []byte {
	dst = appendPackedRun(dst, len(indices))
	var word uint64
	used := 0
	for i := range (len(indices) + 7) &^ 7 {
		if i < len(indices) {
			word |= uint64(indices[i]) << used
		}
		for used += width; used >= 8; used -= 8 {
			dst = append(dst, byte(word))
			word >>= 8
		}
	}
	return dst
}
