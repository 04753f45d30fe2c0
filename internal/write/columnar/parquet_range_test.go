package columnar

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/parquet/file"

	"github.com/rocspm/rocspm/internal/testenv"
)

// levels returns counts that keep to a level for a while, with noise, idle stretches and spikes.
func levels(r *rand.Rand, top uint64, rows int) (series []uint64) {
	heights := []uint64{0, top, r.Uint64N(top), r.Uint64N(top), r.Uint64N(top) / 100}
	for len(series) < rows {
		height, noise := heights[r.IntN(len(heights))], []uint64{1, 100, 150, 200}[r.IntN(4)]
		for range 1 + r.IntN(2500) {
			series = append(series, max(height, noise-1)-r.Uint64N(noise))
		}
		series[max(0, len(series)-1-r.IntN(2500))] = heights[r.IntN(len(heights))]
	}
	return series[:rows]
}

func TestLevelsReadBack(t *testing.T) {
	t.Parallel()
	const rows, columns = 12_345, 12
	r := rand.New(rand.NewPCG(7, 8))
	frame := &Frame{Rows: rows, Columns: make([]Vector, columns)}
	var fields []Field
	var want testenv.Table
	for i := range columns {
		kind, top := Uint16, uint64(math.MaxUint16)
		if i%2 == 1 {
			kind, top = Uint32, math.MaxUint32
		}
		fields = append(fields, Field{Name: string(rune('a' + i)), Type: kind, Nullable: i%3 == 2})
		column, v := testenv.Column{Name: fields[i].Name, Type: typeNames[kind]}, &frame.Columns[i]
		for row, x := range levels(r, top, rows) {
			column.Values = append(column.Values, appendValue(v, kind, x))
			if fields[i].Nullable {
				if v.Null = append(v.Null, r.IntN(50) == 0); v.Null[row] {
					column.Values[row] = nil
				}
			}
		}
		want.Columns = append(want.Columns, column)
	}
	fields = append(fields, Field{Name: "row", Type: Int32})
	frame.Columns = append(frame.Columns, Vector{})
	want.Order, want.Columns = []string{"row"}, append(want.Columns, testenv.Column{Name: "row", Type: "int32"})
	for row := range uint64(rows) {
		value := appendValue(&frame.Columns[columns], Int32, row)
		want.Columns[columns].Values = append(want.Columns[columns].Values, value)
	}
	want.Metadata = map[string]any{"complete": true}
	d := &disk{room: math.MaxInt}
	if err := write(t, d, ".parquet", fields, []*Frame{frame}, rows); err != nil {
		t.Fatal(err)
	}
	testenv.ReadBack(t, want, d.save(t, ".parquet"))
}

// Any series comes back, and one of a few narrow levels has a dictionary, however far apart they are.
func TestLevelsHaveADictionary(t *testing.T) {
	t.Parallel()
	const seeds = 150
	dictionaries := 0
	for seed := range uint64(seeds) {
		r := rand.New(rand.NewPCG(seed, 9))
		series := levels(r, math.MaxUint32, 20_000+r.IntN(10_000))
		var frames []*Frame
		for rest := series; len(rest) > 0; rest = rest[frames[len(frames)-1].Rows:] {
			f := &Frame{Rows: min(1+r.IntN(2000), len(rest)), Columns: make([]Vector, 1)}
			for _, x := range rest[:f.Rows] {
				appendValue(&f.Columns[0], Uint32, x)
			}
			frames = append(frames, f)
		}
		d := &disk{room: math.MaxInt}
		if err := write(t, d, ".parquet", []Field{{Name: "n", Type: Uint32}}, frames, len(series)); err != nil {
			t.Fatal(err)
		}
		reader, err := file.NewParquetReader(bytes.NewReader(d.data))
		if err != nil {
			t.Fatal(err)
		}
		if chunk, _ := reader.RowGroup(0).MetaData().ColumnChunk(0); chunk.HasDictionaryPage() {
			dictionaries++
		}
		column, _ := reader.RowGroup(0).Column(0)
		got := make([]int32, len(series))
		if _, _, err := column.(*file.Int32ColumnChunkReader).ReadBatch(int64(len(got)), got, nil, nil); err != nil {
			t.Fatal(seed, err)
		}
		for i, x := range series {
			if uint32(got[i]) != uint32(x) {
				t.Fatalf("seed %d, row %d: %d, want %d", seed, i, uint32(got[i]), x)
			}
		}
	}
	if dictionaries < seeds*9/10 {
		t.Errorf("only %d of %d series have a dictionary", dictionaries, seeds)
	}
}

// The kernels' twins agree on what they are meant for. This shows that the encoders ask no more of them.
func TestEveryPathGivesTheSameBytes(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(5, 5))
	fields, frames, _ := everything()
	d := &disk{room: math.MaxInt}
	err := write(t, d, ".parquet", fields, frames, 5000)
	for i := 0; err == nil && i < 40; i++ {
		kind, f := Uint16+Type(i%2), &Frame{Rows: 20_000, Columns: make([]Vector, 1)}
		for _, x := range levels(r, 1<<(8*kind.Size())-1, f.Rows) {
			appendValue(&f.Columns[0], kind, x)
		}
		err = write(t, d, ".parquet", []Field{{Name: "n", Type: kind}}, []*Frame{f}, f.Rows)
	}
	if err != nil {
		t.Fatal(err)
	}
	line := fmt.Sprintf("bytes %x", sha256.Sum256(d.data))
	if t.Log(line); strings.Contains(os.Getenv("GODEBUG"), "cpu.") {
		return
	}
	for _, off := range []string{"avx512vbmi", "avx2"} {
		again := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), "GODEBUG=cpu."+off+"=off")
		if out, err := again.CombinedOutput(); err != nil || !strings.Contains(string(out), line) {
			t.Errorf("without %s: %v\n%s", off, err, out)
		}
	}
}
