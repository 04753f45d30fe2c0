package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write/perfetto"
	"github.com/rocspm/rocspm/internal/write/table"
)

// footerRoom is enough for the schema and footer of a table without rows.
const footerRoom = 256 << 10

// File is a capture.Sink that writes one output. It must be closed or aborted.
//
// Stored samples may be read as late as Close, so their Source must stay open until then.
type File struct {
	format  format
	out     *outfile.File
	options Options

	header *capture.Header
	table  *table.Table     // if it is one
	stream *perfetto.Stream // if it is one

	body   capture.Sink // made by begin
	closed bool
	err    error
}

// Create makes a Live output in the format that the extension of path names. It refuses at once what
// cannot be written, but changes no existing file before the first Write or Close. Until then the
// header's times may still change, so that a file can be made before sampling starts.
func Create(path string, h *capture.Header, o Options) (*File, error) {
	o.Live = true
	return create(path, h, o)
}

func create(path string, h *capture.Header, o Options) (*File, error) {
	if err := h.Validate(); err != nil {
		return nil, fmt.Errorf("cannot describe the recording: %w", err)
	}
	if err := checkResolution(h, &o); err != nil {
		return nil, err
	}
	f, err := reserve(path, o)
	if err != nil {
		return nil, err
	}
	f.header = h
	if f.format.kind != tableKind {
		return f, nil
	}
	if f.table, err = table.New(h, o.Shape); err != nil {
		f.Abort()
		return nil, err
	}
	if o.Live {
		f.out.HoldRoom(footerRoom) // or a capture or the application could fill the disk first
	}
	return f, nil
}

func reserve(path string, o Options) (*File, error) {
	if err := CheckPath(path); err != nil {
		return nil, err
	}
	format, rules := formatOf(path), o.file()
	rules.MaxSize = o.MaxSize
	rules.Growing = o.Live && format.grows
	out, err := outfile.Create(path, rules)
	return &File{format: format, out: out, options: o}, err
}

// begin makes the body, if there is none yet. The header is final from here on.
func (f *File) begin() {
	if f.body != nil || f.err != nil {
		return
	}
	body, err := f.newBody()
	if err != nil {
		f.err = err
		f.out.Abort()
		return
	}
	f.body = body
}

func (f *File) newBody() (capture.Sink, error) {
	o := &f.options
	switch f.format.kind {
	case captureKind:
		if o.Resolution != 0 {
			return newReducer(f)
		}
		return capture.NewWriter(f.out, f.header, capture.WriterOptions{Raw: o.Raw, Workers: o.Workers})
	case tableKind:
		return f.table.NewWriter(table.Output{To: f.out, Format: f.format.encode, Whole: o.Whole}, o.Workers)
	}
	if f.format.streams {
		return f.addToStream(f.header, o)
	}
	return newDrawing(f)
}

// Write takes records in order. After it has failed, it takes no more.
func (f *File) Write(records ...capture.Record) error {
	if f.closed {
		return errors.New("the output is closed")
	}
	f.begin()
	if f.err == nil {
		f.err = f.check(records)
	}
	if f.err == nil {
		f.err = f.body.Write(records...)
	}
	return f.err
}

func (f *File) check(records []capture.Record) error {
	for _, record := range records {
		if err := f.header.Check(record); err != nil {
			return fmt.Errorf("cannot record %w", err)
		}
	}
	return nil
}

// Close finishes the file. It reports the failure of an earlier Write again, with what became of the file.
func (f *File) Close() error { return f.close(context.Background()) }

func (f *File) close(ctx context.Context) error {
	if f.closed {
		return f.err
	}
	f.closed = true
	f.begin()
	if f.body == nil {
		return f.err
	}
	f.out.FreeRoom()
	var bodyErr error
	if slow, ok := f.body.(interface{ CloseContext(context.Context) error }); ok {
		bodyErr = slow.CloseContext(ctx)
	} else {
		bodyErr = f.body.Close()
	}
	if bodyErr != nil && f.format.kind == drawingKind {
		f.out.Abort() // a part of one is of no use
	}
	closeErr := f.out.Close()
	f.err = cmp.Or(bodyErr, f.err, closeErr)
	return f.err
}

// Abort gives up an output before the first Write: a new file is removed, and one that Force would
// have replaced stays as it was. After a Write it is Close.
func (f *File) Abort() {
	if f.body == nil && !f.closed {
		f.closed = true
		f.out.Abort()
	}
	_ = f.Close() // the caller has given up, for a cause of its own
}

// Path returns the name that the file was given, or "standard output".
func (f *File) Path() string { return f.out.Path() }

// Err returns why the file takes no more records or, once it is closed, is not whole.
func (f *File) Err() error { return f.err }

// Size returns the bytes written so far. Any goroutine may call it.
// A table is written a group of rows at a time, so its size lags behind the records.
func (f *File) Size() int64 { return f.out.Size() }

// flush sends on the rows of a table that someone may be following: one in a pipe, or a reduced one
// that can be read as it grows. So it does the bins of a reduced capture. The bytes of any other file
// follow from its records alone.
func (f *File) flush() error {
	rows, ok := f.body.(interface{ Flush() error })
	if !ok || f.closed || f.err != nil {
		return f.err
	}
	reduced := f.format.kind == captureKind || f.options.Shape.Reduced()
	if f.format.grows && reduced || !f.out.Regular() && f.format.extension != ".parquet" {
		f.err = rows.Flush()
	}
	return f.err
}

// room is Files.Room for one file. It may be negative.
func (f *File) room(limit, sampleSize, events int64) int64 {
	f.begin()
	switch body := f.body.(type) {
	case interface{ Room(limit int64) int64 }:
		return body.Room(limit)
	case *capture.Writer: // which writes at once, and no more than the raw samples
		return (limit - f.Size() - events) / (sampleSize + 1)
	}
	return limit // a drawing is made to fit
}
