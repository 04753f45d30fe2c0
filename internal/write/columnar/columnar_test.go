package columnar

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow/go/v15/parquet/file"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/testenv"
)

var formats = map[string]NewFormat{
	".parquet": NewParquet, ".arrow": NewArrowFile, ".arrows": NewArrowStream, ".csv": NewCSV,
}

// disk is an Output with room for so many bytes.
type disk struct {
	data []byte
	room int
}

func (d *disk) Size() int64 { return int64(len(d.data)) }

func (d *disk) WriteAll(pieces ...[]byte) error {
	for _, p := range pieces {
		n := min(len(p), d.room-len(d.data))
		d.data = append(d.data, p[:n]...)
		if n < len(p) {
			return syscall.ENOSPC
		}
	}
	return nil
}

func (d *disk) Room() int { return d.room }

func (d *disk) Live() bool { return false }

func (d *disk) Truncate(size int64) error {
	d.data = d.data[:size]
	return nil
}

func (d *disk) save(t *testing.T, extension string) string {
	path := filepath.Join(t.TempDir(), "table"+extension)
	if err := os.WriteFile(path, d.data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// smallGroups makes a format seal its groups early.
type smallGroups struct {
	Format
	rows int
}

func (s smallGroups) GroupSize() (bytes, rows int) { return 1 << 20, s.rows }

func write(t *testing.T, d *disk, extension string, fields []Field, frames []*Frame, groupRows int) error {
	metadata := capture.Metadata{Simulated: true, Complete: true, Host: "é"}
	format, err := formats[extension](d, fields, metadata)
	if err != nil {
		t.Fatal(err)
	}
	w := NewWriter(smallGroups{format, groupRows}, fields)
	for _, f := range frames {
		_ = w.Write(f) // Close reports it again
	}
	_ = w.Flush()
	return format.Close(metadata)
}

var typeNames = []string{"uint8", "uint16", "uint32", "uint64", "int32", "int64", "double", "string", "timestamp"}

// appendValue adds the value that the bits stand for to v, and returns it.
func appendValue(v *Vector, t Type, bits uint64) any {
	switch t {
	case Uint8:
		v.U8 = append(v.U8, uint8(bits))
		return uint8(bits)
	case Uint16:
		v.U16 = append(v.U16, uint16(bits))
		return uint16(bits)
	case Uint32:
		v.U32 = append(v.U32, uint32(bits))
		return uint32(bits)
	case Uint64:
		v.U64 = append(v.U64, bits)
		return bits
	case Int32:
		v.I32 = append(v.I32, int32(bits))
		return int32(bits)
	case Int64:
		v.I64 = append(v.I64, int64(bits))
		return int64(bits)
	case Float64:
		v.F64 = append(v.F64, float64(int32(bits))/7)
		return float64(int32(bits)) / 7
	case Timestamp: // DuckDB keeps microseconds
		v.I64 = append(v.I64, int64(int32(bits))*1000)
		return int64(int32(bits)) * 1000
	}
	s := []string{"", "gemm<1, 2>", "a \"b\"\nc", "日本", fmt.Sprint("k", bits%700)}[min(4, bits%9)]
	v.Str = append(v.Str, s)
	return s
}

// patterns are the kinds of series that stress an encoder.
var patterns = []func(r *rand.Rand, row int) uint64{
	func(*rand.Rand, int) uint64 { return 5 },
	func(r *rand.Rand, _ int) uint64 { return r.Uint64() },
	func(r *rand.Rand, _ int) uint64 { return 1000 + r.Uint64N(90) },
	func(r *rand.Rand, row int) uint64 { return r.Uint64() >> (row / 130 * 3 % 64) },
	func(_ *rand.Rand, row int) uint64 { return uint64(row / 40) },
	func(r *rand.Rand, row int) uint64 { return 7 + r.Uint64N([]uint64{120, 1, 3, 1, 40}[row/300%5]) }, // levels
	func(r *rand.Rand, _ int) uint64 { return r.Uint64N(9) - 4 },
	func(r *rand.Rand, _ int) uint64 { return math.MaxInt32 - 1<<20 + r.Uint64N(1<<21) }, // across the sign of 32 bits
	func(r *rand.Rand, _ int) uint64 { return math.MaxInt32 - r.Uint64N(1<<21) },
	func(_ *rand.Rand, row int) uint64 { return uint64(row*7800 + row/100*340_000_000) }, // times with pauses
	func(r *rand.Rand, _ int) uint64 {
		return []uint64{0, math.MaxUint64, math.MaxInt64, 1 << 63, math.MaxInt32, 1 << 31, 0x7FFF, 0x8000}[r.IntN(8)]
	},
}

// everything returns frames of two keys with every type, pattern and kind of null.
func everything() (fields []Field, frames []*Frame, want testenv.Table) {
	fields = []Field{{Name: "key", Type: Int32}}
	for kind, name := range typeNames {
		for p := range 2 * len(patterns) {
			fields = append(fields, Field{Name: fmt.Sprint(name, "_", p), Type: Type(kind), Nullable: p%2 == 1})
		}
	}
	for _, kind := range []Type{Uint16, Uint32} {
		for p := range 2 * len(patterns) {
			name := fmt.Sprint("widened_", typeNames[kind], "_", p)
			fields = append(fields, Field{Name: name, Type: kind, Widen: true, Nullable: p%2 == 1})
		}
	}
	fields[1].Unit = "B/s"
	want = testenv.Table{Order: []string{"key"}, Units: map[string]string{fields[1].Name: "B/s"}}
	for _, f := range fields {
		want.Columns = append(want.Columns, testenv.Column{Name: f.Name, Type: typeNames[f.FileType()]})
	}
	r := rand.New(rand.NewPCG(1, 2))
	for n, rows := range []int{1, 127, 1, 2, 128, 129, 1500, 3, 17, 256, 5, 2900, 1} {
		f := &Frame{Key: n % 2, Rows: rows, Columns: make([]Vector, len(fields))}
		for i, field := range fields {
			v, nulls := &f.Columns[i], field.Nullable && r.IntN(2) == 0
			v.Absent = field.Nullable && r.IntN(4) == 0
			for row := range rows {
				bits := uint64(f.Key)
				if i > 0 {
					bits = patterns[(i-1)/2%len(patterns)](r, row)
				}
				value := appendValue(v, field.Type, bits)
				if nulls {
					v.Null = append(v.Null, r.IntN(3) == 0)
				}
				if v.Absent || nulls && v.Null[row] {
					value = nil
				}
				want.Columns[i].Values = append(want.Columns[i].Values, value)
			}
		}
		frames = append(frames, f)
	}
	return fields, frames, want
}

func TestEveryTypeReadsBack(t *testing.T) {
	t.Parallel()
	fields, frames, want := everything()
	want.Metadata = map[string]any{"host": "é", "complete": true}
	var paths []string
	for extension := range formats {
		d := &disk{room: math.MaxInt}
		if err := write(t, d, extension, fields, frames, 250); err != nil {
			t.Fatal(extension, err)
		}
		paths = append(paths, d.save(t, extension))
	}
	testenv.ReadBack(t, want, paths...)
}

func counting(frames, rows int) ([]Field, []*Frame, []any) {
	r := rand.New(rand.NewPCG(3, 4))
	var all []*Frame
	var values []any
	for range frames {
		f := &Frame{Rows: rows, Columns: make([]Vector, 1)}
		for range rows {
			values = append(values, appendValue(&f.Columns[0], Uint32, uint64(1e9+r.Uint32N(3e9))))
		}
		all = append(all, f)
	}
	return []Field{{Name: "n", Type: Uint32}}, all, values
}

func TestFullDiskLeavesWholeGroups(t *testing.T) {
	t.Parallel()
	// A group is a little over 40,000 bytes, or 130,000 as text. With room for three and a bit, the
	// fourth fails, and three are left. With room for a little less than all, the footer fails.
	fields, frames, values := counting(4, 10_000)
	var paths []string
	for _, extension := range []string{".parquet", ".arrow", ".csv"} {
		whole := &disk{room: math.MaxInt}
		if err := write(t, whole, extension, fields, frames, 10_000); err != nil {
			t.Fatal(err)
		}
		for _, room := range []int{len(whole.data) * 7 / 8, len(whole.data) - 1} {
			d := &disk{room: room}
			err := write(t, d, extension, fields, frames, 10_000)
			if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "readable") {
				t.Errorf("%s in %d bytes: %v", extension, room, err)
			}
			paths = append(paths, d.save(t, extension))
		}
		if err := write(t, &disk{room: 3}, extension, fields, frames, 10_000); err != syscall.ENOSPC {
			t.Errorf("%s without any room: %v", extension, err)
		}
	}
	testenv.ReadBack(t, testenv.Table{
		Columns: []testenv.Column{{Name: "n", Type: "uint32", Values: values[:30_000]}}, Order: []string{"n"},
		Metadata: map[string]any{"complete": false, "truncated": true, "host": "é"},
	}, paths...)
}

// The descriptions of this many row groups go through the temporary file, and outrun Parquet's ordinals.
func TestManyRowGroups(t *testing.T) {
	checkManyRowGroups(t)
}

func TestFooterNeedsNoTemporaryFolder(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	checkManyRowGroups(t)
}

func checkManyRowGroups(t *testing.T) {
	fields, frames, values := counting(33_000, 1)
	d := &disk{room: math.MaxInt}
	if err := write(t, d, ".parquet", fields, frames, 1); err != nil {
		t.Fatal(err)
	}
	reader, err := file.NewParquetReader(bytes.NewReader(d.data))
	if err != nil || reader.NumRowGroups() != len(values) {
		t.Fatal(err)
	}
	for _, group := range []int{0, 20_000, 32_999} {
		column, err := reader.RowGroup(group).Column(0)
		if err != nil {
			t.Fatal(err)
		}
		var got [1]int32
		_, _, err = column.(*file.Int32ColumnChunkReader).ReadBatch(1, got[:], nil, nil)
		if err != nil || uint32(got[0]) != values[group] {
			t.Errorf("group %d: %d, want %d (%v)", group, uint32(got[0]), values[group], err)
		}
	}
}

func TestCSVKeepsTextAsText(t *testing.T) {
	texts := []string{"=1+1", " @SUM(A1)", "-2", "+x", "a;=b", "plain", "", "bad\xff"}
	fields := []Field{{Name: "=name", Type: String}, {Name: "x", Type: Float64}}
	numbers := []float64{0, -1.5, 3e20, math.Inf(1), 1e-9, 1234567, math.NaN(), 2}
	frame := &Frame{Rows: len(texts), Columns: []Vector{{Str: texts}, {F64: numbers}}}
	d := &disk{room: math.MaxInt}
	if err := write(t, d, ".csv", fields, []*Frame{frame}, 100); err != nil {
		t.Fatal(err)
	}
	const want = `'=name,x,simulated
'=1+1,0.0,1
' @SUM(A1),-1.5,1
'-2,3e+20,1
'+x,inf,1
"a;=b",1e-09,1
plain,1234567.0,1
"",NaN,1
bad�,2.0,1
`
	if string(d.data) != want {
		t.Errorf("got:\n%s", d.data)
	}
}
