package table

import (
	"cmp"
	"context"
	"math"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/readings"
	"github.com/rocspm/rocspm/internal/reduce/steps"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Events is the kernels, ranges and steps of a recording, for their tables. It must be closed.
type Events struct {
	*credit.Listing
	header *capture.Header
	finder *steps.Finder
	window capture.Window
	// restorer sums the kernels of a reduced capture, whose verdicts its steps need. It is nil until there are any.
	restorer *ledger.Restorer
	// readings has those of each GPU, by its index.
	readings map[int]*readings.Log
}

// NewEvents prepares for a recording with a valid header.
func NewEvents(h *capture.Header, r credit.Request) *Events {
	finder := steps.NewFinder(nil)
	finder.Serve(&r)
	e := &Events{
		Listing: credit.NewListing(h, r), header: h, finder: finder, window: r.Window.Snap(h),
		readings: map[int]*readings.Log{},
	}
	for _, d := range h.Devices {
		e.readings[d.Index] = readings.NewLog(e.window.Bounds(h), len(h.Devices))
	}
	return e
}

// AddRecord takes the events of any record of the recording.
func (e *Events) AddRecord(record capture.Record) error {
	switch record := record.(type) {
	case *capture.Trace:
		return e.Add(record)
	case *capture.Reading:
		e.readings[record.GPU].Add(record)
	case *capture.Span:
		e.AddSpan(record)
	case *capture.Results:
		if e.restorer == nil {
			layout, err := ledger.NewLayout(e.header)
			if err != nil {
				return err
			}
			e.restorer = ledger.NewRestorer(layout, e.window, ledger.Selection{})
		}
		return cmp.Or(e.restorer.Add(record), e.finder.Log().Restore(record, e.window.Bounds(e.header)))
	}
	return nil
}

// Has reports whether the recording has events for a table. A reduced capture can have only steps.
func (e *Events) Has(kind EventKind) bool {
	return !e.Empty() || kind == Steps && !e.finder.Log().Empty()
}

// Close frees the temporary files.
func (e *Events) Close() {
	e.Listing.Close()
	e.finder.Close()
}

// stepFields returns the columns of the table of steps. Those of the budget follow the ones that all events have.
func stepFields() []columnar.Field {
	fields := []columnar.Field{
		{Name: "gpu", Type: columnar.Int32},
		{Name: "time_ns", Type: columnar.Int64},
		{Name: "name", Type: columnar.String},
		{Name: "step", Type: columnar.Int64},
		{Name: "steps", Type: columnar.Int64},
		{Name: "begin_ns", Type: columnar.Int64},
		{Name: "end_ns", Type: columnar.Int64},
		{Name: "duration_ns", Type: columnar.Int64},
		{Name: "wall_ns", Type: columnar.Int64},
		{Name: "kernels", Type: columnar.Int64},
		{Name: "rank", Type: columnar.Int32},
		{Name: "pid", Type: columnar.Int32, Nullable: true},
	}
	for _, part := range steps.Parts {
		fields = append(fields, columnar.Field{Name: string(part) + "_ns", Type: columnar.Int64})
	}
	return append(fields, columnar.Field{Name: "energy", Type: columnar.Float64, Nullable: true})
}

// energy returns the joules of a step, or NaN.
func (e *Events) energy(s *steps.Row) float64 {
	d := e.header.Device(s.GPU)
	if d == nil { // in a malformed reduced capture
		return math.NaN()
	}
	return e.readings[s.GPU].Joules(s.BeginNs, s.EndNs) * d.Board.Share()
}

// addSteps writes a row for each step. Without a second reading of the samples, no kernel has a verdict.
func (b *builder) addSteps(ctx context.Context, e *Events, whole *capture.Summary) error {
	measured, err := e.Measure(ctx)
	if e.restorer != nil {
		measured = e.restorer.Ledger(whole).Result()
	}
	var judging steps.Judging
	if measured != nil {
		judging = steps.Judge(e.header, measured)
	} else if err == nil {
		// The steps are found when events are first read.
		err = e.Ranges(ctx, func(*events.RangeRow) error { return nil })
	}
	if err != nil {
		return err
	}
	return e.finder.Log().Rows(judging, func(s *steps.Row) error {
		b.int32(s.GPU)
		b.int64(s.BeginNs)
		b.text(s.Name)
		b.int64(s.Number)
		b.int64(s.Steps)
		b.addTimes(s.BeginNs, s.EndNs)
		b.int64(s.BeginNs + e.header.WallOffsetNs)
		b.int64(s.Kernels)
		b.int32(e.header.Rank)
		b.nullable(s.PID != 0).int32(s.PID)
		for _, ns := range s.Budget {
			b.int64(ns)
		}
		b.float64(e.energy(s))
		return b.endRow()
	})
}
