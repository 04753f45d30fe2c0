package top

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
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
		return &plain{out: out, glyphs: localGlyphs()}
	}
	s := &screen{out: file, page: page{glyphs: localGlyphs()}}
	if keys, ok := in.(*os.File); ok && term.IsTerminal(keys) {
		s.readKeys(keys, quit)
	} else if keys, err := os.Open("/dev/tty"); err == nil { // as under xargs; it is needed until the process ends
		s.readKeys(keys, quit)
	}
	return s
}

// plain prints a line for each GPU in each frame, and every other line when it is new.
type plain struct {
	out    io.Writer
	glyphs glyphs
	told   []string
}

func (p *plain) Show(f *Frame) error {
	var b strings.Builder
	table := f.Table()
	heading := append(f.Heading(), "TIME          "+table[0])
	for _, line := range heading {
		if !slices.Contains(p.told, line) {
			fmt.Fprintln(&b, line)
		}
	}
	p.told = heading
	now := time.Now().Format("15:04:05.000")
	for _, line := range table[1:] {
		fmt.Fprintf(&b, "%s  %s\n", now, line)
	}
	_, err := io.WriteString(p.out, p.glyphs.spell(b.String()))
	return err
}

func (*plain) Close() {}

const (
	// enter switches to the alternate screen and hides the cursor. It also stops long lines from wrapping, since
	// terminals differ on the widths of some characters. leave begins a new line, for one with no alternate screen.
	enter      = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leave      = "\r\n\x1b[?7h\x1b[?25h\x1b[?1049l"
	eraseLine  = "\x1b[2K"
	eraseBelow = "\x1b[J"
	home       = "\x1b[H"
)

// screen redraws a terminal.
type screen struct {
	out *os.File
	// restore puts the keyboard back as it was. It may be nil.
	restore func()
	// moves are those that have been typed and not yet drawn. redrawing is set while a goroutine waits to draw them.
	movesMu   sync.Mutex
	moves     []move
	redrawing atomic.Bool

	// mu is held while writing, and guards the fields below.
	mu              sync.Mutex
	page            page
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
		var typed string
		for buffer := make([]byte, 256); ; {
			n, err := keys.Read(buffer)
			var moves []move
			if moves, typed = parseKeys(typed + string(buffer[:n])); err != nil || slices.Contains(moves, quitting) {
				return
			}
			s.scroll(moves)
		}
	}()
}

// scroll does not wait for a terminal that takes no output, so that a later q is still read.
func (s *screen) scroll(moves []move) {
	s.movesMu.Lock()
	s.moves = append(s.moves, moves...)
	s.movesMu.Unlock()
	if len(moves) > 0 && s.redrawing.CompareAndSwap(false, true) {
		go func() {
			defer crash.Guard()
			s.mu.Lock()
			defer s.mu.Unlock()
			s.redrawing.Store(false)
			_ = s.draw() // the next Show meets the same error
		}()
	}
}

func (s *screen) Show(f *Frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.page.add(f)
	return s.draw()
}

// size falls back on the environment for a terminal that does not tell, such as a serial line.
func (s *screen) size() (width, height int) {
	width, height, _ = xterm.GetSize(int(s.out.Fd())) // 0 on failure
	columns, _ := strconv.ParseUint(os.Getenv("COLUMNS"), 10, 12)
	lines, _ := strconv.ParseUint(os.Getenv("LINES"), 10, 12)
	return cmp.Or(width, int(columns), 80), cmp.Or(height, int(lines), 24)
}

func (s *screen) draw() error {
	if s.closed || s.page.frame == nil {
		return nil
	}
	s.movesMu.Lock()
	moves := s.moves
	s.moves = nil
	s.movesMu.Unlock()
	// The last column stays empty, because erasing after a full line would take its last letter.
	width, height := s.size()
	lines := s.page.lines(max(width-1, 1), height, moves...)
	picture := home + eraseLine + strings.Join(lines, "\r\n"+eraseLine) + eraseBelow
	if !s.entered {
		s.entered = true
		picture = enter + picture
	}
	_, err := io.WriteString(s.out, picture)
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
