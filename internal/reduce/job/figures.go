package job

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// Figure is something that can be said of each kernel or range. It is a number or a word.
type Figure struct {
	// Name is what --columns and --sort call it.
	Name string
	// RuleName is what --fail-if calls it, or empty if no rule can test it. A rule is about one call, so its
	// "time" is the figure that a table calls "each".
	RuleName string
	// Unit is one of the units below. It is empty for a word and for a series.
	Unit string
	// Series describes the metric or the counter that it shows, and is otherwise nil.
	Series *analysis.Description
	// Value returns a number, or NaN if the entry has none. It is nil for a word.
	Value func(*Entry) float64
	// Word returns a word, or "" if the entry has none. It is nil for a number.
	Word func(*Entry) string
}

// The units of the figures that are no series.
const (
	UnitCount       = "count"
	UnitNanoseconds = "ns"
	UnitShare       = "%"
)

// Figures lists those that every recording has, besides those of its series.
var Figures = []Figure{
	{Name: "calls", Unit: UnitCount, Value: func(e *Entry) float64 { return float64(e.Calls) }},
	{Name: "time", Unit: UnitNanoseconds, Value: func(e *Entry) float64 { return float64(e.DurationNs) }},
	{Name: "share", Unit: UnitShare, Value: func(e *Entry) float64 { return e.Share }},
	{Name: "each", RuleName: "time", Unit: UnitNanoseconds, Value: (*Entry).MeanNs},
	{Name: "p50", RuleName: "p50", Unit: UnitNanoseconds, Value: func(e *Entry) float64 { return float64(e.P50Ns) }},
	{Name: "p99", RuleName: "p99", Unit: UnitNanoseconds, Value: func(e *Entry) float64 { return float64(e.P99Ns) }},
	{Name: "class", Word: func(e *Entry) string { return e.Class }},
	{Name: "verdict", Word: func(e *Entry) string {
		if e.Diagnosis == nil {
			return ""
		}
		return e.Verdict.Title()
	}},
	{Name: "headroom", Unit: UnitNanoseconds, Value: (*Entry).Headroom},
}

// SeriesFigure returns the figure that shows a metric, or the rate of a counter.
func SeriesFigure(d *analysis.Description) Figure {
	if d.Counter {
		return Figure{Name: d.Name, Series: d, Value: func(e *Entry) float64 { return e.Rates.Get(d.Name) }}
	}
	return Figure{Name: d.Name, RuleName: d.Name, Series: d, Value: func(e *Entry) float64 {
		return e.Metrics.Get(d.Name)
	}}
}

// MeanNs returns the time of an average call.
func (e *Entry) MeanNs() float64 { return float64(e.DurationNs+e.OutsideNs) / float64(e.Calls) }

// Headroom returns the nanoseconds that all its calls would save at the limit, or NaN if that is unknown.
func (e *Entry) Headroom() float64 {
	if e.Diagnosis == nil || e.HeadroomNs == nil {
		return math.NaN()
	}
	return float64(*e.HeadroomNs)
}

// Headline lists the metrics that say the most about a kernel, each with a short title for a column.
var Headline = []struct{ Name, Short string }{
	{"memory_bandwidth", "memory"}, {"mfma_util", "MFMA"}, {"valu_util", "VALU"}, {"matrix_flops", "matrix"},
	{"vector_flops", "vector"}, {"l2_hit_rate", "L2 hit"}, {"l1_hit_rate", "L1 hit"}, {"occupancy", "occupancy"},
	{"lds_util", "LDS"}, {"vmem_util", "mem path"},
}

// SeriesByInterest returns the series in the order in which they are worth showing for a kernel: those that
// the user defined or picked an instance of, then those of Headline, and then the others. It leaves out
// those that say little about a kernel, which are the amounts, the sensors, the clock and gpu_busy.
func (r *Run) SeriesByInterest() (picked []*analysis.Description) {
	add := func(wanted func(*analysis.Description) bool) {
		for i := range r.Series {
			if d := &r.Series[i]; wanted(d) && !d.Sensor && !slices.Contains(picked, d) {
				picked = append(picked, d)
			}
		}
	}
	add(func(d *analysis.Description) bool { return d.User || d.Counter && d.Approximate != "" })
	for _, h := range Headline {
		add(func(d *analysis.Description) bool { return d.Name == h.Name })
	}
	add(func(d *analysis.Description) bool {
		return d.Name != "shader_clock" && d.Name != "gpu_busy" && !d.Amount
	})
	return picked
}

// UnknownFigure words the error for a name that is none of those known.
func UnknownFigure(name string, known []string) error {
	hint := ""
	if near := text.Nearest(name, known); near != "" {
		hint = fmt.Sprintf(" (did you mean %s?)", near)
	}
	return fmt.Errorf("this recording has no figure %q%s; it has %s", name, hint, strings.Join(known, ", "))
}
