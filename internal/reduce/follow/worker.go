package follow

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

const (
	// recordRate is the bytes a second that records may take. After a large one, the next covers more epochs.
	recordRate = 32_000
	// alignEvery is how many epochs reuse a GPU's clock offset before it is found again.
	alignEvery = 16
	// Ranges that have ended are remembered, within these limits, because a kernel that one launched may run
	// much later.
	rememberNs, maxRemembered = int64(time.Minute), 1 << 18
)

// worker measures one epoch after another, and keeps what each needs of those before.
type worker struct {
	layout *ledger.Layout
	packer prefix.Packer
	sums   prefix.Sums

	// histories is keyed by stream and XCC.
	histories   map[[2]int]*history
	endedRanges []capture.Marker
	// lastKernels has, by Device.Index, the dispatch that ended last.
	lastKernels map[int]capture.Kernel
	// clocks is in the order of the header's devices.
	clocks []clock
	// offsetNoted says that a clock offset has been reported. The user is told only once.
	offsetNoted bool

	// encodes says that records are wanted.
	encodes bool
	// pending is the sum of the epochs since the last records, or nil if those had no events. It begins at
	// pendingFromNs, and is encoded once an epoch ends after dueNs.
	pending              *ledger.Ledger
	pendingFromNs, dueNs int64
}

// clock is one GPU's offset, and the number of epochs until it is found again.
type clock struct {
	offset     fit.Clock
	epochsLeft int
}

func newWorker(layout *ledger.Layout, encodes bool) *worker {
	return &worker{
		layout: layout, histories: map[[2]int]*history{}, lastKernels: map[int]capture.Kernel{},
		clocks: make([]clock, len(layout.GPUs)), encodes: encodes,
	}
}

func (w *worker) process(e *epoch) (done outcome) {
	l, err := w.measure(context.Background(), e)
	if err != nil {
		return outcome{err: err}
	}
	w.remember(e)
	if !l.Empty() {
		done.ledger = l
	}
	if w.encodes {
		done.records, done.err = w.encode(done.ledger, e)
	}
	return done
}

// measure runs the stages on one epoch.
func (w *worker) measure(ctx context.Context, e *epoch) (*ledger.Ledger, error) {
	builder := events.NewBuilder(w.layout.Header, events.Options{Pauses: e.pauses})
	defer builder.Close()
	if err := builder.Add(&e.events); err != nil {
		return nil, err
	}
	builder.AddOpen(w.stillLaunching(e))
	builder.AddOpen(e.events.Open)
	table, err := builder.Build(ctx)
	if err != nil {
		return nil, err
	}
	m, err := credit.Start(ctx, table, w.layout, credit.Options{Gaps: true, Previous: w.lastKernels})
	if err != nil {
		return nil, err
	}
	defer m.Close()
	if err := w.align(ctx, m, e); err != nil {
		return nil, err
	}
	if err := m.Fit(ctx, w.samples(e)); err != nil {
		return nil, err
	}
	for stream, s := range w.layout.Streams {
		for xcc := range s.XCCs {
			if h := w.histories[[2]int{stream, xcc}]; h != nil {
				m.AddHistory(stream, &h.Sums)
			}
		}
	}
	for _, h := range e.held {
		if err := w.addHeld(m, h, e.toNs); err != nil {
			return nil, err
		}
	}
	return m.Finish()
}

// align finds a GPU's offset in the first epoch in which it has frequent short kernels, and then now and again.
func (w *worker) align(ctx context.Context, m *credit.Measurement, e *epoch) error {
	offsets, err := m.FindOffsets(ctx, w.samples(e), func(device int) bool {
		c := &w.clocks[device]
		if c.epochsLeft--; c.epochsLeft >= 0 {
			return false
		}
		c.epochsLeft = alignEvery
		return true
	})
	noted := w.offsetNoted
	for _, o := range offsets {
		w.clocks[o.Device].offset = o.Clock
		if !noted && m.NoteOffset(o) {
			w.offsetNoted = true
		}
	}
	for device, c := range w.clocks {
		m.SetOffset(credit.Offset{Device: device, Clock: c.offset})
	}
	return err
}

// samples presents the held batches of an epoch.
func (w *worker) samples(e *epoch) credit.Samples {
	return func(_ context.Context, wanted func(int, int, int64) bool, yield func(int, int, *prefix.Sums) error) error {
		for _, h := range e.held {
			if !wanted(h.stream, h.xcc, h.endNs) || !w.unpack(h) {
				continue
			}
			if err := yield(h.stream, h.xcc, &w.sums); err != nil {
				return err
			}
		}
		return nil
	}
}

// unpack sets sums from a batch, and reports whether its counters were running.
func (w *worker) unpack(h *heldBatch) bool {
	layout := w.layout.Streams[h.stream].StreamLayout
	w.packer.Unpack(&w.sums, h.data, layout.Width())
	return w.sums.Counting(layout)
}

// addHeld credits a batch to an epoch that ends at toNs, and adds it to the history if it expires.
func (w *worker) addHeld(m *credit.Measurement, h *heldBatch, toNs int64) error {
	needed := m.Wants(h.stream) && h.beginNs < toNs+overlapNs
	if !needed && !h.expires || !w.unpack(h) {
		return nil
	}
	if key := [2]int{h.stream, h.xcc}; h.expires {
		if w.histories[key] == nil {
			w.histories[key] = &history{}
		}
		w.histories[key].extend(&w.sums)
	}
	if !needed {
		return nil
	}
	return m.AddSums(h.stream, h.xcc, &w.sums)
}

// stillLaunching returns the ranges of earlier epochs that may have launched kernels of this one.
func (w *worker) stillLaunching(e *epoch) (ranges []capture.Marker) {
	first := int64(math.MaxInt64)
	for i := range e.events.Kernels {
		k := &e.events.Kernels[i]
		first = min(first, k.BeginNs)
		if k.LaunchNs != 0 {
			first = min(first, k.LaunchNs)
		}
	}
	for _, m := range w.endedRanges {
		if m.EndNs > first {
			ranges = append(ranges, m)
		}
	}
	return ranges
}

// remember keeps the events of an epoch that later ones need.
func (w *worker) remember(e *epoch) {
	for i := range e.events.Kernels {
		if k := &e.events.Kernels[i]; k.EndNs > w.lastKernels[k.GPU].EndNs {
			w.lastKernels[k.GPU] = *k
		}
	}
	w.endedRanges = slices.DeleteFunc(append(w.endedRanges, e.events.Markers...), func(m capture.Marker) bool {
		return m.Kind == capture.Mark || m.EndNs < e.toNs-rememberNs
	})
	w.endedRanges = slices.Delete(w.endedRanges, 0, max(len(w.endedRanges)-maxRemembered, 0))
}

// encode adds the ledger of an epoch, which may be nil, to those that are pending. It returns their records
// when it is time for some.
func (w *worker) encode(l *ledger.Ledger, e *epoch) ([]*capture.Results, error) {
	if l != nil {
		if w.pending == nil {
			w.pending, w.pendingFromNs = &ledger.Ledger{}, e.fromNs
		}
		w.pending.Add(l)
	}
	if w.pending == nil || !e.last && w.pendingFromNs <= e.toNs && e.toNs < w.dueNs {
		return nil, nil
	}
	records, err := w.pending.Records(w.pendingFromNs, e.toNs)
	w.pending, w.dueNs = nil, e.toNs+sizeOf(records)*(1e9/recordRate)
	return records, err
}
