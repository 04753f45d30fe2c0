// Package textfile reads text as editors and spreadsheets save it.
package textfile

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns r as UTF-8, with no byte order mark and with "\n" for each CRLF or lone CR.
// It knows UTF-16 by its mark, or by a first character that is ASCII. Bytes that are not UTF-16
// pass through even if they are not valid UTF-8.
func NewReader(r io.Reader) io.Reader {
	in := bufio.NewReader(r)
	head, _ := in.Peek(3) // an error comes again with the first Read
	utf16 := func(order unicode.Endianness) io.Reader {
		return transform.NewReader(in, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
	}
	var decoded io.Reader = in
	switch {
	case bytes.HasPrefix(head, []byte("\xEF\xBB\xBF")):
		_, _ = in.Discard(3) // they are in the buffer
	case len(head) < 2:
	case head[0] == 0xFF && head[1] == 0xFE, head[0] != 0 && head[1] == 0:
		decoded = utf16(unicode.LittleEndian)
	case head[0] == 0xFE && head[1] == 0xFF, head[0] == 0 && head[1] != 0:
		decoded = utf16(unicode.BigEndian)
	}
	return &lineEnds{r: decoded}
}

// lineEnds turns each CR into LF, and drops an LF that follows a CR.
type lineEnds struct {
	r       io.Reader
	afterCR bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	for {
		n, err := l.r.Read(p)
		if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
			return n, err
		}
		kept := p[:0]
		for _, b := range p[:n] {
			switch {
			case b == '\r':
				kept = append(kept, '\n')
			case b != '\n' || !l.afterCR:
				kept = append(kept, b)
			}
			l.afterCR = b == '\r'
		}
		if len(kept) > 0 || n == 0 || err != nil {
			return len(kept), err
		}
	}
}
