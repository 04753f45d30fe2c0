package spmjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Limits on the JSON. Its length has none.
const (
	maxDepth     = 64
	maxTokenSize = 16 << 20
)

// scanner walks JSON without holding it. After its first error, every call does nothing.
type scanner struct {
	name    string
	in      io.Reader
	decoder *jsontext.Decoder
	read    int64 // bytes
	lines   int   // ends of lines among them
	err     error
}

func newScanner(in io.Reader, name string) *scanner {
	s := &scanner{name: name, in: in}
	// Finding repeated names would mean remembering every name of an object.
	s.decoder = jsontext.NewDecoder(s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return s
}

// Read feeds the decoder, whose buffer grows to hold any one token.
func (s *scanner) Read(p []byte) (int, error) {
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

func (s *scanner) failf(format string, args ...any) {
	s.failAt(s.decoder.InputOffset(), fmt.Errorf(format, args...))
}

func (s *scanner) failAt(offset int64, err error) {
	if s.err == nil {
		unread := s.decoder.UnreadBuffer()
		unread = unread[max(0, len(unread)-int(max(0, s.read-offset))):]
		line := 1 + s.lines - bytes.Count(unread, []byte("\n"))
		s.err = fmt.Errorf("%s:%d: %w (at byte %d)", s.name, line, err, offset)
	}
}

// check takes an error of the decoder's, and reports whether all is still well.
func (s *scanner) check(err error) bool {
	if err == nil {
		return s.err == nil
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		s.failAt(s.read, errors.New("the JSON is cut short: "+
			"rocprofv3 writes it when the application ends, and may not have finished"))
	} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		s.failAt(syntax.ByteOffset, fmt.Errorf("bad JSON: %w", syntax.Err))
	} else {
		s.failf("%w", err)
	}
	return false
}

// token passes over one token.
func (s *scanner) token() jsontext.Kind {
	if s.err != nil {
		return 0
	}
	t, err := s.decoder.ReadToken()
	if s.decoder.StackDepth() > maxDepth {
		s.failf("the JSON is nested more than %d deep", maxDepth)
	}
	if !s.check(err) {
		return 0
	}
	return t.Kind()
}

func (s *scanner) skip() {
	depth := s.decoder.StackDepth()
	for s.token() != 0 && s.decoder.StackDepth() > depth {
	}
}

// open enters an object or an array. null counts as an empty one.
func (s *scanner) open(kind jsontext.Kind, what string) bool {
	got := s.token()
	if got != kind && got != 'n' {
		s.failf("%s should be %s", s.path(), what)
	}
	return got == kind
}

// more reports whether another member or element comes, and otherwise passes over the end.
func (s *scanner) more(end jsontext.Kind) bool {
	if s.err == nil && s.decoder.PeekKind() != end {
		return true
	}
	s.token()
	return false
}

// object calls member for each key, which must read or skip the value. The key lasts until then.
func (s *scanner) object(member func(key []byte)) {
	for ok := s.open('{', "an object"); ok && s.more('}'); {
		if key, err := s.decoder.ReadValue(); s.check(err) {
			member(key[1 : len(key)-1])
		}
	}
}

// member reads one key of an object, and skips the others.
func (s *scanner) member(name string, read func()) {
	s.object(func(key []byte) {
		if string(key) == name {
			read()
		} else {
			s.skip()
		}
	})
}

func (s *scanner) array(element func()) {
	for ok := s.open('[', "a list"); ok && s.more(']'); {
		element()
	}
}

func (s *scanner) path() string { return fmt.Sprintf("%.200q", s.decoder.StackPointer()) }

// scalar returns the text of a number or a string, which lasts until the next call.
func (s *scanner) scalar() []byte {
	if s.err != nil {
		return nil
	}
	if kind := s.decoder.PeekKind(); kind == '{' || kind == '[' {
		s.token()
		s.failf("%s should be a single value", s.path())
		return nil
	}
	value, err := s.decoder.ReadValue()
	if s.check(err) && value[0] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}

func (s *scanner) string() string {
	const longest = 256
	value := s.scalar()
	return string(bytes.TrimSpace(bytes.ToValidUTF8(value[:min(len(value), longest)], nil)))
}

func (s *scanner) float() float64 {
	digits := s.scalar()
	v, err := strconv.ParseFloat(string(digits), 64)
	if s.err == nil && (err != nil || math.IsNaN(v) || v < 0) {
		s.failf("%s should be a number from 0 up, not %.40q", s.path(), digits)
	}
	return v
}

// uint reads an integer without passing it through a float, which holds only 53 bits.
func (s *scanner) uint() uint64 {
	digits := s.scalar()
	n, err := strconv.ParseUint(string(digits), 10, 64)
	if err == nil || s.err != nil {
		return n
	}
	switch v, err := strconv.ParseFloat(string(digits), 64); {
	case err != nil || v < 0 || v != math.Trunc(v):
		s.failf("%s should be a whole number from 0 up, not %.40q", s.path(), digits)
	case v >= 1<<53:
		s.failf("%s is %.40s: a program has rounded it to a float, so use the file as rocprofv3 wrote it",
			s.path(), digits)
	default:
		n = uint64(v)
	}
	return n
}

// handle reads {"handle": N}, or a bare N.
func (s *scanner) handle() (n uint64) {
	if s.decoder.PeekKind() != '{' {
		return s.uint()
	}
	s.member("handle", func() { n = s.uint() })
	return n
}

// end checks that nothing follows the top value.
func (s *scanner) end() {
	if s.err == nil {
		if _, err := s.decoder.ReadToken(); err != io.EOF {
			s.failf("more follows the end of the JSON: give each file separately")
		}
	}
}
