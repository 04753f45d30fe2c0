package zoom

import (
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/readings"
)

func (g *gpuLayer) addSensed(h *capture.Header, d *capture.Device, o *Options) {
	g.sensed = slices.DeleteFunc(bins.SensedFigures(h, d.Index), func(f bins.Figure) bool { return f.Total })
	g.readings = readings.NewLog(o.Bounds(h), len(h.Devices)*max(o.Captures, 1))
}

// fillSensed gives a frame the series of sensors that it was asked for. Every XCC has the board's.
// The caller holds the lock.
func (v *Overview) fillSensed(f *Frame, q Query) {
	g, startNs := v.gpus[q.GPU], capture.ClampNs(v.header.StartNs)
	f.Main.fillSensed(g, startNs, q.Lines, q.XCC < 0)
	for xcc := range f.XCCs {
		f.XCCs[xcc].fillSensed(g, startNs, q.Heat, false)
	}
}

func (s *Strip) fillSensed(g *gpuLayer, startNs int64, names []string, withExtremes bool) {
	edge := func(i int) int64 {
		if s.EdgesNs != nil {
			return startNs + s.BeginNs + s.EdgesNs[i]
		}
		return startNs + s.BeginNs + int64(i)*s.StepNs
	}
	var steps []readings.Sums
	for _, f := range g.sensed {
		if !slices.Contains(names, f.Name) {
			continue
		}
		steps = slices.Grow(steps, s.Points-len(steps))
		for i := len(steps); i < s.Points; i++ {
			steps = append(steps, g.readings.Over(edge(i), edge(i+1)))
		}
		line := Line{Weight: make([]float64, 0, len(steps)), Sampled: make([]float64, 0, len(steps))}
		if line.Mean, line.Min, line.Max = readings.Line(steps, f.Sensed.Sensor); !withExtremes {
			line.Min, line.Max = nil, nil
		}
		for i := range steps {
			seconds := steps[i][f.Sensed.Sensor].Seconds
			line.Weight = append(line.Weight, seconds)
			line.Sampled = append(line.Sampled, min(seconds*1e9/float64(max(edge(i+1)-edge(i), 1)), 1))
		}
		s.Lines[f.Name] = line
	}
}
