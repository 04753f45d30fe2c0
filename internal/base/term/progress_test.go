package term

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/testenv"
)

func TestDescribe(t *testing.T) {
	const want = "Converting  [#####---------------]  25% of 8.00 GB  1.00 GB/s  6s left"
	if got := describe("Converting", 2e9, 8e9, 2*time.Second); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestOnlyTerminalsGetProgress(t *testing.T) {
	var file bytes.Buffer
	l := NewProgress(&file)
	l.next = time.Time{}
	l.Bytes("x", 1, 2)
	l.Clear()
	if file.Len() > 0 {
		t.Errorf("a file got %q", file.String())
	}

	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testenv.Missing(t, "needs a pseudo-terminal: %v", err)
	}
	defer screen.Close()
	fd := int(screen.Fd())
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	err = errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	err = errors.Join(err, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: 9}))
	terminal, openErr := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil || openErr != nil {
		t.Fatal(err, openErr)
	}
	t.Setenv("TERM", "xterm")
	l = NewProgress(terminal)
	l.next = time.Time{}
	l.Update(func() string { return "a\x1b and much more" })
	l.Clear()
	terminal.Close()
	if got, _ := io.ReadAll(screen); string(got) != "\ra\\x1b an\x1b[K\r\x1b[K" { // ends in EIO
		t.Errorf("the terminal got %q", got)
	}
}
