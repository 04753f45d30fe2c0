package report

import (
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
)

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
			columns[i] = max(columns[i], term.Width(cell))
		}
	}
	for _, column := range columns {
		all += len(indent) + column
	}
	return columns, all
}

// room returns the width that is left for one more column, between least and most.
func (t *Table) room(least, most int) int {
	_, used := t.widths()
	return min(max(pageWidth-used-len(indent), least), most)
}

func (t *Table) print(w *strings.Builder) {
	columns, all := t.widths()
	names := append([]int{0}, t.Labels...)
	for ; all > pageWidth; all-- {
		widest := slices.MaxFunc(names, func(a, b int) int { return columns[a] - columns[b] })
		columns[widest] = max(columns[widest]-1, len(t.Header[widest]), 8)
	}
	fitted := make([][]string, len(t.Rows))
	for i, row := range t.Rows {
		fitted[i] = slices.Clone(row)
		for _, c := range names {
			fitted[i][c] = term.Shorten(row[c], columns[c])
		}
	}
	var plain strings.Builder
	_ = term.Table(&plain, t.Header, fitted, t.Numeric...) // a Builder never fails
	for line := range strings.Lines(plain.String()) {
		w.WriteString(indent + line)
	}
}

// dropEmpty removes the columns in which no row has a value.
func (t *Table) dropEmpty() {
	for c := len(t.Header) - 1; c > 0; c-- {
		if slices.ContainsFunc(t.Rows, func(row []string) bool { return row[c] != none && row[c] != "" }) {
			continue
		}
		t.Header = slices.Delete(t.Header, c, c+1)
		for i := range t.Rows {
			t.Rows[i] = slices.Delete(t.Rows[i], c, c+1)
		}
		t.Numeric = slices.DeleteFunc(t.Numeric, func(n int) bool { return n == c })
		for i, n := range t.Numeric {
			if n > c {
				t.Numeric[i]--
			}
		}
	}
}
