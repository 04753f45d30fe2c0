package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// mostSeries is how many metrics a table of kernels or ranges shows, room permitting.
const mostSeries = 8

// label is a name that fits any table; JSON has the whole.
func label(e *job.Entry) string {
	return term.ShortenMiddle(cmp.Or(e.ShortName, e.Name), pageWidth)
}

// rowWord says what a row of the table of kernels is.
func rowWord(r *Report) string {
	if ledger.JoinsNames(r.Filter.By) {
		return r.Filter.By
	}
	return job.KernelEvent
}

// filtered says which kernels a report is limited to, or is empty.
func filtered(r *Report) string {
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
	for _, e := range r.KernelsOnce() {
		ns += e.DurationNs
	}
	return fmt.Sprintf("Filtered: only kernels %s, with %s of all kernels' time.",
		text.List(conditions), text.WholePercent(float64(ns)/float64(max(r.KernelNs, 1))))
}

func kernelSection(r *Report, rows int) Section {
	s := entrySection(r, job.KernelEvent, r.Kernels, rows)
	if r.Filter.By != "" {
		s.Title += " by " + r.Filter.By
	}
	if r.Filter.By == ledger.ByRange {
		s.notef("Calls and times are those of the kernels launched in the range, or in a range inside it.")
	}
	s.Lead = filtered(r)
	return s
}

func eventSections(r *Report, rows int) (all []Section) {
	if len(r.Kernels) > 0 {
		all = append(all, kernelSection(r, rows))
	}
	all = append(all, foldSections(r)...)
	if len(r.Ranges) > 0 {
		s := entrySection(r, job.RangeEvent, r.Ranges, rows)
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
func entryColumns(r *Report, entries []job.Entry) (columns []column, spare []string) {
	all := allColumns(r)
	names := r.Columns
	if names == nil {
		names = slices.DeleteFunc(slices.Clone(FigureNames), func(name string) bool { return name == rowWord(r) })
		var series []string
		for _, c := range usefulColumns(r, entries, mostSeries) {
			names = append(names, c.Name)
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

func entrySection(r *Report, kind string, entries []job.Entry, rows int) Section {
	shown := entries[:min(len(entries), rows)]
	columns, spare := entryColumns(r, shown)
	t := Table{Header: []string{kind}, spare: spare, choosable: true}
	if kind == job.KernelEvent {
		t.Header[0] = rowWord(r)
	}
	columns = slices.Insert(columns, 0, column{header: "grid", cell: func(e *job.Entry) string { return e.Grid }})
	columns = append(columns, column{cell: signs})
	for i, c := range columns {
		t.Header = append(t.Header, c.header)
		if c.Value != nil {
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
	for _, sign := range entrySigns {
		if slices.ContainsFunc(shown, func(e job.Entry) bool { return e.Has(sign.code) }) {
			s.notef("%s: %s", sign.sign, sign.legend)
		}
	}
	if slices.ContainsFunc(t.Header, func(header string) bool { return strings.HasSuffix(header, "~") }) {
		s.notef("~ Approximate, as the table of metrics explains.")
	}
	return s
}

func markSection(r *Report, rows int) []Section {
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
