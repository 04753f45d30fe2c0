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
	maxColumns   = 1024
	maxTitleRows = 100 // above the header
	bufferSize   = 64 << 10
)

var errLongRow = errors.New("a row is longer than the limit of 2 MiB: look for a quotation mark that is never closed")

// sheet reads the rows of a CSV file, with its cells found by their headings.
// The first error sticks, and names its line.
type sheet struct {
	file    *trace.File
	columns *columns
	lines   lines
	csv     *csv.Reader
	skipped int // lines before those that csv reads

	heading  []string
	at       [columnCount]int // position in a row, or -1
	needed   int              // cells that a row must have
	resaved  bool             // the header is not as rocprofv3 writes it
	row      []string
	line     int
	rounding rounding
	err      error
}

// lines feeds the CSV parser, which has no limit on a row and does not know a lone CR as a line end.
type lines struct {
	in   *bufio.Reader
	left int // bytes, before the row is too long
}

func (l *lines) Read(p []byte) (int, error) {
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
func (s *sheet) next() bool {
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

func (s *sheet) failToRead(err error) {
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

// isFiller reports whether the row is empty, or the header again, as where files were joined.
func (s *sheet) isFiller() bool {
	at := s.at[colBegin]
	if at < len(s.row) && s.row[at] == s.heading[at] && slices.Equal(s.row[1:], s.heading[1:]) {
		return true
	}
	return !slices.ContainsFunc(s.row, filled)
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

func (s *sheet) checkShape() {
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

func (s *sheet) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%s, line %d: %s", s.file.Path, s.line, fmt.Sprintf(format, args...))
	}
}

func (s *sheet) refuse(c column, why string) {
	s.fail("%s %.40q %s", s.heading[s.at[c]], s.text(c), why)
}

func (s *sheet) has(c column) bool { return s.at[c] >= 0 }

// text returns a cell, or nothing if the file lacks the column.
func (s *sheet) text(c column) string {
	if !s.has(c) {
		return ""
	}
	return s.row[s.at[c]]
}

// number returns a cell, or 0 if it is empty or the file lacks the column.
func (s *sheet) number(c column, most int64) int64 {
	n, damage := parseNumber(s.text(c))
	if damage != "" {
		s.refuse(c, damage)
	} else if n > most {
		s.refuse(c, fmt.Sprintf("is over the limit of %d", most))
		return 0
	}
	return n
}

func (s *sheet) times() (begin, end int64) {
	var ns [2]int64
	for i, c := range [...]column{colBegin, colEnd} {
		ns[i] = s.number(c, trace.MaxTime)
		if ns[i] == 0 && !filled(s.text(c)) {
			s.fail("%s is empty: remove the row if it is not an event", s.heading[s.at[c]])
		}
		s.rounding.add(ns[i])
	}
	return ns[0], ns[1]
}

// finish judges what only the whole file shows. Round times may be true ones, so they are refused
// only where the header too has been through another program.
func (s *sheet) finish() error {
	if s.err != nil || !s.rounding.suspected() {
		return s.err
	}
	damage := fmt.Sprintf("%s: every time has zeros after its 15th digit, as in %d: "+
		"a spreadsheet seems to have rounded them%s", s.file.Path, s.rounding.example, resave)
	if s.resaved {
		return errors.New(damage)
	}
	s.file.Notef("%s.", damage)
	return nil
}
