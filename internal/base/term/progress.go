// Package term lays text out for a terminal: tables, wrapped paragraphs, notes and a progress line. It measures
// text in screen columns, not in bytes. Names come from users' programs and files, so it passes them through
// text.Line, which keeps them from acting as escape sequences.
package term

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/rocspm/rocspm/internal/base/text"
)

const (
	// showAfter delays the first progress line, so that short work shows none.
	showAfter    = 500 * time.Millisecond
	redrawPeriod = 100 * time.Millisecond
	eraseRest    = "\x1b[K"
)

// Progress is a line that is rewritten in place. It shows nothing unless its output is a terminal.
// Its methods must not be called concurrently.
type Progress struct {
	terminal    *os.File
	start, next time.Time
	shown       bool
}

// NewProgress returns a Progress on w, which is usually standard error.
func NewProgress(w io.Writer) *Progress {
	now := time.Now()
	l := &Progress{start: now, next: now.Add(showAfter)}
	if IsTerminal(w) && os.Getenv("TERM") != "dumb" {
		l.terminal = w.(*os.File)
	}
	return l
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// InForeground reports whether this process may use a terminal without disturbing another job.
func InForeground(terminal *os.File) bool {
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err != nil || group == unix.Getpgrp()
}

// Update shows what message returns. It is cheap to call often: message runs ten times a second at most.
func (l *Progress) Update(message func() string) {
	if l.terminal == nil || time.Now().Before(l.next) {
		return
	}
	l.next = time.Now().Add(redrawPeriod)
	if !InForeground(l.terminal) {
		return // a job in the background must not write over the prompt
	}
	line := text.Line(message())
	if width, _, err := term.GetSize(int(l.terminal.Fd())); err == nil && width > 0 {
		line = twwidth.Truncate(line, width-1) // a line that wraps cannot be rewritten
	}
	fmt.Fprint(l.terminal, "\r", line, eraseRest)
	l.shown = true
}

// Bytes shows how much of total bytes has been read, and the time left. total is 0 if unknown.
func (l *Progress) Bytes(label string, done, total int64) {
	l.Update(func() string { return describe(label, done, total, time.Since(l.start)) })
}

func describe(label string, done, total int64, elapsed time.Duration) string {
	rate := text.SI(float64(done)/elapsed.Seconds(), "B/s")
	if total <= 0 || done <= 0 {
		return fmt.Sprintf("%s  %s  %s", label, text.Bytes(done), rate)
	}
	const width = 20
	share := min(1, float64(done)/float64(total))
	filled := int(share * width)
	left := time.Duration(float64(elapsed) * (1 - share) / share).Round(time.Second)
	return fmt.Sprintf("%s  [%s%s] %3.0f%% of %s  %s  %s left",
		label, strings.Repeat("#", filled), strings.Repeat("-", width-filled), 100*share, text.Bytes(total), rate, left)
}

// Clear erases the line, as must be done before anything else is printed. Update shows it again.
func (l *Progress) Clear() {
	if l.shown {
		fmt.Fprint(l.terminal, "\r", eraseRest)
		l.shown = false
	}
}
