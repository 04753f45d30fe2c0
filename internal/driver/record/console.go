package record

import (
	"bytes"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/app"
)

const (
	// maxBacklog is how many writes may wait for standard error. Later ones are dropped.
	maxBacklog = 1024
	// moment is how long standard error is waited for when something else is due.
	moment = time.Second
)

// console is the recorder's side of standard error. Any goroutine may call it, and none is held up
// by a stopped terminal or a full pipe: the console's own goroutine does the writing.
type console struct {
	term.Notes
	screen  *screen
	backlog chan func()
	dropped atomic.Bool
	closed  chan struct{}
}

func newConsole(out io.Writer) *console {
	c := &console{
		screen:  &screen{out: out, line: term.NewProgress(out)},
		backlog: make(chan func(), maxBacklog), closed: make(chan struct{}),
	}
	c.Notes = term.Notes{W: c, Signed: true}
	go func() {
		defer crash.Guard()
		c.run()
	}()
	return c
}

func (c *console) run() {
	for {
		select {
		case job := <-c.backlog:
			if c.dropped.Swap(false) {
				term.Notes{W: c.screen, Signed: true}.Notef("some messages were dropped while stderr was blocked")
			}
			job()
		case <-c.closed:
			return
		}
	}
}

// forApp is the application's side: the file itself, if it is one.
func (c *console) forApp() io.Writer {
	if file, ok := c.screen.out.(*os.File); ok {
		return file
	}
	return c.screen
}

func (c *console) Write(b []byte) (int, error) {
	kept := bytes.Clone(b)
	select {
	case c.backlog <- func() { _, _ = c.screen.Write(kept) }: // there is nowhere to tell of an error
	default:
		c.dropped.Store(true)
	}
	return len(b), nil
}

func (c *console) notes(notes ...capture.Note) {
	for _, note := range notes {
		c.Tell(note.Warning, note.Text)
	}
}

// progress has message called later, on another goroutine, or never.
func (c *console) progress(message func() string) {
	if len(c.backlog) == 0 {
		offer(c.backlog, func() { c.screen.progress(message) })
	}
}

// flush waits until all has been written, for so long at most, or until a signal comes on endings.
func (c *console) flush(longest time.Duration, endings <-chan app.Event) (signalled bool) {
	written := make(chan struct{})
	timeout := time.After(longest)
	for backlog := c.backlog; ; {
		select {
		case backlog <- func() { close(written) }:
			backlog = nil
		case <-written:
			return false
		case <-timeout:
			return false
		case <-endings:
			return true
		}
	}
}

// closeConsole gives the last words a while to be read, and only a moment once we are told to end.
func (r *recorder) closeConsole() {
	defer close(r.console.closed)
	if r.signals.count.Load() > 0 || r.console.flush(patience, r.signals.endings) {
		r.console.flush(moment, nil)
	}
}

// screen is standard error itself, where a write can block.
type screen struct {
	mu   sync.Mutex
	out  io.Writer
	line *term.Progress
}

// lock also blocks SIGTTOU, or under 'stty tostop' our words would suspend an application in the background.
func (s *screen) lock() (unlock func()) {
	s.mu.Lock()
	runtime.LockOSThread()
	mask := app.SetMask(1 << (syscall.SIGTTOU - 1))
	return func() {
		app.SetMask(mask)
		runtime.UnlockOSThread()
		s.mu.Unlock()
	}
}

func (s *screen) Write(b []byte) (int, error) {
	defer s.lock()()
	s.line.Clear()
	return s.out.Write(b)
}

func (s *screen) progress(message func() string) {
	defer s.lock()()
	s.line.Update(message)
}
