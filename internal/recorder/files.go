package recorder

import (
	"errors"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/export"
	"github.com/rocspm/rocspm/internal/text"
)

// files are outputs that take the same records. When one fails, the others go on.
type files []*file

type file struct {
	path string
	sink export.Sink
	err  error
}

// createFiles makes all the outputs, or none.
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
	return all, nil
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
		left = left || f.err == nil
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
		if f.err == nil {
			c.printf("wrote %s (%s)", text.Line(f.path), text.Bytes(f.sink.Size()))
		}
	}
}
