package metrics

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
)

// Count is the type of a sum: whole, or with shares of samples.
type Count interface{ uint64 | float64 }

// Counts is what one stream saw in some windows of time, as columns of equal length. All hold zero
// where it was not sampling, which Sampled tells from a count of zero.
type Counts[T Count] struct {
	// Sums has a column for each counter, summed over its instances and XCCs.
	Sums [][]T
	// Timed has a column for each of Clock.Timed: the sum of what InTime makes of its samples.
	// It is nil if the clock was steady in each window, as it is taken to be in a single sample.
	Timed [][]T
	// Samples counts those that ended in each window. It may be nil.
	Samples []uint64
	// Seconds is the time that was sampled, and Cycles the shader cycles of one shader engine in
	// that time. Both are means over the XCCs, so Sums over either is a rate of the whole GPU even
	// where one XCC has a gap.
	Seconds, Cycles []float64
}

// Sampled reports whether any sample of the stream overlaps a window.
func (c *Counts[T]) Sampled(row int) bool {
	return c.Seconds[row] > 0 || c.Samples != nil && c.Samples[row] > 0
}

// Pool evaluates metrics over the streams of one or more GPUs, on one goroutine. It sums first and
// divides after, over all the streams that can feed a formula. GPUs with different formulas for a
// metric have no common sum: their amounts then add up, and the rest are averaged by sampled time.
type Pool[T Count] struct {
	// List has each metric as the first GPU that has it describes it.
	List []Metric

	// outputs has one for each metric of List.
	outputs []output
	totals  []*total
	// streams has the counters of every stream of all the sets, one set after another.
	streams [][]string
	scratch []float64
}

// output is one metric, with a term for each formula.
type output struct {
	terms           []term
	values, seconds []float64
}

type term struct {
	*Metric
	shape   capture.Device
	streams []int
	total   *total
}

// total is the sum of some streams, shared by the terms that need the same.
type total struct {
	// Counts has a column of Sums and one of Timed for each of names.
	Counts[float64]
	// names lists the counters in the order in which For was given them.
	names   []string
	streams []int
	// sources says where each of streams holds each of names.
	sources [][]source
	// nulls lists the rows that none of the streams sampled.
	nulls []int
	fresh bool
}

// source is where a counter is among a stream's Sums and Timed, or -1 if it is not needed from there.
type source struct{ sum, timed int }

func sourceOf(stream []string, name string) source {
	s := source{slices.Index(stream, name), -1}
	if !slices.Contains(timedCounters, name) {
		return s
	}
	for _, counter := range stream[:s.sum+1] {
		if slices.Contains(timedCounters, counter) {
			s.timed++
		}
	}
	return s
}

// NewPool pools some GPUs. Their streams are numbered one after another, each GPU's as in its header.
func NewPool[T Count](gpus ...*Set) *Pool[T] {
	p := &Pool[T]{}
	for _, s := range gpus {
		for i := range s.metrics {
			t := p.term(s, &s.metrics[i])
			for at, stream := range s.streams {
				if feeds(stream, t.Metric) {
					t.streams = append(t.streams, len(p.streams)+at)
				}
			}
		}
		p.streams = append(p.streams, s.streams...)
	}
	for _, out := range p.outputs {
		for i := range out.terms {
			out.terms[i].total = p.totalFor(&out.terms[i])
		}
	}
	return p
}

// term returns that of a GPU's metric, which it adds if need be.
func (p *Pool[T]) term(s *Set, m *Metric) *term {
	at := slices.IndexFunc(p.List, func(old Metric) bool { return old.Name == m.Name })
	if at < 0 {
		at = len(p.List)
		p.List = append(p.List, *m)
		p.outputs = append(p.outputs, output{})
	}
	out := &p.outputs[at]
	for i := range out.terms {
		if t := &out.terms[i]; t.shape == s.shape && t.Formula == m.Formula && slices.Equal(t.Counters, m.Counters) {
			return t
		}
	}
	out.terms = append(out.terms, term{Metric: m, shape: s.shape})
	return &out.terms[len(out.terms)-1]
}

func (p *Pool[T]) totalFor(t *term) *total {
	at := slices.IndexFunc(p.totals, func(old *total) bool {
		return slices.Equal(old.names, t.inputs) && slices.Equal(old.streams, t.streams)
	})
	if at < 0 {
		sum := &total{names: t.inputs, streams: t.streams}
		sum.Sums = make([][]float64, len(t.inputs))
		sum.Timed = make([][]float64, len(t.inputs))
		for range t.streams {
			sum.sources = append(sum.sources, slices.Repeat([]source{{-1, -1}}, len(t.inputs)))
		}
		at = len(p.totals)
		p.totals = append(p.totals, sum)
	}
	sum := p.totals[at]
	for i, stream := range sum.streams {
		for _, name := range t.Counters {
			sum.sources[i][slices.Index(sum.names, name)] = sourceOf(p.streams[stream], name)
		}
	}
	return sum
}

// Keep takes out of List the metrics that are not wanted, to save their time.
func (p *Pool[T]) Keep(wanted func(name string) bool) {
	p.List = slices.DeleteFunc(p.List, func(m Metric) bool { return !wanted(m.Name) })
	p.outputs = slices.DeleteFunc(p.outputs, func(out output) bool { return !wanted(out.terms[0].Name) })
}

// Eval works out Values and Seconds for so many windows, from the counts of each stream.
func (p *Pool[T]) Eval(rows int, counts func(stream int) *Counts[T]) {
	for _, sum := range p.totals {
		sum.fresh = false
	}
	for i := range p.outputs {
		out := &p.outputs[i]
		for n := range out.terms {
			t := &out.terms[n]
			if !t.total.fresh {
				load(t.total, rows, counts)
			}
			if len(out.terms) == 1 {
				out.values = t.eval(out.values, rows)
				out.seconds = t.total.Seconds
				continue
			}
			p.scratch = t.eval(p.scratch, rows)
			out.blend(p.scratch, t, n == 0)
		}
	}
}

// Values returns a metric of List in each window, until the next Eval. NaN stands for no value.
func (p *Pool[T]) Values(metric int) []float64 { return p.outputs[metric].values }

// Seconds returns the time that fed each of Values.
func (p *Pool[T]) Seconds(metric int) []float64 { return p.outputs[metric].seconds }

func (t *term) eval(dst []float64, rows int) []float64 {
	dst = simd.Resize(dst, rows)
	t.evalColumns(dst, &t.total.Counts)
	for _, row := range t.total.nulls {
		dst[row] = math.NaN()
	}
	return dst
}

// blend takes in the values of one term of several.
func (out *output) blend(values []float64, t *term, first bool) {
	if first {
		out.values = slices.Repeat([]float64{math.NaN()}, len(values))
		out.seconds = make([]float64, len(values))
	}
	for row, v := range values {
		seconds := t.total.Seconds[row]
		switch {
		case math.IsNaN(v):
			continue
		case out.seconds[row] == 0:
			out.values[row] = v
		case t.Total:
			out.values[row] += v
		default:
			out.values[row] += (v - out.values[row]) * seconds / (out.seconds[row] + seconds)
		}
		out.seconds[row] += seconds
	}
}

func load[T Count](sum *total, rows int, counts func(stream int) *Counts[T]) {
	for i, stream := range sum.streams {
		c := counts(stream)
		accumulate(&sum.Seconds, c.Seconds[:rows], i == 0)
		accumulate(&sum.Cycles, c.Cycles[:rows], i == 0)
		for to, from := range sum.sources[i] {
			if from.sum >= 0 {
				accumulate(&sum.Sums[to], c.Sums[from.sum][:rows], i == 0)
			}
			if from.timed >= 0 && c.Timed != nil {
				accumulate(&sum.Timed[to], c.Timed[from.timed][:rows], i == 0)
			} else if from.timed >= 0 {
				accumulateSteady(&sum.Timed[to], c, c.Sums[from.sum][:rows], i == 0)
			}
		}
	}
	sum.fresh = true
	sum.nulls = sum.nulls[:0]
	for row, seconds := range sum.Seconds {
		if seconds == 0 && !slices.ContainsFunc(sum.streams, func(s int) bool { return counts(s).Sampled(row) }) {
			sum.nulls = append(sum.nulls, row)
		}
	}
}

func accumulate[T Count](column *[]float64, values []T, first bool) {
	dst := prepare(column, len(values), first)
	for i, v := range values {
		dst[i] += float64(v)
	}
}

// accumulateSteady adds counts in nanoseconds, at the mean clock of each window.
func accumulateSteady[T Count](column *[]float64, c *Counts[T], values []T, first bool) {
	dst := prepare(column, len(values), first)
	for i, v := range values {
		if c.Cycles[i] > 0 {
			dst[i] += float64(v) / c.Cycles[i] * (1e9 * c.Seconds[i])
		}
	}
}

func prepare(column *[]float64, rows int, first bool) []float64 {
	if first {
		*column = simd.Resize(*column, rows)
		clear(*column)
	}
	return (*column)[:rows]
}
