package write

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// Files is all the outputs of one command. As a capture.Sink it gives the same records to its captures and
// tables. It also writes the tables of kernels and ranges that go beside those of counters. It must be
// finished or aborted.
type Files struct {
	All []*File
	// sinks are those of All that take records.
	sinks []*File
	// batch names the files together at the end. It is nil if they are Live.
	batch *outfile.Batch
	// used is set once they have been given records.
	used   bool
	beside eventTables
}

// CreateAll makes every output, or none. If all are drawings, h may be nil.
func CreateAll(paths []string, h *capture.Header, o Options) (*Files, error) {
	if !o.Live {
		o.batch = &outfile.Batch{}
	}
	files := &Files{batch: o.batch}
	for _, path := range paths {
		if o.Only != "" {
			break // The paths are those of the tables of events.
		}
		f, err := create(path, h, o)
		if err != nil {
			files.Abort()
			return nil, err
		}
		files.All = append(files.All, f)
		if f.format.kind != drawingKind {
			files.sinks = append(files.sinks, f)
		}
	}
	if err := files.beside.reserve(paths, h, o); err != nil {
		files.Abort()
		return nil, err
	}
	return files, nil
}

// Write fails as soon as one file does. With Options.Live, or after a broken pipe, the others go on,
// and it fails only when all have.
func (files *Files) Write(records ...capture.Record) error {
	files.used = true
	if files.beside.apart == nil {
		files.beside.add(records...)
	}
	return files.each(func(f *File) error { return f.Write(records...) })
}

// AddPiece gives reduced captures a batch of samples, with the piece that a bins.Binner has made of it.
// All the files must be such captures, made with Options.Decoded.
func (files *Files) AddPiece(b *capture.Batch, piece *bins.Piece) error {
	return files.each(func(f *File) error {
		if f.begin(); f.err == nil {
			f.err = f.body.(*reducer).sums.Add(b, piece)
		}
		return f.err
	})
}

func (files *Files) each(do func(*File) error) error {
	working := 0
	for _, f := range files.sinks {
		if err := do(f); err == nil {
			working++
		} else if files.batch != nil && !isBrokenPipe(err) {
			return err
		}
	}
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

// Blocked returns the longest time for which a file has been waiting in one write. Any goroutine may call it.
func (files *Files) Blocked() (longest time.Duration) {
	for _, f := range files.All {
		longest = max(longest, f.out.Blocked())
	}
	return longest
}

// Warnings returns what the user should know about files that have not failed.
func (files *Files) Warnings() (warnings []string) {
	for _, f := range files.All {
		if f.warning != "" {
			warnings = append(warnings, f.warning)
		}
	}
	return warnings
}

// Room returns how many more samples of a raw size are sure to keep every file within limit bytes,
// beside so many bytes of kernels and markers. The tables of those do not count.
func (files *Files) Room(limit, sampleSize, events int64) int64 {
	room := int64(math.MaxInt64)
	for _, f := range files.sinks {
		room = min(room, f.room(limit, sampleSize, events))
	}
	return max(room, 0)
}

// Flush sends on the rows that the readers of streams are waiting for. It fails as Write does.
func (files *Files) Flush() error { return files.each((*File).flush) }

// Close is Finish after all the records.
func (files *Files) Close() error { return files.Finish(context.Background(), nil) }

// Finish closes the files. cause is why the records ended early, or nil. The context can cut short
// the work on kernels and ranges. The error includes cause, and says what became of the files.
func (files *Files) Finish(ctx context.Context, cause error) error {
	var errs []error
	tell := func(err error) { // once, though several files met it
		if err != nil && !slices.ContainsFunc(errs, func(told error) bool { return told.Error() == err.Error() }) {
			errs = append(errs, err)
		}
	}
	for _, f := range files.All {
		tell(f.close(ctx))
	}
	tell(cause)
	if files.batch != nil && slices.ContainsFunc(errs, spoilsAll) {
		files.beside.abort()
	} else {
		tell(files.beside.close(ctx))
	}
	if files.batch == nil || files.batch.Empty() {
		return errors.Join(errs...)
	}
	return files.publish(errs)
}

// spoilsAll reports whether an error leaves no output worth having.
func spoilsAll(err error) bool { return !isBrokenPipe(err) && !errors.Is(err, capture.ErrDamaged) }

func isBrokenPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }

// publish gives the files their names if they are whole. What a damaged capture yields is all that
// can be had of it, so that is kept too, but never in place of another file.
func (files *Files) publish(errs []error) error {
	err := errors.Join(errs...)
	damaged := errors.Is(err, capture.ErrDamaged)
	switch {
	case slices.ContainsFunc(errs, spoilsAll):
		return files.GiveUp(err)
	case damaged && files.batch.Replaces():
		return fmt.Errorf("%w; to save the sound part of the capture, give the output a new name", files.GiveUp(err))
	}
	var names []string
	for _, f := range files.All {
		if f.out.Regular() {
			names = append(names, f.Path())
		}
	}
	if failed := files.batch.Publish(); failed != nil || err == nil {
		return errors.Join(err, failed)
	}
	if damaged {
		return fmt.Errorf("%w\n%s holds only a part of the capture, and is marked as incomplete",
			err, strings.Join(names, " and "))
	}
	return fmt.Errorf("%w\nAll of the capture was written to %s", err, strings.Join(names, " and "))
}

// GiveUp aborts files that are not Live, and adds to the cause that nothing has changed.
func (files *Files) GiveUp(err error) error {
	files.Abort()
	return fmt.Errorf("%w\nNo file was written or replaced", err)
}

// Abort leaves every file as it was, unless it has been published or has taken Live records.
func (files *Files) Abort() {
	if files.used && files.batch == nil {
		_ = files.Close() // the caller has given up, for a cause of its own
		return
	}
	for _, f := range files.All {
		f.Abort()
	}
	files.beside.abort()
	if files.batch != nil {
		files.batch.Abort()
	}
}
