package credit

import (
	"cmp"
	"context"
	"errors"
	"regexp"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/audit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/pass"
)

// Request is what a command wants to know of the kernels and ranges of a recording.
type Request struct {
	// These four are as in events.Options.
	Window        capture.Window
	Imported      events.Imported
	Filter, Range *regexp.Regexp
	// SplitByRange is as in events.Options.
	SplitByRange bool
	// Reopen gives the recording's records from the start. Samples can be credited only once all the events
	// are known, which takes a pass of its own. Only a Listing can do without it.
	Reopen func() (capture.Source, error)
	// Observe, if it is not nil, is shown the table of events once that has been built. Others may be reading it
	// at the same time.
	Observe func(context.Context, *events.Table) error
	// Audited is as in Options.
	Audited func(*audit.Audit) error

	// Only Load looks at the rest.

	// Records, if it is not nil, is shown every record, with the data of samples left out.
	Records func(capture.Record) error
	// Gaps and Fold are as in Options, and MaxSpans is the size of the timeline, or 0 for none.
	Gaps, Fold bool
	MaxSpans   int
	// List measures each dispatch as well, for Loaded.Listing.
	List bool

	// route is learned as the events are read.
	route capture.Route
}

// Check refuses a request that a recording cannot answer.
func (r *Request) Check(h *capture.Header) error {
	switch {
	case h.Reduced() && r.Range != nil:
		return errors.New("--range needs each dispatch, and a reduced capture has only their sums: " +
			"see its table of ranges, or give a full capture")
	case h.Reduced() && !r.Imported.Empty():
		return errors.New("a trace is joined to single samples, and a reduced capture has none: " +
			"give it with the full capture, to report or to 'convert --resolution'")
	}
	return nil
}

// Events returns the options of the request's table.
func (r *Request) Events() events.Options {
	return events.Options{
		Window: r.Window, Imported: r.Imported, Filter: r.Filter, Range: r.Range, SplitByRange: r.SplitByRange,
		Rows: r.List,
	}
}

// build returns the table of a builder, which it corrects and then shows to Observe.
func (r *Request) build(ctx context.Context, b *events.Builder) (*events.Table, error) {
	table, err := r.correct(ctx, b)
	if err != nil {
		return nil, err
	}
	return table, r.observe(ctx, table)
}

// correct returns the table of a builder, once it has been checked against the samples.
func (r *Request) correct(ctx context.Context, b *events.Builder) (*events.Table, error) {
	table, err := b.Build(ctx)
	if err == nil && r.Reopen != nil {
		err = r.cutLateEnds(ctx, table)
	}
	return table, err
}

func (r *Request) observe(ctx context.Context, t *events.Table) error {
	if r.Observe == nil {
		return nil
	}
	return r.Observe(ctx, t)
}

// Loaded is a recording whose events have been read. The caller prepares and commits every batch, as part
// of its own pass over the samples, and then calls Finish. It must be closed.
type Loaded struct {
	*Measurement
	// Summary is that of the whole recording, up to any Damage that ends its records.
	Summary *capture.Summary
	Damage  error
	// Recording is for the caller's pass.
	Recording pass.Recording
	// Lanes is the timeline.
	Lanes []events.Lane

	// listing is nil once it has been given away. It holds the events, and then the measurement.
	listing *Listing
	// restored is the ledger that a reduced capture has in place of events, and nil for a full capture.
	restored *ledger.Ledger
}

// Load reads the events of a recording with a valid header, full or reduced, aligns the clocks and fits the rates.
func (r *Request) Load(ctx context.Context, h *capture.Header) (*Loaded, error) {
	l := &Loaded{listing: &Listing{Builder: events.NewBuilder(h, r.Events()), request: *r}}
	if err := l.load(ctx, h, r); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Loaded) load(ctx context.Context, h *capture.Header, r *Request) error {
	layout, err := ledger.NewLayout(h)
	if err != nil {
		return err
	}
	restorer := ledger.NewRestorer(layout, r.Window, ledger.Selection{Filter: r.Filter, Gaps: r.Gaps})
	others := func(record capture.Record) error {
		if results, ok := record.(*capture.Results); ok {
			if err := restorer.Add(results); err != nil {
				return err
			}
		}
		if r.Records == nil {
			return nil
		}
		return r.Records(record)
	}
	if l.Summary, l.Damage, err = readEvents(ctx, r, l.listing.Builder, others); err != nil {
		return err
	}
	l.Recording = r.recording(h)
	if h.Reduced() {
		l.restored = restorer.Ledger(l.Summary)
	}
	table, err := r.correct(ctx, l.listing.Builder)
	if err != nil {
		return err
	}
	measure := func() (err error) {
		options := Options{Gaps: r.Gaps, Fold: r.Fold, Audit: true, Audited: r.Audited}
		if r.List {
			options.Calls = &l.listing.calls
		}
		if l.Measurement, err = Start(ctx, table, layout, options); err != nil {
			return err
		}
		l.listing.table, l.listing.measurement = table, l.Measurement
		return l.alignAndFit(ctx, l.Recording)
	}
	return ordered.All(measure, func() error { return r.observe(ctx, table) }, func() (err error) {
		l.Lanes, err = table.Lanes(ctx, r.MaxSpans)
		return err
	})
}

// readEvents gives a builder the recording's events and the imported ones. It shows every record to see, unless that
// is nil. Damage that ends the records is no error.
func readEvents(
	ctx context.Context, r *Request, b *events.Builder, see func(capture.Record) error,
) (whole *capture.Summary, damage, err error) {
	src, err := r.Reopen()
	if err != nil {
		return nil, nil, err
	}
	defer src.Close()
	r.route = capture.Route{Bounds: r.Window.Bounds(src.Header())}
	r.route.Learn(src)
	var refused error
	whole, damage = capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		switch record := record.(type) {
		case *capture.Trace:
			refused = b.Add(record)
		case *capture.Span:
			b.AddSpan(record)
		}
		if see != nil && refused == nil {
			refused = see(record)
		}
		return refused
	}), src, nil)
	if err = cmp.Or(refused, capture.UnlessDamage(damage)); err != nil {
		return nil, nil, err
	}
	_, err = b.Import(ctx, whole)
	return whole, damage, err
}

// Finish returns the ledger of the recording. It may be called once.
func (l *Loaded) Finish() (*ledger.Ledger, error) {
	if l.restored != nil {
		return l.restored, nil
	}
	return l.Measurement.Finish()
}

// Listing gives away the dispatches that a request with List has measured, given the result of their ledger.
// The caller must close it. It is nil for a reduced capture.
func (l *Loaded) Listing(result *ledger.Result) *Listing {
	listing := l.listing
	if l.restored != nil || !listing.request.List {
		return nil
	}
	listing.result, l.listing = result, nil
	return listing
}

// Close frees the temporary files.
func (l *Loaded) Close() {
	if l.listing != nil {
		l.listing.Close()
	}
}

// Reduce measures the whole of a full recording, as a report does, and passes to yield the records that keep
// its ledger in a reduced capture with header h. Of the request, only Imported, Reopen, Observe and Audited count.
func Reduce(ctx context.Context, h *capture.Header, r Request, yield func(*capture.Results) error) error {
	r.Window = capture.Window{}
	builder := events.NewBuilder(h, events.Options{Imported: r.Imported})
	defer builder.Close()
	whole, _, err := readEvents(ctx, &r, builder, nil)
	if err != nil {
		return err
	}
	table, err := r.build(ctx, builder)
	if err != nil || len(table.Keys) == 0 && table.Dropped+table.Unrecorded == 0 {
		return err
	}
	m, err := measure(ctx, table, r.recording(h), Options{Gaps: true, Audit: true, Audited: r.Audited})
	if err != nil {
		return err
	}
	defer m.Close()
	l, err := m.Finish()
	if err != nil {
		return err
	}
	records, err := l.Records(whole.FirstNs, whole.LastNs)
	for i := 0; err == nil && i < len(records); i++ {
		err = yield(records[i])
	}
	return err
}
