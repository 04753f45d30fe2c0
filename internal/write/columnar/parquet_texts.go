package columnar

import (
	"math/bits"
	"strings"
	"unicode/utf8"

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
}

func (e *texts) append(_ *chunk, v *Vector, rows int) {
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
	s = validText(s)
	if position == 0 {
		e.dictionary = e.dictionary[:0]
		e.least, e.most = s, s
	}
	e.least, e.most = min(e.least, s), max(e.most, s)
	e.dictionary = append(le.AppendUint32(e.dictionary, uint32(len(s))), s...)
	return position
}

func (e *texts) finish(c *chunk) {
	count := len(e.indices)
	if max(len(e.least), len(e.most)) <= maxBound {
		c.stats.SetMin([]byte(e.least)).SetMax([]byte(e.most))
	}
	c.addDictionary(len(e.positions), e.dictionary)
	width := max(1, bits.Len(uint(len(e.positions)-1)))
	c.addPage(pq.Encodings.RLEDict, count, appendIndices(append(c.beginPage(count), byte(width)), e.indices, width))
	e.indices = e.indices[:0]
	clear(e.positions)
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
		dst = appendRepeats(dst, run, indices[packed], width)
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

// validText mends bad UTF-8. The test is many times faster than the mending, which is seldom needed.
func validText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}
