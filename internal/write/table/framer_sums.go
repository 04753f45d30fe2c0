package table

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// source says where a GPU's blocks hold a value: as a metric, or as a counter of some streams. It has neither if
// the GPU lacks the value.
type source struct {
	sums   []place
	metric int // -1 for none
}

type place struct{ stream, counter int }

func (f *Framer) sourcesOf(b *bins.Block) []source {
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

// sums returns the rows of a block, which last as long as it does. batch is the one that the
// block was made of, when a row is a sample.
func (f *Framer) sums(b *bins.Block, batch *capture.Batch) *columnar.Frame {
	f.setKeys(b, batch)
	f.findNulls(b)
	var metrics [][]float64
	if m := f.table.metrics[b.GPU]; m != nil {
		metrics = m.Eval(b)
	}
	for i, from := range f.sourcesOf(b) {
		switch v, room := &f.values[i], &f.room[i]; {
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

func (f *Framer) findNulls(b *bins.Block) {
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
func (f *Framer) add(room *columnar.Vector, b *bins.Block, places []place) columnar.Vector {
	first := places[0]
	sums := b.Streams[first.stream].Sums[first.counter]
	v := columnar.Vector{I64: simd.Cast[int64](sums), Null: f.nulls[first.stream]}
	if len(places) > 1 {
		room.I64 = append(room.I64[:0], v.I64...)
		room.Null = append(room.Null[:0], v.Null...)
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
