package recorder

import (
	"context"
	"errors"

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
	return append(all, &file{sink: tables}), nil
}

func (all files) abort() {
	for _, f := range all {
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
		} else if f.err == nil {
			c.printf("wrote %s (%s)", text.Line(f.path), text.Bytes(f.sink.Size()))
		}
	}
}
