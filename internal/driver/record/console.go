package record

import (
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/app"
)

// console is the recorder's side of standard error. Any goroutine may call it.
type console struct {
	term.Notes
	mu   sync.Mutex
	out  io.Writer
	line *term.Progress
}

func newConsole(out io.Writer) *console {
	c := &console{out: out, line: term.NewProgress(out)}
	c.Notes = term.Notes{W: c, Signed: true}
	return c
}

// forApp is the application's side: the file itself, if it is one.
func (c *console) forApp() io.Writer {
	if file, ok := c.out.(*os.File); ok {
		return file
	}
	return c
}

// lock also blocks SIGTTOU, or under 'stty tostop' our words would suspend an application in the background.
func (c *console) lock() (unlock func()) {
	c.mu.Lock()
	runtime.LockOSThread()
	mask := app.SetMask(1 << (syscall.SIGTTOU - 1))
	return func() {
		app.SetMask(mask)
		runtime.UnlockOSThread()
		c.mu.Unlock()
	}
}

func (c *console) Write(b []byte) (int, error) {
	defer c.lock()()
	c.line.Clear()
	return c.out.Write(b)
}

func (c *console) notes(notes ...capture.Note) {
	for _, note := range notes {
		c.Tell(note.Warning, note.Text)
	}
}

// Wording is how a note is told to the user.
func Wording(note capture.Note) string {
	if note.Warning {
		return "warning: " + note.Text
	}
	return note.Text
}

func (c *console) progress(message func() string) {
	defer c.lock()()
	c.line.Update(message)
}
