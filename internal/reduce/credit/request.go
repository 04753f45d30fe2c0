package credit

import (
	"context"
	"errors"
	"regexp"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/audit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// Request is what a command wants to know of the kernels and ranges of a recording.
type Request struct {
	// These four are as in events.Options.
	Window        capture.Window
	Imported      events.Imported
	Filter, Range *regexp.Regexp
	// Reopen gives the recording's records from the start. Samples can be credited only once all the events
	// are known, which takes a pass of its own. Only a Listing can do without it.
	Reopen func() (capture.Source, error)
	// Observe, if it is not nil, is shown the table of events once that has been built.
	Observe func(context.Context, *events.Table) error
	// Audited is as in Options.
	Audited func(*audit.Audit) error

	// Gaps and Fold are as in Options, and MaxSpans is the size of the timeline, or 0 for none.
	// Only Load looks at these three.
	Gaps, Fold bool
	MaxSpans   int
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
	return events.Options{Window: r.Window, Imported: r.Imported, Filter: r.Filter, Range: r.Range}
}

// build returns the table of a builder, which it corrects by the samples and then shows to Observe.
func (r *Request) build(ctx context.Context, b *events.Builder) (*events.Table, error) {
	table, err := b.Build(ctx)
	if err == nil && r.Reopen != nil {
		err = r.cutLateEnds(ctx, table)
	}
	if err == nil && r.Observe != nil {
		err = r.Observe(ctx, table)
	}
	return table, err
}

// Loaded is a recording whose events have been read. The caller passes every batch to Add, as part of its own
// pass over the samples, and then calls Finish. It must be closed.
type Loaded struct {
	*Measurement
	// Summary is that of the whole recording.
	Summary *capture.Summary
	// Lanes is the timeline.
	Lanes []events.Lane

	builder *events.Builder
	// restored is the ledger that a reduced capture has in place of events, and nil for a full capture.
	restored *ledger.Ledger
}

// Load reads the events of a recording with a valid header, full or reduced, aligns the clocks and fits the rates.
// It stops at damage without an error, and leaves that for the caller's pass to report.
func (r *Request) Load(ctx context.Context, h *capture.Header) (*Loaded, error) {
	l := &Loaded{builder: events.NewBuilder(h, r.Events())}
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
	if l.Summary, err = readEvents(ctx, r, l.builder, restorer); err != nil {
		return err
	}
	if h.Reduced() {
		l.restored = restorer.Ledger(l.Summary)
	}
	table, err := r.build(ctx, l.builder)
	if err != nil {
		return err
	}
	if l.Lanes, err = table.Lanes(ctx, r.MaxSpans); err != nil {
		return err
	}
	options := Options{Gaps: r.Gaps, Fold: r.Fold, Audit: true, Audited: r.Audited}
	if l.Measurement, err = Start(ctx, table, layout, options); err != nil {
		return err
	}
	samples := ReadSamples(layout, r.Window, r.Reopen)
	if err := l.Align(ctx, samples); err != nil {
		return err
	}
	return l.Fit(ctx, samples)
}

// readEvents gives a builder the recording's events and the imported ones. It gives a restorer, which may be
// nil, the Results of a reduced capture.
func readEvents(
	ctx context.Context, r *Request, b *events.Builder, restorer *ledger.Restorer,
) (*capture.Summary, error) {
	src, err := r.Reopen()
	if err != nil {
		return nil, err
	}
	defer src.Close()
	// No other pass decodes Results, so this one must report their damage.
	var malformed error
	whole, err := capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		switch record := record.(type) {
		case *capture.Trace:
			return b.Add(record)
		case *capture.Results:
			if restorer != nil {
				malformed = restorer.Add(record)
			}
		}
		return malformed
	}), src, nil)
	if malformed != nil || err != nil && !errors.Is(err, capture.ErrDamaged) {
		return nil, err
	}
	_, err = b.Import(ctx, whole)
	return whole, err
}

// Finish returns the ledger of the recording. It may be called once.
func (l *Loaded) Finish() (*ledger.Ledger, error) {
	if l.restored != nil {
		return l.restored, nil
	}
	return l.Measurement.Finish()
}

// Close frees the temporary files.
func (l *Loaded) Close() {
	if l.Measurement != nil {
		l.Measurement.Close()
	}
	l.builder.Close()
}

// Reduce measures the whole of a full recording, as a report does, and passes to yield the records that keep
// its ledger in a reduced capture with header h. Of the request, only Imported, Reopen, Observe and Audited count.
func Reduce(ctx context.Context, h *capture.Header, r Request, yield func(*capture.Results) error) error {
	layout, err := ledger.NewLayout(h)
	if err != nil {
		return err
	}
	r.Window = capture.Window{}
	builder := events.NewBuilder(h, events.Options{Imported: r.Imported})
	defer builder.Close()
	whole, err := readEvents(ctx, &r, builder, nil)
	if err != nil {
		return err
	}
	table, err := r.build(ctx, builder)
	if err != nil || len(table.Keys) == 0 && table.Dropped+table.Unrecorded == 0 {
		return err
	}
	samples := ReadSamples(layout, r.Window, r.Reopen)
	l, err := Measure(ctx, table, layout, samples, Options{Gaps: true, Audit: true, Audited: r.Audited})
	if err != nil {
		return err
	}
	records, err := l.Records(whole.FirstNs, whole.LastNs)
	for i := 0; err == nil && i < len(records); i++ {
		err = yield(records[i])
	}
	return err
}
