package tracetable

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write"
)

// Sink is an export.Sink for the tables that go beside some outputs. It writes them when it is
// closed, if there were events. A failure does not stop a recording: only Close reports it.
type Sink struct {
	Events *Events
	Files  []File // those that Close wrote
	// Warnings name the tables that are not written, because a file is in the way.
	Warnings []string

	ctx          context.Context
	options      write.Options
	summary      *capture.Summary
	planned      []File
	used, closed bool
	err          error
}

// File is a table that was written.
type File struct {
	Path       string
	Kind       Kind
	Rows, Size int64

	out *outfile.File // already open if the file was there before
}

// String describes the table: "1,024 kernels to run.kernels.parquet (9.10 kB)".
func (f File) String() string {
	noun := string(f.Kind)
	if f.Rows == 1 {
		noun = strings.TrimSuffix(noun, "s")
	}
	return fmt.Sprintf("%s %s to %s (%s)", text.Count(f.Rows), noun, text.Line(f.Path), text.Bytes(f.Size))
}

// Beside prepares the tables for each of the outputs that can have them. With o.Force, a table that
// is in the way is replaced even if there are no events, as it would be taken for this recording's.
// Without, it is left with a warning, or refused if the user asked for events by trace or filter.
// ctx can cut the writing short.
func Beside(ctx context.Context, outputs []string, h *capture.Header, o write.Options, events Options) (*Sink, error) {
	s := &Sink{Events: NewEvents(h, events), ctx: ctx, options: o, summary: capture.NewSummary(h)}
	for _, output := range outputs {
		for i := 0; i < len(Kinds) && CanGoBeside(output); i++ {
			f := File{Path: Kinds[i].Path(output), Kind: Kinds[i]}
			if _, err := os.Stat(f.Path); err == nil {
				f.out, err = outfile.Create(f.Path, o.File())
				if errors.Is(err, fs.ErrExist) && events.Traces.Empty() && events.Filter == nil {
					s.Warnings = append(s.Warnings, fmt.Sprintf("%s is from an earlier run, and was left as it is; --force replaces it", f.Path))
					continue
				} else if err != nil {
					s.Abort()
					return nil, fmt.Errorf("the table of %s goes beside %s, but %w", f.Kind, output, err)
				}
			}
			s.planned = append(s.planned, f)
		}
	}
	return s, nil
}

// Write keeps the events of records that pass Header.Check.
func (s *Sink) Write(records ...capture.Record) error {
	if s.used = true; len(s.planned) == 0 || s.closed {
		return nil
	}
	for _, record := range records {
		if s.err == nil {
			s.err = s.Events.header.Check(record)
		}
		if s.err != nil {
			break
		}
		s.summary.Add(record)
		if t, ok := record.(*capture.Trace); ok {
			s.err = s.Events.Add(t)
		}
	}
	return nil
}

// Size is 0: the tables do not count towards the size of a recording.
func (s *Sink) Size() int64 { return 0 }

// Close writes the tables.
func (s *Sink) Close() error {
	if !s.closed {
		s.closed = true
		for _, f := range s.planned {
			s.write(f)
		}
		s.Events.Close()
		if s.err != nil {
			s.err = fmt.Errorf("the tables of kernels and ranges are missing or incomplete: %w", s.err)
		}
	}
	return s.err
}

func (s *Sink) write(f File) {
	if f.out == nil && s.err == nil && !s.Events.Empty() {
		f.out, s.err = outfile.Create(f.Path, s.options.File())
	}
	switch {
	case f.out == nil:
	case s.err != nil:
		_ = f.out.Close() // empties the table of another recording; there is an error to report already
	default:
		if f.Rows, s.err = s.Events.Write(s.ctx, f.Kind, f.out, extension(f.Path), s.summary.Metadata()); s.err == nil {
			f.Size = f.out.Size()
			s.Files = append(s.Files, f)
		}
	}
}

// Abort leaves every file as it was, before the first Write. After one it is Close.
func (s *Sink) Abort() {
	if !s.used {
		for _, f := range s.planned {
			if f.out != nil {
				f.out.Abort()
			}
		}
		s.planned = nil
	}
	_ = s.Close() // the caller has given up, for a cause of its own
}

// Load returns the events of a capture file and of its trace files, with notes for the user.
// A damaged capture gives the events before the damage.
func Load(ctx context.Context, path string, o Options) (_ *Events, notes []string, err error) {
	src, err := ingest.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer src.Close()
	capture.Defer(src)
	e, whole := NewEvents(src.Header(), o), capture.NewSummary(src.Header())
	for err == nil {
		var record capture.Record
		if record, err = src.Next(); err != nil {
			break
		}
		whole.Add(record)
		if err = context.Cause(ctx); err == nil {
			if t, ok := record.(*capture.Trace); ok {
				err = e.Add(t)
			}
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, capture.ErrDamaged) {
		notes, err = e.ReadTraces(ctx, whole)
	}
	if err != nil {
		e.Close()
		return nil, nil, err
	}
	return e, notes, nil
}
