// Package outfile creates and writes output files, and explains what goes wrong with them.
//
// A regular file is written under a hidden name, as a draft, and is renamed when it is whole. So a failure or a
// kill leaves whatever was there before, and never a file that cannot be read. The exception is a file that can
// be read while it grows, such as a capture that is being recorded: it has its name as early as is safe.
// Pipes, devices and standard output are written directly.
package outfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Stdout is the path that stands for standard output.
const Stdout = "-"

// Options says which files may be written, and when they get their names.
type Options struct {
	// Force allows an existing file to be replaced.
	Force bool
	// Stdout is where the path "-" leads. If it is nil, that path is refused.
	Stdout io.Writer
	// Inputs are files that must not be replaced, even with Force.
	Inputs []string
	// MaxSize is the size past which a write fails, or 0 for no limit.
	MaxSize int64
	// Live says that the bytes cannot be had again. A file that runs out of room can then be cut back and finished.
	Live bool
	// Watched has a write fail soon after another program has destroyed a Live file. Otherwise only Close does.
	Watched bool
	// Naming says when a Live file gets its name.
	Naming Naming
	// Provisional keeps an existing file in place until Confirm is called.
	Provisional bool
	// Batch, if not nil, gives the file its name in place of Close.
	Batch *Batch
}

// Naming is the moment at which a regular file gets its name.
type Naming int

const (
	// AtClose is for a file that is of no use until it is whole.
	AtClose Naming = iota
	// AtFirstWrite is for a file that can be read as it grows.
	AtFirstWrite
	// AtCreate is AtFirstWrite, except that a name which is free is taken at once. That keeps out
	// a second writer even on a file system without locks.
	AtCreate
)

// File is an output file, FIFO, device or standard output. It is an io.Writer.
type File struct {
	path    string
	options Options
	// file is nil for standard output, which is stream.
	file   *os.File
	stream io.Writer
	// broken catches SIGPIPE while standard output is open.
	broken  chan os.Signal
	regular bool
	// system is the type of the file system, for a file that was created.
	system int64

	// target is path with its links followed.
	target string
	// draft is the hidden name of file, or "" once file is named target.
	draft string
	// old is the file that the draft is to replace, if there is one.
	old *os.File
	// unwanted is the name that Abort removes.
	unwanted string

	// failed is set while the file ends in a write that was cut short, and truncated once that has been cut off.
	failed, truncated bool
	confirmed         atomic.Bool
	size              atomic.Int64
	// writingSince is when the write in progress began, or nil between writes.
	writingSince atomic.Pointer[time.Time]
	vectors      [][]byte
	evictor      evictor
	watcher      watcher
	// ballast is the nameless file with which HoldRoom keeps space.
	ballast *os.File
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
	if f.options.Naming == AtCreate {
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

// Confirm says that a Provisional file is worth more than the one that it would replace.
// Any goroutine may call it.
func (f *File) Confirm() { f.confirmed.Store(true) }

// keepsOld reports whether there is an old file that this one must not replace, at least for now.
func (f *File) keepsOld() bool {
	return f.old != nil && f.options.Provisional && (!f.confirmed.Load() || f.truncated)
}

// Blocked returns how long the write in progress has taken, or 0 between writes. Any goroutine may call it.
func (f *File) Blocked() time.Duration {
	if since := f.writingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// WriteAll appends the pieces, in as few system calls as it can.
func (f *File) WriteAll(pieces ...[]byte) error {
	f.writingSince.Store(new(time.Now()))
	defer f.writingSince.Store(nil)
	err := f.write(pieces)
	if err == nil && f.options.Naming != AtClose && !f.keepsOld() {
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
		return ErrTooLarge
	}
	if f.regular {
		if err := f.checkWhenDue(); err != nil {
			return err
		}
		f.watcher.keepHead(pieces)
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
		f.writingSince.Store(new(time.Now()))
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
		f.failed, f.truncated = false, true
		f.size.Store(size)
		f.watcher.head = f.watcher.head[:min(int64(len(f.watcher.head)), size)]
	}
	return f.explain(err)
}

// Close ends the writing, and gives the file its name unless a Batch is to do that. If a write has
// failed, only what has its name already is kept. A Provisional file that was not confirmed, or was
// cut back, replaces nothing, and gives ErrNotReplaced. Close leaves standard output open.
func (f *File) Close() error {
	if f.keepsOld() {
		f.Abort()
		return fmt.Errorf("%s %w", f.path, ErrNotReplaced)
	}
	if f.failed && (f.draft != "" || f.Size() == 0) {
		f.Abort()
		return nil // the write has told why
	}
	f.FreeRoom()
	if f.draft == "" {
		f.unwanted = ""
		return f.explain(cmp.Or(f.check(), f.release()))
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
