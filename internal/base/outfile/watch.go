package outfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"
)

// Writes to an open file go on succeeding after another program has removed it, or has emptied it as logrotate's
// copytruncate does. This file notices both. A file that has only been moved is still whole, and is no failure.

// ErrDestroyed is wrapped by the error for a file that another program has removed or overwritten.
var ErrDestroyed = errors.New("what it held is lost")

// watchPeriod is how often a Watched file is checked while it is written.
const watchPeriod = 500 * time.Millisecond

// watcher remembers how a file began.
type watcher struct {
	// head is the first bytes that were written.
	head    []byte
	checked time.Time
}

// keepHead takes the pieces that are about to be written.
func (w *watcher) keepHead(pieces [][]byte) {
	const most = 256
	for _, piece := range pieces {
		w.head = append(w.head, piece[:min(len(piece), most-len(w.head))]...)
	}
}

// checkWhenDue is check for a Watched file, at most once in each watchPeriod.
func (f *File) checkWhenDue() error {
	if !f.options.Watched || time.Since(f.watcher.checked) < watchPeriod {
		return nil
	}
	f.watcher.checked = time.Now()
	return f.check()
}

// check fails only on certain evidence. It does not go by the size, which some file systems report late.
func (f *File) check() error {
	if !f.regular || !f.options.Live || f.draft != "" {
		return nil
	}
	info, err := f.file.Stat()
	if err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0 && !isNamed(f.file, f.target) {
		return fmt.Errorf("another program has removed it, and %w", ErrDestroyed)
	}
	written := f.watcher.head[:min(int64(len(f.watcher.head)), f.Size())]
	found := make([]byte, len(written))
	// A file that cannot be read back, as on some object stores, tells nothing.
	if n, err := f.file.ReadAt(found, 0); (err == nil || err == io.EOF) && !bytes.Equal(found[:n], written) {
		return fmt.Errorf("another program has emptied or overwritten it, and %w", ErrDestroyed)
	}
	return nil
}
