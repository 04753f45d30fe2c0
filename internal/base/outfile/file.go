// Package outfile creates and writes output files, and explains what goes wrong with them.
package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Stdout is the path that stands for standard output.
const Stdout = "-"

// Options says which files may be written, and when they get their names.
type Options struct {
	Force   bool      // replace an existing file
	Stdout  io.Writer // where the path "-" leads; nil refuses that path
	Inputs  []string  // files that must not be replaced, even with Force
	MaxSize int64     // past which a write fails; 0 for no limit
	// Live is for bytes that cannot be had again. A new file then has its name from the start,
	// and one that runs out of room can be cut back and finished.
	Live bool
	// Growing says that a Live file can be read as it grows, so its first write replaces an old one.
	Growing bool
	// Batch, if not nil, gives the file its name in place of Close.
	Batch *Batch
}

// File is an output file, FIFO, device or standard output. It is an io.Writer.
// A regular file is written as a draft, and gets its name when it is whole.
type File struct {
	path    string
	options Options
	file    *os.File  // nil for standard output
	stream  io.Writer // standard output
	broken  chan os.Signal
	regular bool
	system  int64 // the type of the file system, for a file that was created

	target   string   // path, without links
	draft    string   // the name of file, until that is target
	old      *os.File // which the draft is to replace
	unwanted string   // what Abort removes

	failed  bool // a write was cut short
	size    atomic.Int64
	vectors [][]byte
	evictor evictor
	ballast *os.File // has no name
}

// Create opens an output under the rules of Options, whatever its extension.
// It must be closed or aborted.
func Create(path string, o Options) (*File, error) {
	f := &File{path: path, options: o}
	var err error
	if path == Stdout {
		err = f.openStdout()
	} else if info, statErr := os.Stat(path); statErr == nil {
		err = f.openExisting(info)
	} else {
		err = f.openNew(statErr)
	}
	if err != nil {
		f.Abort()
		return nil, err
	}
	if o.Batch != nil && f.regular {
		o.Batch.files = append(o.Batch.files, f)
	}
	return f, nil
}

// CheckStdout refuses a standard output that the shell has led into one of the inputs.
func (o *Options) CheckStdout() error {
	if file, ok := o.Stdout.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && o.isInput(info) {
			return errors.New("standard output is also an input: redirect it to another file")
		}
	}
	return nil
}

func (o *Options) isInput(info fs.FileInfo) bool {
	return slices.ContainsFunc(o.Inputs, func(input string) bool {
		other, err := os.Stat(input)
		return err == nil && os.SameFile(info, other)
	})
}

func (f *File) openStdout() error {
	if f.options.Stdout == nil {
		return errors.New("cannot write to standard output here: name a file")
	}
	f.path = "standard output"
	f.stream = f.options.Stdout
	// Without this, package os ends the process when the reader of a pipe leaves.
	f.broken = make(chan os.Signal, 1)
	signal.Notify(f.broken, unix.SIGPIPE)
	return f.options.CheckStdout()
}

func (f *File) openExisting(info fs.FileInfo) error {
	f.regular = info.Mode().IsRegular()
	switch {
	case f.options.isInput(info):
		return fmt.Errorf("%s is also an input: choose another name for the output", f.path)
	case info.IsDir():
		return fmt.Errorf("%s is a folder: name a file", f.path)
	case f.regular && !f.options.Force:
		return f.explain(fs.ErrExist)
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil || !f.regular {
		f.file = file
		return f.explain(err)
	}
	f.old = file
	if err := lock(f.old); err != nil {
		return f.explain(err)
	}
	return f.explain(f.openReplacement(info))
}

func (f *File) openNew(statErr error) error {
	if !errors.Is(statErr, fs.ErrNotExist) {
		return f.explain(statErr)
	}
	f.regular = true
	f.target = follow(f.path)
	if f.options.Live {
		return f.explain(f.create(f.target, 0o666))
	}
	return f.explain(f.createDraft(0o666))
}

// create makes the file that is written.
func (f *File) create(name string, mode fs.FileMode) (err error) {
	if f.file, err = os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return err
	}
	if err := lock(f.file); err != nil {
		return err
	}
	f.unwanted = name
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.file.Fd()), &disk) == nil {
		f.system = disk.Type
	}
	// Reserving a block finds a disk that is full already. Not every file system can do it.
	if err := unix.Fallocate(int(f.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, 1); isFull(err) {
		return err
	}
	return nil
}

// Path returns the name that the file was given.
func (f *File) Path() string { return f.path }

// Size returns the bytes written so far. Any goroutine may call it.
func (f *File) Size() int64 { return f.size.Load() }

func (f *File) Write(b []byte) (int, error) {
	before := f.Size()
	err := f.WriteAll(b)
	return int(f.Size() - before), err
}

// Regular reports whether the output is a file on a disk, and not a pipe or a device.
func (f *File) Regular() bool { return f.regular }

// Live returns that option.
func (f *File) Live() bool { return f.options.Live }

// WriteAll appends the pieces, in as few system calls as it can.
func (f *File) WriteAll(pieces ...[]byte) error {
	err := f.write(pieces)
	if err == nil && f.options.Growing {
		err = f.publish()
	}
	if f.regular && f.options.Live && (f.system == unix.EXT4_SUPER_MAGIC || f.system == unix.XFS_SUPER_MAGIC) {
		f.evictor.follow(f.file, f.Size())
	}
	f.failed = f.failed || err != nil
	return f.explain(err)
}

func (f *File) write(pieces [][]byte) error {
	size := f.Size()
	for _, piece := range pieces {
		size += int64(len(piece))
	}
	if limit := f.options.MaxSize; limit > 0 && size > limit {
		return errTooLarge
	}
	if f.regular {
		f.allocate(size)
		return f.writeVectors(pieces)
	}
	out := f.stream
	if f.file != nil {
		out = f.file
	}
	if out == nil {
		return fs.ErrClosed
	}
	for _, piece := range pieces {
		n, err := out.Write(piece)
		f.size.Add(int64(n))
		if err != nil {
			return err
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

// Truncate cuts a Live file back to size bytes, so that it can be finished after a write has failed.
func (f *File) Truncate(size int64) error {
	if !f.regular || !f.options.Live {
		return errors.ErrUnsupported
	}
	err := f.file.Truncate(size)
	if err == nil {
		f.failed = false
		f.size.Store(size)
	}
	return f.explain(err)
}

// Close ends the writing, and gives the file its name unless a Batch is to do that. If a write has
// failed, only what has its name already is kept. It leaves standard output open.
func (f *File) Close() error {
	if f.failed && (f.draft != "" || f.Size() == 0) {
		f.Abort()
		return nil // the write has told why
	}
	f.FreeRoom()
	if f.draft == "" {
		f.unwanted = ""
		return f.explain(f.release())
	}
	if err := flush(f.file); err != nil {
		f.Abort()
		return f.explain(err)
	}
	if f.options.Batch != nil {
		return nil
	}
	return f.finish()
}

// flush meets the errors that a network file system keeps until a file is closed, and keeps its lock.
func flush(file *os.File) error {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

// finish publishes a closed file, or else gives it up.
func (f *File) finish() error {
	defer f.Abort()
	if err := f.publish(); err != nil {
		return f.explain(err)
	}
	return f.explain(f.release())
}

// Abort gives up a file that has not been closed or published, and leaves what was there before.
func (f *File) Abort() {
	if f.unwanted != "" {
		_ = os.Remove(f.unwanted) // at worst it stays
	}
	f.unwanted = ""
	f.draft = ""
	_ = f.release() // nothing in it matters
}

func (f *File) release() (err error) {
	if f.broken != nil {
		signal.Stop(f.broken)
	}
	f.FreeRoom()
	_ = f.old.Close() // it may be nil, and was not written
	if f.file != nil {
		err = f.file.Close()
	}
	f.file, f.old, f.stream = nil, nil, nil
	f.regular = false
	return err
}
