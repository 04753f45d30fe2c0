package html

import (
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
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
	var shown []*analysis.Statistic
	for i := range g.Statistics {
		if s := &g.Statistics[i]; !s.Amount && !report.Unused(s) && (s.User || !slices.Contains(redundant, s.Name)) {
			shown = append(shown, s)
		}
	}
	charts := []chart{}
	grouped := map[*analysis.Statistic]bool{}
	for _, group := range groups {
		var members []*analysis.Statistic
		for _, prefix := range group.prefixes {
			for _, s := range shown {
				if !s.User && !s.Counter && strings.HasPrefix(s.Name, prefix) {
					members = append(members, s)
					grouped[s] = true
				}
			}
		}
		if members != nil {
			charts = append(charts, newChart(group.title, members...))
		}
	}
	for _, user := range []bool{true, false} {
		for _, s := range shown {
			if s.User == user && !grouped[s] && len(charts) < maxCharts {
				charts = append(charts, newChart("", s))
			}
		}
	}
	return charts
}

func newChart(title string, members ...*analysis.Statistic) chart {
	c := chart{Title: title, Unit: unit(&members[0].Description), Peak: members[0].HardwarePeak}
	for _, s := range members {
		if s.HardwarePeak != c.Peak {
			c.Peak = 0
		}
		c.Lines = append(c.Lines, line{s.Name, term.Shorten(s.Title, 64), s.Approximate})
	}
	return c
}

func lineNames(charts []chart) (names []string) {
	for _, c := range charts {
		for _, l := range c.Lines {
			names = append(names, l.Name)
		}
	}
	return names
}
