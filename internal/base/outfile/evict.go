package outfile

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// A Live file that grows by a stride within fastStride would flood the page cache, at the cost of the
// application's own files and of a new page for each one that it writes. A slower one stays cached,
// for the command that reads it next.
const (
	stride      = 16 << 20
	fastStride  = 80 * time.Millisecond
	largestPage = 2 << 20
)

// evictor sends the pages of a fast file to its local disk and frees them, so that the next ones reuse their
// memory. It works on a goroutine of its own, and just falls behind if the disk is slow.
type evictor struct {
	mark   int64 // the size when the last stride ended
	marked time.Time
	from   int64 // the size since which the file has been fast
	busy   atomic.Bool
}

// follow is told of each write.
func (e *evictor) follow(file *os.File, size int64) {
	if size-e.mark < stride {
		return
	}
	fast := time.Since(e.marked) < fastStride*time.Duration((size-e.mark)/stride)
	e.mark, e.marked = size, time.Now()
	if !fast {
		e.from = size
		return
	}
	conn, err := file.SyscallConn()
	if err != nil || !e.busy.CompareAndSwap(false, true) {
		return
	}
	from, to := e.from, size&^(largestPage-1) // not the page that is still being filled
	go func() {
		defer crash.Guard()
		defer e.busy.Store(false)
		// This starts to write the dirty pages, and frees those that an earlier call has made clean.
		// It is only advice, and the file may be closed by now.
		_ = conn.Control(func(fd uintptr) { _ = unix.Fadvise(int(fd), from, to-from, unix.FADV_DONTNEED) })
	}()
}
