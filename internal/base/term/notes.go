package term

import (
	"fmt"
	"io"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Notes tells the user of warnings and other things to know, usually on standard error.
type Notes struct {
	W io.Writer
	// Signed is for a stream that an application writes to as well: each note then begins "rocspm:".
	Signed bool
}

// Tell prints one note, such as the Warning and Text of a capture.Note.
func (n Notes) Tell(warning bool, message string) {
	switch {
	case n.Signed && warning:
		fmt.Fprintln(n.W, "rocspm: warning:", text.Lines(message))
	case n.Signed:
		fmt.Fprintln(n.W, "rocspm:", text.Lines(message))
	case warning:
		fmt.Fprintln(n.W, "Warning:", text.Line(message))
	default:
		fmt.Fprintln(n.W, "Note:", text.Line(message))
	}
}

// Warnf tells that the data may be wrong or incomplete.
func (n Notes) Warnf(format string, args ...any) { n.Tell(true, fmt.Sprintf(format, args...)) }

// Notef tells anything else.
func (n Notes) Notef(format string, args ...any) { n.Tell(false, fmt.Sprintf(format, args...)) }
