package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/write/table"
)

// footerRoom is enough for the schema and footer of a table without rows.
const footerRoom = 256 << 10

// File is one output. A capture or a table is a capture.Sink, and a drawing is written by Draw.
// It must be closed or aborted.
//
// Stored samples may be read as late as Close, so their Source must stay open until then.
type File struct {
	format  format
	out     *outfile.File
	options Options

	header *capture.Header
	// table describes the columns, if the file is a table.
	table *table.Table
	// body encodes the records. It is made by begin.
	body capture.Sink
	// relay is nil unless the tables of events are measured by the samples that this table decodes.
	relay *credit.Relay

	closed bool
	err    error
	// unwritten is set if the file was given up without an error, in favour of the old one.
	unwritten bool
	// warning is what the user should know about a file that has not failed.
	warning string
}

// Create makes a Live capture or table in the format that the extension of path names. It refuses at once what
// cannot be written, but changes no existing file before the first Write or Close. Until then the
// header's times may still change, so that a file can be made before sampling starts.
func Create(path string, h *capture.Header, o Options) (*File, error) {
	if IsDrawing(path) {
		return nil, fmt.Errorf("%s is made from a whole recording: write a .spm capture, and convert that", path)
	}
	o.Live = true
	return create(path, h, o)
}

// create needs no header for a drawing.
func create(path string, h *capture.Header, o Options) (*File, error) {
	if IsDrawing(path) {
		return reserve(path, o)
	}
	if o.Answers && IsTable(path) {
		f, err := reserve(path, o)
		f.format = f.format.asAnswers()
		return f, err
	}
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
	if f.table, err = table.New(h, tableShape(o.Shape)); err != nil {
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
	switch {
	case !o.Live || !format.grows:
	case o.Late:
		rules.Naming = outfile.AtFirstWrite
	default:
		rules.Naming = outfile.AtCreate
	}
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
	switch o := &f.options; {
	case f.format.kind == tableKind:
		out := table.Output{To: f.out, Format: f.format.encode, Whole: o.Whole, Relay: f.relay}
		return f.table.NewWriter(out, o.Workers)
	case o.Resolution != 0:
		return newReducer(f)
	default:
		return capture.NewWriter(f.out, f.header, capture.WriterOptions{Raw: o.Raw, Workers: o.Workers})
	}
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
	if f.err == nil && !f.reduces() && slices.ContainsFunc(records, hasSamples) {
		f.out.Confirm()
	}
	return f.err
}

func hasSamples(record capture.Record) bool {
	s, ok := record.(*capture.Samples)
	return ok && s.Count > 0
}

// reduces reports whether the file is a reduced capture.
func (f *File) reduces() bool { return f.format.kind == captureKind && f.options.Resolution != 0 }

func (f *File) check(records []capture.Record) error {
	for _, record := range records {
		if _, ok := record.(*capture.Results); ok && f.options.Decoded {
			continue // they suit the reduced capture's own header, and its writer checks them
		}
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
	defer func() { f.relay.End(capture.UnlessDamage(f.err)) }()
	if f.format.kind == drawingKind { // which was never drawn
		f.out.Abort()
		return nil
	}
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
	closeErr := f.out.Close()
	f.err = cmp.Or(bodyErr, f.err)
	if f.err == nil && errors.Is(closeErr, outfile.ErrNotReplaced) {
		f.warning, f.unwritten = closeErr.Error()+", because nothing was sampled", true
		return nil
	}
	f.err = cmp.Or(f.err, closeErr)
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

// Written reports whether a closed file is there, and whole.
func (f *File) Written() bool { return f.err == nil && !f.unwritten }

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
	reduced := f.format.kind == captureKind || !f.options.Shape.Lossless()
	if f.format.grows && reduced || !f.out.Regular() && f.format.extension != ".parquet" {
		f.err = rows.Flush()
	}
	return f.err
}

// room is Files.Room for one file. It may be negative.
func (f *File) room(limit, sampleSize, events int64) int64 {
	f.begin()
	if body, ok := f.body.(interface{ Room(limit int64) int64 }); ok {
		return body.Room(limit)
	}
	// A capture writes at once, and no more than the raw samples.
	return (limit - f.Size() - events) / (sampleSize + 1)
}
