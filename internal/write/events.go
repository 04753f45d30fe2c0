package write

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/write/table"
)

// EventsPath returns where a table of kernels, ranges or steps goes for an output: run.kernels.parquet for
// run.parquet, and job.kernels for job.
func EventsPath(output string, kind table.EventKind) string {
	extension := ""
	if IsTable(output) {
		extension = filepath.Ext(output)
	}
	return strings.TrimSuffix(output, extension) + "." + string(kind) + extension
}

// NewEvents prepares to list the events of a recording, with the metrics of Shape beside its own.
func (o *Options) NewEvents(h *capture.Header) *table.Events {
	if len(o.Shape.Metrics) > 0 {
		h = new(*h)
		h.Metrics = slices.Concat(h.Metrics, o.Shape.Metrics)
	}
	return table.NewEvents(h, o.EventOptions())
}

// EventTable is a table of kernels, ranges or steps that was written.
type EventTable struct {
	Path       string
	Kind       table.EventKind
	Rows, Size int64

	out *outfile.File // open from the start if a file was there before
}

// String describes the table: "1,024 kernels to run.kernels.parquet (9.10 kB)".
func (t EventTable) String() string {
	rows := text.Plural(int(t.Rows), strings.TrimSuffix(string(t.Kind), "s"))
	return fmt.Sprintf("%s to %s (%s)", rows, text.Line(t.Path), text.Bytes(t.Size))
}

// Import reads the events that Options.Events imports, given the summary of the whole recording.
// It returns notes for the user.
func (files *Files) Import(ctx context.Context, whole *capture.Summary) (notes []string, err error) {
	if files.beside.events == nil {
		return nil, nil
	}
	return files.beside.events.Import(ctx, whole)
}

// EventTables returns the tables that Close wrote beside the files.
func (files *Files) EventTables() []EventTable { return files.beside.written }

// EventFindings returns the flaws that the samples showed in the events of those tables.
func (files *Files) EventFindings() []capture.Note {
	if files.beside.events == nil {
		return nil
	}
	return files.beside.events.Findings()
}

// eventTables gathers kernels and ranges, and writes their tables at the end, if there were any.
// Their failure does not stop a recording: only close reports it.
type eventTables struct {
	header  *capture.Header
	options outfile.Options
	int64   bool
	planned []EventTable
	written []EventTable

	events  *table.Events
	summary *capture.Summary
	err     error

	// apart is nil unless the tables are made from a reading of their own.
	apart *background
}

// background is work on another goroutine.
type background struct {
	cancel func()
	ended  chan struct{}
	err    error
}

// ReadEventsApart has the tables of events made on other cores, from a source of their own, while Write is given the
// same records for the other files. If one of those is a table of every sample, that source is read only for the events
// and for the few samples that the fit needs. It is for before the first Write, and not for files that are Live.
func (files *Files) ReadEventsApart(ctx context.Context, open func() (capture.Source, error)) {
	t := &files.beside
	if len(t.planned) == 0 || len(files.sinks) == 0 {
		return
	}
	// The reader of a pipe may leave before the end.
	hasEverySample := func(f *File) bool { return f.table != nil && f.options.Shape.Lossless() && f.out.Regular() }
	if at := slices.IndexFunc(files.sinks, hasEverySample); at >= 0 && !t.header.Reduced() {
		t.events.Relay = credit.NewRelay(t.header)
		files.sinks[at].relay = t.events.Relay
	}
	ctx, cancel := context.WithCancel(ctx)
	t.apart = &background{cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer crash.Guard()
		defer close(t.apart.ended)
		defer t.events.Relay.Close()
		t.read(ctx, open)
		t.apart.err = t.writeAll(ctx)
	}()
}

// read leaves damage for the caller's own reading to report.
func (t *eventTables) read(ctx context.Context, open func() (capture.Source, error)) {
	src, err := open()
	if err == nil {
		defer src.Close()
		_, err = capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
			t.add(record)
			return nil
		}), src, nil)
	}
	t.err = cmp.Or(t.err, capture.UnlessDamage(err))
}

// reserve opens the tables that are in the way. With Force they are replaced even if there are no
// events, as they would be taken for this recording's. Without it they are refused, like any other file.
func (t *eventTables) reserve(outputs []string, h *capture.Header, o Options) error {
	if o.Answers || !slices.ContainsFunc(outputs, IsTable) {
		return nil
	}
	if o.TimesOnly {
		o.Events.Reopen = nil
	}
	*t = eventTables{header: h, options: o.file(), int64: o.Shape.Int64}
	t.events = o.NewEvents(h)
	if o.Step != nil {
		t.events.ChooseSteps(o.Step)
	}
	t.summary = capture.NewSummary(h)
	for _, output := range outputs {
		if o.Only != "" {
			out, err := outfile.Create(output, t.options)
			if err != nil {
				return err
			}
			t.planned = append(t.planned, EventTable{Path: output, Kind: o.Only, out: out})
			continue
		}
		if !IsTable(output) || output == Stdout {
			continue
		}
		for _, kind := range table.EventKinds {
			if err := t.plan(EventsPath(output, kind), kind); err != nil {
				return fmt.Errorf("the table of %s goes beside %s, but %w", kind, output, err)
			}
		}
	}
	return nil
}

func (t *eventTables) plan(path string, kind table.EventKind) error {
	planned := EventTable{Path: path, Kind: kind}
	if _, err := os.Stat(path); err == nil {
		if planned.out, err = outfile.Create(path, t.options); err != nil {
			return err
		}
	}
	t.planned = append(t.planned, planned)
	return nil
}

func (t *eventTables) add(records ...capture.Record) {
	for _, record := range records {
		if len(t.planned) == 0 || t.err != nil {
			return
		}
		if t.err = t.header.Check(record); t.err != nil {
			return
		}
		t.summary.Add(record)
		t.err = t.events.AddRecord(record)
	}
}

func (t *eventTables) close(ctx context.Context) error {
	if t.apart == nil {
		return t.writeAll(ctx)
	}
	<-t.apart.ended
	t.apart.cancel()
	return t.apart.err
}

func (t *eventTables) writeAll(ctx context.Context) error {
	if t.events == nil || t.options.Provisional && t.summary.Samples == 0 {
		t.drop()
		return nil
	}
	for _, planned := range t.planned {
		if planned.out != nil {
			planned.out.Confirm()
		}
		if t.err == nil {
			t.err = t.write(ctx, planned)
		} else if planned.out != nil {
			_ = planned.out.Close() // empties the table of another recording; there is an error to report already
		}
	}
	t.planned = nil
	t.events.Close()
	if t.err != nil {
		return fmt.Errorf("the tables of kernels and ranges are missing or incomplete: %w", t.err)
	}
	return nil
}

func (t *eventTables) write(ctx context.Context, e EventTable) (err error) {
	if e.out == nil {
		if !t.events.Has(e.Kind) {
			return nil
		}
		if e.out, err = outfile.Create(e.Path, t.options); err != nil {
			return err
		}
	}
	to := table.Output{To: e.out, Format: formatOf(e.Path).encode, Whole: t.summary, Int64: t.int64}
	e.Rows, err = table.WriteEvents(ctx, to, e.Kind, t.events)
	if err != nil {
		e.out.Abort()
		return err
	}
	if err := e.out.Close(); err != nil {
		return err
	}
	e.Path, e.Size = e.out.Path(), e.out.Size()
	t.written = append(t.written, e)
	return nil
}

// abort leaves every file as it was.
func (t *eventTables) abort() {
	if t.apart != nil {
		t.apart.cancel()
		<-t.apart.ended // What it has written is in the batch, which has not been published.
	}
	t.drop()
}

func (t *eventTables) drop() {
	for _, planned := range t.planned {
		if planned.out != nil {
			planned.out.Abort()
		}
	}
	t.planned = nil
	if t.events != nil {
		t.events.Close()
	}
}
