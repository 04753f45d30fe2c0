package html

import (
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/report"
)

// roofline is arithmetic against memory traffic.
type roofline struct {
	Bandwidth float64 `json:"bandwidth"`
	// Ceilings has one for each kind of arithmetic that was used.
	Ceilings []ceiling `json:"ceilings"`
	Moments  []point   `json:"moments"`
	Kernels  []point   `json:"kernels"`
	// Step is the nanoseconds that each of Moments stands for.
	Step int64 `json:"step"`
}

type ceiling struct {
	Title string  `json:"title"`
	Peak  float64 `json:"peak"`
}

type point struct {
	Flops float32 `json:"flops"`
	Bytes float32 `json:"bytes"`
	Kind  int     `json:"kind"`
	ID    string  `json:"id,omitempty"`
	Ns    int64   `json:"ns,omitempty"`
}

func (p *point) plottable() bool {
	return p.Flops > 0 && p.Flops < 1e30 && p.Bytes > 0 && p.Bytes < 1e30
}

// newRoofline returns nil unless the counters give both FLOP/s and memory traffic, on GPUs of one product.
func newRoofline(run *report.Report) *roofline {
	const moments, kernels = 200, 12
	if len(run.GPUs) == 0 {
		return nil
	}
	g := run.GPUs[max(slices.IndexFunc(run.GPUs, (*analysis.GPU).Working), 0)]
	if slices.ContainsFunc(run.GPUs, func(other *analysis.GPU) bool { return other.Product != g.Product }) {
		return nil
	}
	memory := g.Statistic("memory_bandwidth")
	if memory == nil || memory.HardwarePeak == 0 {
		return nil
	}
	r := &roofline{Bandwidth: memory.HardwarePeak, Moments: []point{}, Kernels: []point{}}
	var names []string
	for _, s := range g.Statistics {
		if s.Unit == "FLOP/s" && s.HardwarePeak > 0 && s.Mean > 0 {
			names = append(names, s.Name)
			r.Ceilings = append(r.Ceilings, ceiling{s.Title, s.HardwarePeak})
		}
	}
	if len(run.GPUs) == 1 {
		r.addMoments(g.Timeline(moments), names)
	}
	for _, k := range run.Kernels {
		p := point{Bytes: float32(k.Metrics[memory.Name]), ID: rowID(true, &k), Ns: k.DurationNs}
		for _, name := range names {
			p.Flops += float32(k.Metrics[name])
		}
		if p.plottable() && len(r.Kernels) < kernels {
			r.Kernels = append(r.Kernels, p)
		}
	}
	if len(r.Moments)+len(r.Kernels) == 0 {
		return nil
	}
	return r
}

func (r *roofline) addMoments(t *analysis.Timeline, flops []string) {
	r.Step = t.StepNs
	for at, kind := range t.Kinds {
		p := point{Kind: int(kind)}
		for _, l := range t.Lines {
			if l.Name == "memory_bandwidth" {
				p.Bytes = float32(l.Mean[at])
			} else if slices.Contains(flops, l.Name) {
				p.Flops += float32(l.Mean[at])
			}
		}
		if p.plottable() && kind != analysis.Idle {
			r.Moments = append(r.Moments, p)
		}
	}
}
