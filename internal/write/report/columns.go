package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// column is something that a table of kernels or ranges can show, and be sorted by.
type column struct {
	name, header string
	cell         func(*kernels.Entry) string
	value        func(*kernels.Entry) float64 // nil for words
	series       *analysis.Description        // nil unless it shows a metric or a counter
}

// Figures names the columns that every recording has, besides those of its metrics.
var Figures = strings.Fields("calls time share each p50 p99 change class verdict headroom")

// headline are the metrics that say the most about a kernel, with the short names of their columns.
var headline = []struct{ name, short string }{
	{"memory_bandwidth", "memory"}, {"mfma_util", "MFMA"}, {"valu_util", "VALU"}, {"matrix_flops", "matrix"},
	{"vector_flops", "vector"}, {"l2_hit_rate", "L2 hit"}, {"l1_hit_rate", "L1 hit"}, {"occupancy", "occupancy"},
	{"lds_util", "LDS"}, {"vmem_util", "mem path"},
}

func numberColumn(name string, show func(float64) string, value func(*kernels.Entry) float64) column {
	return column{name: name, header: name, value: value, cell: func(e *kernels.Entry) string {
		if math.IsNaN(value(e)) {
			return none
		}
		return show(value(e))
	}}
}

// allColumns returns those of Figures, then one for each series.
func allColumns(r *analysis.Report, kind string) []column {
	changeOf := func(e *kernels.Entry) analysis.Change { return r.CallChange(kind, e) }
	all := []column{
		numberColumn("calls", func(n float64) string { return text.Count(int64(n)) },
			func(e *kernels.Entry) float64 { return float64(e.Calls) }),
		numberColumn("time", nanoseconds, func(e *kernels.Entry) float64 { return float64(e.DurationNs) }),
		numberColumn("share", text.TenthsPercent, func(e *kernels.Entry) float64 {
			if kind == analysis.RangeEvent { // ranges nest, so they are no parts of a whole
				return math.NaN()
			}
			return float64(e.DurationNs) / float64(r.KernelNs)
		}),
		numberColumn("each", nanoseconds,
			func(e *kernels.Entry) float64 { return float64(e.DurationNs) / float64(e.Calls) }),
		numberColumn("p50", nanoseconds, func(e *kernels.Entry) float64 { return float64(e.P50Ns) }),
		numberColumn("p99", nanoseconds, func(e *kernels.Entry) float64 { return float64(e.P99Ns) }),
		{
			name: "change", header: "change",
			value: func(e *kernels.Entry) float64 { return float64(changeOf(e).Change) },
			cell:  func(e *kernels.Entry) string { return changed(changeOf(e)) },
		},
		{name: "class", header: "class", cell: func(e *kernels.Entry) string { return cmp.Or(e.Class, none) }},
		{name: "verdict", header: "verdict", cell: func(e *kernels.Entry) string {
			return cmp.Or(diagnosis(e).Verdict.Title(), none)
		}},
		numberColumn("headroom", nanoseconds, headroom),
	}
	for i := range r.Series {
		all = append(all, seriesColumn(&r.Series[i]))
	}
	return all
}

func seriesColumn(d *analysis.Description) column {
	c := column{name: d.Name, header: term.ShortenMiddle(d.Name, 24), series: d}
	for _, h := range headline {
		if h.name == d.Name {
			c.header = h.short
		}
	}
	if d.Approximate != "" {
		c.header += " ~"
	}
	c.value = func(e *kernels.Entry) float64 {
		if d.Counter {
			return e.Rates.Get(d.Name)
		}
		return e.Metrics.Get(d.Name)
	}
	c.cell = func(e *kernels.Entry) string {
		cell := figure(d, analysis.Value(c.value(e)))
		if e.Method == kernels.Fitted && !precise(e, d) {
			cell += " " + standardError(e, d)
		}
		return cell
	}
	return c
}

// preciseTo is the standard error, as a share of a figure or of its peak, that a table leaves out.
const preciseTo, preciseToPeak = 0.02, 0.002

func precise(e *kernels.Entry, d *analysis.Description) bool {
	slight := max(preciseTo*math.Abs(e.Metrics.Get(d.Name)), preciseToPeak*d.HardwarePeak)
	return math.IsNaN(slight) || math.IsNaN(e.Errors.Get(d.Name)) || e.Errors[d.Name] <= slight
}

// standardError prints that of a metric in the unit in which figure prints the metric.
func standardError(e *kernels.Entry, d *analysis.Description) string {
	if d.Ratio {
		return "±" + strings.TrimSuffix(text.TenthsPercent(e.Errors[d.Name]), "%")
	}
	return "±" + scaleOf(d, e.Metrics[d.Name]).number(analysis.Value(e.Errors[d.Name]))
}

// tellingColumns picks the series in which some entry has more than nothing: those that the user defined
// or picked an instance of, then the headline ones, then any others.
func tellingColumns(r *analysis.Report, entries []kernels.Entry, most int) (picked []column) {
	add := func(wanted func(*analysis.Description) bool) {
		for i := range r.Series {
			c := seriesColumn(&r.Series[i])
			taken := slices.ContainsFunc(picked, func(p column) bool { return p.series == c.series })
			tells := slices.ContainsFunc(entries, func(e kernels.Entry) bool { return math.Abs(c.value(&e)) > 0 })
			if len(picked) < most && wanted(c.series) && !taken && (tells || c.series.User) {
				picked = append(picked, c)
			}
		}
	}
	add(func(d *analysis.Description) bool { return d.User || d.Counter && d.Approximate != "" })
	for _, h := range headline {
		add(func(d *analysis.Description) bool { return d.Name == h.name })
	}
	add(func(d *analysis.Description) bool {
		return d.Name != "shader_clock" && d.Name != "gpu_busy" && !d.Amount
	})
	return picked
}

// findColumn takes a name as the table or the JSON spells it.
func findColumn(all []column, name string) (column, error) {
	var known []string
	name = strings.TrimSpace(name)
	for _, c := range all {
		known = append(known, c.name)
	}
	i := slices.Index(known, name)
	if i < 0 {
		plain := strings.TrimSuffix(strings.ToLower(name), "_ns")
		if plain == "duration" {
			plain = "time"
		}
		i = slices.IndexFunc(all, func(c column) bool {
			return strings.EqualFold(c.name, plain) || strings.EqualFold(strings.TrimSuffix(c.header, " ~"), plain)
		})
	}
	if i < 0 {
		return column{}, analysis.UnknownFigure(name, known)
	}
	return all[i], nil
}

// Arrange sorts the kernels and ranges of a report by a figure, greatest first, and chooses the columns
// of their tables. Either may be empty, for the default.
func Arrange(r *analysis.Report, sort string, columns []string) error {
	for _, name := range columns {
		if strings.EqualFold(name, "name") { // which every table begins with
			continue
		}
		c, err := findColumn(allColumns(r, analysis.KernelEvent), name)
		if err != nil {
			return fmt.Errorf("--columns: %w", err)
		}
		r.Columns = append(r.Columns, c.name)
	}
	if sort == "" {
		return nil
	}
	byName := column{name: "name", cell: label}
	tables := map[string][]kernels.Entry{analysis.KernelEvent: r.Kernels, analysis.RangeEvent: r.Ranges}
	for kind, entries := range tables {
		c, err := findColumn(append(allColumns(r, kind), byName), sort)
		if err != nil {
			return fmt.Errorf("--sort: %w", err)
		}
		r.SortedBy = c.name
		slices.SortStableFunc(entries, func(a, b kernels.Entry) int {
			if c.value == nil {
				return cmp.Compare(c.cell(&a), c.cell(&b))
			}
			return cmp.Compare(c.value(&b), c.value(&a)) // NaN is the least
		})
	}
	return nil
}
