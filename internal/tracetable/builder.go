package tracetable

import (
	"context"
	"slices"

	"github.com/rocspm/rocspm/internal/write/columnar"
)

// A frame is written when it has so many rows, or bytes of text.
const (
	frameRows = 2048
	frameText = 1 << 20
)

// builder makes frames a row at a time. Each call gives the next cell of the row.
type builder struct {
	ctx    context.Context
	writer *columnar.Writer
	frame  columnar.Frame
	column int
	bytes  int
	rows   int64
	err    error
}

func newBuilder(ctx context.Context, w *columnar.Writer, fields []columnar.Field) *builder {
	return &builder{ctx: ctx, writer: w, frame: columnar.Frame{Columns: make([]columnar.Vector, len(fields))}}
}

func (b *builder) cell() *columnar.Vector {
	b.column++
	return &b.frame.Columns[b.column-1]
}

// nullable says whether the next cell has a value. A column has it in every row or in none.
func (b *builder) nullable(present bool) *builder {
	v := &b.frame.Columns[b.column]
	v.Null = append(v.Null, !present)
	return b
}

func (b *builder) int32(x int32) *builder   { v := b.cell(); v.I32 = append(v.I32, x); return b }
func (b *builder) int64(x int64) *builder   { v := b.cell(); v.I64 = append(v.I64, x); return b }
func (b *builder) uint32(x uint32) *builder { v := b.cell(); v.U32 = append(v.U32, x); return b }
func (b *builder) uint64(x uint64) *builder { v := b.cell(); v.U64 = append(v.U64, x); return b }

func (b *builder) flag(set bool) *builder {
	v := b.cell()
	if v.U8 = append(v.U8, 0); set {
		v.U8[len(v.U8)-1] = 1
	}
	return b
}

func (b *builder) text(s string) *builder {
	v := b.cell()
	v.Str, b.bytes = append(v.Str, s), b.bytes+len(s)
	return b
}

func (b *builder) endRow() {
	b.column, b.frame.Rows = 0, b.frame.Rows+1
	if b.frame.Rows == frameRows || b.bytes >= frameText {
		b.flush()
	}
}

func (b *builder) flush() {
	frame := columnar.Frame{Rows: b.frame.Rows, Columns: slices.Clone(b.frame.Columns)}
	for i := range frame.Columns {
		v := &b.frame.Columns[i]
		if !slices.Contains(v.Null, true) {
			frame.Columns[i].Null = nil
		}
		v.U8, v.U32, v.U64, v.I32, v.I64, v.Str, v.Null = v.U8[:0], v.U32[:0], v.U64[:0], v.I32[:0], v.I64[:0], v.Str[:0], v.Null[:0]
	}
	if b.err == nil {
		b.err = b.writer.Write(&frame)
	}
	if b.err == nil {
		b.err = context.Cause(b.ctx)
	}
	b.rows, b.frame.Rows, b.bytes = b.rows+int64(frame.Rows), 0, 0
}
