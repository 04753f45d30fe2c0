package columnar

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/capture"
)

// groupFile writes a file that consists of a beginning, groups of rows, and a footer. When the disk fills, it
// drops as many groups as it takes to make room for the footer, so that the file can still be read.
type groupFile struct {
	out Output
	// first holds the bytes that begin the file, until they are written.
	first []byte
	// ends holds the offsets at which the beginning and each group end.
	ends []int64
	room int
	err  error
}

// newGroupFile writes nothing yet.
func newGroupFile(out Output, beginning []byte) *groupFile {
	return &groupFile{out: out, first: beginning, room: out.Room(), ends: []int64{int64(len(beginning))}}
}

// fit reduces the size of a group to a small part of the room that the file has. A full disk costs the group
// that did not fit, and on a small disk a group of the usual size would be the whole table.
func (f *groupFile) fit(bytes int) int {
	const groups, smallest = 16, 256 << 10
	return min(bytes, max(f.room/groups, smallest))
}

// Offset returns where a group begins.
func (f *groupFile) Offset(group int) int64 { return f.ends[group] }

// Size returns where the next group will begin.
func (f *groupFile) Size() int64 { return f.ends[len(f.ends)-1] }

// Fail stops the file from taking more groups.
func (f *groupFile) Fail(err error) error {
	if f.err == nil {
		f.err = err
	}
	return f.err
}

func (f *groupFile) begin() error {
	if f.first != nil {
		if err := f.out.WriteAll(f.first); err != nil {
			return f.Fail(err)
		}
		f.first = nil
	}
	return nil
}

// Append writes one group. After one has failed, all fail.
func (f *groupFile) Append(pieces ...[]byte) error {
	if f.err != nil || f.begin() != nil {
		return f.err
	}
	if err := f.out.WriteAll(pieces...); err != nil {
		return f.Fail(err)
	}
	end := f.Size()
	for _, p := range pieces {
		end += int64(len(p))
	}
	f.ends = append(f.ends, end)
	return nil
}

// Finish has footer write a footer for so many groups, and tries again with fewer until it fits.
// Once rows are lost, the metadata says so. It returns the first error that the file has had.
func (f *groupFile) Finish(metadata capture.Metadata, footer func(groups int, metadata []byte) error) error {
	groups := len(f.ends) - 1
	if f.err == nil && f.begin() == nil && f.Fail(footer(groups, metadata.JSON())) == nil {
		return nil
	}
	metadata.Truncated = true
	for drop := 1; f.first == nil && f.out.Truncate(f.ends[groups]) == nil; drop *= 2 {
		if footer(groups, metadata.JSON()) == nil {
			return fmt.Errorf("%w; the file is readable, but lacks the later rows", f.err)
		}
		if groups == 0 {
			break
		}
		groups = max(0, groups-drop)
	}
	return f.err
}
