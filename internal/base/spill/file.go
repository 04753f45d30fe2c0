// Package spill keeps lists, sorted lists and texts of any length in bounded memory. What does not
// fit goes to temporary files that have no name, so nothing is left behind however the program ends.
//
// Errors stick: after one, writes do nothing and reads find nothing, and Err returns it.
package spill

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// tailSize is how many bytes a File keeps in memory before it writes them out.
const tailSize = 256 << 10

// File is bytes that are appended to. It touches no disk while it is small. The zero File is empty.
// It must be closed.
type File struct {
	// Hold keeps in memory what the temporary folder cannot take, in place of an error.
	Hold bool

	disk    *os.File
	written int64 // to disk
	tail    []byte
	full    bool // Hold has come into play
	err     error
}

// Size returns the number of bytes appended.
func (f *File) Size() int64 { return f.written + int64(len(f.tail)) }

// Append adds bytes at the end.
func (f *File) Append(b []byte) {
	f.tail = append(f.tail, b...)
	if len(f.tail) < tailSize || f.full {
		return
	}
	if f.err == nil {
		err := f.writeTail()
		if err != nil && f.Hold {
			f.full = true
			return
		}
		f.fail(err)
	}
	f.written += int64(len(f.tail))
	f.tail = f.tail[:0]
}

func (f *File) writeTail() (err error) {
	if f.disk == nil {
		if f.disk, err = os.CreateTemp("", "rocspm-"); err != nil {
			return err
		}
		if err = os.Remove(f.disk.Name()); err != nil {
			return err
		}
	}
	_, err = f.disk.Write(f.tail)
	return err
}

// Reader returns the bytes so far. It lasts until the next Append. Check Err first.
func (f *File) Reader() io.Reader {
	return io.MultiReader(io.NewSectionReader(f.disk, 0, f.written), bytes.NewReader(f.tail))
}

// read fills b from an offset, and reports whether it could.
func (f *File) read(b []byte, offset int64) bool {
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

func (f *File) fail(err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil && f.err == nil {
		f.err = fmt.Errorf("cannot keep temporary data in %s: %w: set TMPDIR to a folder with free space",
			os.TempDir(), err)
	}
}

// Err returns the first failure to write or read.
func (f *File) Err() error { return f.err }

// Close frees the memory and the disk space. Err still works.
func (f *File) Close() {
	if f.disk != nil {
		_ = f.disk.Close() // nobody will read it again
	}
	*f = File{err: f.err}
}
