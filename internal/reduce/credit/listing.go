package credit

import (
	"cmp"
	"context"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// Listing gives each dispatch and range of a recording a row, for the tables and traces that list them.
// Give it the events through its Builder's Add and Import. None may be added once Measure, Kernels or Ranges
// has been called. It must be closed.
type Listing struct {
	*events.Builder
	// Relay, if it is set, gives Measure the samples. The request must then have no window.
	Relay   *Relay
	request Request

	// table is built when it is first needed.
	table    *events.Table
	buildErr error
	calls    Calls
	// measurement is nil until the samples have been read.
	measurement *Measurement
	// result is nil until the rows have been measured.
	result   *ledger.Result
	findings []capture.Note
}

// KernelRow is a dispatch with what was counted during it.
type KernelRow struct {
	events.KernelRow
	// Call is zero unless the Listing has been measured.
	Call
	// Entry is that of the dispatch's name, in the Result of Listing.Measure. It is nil without that, and on
	// a GPU that was not recorded. For the entry in any other report, give Key to a ledger.Index.
	Entry *ledger.Entry
}

// NewListing prepares for a recording with a valid header.
func NewListing(h *capture.Header, r Request) *Listing {
	r.List = true
	return &Listing{Builder: events.NewBuilder(h, r.Events()), request: r}
}

func (l *Listing) build(ctx context.Context) error {
	if l.table == nil && l.buildErr == nil {
		l.table, l.buildErr = l.request.build(ctx, l.Builder)
	}
	return l.buildErr
}

// Measure reads the samples, after which Kernels gives each row its metrics. It returns the figures that a
// report of the same request has. Without Request.Reopen it does nothing, and returns nil.
func (l *Listing) Measure(ctx context.Context) (*ledger.Result, error) {
	if l.request.Reopen == nil || l.result != nil {
		return l.result, nil
	}
	if err := l.build(ctx); err != nil {
		return nil, err
	}
	options := Options{Calls: &l.calls, Audit: true, Audited: l.request.Audited, relay: l.Relay}
	var err error
	if l.measurement, err = measure(ctx, l.table, l.request.recording(l.table.Header), options); err != nil {
		return nil, err
	}
	measured, err := l.measurement.Finish()
	if err = cmp.Or(err, l.calls.Err()); err != nil {
		return nil, err
	}
	l.result = measured.Result()
	l.findings = slices.DeleteFunc(slices.Clone(measured.Findings), func(n capture.Note) bool {
		return n.Code != capture.NoteMisaligned && n.Code != capture.NoteUntracedWork
	})
	return l.result, nil
}

// Findings returns the flaws of the trace that Measure has found by the samples. Import tells of the others.
func (l *Listing) Findings() []capture.Note { return l.findings }

// Metrics returns the names of a KernelRow's metrics, and whether the rows have been measured.
func (l *Listing) Metrics() (names []string, measured bool) { return l.calls.Metrics, l.result != nil }

// Kernels passes to yield, in order of their beginnings, the dispatches that touch the window and pass the
// filters. The row is valid until yield returns.
func (l *Listing) Kernels(ctx context.Context, yield func(*KernelRow) error) error {
	if err := l.build(ctx); err != nil {
		return err
	}
	var row KernelRow
	if l.result == nil {
		return l.table.Dispatches(ctx, func(d *events.Dispatch) error {
			if d.Hidden {
				return nil
			}
			l.table.Describe(&row.KernelRow, d)
			return yield(&row)
		})
	}
	index, entries := ledger.NewIndex(l.result.Kernels, ledger.ByName), make([]*ledger.Entry, len(l.table.Keys))
	for id := range entries {
		entries[id] = index.Find(&l.table.Keys[id])
	}
	return l.calls.Each(ctx, func(d *events.Dispatch, call *Call) error {
		l.table.Describe(&row.KernelRow, d)
		row.Call, row.Entry = *call, nil
		if d.ID != events.NoID {
			row.Entry = entries[d.ID]
		}
		return yield(&row)
	})
}

// Ranges is events.Table.RangeRows.
func (l *Listing) Ranges(ctx context.Context, yield func(*events.RangeRow) error) error {
	if err := l.build(ctx); err != nil {
		return err
	}
	return l.table.RangeRows(ctx, yield)
}

// Close frees the temporary files.
func (l *Listing) Close() {
	if l.measurement != nil {
		l.measurement.Close()
	}
	l.calls.Close()
	l.Builder.Close()
}
