package top

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	xterm "golang.org/x/term"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/term"
)

// Display shows frames. Show may block on a slow reader, and Close may be called meanwhile.
type Display interface {
	Show(*Frame) error
	Close()
}

// Open takes over the terminal if out is one and this job has it, and otherwise prints lines.
// quit is called when the user types q or Ctrl-C.
func Open(in io.Reader, out io.Writer, quit func()) Display {
	file, _ := out.(*os.File)
	if !term.IsTerminal(out) || os.Getenv("TERM") == "dumb" || !term.InForeground(file) {
		return &plain{out: out}
	}
	s := &screen{out: file}
	if keys, ok := in.(*os.File); ok {
		s.readKeys(keys, quit)
	}
	return s
}

// plain prints a line for each GPU in each frame, and every other line once.
type plain struct {
	out  io.Writer
	told []string
}

func (p *plain) Show(f *Frame) error {
	var b strings.Builder
	table := f.Table()
	for _, line := range append(f.Heading(), "TIME          "+table[0]) {
		if !slices.Contains(p.told, line) {
			p.told = append(p.told, line)
			fmt.Fprintln(&b, line)
		}
	}
	now := time.Now().Format("15:04:05.000")
	for _, line := range table[1:] {
		fmt.Fprintf(&b, "%s  %s\n", now, line)
	}
	_, err := io.WriteString(p.out, b.String())
	return err
}

func (*plain) Close() {}

const (
	// enter switches to the alternate screen, and hides the cursor.
	enter      = "\x1b[?1049h\x1b[?25l"
	leave      = "\x1b[?25h\x1b[?1049l"
	eraseLine  = "\x1b[2K"
	eraseBelow = "\x1b[J"
	home       = "\x1b[H"
)

// screen redraws a terminal.
type screen struct {
	out *os.File
	// restore puts the keyboard back as it was. It may be nil.
	restore func()
	page    page

	// mu is held while writing.
	mu              sync.Mutex
	entered, closed bool
}

// readKeys makes the keyboard raw, so that neither Ctrl-S nor Ctrl-Z can leave a GPU held by a frozen viewer.
func (s *screen) readKeys(keys *os.File, quit func()) {
	fd := int(keys.Fd())
	before, err := xterm.MakeRaw(fd)
	if err != nil {
		return // it is no terminal
	}
	s.restore = func() { _ = xterm.Restore(fd, before) } // which fails only if the terminal has gone
	go func() {
		defer crash.Guard()
		defer quit()
		// These keys quit. The last three are Ctrl-C, Ctrl-D and Ctrl-\.
		const quitting = "qQ\x03\x04\x1c"
		key := make([]byte, 1)
		for {
			if _, err := keys.Read(key); err != nil || strings.Contains(quitting, string(key)) {
				return
			}
		}
	}()
}

func (s *screen) Show(f *Frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	width, height, err := xterm.GetSize(int(s.out.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	s.page.add(f)
	// The last column stays empty, because erasing after a full line would take its last letter.
	picture := home + eraseLine + strings.Join(s.page.lines(f, max(width-1, 1), height), "\r\n"+eraseLine) + eraseBelow
	if !s.entered {
		s.entered = true
		picture = enter + picture
	}
	_, err = io.WriteString(s.out, picture)
	return err
}

// Close gives the terminal back as it was, without waiting long for one that takes no output.
func (s *screen) Close() {
	left := make(chan struct{})
	go func() {
		defer crash.Guard()
		defer close(left)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closed = true
		if s.entered {
			_, _ = io.WriteString(s.out, leave) // the terminal may have gone
		}
	}()
	select {
	case <-left:
	case <-time.After(time.Second):
	}
	if s.restore != nil {
		s.restore()
	}
}
