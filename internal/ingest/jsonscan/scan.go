// Package jsonscan reads JSON of any length in bounded memory, and without rounding its integers. Profilers
// write files of many gigabytes whose timestamps need more than the 53 bits of a float, so they cannot be
// unmarshalled.
//
// The caller descends through the document with Object, Member and Array, whose callbacks must read or skip
// each value. The first error is kept with its line number, and makes every later call do nothing, so it is
// checked once with Err. Strings that a profiler has not escaped are mended on the way in (mend.go).
package jsonscan

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/transform"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Limits on the JSON. Its length has none.
const (
	maxDepth     = 64
	maxTokenSize = 16 << 20
)

// Scanner reads one JSON document as a stream. After its first error, every call does nothing.
type Scanner struct {
	name    string
	in      io.Reader
	decoder *jsontext.Decoder
	// read counts the bytes that the decoder has been given, and lines counts the line ends among them.
	read  int64
	lines int
	err   error

	unquoted []byte
}

// New returns a Scanner for a file. name is what error messages call it.
func New(in io.Reader, name string) *Scanner {
	decoded := text.NewReader(bufio.NewReaderSize(in, 64<<10))
	s := &Scanner{name: name, in: transform.NewReader(decoded, &mender{})}
	// Finding repeated names would mean remembering every name of an object.
	s.decoder = jsontext.NewDecoder(s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return s
}

// Read supplies the decoder with input. It enforces maxTokenSize, because the decoder's buffer would grow to
// hold any token.
func (s *Scanner) Read(p []byte) (int, error) {
	if s.read-s.decoder.InputOffset() > maxTokenSize {
		return 0, fmt.Errorf("one value is longer than %d MiB", maxTokenSize>>20)
	}
	n, err := s.in.Read(p)
	if s.read == 0 && bytes.IndexByte(p[:min(n, 2)], 0) >= 0 {
		return 0, text.ErrNUL
	}
	s.read += int64(n)
	s.lines += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

// Err returns the first error, which names its line.
func (s *Scanner) Err() error { return s.err }

// Fail stops the reading for a cause outside the file. It ignores nil.
func (s *Scanner) Fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// Failf stops the reading with an error about the current position in the file.
func (s *Scanner) Failf(format string, args ...any) {
	s.failAt(s.decoder.InputOffset(), fmt.Errorf(format, args...))
}

func (s *Scanner) failAt(offset int64, err error) {
	if s.err == nil {
		unread := s.decoder.UnreadBuffer()
		unread = unread[max(0, len(unread)-int(max(0, s.read-offset))):]
		line := 1 + s.lines - bytes.Count(unread, []byte("\n"))
		s.err = fmt.Errorf("%s:%d: %w (at byte %d)", s.name, line, err, offset)
	}
}

// check records an error of the decoder, and reports whether the reading can go on.
func (s *Scanner) check(err error) bool {
	if err == nil {
		return s.err == nil
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		s.failAt(s.read, errors.New("the JSON is cut short: "+
			"a profiler writes it when it stops, and may not have finished"))
	} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		s.failAt(syntax.ByteOffset, fmt.Errorf("bad JSON: %w", syntax.Err))
	} else {
		s.Failf("%w", err)
	}
	return false
}

// token passes over one token.
func (s *Scanner) token() jsontext.Kind {
	if s.err != nil {
		return 0
	}
	t, err := s.decoder.ReadToken()
	if s.decoder.StackDepth() > maxDepth {
		s.Failf("the JSON is nested more than %d deep", maxDepth)
	}
	if !s.check(err) {
		return 0
	}
	return t.Kind()
}

// Skip passes over a value.
func (s *Scanner) Skip() {
	depth := s.decoder.StackDepth()
	for s.token() != 0 && s.decoder.StackDepth() > depth {
	}
}

// open enters an object or an array. null counts as an empty one.
func (s *Scanner) open(kind jsontext.Kind, what string) bool {
	got := s.token()
	if got != kind && got != 'n' {
		s.Failf("%s should be %s", s.Path(), what)
	}
	return got == kind
}

// more reports whether another member or element comes, and otherwise passes over the end.
func (s *Scanner) more(end jsontext.Kind) bool {
	if s.err == nil && s.decoder.PeekKind() != end {
		return true
	}
	s.token()
	return false
}

// Object calls member for each key of an object. member must read or skip the value, and the key is valid only
// until it does.
func (s *Scanner) Object(member func(key []byte)) {
	for ok := s.open('{', "an object"); ok && s.more('}'); {
		if key, err := s.decoder.ReadValue(); s.check(err) {
			member(key[1 : len(key)-1])
		}
	}
}

// Member reads one key of an object, and skips the others.
func (s *Scanner) Member(name string, read func()) {
	s.Object(func(key []byte) {
		if string(key) == name {
			read()
		} else {
			s.Skip()
		}
	})
}

// AtScalar reports whether the next value is neither an array nor an object.
func (s *Scanner) AtScalar() bool { return !s.AtArray() && s.decoder.PeekKind() != '{' }

// AtArray reports whether the next value is an array.
func (s *Scanner) AtArray() bool { return s.decoder.PeekKind() == '[' }

// Array calls element for each element of an array. element must read or skip it.
func (s *Scanner) Array(element func()) {
	for ok := s.open('[', "a list"); ok && s.more(']'); {
		element()
	}
}

// Path returns the current position as a quoted JSON pointer, for an error message.
func (s *Scanner) Path() string { return fmt.Sprintf("%.200q", s.decoder.StackPointer()) }

// Scalar returns the text of a number or a string, which is valid until the next call.
func (s *Scanner) Scalar() []byte {
	if s.err != nil {
		return nil
	}
	if !s.AtScalar() {
		s.token()
		s.Failf("%s should be a single value", s.Path())
		return nil
	}
	value, err := s.decoder.ReadValue()
	if s.check(err) && value[0] == '"' {
		return s.unquote(value)
	}
	return value
}

func (s *Scanner) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	s.unquoted, _ = jsontext.AppendUnquote(s.unquoted[:0], quoted) // its error only says that it replaced invalid UTF-8
	return s.unquoted
}

// Word reads a string that should be short, such as a counter's name. It keeps at most 256 bytes.
func (s *Scanner) Word() string {
	const longest = 256
	value := s.Scalar()
	return string(bytes.TrimSpace(bytes.ToValidUTF8(value[:min(len(value), longest)], nil)))
}

// Float reads a number that is not negative.
func (s *Scanner) Float() float64 {
	digits := s.Scalar()
	v, err := strconv.ParseFloat(string(digits), 64)
	if s.err == nil && (err != nil || math.IsNaN(v) || v < 0) {
		s.Failf("%s should be a number from 0 up, not %.40q", s.Path(), digits)
	}
	return v
}

// Uint reads an integer without passing it through a float, which holds only 53 bits.
func (s *Scanner) Uint() uint64 {
	digits := s.Scalar()
	n, err := strconv.ParseUint(string(digits), 10, 64)
	if err == nil || s.err != nil {
		return n
	}
	switch v, err := strconv.ParseFloat(string(digits), 64); {
	case err != nil || v < 0 || v != math.Trunc(v):
		s.Failf("%s should be a whole number from 0 up, not %.40q", s.Path(), digits)
	case v >= 1<<53:
		s.Failf("%s is %.40s: a program has rounded it to a float, so use the file as the profiler wrote it",
			s.Path(), digits)
	default:
		n = uint64(v)
	}
	return n
}

// Int reads a whole number from 0 to most.
func (s *Scanner) Int(most int64) int64 {
	n := s.Uint()
	if n > uint64(most) {
		s.Failf("%s is over the limit of %d", s.Path(), most)
		return 0
	}
	return int64(n)
}

// Handle reads {"handle": N}, or a bare N.
func (s *Scanner) Handle() (n uint64) {
	if s.decoder.PeekKind() != '{' {
		return s.Uint()
	}
	s.Member("handle", func() { n = s.Uint() })
	return n
}

// End checks that nothing follows the top value.
func (s *Scanner) End() {
	if s.err == nil {
		if _, err := s.decoder.ReadToken(); err != io.EOF {
			s.Failf("more follows the end of the JSON: give each file separately")
		}
	}
}
