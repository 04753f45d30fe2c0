package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// mostSeries is how many metrics a table of kernels or ranges shows, room permitting.
const mostSeries = 8

// label is a name that fits any table; JSON has the whole.
func label(e *kernels.Entry) string {
	return term.ShortenMiddle(cmp.Or(e.ShortName, e.Name), pageWidth)
}

// rowWord says what a row of the table of kernels is.
func rowWord(r *analysis.Report) string {
	if r.Filter.By == kernels.ByClass || r.Filter.By == kernels.ByOperator {
		return r.Filter.By
	}
	return analysis.KernelEvent
}

// filtered says which kernels a report is limited to, or is empty.
func filtered(r *analysis.Report) string {
	var conditions []string
	if r.Filter.Kernel != "" {
		conditions = append(conditions, fmt.Sprintf("that match --kernel '%s'", r.Filter.Kernel))
	}
	if r.Filter.Range != "" {
		conditions = append(conditions, fmt.Sprintf("that were launched in --range '%s'", r.Filter.Range))
	}
	if conditions == nil {
		return ""
	}
	var ns int64
	for _, e := range r.Kernels {
		ns += e.DurationNs
	}
	return fmt.Sprintf("Filtered: only kernels %s, with %s of all kernels' time.",
		text.List(conditions), text.WholePercent(float64(ns)/float64(max(r.KernelNs, 1))))
}

func eventSections(r *analysis.Report, rows int) (all []Section) {
	if len(r.Kernels) > 0 {
		s := entrySection(r, analysis.KernelEvent, r.Kernels, rows)
		if r.Filter.By != "" {
			s.Title += " by " + r.Filter.By
		}
		s.Lead = filtered(r)
		all = append(all, s)
	}
	all = append(all, foldSections(r)...)
	if len(r.Ranges) > 0 {
		s := entrySection(r, analysis.RangeEvent, r.Ranges, rows)
		if len(r.Kernels) > 0 {
			s.Notes = slices.DeleteFunc(s.Notes, func(note string) bool { return slices.Contains(all[0].Notes, note) })
		}
		s.notef("A range's time is the host's. Its metrics are those of all the kernels launched inside it.")
		all = append(all, s)
	}
	return all
}

// entryColumns returns the user's columns, or else those that suit the recording, with the order in which
// a narrow terminal does without them.
func entryColumns(r *analysis.Report, kind string, entries []kernels.Entry) (columns []column, spare []string) {
	all := allColumns(r, kind)
	names := r.Columns
	if names == nil {
		names = slices.DeleteFunc(slices.Clone(Figures), func(name string) bool { return name == rowWord(r) })
		var series []string
		for _, c := range tellingColumns(r, entries, mostSeries) {
			names = append(names, c.name)
			series = append(series, c.header)
		}
		// The last series go first, and the first three are worth more than the figures that follow from others.
		slices.Reverse(series)
		minor := max(len(series)-3, 0)
		spare = slices.Concat(series[:minor], []string{"class", "each", "headroom", "time"}, series[minor:],
			[]string{"calls", "p99"})
	}
	if r.SortedBy != "" && !slices.Contains(names, r.SortedBy) {
		names = append(slices.Clone(names), r.SortedBy)
	}
	for _, name := range names {
		if c, err := findColumn(all, name); err == nil {
			columns = append(columns, c)
			if name == r.SortedBy {
				spare = slices.DeleteFunc(spare, func(header string) bool { return header == c.header })
			}
		}
	}
	return columns, spare
}

func entrySection(r *analysis.Report, kind string, entries []kernels.Entry, rows int) Section {
	shown := entries[:min(len(entries), rows)]
	columns, spare := entryColumns(r, kind, shown)
	t := Table{Header: []string{kind}, spare: spare, choosable: true}
	if kind == analysis.KernelEvent {
		t.Header[0] = rowWord(r)
	}
	columns = slices.Insert(columns, 0, column{header: "grid", cell: func(e *kernels.Entry) string { return e.Grid }})
	columns = append(columns, column{cell: signs})
	for i, c := range columns {
		t.Header = append(t.Header, c.header)
		if c.value != nil {
			t.Numeric = append(t.Numeric, i+1)
		}
	}
	for _, e := range shown {
		row := []string{label(&e)}
		for _, c := range columns {
			row = append(row, c.cell(&e))
		}
		t.Rows = append(t.Rows, row)
	}
	t.dropEmpty()
	s := Section{Title: capital(kind) + "s", Tables: []Table{t}}
	if more := len(entries) - len(shown); more > 0 {
		s.notef("Not listed: %s, in order of %s. --rows shows more.",
			text.Plural(more, "more "+t.Header[0]), cmp.Or(r.SortedBy, "time"))
	}
	if slices.Contains(t.Header, "change") {
		s.notef("change: of the time of a call against the baseline, at like grids, with its 95%% uncertainty.")
	}
	for _, c := range caveats {
		if slices.ContainsFunc(shown, func(e kernels.Entry) bool { return c.applies(&e) }) {
			s.notef("%s: %s", c.sign, c.note)
		}
	}
	if slices.ContainsFunc(t.Header, func(header string) bool { return strings.HasSuffix(header, "~") }) {
		s.notef("~ Approximate, as the table of metrics explains.")
	}
	return s
}

// caveats are the reasons for which an entry's metrics may not be its own, or not all of them.
var caveats = []struct {
	sign, note string
	applies    func(*kernels.Entry) bool
}{
	{
		"f", "fitted over many calls, since samples span kernels. ± gives any standard error of over 2%.",
		func(e *kernels.Entry) bool { return e.Method == kernels.Fitted },
	},
	{"s", "some kernels were shorter than the sampling interval, so their counts are blurred.", blurred},
	{
		"i", "cannot be separated from the kernels that always run beside it, so its figures are partly theirs.",
		func(e *kernels.Entry) bool { return len(e.Inseparable) > 0 },
	},
	{
		"o", "some kernels overlapped with others, and the counters cannot tell them apart.",
		func(e *kernels.Entry) bool { return e.Overlapped > 0 },
	},
	{"p", "only part of its time was sampled. Rates are of that part, and totals are too low.", partial},
}

func blurred(e *kernels.Entry) bool {
	return e.Short > 0 && e.SampledNs > 0 && e.Method != kernels.Fitted && len(e.Inseparable) == 0
}

func partial(e *kernels.Entry) bool { return e.SampledNs > 0 && e.SampledNs < e.BusyNs/10*9 }

func signs(e *kernels.Entry) (all string) {
	for _, c := range caveats {
		if c.applies(e) {
			all += c.sign
		}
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
