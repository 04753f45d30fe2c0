package bins

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Figure is what is drawn against time: a metric, or the rate of a counter.
type Figure struct {
	metrics.Metric
	// Column is the first of a counter's columns, and nil for a metric.
	Column *capture.Column
	// Lone says that it is a counter that no main metric reads.
	Lone bool
	// Sensed is set for a metric that comes from a sensor. An Evaluator takes none of those.
	Sensed *metrics.Sensed

	// places lists the streams that hold a counter.
	places []place
}

// place is a stream's slot, and the position of a counter in that stream.
type place struct{ slot, counter int }

// Figures lists the metrics of a GPU, given their set, and then its counters.
func Figures(h *capture.Header, gpu int, set *metrics.Set) (all []Figure) {
	list := metrics.NewPool[uint64](set).List
	for _, m := range list {
		all = append(all, Figure{Metric: m})
	}
	slot := 0
	for i := range h.Streams {
		s := &h.Streams[i]
		if s.GPU != gpu {
			continue
		}
		for position, c := range capture.Counters(s) {
			column := &s.Columns[c.From]
			at := slices.IndexFunc(all, func(f Figure) bool {
				return f.Column != nil && f.Name == c.Name && f.Column.Partial == column.Partial
			})
			if at < 0 {
				at, all = len(all), append(all, counterFigure(column, list))
			}
			all[at].places = append(all[at].places, place{slot, position})
		}
		slot++
	}
	return all
}

func counterFigure(c *capture.Column, list []metrics.Metric) Figure {
	reads := func(m metrics.Metric) bool { return !m.Detail && slices.Contains(m.Counters, c.Counter) }
	f := Figure{Metric: metrics.Metric{Name: c.Counter, Title: c.Counter, Unit: "/s"}, Column: c}
	f.Lone = !c.Subset && (c.Partial || !slices.ContainsFunc(list, reads))
	if c.Partial {
		f.Approximate = "sums only the instances that were recorded"
	}
	return f
}

// Evaluator works out some figures of one GPU, on one goroutine.
type Evaluator[T metrics.Count] struct {
	Figures []Figure
	// Values and Seconds have, for each figure, its values in the rows last evaluated and the time that
	// fed them. NaN stands for no value.
	Values, Seconds [][]float64

	pool *metrics.Pool[T]
}

// NewEvaluator takes any of those that Figures has listed, in their order.
func NewEvaluator[T metrics.Count](figures []Figure, set *metrics.Set) *Evaluator[T] {
	pool := metrics.NewPool[T](set)
	pool.Keep(func(name string) bool {
		return slices.ContainsFunc(figures, func(f Figure) bool { return f.Column == nil && f.Name == name })
	})
	return &Evaluator[T]{figures, make([][]float64, len(figures)), make([][]float64, len(figures)), pool}
}

// Eval sets Values and Seconds, from the counts of each of the GPU's streams.
func (e *Evaluator[T]) Eval(rows int, counts func(slot int) *metrics.Counts[T]) {
	e.pool.Eval(rows, counts)
	for i := range e.Figures {
		if e.Figures[i].Column == nil {
			e.Values[i], e.Seconds[i] = e.pool.Values(i), e.pool.Seconds(i)
			continue
		}
		rates, times := simd.Resize(e.Values[i], rows), simd.Resize(e.Seconds[i], rows)
		clear(rates)
		clear(times)
		for _, from := range e.Figures[i].places {
			c := counts(from.slot)
			for row, sum := range c.Sums[from.counter][:rows] {
				rates[row] += float64(sum)
				times[row] += c.Seconds[row]
			}
		}
		for row, time := range times {
			rates[row] /= time
			if time == 0 {
				rates[row] = math.NaN()
			}
		}
		e.Values[i], e.Seconds[i] = rates, times
	}
}

// Weights returns those of a figure's values in a mean: see metrics.Pool.Weights.
func (e *Evaluator[T]) Weights(figure int) []float64 {
	if e.Figures[figure].Column != nil {
		return slices.Clone(e.Seconds[figure])
	}
	return e.pool.Weights(figure)
}
