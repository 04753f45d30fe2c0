package text

import (
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNUL is what a parser says of a file in which it meets a NUL byte.
var ErrNUL = errors.New("it has NUL bytes, as UTF-16 without a byte order mark does: save it as UTF-8")

// NewReader returns a saved file as UTF-8, by its byte order mark. Without one, the bytes pass as they are.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
