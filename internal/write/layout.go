package write

import (
	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// The columns that come before the counters.
const (
	columnGPU = iota
	columnXCC
	columnTime
	columnTicks
	columnFlags
	fixedColumns
)

// Layout is the lossless table of a recording: the fixed columns, then the union of its streams'
// columns. A column that some stream lacks is nullable.
type Layout struct {
	Fields    []columnar.Field
	header    *capture.Header
	positions map[string]int
}

// NewLayout returns the table for a valid header.
func NewLayout(h *capture.Header) *Layout {
	l := &Layout{header: h, positions: map[string]int{}, Fields: []columnar.Field{
		columnGPU:   {Name: "gpu", Type: columnar.Int32},
		columnXCC:   {Name: "xcc", Type: columnar.Int32},
		columnTime:  {Name: "time_ns", Type: columnar.Int64},
		columnTicks: {Name: "gpu_ticks", Type: columnar.Uint64},
		columnFlags: {Name: "flags", Type: columnar.Uint8},
	}}
	streams := map[int]int{} // that have each column
	for _, stream := range h.Streams {
		for _, column := range stream.Columns {
			at, known := l.positions[column.Name]
			if !known {
				at = len(l.Fields)
				l.positions[column.Name] = at
				l.Fields = append(l.Fields, columnar.Field{Name: column.Name, Type: columnar.Uint16})
			}
			if column.Bits == 32 {
				l.Fields[at].Type = columnar.Uint32
			}
			streams[at]++
			l.Fields[at].Nullable = streams[at] < len(h.Streams)
		}
	}
	return l
}

// Key numbers the XCCs of all GPUs, in order.
func Key(gpu, xcc int) int { return gpu<<8 | xcc }

// Framer presents batches as frames of a Layout, without copying their values.
type Framer struct {
	layout    *Layout
	frame     columnar.Frame
	stream    int
	positions []int // of the stream's columns
}

// NewFramer returns a Framer, for one goroutine.
func (l *Layout) NewFramer() *Framer {
	return &Framer{layout: l, frame: columnar.Frame{Columns: make([]columnar.Vector, len(l.Fields))}, stream: -1}
}

// Frame returns the rows of b, which last as long as b and until the next call.
func (f *Framer) Frame(b *capture.Batch) *columnar.Frame {
	stream := &f.layout.header.Streams[b.Stream]
	if b.Stream != f.stream {
		f.switchTo(stream)
		f.stream = b.Stream
	}
	f.frame.Key, f.frame.Rows = Key(stream.GPU, b.XCC), b.Rows
	columns := f.frame.Columns
	repeat(&columns[columnGPU].I32, stream.GPU, b.Rows)
	repeat(&columns[columnXCC].I32, b.XCC, b.Rows)
	columns[columnTime].I64, columns[columnTicks].U64, columns[columnFlags].U8 = b.Time, b.Ticks, b.Flags
	for i, at := range f.positions {
		switch v, values := &columns[at], &b.Values[i]; {
		case values.U32 != nil:
			v.U32 = values.U32
		case f.layout.Fields[at].Type == columnar.Uint16:
			v.U16 = values.U16
		default: // another stream has this column in 32 bits
			v.U32 = simd.Resize(v.U32, b.Rows)
			clear(v.U32)
			simd.Add16(v.U32, values.U16)
		}
	}
	return &f.frame
}

func (f *Framer) switchTo(stream *capture.Stream) {
	simd.Fill(f.frame.Columns[fixedColumns:], columnar.Vector{Absent: true})
	f.positions = f.positions[:0]
	for i := range stream.Columns {
		at := f.layout.positions[stream.Columns[i].Name]
		f.positions = append(f.positions, at)
		f.frame.Columns[at].Absent = false
	}
}

// repeat makes *column hold v so many times. It fills the whole capacity, so that it seldom has to.
func repeat(column *[]int32, v, rows int) {
	if rows > cap(*column) || (*column)[0] != int32(v) {
		*column = simd.Resize(*column, rows)
		simd.Fill((*column)[:cap(*column)], int32(v))
	}
	*column = (*column)[:rows]
}
