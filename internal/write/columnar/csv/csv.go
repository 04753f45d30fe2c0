// Package csv writes tables as comma-separated text that spreadsheets cannot take for formulas.
package csv

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rocspm/rocspm/internal/write/columnar"
)

type format struct {
	fields  []columnar.Field
	lineEnd string
	file    *columnar.GroupFile
}

// New returns a CSV file with a line of names. A null is an empty cell.
func New(out columnar.Output, fields []columnar.Field, o columnar.Options) (columnar.Format, error) {
	f := &format{fields: fields, lineEnd: "\n"}
	var names []byte
	for _, field := range fields {
		names = append(AppendText(names, field.Name), ',')
	}
	if o.Simulated {
		names, f.lineEnd = append(names, "simulated,"...), ",1\n"
	}
	f.file = columnar.NewGroupFile(out, append(bytes.TrimSuffix(names, []byte(",")), '\n'))
	return f, nil
}

func (f *format) NewGroup() columnar.Group     { return &group{format: f} }
func (f *format) GroupSize() (bytes, rows int) { return 1 << 20, math.MaxInt }

func (f *format) Commit(sealed columnar.Group) error {
	g := sealed.(*group)
	err := f.file.Append(g.text)
	g.text = g.text[:0]
	return err
}

func (f *format) Close([]byte) error {
	return f.file.Finish(nil, func(int, []byte) error { return nil })
}

type group struct {
	*format
	text   []byte
	counts [][]uint16 // of the frame in hand: its 16-bit columns without nulls
}

func (g *group) Reserve(int) {}
func (g *group) Seal() error { return nil }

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

func (g *group) Append(f *columnar.Frame) {
	g.counts = g.counts[:0]
	for i, field := range g.fields {
		var counts []uint16
		if v := &f.Columns[i]; field.Type == columnar.Uint16 && !v.Absent && v.Null == nil {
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
			if v := &f.Columns[i]; !v.IsNull(row) {
				text = appendCell(text, g.fields[i].Type, v, row)
			}
			text = append(text, ',')
		}
		text = append(text[:len(text)-1], g.lineEnd...)
	}
	g.text = text
}

func appendCell(dst []byte, t columnar.Type, v *columnar.Vector, row int) []byte {
	switch t {
	case columnar.Uint8:
		return strconv.AppendUint(dst, uint64(v.U8[row]), 10)
	case columnar.Uint16:
		return strconv.AppendUint(dst, uint64(v.U16[row]), 10)
	case columnar.Uint32:
		return strconv.AppendUint(dst, uint64(v.U32[row]), 10)
	case columnar.Uint64:
		return strconv.AppendUint(dst, v.U64[row], 10)
	case columnar.Int32:
		return strconv.AppendInt(dst, int64(v.I32[row]), 10)
	case columnar.Int64:
		return strconv.AppendInt(dst, v.I64[row], 10)
	case columnar.Float64:
		return appendFloat(dst, v.F64[row])
	case columnar.Timestamp:
		return time.Unix(0, v.I64[row]).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000000000Z")
	}
	return AppendText(dst, v.Str[row])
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

// AppendText appends s as one cell. Text that a spreadsheet would run as a formula gets an
// apostrophe in front. Semicolons and tabs are quoted too, as some spreadsheets split at them.
func AppendText(dst []byte, s string) []byte {
	s = strings.ToValidUTF8(s, "\uFFFD")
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
