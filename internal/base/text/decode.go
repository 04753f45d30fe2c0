package text

import (
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNUL is the error for a text file that contains a NUL byte.
var ErrNUL = errors.New("it has NUL bytes, as UTF-16 without a byte order mark does: save it as UTF-8")

// NewReader converts a text file to UTF-8, according to its byte order mark. Without a mark, the bytes pass
// through unchanged.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
