package columnar

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

// Each column takes 60 values that lie far apart, so an index needs 6 bits where a delta needs 15 or more.
func TestCountsThatMoveInLargeStepsAreSmallAndReadBack(t *testing.T) {
	t.Parallel()
	const rows = 40_000
	r := rand.New(rand.NewPCG(9, 10))
	fields := []Field{
		{Name: "row", Type: Int32}, {Name: "narrow", Type: Uint16}, {Name: "wide", Type: Uint32},
		{Name: "nulls", Type: Uint32, Nullable: true}, {Name: "long", Type: Int64},
	}
	frame := &Frame{Rows: rows, Columns: make([]Vector, len(fields))}
	want := testenv.Table{Order: []string{"row"}, Metadata: map[string]any{"complete": true}}
	for i, field := range fields {
		column, v := testenv.Column{Name: field.Name, Type: typeNames[field.Type]}, &frame.Columns[i]
		for row := range uint64(rows) {
			x := []uint64{row, 1000, 70_000_000, 70_000_000, 100}[i]
			if i > 0 {
				x *= r.Uint64N(60)
			}
			column.Values = append(column.Values, appendValue(v, field.Type, x))
			if field.Nullable {
				if v.Null = append(v.Null, r.IntN(50) == 0); v.Null[row] {
					column.Values[row] = nil
				}
			}
		}
		want.Columns = append(want.Columns, column)
	}
	d := &disk{room: math.MaxInt}
	if err := write(t, d, ".parquet", fields, []*Frame{frame}, rows); err != nil {
		t.Fatal(err)
	}
	if most := 4 * rows * 7 / 8; len(d.data) > most {
		t.Errorf("the file has %d bytes, want at most %d", len(d.data), most)
	}
	testenv.ReadBack(t, want, d.save(t, ".parquet"))
}
