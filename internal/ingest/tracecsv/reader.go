package tracecsv

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// The limits on a file.
const (
	maxRowSize   = 2 << 20
	maxColumns   = 16384 // as in a spreadsheet
	maxTitleRows = 100   // above the header
	bufferSize   = 64 << 10
)

var errLongRow = errors.New("a row is longer than the limit of 2 MiB: look for a quotation mark that is never closed")

// rowReader reads the rows of a CSV file, with its cells found by their headings.
// The first error sticks, and names its line.
type rowReader struct {
	file   *trace.File
	schema *schema
	lines  lineLimiter
	csv    *csv.Reader
	// skipped counts the lines up to and including the header, which the CSV parser does not see.
	skipped int

	heading []string
	// at has the position of each column in a row, or -1 if the file lacks it.
	at [columnCount]int
	// needed is the number of cells that a row must have.
	needed int
	// resaved is true if the header is not as rocprofv3 writes it, which shows that another program saved the
	// file.
	resaved  bool
	row      []string
	line     int
	rounding roundingDetector
	err      error
}

// lineLimiter sits before the CSV parser, and makes up for two things that it lacks. It limits the length of a
// row, and it turns a lone CR into a line end.
type lineLimiter struct {
	in *bufio.Reader
	// left is the number of bytes that may still be read before the row is too long.
	left int
}

func (l *lineLimiter) Read(p []byte) (int, error) {
	if l.left <= 0 {
		return 0, errLongRow
	}
	n, err := l.in.Read(p)
	l.left -= n
	for rest := p[:n]; bytes.IndexByte(rest, '\r') >= 0; {
		cr := bytes.IndexByte(rest, '\r')
		next := rest[cr+1:]
		if len(next) == 0 {
			next, _ = l.in.Peek(1) // an error comes again with the next Read
		}
		if len(next) == 0 || next[0] != '\n' {
			rest[cr] = '\n'
		}
		rest = rest[cr+1:]
	}
	return n, err
}

func unreadable(path string, err error) error { return fmt.Errorf("cannot read %s: %w", path, err) }

// next moves to the next row that holds an event, and reports whether there is one.
func (s *rowReader) next() bool {
	for s.err == nil {
		s.lines.left = maxRowSize + bufferSize
		row, err := s.csv.Read()
		if errors.Is(err, io.EOF) {
			return false
		} else if err != nil {
			s.failToRead(err)
			return false
		}
		line, _ := s.csv.FieldPos(0)
		s.row = row
		s.line = s.skipped + line
		if !s.isFiller() {
			s.checkShape()
			return s.err == nil
		}
	}
	return false
}

func (s *rowReader) failToRead(err error) {
	if parseErr, ok := errors.AsType[*csv.ParseError](err); ok {
		s.line = s.skipped + parseErr.StartLine
		s.fail("%v: the file was cut short or edited", parseErr.Err)
	} else if errors.Is(err, errLongRow) {
		s.line++
		s.fail("%v", err)
	} else {
		s.err = unreadable(s.file.Path, err)
	}
}

// isFiller reports whether the row is empty or repeats the header, as happens when files are concatenated.
func (s *rowReader) isFiller() bool {
	at := s.at[colBegin]
	if at < len(s.row) && s.row[at] == s.heading[at] && slices.Equal(s.row[1:], s.heading[1:]) {
		return true
	}
	return !slices.ContainsFunc(s.row, filled)
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

func (s *rowReader) checkShape() {
	switch {
	case len(s.row) < s.needed:
		s.fail("the row has %d cells and the header has %d: the file was cut short or edited. Remove the row",
			len(s.row), len(s.heading))
	case len(s.row) > len(s.heading) && slices.ContainsFunc(s.row[len(s.heading):], filled):
		s.fail("the row has %d cells and the header has %d: a name or a number that holds %q needs quotation marks",
			len(s.row), len(s.heading), s.csv.Comma)
	case len(s.text(colName)) > trace.MaxName:
		s.refuse(colName, "is longer than the limit of 1 MiB")
	}
}

func (s *rowReader) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%s, line %d: %s", s.file.Path, s.line, fmt.Sprintf(format, args...))
	}
}

func (s *rowReader) refuse(c column, why string) {
	s.fail("%s %.40q %s", s.heading[s.at[c]], s.text(c), why)
}

func (s *rowReader) has(c column) bool { return s.at[c] >= 0 }

// text returns a cell, or nothing if the file lacks the column.
func (s *rowReader) text(c column) string {
	if !s.has(c) {
		return ""
	}
	return s.row[s.at[c]]
}

// number returns a cell, or 0 if it is empty or the file lacks the column.
func (s *rowReader) number(c column, most int64) int64 {
	n, damage := parseNumber(s.text(c))
	if damage != "" {
		s.refuse(c, damage)
	} else if n > most {
		s.refuse(c, fmt.Sprintf("is over the limit of %d", most))
		return 0
	}
	return n
}

func (s *rowReader) times() (begin, end int64) {
	var ns [2]int64
	for i, c := range [...]column{colBegin, colEnd} {
		s.row[s.at[c]] = dropFraction(s.text(c))
		ns[i] = s.number(c, trace.MaxTime)
		if ns[i] == 0 && !filled(s.text(c)) {
			s.fail("%s is empty: remove the row if it is not an event", s.heading[s.at[c]])
		}
		s.rounding.add(ns[i])
	}
	return ns[0], ns[1]
}

// finish checks whether a spreadsheet has rounded the times, which only the whole file can show. Round times
// may be true ones, so they are an error only if the header shows that the file was saved again. Otherwise they
// get a note.
func (s *rowReader) finish() error {
	if s.err != nil || !s.rounding.suspected() {
		return s.err
	}
	damage := fmt.Sprintf("%s: every time has zeros after its 15th digit, as in %d: "+
		"a spreadsheet seems to have rounded them%s", s.file.Path, s.rounding.example, resaveAdvice)
	if s.resaved {
		return errors.New(damage)
	}
	s.file.Notef("%s.", damage)
	return nil
}
