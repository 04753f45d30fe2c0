package capture

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cachedFile reads data that is in the page cache by a raw system call, without telling Go's scheduler. An
// ordinary read of many pages lasts just long enough for the scheduler to hand the processor to another thread
// and back, thousands of times a second. Any read that could block is left to the ordinary call.
type cachedFile struct {
	*os.File
	conn  syscall.RawConn
	flags uintptr
}

func newCachedFile(file *os.File) (*cachedFile, error) {
	conn, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	f := &cachedFile{File: file, conn: conn, flags: unix.RWF_NOWAIT}
	return f, conn.Control(func(fd uintptr) {
		var fs unix.Statfs_t
		if unix.Fstatfs(int(fd), &fs) == nil && fs.Type == unix.TMPFS_MAGIC {
			f.flags = 0 // tmpfs has no disk to wait for, and refuses the flag
		}
	})
}

func (f *cachedFile) ReadAt(p []byte, offset int64) (int, error) {
	done := 0
	_ = f.conn.Control(func(fd uintptr) { // the ordinary read reports any failure
		vector := unix.Iovec{Base: unsafe.SliceData(p), Len: uint64(len(p))}
		n, _, errno := unix.RawSyscall6(unix.SYS_PREADV2, fd, uintptr(unsafe.Pointer(&vector)), 1, uintptr(offset), 0,
			f.flags)
		if errno == 0 {
			done = int(n)
		}
	})
	n, err := f.File.ReadAt(p[done:], offset+int64(done))
	return done + n, err
}
