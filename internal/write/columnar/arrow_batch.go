package columnar

import (
	"bytes"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// ArrowColumns collects frames in Arrow's layout.
type ArrowColumns struct {
	fields  []Field
	schema  *arrow.Schema
	columns []arrowColumn
	rows    int
}

type arrowColumn struct {
	valid  validity
	values []byte // for strings, their offsets
	text   []byte
}

// NewArrowColumns returns empty columns for a schema that ArrowSchema made from fields.
func NewArrowColumns(fields []Field, schema *arrow.Schema) *ArrowColumns {
	return &ArrowColumns{fields: fields, schema: schema, columns: make([]arrowColumn, len(fields))}
}

// Append copies the rows of a frame.
func (c *ArrowColumns) Append(f *Frame) {
	c.rows += f.Rows
	for i, field := range c.fields {
		col, v := &c.columns[i], &f.Columns[i]
		col.valid.Append(v, f.Rows)
		switch {
		case field.Type == String:
			col.appendStrings(v, f.Rows)
		case v.Absent:
			col.values = append(col.values, make([]byte, f.Rows*field.FileType().Size())...)
		case field.Widen && field.Type == Uint16:
			col.values = appendWidened(col.values, v.U16[:f.Rows])
		case field.Widen:
			col.values = appendWidened(col.values, simd.Cast[uint32](v.bytes(field.Type, f.Rows)))
		default:
			col.values = append(col.values, v.bytes(field.Type, f.Rows)...)
		}
	}
}

func (c *arrowColumn) appendStrings(v *Vector, rows int) {
	if len(c.values) == 0 {
		c.values = le.AppendUint32(c.values, 0)
	}
	for row := range rows {
		if !v.isNull(row) {
			c.text = append(c.text, validText(v.Str[row])...)
		}
		c.values = le.AppendUint32(c.values, uint32(len(c.text)))
	}
}

// Record returns the rows so far. It shares their memory.
func (c *ArrowColumns) Record() arrow.Record {
	arrays := make([]arrow.Array, len(c.columns))
	for i, field := range c.fields {
		col := &c.columns[i]
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(col.values)}
		if col.valid.Nulls > 0 {
			buffers[0] = memory.NewBufferBytes(col.valid.Bits)
		}
		if field.Type == String {
			buffers = append(buffers, memory.NewBufferBytes(col.text))
		}
		data := array.NewData(arrowTypes[field.FileType()], c.rows, buffers, nil, col.valid.Nulls, 0)
		arrays[i] = array.MakeFromData(data)
	}
	return array.NewRecord(c.schema, arrays, int64(c.rows))
}

// arrowBatch is one record batch.
type arrowBatch struct {
	*ArrowColumns
	writer   *ipc.Writer // of a stream of its own, into message
	begun    bool
	arena    *Arena
	message  gather
	bodySize int64
}

func (g *arrowBatch) Reserve(rows int) {
	g.arena.Reset(len(g.fields), rows*FileRowSize(g.fields))
	for i, field := range g.fields {
		g.columns[i].values = g.arena.Take(rows * field.FileType().Size())
	}
}

func (g *arrowBatch) Seal() error {
	record := g.Record()
	if !g.begun { // the first write begins with the schema, which the file has already
		g.begun = true
		if err := g.writer.Write(record.NewSlice(0, 1)); err != nil {
			return err
		}
		g.message.Reset()
	}
	for i := range g.columns {
		g.message.Lend(g.columns[i].values)
		g.message.Lend(g.columns[i].text)
	}
	if err := g.writer.Write(record); err != nil {
		return err
	}
	prefix := bytes.Join(g.message.Pieces[:2], nil) // the marker and the length are written apart
	g.bodySize = g.message.Tell() - prefixSize - int64(le.Uint32(prefix[4:]))
	return nil
}

func (g *arrowBatch) reset() {
	g.rows = 0
	g.message.Reset()
	for i := range g.columns {
		c := &g.columns[i]
		c.valid.Reset()
		c.values = c.values[:0]
		c.text = c.text[:0]
	}
}
