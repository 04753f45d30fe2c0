package zoom

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// Series is a metric that does not grow with time, or the rate of a counter.
type Series struct {
	metrics.Metric
	Counter bool
	Lone    bool // a counter that no metric reads

	sources []source // of a counter
}

// source is a stream's slot, and the position of a counter in that stream.
type source struct{ slot, counter int }

// gpu is the series and the cells of one device.
type gpu struct {
	xccs    int
	streams []stream
	series  []Series // the metrics, then the counters

	fine        *evaluator[uint64]
	whole, part *evaluator[float64] // for the GPU, and for one XCC

	xccSize, sums, size int // numbers in a cell: for one XCC, for all, and with the extremes
	cells               [][]float32
	begin, end          int64 // of the sampled bins
}

// stream is the place of a stream's sums among an XCC's.
type stream struct{ offset, counters, timed int }

func newGPU(h *capture.Header, d *capture.Device) (*gpu, error) {
	whole, err := bins.NewMetrics(h, d.Index, bins.GPU, h.Metrics)
	if err != nil {
		return nil, err
	}
	part, err := bins.NewMetrics(h, d.Index, bins.XCC, h.Metrics)
	if err != nil {
		return nil, err
	}
	g := &gpu{xccs: d.XCCs, begin: math.MaxInt64, end: math.MinInt64}
	for _, m := range whole.List {
		if !m.Total {
			g.series = append(g.series, Series{Metric: m})
		}
	}
	for i := range h.Streams {
		if h.Streams[i].GPU == d.Index {
			g.addStream(&h.Streams[i], whole.List)
		}
	}
	g.sums = g.xccs * g.xccSize
	g.size = g.sums + 2*len(g.series)
	g.fine = newEvaluator[uint64](g.series, whole.Set)
	g.whole = newEvaluator[float64](g.series, whole.Set)
	g.part = newEvaluator[float64](g.series, part.Set)
	return g, nil
}

func (g *gpu) addStream(s *capture.Stream, all []metrics.Metric) {
	counters := capture.Counters(s)
	for i, c := range counters {
		at := slices.IndexFunc(g.series, func(old Series) bool { return old.Counter && old.Name == c.Name })
		if at < 0 {
			at = len(g.series)
			read := slices.ContainsFunc(all, func(m metrics.Metric) bool { return slices.Contains(m.Counters, c.Name) })
			g.series = append(g.series, Series{
				Metric: metrics.Metric{Name: c.Name, Title: c.Name, Unit: "/s"}, Counter: true, Lone: !read,
			})
		}
		if s.Columns[c.From].Partial {
			g.series[at].Approximate = "sums only the instances that were recorded"
		}
		g.series[at].sources = append(g.series[at].sources, source{len(g.streams), i})
	}
	timed := len(metrics.ClockOf(s).Timed)
	g.streams = append(g.streams, stream{g.xccSize, len(counters), timed})
	g.xccSize += 2 + len(counters) + timed
}

// evaluator works out every series of a GPU, on one goroutine.
type evaluator[T metrics.Count] struct {
	series          []Series
	pool            *metrics.Pool[T]
	values, seconds [][]float64
}

func newEvaluator[T metrics.Count](series []Series, set *metrics.Set) *evaluator[T] {
	pool := metrics.NewPool[T](set)
	pool.Keep(func(name string) bool {
		return slices.ContainsFunc(series, func(s Series) bool { return !s.Counter && s.Name == name })
	})
	return &evaluator[T]{series, pool, make([][]float64, len(series)), make([][]float64, len(series))}
}

// eval returns, for each series, its values and the time that fed them. They last until the next call.
func (e *evaluator[T]) eval(rows int, counts func(slot int) *metrics.Counts[T]) (values, seconds [][]float64) {
	e.pool.Eval(rows, counts)
	for i := range e.series {
		if !e.series[i].Counter {
			e.values[i], e.seconds[i] = e.pool.Values(i), e.pool.Seconds(i)
			continue
		}
		rates, times := simd.Resize(e.values[i], rows), simd.Resize(e.seconds[i], rows)
		clear(rates)
		clear(times)
		for _, from := range e.series[i].sources {
			c := counts(from.slot)
			for row, sum := range c.Sums[from.counter][:rows] {
				rates[row] += float64(sum)
				times[row] += c.Seconds[row]
			}
		}
		for row, time := range times {
			rates[row] /= time // NaN where nothing was sampled
		}
		e.values[i], e.seconds[i] = rates, times
	}
	return e.values, e.seconds
}
