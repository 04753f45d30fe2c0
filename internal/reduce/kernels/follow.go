package kernels

import (
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

const (
	// An epoch is the kernels that ended within epochNs. It closes lagNs later, when they have all come.
	epochNs, lagNs = int64(time.Second), int64(300 * time.Millisecond)
	// overlapNs is how long before an epoch its kernels can begin, and still have single samples.
	overlapNs = int64(20 * time.Millisecond)
	// An epoch closes early with so many bytes of samples, or so many events.
	mostHeld, mostEvents = 128 << 20, 1 << 19
	// quietTicks is how many without a sample make a pause, in which nothing is left waiting.
	quietTicks = 5
)

// Follower makes the Results of a recording while it runs, in bounded memory. It holds the samples of an
// epoch, and then has them attributed on a goroutine of its own. It must be closed.
type Follower struct {
	layouts []streamClass
	yield   func(*capture.Results) error
	packer  packer

	next     epoch
	traced   bool  // a Trace has come, so more may
	bytes    int   // of next.held
	newestNs int64 // where the last batch ended
	quiet    int   // ticks since then

	worker   *worker
	working  chan outcome // nil unless the worker has an epoch
	lastSize int64        // of the last Results
}

// epoch is the events of a stretch of time, and the samples around them.
type epoch struct {
	fromNs, toNs int64
	events       capture.Trace // Open has all the ranges that end later
	held         []*held
	last         bool // before a pause or the end
}

type outcome struct {
	records []*capture.Results
	err     error
}

// NewFollower returns a Follower for the header of a reduced capture. It calls yield from its own methods.
func NewFollower(h *capture.Header, yield func(*capture.Results) error) *Follower {
	f := &Follower{yield: yield, worker: newWorker(h), newestNs: h.StartNs}
	f.next.fromNs = h.StartNs
	for i := range h.Streams {
		f.layouts = append(f.layouts, newStreamClass(&h.Streams[i]))
	}
	return f
}

// Batch takes samples, and the piece that a Binner has made of them. Those of one XCC must come in order.
func (f *Follower) Batch(b *capture.Batch, piece *bins.Piece) error {
	f.newestNs, f.quiet = capture.ClampNs(b.Time[b.Rows-1]), 0
	if first := f.next.fromNs == f.worker.header.StartNs; (f.traced || first) && !smoothed(b) {
		h := f.packer.pack(b, piece, &f.layouts[b.Stream])
		f.next.held = append(f.next.held, h)
		f.bytes += h.size()
	}
	if length := f.newestNs - lagNs - f.next.fromNs; max(length, -length) >= epochNs {
		return f.closeEpoch(f.newestNs-lagNs, false)
	}
	return f.makeRoom()
}

// Trace takes events, which should come within lagNs of the samples at their ends.
func (f *Follower) Trace(t *capture.Trace) error {
	e := &f.next.events
	e.Kernels = append(e.Kernels, t.Kernels...)
	e.Markers = append(e.Markers, t.Markers...)
	e.Dropped += t.Dropped
	if t.Open != nil {
		e.Open = slices.Clone(t.Open)
	}
	if len(t.Kernels)+len(t.Markers) > 0 && f.quiet > quietTicks { // they have ended during a pause
		f.quiet = 0
	}
	f.traced = true
	return f.makeRoom()
}

func (f *Follower) makeRoom() error {
	switch e := &f.next; {
	case f.bytes < mostHeld && len(e.events.Kernels)+len(e.events.Markers) < mostEvents:
		return nil
	case f.newestNs-lagNs-e.fromNs > lagNs:
		return f.closeEpoch(f.newestNs-lagNs, false)
	}
	return f.closeEpoch(math.MaxInt64, false)
}

// Tick gives out the results that are ready. Call it about ten times a second.
func (f *Follower) Tick() error {
	f.quiet++
	if f.quiet == quietTicks {
		return f.closeEpoch(math.MaxInt64, true)
	}
	if len(f.working) > 0 {
		return f.await()
	}
	return nil
}

// Close gives out the rest.
func (f *Follower) Close() error {
	if err := f.closeEpoch(math.MaxInt64, true); err != nil {
		return err
	}
	return f.await()
}

// Waiting guesses, generously, how many bytes Close would give out.
func (f *Follower) Waiting() int64 { return 64<<10 + 4*f.lastSize }

// closeEpoch hands the worker what has ended by a time.
func (f *Follower) closeEpoch(cutNs int64, last bool) error {
	if err := f.await(); err != nil {
		return err
	}
	e, next := f.next, epoch{fromNs: min(cutNs, f.newestNs)}
	e.toNs, e.last = next.fromNs, last
	e.events.Kernels, next.events.Kernels = divide(e.events.Kernels, func(k *capture.Kernel) bool {
		return k.EndNs <= cutNs
	})
	e.events.Markers, next.events.Markers = divide(e.events.Markers, func(m *capture.Marker) bool {
		return m.EndNs <= cutNs
	})
	next.events.Open = e.events.Open
	e.events.Open = slices.Concat(e.events.Open, next.events.Markers)
	f.bytes = 0
	for _, h := range e.held {
		h.leaves = h.endNs <= e.toNs-overlapNs || h.beginNs > e.toNs+epochNs || f.bytes > mostHeld/2
		if !h.leaves {
			next.held = append(next.held, h)
			f.bytes += h.size()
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
		records, err := f.worker.take(&e)
		working <- outcome{records, err}
	}()
	return nil
}

// divide keeps the early items in the memory of all.
func divide[T any](all []T, isEarly func(*T) bool) (early, late []T) {
	early, late = all[:0], make([]T, 0, len(all))
	for i := range all {
		if isEarly(&all[i]) {
			early = append(early, all[i])
		} else {
			late = append(late, all[i])
		}
	}
	return early, late
}

// await gives out the results of the worker's epoch, if it has one.
func (f *Follower) await() error {
	if f.working == nil {
		return nil
	}
	done := <-f.working
	f.working = nil
	if done.records != nil {
		f.lastSize = sizeOf(done.records)
	}
	for i := 0; done.err == nil && i < len(done.records); i++ {
		done.err = f.yield(done.records[i])
	}
	return done.err
}

func sizeOf(records []*capture.Results) (size int64) {
	for _, r := range records {
		size += int64(len(r.Data))
	}
	return size
}
