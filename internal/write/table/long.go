package table

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// longFields returns the columns that take the place of the values in the long layout.
func (s *Schema) longFields(o *Options) []columnar.Field {
	fields := []columnar.Field{{Name: "name", Type: columnar.String}}
	if o.Detail == bins.Instance {
		fields = append(fields,
			columnar.Field{Name: "se", Type: columnar.Int32, Nullable: true},
			columnar.Field{Name: "instance", Type: columnar.Int32})
	}
	kind := columnar.Int64
	if slices.ContainsFunc(s.values, func(v value) bool { return v.isMetric() }) {
		kind = columnar.Float64
	}
	return append(fields, columnar.Field{Name: "value", Type: kind, Nullable: true})
}

// appendLong repeats the frame's keys for each value that its source has.
func (g *group) appendLong(f *columnar.Frame, from int) {
	t, rows := g.table, g.frame.Rows
	columns, room := g.frame.Columns[t.shared:], g.room[t.shared:]
	for i := range t.values {
		at := len(t.keys) + i
		if f.Columns[at].Absent {
			continue
		}
		v := &t.values[i]
		columns[0].Str = repeat(&room[0].Str, cmp.Or(v.counter, v.Name), rows)
		if t.options.Detail == bins.Instance {
			columns[1] = columnar.Vector{I32: repeat(&room[1].I32, int32(v.se), rows), Absent: v.se < 0}
			columns[2].I32 = repeat(&room[2].I32, int32(v.instance), rows)
		}
		g.set(len(t.Fields)-1, f, at, from)
		g.emit()
	}
}
