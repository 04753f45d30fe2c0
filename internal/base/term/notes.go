package term

import (
	"fmt"
	"io"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Notes prints warnings and other notes for the user, usually on standard error.
type Notes struct {
	W io.Writer
	// Signed makes each note begin with "rocspm:". It is for a stream that the application writes to as well.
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
		fmt.Fprintln(n.W, "Warning:", text.Lines(message))
	default:
		fmt.Fprintln(n.W, "Note:", text.Lines(message))
	}
}

// Warnf prints a warning, which says that the data may be wrong or incomplete.
func (n Notes) Warnf(format string, args ...any) { n.Tell(true, fmt.Sprintf(format, args...)) }

// Notef prints a note that casts no doubt on the data.
func (n Notes) Notef(format string, args ...any) { n.Tell(false, fmt.Sprintf(format, args...)) }
