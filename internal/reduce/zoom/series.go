package zoom

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// gpu is the series and the cells of one device.
type gpu struct {
	xccs    int
	streams []stream
	series  []bins.Figure // those that do not grow with time

	fine        *bins.Evaluator[uint64]
	whole, part *bins.Evaluator[float64] // for the GPU, and for one XCC

	xccSize, sums, size int // numbers in a cell: for one XCC, for all, and with the extremes
	cells               [][]float32
	begin, end          int64 // of the sampled bins
}

// stream is the place of a stream's sums among an XCC's.
type stream struct{ offset, counters, timed int }

func newGPU(h *capture.Header, d *capture.Device) (*gpu, error) {
	whole, err := bins.NewSet(h, d.Index, bins.GPU, h.Metrics)
	if err != nil {
		return nil, err
	}
	part, err := bins.NewSet(h, d.Index, bins.XCC, h.Metrics)
	if err != nil {
		return nil, err
	}
	g := &gpu{xccs: d.XCCs, begin: math.MaxInt64, end: math.MinInt64}
	g.series = slices.DeleteFunc(bins.Figures(h, d.Index, whole), func(f bins.Figure) bool { return f.Total })
	for i := range h.Streams {
		if s := &h.Streams[i]; s.GPU == d.Index {
			counters, timed := len(capture.Counters(s)), len(metrics.ClockOf(s).Timed)
			g.streams = append(g.streams, stream{g.xccSize, counters, timed})
			g.xccSize += 2 + counters + timed
		}
	}
	g.sums = g.xccs * g.xccSize
	g.size = g.sums + 2*len(g.series)
	g.fine = bins.NewEvaluator[uint64](g.series, whole)
	g.whole = bins.NewEvaluator[float64](g.series, whole)
	g.part = bins.NewEvaluator[float64](g.series, part)
	return g, nil
}
