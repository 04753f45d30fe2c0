package export

import (
	"math"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/table"
)

// room returns how large the file can become, as far as can be known now.
func (f *File) room() int {
	room := uint64(math.MaxInt64)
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

// fitted is a format whose groups are small beside the room that its file has. A full disk costs
// the group that did not fit, and on a small disk a group of the usual size would be all there is.
type fitted struct {
	table.Format
	bytes int
}

func fit(format table.Format, out *File) table.Format {
	const groups, smallest = 16, 256 << 10
	return fitted{format, max(out.room()/groups, smallest)}
}

func (f fitted) GroupSize() (bytes, rows int) {
	bytes, rows = f.Format.GroupSize()
	return min(bytes, f.bytes), rows
}
