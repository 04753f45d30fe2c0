package secret

import "strings"

// quotes are the bytes that make up a quotation mark, which has backslashes inside another quotation.
const quotes = `"'\`

func isQuote(c byte) bool { return strings.IndexByte(quotes, c) >= 0 }

// peek is value for a word that may not be taken, and then is read again. It cuts a long one short.
func (s *scanner) peek(at int) span { return s.ahead(at).value(at) }

// ahead returns a copy of the scanner whose text ends soon after an offset.
func (s *scanner) ahead(at int) *scanner {
	const longest = 1024
	ahead := *s
	ahead.text = s.text[:min(at+longest, len(s.text))]
	return &ahead
}

// value returns the extent of the value that begins at an offset, without its quotes or brackets.
func (s *scanner) value(at int) span {
	switch c := s.byteAt(at); {
	case s.simple || s.byteAt(at-1) == 0:
		return s.until(at, "")
	case isQuote(c):
		return s.quoted(at)
	case c == '$' && s.byteAt(at+1) == '(':
		return s.bracketed(at + 1)
	case c == '[' || c == '{' || c == '(':
		return s.bracketed(at)
	}
	return s.bare(at)
}

// until returns the text from an offset up to one of some bytes, or else to the end of the word.
func (s *scanner) until(at int, ends string) span {
	if n := strings.IndexAny(s.text[at:], ends+boundary); n >= 0 {
		return span{at, at + n}
	}
	return span{at, len(s.text)}
}

// quoted returns the text between the quotation mark at an offset and the next one like it.
func (s *scanner) quoted(at int) span {
	const longestMark = 8
	from := min(s.skip(at, quotes), at+longestMark)
	mark := s.text[at:from]
	if mark[0] != '\\' && (len(mark) == 1 || mark[1] != mark[0]) && mark != `'\''` && mark != `'"'"'` {
		mark, from = mark[:1], at+1 // the rest belongs to the value
	} else if half := len(mark) / 2; mark[:half] == mark[half:] {
		return span{from, from} // the value is empty
	}
	to := from
	for s.byteAt(to) != 0 && !strings.HasPrefix(s.text[to:], mark) {
		if s.text[to] == '\\' && s.byteAt(to+1) != 0 {
			to++
		}
		to++
	}
	return span{from, to}
}

// bracketed returns the text between the bracket at an offset and the one that closes it.
func (s *scanner) bracketed(at int) span {
	to := at
	for depth := 0; s.byteAt(to) != 0; to++ {
		switch s.text[to] {
		case '[', '{', '(':
			depth++
		case ']', '}', ')':
			depth--
		}
		if depth == 0 {
			break
		}
	}
	return span{at + 1, to}
}

// bare returns a value without quotes, which ends where a shell, a URL's query or a list would end it.
func (s *scanner) bare(at int) span {
	to := at
	for ; !s.endsBare(to); to++ {
		if s.text[to] == '\\' && s.byteAt(to+1) != 0 {
			to++
		}
	}
	for to > at && s.text[at] != '$' && strings.IndexByte(")]}", s.text[to-1]) >= 0 {
		to--
	}
	return span{at, to}
}

func (s *scanner) endsBare(at int) bool {
	switch s.byteAt(at) {
	case 0, ' ', '\t', '\n', ';', '&', '|':
		return true
	case '"', '\'':
		return !isAlphanumeric(s.byteAt(at + 1))
	case '\\':
		return s.byteAt(at+1) == '"' && !isAlphanumeric(s.byteAt(at+2))
	case ',': // before another assignment, but not in a list of keys
		end := at + 1
		for isNameByte(s.byteAt(end)) {
			end++
		}
		return end == at+1 || s.byteAt(end) == '=' && isAlphanumeric(s.byteAt(end+1))
	}
	return false
}
