package outfile

import (
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Room returns how large the file can become, as far as can be known now.
func (f *File) Room() int {
	room := uint64(math.MaxInt64)
	if f.options.MaxSize > 0 {
		room = uint64(f.options.MaxSize)
	}
	if !f.regular {
		return int(room)
	}
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.file.Fd()), &disk) == nil && disk.Blocks > 0 {
		room = min(room, disk.Bavail*uint64(disk.Bsize))
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil {
		room = min(room, limit.Cur)
	}
	return int(room)
}

// HoldRoom keeps others from taking the last bytes of the file's disk, until FreeRoom or Close.
// It does nothing where that cannot be done.
func (f *File) HoldRoom(bytes int64) {
	if !f.regular {
		return
	}
	ballast, err := os.CreateTemp(filepath.Dir(f.file.Name()), ".rocspm-")
	if err != nil {
		return
	}
	f.ballast = ballast
	_ = os.Remove(ballast.Name())
	_ = unix.Fallocate(int(ballast.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, bytes)
}

// FreeRoom gives back what HoldRoom took, for the file to use.
func (f *File) FreeRoom() {
	_ = f.ballast.Close() // it may be nil, or closed
}

// allocate takes the blocks for a long write, up to a size, at once. Ext4 would otherwise account for
// each block on its own, which takes a third of the write's time. The write reports a full disk.
func (f *File) allocate(size int64) {
	const long = 256 << 10
	if f.system == unix.EXT4_SUPER_MAGIC && size-f.Size() >= long {
		_ = unix.Fallocate(int(f.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, f.Size(), size-f.Size())
	}
}
