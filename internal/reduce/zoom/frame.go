package zoom

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// Query asks for a stretch of one GPU.
type Query struct {
	GPU          int // Device.Index
	XCC          int // that Frame.Main is of; -1 for the whole GPU
	FromNs, ToNs int64
	Points       int      // about the most steps; 1 asks for the stretch as a whole
	Lines, Heat  []string // the series of Frame.Main, and those of Frame.XCCs
}

// Frame answers a Query.
type Frame struct {
	Main Strip
	XCCs []Strip // empty if no series was asked of them
}

// Strip is some series over consecutive steps: equal ones, or an XCC's samples and the gaps between them.
type Strip struct {
	BeginNs, StepNs int64 // for samples, the step is their usual length
	Points          int
	EdgesNs         []int64   // of samples, from BeginNs: one more than Points
	Sampled         []float64 // the share of each step, by any stream, as a mean over XCCs
	Lines           map[string]Line
}

// Line is one series. NaN stands for no value.
type Line struct {
	Mean     []float64 // for a counter in single samples, the count
	Min, Max []float64 // of the bins in each step; only for a whole GPU
	Sampled  []float64 // the share of each step in which its counters were
	Weight   []float64 // see metrics.Pool.Weights
}

// Frame answers a query from the cells. Its steps are whole cells, so they may reach a little further.
func (v *Overview) Frame(q Query) *Frame {
	v.mu.Lock()
	defer v.mu.Unlock()
	g, r, offset := v.gpus[q.GPU], &v.grid, int64(v.options.From)
	from, to := bins.FloorDiv(q.FromNs-offset, r.width), bins.CeilDiv(q.ToNs-offset, r.width)
	each := max(bins.CeilDiv(to-from, int64(q.Points)), 1)
	if q.Points > 1 { // aligned, so that panning leaves the steps as they are
		from = bins.FloorDiv(max(from, r.first), each) * each
	}
	to = min(to, r.first+int64(r.cells))
	if to <= max(from, r.first) {
		to = from
	}
	axis := Strip{BeginNs: offset + from*r.width, StepNs: each * r.width, Points: int(bins.CeilDiv(to-from, each))}

	f := &Frame{Main: axis}
	if len(q.Heat) > 0 {
		f.XCCs = slices.Repeat([]Strip{axis}, g.xccs)
	}
	t := g.newTable(axis.Points)
	steps := v.steps(g, from, each, axis.Points)
	durations := v.durations(g, &axis)
	if q.XCC < 0 {
		t.fill(g, steps, 0, g.xccs)
		f.Main.fill(g.whole, t, durations, q.Lines)
		f.Main.addExtremes(g, steps)
	} else {
		t.fill(g, steps, q.XCC, q.XCC+1)
		f.Main.fill(g.part, t, durations, q.Lines)
	}
	for xcc := range f.XCCs {
		t.fill(g, steps, xcc, xcc+1)
		f.XCCs[xcc].fill(g.part, t, durations, q.Heat)
	}
	return f
}

// steps joins so many cells at a time, from the cell numbered from. A step without samples is nil.
func (v *Overview) steps(g *gpu, from, each int64, points int) [][]float32 {
	steps := make([][]float32, points)
	sum := make([]float64, g.size) // float32 would lose the small cells among many
	empty := g.newCell()
	for i := range steps {
		at := from + int64(i)*each - v.grid.first
		cells := g.cells[max(at, 0):min(at+each, int64(len(g.cells)))]
		if len(cells) == 1 {
			steps[i] = cells[0]
			continue
		}
		for n, value := range empty {
			sum[n] = float64(value)
		}
		for _, cell := range cells {
			if cell != nil {
				merge(sum, cell, g.sums)
			}
		}
		steps[i] = make([]float32, g.size)
		for n, value := range sum {
			steps[i][n] = float32(value)
		}
	}
	return steps
}

// durations returns the seconds of each step. The first and the last of a recording reach beyond its
// samples, which is no loss.
func (v *Overview) durations(g *gpu, s *Strip) []float64 {
	durations := make([]float64, s.Points)
	for i := range durations {
		begin := s.BeginNs - int64(v.options.From) + int64(i)*s.StepNs
		end := begin + s.StepNs
		if v.only < 0 && g.begin < end && begin < g.end {
			begin, end = max(begin, g.begin), min(end, g.end)
		}
		durations[i] = float64(end-begin) / 1e9
	}
	return durations
}

// table is the sums of an XCC, or of all, as a column for each number that a cell has for one.
type table struct {
	columns [][]float64
	counts  []metrics.Counts[float64] // the same columns, by stream
}

func (g *gpu) newTable(rows int) *table {
	t := &table{columns: make([][]float64, g.xccSize)}
	for i := range t.columns {
		t.columns[i] = make([]float64, rows)
	}
	for _, s := range g.streams {
		own := t.columns[s.offset:]
		t.counts = append(t.counts, metrics.Counts[float64]{
			Seconds: own[0], Cycles: own[1], Sums: own[2:][:s.counters], Timed: own[2+s.counters:][:s.timed],
		})
	}
	return t
}

// fill sets the rows to the sums of some XCCs. Seconds and cycles are their means.
func (t *table) fill(g *gpu, steps [][]float32, fromXCC, toXCC int) {
	for _, column := range t.columns {
		clear(column)
	}
	for row, step := range steps {
		for xcc := fromXCC; xcc < toXCC && step != nil; xcc++ {
			for i, sum := range step[xcc*g.xccSize:][:g.xccSize] {
				t.columns[i][row] += float64(sum)
			}
		}
		for i := range t.counts {
			t.counts[i].Seconds[row] /= float64(toXCC - fromXCC)
			t.counts[i].Cycles[row] /= float64(toXCC - fromXCC)
		}
	}
}

// fill works out the named series. Where a name is both a metric's and a counter's, the metric has it.
func (s *Strip) fill(e *bins.Evaluator[float64], t *table, durations []float64, names []string) {
	e.Eval(s.Points, func(slot int) *metrics.Counts[float64] { return &t.counts[slot] })
	values, seconds := e.Values, e.Seconds
	shares := func(columns ...[]float64) []float64 {
		shares := make([]float64, s.Points)
		for row := range shares {
			for _, column := range columns {
				shares[row] = min(shares[row]+column[row]/durations[row], 1)
			}
		}
		return shares
	}
	var all [][]float64
	for i := range t.counts {
		all = append(all, t.counts[i].Seconds)
	}
	s.Sampled = shares(all...)
	s.Lines = map[string]Line{}
	for _, name := range names {
		i := slices.IndexFunc(e.Figures, func(f bins.Figure) bool { return f.Name == name })
		if i < 0 {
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

func (s *Strip) addExtremes(g *gpu, steps [][]float32) {
	for i := range g.series {
		line, wanted := s.Lines[g.series[i].Name]
		if !wanted || line.Max != nil {
			continue
		}
		line.Min, line.Max = slices.Clone(line.Mean), slices.Clone(line.Mean)
		for row, step := range steps {
			if step != nil { // NaN stays
				line.Max[row] = max(line.Max[row], float64(step[g.sums+2*i]))
				line.Min[row] = min(line.Min[row], -float64(step[g.sums+2*i+1]))
			}
		}
		s.Lines[g.series[i].Name] = line
	}
}
