// Package kernels forwards to the packages symbol, events, credit, ledger and follow, for the callers that
// do not import those yet. Nothing should be added to it.
package kernels

import (
	"cmp"
	"context"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/follow"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// These types are documented in their own packages.
type (
	Options   = credit.Request
	KernelRow = credit.KernelRow
	Imported  = events.Imported
	RangeRow  = events.RangeRow
	Lane      = events.Lane
	LaneKind  = events.LaneKind
	Span      = events.Span
	Result    = ledger.Result
	Entry     = ledger.Entry
	Method    = ledger.Method
	Shape     = ledger.Shape
	Fold      = ledger.Fold
	Gap       = ledger.Gap
	Cause     = ledger.Cause
	Mark      = ledger.Mark
	Values    = ledger.Values
	Series    = ledger.Series
	Verdict   = ledger.Verdict
	Diagnosis = ledger.Diagnosis
	Occupancy = ledger.Occupancy
)

// So are these constants.
const (
	MaxOpen           = events.MaxOpen
	KernelLane        = events.KernelLane
	RangeLane         = events.RangeLane
	MarkLane          = events.MarkLane
	ClassCollective   = symbol.ClassCollective
	ClassElementwise  = symbol.ClassElementwise
	ClassReduction    = symbol.ClassReduction
	ClassAttention    = symbol.ClassAttention
	ClassConvolution  = symbol.ClassConvolution
	ClassGEMM         = symbol.ClassGEMM
	ClassCopy         = symbol.ClassCopy
	ClassOther        = symbol.ClassOther
	ByName            = ledger.ByName
	ByGrid            = ledger.ByGrid
	ByClass           = ledger.ByClass
	ByOperator        = ledger.ByOperator
	NoOperator        = ledger.NoOperator
	Shared            = ledger.Shared
	Fitted            = ledger.Fitted
	LateLaunch        = ledger.LateLaunch
	Queued            = ledger.Queued
	Copying           = ledger.Copying
	UnknownCause      = ledger.UnknownCause
	VerdictMatrix     = ledger.VerdictMatrix
	VerdictVector     = ledger.VerdictVector
	VerdictLDS        = ledger.VerdictLDS
	VerdictBandwidth  = ledger.VerdictBandwidth
	VerdictMemoryPath = ledger.VerdictMemoryPath
	VerdictLatency    = ledger.VerdictLatency
	VerdictSmallGrid  = ledger.VerdictSmallGrid
	VerdictMixed      = ledger.VerdictMixed
	VerdictTooShort   = ledger.VerdictTooShort
	LimitSlots        = ledger.LimitSlots
	LimitVGPRs        = ledger.LimitVGPRs
	LimitSGPRs        = ledger.LimitSGPRs
	LimitLDS          = ledger.LimitLDS
)

// So are these functions and lists.
var (
	Demangle   = symbol.Demangle
	ShortName  = symbol.ShortName
	ShortNames = symbol.ShortNames
	ClassOf    = symbol.ClassOf
	JoinSpans  = events.JoinSpans
	Group      = ledger.Group
	Groupings  = ledger.Groupings
	Merge      = ledger.Merge
	Reduce     = credit.Reduce
)

// Events is a credit.Listing whose rows are read without a context.
type Events struct{ *credit.Listing }

// NewEvents is credit.NewListing.
func NewEvents(h *capture.Header, o Options) *Events { return &Events{credit.NewListing(h, o)} }

// Kernels is credit.Listing.Kernels.
func (e *Events) Kernels(yield func(*KernelRow) error) error {
	return e.Listing.Kernels(context.Background(), yield)
}

// Ranges is credit.Listing.Ranges.
func (e *Events) Ranges(yield func(*RangeRow) error) error {
	return e.Listing.Ranges(context.Background(), yield)
}

// Follower is a follow.Follower that reports the error of follow.New from Batch.
type Follower struct {
	*follow.Follower
	err error
}

// NewFollower is follow.New, for records.
func NewFollower(h *capture.Header, yield func(*capture.Results) error) *Follower {
	f, err := follow.New(h, follow.Output{Record: yield})
	if err != nil {
		f, _ = follow.New(&capture.Header{}, follow.Output{}) // A header without metrics cannot fail.
	}
	return &Follower{f, err}
}

// Batch is follow.Follower.Batch.
func (f *Follower) Batch(b *capture.Batch, piece *bins.Piece) error {
	if f.err != nil {
		return f.err
	}
	return f.Follower.Batch(b, piece)
}

// Attributor is a credit.Loaded after ReadEvents. After Collect, Restore and Prepare instead, it has the
// events of a recording that was read once, without samples.
type Attributor struct {
	header  *capture.Header
	options Options
	loaded  *credit.Loaded

	layout   *ledger.Layout
	builder  *events.Builder
	restorer *ledger.Restorer
	err      error

	ledger *ledger.Ledger
	lanes  []Lane
}

// New prepares for a capture with a valid header. The Attributor must be closed.
func New(h *capture.Header, o Options) *Attributor {
	a := &Attributor{header: h, options: o, builder: events.NewBuilder(h, o.Events())}
	if a.layout, a.err = ledger.NewLayout(h); a.err == nil {
		a.restorer = ledger.NewRestorer(a.layout, o.Window, ledger.Selection{Filter: o.Filter, Gaps: o.Gaps})
	}
	return a
}

// ReadEvents is credit.Request.Load.
func (a *Attributor) ReadEvents(ctx context.Context) (_ *capture.Summary, err error) {
	if a.loaded, err = a.options.Load(ctx, a.header); err != nil {
		return nil, err
	}
	a.lanes = a.loaded.Lanes
	return a.loaded.Summary, nil
}

// Add is credit.Measurement.Add, without a piece.
func (a *Attributor) Add(b *capture.Batch) error { return a.loaded.Add(b, nil) }

// Finish is credit.Loaded.Finish.
func (a *Attributor) Finish() (err error) {
	a.ledger, err = a.loaded.Finish()
	return err
}

// Collect is events.Builder.Add.
func (a *Attributor) Collect(t *capture.Trace) error { return a.builder.Add(t) }

// Restore is ledger.Restorer.Add.
func (a *Attributor) Restore(r *capture.Results) error {
	if a.err != nil {
		return a.err
	}
	return a.restorer.Add(r)
}

// Prepare makes the ledger of what Collect or Restore were given.
func (a *Attributor) Prepare(ctx context.Context, whole *capture.Summary) error {
	if _, err := a.builder.Import(ctx, whole); err != nil || a.err != nil {
		return cmp.Or(err, a.err)
	}
	if a.header.Reduced() {
		a.ledger = a.restorer.Ledger(whole)
		return nil
	}
	table, err := a.builder.Build(ctx)
	if err != nil {
		return err
	}
	if a.lanes, err = table.Lanes(ctx, a.options.MaxSpans); err != nil {
		return err
	}
	m, err := credit.Start(ctx, table, a.layout, credit.Options{Gaps: a.options.Gaps})
	if err != nil {
		return err
	}
	defer m.Close()
	a.ledger, err = m.Finish()
	return err
}

// Forget is ledger.Ledger.Forget.
func (a *Attributor) Forget(gpu int) { a.ledger.Forget(gpu) }

// EachKernel visits ledger.Ledger.KernelTimes.
func (a *Attributor) EachKernel(visit func(gpu int, name string, calls, ns int64)) {
	for _, t := range a.ledger.KernelTimes() {
		visit(t.GPU, t.Name, t.Calls, t.DurationNs)
	}
}

// Result is ledger.Ledger.Result, with the lanes.
func (a *Attributor) Result() *Result {
	r := a.ledger.Result()
	r.Lanes = a.lanes
	return r
}

// Close frees the temporary files.
func (a *Attributor) Close() {
	a.builder.Close()
	if a.loaded != nil {
		a.loaded.Close()
	}
}
