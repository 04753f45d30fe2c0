package table

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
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
	// pipe has a full frame encoded while the next is made.
	pipe   *ordered.Pipe[*columnar.Frame]
	frame  columnar.Frame
	column int
	bytes  int
	rows   int64
}

// newBuilder returns one that must be closed or finished.
func newBuilder(ctx context.Context, file columnar.Format, fields []columnar.Field) *builder {
	newFrame := func() *columnar.Frame { return &columnar.Frame{Columns: make([]columnar.Vector, len(fields))} }
	b := &builder{ctx: ctx, writer: columnar.NewWriter(file, fields), frame: *newFrame()}
	nothing := func(*columnar.Frame) error { return nil }
	b.pipe = ordered.New(1, []*columnar.Frame{newFrame(), newFrame()}, b.write, nothing)
	return b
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

func push[T any](column *[]T, x T) { *column = append(*column, x) }

func (b *builder) int32(x int)     { push(&b.cell().I32, int32(x)) }
func (b *builder) int64(x int64)   { push(&b.cell().I64, x) }
func (b *builder) uint32(x uint32) { push(&b.cell().U32, x) }
func (b *builder) uint64(x uint64) { push(&b.cell().U64, x) }

// float64 takes NaN for null.
func (b *builder) float64(x float64) { push(&b.nullable(!math.IsNaN(x)).cell().F64, x) }

func (b *builder) flag(set bool) {
	var x uint8
	if set {
		x = 1
	}
	push(&b.cell().U8, x)
}

func (b *builder) text(s string) {
	push(&b.cell().Str, s)
	b.bytes += len(s)
}

func (b *builder) endRow() error {
	b.column = 0
	b.frame.Rows++
	if b.frame.Rows < frameRows && b.bytes < frameText {
		return nil
	}
	if err := b.flush(); err != nil {
		return err
	}
	return context.Cause(b.ctx)
}

// flush has the frame written, and takes the memory of an earlier one for the next.
func (b *builder) flush() error {
	earlier, err := b.pipe.Next()
	if err != nil {
		return err
	}
	b.rows, b.bytes = b.rows+int64(b.frame.Rows), 0
	b.frame, *earlier = columnar.Frame{Columns: earlier.Columns}, b.frame
	b.pipe.Put()
	for i, v := range b.frame.Columns {
		b.frame.Columns[i] = columnar.Vector{
			U8: v.U8[:0], U32: v.U32[:0], U64: v.U64[:0], I32: v.I32[:0], I64: v.I64[:0],
			F64: v.F64[:0], Str: v.Str[:0], Null: v.Null[:0],
		}
	}
	return nil
}

// write leaves out the lists of nulls that have none, which are quicker to encode so.
func (b *builder) write(_ int, f *columnar.Frame) error {
	full := columnar.Frame{Rows: f.Rows, Columns: slices.Clone(f.Columns)}
	for i, v := range full.Columns {
		if !slices.Contains(v.Null, true) {
			full.Columns[i].Null = nil
		}
	}
	return b.writer.Write(&full)
}

// close commits the last rows.
func (b *builder) close() error {
	_ = b.flush() // The pipe repeats its error.
	if err := b.pipe.Close(); err != nil {
		return err
	}
	return b.writer.Flush()
}

// finish commits the last rows and closes the file. cause is why the rows ended early, or nil.
func (b *builder) finish(file columnar.Format, metadata capture.Metadata, cause error) error {
	flushErr := b.close()
	metadata.Truncated = cause != nil || flushErr != nil
	fileErr := file.Close(metadata) // says what became of the file
	return cmp.Or(fileErr, cause, flushErr)
}
