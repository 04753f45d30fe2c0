package shape

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/table"
)

// longFields returns the columns that take the place of the values in the long layout.
func (s *Schema) longFields(o *Options) []table.Field {
	fields := []table.Field{{Name: "name", Type: table.String}}
	if o.Detail == Instance {
		fields = append(fields, table.Field{Name: "se", Type: table.Int32, Nullable: true}, table.Field{Name: "instance", Type: table.Int32})
	}
	kind := table.Int64
	if slices.ContainsFunc(s.values, func(v value) bool { return v.isMetric() }) {
		kind = table.Float64
	}
	return append(fields, table.Field{Name: "value", Type: kind, Nullable: true})
}

// appendLong repeats the frame's keys for each value that its source has.
func (g *group) appendLong(f *table.Frame, from int) {
	t, rows := g.projection.table, g.frame.Rows
	columns, room := g.frame.Columns[t.shared:], g.room[t.shared:]
	for i, at := range g.projection.values {
		if at < 0 || f.Columns[at].Absent {
			continue
		}
		v := &t.values[i]
		columns[0].Str = repeat(&room[0].Str, cmp.Or(v.counter, v.Name), rows)
		if t.options.Detail == Instance {
			columns[1] = table.Vector{I32: repeat(&room[1].I32, int32(v.se), rows), Absent: v.se < 0}
			columns[2].I32 = repeat(&room[2].I32, int32(v.instance), rows)
		}
		g.set(len(t.Fields)-1, f, at, from)
		g.emit()
	}
}
