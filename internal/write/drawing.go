package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/calls"
	"github.com/rocspm/rocspm/internal/write/html"
	"github.com/rocspm/rocspm/internal/write/perfetto"
	"github.com/rocspm/rocspm/internal/write/report"
)

// Needs is what an analysis must keep, besides its figures, for a drawing to be made from it.
type Needs struct {
	// MaxSpans is how many kernels and ranges the drawing's timeline has room for.
	MaxSpans int
	// Page asks for what only a page shows: an overview to zoom into, and the folds of the kernels.
	Page bool
	// Calls asks for each dispatch with its own counts, in analysis.Capture.Listing.
	Calls bool
}

// PageNeeds are the Needs of a page.
var PageNeeds = Needs{MaxSpans: html.MaxSpans, Page: true, Calls: true}

// Subject is what a drawing shows.
type Subject struct {
	// Report was analysed with the drawing's Needs.
	Report *report.Report
	// Recordings give the records of each of the report's captures again, for the trace that shows them all.
	Recordings []perfetto.Options
	// Rows is the least that the tables of a page have room for.
	Rows int
	// Flags are those with which view or report would analyse the same captures alike.
	Flags html.Flags
}

// Drawings returns the pages and traces among the files. They take no records: each is written by Draw.
func (files *Files) Drawings() (drawings []*File) {
	for _, f := range files.All {
		if f.format.kind == drawingKind {
			drawings = append(drawings, f)
		}
	}
	return drawings
}

// Needs returns what the analysis of a drawing must keep.
func (f *File) Needs() Needs { return f.format.needs }

// Draw writes a page or a trace. It gets its name when its Files are finished.
func (f *File) Draw(ctx context.Context, s Subject) error {
	f.closed = true
	f.err = f.format.draw(ctx, f, s)
	if f.err != nil {
		f.out.Abort() // a part of one is of no use
		return f.err
	}
	f.err = f.out.Close()
	return f.err
}

// Calls reads the dispatches of each of the report's captures, with what was counted during them. The lists must be
// closed.
func (s *Subject) Calls(ctx context.Context) (lists calls.Lists, _ error) {
	metrics := html.CallMetrics(s.Report)
	for _, c := range s.Report.Captures {
		list := &calls.List{}
		lists = append(lists, list)
		if c.Listing == nil {
			continue
		}
		if err := list.Read(ctx, c.Listing, metrics); err != nil {
			lists.Close()
			return nil, err
		}
	}
	return lists, nil
}

func drawPage(ctx context.Context, f *File, s Subject) error {
	o := html.Options{Rows: s.Rows, Limit: f.options.MaxSize, Flags: s.Flags}
	o.Calls = func() (calls.Lists, error) { return s.Calls(ctx) }
	return html.Write(f.out, s.Report, o)
}

func drawJSONTrace(_ context.Context, f *File, s Subject) error {
	return perfetto.WriteJSON(f.out, s.Report, f.options.MaxSize)
}

// drawTrace writes Perfetto's own format, which has every sample and every dispatch. It cannot be made coarser,
// so under a limit on its size it holds only the beginning of a recording.
func drawTrace(ctx context.Context, f *File, s Subject) error {
	var to time.Duration
	for limit := f.options.MaxSize; limit > 0; {
		err := writeTrace(ctx, &sizeCheck{limit}, s, to)
		if err == nil {
			break
		}
		to = cmp.Or(to, time.Duration(s.Report.DurationNs)) / 2
		if !errors.Is(err, outfile.ErrTooLarge) || to == 0 {
			return fmt.Errorf("cannot write %s: %w", f.Path(), err)
		}
	}
	if to != 0 {
		f.warning = fmt.Sprintf("%s holds only the first %s, to stay within --max-size",
			f.Path(), text.Duration(int64(to)))
	}
	return writeTrace(ctx, f.out, s, to)
}

// writeTrace writes the recordings up to a time, or whole if that is 0.
func writeTrace(ctx context.Context, w io.Writer, s Subject, to time.Duration) error {
	stream := perfetto.NewStream(w)
	for _, o := range s.Recordings {
		o.Events.Window.To = cmp.Or(to, o.Events.Window.To)
		if err := stream.Add(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// sizeCheck is a writer that keeps nothing, and fails once it has been given more than its room.
type sizeCheck struct{ room int64 }

func (c *sizeCheck) Write(b []byte) (int, error) {
	if c.room -= int64(len(b)); c.room < 0 {
		return 0, outfile.ErrTooLarge
	}
	return len(b), nil
}
