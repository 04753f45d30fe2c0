// Package spill keeps lists, sorted lists and strings of any total size in bounded memory. What does not fit
// goes to temporary files that are unlinked at once, so nothing is left behind however the program ends.
//
// File is an append-only sequence of bytes, on which the other types are built. List stores fixed-size values
// in compressed blocks, Sorter is an external merge sort over a List, and Texts stores the strings that such
// values refer to.
//
// Errors are sticky. After the first, writes do nothing and reads find nothing, so a caller need only check Err
// at the end.
package spill

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
)

// tailSize is how many bytes a File keeps in memory before it writes them out.
const tailSize = 256 << 10

// File is an append-only sequence of bytes. It touches no disk while it is small. The zero File is empty. It
// must be closed.
type File struct {
	// Hold makes the File keep its data in memory, instead of failing, if the temporary folder cannot take it.
	Hold bool

	disk *os.File
	// written counts the bytes on disk. tail holds those that follow them.
	written int64
	tail    []byte
	// diskFailed is set when a write has failed under Hold. All later bytes stay in tail.
	diskFailed bool
	// failure holds the first error. Readers on several goroutines may set it.
	failure atomic.Value
}

// Size returns the number of bytes appended.
func (f *File) Size() int64 { return f.written + int64(len(f.tail)) }

// Append adds bytes at the end.
func (f *File) Append(b []byte) {
	f.tail = append(f.tail, b...)
	if len(f.tail) < tailSize || f.diskFailed {
		return
	}
	if f.Err() == nil {
		err := f.writeTail()
		if err != nil && f.Hold {
			f.diskFailed = true
			return
		}
		f.fail(err)
	}
	f.written += int64(len(f.tail))
	f.tail = f.tail[:0]
}

// writeTail moves on to the next folder whenever one is full or cannot be used. If none is left, it returns
// the error of the first.
func (f *File) writeTail() (first error) {
	if f.disk != nil {
		if _, first = f.disk.WriteAt(f.tail, f.written); first == nil {
			return nil
		}
	}
	for _, folder := range folders() {
		if f.disk != nil && filepath.Dir(f.disk.Name()) == folder {
			continue
		}
		err := f.moveTo(folder)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// moveTo writes all the bytes to a new file in a folder, which then takes the place of any earlier one.
func (f *File) moveTo(folder string) error {
	disk, err := os.CreateTemp(folder, ".rocspm-")
	if err != nil {
		return err
	}
	if err = os.Remove(disk.Name()); err == nil {
		_, err = io.Copy(disk, f.Reader())
	}
	if err == nil {
		disk, f.disk = f.disk, disk
	}
	_ = disk.Close() // it may be nil, and nobody will read it again
	return err
}

// ReadAt implements io.ReaderAt. Several goroutines may call it at once, but not during an Append.
func (f *File) ReadAt(b []byte, offset int64) (n int, err error) {
	if offset < f.written {
		if n, err = f.disk.ReadAt(b[:min(f.written-offset, int64(len(b)))], offset); err != nil {
			return n, err
		}
	}
	if at := offset + int64(n) - f.written; at >= 0 && at < int64(len(f.tail)) {
		n += copy(b[n:], f.tail[at:])
	}
	if n < len(b) {
		return n, io.EOF
	}
	return n, nil
}

// Write is Append as an io.Writer.
func (f *File) Write(b []byte) (int, error) {
	f.Append(b)
	return len(b), f.Err()
}

// Reader returns a reader of the bytes so far, which is valid until the next Append. Check Err first.
func (f *File) Reader() io.Reader {
	return io.MultiReader(io.NewSectionReader(f.disk, 0, f.written), bytes.NewReader(f.tail))
}

// read fills b from an offset, and reports whether it could. Several goroutines may call it at once.
func (f *File) read(b []byte, offset int64) bool {
	if f.Err() != nil {
		return false
	}
	_, err := f.ReadAt(b, offset)
	if err != nil {
		f.fail(err)
	}
	return err == nil
}

func (f *File) fail(err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		f.failure.CompareAndSwap(nil, fmt.Errorf(
			"cannot keep temporary data in %s: %w: set TMPDIR to a folder with free space", os.TempDir(), err))
	}
}

// Err returns the first failure to write or read.
func (f *File) Err() error {
	err, _ := f.failure.Load().(error)
	return err
}

// Close frees the memory and the disk space. Err still works.
func (f *File) Close() {
	if f.disk != nil {
		_ = f.disk.Close() // nobody will read it again
	}
	*f = File{failure: f.failure}
}
