package html

import (
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/report"
)

// maxCharts keeps a page quick to open. The tables have every series.
const maxCharts = 32

// chart is some lines that share a unit.
type chart struct {
	Title string  `json:"title"`
	Unit  string  `json:"unit"`
	Peak  float64 `json:"peak"` // the hardware's, if all its lines have the same
	Lines []line  `json:"lines"`
}

type line struct {
	Name        string `json:"name"`
	Title       string `json:"title"`
	Approximate string `json:"approximate"`
}

// groups are the built-in metrics that share a chart, by the beginnings of their names.
var groups = []struct {
	title    string
	prefixes []string
}{
	{"Memory", []string{"memory_bandwidth", "read_bandwidth", "write_bandwidth"}},
	{"Arithmetic", []string{"mfma_util", "valu_util"}},
	{"Activity", []string{"gpu_busy", "occupancy"}},
	{"Caches", []string{"l2_hit_rate", "l1_hit_rate", "scalar_cache_hit_rate", "instruction_cache_hit_rate"}},
	{"FLOP/s", []string{"matrix_flops_", "vector_flops_"}},
}

// redundant are the metrics that would repeat another's chart, or the roofline.
var redundant = []string{"waves_per_cu", "matrix_flops", "matrix_intensity"}

func newCharts(g *analysis.GPU) []chart {
	var left []*analysis.Statistic
	for i := range g.Statistics {
		if s := &g.Statistics[i]; !s.Amount && !report.Unused(s) && (s.User || !slices.Contains(redundant, s.Name)) {
			left = append(left, s)
		}
	}
	charts := []chart{}
	for _, group := range groups {
		c := chart{Title: group.title}
		for _, prefix := range group.prefixes {
			left = slices.DeleteFunc(left, func(s *analysis.Statistic) bool {
				return !s.User && !s.Counter && strings.HasPrefix(s.Name, prefix) && c.add(s)
			})
		}
		if c.Lines != nil {
			charts = append(charts, c)
		}
	}
	for _, user := range []bool{true, false} {
		for _, s := range left {
			if c := (chart{}); s.User == user && len(charts) < maxCharts && c.add(s) {
				charts = append(charts, c)
			}
		}
	}
	return charts
}

// add always returns true.
func (c *chart) add(s *analysis.Statistic) bool {
	if c.Lines == nil {
		c.Unit, c.Peak = unit(&s.Description), s.HardwarePeak
	} else if c.Peak != s.HardwarePeak {
		c.Peak = 0
	}
	c.Lines = append(c.Lines, line{s.Name, report.Shorten(s.Title, 64), s.Approximate})
	return true
}

func lineNames(charts []chart) (names []string) {
	for _, c := range charts {
		for _, l := range c.Lines {
			names = append(names, l.Name)
		}
	}
	return names
}

// roofline is arithmetic against memory traffic.
type roofline struct {
	Bandwidth float64   `json:"bandwidth"`
	Ceilings  []ceiling `json:"ceilings"` // of the kinds of arithmetic that were used
	Moments   []point   `json:"moments"`
	Kernels   []point   `json:"kernels"`
	Step      int64     `json:"step"` // the length of a moment
}

type ceiling struct {
	Title string  `json:"title"`
	Peak  float64 `json:"peak"`
}

type point struct {
	Flops float32 `json:"y"`
	Bytes float32 `json:"b"`
	Kind  int     `json:"kind"`
	Name  string  `json:"name,omitempty"`
	Ns    int64   `json:"ns,omitempty"`
}

func (p *point) plottable() bool {
	return p.Flops > 0 && p.Flops < 1e30 && p.Bytes > 0 && p.Bytes < 1e30
}

// newRoofline returns nil unless the counters give both FLOP/s and memory traffic.
func newRoofline(g *analysis.GPU) *roofline {
	const moments, kernels = 200, 12
	memory := g.Statistic("memory_bandwidth")
	if memory == nil || memory.HardwarePeak == 0 {
		return nil
	}
	r := &roofline{Bandwidth: memory.HardwarePeak, Moments: []point{}, Kernels: []point{}}
	var names []string
	for _, s := range g.Statistics {
		if s.Unit == "FLOP/s" && s.HardwarePeak > 0 && s.Mean > 0 {
			names, r.Ceilings = append(names, s.Name), append(r.Ceilings, ceiling{s.Title, s.HardwarePeak})
		}
	}
	r.addMoments(g.Timeline(moments), names)
	for _, k := range g.Capture.Events.Kernels {
		p := point{Bytes: float32(k.Metrics[memory.Name]), Name: report.Shorten(k.Name, 200), Ns: k.DurationNs}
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
