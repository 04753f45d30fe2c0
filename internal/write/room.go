package write

import (
	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// fitted is a format whose groups are small beside the room that its file has. A full disk costs
// the group that did not fit, and on a small disk a group of the usual size would be all there is.
type fitted struct {
	columnar.Format
	bytes int
}

func fit(format columnar.Format, out *outfile.File) columnar.Format {
	const groups, smallest = 16, 256 << 10
	return fitted{format, max(out.Room()/groups, smallest)}
}

func (f fitted) GroupSize() (bytes, rows int) {
	bytes, rows = f.Format.GroupSize()
	return min(bytes, f.bytes), rows
}
