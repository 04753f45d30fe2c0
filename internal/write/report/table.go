package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
)

// Table is rows of text. The first column names the row, and is cut short if the table is too wide.
type Table struct {
	Header []string
	Rows   [][]string
	// Numeric lists the columns that are aligned to the right.
	Numeric []int
	// Labels lists further columns of names, which may be cut short too.
	Labels []int
	// Drawn is set if the last column is a picture made of letters: "spark" for a sparkline, "strip" for phases.
	Drawn string

	// draw returns the picture of each row.
	draw func(width int) []string
	// spare has the headers of the columns that a narrow terminal drops, in the order in which it drops them.
	spare []string
	// choosable says that --columns applies to the table.
	choosable bool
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

// addPicture adds the last column, which draw makes for each row in at most so many letters. It adds none if
// no picture would show a change.
func (t *Table) addPicture(header, kind string, most int, draw func(width int) []string) {
	pictures := draw(most)
	if !slices.ContainsFunc(pictures, func(picture string) bool { return !uniform(picture) }) {
		return
	}
	t.Header = append(t.Header, header)
	t.Drawn = kind
	t.draw = func(width int) []string { return draw(min(width, most)) }
	for i, picture := range pictures {
		t.Rows[i] = append(t.Rows[i], picture)
	}
}

// fit returns the table as it is shown in a width. It narrows the picture first, then drops the columns
// that can be spared, and last shortens the names.
func (t Table) fit(width int) Table {
	const leastPicture, fairName, leastName = 10, 32, 8
	t = t.clone()
	if t.draw != nil {
		last := len(t.Header) - 1
		columns, all := t.widths()
		room := width - all + columns[last]
		if room < leastPicture && width < pageWidth {
			t.drop(last)
		} else {
			for i, picture := range t.draw(max(room, leastPicture))[:len(t.Rows)] {
				t.Rows[i][last] = picture
			}
		}
	}
	for _, header := range t.spare {
		columns, all := t.widths()
		if c := slices.Index(t.Header, header); c > 0 && all-max(columns[0]-fairName, 0) > width {
			t.drop(c)
		}
	}
	columns, all := t.widths()
	names := append([]int{0}, t.Labels...)
	for ; all > width; all-- {
		widest := slices.MaxFunc(names, func(a, b int) int { return columns[a] - columns[b] })
		columns[widest] = max(columns[widest]-1, term.Width(t.Header[widest]), leastName)
	}
	for _, c := range names {
		t.shorten(c, columns[c])
	}
	return t
}

// shorten cuts the names of a column to a width, and numbers those that would then look alike.
func (t *Table) shorten(c, width int) {
	// owners has the whole name that each label stands for.
	owners := map[string]string{}
	for _, row := range t.Rows {
		if term.Width(row[c]) <= width {
			owners[row[c]] = row[c]
		}
	}
	for _, row := range t.Rows {
		name := row[c]
		row[c] = term.ShortenMiddle(name, width)
		for n := 2; owners[row[c]] != "" && owners[row[c]] != name; n++ {
			number := fmt.Sprintf(" (%d)", n)
			row[c] = term.ShortenMiddle(name, max(width-len(number), 1)) + number
		}
		owners[row[c]] = name
	}
}

func (t Table) clone() Table {
	t.Header = slices.Clone(t.Header)
	t.Rows = slices.Clone(t.Rows)
	for i, row := range t.Rows {
		t.Rows[i] = slices.Clone(row)
	}
	return t
}

func (p *printer) table(whole Table) {
	t := whole.fit(p.width)
	var plain strings.Builder
	_ = term.Table(&plain, t.Header, t.Rows, t.Numeric...) // a Builder never fails
	for line := range strings.Lines(plain.String()) {
		p.WriteString(indent + line)
	}
	if t.choosable && len(t.Header) < len(whole.Header) {
		p.wrap(indent, fmt.Sprintf("A wider terminal shows %s; --columns picks any.",
			text.Plural(len(whole.Header)-len(t.Header), "more column")))
	}
}

// dropEmpty removes the columns in which no row has a value.
func (t *Table) dropEmpty() {
	for c := len(t.Header) - 1; c > 0; c-- {
		if !slices.ContainsFunc(t.Rows, func(row []string) bool { return row[c] != none && row[c] != "" }) {
			t.drop(c)
		}
	}
}

func (t *Table) drop(c int) {
	t.Header = slices.Delete(t.Header, c, c+1)
	for i := range t.Rows {
		t.Rows[i] = slices.Delete(t.Rows[i], c, c+1)
	}
	t.Numeric = renumber(t.Numeric, c)
	t.Labels = renumber(t.Labels, c)
}

// renumber returns the positions of some columns once one is gone.
func renumber(columns []int, gone int) (left []int) {
	for _, c := range columns {
		if c < gone {
			left = append(left, c)
		} else if c > gone {
			left = append(left, c-1)
		}
	}
	return left
}
