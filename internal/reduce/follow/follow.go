// Package follow measures kernels and ranges while a recording runs, with no file and in bounded memory.
//
// Samples can be credited to a kernel only once the kernel is known, and a trace reports it some time after
// it has ended. A Follower therefore holds the latest samples, packed, and cuts time into epochs of about a
// second. When the events of an epoch should all have come, a worker on another goroutine runs the usual stages
// on it: it builds an events.Table, credits the held samples, and gets a ledger. The ledgers of the epochs add up
// to that of the recording.
//
// The result falls short of a report of the full capture in three ways. Each epoch is fitted on its own, so a
// kernel is fitted only if it runs 20 times within one. A kernel that began before its epoch is credited
// from a coarse history of the older samples. A short kernel that is reported too late is counted, but has no samples.
package follow

import (
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

const (
	// An epoch has the kernels that ended within epochNs. It closes lagNs later, when they have all been reported.
	epochNs, lagNs = int64(time.Second), int64(300 * time.Millisecond)
	// overlapNs is how long before its epoch a kernel can begin, and still be credited with single samples.
	overlapNs = int64(20 * time.Millisecond)
	// An epoch closes early if it holds so many bytes of samples, or so many events.
	maxHeldBytes, maxEvents = 128 << 20, 1 << 19
	// After quietTicks calls of Tick without a sample, the recording is taken to be paused, and the epoch closes.
	quietTicks = 5
)

// Output says where a Follower's results go. Either function may be nil. They are called only from the
// Follower's own methods, on the caller's goroutine.
type Output struct {
	// Ledger gets the ledger of each epoch that has events. It may keep the ledger or Add it to another, but
	// must not change it.
	Ledger func(*ledger.Ledger) error
	// Record gets the same figures as the records of a reduced capture. Large ones cover several epochs.
	Record func(*capture.Results) error
}

// Follower takes the records of a live recording, on one goroutine. It must be closed.
type Follower struct {
	layout *ledger.Layout
	output Output
	packer prefix.Packer
	packed []byte

	// next is the epoch that is being collected, and heldBytes is the size of its samples.
	next      epoch
	heldBytes int
	// traced says that a Trace has come. Without one, samples are held only during the first epoch.
	traced bool
	// newestNs is where the last batch ended, and idleTicks counts the calls of Tick since then.
	newestNs  int64
	idleTicks int

	worker *worker
	// spare is the memory of the kernels that the worker has, or had last.
	spare []capture.Kernel
	// working is nil unless the worker has an epoch.
	working chan outcome
	// lastSize is the bytes of the last records.
	lastSize int64
	pauses   events.Pauses
}

// epoch is the events of a stretch of time, and the samples around them.
type epoch struct {
	fromNs, toNs int64
	// events.Open has all the ranges that end later.
	events capture.Trace
	pauses events.Pauses
	held   []*heldBatch
	// last says that a pause or the end of the recording follows.
	last bool
}

// outcome is what the worker made of an epoch. The ledger and the records may each be nil.
type outcome struct {
	ledger  *ledger.Ledger
	records []*capture.Results
	err     error
}

// New returns a Follower for a recording with a valid header, full or reduced. It fails if a metric of the
// header is malformed.
func New(h *capture.Header, output Output) (*Follower, error) {
	layout, err := ledger.NewLayout(h)
	if err != nil {
		return nil, err
	}
	return &Follower{
		layout: layout, output: output, next: epoch{fromNs: h.StartNs}, newestNs: h.StartNs,
		worker: newWorker(layout, output.Record != nil),
	}, nil
}

// Batch takes samples, and the piece that a Binner has made of them. Those of one XCC must come in order.
func (f *Follower) Batch(b *capture.Batch, piece *bins.Piece) error {
	f.newestNs, f.idleTicks = capture.ClampNs(b.Time[b.Rows-1]), 0
	if first := f.next.fromNs == f.layout.Header.StartNs; (f.traced || first) && prefix.Usable(b) {
		f.hold(b, piece)
	}
	if length := f.newestNs - lagNs - f.next.fromNs; max(length, -length) >= epochNs {
		return f.closeEpoch(f.newestNs-lagNs, false)
	}
	return f.makeRoom()
}

// Trace takes events, which should come within lagNs of the samples at their ends.
func (f *Follower) Trace(t *capture.Trace) error {
	e := &f.next.events
	e.Kernels = simd.Append(e.Kernels, t.Kernels...)
	e.Markers = append(e.Markers, t.Markers...)
	e.Dropped += t.Dropped
	f.pauses.Omit(t.Omitted)
	if t.Open != nil {
		e.Open = slices.Clone(t.Open)
	}
	if len(t.Kernels)+len(t.Markers) > 0 && f.idleTicks > quietTicks {
		f.idleTicks = 0 // These ended during a pause, so another epoch must close in it.
	}
	f.traced = true
	return f.makeRoom()
}

// makeRoom closes the epoch early if it holds too much.
func (f *Follower) makeRoom() error {
	switch e := &f.next; {
	case f.heldBytes < maxHeldBytes && len(e.events.Kernels)+len(e.events.Markers) < maxEvents:
		return nil
	case f.newestNs-lagNs-e.fromNs > lagNs:
		return f.closeEpoch(f.newestNs-lagNs, false)
	}
	return f.closeEpoch(math.MaxInt64, false)
}

// Span takes the recording's spans.
func (f *Follower) Span(s *capture.Span) { f.pauses.Add(f.layout.Header, s) }

// Tick outputs the results that are ready. Call it about ten times a second.
func (f *Follower) Tick() error {
	f.idleTicks++
	if f.idleTicks == quietTicks {
		return f.closeEpoch(math.MaxInt64, true)
	}
	if len(f.working) > 0 {
		return f.await()
	}
	return nil
}

// Close outputs the rest.
func (f *Follower) Close() error {
	if err := f.closeEpoch(math.MaxInt64, true); err != nil {
		return err
	}
	return f.await()
}

// Waiting guesses, generously, how many bytes of records Close would output.
func (f *Follower) Waiting() int64 { return 64<<10 + 4*f.lastSize }

// closeEpoch hands the worker the events that have ended by a time, and begins the next epoch with the others.
func (f *Follower) closeEpoch(cutNs int64, last bool) error {
	if err := f.await(); err != nil {
		return err
	}
	e, next := f.next, epoch{fromNs: min(cutNs, f.newestNs)}
	e.toNs, e.last, e.pauses = next.fromNs, last, f.pauses.Latest()
	e.events.Kernels, next.events.Kernels = divide(e.events.Kernels, f.spare, func(k *capture.Kernel) bool {
		return k.EndNs <= cutNs
	})
	f.spare = e.events.Kernels
	e.events.Markers, next.events.Markers = divide(e.events.Markers, nil, func(m *capture.Marker) bool {
		return m.EndNs <= cutNs
	})
	next.events.Open = e.events.Open
	e.events.Open = slices.Concat(e.events.Open, next.events.Markers)
	f.heldBytes = 0
	for _, h := range e.held {
		h.expires = h.endNs <= e.toNs-overlapNs || h.beginNs > e.toNs+epochNs || f.heldBytes > maxHeldBytes/2
		if !h.expires {
			next.held = append(next.held, h)
			f.heldBytes += h.size()
		}
	}
	f.next = next
	if !f.traced {
		return nil
	}
	working := make(chan outcome, 1)
	f.working = working
	go func() {
		defer crash.Guard()
		defer close(working)
		working <- f.worker.process(&e)
	}()
	return nil
}

// divide splits a list in two. The early items reuse its memory, and the late ones that of spare.
func divide[T any](all, spare []T, isEarly func(*T) bool) (early, late []T) {
	early, late = all[:0], slices.Grow(spare[:0], len(all))
	for i := range all {
		if isEarly(&all[i]) {
			early = append(early, all[i])
		} else {
			late = append(late, all[i])
		}
	}
	return early, late
}

// await outputs the results of the worker's epoch, if it has one.
func (f *Follower) await() error {
	if f.working == nil {
		return nil
	}
	done := <-f.working
	f.working = nil
	if done.records != nil {
		f.lastSize = sizeOf(done.records)
	}
	if done.err == nil && done.ledger != nil && f.output.Ledger != nil {
		done.err = f.output.Ledger(done.ledger)
	}
	for i := 0; done.err == nil && i < len(done.records); i++ {
		done.err = f.output.Record(done.records[i])
	}
	return done.err
}

func sizeOf(records []*capture.Results) (size int64) {
	for _, r := range records {
		size += int64(len(r.Data))
	}
	return size
}
