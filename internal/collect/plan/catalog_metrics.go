package plan

import (
	"strings"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// fraction is the unit of a ratio.
const fraction = "fraction"

type catalogMetric struct {
	Name        string   `json:"name"`
	Title       string   `json:"description"`
	Unit        string   `json:"unit"`
	Peak        float64  `json:"peak,omitempty"`
	Formula     string   `json:"formula"`
	Approximate string   `json:"approximate,omitempty"`
	Counters    []string `json:"counters"`
	AMDNames    []string `json:"amd_names,omitempty"`
}

type catalogPreset struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Counters    []string `json:"counters"`
	Metrics     []string `json:"metrics"`
}

func (m catalogMetric) entry() entry {
	return entry{name: m.Name, description: m.Title + " " + strings.Join(m.AMDNames, " ")}
}

func (p catalogPreset) entry() entry { return entry{name: p.Name, description: p.Description} }

// addMetrics lists each metric by the formula that it has when it is recorded alone.
func (c *Catalog) addMetrics(p counters.Product) {
	all := Metrics(p)
	for _, s := range metrics.AllSensed() {
		s.Formula, s.Counters = "read from the driver's sensors, in every recording", []string{}
		all = append(all, s.Metric)
	}
	for _, m := range all {
		if m.Ratio {
			m.Unit = fraction
		}
		c.Metrics = append(c.Metrics, catalogMetric{
			m.Name, m.Title, m.Unit, m.Peak, m.Formula, m.Approximate, m.Counters, metrics.AMDNames(m.Name),
		})
	}
	for _, each := range metrics.Presets(p.Target) {
		var names []string
		for _, m := range metrics.Builtin(deviceOf(p), each.Counters) {
			names = append(names, m.Name)
		}
		c.Presets = append(c.Presets, catalogPreset{each.Name, each.Question, presetCounters(p, each), names})
	}
}
