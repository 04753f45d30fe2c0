package zoom

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/grid"
)

// Query asks for a stretch of one GPU.
type Query struct {
	// GPU is a Device.Index.
	GPU int
	// XCC is the one that Frame.Main is of, or -1 for the whole GPU.
	XCC          int
	FromNs, ToNs int64
	// Points is about the most steps that are wanted. 1 asks for the stretch as a whole.
	Points int
	// Lines names the series of Frame.Main, and Heat those of Frame.XCCs.
	Lines, Heat []string
}

// Frame answers a Query.
type Frame struct {
	Main Strip
	// XCCs is empty if Query.Heat is.
	XCCs []Strip
}

// Strip is some series over consecutive steps: equal ones, or an XCC's samples and the gaps between them.
type Strip struct {
	// For single samples, StepNs is their usual length.
	BeginNs, StepNs int64
	Points          int
	// EdgesNs is only for single samples. It has their edges, counted from BeginNs, so one more than Points.
	EdgesNs []int64
	// Sampled has the share of each step that any stream sampled, as a mean over the XCCs.
	Sampled []float64
	Lines   map[string]Line
}

// Line is one series. NaN stands for no value.
type Line struct {
	// Mean has the value in each step. For a counter in single samples, that is the count.
	Mean []float64
	// Min and Max have the extremes of the bins in each step. Only a whole GPU has them.
	Min, Max []float64
	// Sampled has the share of each step in which the series' counters were sampled.
	Sampled []float64
	// Weight has each step's weight in a mean of several: see metrics.Pool.Weights.
	Weight []float64
}

// Frame answers a query from the cells. Its steps are whole cells, so they may reach a little further.
func (v *Overview) Frame(q Query) *Frame {
	v.mu.RLock()
	defer v.mu.RUnlock()
	g, axis := v.gpus[q.GPU], v.axisFor(q)
	strip := Strip{BeginNs: int64(v.options.From) + axis.BeginNs, StepNs: axis.StepNs, Points: axis.Points}
	f := &Frame{Main: strip}
	if len(q.Heat) > 0 {
		f.XCCs = slices.Repeat([]Strip{strip}, g.xccs)
	}
	steps, durations := v.grid.Steps(g.position, axis), v.durations(axis)
	if q.XCC < 0 {
		f.Main.fill(g.load(g.evaluator(g.whole, q.Lines), steps, 0, g.xccs), durations)
		f.Main.addExtremes(g, steps)
	} else {
		f.Main.fill(g.load(g.evaluator(g.oneXCC, q.Lines), steps, q.XCC, q.XCC+1), durations)
	}
	heat := g.evaluator(g.oneXCC, q.Heat)
	for xcc := range f.XCCs {
		f.XCCs[xcc].fill(g.load(heat, steps, xcc, xcc+1), durations)
	}
	v.fillSensed(f, q)
	return f
}

// axisFor returns the steps that answer a query, in the time of the grid.
func (v *Overview) axisFor(q Query) grid.Axis {
	cells, offset := v.grid.Axis(), int64(v.options.From)
	width, first := cells.StepNs, cells.BeginNs/cells.StepNs
	from, to := bins.FloorDiv(q.FromNs-offset, width), bins.CeilDiv(q.ToNs-offset, width)
	each := max(bins.CeilDiv(to-from, int64(q.Points)), 1)
	if q.Points > 1 { // The steps are aligned, so that panning leaves them as they are.
		from = bins.FloorDiv(max(from, first), each) * each
	}
	to = min(to, first+int64(cells.Points))
	if to <= max(from, first) {
		to = from
	}
	return grid.Axis{BeginNs: from * width, StepNs: each * width, Points: int(bins.CeilDiv(to-from, each))}
}

// durations returns the seconds of each step. The first and the last of a recording reach beyond its
// samples, which is no loss. It is a loss if one GPU ends before the others.
func (v *Overview) durations(s grid.Axis) []float64 {
	durations := make([]float64, s.Points)
	for i := range durations {
		begin := s.BeginNs + int64(i)*s.StepNs
		end := begin + s.StepNs
		if v.only == allGPUs && v.begin < end && begin < v.end {
			begin, end = max(begin, v.begin), min(end, v.end)
		}
		durations[i] = float64(end-begin) / 1e9
	}
	return durations
}

// load gives an evaluator's sheet a line for each step, with the sum of the XCCs from fromXCC up to toXCC. It returns
// the evaluator.
func (g *gpuLayer) load(e rowEvaluator, steps [][]float32, fromXCC, toXCC int) rowEvaluator {
	e.sheet.Reset(len(steps))
	row := make([]float64, g.oneXCC.layout.Width)
	for line, step := range steps {
		if step == nil {
			continue
		}
		clear(row)
		for xcc := fromXCC; xcc < toXCC; xcc++ {
			for i, sum := range g.rowOf(step, xcc) {
				row[i] += float64(sum)
			}
		}
		e.sheet.Add(line, row)
	}
	return e
}

// fill works out an evaluator's series. Where a name is both a metric's and a counter's, the metric has it.
func (s *Strip) fill(e rowEvaluator, durations []float64) {
	e.Eval(s.Points, e.sheet.Counts)
	values, seconds := e.Values, e.Seconds
	shares := func(columns ...[]float64) []float64 {
		shares := simd.Zeros[float64](s.Points)
		for _, column := range columns {
			for row := range shares {
				shares[row] = min(shares[row]+column[row]/durations[row], 1)
			}
		}
		return shares
	}
	var all [][]float64
	for slot := range e.layout.Streams {
		all = append(all, e.sheet.Counts(slot).Seconds)
	}
	s.Sampled = shares(all...)
	s.Lines = map[string]Line{}
	for i := range e.Figures {
		name := e.Figures[i].Name
		if _, taken := s.Lines[name]; taken {
			continue
		}
		line := Line{Mean: slices.Clone(values[i]), Sampled: shares(seconds[i]), Weight: e.Weights(i)}
		if e.Figures[i].Column != nil && s.EdgesNs != nil {
			for row := range line.Mean {
				line.Mean[row] = math.Round(line.Mean[row] * seconds[i][row])
			}
		}
		s.Lines[name] = line
	}
}

func (s *Strip) addExtremes(g *gpuLayer, steps [][]float32) {
	for i := range g.series {
		line, wanted := s.Lines[g.series[i].Name]
		if !wanted || line.Max != nil {
			continue
		}
		line.Min, line.Max = slices.Clone(line.Mean), slices.Clone(line.Mean)
		for row, step := range steps {
			if step != nil { // A mean of NaN stays NaN.
				line.Max[row] = max(line.Max[row], float64(step[g.shape.Sums+2*i]))
				line.Min[row] = min(line.Min[row], -float64(step[g.shape.Sums+2*i+1]))
			}
		}
		s.Lines[g.series[i].Name] = line
	}
}
