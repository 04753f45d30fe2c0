// Package outfile creates and writes output files, and explains what goes wrong with them.
package outfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Stdout is the path that stands for standard output.
const Stdout = "-"

// ErrBusy is wrapped by the error for a file that another writer holds.
var ErrBusy = errors.New("already being written")

// Options says which files may be written.
type Options struct {
	Force  bool      // replace an existing file
	Stdout io.Writer // where the path "-" leads; nil refuses that path
	Inputs []string  // files that must not be replaced, even with Force
}

// File is an output file, FIFO, device or standard output. It is an io.Writer.
// An existing file keeps its contents until the first write.
type File struct {
	path    string
	file    *os.File  // nil for standard output
	stream  io.Writer // standard output
	regular bool
	created bool
	stale   bool // still holds what it held before
	size    atomic.Int64
	vectors [][]byte
	ballast *os.File // has no name
}

// Create opens an output under the rules of Options, whatever its extension.
// It must be closed or aborted.
func Create(path string, o Options) (*File, error) {
	if path == Stdout {
		if o.Stdout == nil {
			return nil, errors.New("cannot write to standard output here: name a file")
		}
		return &File{path: "standard output", stream: o.Stdout}, nil
	}
	f := &File{path: path}
	info, err := os.Stat(path)
	if err == nil {
		err = f.openExisting(info, o)
	} else {
		err = f.openNew()
	}
	if err != nil {
		f.Abort()
		return nil, err
	}
	return f, nil
}

func (f *File) openExisting(info fs.FileInfo, o Options) (err error) {
	for _, input := range o.Inputs {
		if other, err := os.Stat(input); err == nil && os.SameFile(info, other) {
			return fmt.Errorf("%s is also an input: choose another name for the output", f.path)
		}
	}
	f.regular = info.Mode().IsRegular()
	f.stale = f.regular
	switch {
	case info.IsDir():
		return fmt.Errorf("%s is a folder: name a file", f.path)
	case f.regular && !o.Force:
		return f.explain(fs.ErrExist)
	}
	if f.file, err = os.OpenFile(f.path, os.O_WRONLY, 0); err != nil {
		return f.explain(err)
	}
	return f.lock()
}

func (f *File) openNew() (err error) {
	f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	_, linkErr := os.Readlink(f.path)
	if errors.Is(err, fs.ErrExist) && linkErr == nil {
		f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o666) // a link to a file that is yet to be made
	}
	if err != nil {
		return f.explain(err)
	}
	f.regular = true
	f.created = true
	// Reserving a block finds a disk that is full already. Not every file system can do it.
	if err := unix.Fallocate(int(f.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, 1); isFull(err) {
		return f.explain(err)
	}
	return f.lock()
}

// lock keeps two writers from mixing their bytes in one file, where the file system has locks.
func (f *File) lock() error {
	if f.regular && errors.Is(unix.Flock(int(f.file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		f.created = false
		return fmt.Errorf("%s is %w: choose another name", f.path, ErrBusy)
	}
	return nil
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// explain adds the file's name and the cure to an error.
func (f *File) explain(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrExist):
		return existsError(f.path)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot write %s: %w: create the folder %s first", f.path, err, filepath.Dir(f.path))
	case isFull(err):
		return fmt.Errorf("cannot write %s: %w: free some space, or write to another disk", f.path, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS):
		return fmt.Errorf("cannot write %s: %w: choose a place that you may write to", f.path, err)
	}
	return fmt.Errorf("cannot write %s: %w", f.path, err)
}

// existsError is an fs.ErrExist for the path that it holds.
type existsError string

func (e existsError) Error() string {
	return string(e) + " already exists: choose another name, or replace it with --force"
}

func (e existsError) Unwrap() error { return fs.ErrExist }

// Path returns the name that the file was given.
func (f *File) Path() string { return f.path }

// Size returns the bytes written so far. Any goroutine may call it.
func (f *File) Size() int64 { return f.size.Load() }

func (f *File) Write(b []byte) (int, error) {
	before := f.Size()
	err := f.WriteAll(b)
	return int(f.Size() - before), err
}

// WriteAll appends the pieces, in as few system calls as it can.
func (f *File) WriteAll(pieces ...[]byte) error {
	if f.stale {
		if err := f.Truncate(0); err != nil {
			return err
		}
	}
	if f.regular {
		return f.explain(f.writeVectors(pieces))
	}
	out := f.stream
	if f.file != nil {
		out = f.file
	}
	if out == nil {
		return f.explain(fs.ErrClosed)
	}
	for _, piece := range pieces {
		n, err := out.Write(piece)
		f.size.Add(int64(n))
		if err != nil {
			return f.explain(err)
		}
	}
	return nil
}

func (f *File) writeVectors(pieces [][]byte) error {
	const maxVectors = 1024 // the kernel's limit
	f.vectors = append(f.vectors[:0], pieces...)
	defer clear(f.vectors)
	for rest := f.vectors; len(rest) > 0; {
		n, err := unix.Pwritev(int(f.file.Fd()), rest[:min(len(rest), maxVectors)], f.Size())
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		f.size.Add(int64(n))
		for ; len(rest) > 0 && n >= len(rest[0]); rest = rest[1:] {
			n -= len(rest[0])
		}
		if len(rest) > 0 {
			rest[0] = rest[0][n:]
		}
	}
	return nil
}

// Truncate cuts a regular file back to size bytes.
func (f *File) Truncate(size int64) error {
	if !f.regular {
		return errors.ErrUnsupported
	}
	err := f.file.Truncate(size)
	if err == nil {
		f.stale = false
		f.size.Store(size)
	}
	return f.explain(err)
}

// Close closes the file. It leaves standard output open.
func (f *File) Close() error {
	if f.file == nil {
		return nil
	}
	var err error
	if f.stale {
		err = f.Truncate(0)
	}
	f.FreeRoom()
	closeErr := f.explain(f.file.Close())
	f.file = nil
	f.regular = false
	f.stale = false
	return cmp.Or(err, closeErr)
}

// Abort closes the file without changing it further, and removes it if Create made it.
func (f *File) Abort() {
	f.stream = nil
	f.stale = false
	_ = f.Close() // nothing in it matters
	made, err := filepath.EvalSymlinks(f.path)
	if f.created && err == nil {
		_ = os.Remove(made) // at worst an empty file stays
	}
	f.created = false
}
