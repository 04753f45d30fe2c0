package arrowipc

import (
	"bytes"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Columns collects frames in Arrow's layout.
type Columns struct {
	fields  []columnar.Field
	schema  *arrow.Schema
	columns []column
	rows    int
}

type column struct {
	valid  columnar.Validity
	values []byte // for strings, their offsets
	text   []byte
}

// NewColumns returns empty columns for a schema that Schema made from fields.
func NewColumns(fields []columnar.Field, schema *arrow.Schema) *Columns {
	return &Columns{fields: fields, schema: schema, columns: make([]column, len(fields))}
}

// Append copies the rows of a frame.
func (c *Columns) Append(f *columnar.Frame) {
	c.rows += f.Rows
	for i, field := range c.fields {
		col, v := &c.columns[i], &f.Columns[i]
		col.valid.Append(v, f.Rows)
		switch {
		case field.Type == columnar.String:
			col.appendStrings(v, f.Rows)
		case v.Absent:
			col.values = append(col.values, make([]byte, f.Rows*field.Type.Size())...)
		default:
			col.values = append(col.values, v.Bytes(field.Type, f.Rows)...)
		}
	}
}

func (c *column) appendStrings(v *columnar.Vector, rows int) {
	if len(c.values) == 0 {
		c.values = le.AppendUint32(c.values, 0)
	}
	for row := range rows {
		if !v.IsNull(row) {
			c.text = append(c.text, strings.ToValidUTF8(v.Str[row], "\uFFFD")...)
		}
		c.values = le.AppendUint32(c.values, uint32(len(c.text)))
	}
}

// Record returns the rows so far. It shares their memory.
func (c *Columns) Record() arrow.Record {
	arrays := make([]arrow.Array, len(c.columns))
	for i, field := range c.fields {
		col := &c.columns[i]
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(col.values)}
		if col.valid.Nulls > 0 {
			buffers[0] = memory.NewBufferBytes(col.valid.Bits)
		}
		if field.Type == columnar.String {
			buffers = append(buffers, memory.NewBufferBytes(col.text))
		}
		arrays[i] = array.MakeFromData(array.NewData(types[field.Type], c.rows, buffers, nil, col.valid.Nulls, 0))
	}
	return array.NewRecord(c.schema, arrays, int64(c.rows))
}

// group is one record batch.
type group struct {
	*Columns
	writer   *ipc.Writer // of a stream of its own, into message
	begun    bool
	arena    *columnar.Arena
	message  columnar.Gather
	bodySize int64
}

func newGroup(fields []columnar.Field) *group {
	g := &group{Columns: NewColumns(fields, Schema(fields, nil))}
	g.writer = ipc.NewWriter(&g.message, ipc.WithSchema(g.schema))
	return g
}

func (g *group) Reserve(rows int) {
	g.arena.Reset(len(g.fields), rows*columnar.RowSize(g.fields))
	for i, field := range g.fields {
		g.columns[i].values = g.arena.Take(rows * field.Type.Size())
	}
}

func (g *group) Seal() error {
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

func (g *group) reset() {
	g.rows = 0
	g.message.Reset()
	for i := range g.columns {
		c := &g.columns[i]
		c.valid.Reset()
		c.values, c.text = c.values[:0], c.text[:0]
	}
}
