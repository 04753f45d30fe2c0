package tracecsv

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/rocspm/rocspm/internal/base/text"
)

// readHeader finds the header below any titles and "sep=" line, and the separator from the header.
func (s *sheet) readHeader(in *bufio.Reader) error {
	var first string
	var nearest []string // the line most like a header
	for s.skipped < maxTitleRows {
		line, err := in.ReadString('\n')
		s.skipped++
		if !filled(first) {
			first = line
		}
		if errors.Is(err, errLongRow) {
			break
		}
		if err != nil && err != io.EOF {
			return unreadable(s.path, err)
		}
		for _, separator := range ",;\t|" {
			cells := split(line, separator)
			if len(s.columns.missing(cells)) < len(s.columns.missing(nearest)) {
				nearest = cells
			}
			if s.columns.missing(cells) == nil {
				s.csv = newCSV(in, separator)
				s.resaved = !strings.HasPrefix(line, `"`) || separator != ','
				return s.locate(cells)
			}
		}
	}
	return s.columns.explain(s.path, first, nearest)
}

// newCSV allows quotation marks inside a cell, as rocprofv3 does not escape those in names.
func newCSV(r io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma = separator
	c.FieldsPerRecord = -1
	c.LazyQuotes = true
	c.TrimLeadingSpace = separator != '\t'
	c.ReuseRecord = true
	return c
}

func split(line string, separator rune) []string {
	if strings.Count(line, string(separator)) >= maxColumns {
		return nil
	}
	cells, _ := newCSV(strings.NewReader(line), separator).Read() // a line that does not parse is no header
	return cells
}

// plain drops from a heading what people change without meaning to.
func plain(heading string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

func position(cells []string, name string) int {
	name = plain(name)
	return slices.IndexFunc(cells, func(cell string) bool { return name != "" && plain(cell) == name })
}

func (c *columns) missing(cells []string) (names []string) {
	for _, column := range c.required {
		if position(cells, c.names[column]) < 0 {
			names = append(names, c.names[column])
		}
	}
	return names
}

func (s *sheet) locate(heading []string) error {
	s.heading = heading
	s.line = s.skipped
	for c, name := range s.columns.names {
		at := position(heading, name)
		if at >= 0 && position(heading[at+1:], name) >= 0 {
			s.fail("two columns are named %s: remove one", name)
		}
		s.at[c] = at
		s.needed = max(s.needed, at+1)
	}
	return s.err
}

// explain says what a file without the right header is.
func (c *columns) explain(path, firstLine string, nearest []string) error {
	for _, other := range []*columns{kernelColumns, markerColumns} {
		if len(other.missing(nearest)) == 0 {
			return fmt.Errorf("%s is a trace of %s, not of %s: give it to %s", path, other.events, c.events, other.flag)
		}
	}
	begins := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(firstLine, p) })
	}
	what := fmt.Sprintf("has no header with %s in its first %d lines", strings.Join(c.missing(nil), ", "), maxTitleRows)
	switch {
	case nearest != nil:
		what = "has no column " + strings.Join(c.missing(nearest), " or ")
	case !filled(firstLine):
		what = "is empty"
	case begins("SQLite format"):
		return fmt.Errorf("%s is a rocpd database: "+
			"make CSV files of it with 'rocpd convert -i FILE --output-format csv'", path)
	case begins("\x1f\x8b", "\x28\xb5\x2f\xfd", "BZh", "\xfd7zXZ"):
		return fmt.Errorf("%s is compressed: unpack it first", path)
	case begins("PK\x03\x04", "\xd0\xcf\x11\xe0"):
		what = "is a workbook or a zip archive, not CSV"
	case begins("{", "["):
		what = "is JSON, not CSV"
	case strings.Contains(firstLine, "\x00"):
		return unreadable(path, text.ErrNUL)
	}
	return fmt.Errorf("%s %s: %s takes the *_%s that 'rocprofv3 %s --output-format csv' writes",
		path, what, c.flag, c.file, c.flag)
}
