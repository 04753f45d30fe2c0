package record

import (
	"slices"
	"sync"

	"github.com/rocspm/rocspm/internal/capture"
)

// The bytes that may wait for the outputs, over all GPUs.
const (
	rawBudget    = 128 << 20 // of whole samples, or three buffers; past it, they are summed
	sumsBudget   = 64 << 20  // of sums and small records; past it, sums are joined
	eventsBudget = 64 << 20  // of kernels and markers; past it, they are dropped
)

const (
	leastGrain, mostGrain = 256, 1 << 28 // samples in a sum
	smallSize             = 256          // about the bytes of an event or a small record
)

// queue is where records wait for the outputs, so that no stall there holds up a GPU. It gives up
// resolution before counts, and makes its callers wait only when its sums can be joined no further.
// Any goroutine may add to it, and one takes from it.
type queue struct {
	header   *capture.Header
	decoders sync.Pool

	mu                 sync.Mutex
	changed            sync.Cond
	entries            []entry
	raw                arena
	sumRoom, eventRoom int  // what is left of their budgets
	grain              int  // the most samples in a sum
	nudged             bool // take is to return, even with nothing
	closed             bool
}

// entry is a record that has its own memory, or a sum.
type entry struct {
	record capture.Record
	sum    *capture.Sum
	memory extent // of raw, that holds the data of this record and some before it
}

// newQueue returns a queue that keeps whole samples in some memory.
func newQueue(h *capture.Header, raw []byte) *queue {
	q := &queue{header: h, raw: arena{memory: raw}, sumRoom: sumsBudget, eventRoom: eventsBudget, grain: leastGrain}
	q.changed.L = &q.mu
	q.decoders.New = func() any { return capture.NewDecoder(h) }
	return q
}

// add keeps a copy of some records, whose samples are in memory. It reports whether it had to sum those.
func (q *queue) add(records []capture.Record) (summed bool) {
	memory, grain := q.reserve(records)
	var entries []entry
	free, last := q.raw.memory[memory.from:memory.to], 0
	for _, record := range records {
		s, sampled := record.(*capture.Samples)
		switch {
		case !sampled:
			entries = append(entries, entry{record: clone(record)})
		case memory == extent{}:
			entries = q.appendSums(entries, s, grain)
			summed = summed || s.Count > 0
		default:
			own := &capture.Samples{}
			own.Set(s)
			own.Data, free = free[:len(s.Data)], free[len(s.Data):]
			copy(own.Data, s.Data)
			last = len(entries)
			entries = append(entries, entry{record: own})
		}
	}
	if memory != (extent{}) {
		entries[last].memory = memory
	}
	q.push(entries)
	return summed
}

// reserve returns memory for the samples among some records and, for want of that, how many to sum at a time.
func (q *queue) reserve(records []capture.Record) (memory extent, grain int) {
	size := 0
	for _, record := range records {
		if s, ok := record.(*capture.Samples); ok {
			size += len(s.Data)
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.raw.take(size), q.grain
}

func (q *queue) appendSums(entries []entry, s *capture.Samples, grain int) []entry {
	d := q.decoders.Get().(*capture.Decoder)
	defer q.decoders.Put(d)
	sums, _ := d.Sums(s, grain) // samples in memory cannot fail
	for _, sum := range sums {
		entries = append(entries, entry{sum: sum})
	}
	return entries
}

func clone(record capture.Record) capture.Record {
	switch r := record.(type) {
	case *capture.Trace:
		own := *r
		own.Kernels, own.Markers = slices.Clone(r.Kernels), slices.Clone(r.Markers)
		return &own
	case *capture.Span:
		own := *r
		own.Missing = slices.Clone(r.Missing)
		return &own
	case *capture.Note:
		return new(*r)
	}
	return record // a clock pair is made anew each time
}

// sizes returns what an entry takes of the budgets for sums and for events.
func (e *entry) sizes() (sums, events int) {
	switch r := e.record.(type) {
	case nil:
		return e.sum.Size(), 0
	case *capture.Trace:
		return smallSize, smallSize * (len(r.Kernels) + len(r.Markers) + len(r.Open))
	}
	return smallSize, 0
}

func (q *queue) push(entries []entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.sumRoom < 0 {
		q.coarsen()
	}
	for q.sumRoom < 0 && !q.closed {
		q.changed.Wait()
	}
	for _, e := range entries {
		if t, ok := e.record.(*capture.Trace); ok && q.eventRoom < 0 {
			e.record = &capture.Trace{Dropped: t.Dropped + int64(len(t.Kernels)+len(t.Markers))}
		}
		sums, events := e.sizes()
		q.sumRoom -= sums
		q.eventRoom -= events
		q.entries = append(q.entries, e)
	}
	q.changed.Broadcast()
}

// coarsen joins sums, into ever longer ones, until a quarter of their room is free.
func (q *queue) coarsen() {
	enough := q.waitingSize() / 4
	for q.join(); q.sumRoom < enough && q.grain < mostGrain; q.join() {
		q.grain *= 2
	}
}

// join makes neighbouring sums as long as the grain allows, and one record of all events.
func (q *queue) join() {
	previous := map[[2]int]*entry{} // by stream and XCC
	var trace *capture.Trace
	for i := range q.entries {
		e := &q.entries[i]
		if t, ok := e.record.(*capture.Trace); ok && trace == nil {
			trace = t
		} else if ok {
			q.joinEvents(trace, e)
		}
		if e.sum == nil {
			continue
		}
		lane := [2]int{e.sum.Stream, e.sum.XCC}
		if p := previous[lane]; p != nil && p.sum.Count+e.sum.Count <= q.grain && e.sum.Join(p.sum) {
			q.sumRoom += p.sum.Size()
			p.sum = nil
		}
		previous[lane] = e
	}
	q.entries = slices.DeleteFunc(q.entries, func(e entry) bool { return e == entry{} })
}

// joinEvents moves the events of an entry to an earlier record. Coming early does them no harm.
func (q *queue) joinEvents(into *capture.Trace, e *entry) {
	t := e.record.(*capture.Trace)
	into.Kernels = append(into.Kernels, t.Kernels...)
	into.Markers = append(into.Markers, t.Markers...)
	into.Dropped += t.Dropped
	if t.Open != nil {
		q.eventRoom += smallSize * len(into.Open)
		into.Open = t.Open
	}
	q.sumRoom += smallSize
	e.record = nil
}

func (q *queue) waitingSize() (size int) {
	for i := range q.entries {
		sums, _ := q.entries[i].sizes()
		size += sums
	}
	return size
}

// take waits for entries, and returns the oldest that can be written together: of samples, those of one
// delivery, or a few sums of one stream. They must be released. more is false at the end.
func (q *queue) take() (entries []entry, nudged, more bool) {
	const mostSums = 64
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.entries) == 0 && !q.nudged && !q.closed {
		q.changed.Wait()
	}
	n := min(1, len(q.entries))
	for n < len(q.entries) && follows(&q.entries[n-1], &q.entries[n]) && (n < mostSums || q.entries[n].sum == nil) {
		n++
	}
	entries = slices.Clone(q.entries[:n])
	clear(q.entries[:n])
	q.entries = q.entries[n:]
	if len(q.entries) == 0 {
		q.grain = leastGrain
	}
	nudged, q.nudged = q.nudged, false
	return entries, nudged, n > 0 || !q.closed
}

func follows(a, b *entry) bool {
	if a.sum != nil {
		return b.sum != nil && a.sum.Stream == b.sum.Stream
	}
	_, sampled := a.record.(*capture.Samples)
	return sampled && a.memory == extent{}
}

// release gives back the room of entries that have been written.
func (q *queue) release(entries []entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range entries {
		sums, events := e.sizes()
		q.sumRoom += sums
		q.eventRoom += events
		if e.memory != (extent{}) {
			q.raw.give(e.memory)
		}
	}
	q.changed.Broadcast()
}

// nudge has take return.
func (q *queue) nudge() { q.set(&q.nudged) }

// close has take end, once nothing waits.
func (q *queue) close() { q.set(&q.closed) }

func (q *queue) set(flag *bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	*flag = true
	q.changed.Broadcast()
}
