package write

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/table"
)

// packing is about how much smaller than its samples' values a capture is, with the simulator's counts.
// The lanes of a sample that no counter uses take no room in it.
const packing = 2

// encoded returns about how many bytes a table takes for a byte of its rows in memory, with those counts.
func encoded(extension string, summed bool) float64 {
	switch {
	case extension != ".parquet":
		return 1.1
	case summed:
		return 0.6
	}
	return 0.55
}

// DriverRate returns the bytes a second that all GPUs deliver at their peak clocks.
func DriverRate(h *capture.Header) float64 {
	return perSecond(h, func(s *capture.Stream, samples float64) float64 { return samples * float64(s.SegmentSize) })
}

// perSecond sums a rate over the streams, given their samples a second. Those of one GPU take turns.
func perSecond(h *capture.Header, rate func(s *capture.Stream, samples float64) float64) (sum float64) {
	turns := map[int]float64{}
	for _, s := range h.Streams {
		turns[s.GPU]++
	}
	for i := range h.Streams {
		s := &h.Streams[i]
		sum += rate(s, float64(h.Device(s.GPU).XCCs)*1e9/h.IntervalNs(s)) / turns[s.GPU]
	}
	return sum
}

// reducedRate returns about how many bytes a reduced capture gains in a second.
func reducedRate(h *capture.Header) float64 {
	const valueSize, recordsRate = 2.7, 2 // with the simulator's counts
	return perSecond(h, func(s *capture.Stream, _ float64) float64 {
		values := float64(s.BinColumns()) / h.Resolution.Seconds()
		values += float64(len(s.Columns)+3*s.BinColumns()) * min(recordsRate, 1/h.Resolution.Seconds())
		return values * valueSize * float64(h.Device(s.GPU).XCCs)
	})
}

// Growth estimates the bytes that an output gains in a second of sampling, less kernels and ranges.
// It is 0 for a drawing, whose size is bounded.
func Growth(path string, h *capture.Header, o Options) float64 {
	switch f := formatOf(path); {
	case f.kind == captureKind && o.Resolution != 0:
		return reducedRate(bins.ReducedHeader(h, o.Resolution))
	case f.kind == captureKind && o.Raw:
		return DriverRate(h)
	case f.kind == captureKind:
		values := func(s *capture.Stream, samples float64) float64 { return samples * float64(s.RowSize()) }
		return perSecond(h, values) / packing
	case f.kind == tableKind:
		t, err := table.New(h, o.Shape)
		if err != nil {
			return 0 // it will be refused
		}
		rows := perSecond(h, func(s *capture.Stream, samples float64) float64 {
			return t.RowsPerSecond(h.Device(s.GPU).XCCs, samples)
		})
		size := t.RowSize() // Parquet and CSV take about the same room, however the counts are declared
		if f.extension == ".arrow" || path == Stdout {
			size = t.FileRowSize()
		}
		return rows * float64(size) * encoded(f.extension, o.Shape.Detail == bins.GPU)
	}
	return 0
}
