package columnar

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
)

type csvFile struct {
	fields  []Field
	lineEnd string
	file    *groupFile
}

// NewCSV returns a CSV file with a line of names. A null is an empty cell.
// It has no metadata, so simulated data gets a last column of ones, named "simulated".
func NewCSV(out Output, fields []Field, known capture.Metadata) (Format, error) {
	f := &csvFile{fields: fields, lineEnd: "\n"}
	var names []byte
	for _, field := range fields {
		names = append(appendText(names, field.Name), ',')
	}
	if known.Simulated {
		names = append(names, "simulated,"...)
		f.lineEnd = ",1\n"
	}
	f.file = newGroupFile(out, append(bytes.TrimSuffix(names, []byte(",")), '\n'))
	return f, nil
}

func (f *csvFile) NewGroup() Group              { return &csvLines{csvFile: f} }
func (f *csvFile) GroupSize() (bytes, rows int) { return f.file.fit(1 << 20), math.MaxInt }

// cellSizes holds the longest cell of each type, with its comma. A string may get quotes and an apostrophe.
var cellSizes = [...]int{
	Uint8: 4, Uint16: 6, Uint32: 11, Uint64: 21, Int32: 12, Int64: 21, Float64: 25, String: 4, Timestamp: 31,
}

func (f *csvFile) Cost() (row, group int) {
	for _, field := range f.fields {
		row += cellSizes[field.Type]
	}
	return row + len(f.lineEnd), 0
}

func (f *csvFile) HasDictionaries() bool { return false }

func (f *csvFile) Commit(sealed Group) error {
	g := sealed.(*csvLines)
	err := f.file.Append(g.text)
	g.text = g.text[:0]
	return err
}

func (f *csvFile) Close(final capture.Metadata) error {
	return f.file.Finish(final, func(int, []byte) error { return nil })
}

type csvLines struct {
	*csvFile
	text   []byte
	counts [][]uint16 // of the frame in hand: its 16-bit columns without nulls
}

func (g *csvLines) Reserve(int) {}
func (g *csvLines) Seal() error { return nil }

// smallCells holds the cells of the commonest counts: digits and a comma, and in the last byte their length.
var smallCells = sync.OnceValue(func() *[10_000]uint64 {
	cells := new([10_000]uint64)
	for n := range cells {
		cell := [8]byte{}
		cell[7] = byte(copy(cell[:], strconv.Itoa(n)+","))
		cells[n] = binary.LittleEndian.Uint64(cell[:])
	}
	return cells
})

func (g *csvLines) Append(f *Frame) {
	g.counts = g.counts[:0]
	for i, field := range g.fields {
		var counts []uint16
		if v := &f.Columns[i]; field.Type == Uint16 && !v.Absent && v.Null == nil {
			counts = v.U16
		}
		g.counts = append(g.counts, counts)
	}
	text, cells := g.text, smallCells()
	for row := range f.Rows {
		for i, counts := range g.counts {
			if row < len(counts) && int(counts[row]) < len(cells) {
				cell := cells[counts[row]]
				text = binary.LittleEndian.AppendUint64(text, cell)[:len(text)+int(cell>>56)]
				continue
			}
			if v := &f.Columns[i]; !v.isNull(row) {
				text = appendCell(text, g.fields[i].Type, v, row)
			}
			text = append(text, ',')
		}
		text = append(text[:len(text)-1], g.lineEnd...)
	}
	g.text = text
}

func appendCell(dst []byte, t Type, v *Vector, row int) []byte {
	switch t {
	case Uint8:
		return strconv.AppendUint(dst, uint64(v.U8[row]), 10)
	case Uint16:
		return strconv.AppendUint(dst, uint64(v.U16[row]), 10)
	case Uint32:
		return strconv.AppendUint(dst, uint64(v.U32[row]), 10)
	case Uint64:
		return strconv.AppendUint(dst, v.U64[row], 10)
	case Int32:
		return strconv.AppendInt(dst, int64(v.I32[row]), 10)
	case Int64:
		return strconv.AppendInt(dst, v.I64[row], 10)
	case Float64:
		return appendFloat(dst, v.F64[row])
	case Timestamp:
		return time.Unix(0, v.I64[row]).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000000000Z")
	}
	return appendText(dst, v.Str[row])
}

// appendFloat gives a whole number a decimal point, so that a reader that guesses types from the
// first rows does not take the column for integers.
func appendFloat(dst []byte, v float64) []byte {
	switch {
	case math.IsInf(v, 1):
		return append(dst, "inf"...)
	case math.IsInf(v, -1):
		return append(dst, "-inf"...)
	case v == math.Trunc(v) && math.Abs(v) < 1e16:
		return strconv.AppendFloat(dst, v, 'f', 1, 64)
	}
	return strconv.AppendFloat(dst, v, 'g', -1, 64)
}

// appendText appends s as one cell. Text that a spreadsheet would run as a formula gets an
// apostrophe in front. Semicolons and tabs are quoted too, as some spreadsheets split at them.
func appendText(dst []byte, s string) []byte {
	s = validText(s)
	if rest := strings.TrimLeft(s, " \t\r\n"); rest != "" && strings.IndexByte("=+-@", rest[0]) >= 0 {
		s = "'" + s
	}
	if s != "" && !strings.ContainsAny(s, ",;\"\t\r\n") {
		return append(dst, s...)
	}
	dst = append(dst, '"')
	dst = append(dst, strings.ReplaceAll(s, `"`, `""`)...)
	return append(dst, '"')
}
