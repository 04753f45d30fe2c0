package table

import (
	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Framer presents samples, or blocks of their sums, as a table's wide rows: its keys and then its
// values. It copies no value that it need not.
type Framer struct {
	table  *Table
	out    columnar.Frame
	values []columnar.Vector // the end of out.Columns
	// room has memory for each value, for when the source's own cannot be used.
	room []columnar.Vector

	// stream is the stream of the last samples.
	stream int
	// positions gives the place of each of that stream's columns among the values, or -1 for one that is left
	// out.
	positions []int

	sources map[int][]source // by GPU, for each value
	nulls   [][]bool         // for each stream of the block; empty if it sampled every row
}

// NewFramer returns a Framer, for one goroutine.
func (t *Table) NewFramer() *Framer {
	columns := make([]columnar.Vector, len(t.keys)+len(t.values))
	return &Framer{
		table:   t,
		out:     columnar.Frame{Columns: columns},
		values:  columns[len(t.keys):],
		room:    make([]columnar.Vector, len(t.values)),
		stream:  -1,
		sources: map[int][]source{},
		nulls:   make([][]bool, t.streams),
	}
}

// seriesKey numbers the XCCs of all GPUs, in order.
func seriesKey(gpu, xcc int) int { return gpu<<8 | xcc }

// xccBits is the part of a seriesKey that is the XCC.
const xccBits = 1<<8 - 1

// Samples returns the rows of a table that sums nothing. They last as long as b, and until the next call.
func (f *Framer) Samples(b *capture.Batch) *columnar.Frame {
	if b.Stream != f.stream {
		f.switchTo(b.Stream)
	}
	gpu := f.table.header.Streams[b.Stream].GPU
	f.setKeys(&bins.Block{GPU: gpu, XCC: b.XCC, Rows: b.Rows, Time: b.Time, Flags: b.Flags}, b)
	for i, at := range f.positions {
		if at < 0 {
			continue
		}
		switch v, counts := &f.values[at], &b.Values[i]; {
		case counts.U32 != nil:
			v.U32 = counts.U32
		case f.table.values[at].Type == columnar.Uint16:
			v.U16 = counts.U16
		default: // another stream has this column in 32 bits
			v.U32 = simd.Resize(v.U32, b.Rows)
			clear(v.U32)
			simd.Add16(v.U32, counts.U16)
		}
	}
	return &f.out
}

func (f *Framer) switchTo(stream int) {
	f.stream = stream
	f.positions = f.table.positions[stream]
	simd.Fill(f.values, columnar.Vector{Absent: true})
	for _, at := range f.positions {
		if at >= 0 {
			f.values[at].Absent = false
		}
	}
}

// setKeys begins the frame of a block. batch is the one that it was made of, when a row is a sample.
func (f *Framer) setKeys(b *bins.Block, batch *capture.Batch) {
	f.out.Key = seriesKey(b.GPU, max(b.XCC, 0))
	f.out.Rows = b.Rows
	stream := 0
	for i := range f.table.keys {
		v := &f.out.Columns[i]
		switch f.table.keys[i].Name {
		case gpuField.Name:
			constant(&v.I32, b.GPU, b.Rows)
		case xccField.Name:
			constant(&v.I32, b.XCC, b.Rows)
		case timeField.Name:
			v.I64 = b.Time
		case ticksField.Name:
			v.U64 = batch.Ticks
		case flagsField.Name:
			v.U8 = b.Flags
		case durationField.Name:
			v.I64 = b.Duration
		case samplesField.Name:
			repeat(&v.I64, 0, b.Rows)
			for s := range b.Streams {
				addTo(v.I64, b.Streams[s].Samples)
			}
		case coverageField.Name:
			v.F64 = simd.Resize(v.F64, b.Rows)
			for row := range v.F64 {
				v.F64[row] = b.Coverage(row)
			}
		default:
			setStreamCoverage(v, b, stream)
			stream++
		}
	}
}

func setStreamCoverage(v *columnar.Vector, b *bins.Block, stream int) {
	v.Absent = stream >= len(b.Streams)
	if v.Absent {
		return
	}
	v.F64 = simd.Resize(v.F64, b.Rows)
	for row, seconds := range b.Streams[stream].Seconds {
		v.F64[row] = seconds / (float64(b.Duration[row]) / 1e9)
	}
}

// constant is repeat for a column that nothing else changes. It fills the whole capacity, so that
// it seldom has to.
func constant(column *[]int32, v, rows int) []int32 {
	if len(*column) == 0 || rows > cap(*column) || (*column)[0] != int32(v) {
		*column = simd.Resize(*column, rows)
		simd.Fill((*column)[:cap(*column)], int32(v))
	}
	*column = (*column)[:rows]
	return *column
}

// repeat makes a column hold v so many times.
func repeat[T any](column *[]T, v T, rows int) []T {
	*column = simd.Resize(*column, rows)
	simd.Fill(*column, v)
	return *column
}
