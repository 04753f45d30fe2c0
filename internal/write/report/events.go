package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// headline are the metrics that say the most about a kernel, with the short names of their columns.
var headline = []struct{ name, short string }{
	{"memory_bandwidth", "memory"}, {"mfma_util", "MFMA"}, {"valu_util", "VALU"}, {"l2_hit_rate", "L2 hit"},
	{"l1_hit_rate", "L1 hit"}, {"occupancy", "occupancy"},
}

// column is a series that a table of kernels or ranges shows.
type column struct {
	*analysis.Description
	header string
}

// eventColumns picks the user's own metrics, then the headline ones, then any others.
func eventColumns(r *analysis.Report, most int) (columns []column) {
	add := func(header string, wanted func(*analysis.Description) bool) {
		for i := range r.Series {
			d := &r.Series[i]
			taken := slices.ContainsFunc(columns, func(c column) bool { return c.Description == d })
			if len(columns) < most && wanted(d) && !taken {
				columns = append(columns, column{d, header})
			}
		}
	}
	add("", func(d *analysis.Description) bool { return d.User })
	for _, h := range headline {
		add(h.short, func(d *analysis.Description) bool { return d.Name == h.name })
	}
	add("", func(d *analysis.Description) bool {
		return d.Name != "shader_clock" && d.Name != "gpu_busy" && !d.Amount
	})
	for i, c := range columns {
		if c.header == "" {
			columns[i].header = term.Shorten(c.Name, 14)
		}
		if c.Approximate != "" {
			columns[i].header += " ~"
		}
	}
	return columns
}

func (c *column) cell(e *kernels.Entry) string {
	values := e.Metrics
	d := *c.Description
	if d.Counter {
		values = e.Counters
		d.Unit = ""
	}
	v, ok := values[d.Name]
	if !ok {
		v = math.NaN()
	}
	return figure(&d, analysis.Value(v))
}

// eventName is a name that fits any table; JSON has the whole.
func eventName(name string) string { return term.Shorten(name, 3*pageWidth) }

func eventSections(r *analysis.Report, rows int) (all []Section) {
	if len(r.Kernels) > 0 {
		all = append(all, entrySection(r, "kernel", r.Kernels, rows))
	}
	if len(r.Ranges) > 0 {
		s := entrySection(r, "range", r.Ranges, rows)
		s.notef("A range's time is the host's. Its metrics are those of the kernels that were launched inside it.")
		all = append(all, s)
	}
	return all
}

func markSection(r *analysis.Report, rows int) []Section {
	if len(r.Marks) == 0 {
		return nil
	}
	var marks []string
	for _, m := range r.Marks[:min(len(r.Marks), rows)] {
		marks = append(marks, fmt.Sprintf("%s (%s)", term.Shorten(m.Name, 40), text.Count(m.Calls)))
	}
	if more := len(r.Marks) - len(marks); more > 0 {
		marks = append(marks, text.Plural(more, "other"))
	}
	return []Section{{Title: "Marks", Lead: text.List(marks)}}
}

func entrySection(r *analysis.Report, kind string, entries []kernels.Entry, rows int) Section {
	t := Table{Header: []string{kind, "calls", "time", "share", "each", "change"}}
	var allNs int64
	for _, e := range entries {
		allNs += e.DurationNs
	}
	columns := eventColumns(r, 3)
	signs := ""
	for _, c := range columns {
		t.Header = append(t.Header, c.header)
	}
	t.Numeric = span(1, len(t.Header)-1)
	t.Header = append(t.Header, "")
	for _, e := range entries[:min(len(entries), rows)] {
		each := text.Duration(e.DurationNs / max(e.Calls, 1))
		row := []string{eventName(e.Name), text.Count(e.Calls), text.Duration(e.DurationNs), none, each, none}
		if kind == "kernel" { // ranges nest, so they are no parts of a whole
			row[3] = percent(analysis.Value(e.DurationNs) / analysis.Value(allNs))
		}
		if b := r.Baseline; b != nil && kind == "kernel" {
			row[5] = signed(b.Kernels[e.Name].Change)
		} else if b != nil {
			row[5] = signed(b.Ranges[e.Name].Change)
		}
		for _, c := range columns {
			row = append(row, c.cell(&e))
		}
		t.Rows = append(t.Rows, append(row, caveats(&e)))
		signs += caveats(&e)
	}
	t.dropEmpty()
	s := Section{Title: capital(kind) + "s", Tables: []Table{t}}
	if more := len(entries) - len(t.Rows); more > 0 {
		s.notef("Not listed: %s with less time. --rows shows more.", text.Plural(more, kind))
	}
	if slices.Contains(t.Header, "change") {
		s.notef("change: of the time of each call, against the baseline.")
	}
	if strings.Contains(signs, "s") {
		s.notef("s: some kernels were shorter than the sampling interval, so their counts are blurred.")
	}
	if strings.Contains(signs, "o") {
		s.notef("o: some kernels overlapped with others, and the counters cannot tell them apart.")
	}
	return s
}

// caveats returns the signs of an entry whose metrics are not its own alone.
func caveats(e *kernels.Entry) (signs string) {
	if e.Short > 0 {
		signs += "s"
	}
	if e.Overlapped > 0 {
		signs += "o"
	}
	return signs
}
