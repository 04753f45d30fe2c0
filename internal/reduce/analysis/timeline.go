package analysis

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/grid"
)

// Timeline is a GPU's series over time. Its axis counts from the capture's StartNs.
type Timeline struct {
	grid.Axis
	// Lines has one for each of the GPU's Statistics that is no Amount.
	Lines []Line
	// Kinds has the kind that took most of each step, or Kinds where nothing was sampled.
	Kinds []Kind
	// Coverage has the share of each step that was sampled, and StreamCoverage the same for each stream.
	Coverage       []float64
	StreamCoverage [][]float64
}

// Line is one series. Min and Max are those of the bins in each step, so that no spike is lost.
// All three are NaN where there is no value.
type Line struct {
	Description
	Mean, Min, Max []float64
}

// Timeline returns at most so many steps, which must be 2 or more.
func (r *GPU) Timeline(points int) *Timeline {
	g := r.source
	defer g.dropEvaluators()
	t := &Timeline{Axis: g.cells.Cover(points, max(g.blocks, 4*points))}
	steps := g.cells.Steps(0, t.Axis)
	t.BeginNs += int64(g.from)
	g.evalRows(steps...)
	for i, s := range g.figures {
		if s.Total {
			continue
		}
		line := Line{s.describe(), slices.Clone(s.values), slices.Clone(s.values), slices.Clone(s.values)}
		for at, step := range steps {
			if most := g.shape.extremes + 2*i; step != nil && step[most] >= -step[most+1] {
				line.Max[at], line.Min[at] = step[most], -step[most+1]
			} else { // The step holds at most the edge of a sample.
				line.Mean[at], line.Max[at], line.Min[at] = math.NaN(), math.NaN(), math.NaN()
			}
		}
		t.Lines = append(t.Lines, line)
	}
	t.Lines = append(t.Lines, g.sensors.lines(t.Axis, r.Capture.StartNs)...)
	t.StreamCoverage = make([][]float64, len(g.streams))
	empty := make([]float64, g.cellSize())
	for at, cell := range steps {
		if cell == nil {
			cell = empty
		}
		times, kind := cell[g.shape.kinds:][:Kinds], Kinds
		if longest := slices.Max(times); longest > 0 && r.Untimed {
			kind = Unknown
		} else if longest > 0 && g.layout.Seconds(cell) > 0 {
			kind = Kind(slices.Index(times, longest))
		}
		// The first and the last step reach beyond the samples.
		begin := r.Capture.StartNs + t.BeginNs + int64(at)*t.StepNs
		ns := min(begin+t.StepNs, r.EndNs) - max(begin, r.BeginNs)
		t.Kinds = append(t.Kinds, kind)
		t.Coverage = append(t.Coverage, g.layout.Seconds(cell)*1e9/float64(max(ns, 1)))
		for slot, s := range g.streams {
			t.StreamCoverage[slot] = append(t.StreamCoverage[slot], s.Seconds(s.Of(cell))*1e9/float64(max(ns, 1)))
		}
	}
	return t
}
