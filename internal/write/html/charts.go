package html

import (
	"path"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// maxCharts keeps a page quick to open. The tables have every series.
const maxCharts = 32

// chart is some lines that share a unit.
type chart struct {
	Title string `json:"title"`
	// Peak is the hardware's if all the lines have the same, and otherwise 0.
	Peak  float64  `json:"peak"`
	Lines []series `json:"lines"`
}

type series struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	// Unit is "%" for a ratio, whose values are fractions.
	Unit        string `json:"unit"`
	Approximate string `json:"approximate"`
	Counter     bool   `json:"counter"`
	// Reading is the usual length of a sensor's reading, and 0 for any other series.
	Reading int64 `json:"reading,omitempty"`
}

// chartGroups are the built-in metrics that share a chart, by patterns for their names.
var chartGroups = []struct {
	title    string
	patterns []string
}{
	{"Memory", []string{"memory_bandwidth", "read_bandwidth", "write_bandwidth"}},
	{"Arithmetic", []string{"mfma_util", "valu_util"}},
	{"Power", []string{"power"}},
	{"Throttling", []string{"power_throttled", "thermal_throttled"}},
	{"Activity", []string{"gpu_busy", "occupancy"}},
	{"Caches", []string{"l2_hit_rate", "l1_hit_rate", "scalar_cache_hit_rate", "instruction_cache_hit_rate"}},
	{"FLOP/s", []string{"matrix_flops_*", "vector_flops_*"}},
	{"Temperature", []string{"temperature", "memory_temperature"}},
	{"xGMI", []string{"xgmi_*_bandwidth"}},
}

// redundant are the metrics that would repeat another's chart, or the roofline.
var redundant = []string{"waves_per_cu", "matrix_flops", "matrix_intensity"}

// headline are the metrics that say the most.
var headline = []string{"memory_bandwidth", "mfma_util", "valu_util", "occupancy"}

// newCharts returns those that a page opens with, and one for each series that they leave out.
func (p *Page) newCharts(g *GPU) (charts, others []chart) {
	if a := g.Analysis; a != nil && a.NeverCounted() {
		return nil, nil
	}
	all := slices.Clone(g.Overview.Series(g.Index))
	take := func(wanted func(*bins.Figure) bool) (taken []bins.Figure) {
		all = slices.DeleteFunc(all, func(s bins.Figure) bool {
			if wanted(&s) {
				taken = append(taken, s)
				return true
			}
			return false
		})
		return taken
	}
	for _, group := range chartGroups {
		var members []bins.Figure
		for _, pattern := range group.patterns {
			members = append(members, take(func(s *bins.Figure) bool {
				matches, _ := path.Match(pattern, s.Name) // the patterns are valid
				return matches && !s.User && s.Column == nil && p.informative(g, s)
			})...)
		}
		if members != nil {
			charts = append(charts, newChart(group.title, members...))
		}
	}
	for _, s := range append(take(func(s *bins.Figure) bool { return s.User }), all...) {
		if p.informative(g, &s) && len(charts) < maxCharts {
			charts = append(charts, newChart("", s))
		} else {
			others = append(others, newChart("", s))
		}
	}
	return charts, others
}

// informative reports whether a series adds to what the others show.
func (p *Page) informative(g *GPU, s *bins.Figure) bool {
	switch {
	case s.User:
		return true
	case s.Column != nil:
		return s.Lone
	case slices.Contains(redundant, s.Name):
		return false
	case g.Analysis == nil:
		return true
	case s.Sensed != nil: // It is drawn for all GPUs or for none, so that they can be compared.
		return slices.ContainsFunc(p.Report.GPUs, func(a *analysis.GPU) bool {
			statistic := a.Statistic(s.Name)
			return statistic != nil && statistic.Peak > 0
		})
	}
	statistic := g.Analysis.Statistic(s.Name)
	return statistic == nil || !statistic.Unused(statistic.Mean)
}

func newChart(title string, members ...bins.Figure) chart {
	c := chart{Title: title, Peak: members[0].Peak}
	for _, s := range members {
		if s.Peak != c.Peak {
			c.Peak = 0
		}
		l := series{s.Name, term.Shorten(s.Title, 64), unit(s.Unit, s.Ratio), s.Approximate, s.Column != nil, 0}
		if s.Sensed != nil {
			l.Reading = capture.ReadingNs
		}
		c.Lines = append(c.Lines, l)
	}
	return c
}

func unit(name string, ratio bool) string {
	if ratio {
		return "%"
	}
	return name
}

func lineNames(charts []chart) (names []string) {
	for _, c := range charts {
		for _, l := range c.Lines {
			names = append(names, l.Name)
		}
	}
	return names
}

// pickLeading picks so many names: the headline ones, and then the first.
func pickLeading(names []string, most int) []string {
	picked := []string{}
	for _, name := range slices.Concat(headline, names) {
		if len(picked) < most && slices.Contains(names, name) && !slices.Contains(picked, name) {
			picked = append(picked, name)
		}
	}
	return picked
}
