package analysis

import (
	"math"
	"slices"
)

// Timeline is a GPU's series over time. Its axis counts from the capture's StartNs.
type Timeline struct {
	Axis
	Lines    []Line    // one for each of the GPU's Statistics that is no Amount
	Kinds    []Kind    // that took the most of each step; Kinds where nothing was sampled
	Coverage []float64 // the share of each step that was sampled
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
	t := &Timeline{Axis: cover(points, &g.cells)}
	cells := g.cells.along(t.Axis)
	t.BeginNs += int64(g.from)
	g.evalCells(cells.data, cells.stride())
	for i, s := range g.series {
		if s.Total {
			continue
		}
		line := Line{s.describe(), slices.Clone(s.values), slices.Clone(s.values), slices.Clone(s.values)}
		for at := range t.Points {
			if extremes := cells.row(at)[g.sums+2*i:]; extremes[0] >= -extremes[1] {
				line.Max[at], line.Min[at] = extremes[0], -extremes[1]
			} else { // only the edge of a sample
				line.Mean[at] = math.NaN()
				line.Max[at] = math.NaN()
				line.Min[at] = math.NaN()
			}
		}
		t.Lines = append(t.Lines, line)
	}
	for at := range t.Points {
		cell := cells.row(at)
		times, kind := cell[sumKinds:][:Kinds], Kinds
		if longest := slices.Max(times); longest > 0 && r.Untimed {
			kind = Unknown
		} else if longest > 0 && g.seconds(cell) > 0 {
			kind = Kind(slices.Index(times, longest))
		}
		// The first and the last step reach beyond the samples.
		begin := r.Capture.StartNs + t.BeginNs + int64(at)*t.StepNs
		ns := min(begin+t.StepNs, r.EndNs) - max(begin, r.BeginNs)
		t.Kinds = append(t.Kinds, kind)
		t.Coverage = append(t.Coverage, g.seconds(cell)*1e9/float64(max(ns, 1)))
	}
	return t
}
