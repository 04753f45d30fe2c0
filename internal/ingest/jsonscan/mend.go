package jsonscan

import (
	"bytes"
	"fmt"

	"golang.org/x/text/transform"
)

// mender escapes what a profiler has left unescaped inside strings. PyTorch's copies the names of Python frames
// into its JSON as they are, so they can hold control bytes, backslashes and quotation marks. Valid JSON passes
// through unchanged, and so does everything outside strings.
type mender struct {
	inString bool
	// before is the last byte outside strings that was not white space. A colon makes the next string a value.
	before byte
}

const (
	// lookahead is how many bytes may be needed to judge a backslash or a quotation mark.
	lookahead = 8
	// longestEscape is the length of \u0000.
	longestEscape = 6
)

// special marks the bytes that cannot simply be copied inside a string, and ending those that can follow the
// end of one.
var special, ending = func() (special, ending [256]bool) {
	for c := range ' ' {
		special[c] = true
	}
	special['"'], special['\\'] = true, true
	for _, c := range ",:}]\r\n" {
		ending[c] = true
	}
	return special, ending
}()

// Reset implements transform.Transformer.
func (m *mender) Reset() { *m = mender{} }

// Transform implements transform.Transformer.
func (m *mender) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		n := m.plain(src[read:min(len(src), read+len(dst)-written)])
		written += copy(dst[written:], src[read:read+n])
		read += n
		switch rest := src[read:]; {
		case len(rest) == 0:
		case len(dst)-written < longestEscape:
			return written, read, transform.ErrShortDst
		case len(rest) < lookahead && !atEOF:
			return written, read, transform.ErrShortSrc
		default:
			out, used := m.mend(dst[:written], rest[:min(len(rest), lookahead)])
			written, read = len(out), read+used
		}
	}
	return written, read, nil
}

// plain passes over the bytes that need no closer look, and returns their number.
func (m *mender) plain(src []byte) (n int) {
	for {
		if !m.inString {
			before := m.before
			for ; n < len(src) && src[n] != '"'; n++ {
				if src[n] > ' ' {
					before = src[n]
				}
			}
			m.before = before
			if n == len(src) {
				return n
			}
			m.inString = true
			n++
		}
		for n < len(src) && !special[src[n]] {
			n++
		}
		if n+1 >= len(src) || src[n] != '"' || !ending[src[n+1]] {
			return n
		}
		m.inString = false
		n++
	}
}

// mend appends the first byte of src, which is special, or the escape that it begins. It returns the number of
// bytes that it has used.
func (m *mender) mend(dst, src []byte) (_ []byte, used int) {
	switch {
	case src[0] == '"' && (m.before != ':' || endsString(src[1:])):
		m.inString = false
		return append(dst, '"'), 1
	case src[0] < ' ':
		return fmt.Appendf(dst, `\u%04x`, src[0]), 1
	case src[0] == '\\' && isEscape(src[1:]):
		return append(dst, src[:2]...), 2
	}
	return append(dst, '\\', src[0]), 1
}

// endsString reports whether a quotation mark before some bytes can be the end of a string.
func endsString(after []byte) bool {
	after = bytes.TrimLeft(after, " \t")
	return len(after) == 0 || ending[after[0]]
}

// isEscape reports whether a backslash before some bytes begins an escape.
func isEscape(after []byte) bool {
	switch {
	case len(after) == 0:
		return false
	case after[0] == 'u':
		return len(after) > 4 && len(bytes.TrimLeft(after[1:5], "0123456789abcdefABCDEF")) == 0
	case after[0] == '"':
		return !beginsMember(after[1:])
	}
	return bytes.IndexByte([]byte(`\/bfnrt`), after[0]) >= 0
}

// beginsMember reports whether some bytes are a comma and then a line break or the start of a key. Neither can
// be inside a valid string, so an escaped quotation mark before them is the end of one that ends in a backslash.
func beginsMember(after []byte) bool {
	after, comma := bytes.CutPrefix(after, []byte(","))
	after = bytes.TrimLeft(after, " ")
	return comma && len(after) > 0 &&
		(after[0] == '\n' || after[0] == '\r' || after[0] == '"' && !endsString(after[1:]))
}
