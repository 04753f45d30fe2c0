package term

import (
	"io"
	"os"
	"strconv"

	"golang.org/x/term"
)

// Columns returns the width to fill on w: $COLUMNS if it is set, or that of its terminal, or else 0.
func Columns(w io.Writer) int {
	if n, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && n > 0 {
		return n
	}
	if !IsTerminal(w) {
		return 0
	}
	width, _, _ := term.GetSize(int(w.(*os.File).Fd())) // 0 on failure
	return width
}
