package write

import (
	"bytes"
	"io"
	"sync/atomic"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// mostBehind is how many writes may wait. A reduced capture's are of up to some tens of kilobytes,
// so they hold many seconds of it in about 32 MiB.
const mostBehind = 2048

// writeBehind is an io.Writer that writes on a goroutine of its own, so that its caller does not wait for a disk
// that stalls. An error is returned by a later call. It must be closed.
type writeBehind struct {
	waiting chan []byte
	done    chan struct{}
	err     atomic.Pointer[error]
	// size is the number of bytes that it has been given.
	size int64
}

func newWriteBehind(to io.Writer) *writeBehind {
	w := &writeBehind{waiting: make(chan []byte, mostBehind), done: make(chan struct{})}
	go func() {
		defer crash.Guard()
		defer close(w.done)
		for b := range w.waiting {
			if _, err := to.Write(b); err != nil {
				w.err.Store(&err)
				return
			}
		}
	}()
	return w
}

func (w *writeBehind) Write(b []byte) (int, error) {
	select {
	case w.waiting <- bytes.Clone(b):
	case <-w.done:
	}
	w.size += int64(len(b))
	return len(b), w.failure()
}

// Close waits until all has been written.
func (w *writeBehind) Close() error {
	close(w.waiting)
	<-w.done
	return w.failure()
}

func (w *writeBehind) failure() error {
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
}
