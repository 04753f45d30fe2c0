// Package report puts an analysis into words and tables, and prints them on a terminal.
// Its subpackages write the HTML page and the trace.
package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
)

// Width is the columns of a terminal that a report fills.
const Width = 100

const indent = "  "

// Section is a part of a report. Its parts are shown in the order of the fields, and any may be empty.
type Section struct {
	Title  string
	Alert  bool // it gives reasons to distrust the rest
	Lead   string
	Items  []string
	Tables []Table
	Strip  []string // lines that are drawn with letters, or explain them, for a terminal only
	Notes  []string
}

// Table is rows of text. The first column names the row, and is cut short if the table is too wide.
type Table struct {
	Header  []string
	Rows    [][]string
	Numeric []int // the columns that are aligned to the right
	Labels  []int // further columns of names, which may be cut short too
	// Drawn is set if the last column is a picture made of letters: "spark" for a sparkline, "strip" for phases.
	Drawn string
}

// span lists the whole numbers from first to last.
func span(first, last int) (list []int) {
	for i := first; i <= last; i++ {
		list = append(list, i)
	}
	return list
}

// widths returns that of each column on a terminal, and of all with the spaces before and between them.
func (t *Table) widths() (columns []int, all int) {
	columns = make([]int, len(t.Header))
	for _, row := range append([][]string{t.Header}, t.Rows...) {
		for i, cell := range row {
			columns[i] = max(columns[i], twwidth.Width(text.Line(cell)))
		}
	}
	for _, width := range columns {
		all += len(indent) + width
	}
	return columns, all
}

// room returns the width that is left for one more column, between least and most.
func (t *Table) room(least, most int) int {
	_, used := t.widths()
	return min(max(Width-used-len(indent), least), most)
}

func (t *Table) print(w *strings.Builder) {
	columns, all := t.widths()
	names := append([]int{0}, t.Labels...)
	for ; all > Width; all-- {
		widest := slices.MaxFunc(names, func(a, b int) int { return columns[a] - columns[b] })
		columns[widest] = max(columns[widest]-1, len(t.Header[widest]), 8)
	}
	fitted := make([][]string, len(t.Rows))
	for i, row := range t.Rows {
		fitted[i] = slices.Clone(row)
		for _, c := range names {
			fitted[i][c] = Shorten(row[c], columns[c])
		}
	}
	var plain strings.Builder
	_ = term.Table(&plain, t.Header, fitted, t.Numeric...) // a Builder never fails
	for line := range strings.Lines(plain.String()) {
		w.WriteString(indent + line)
	}
}

// Shorten makes s safe to print, and cuts it to a width.
func Shorten(s string, width int) string {
	if most := 8 * width; len(s) > most {
		s = strings.ToValidUTF8(s[:most], "\uFFFD") + "…"
	}
	if s = text.Line(s); twwidth.Width(s) <= width {
		return s
	}
	used := 0
	for i, r := range s {
		if used += twwidth.Width(string(r)); used >= width {
			return s[:i] + "…"
		}
	}
	return s
}

// wrap prints a paragraph whose first line begins with prefix, and the others with as many spaces.
func wrap(w *strings.Builder, prefix, paragraph string) {
	w.WriteString(prefix)
	used := len(prefix)
	for i, word := range strings.Split(text.Line(paragraph), " ") {
		word = Shorten(word, Width-len(prefix))
		width := twwidth.Width(word)
		if i > 0 && used+1+width > Width {
			fmt.Fprintf(w, "\n%*s", len(prefix), "")
			used = len(prefix)
		} else if i > 0 {
			w.WriteByte(' ')
			used++
		}
		w.WriteString(word)
		used += width
	}
	w.WriteByte('\n')
}

func (s *Section) print(w *strings.Builder) {
	if s.Title != "" {
		wrap(w, "", s.Title)
	}
	if s.Lead != "" {
		wrap(w, indent, s.Lead)
	}
	bullet := "- "
	if s.Alert {
		bullet = "! "
	}
	for _, item := range s.Items {
		wrap(w, indent+bullet, item)
	}
	for i := range s.Tables {
		if i > 0 {
			w.WriteByte('\n')
		}
		s.Tables[i].print(w)
	}
	for _, line := range s.Strip {
		w.WriteString(strings.TrimRight(indent+line, " ") + "\n")
	}
	for _, note := range s.Notes {
		wrap(w, indent, note)
	}
}

// printSections leaves a blank line between them.
func printSections(w io.Writer, sections []Section) error {
	var b strings.Builder
	for i := range sections {
		if i > 0 {
			b.WriteByte('\n')
		}
		sections[i].print(&b)
	}
	_, err := io.WriteString(w, b.String())
	return err
}
