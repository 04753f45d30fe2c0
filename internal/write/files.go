package write

import (
	"context"
	"errors"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// Files is a capture.Sink that gives the same records to several outputs. It also writes the tables
// of kernels and ranges that go beside those of counters. It must be closed or aborted.
type Files struct {
	All    []*File
	live   bool
	used   bool
	beside eventTables
}

// CreateAll makes every output, as Create does, or none.
func CreateAll(paths []string, h *capture.Header, o Options) (*Files, error) {
	files, err := makeAll(paths, func(path string) (*File, error) { return Create(path, h, o) })
	if err != nil {
		return nil, err
	}
	files.live = o.Live
	if err := files.beside.reserve(paths, h, o); err != nil {
		files.Abort()
		return nil, err
	}
	return files, nil
}

// Reserve is CreateAll for drawings that will be given a whole report with Draw, and no records.
func Reserve(paths []string, o Options) (*Files, error) {
	return makeAll(paths, func(path string) (*File, error) { return reserve(path, o) })
}

func makeAll(paths []string, create func(path string) (*File, error)) (*Files, error) {
	files := &Files{}
	for _, path := range paths {
		f, err := create(path)
		if err != nil {
			files.Abort()
			return nil, err
		}
		files.All = append(files.All, f)
	}
	return files, nil
}

// Write fails as soon as one file does or, with Options.Live, only when all have.
func (files *Files) Write(records ...capture.Record) error {
	files.used = true
	working := 0
	for _, f := range files.All {
		if err := f.Write(records...); err == nil {
			working++
		} else if !files.live {
			return err
		}
	}
	files.beside.add(records)
	if working == 0 {
		return files.Err()
	}
	return nil
}

// Err returns the error of the first file that has failed.
func (files *Files) Err() error {
	for _, f := range files.All {
		if f.err != nil {
			return f.err
		}
	}
	return nil
}

// Size returns the bytes in the largest file. Any goroutine may call it.
func (files *Files) Size() (size int64) {
	for _, f := range files.All {
		size = max(size, f.Size())
	}
	return size
}

// Room returns how many more samples of a raw size are sure to keep every file within limit bytes,
// beside so many bytes of kernels and markers. The tables of those do not count.
func (files *Files) Room(limit, sampleSize, events int64) int64 {
	room := limit
	for _, f := range files.All {
		room = min(room, f.room(limit, sampleSize, events))
	}
	return max(room, 0)
}

// Close closes them all. An error that several have, such as damage in their input, is told once.
func (files *Files) Close() error { return files.CloseContext(context.Background()) }

// CloseContext is Close with a context that can cut short the tables of kernels and ranges.
func (files *Files) CloseContext(ctx context.Context) error {
	var errs []error
	for _, f := range files.All {
		err := f.Close()
		if err != nil && !slices.ContainsFunc(errs, func(told error) bool { return told.Error() == err.Error() }) {
			errs = append(errs, err)
		}
	}
	return errors.Join(append(errs, files.beside.close(ctx))...)
}

// Abort leaves every file as it was, before the first Write. After one it is Close.
func (files *Files) Abort() {
	if files.used {
		_ = files.Close() // the caller has given up, for a cause of its own
		return
	}
	for _, f := range files.All {
		f.Abort()
	}
	files.beside.abort()
}
