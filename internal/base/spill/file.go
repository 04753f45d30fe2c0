// Package spill keeps lists, sorted lists and texts of any length in bounded memory. What does not
// fit goes to temporary files that have no name, so nothing is left behind however the program ends.
//
// Errors stick: after one, writes do nothing and reads find nothing, and Err returns it.
package spill

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// tailSize is how many bytes a file keeps in memory before it writes them out.
const tailSize = 256 << 10

// file is bytes that are appended to. It touches no disk while it is small.
type file struct {
	disk    *os.File
	written int64
	tail    []byte
	err     error
}

func (f *file) size() int64 { return f.written + int64(len(f.tail)) }

func (f *file) append(b []byte) {
	if len(f.tail)+len(b) > tailSize {
		f.write(f.tail)
		f.tail = f.tail[:0]
	}
	if len(b) > tailSize {
		f.write(b)
	} else {
		f.tail = append(f.tail, b...)
	}
}

func (f *file) write(b []byte) {
	if f.disk == nil && f.err == nil {
		disk, err := os.CreateTemp("", "rocspm-")
		if f.disk = disk; err == nil {
			err = os.Remove(disk.Name())
		}
		f.fail(err)
	}
	if f.err == nil {
		_, err := f.disk.Write(b)
		f.fail(err)
	}
	f.written += int64(len(b))
}

// read fills b from an offset, and reports whether it could.
func (f *file) read(b []byte, offset int64) bool {
	if n := min(f.written-offset, int64(len(b))); n > 0 && f.err == nil {
		_, err := f.disk.ReadAt(b[:n], offset)
		f.fail(err)
		b, offset = b[n:], offset+n
	}
	if len(b) > 0 && f.err == nil {
		copy(b, f.tail[offset-f.written:])
	}
	return f.err == nil
}

func (f *file) fail(err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil && f.err == nil {
		f.err = fmt.Errorf("cannot keep temporary data in %s: %w: set TMPDIR to a folder with free space", os.TempDir(), err)
	}
}

// Err returns the first failure to write or read.
func (f *file) Err() error { return f.err }

// Close frees the memory and the disk space. Err still works.
func (f *file) Close() {
	if f.disk != nil {
		_ = f.disk.Close() // nobody will read it again
	}
	*f = file{err: f.err}
}
