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

// readHeader finds the header, which may come after title rows or a "sep=" line. The separator is whichever one
// splits that line into the required headings.
func (s *rowReader) readHeader(in *bufio.Reader) error {
	var first string
	var nearest []string // the line most like a header
	wanted := s.wanted()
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
			return unreadable(s.file.Path, err)
		}
		for _, separator := range ",;\t|" {
			cells := split(line, separator)
			if len(wanted.missing(cells)) < len(wanted.missing(nearest)) {
				nearest = cells
			}
			for _, s.schema = range [...]*schema{wanted, copySchema} {
				if s.schema.missing(cells) == nil {
					s.csv = newCSV(in, separator)
					s.resaved = !strings.HasPrefix(line, `"`) || separator != ','
					return s.locate(cells)
				}
			}
		}
	}
	return wanted.explain(s.file.Path, first, nearest)
}

func (s *rowReader) wanted() *schema {
	if s.file.Kernels {
		return kernelSchema
	}
	return markerSchema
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

// normalizeHeading keeps only the letters and digits of a heading, in lower case, so that spacing and
// punctuation do not matter.
func normalizeHeading(heading string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

// position returns the index of the cell that has one of the headings, which it tries in order, or -1.
func position(cells []string, names ...string) int {
	for _, name := range names {
		name = normalizeHeading(name)
		if at := slices.IndexFunc(cells, func(cell string) bool { return normalizeHeading(cell) == name }); at >= 0 {
			return at
		}
	}
	return -1
}

func (c *schema) missing(cells []string) (names []string) {
	for _, column := range c.required {
		if position(cells, c.names[column]...) < 0 {
			names = append(names, c.names[column][0])
		}
	}
	return names
}

// locate records the position of each of the schema's columns in the header.
func (s *rowReader) locate(heading []string) error {
	s.heading = heading
	s.line = s.skipped
	for c, names := range s.schema.names {
		at := position(heading, names...)
		if at >= 0 && position(heading[at+1:], heading[at]) >= 0 {
			s.fail("two columns are named %.40s: remove one", heading[at])
		}
		s.at[c] = at
		s.needed = max(s.needed, at+1)
	}
	return s.err
}

// otherFiles lists files that profilers write beside a trace, and that users give by mistake. Each is
// recognized by one heading.
var otherFiles = []struct{ heading, is string }{
	{"Cpu_Cores_Count", "rocprofv3's list of CPUs and GPUs, and no trace: give the *_kernel_trace.csv beside it"},
	{"TotalDurationNs", "a summary, without the time of each call: " +
		"give the *_kernel_trace.csv or the results.csv beside it"},
	{"grd", "the older rocprof's results, without times: run rocprof again with --timestamp on"},
}

// explain returns the error for a file that lacks the expected header, and says what it is instead.
func (c *schema) explain(path, firstLine string, nearest []string) error {
	for _, other := range []*schema{kernelSchema, markerSchema} {
		if len(other.missing(nearest)) == 0 {
			return fmt.Errorf("%s is a trace of %s, not of %s: give it to %s", path, other.events, c.events, other.flag)
		}
	}
	for _, other := range otherFiles {
		if position(split(firstLine, ','), other.heading) >= 0 {
			return fmt.Errorf("%s is %s", path, other.is)
		}
	}
	what := fmt.Sprintf("has no header with %s in its first %d lines", strings.Join(c.missing(nil), ", "), maxTitleRows)
	switch {
	case nearest != nil:
		what = "has no column " + strings.Join(c.missing(nearest), " or ")
	case !filled(firstLine):
		what = "is empty"
	case strings.Contains(firstLine, "\x00"):
		return unreadable(path, text.ErrNUL)
	case strings.Count(firstLine, ",") >= maxColumns:
		return fmt.Errorf("%s has more columns than the limit of %s: remove those of the counters",
			path, text.Count(maxColumns))
	}
	return fmt.Errorf("%s %s: %s takes the *_%s that 'rocprofv3 %s --output-format csv' writes",
		path, what, c.flag, c.file, c.flag)
}
