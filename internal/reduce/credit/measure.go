package credit

import (
	"cmp"
	"context"
	"sync"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/audit"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/pass"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// Options says what is measured besides the accounts of kernels, ranges and marks.
type Options struct {
	// Gaps adds the times in which a GPU ran no kernel.
	Gaps bool
	// Previous has, by Device.Index, the dispatch that ended last before those of the table. It is for a table
	// that continues another, so that the gap between the two is counted.
	Previous map[int]capture.Kernel
	// Audit looks for untraced work. The table must have every event of its time, so it cannot continue another.
	Audit bool
	// Audited, if it is not nil, is shown an audit that has found some.
	Audited func(*audit.Audit) error
	// Fold lays the calls of the longest kernels over each other.
	Fold bool
	// Calls, if set, is filled with the counts of each dispatch. It must be new.
	Calls *Calls

	// relay, if it is not nil, gives measure all the samples. It then reads only those that align and fit.
	relay *Relay
}

// measure credits the events of a table with the samples of their recording. It leaves only Finish to be done.
func measure(ctx context.Context, table *events.Table, r pass.Recording, o Options) (*Measurement, error) {
	layout, err := ledger.NewLayout(table.Header)
	if err != nil {
		return nil, err
	}
	m, err := Start(ctx, table, layout, o)
	if err != nil {
		return nil, err
	}
	if err = m.alignAndFit(ctx, r); err == nil && o.relay != nil {
		err = m.receive(ctx, o.relay)
	} else if err == nil {
		err = capture.UnlessDamage(m.read(ctx, r))
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// read prepares and commits all the samples.
func (m *Measurement) read(ctx context.Context, r pass.Recording) error {
	type prepared struct {
		piece bins.Piece
		share Share
	}
	pieces := bins.NewPreparer(r.Header, m.table.Options.Window)
	return pass.Run(ctx, r, pass.Work[prepared]{
		Wants: m.Wants,
		Prepare: func(b *capture.Batch, p *prepared) {
			pieces.Prepare(&p.piece, b)
			m.Prepare(&p.share, b, &p.piece)
		},
		Commit: func(_ *capture.Batch, p *prepared) error { return m.Commit(&p.share) },
	})
}

// Measurement credits events in steps: Start, FindOffsets, Fit, Prepare and Commit for every batch, and Finish.
// It must be closed, and its table must stay open until Finish has returned.
type Measurement struct {
	// audit is nil unless it was asked for.
	audit       *audit.Audit
	finishAudit func() ([]capture.Note, error)

	table  *events.Table
	layout *ledger.Layout
	window capture.Bounds
	plan   *plan
	// gpus is in the order of the header.
	gpus  []*gpu
	notes []string

	// workspaces is for Prepare. A pool tends to give a core the same one again, which is still in its cache.
	workspaces sync.Pool
	// share and workspace are for AddSums and AddHistory.
	share     Share
	workspace workspace
}

// Start counts the events of a table, and prepares for the samples.
func Start(ctx context.Context, table *events.Table, layout *ledger.Layout, o Options) (*Measurement, error) {
	m := &Measurement{table: table, layout: layout, window: table.Options.Window.Bounds(table.Header)}
	m.workspaces.New = func() any { return &workspace{} }
	for _, g := range layout.GPUs {
		own := &gpu{GPU: g, intervalNs: events.IntervalNs(table.Header, g.Device.Index)}
		own.segments.Seekable, own.segments.Shared = true, true
		m.gpus = append(m.gpus, own)
	}
	var observers []func(*events.Dispatch)
	m.plan = newPlan(table, m.gpus)
	if o.Gaps {
		m.plan.gaps = newGapFinder(table, o.Previous)
		observers = append(observers, m.plan.gaps.add)
	}
	if o.Calls != nil {
		observers = append(observers, o.Calls.start(table, m.gpus))
	}
	if err := m.plan.run(ctx, observers); err != nil {
		m.Close()
		return nil, err
	}
	for _, g := range m.gpus {
		g.start(m.plan.fitKernels(g), m.plan.labels.count())
	}
	if o.Audit {
		if err := m.startAudit(ctx, o.Audited); err != nil {
			m.Close()
			return nil, err
		}
	}
	if o.Fold {
		startFolds(m.plan.accounts, m.gpus)
	}
	for _, g := range m.gpus {
		for _, meter := range g.meters {
			meter.pieces.seal()
		}
	}
	return m, nil
}

func (m *Measurement) gpuOf(stream int) *gpu { return m.gpus[m.layout.Streams[stream].Device] }

// streamOf returns the sums of a stream, whose GPU must have run kernels.
func (m *Measurement) streamOf(stream int) *streamSums {
	return m.gpuOf(stream).streams[m.layout.Streams[stream].Slot]
}

// Wants reports whether the samples of a stream can be credited to anything.
func (m *Measurement) Wants(stream int) bool {
	return m.gpuOf(stream).ran && !m.gpuOf(stream).misaligned
}

// Prepare sets a share from the samples of a batch that lie in the table's window. It is nearly all the work of
// crediting them, and any number of goroutines may call it at once. If the caller has made a bins.Piece of the batch,
// giving it saves summing the samples again. piece may be nil.
func (m *Measurement) Prepare(s *Share, b *capture.Batch, piece *bins.Piece) {
	w := m.workspaces.Get().(*workspace)
	defer m.workspaces.Put(w)
	if s.gpu = nil; m.Wants(b.Stream) && load(&w.sums, m.layout, m.window, b, piece, &w.slice) {
		w.prepare(s, m.gpuOf(b.Stream), m.layout.Streams[b.Stream].Slot, b.XCC, &w.sums)
	}
}

// Commit credits a share. Those of an XCC must come in time order. It may be called for several GPUs at once.
func (m *Measurement) Commit(s *Share) error {
	if s.gpu == nil {
		return nil
	}
	s.gpu.add(s)
	return s.gpu.pieces.stored.Err()
}

// AddSums is Prepare and Commit for samples that are already prefix sums. They must lie in the window, and be of a
// stream that the measurement Wants.
func (m *Measurement) AddSums(stream, xcc int, samples *prefix.Sums) error {
	m.workspace.prepare(&m.share, m.gpuOf(stream), m.layout.Streams[stream].Slot, xcc, samples)
	return m.Commit(&m.share)
}

// AddHistory credits coarse samples from before those that will be committed. They go only to the kernels that
// are long enough for their rows, and are not fitted.
func (m *Measurement) AddHistory(stream int, samples *prefix.Sums) {
	if m.Wants(stream) {
		m.workspace.addHistory(m.gpuOf(stream), m.layout.Streams[stream].Slot, samples)
	}
}

// Finish returns the ledger. It may be called once.
func (m *Measurement) Finish() (*ledger.Ledger, error) {
	var err error
	for _, g := range m.gpus {
		for _, meter := range g.meters {
			meter.finish()
		}
		for _, s := range g.streams {
			s.finish(m.plan)
		}
		err = cmp.Or(err, g.err())
	}
	var findings []capture.Note
	if m.audit != nil && err == nil {
		findings, err = m.finishAudit()
	}
	t := m.table
	l := m.plan.ledger(m.layout)
	l.Quality = t.Quality
	l.AddFindings(append(m.misalignments(), findings...)...)
	l.AddNotes(m.notes...)
	l.Selection = ledger.Selection{
		Filter: t.Options.Filter, Range: t.Options.Range, RangeFound: t.RangeFound, Gaps: m.plan.gaps != nil,
	}
	return l, cmp.Or(err, t.Err())
}

// Close frees the temporary files.
func (m *Measurement) Close() {
	m.audit.Close()
	for _, g := range m.gpus {
		g.close()
	}
}
