package table

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// framer presents blocks as wide rows.
type framer struct {
	table   *Table
	out     columnar.Frame
	room    []columnar.Vector
	sources map[int][]source // by GPU, for each value
	nulls   [][]bool         // for each stream of the block; empty if it sampled every row
}

// source is where a GPU's blocks hold a value. A GPU that lacks it has neither.
type source struct {
	sums   []place
	metric int // -1 for none
}

type place struct{ stream, counter int }

func newFramer(t *Table) *framer {
	columns := len(t.keys) + len(t.values)
	return &framer{
		table: t, out: columnar.Frame{Columns: make([]columnar.Vector, columns)}, room: make([]columnar.Vector, columns),
		sources: map[int][]source{}, nulls: make([][]bool, t.streams),
	}
}

func (f *framer) sourcesOf(b *bins.Block) []source {
	if known, ok := f.sources[b.GPU]; ok {
		return known
	}
	places := map[string][]place{}
	for stream := range b.Streams {
		for i, c := range b.Streams[stream].Counters {
			places[c.Name] = append(places[c.Name], place{stream, i})
		}
	}
	sources := make([]source, len(f.table.values))
	for i, v := range f.table.values {
		sources[i] = source{metric: -1}
		if !v.isMetric() {
			sources[i].sums = places[v.Name]
		}
	}
	if m := f.table.metrics[b.GPU]; m != nil {
		for i := range m.List {
			sources[find(f.table.values, m.List[i].Name)].metric = i
		}
	}
	f.sources[b.GPU] = sources
	return sources
}

// frame returns the rows of a block, which last as long as it does. batch is the one that the
// block was made of, when a row is a sample.
func (f *framer) frame(b *bins.Block, batch *capture.Batch) *columnar.Frame {
	f.out.Key, f.out.Rows = b.GPU<<8|max(b.XCC, 0), b.Rows
	f.setKeys(b, batch)
	f.findNulls(b)
	var metrics [][]float64
	if m := f.table.metrics[b.GPU]; m != nil {
		metrics = m.Eval(b)
	}
	for i, from := range f.sourcesOf(b) {
		at := len(f.table.keys) + i
		switch v, room := &f.out.Columns[at], &f.room[at]; {
		case from.metric >= 0:
			*v = columnar.Vector{F64: metrics[from.metric], Null: markNaNs(&room.Null, metrics[from.metric])}
		case len(from.sums) == 0, batch != nil && !holds(b, from.sums, batch.Stream):
			*v = columnar.Vector{Absent: true}
		default:
			*v = f.add(room, b, from.sums)
		}
	}
	return &f.out
}

func holds(b *bins.Block, places []place, stream int) bool {
	return slices.ContainsFunc(places, func(p place) bool { return b.Streams[p.stream].Index == stream })
}

func (f *framer) setKeys(b *bins.Block, batch *capture.Batch) {
	stream := 0
	for i, key := range f.table.keys {
		switch v := &f.out.Columns[i]; key.Name {
		case gpuField.Name:
			repeat(&v.I32, int32(b.GPU), b.Rows)
		case xccField.Name:
			repeat(&v.I32, int32(b.XCC), b.Rows)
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
		default: // the coverage of one stream
			if v.Absent = stream >= len(b.Streams); !v.Absent {
				v.F64 = simd.Resize(v.F64, b.Rows)
				for row, seconds := range b.Streams[stream].Seconds {
					v.F64[row] = seconds / (float64(b.Duration[row]) / 1e9)
				}
			}
			stream++
		}
	}
}

func (f *framer) findNulls(b *bins.Block) {
	for i := range b.Streams {
		nulls := f.nulls[i][:0]
		for row := range b.Rows {
			if !b.Streams[i].Sampled(row) {
				if len(nulls) == 0 {
					repeat(&nulls, false, b.Rows)
				}
				nulls[row] = true
			}
		}
		f.nulls[i] = nulls
	}
}

// add sums a counter over the streams that hold it. It is null where none of them sampled.
func (f *framer) add(room *columnar.Vector, b *bins.Block, places []place) columnar.Vector {
	first := places[0]
	v := columnar.Vector{I64: simd.Cast[int64](b.Streams[first.stream].Sums[first.counter]), Null: f.nulls[first.stream]}
	if len(places) > 1 {
		room.I64, room.Null = append(room.I64[:0], v.I64...), append(room.Null[:0], v.Null...)
		v = *room
	}
	for _, p := range places[1:] {
		addTo(v.I64, b.Streams[p.stream].Sums[p.counter])
		nulls := f.nulls[p.stream]
		v.Null = v.Null[:min(len(v.Null), len(nulls))]
		for row := range v.Null {
			v.Null[row] = v.Null[row] && nulls[row]
		}
	}
	if !slices.Contains(v.Null, true) {
		v.Null = nil
	}
	return v
}

func addTo(dst []int64, values []uint64) {
	for row, v := range values {
		dst[row] += int64(v)
	}
}

// markNaNs returns which values are NaN, or nil if none is.
func markNaNs(room *[]bool, values []float64) []bool {
	if !slices.ContainsFunc(values, math.IsNaN) {
		return nil
	}
	*room = simd.Resize(*room, len(values))
	for row, v := range values {
		(*room)[row] = math.IsNaN(v)
	}
	return *room
}
