package recorder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/export"
	"github.com/rocspm/rocspm/internal/text"
	"github.com/rocspm/rocspm/internal/tracetable"
)

// files are outputs that take the same records. When one fails, the others go on.
type files []*file

type file struct {
	path string
	sink export.Sink
	err  error
	// ballast holds disk space until the file is closed. Without it, a capture or the application
	// could fill the disk before a table has written anything, and leave no room for its footer.
	ballast *os.File
}

// ballastSize is enough for the schema and footer of a table without rows.
const ballastSize = 256 << 10

// newBallast returns a nameless file on the same disk as path, or nil if there can be none.
func newBallast(path string) *os.File {
	ballast, err := os.CreateTemp(filepath.Dir(path), ".rocspm-")
	if err != nil {
		return nil
	}
	_ = os.Remove(ballast.Name())
	_ = unix.Fallocate(int(ballast.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, ballastSize) // not every file system can
	return ballast
}

// createFiles makes all the outputs, or none. The last is the tables of kernels and ranges beside them.
func createFiles(h *capture.Header, paths []string, options export.Options) (files, error) {
	var all files
	for _, path := range paths {
		sink, err := export.Create(path, h, options)
		if err != nil {
			all.abort()
			return nil, err
		}
		all = append(all, &file{path: path, sink: sink})
	}
	tables, err := tracetable.Beside(context.Background(), paths, h, options, tracetable.Options{})
	if err != nil {
		all.abort()
		return nil, err
	}
	for _, f := range all {
		if export.IsTable(f.path) {
			f.ballast = newBallast(f.path)
		}
	}
	return append(all, &file{sink: tables}), nil
}

func (all files) abort() {
	for _, f := range all {
		_ = f.ballast.Close() // it may be nil
		f.sink.Abort()
	}
}

// Write fails only when no file is left. Close has the errors.
func (all files) Write(records ...capture.Record) error {
	left := false
	for _, f := range all {
		if f.err == nil {
			f.err = f.sink.Write(records...)
		}
		left = left || f.err == nil && f.path != "" // the tables of kernels and ranges do not count
	}
	if !left {
		return all.failure()
	}
	return nil
}

// failure returns the error of the first file that has failed.
func (all files) failure() error {
	for _, f := range all {
		if f.err != nil {
			return f.err
		}
	}
	return nil
}

func (all files) Close() error {
	var errs []error
	for _, f := range all {
		_ = f.ballast.Close()  // it may be nil
		f.err = f.sink.Close() // it repeats the error of a Write, with what became of the file
		errs = append(errs, f.err)
	}
	return errors.Join(errs...)
}

// size is the bytes in the largest.
func (all files) size() (size int64) {
	for _, f := range all {
		size = max(size, f.sink.Size())
	}
	return size
}

// announce tells the user of those that were closed without an error.
func (all files) announce(c *console) {
	for _, f := range all {
		if tables, ok := f.sink.(*tracetable.Sink); ok {
			for _, table := range tables.Files {
				c.printf("wrote %s", table)
			}
			for _, warning := range tables.Warnings {
				c.printf("warning: %s", warning)
			}
		} else if f.err == nil {
			c.printf("wrote %s (%s)", text.Line(f.path), text.Bytes(f.sink.Size()))
		}
	}
}

// explainCollision gives the cure for an output that another rank may have taken, which is not --force.
func (r *recorder) explainCollision(err error) error {
	if err == nil || len(r.SharedNames) == 0 {
		return err
	}
	name := r.SharedNames[0]
	extension := filepath.Ext(name)
	cure := "give each its own with %rank%, as in -o " + strings.TrimSuffix(name, extension) + ".%rank%" + extension
	for _, path := range r.SharedNames {
		if _, statErr := os.Stat(path); statErr == nil && errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s already exists, and every rank that records has that name: %s", path, cure)
		}
	}
	if strings.Contains(err.Error(), "already being written") {
		return fmt.Errorf("%w; every rank that records has that name, so %s", err, cure)
	}
	return err
}
