package table

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// projection is a Format that takes wide rows, and gives another the table's rows and columns.
// It works inside groups, and so on as many cores as they are filled on.
type projection struct {
	columnar.Format
	table  *Table
	bounds capture.Bounds
}

// GroupSize asks for smaller groups when a source row makes more bytes than it has.
func (p *projection) GroupSize() (bytes, rows int) {
	bytes, rows = p.Format.GroupSize()
	in, out := p.table.sourceSize, columnar.RowSize(p.table.Fields)
	if p.table.options.Long {
		const name = 24 // bytes
		out = (out + name) * len(p.table.values)
	}
	return max(1, bytes/max(in, out)) * in, rows
}

func (p *projection) NewGroup() columnar.Group {
	g := &group{Group: p.Format.NewGroup(), table: p.table, bounds: p.bounds}
	g.room = make([]columnar.Vector, len(p.table.Fields))
	g.frame.Columns = make([]columnar.Vector, len(g.room))
	return g
}

func (p *projection) Commit(sealed columnar.Group) error {
	g := sealed.(*group)
	if g.rows == 0 {
		return nil
	}
	p.table.rows += int64(g.rows)
	g.rows = 0
	return p.Format.Commit(g.Group)
}

type group struct {
	columnar.Group
	table  *Table
	bounds capture.Bounds
	frame  columnar.Frame
	room   []columnar.Vector // for the columns that are not the source's own memory
	rows   int
}

func (g *group) Seal() error {
	if g.rows == 0 {
		return nil
	}
	return g.Group.Seal()
}

func (g *group) Append(f *columnar.Frame) {
	t := g.table
	times := f.Columns[slices.Index(t.keys, timeField)].I64
	from, to := 0, f.Rows
	if !t.options.binned() { // bins have been cut to the window
		from, to = g.bounds.Rows(&capture.Batch{Rows: f.Rows, Time: times})
	}
	if from >= to {
		return
	}
	g.frame.Key = f.Key
	g.frame.Rows = to - from
	for i, key := range t.Fields[:t.shared] {
		room := &g.room[i]
		switch key {
		case rankField:
			g.frame.Columns[i].I32 = constant(&room.I32, t.header.Rank, to-from)
		case wallField:
			room.I64 = append(room.I64[:0], times[from:to]...)
			for row := range room.I64 {
				room.I64[row] += t.header.WallOffsetNs
			}
			g.frame.Columns[i] = columnar.Vector{I64: room.I64, Absent: t.header.WallOffsetNs == 0}
		default:
			g.set(i, f, slices.Index(t.keys, key), from)
		}
	}
	if t.options.Long {
		g.appendLong(f, from)
		return
	}
	for i := range t.values {
		g.set(t.shared+i, f, len(t.keys)+i, from)
	}
	g.emit()
}

func (g *group) emit() {
	g.Group.Append(&g.frame)
	g.rows += g.frame.Rows
}

// set makes a column of the frame hold a column of f, from a row on.
func (g *group) set(column int, f *columnar.Frame, at, from int) {
	dst, room := &g.frame.Columns[column], &g.room[column]
	to := from + g.frame.Rows
	if f.Columns[at].Absent {
		*dst = columnar.Vector{Absent: true}
		return
	}
	v, have := &f.Columns[at], g.table.wide[at].Type
	switch want := g.table.Fields[column].Type; {
	case have == want:
		*dst = columnar.Vector{
			U8: cut(v.U8, from, to), U16: cut(v.U16, from, to), U32: cut(v.U32, from, to), U64: cut(v.U64, from, to),
			I32: cut(v.I32, from, to), I64: cut(v.I64, from, to), F64: cut(v.F64, from, to),
		}
	case want == columnar.Float64:
		*dst = columnar.Vector{F64: convert(&room.F64, v.I64[from:to])}
	case have == columnar.Uint16:
		*dst = columnar.Vector{I64: convert(&room.I64, v.U16[from:to])}
	default:
		*dst = columnar.Vector{I64: convert(&room.I64, v.U32[from:to])}
	}
	dst.Null = cut(v.Null, from, to)
}

// cut returns some rows of a slice that is in use, and nil for another.
func cut[T any](values []T, from, to int) []T {
	if len(values) < to {
		return nil
	}
	return values[from:to]
}

func convert[To, From simd.Number](room *[]To, values []From) []To {
	*room = simd.Resize(*room, len(values))
	dst := (*room)[:len(values)]
	for i, v := range values {
		dst[i] = To(v)
	}
	return dst
}
