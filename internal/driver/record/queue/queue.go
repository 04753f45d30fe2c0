// Package queue carries records from the GPUs to a consumer that may be slow, so that no GPU waits for it.
//
// A queue copies the records that it is given, and hands them to its consumer on a goroutine of its own. Its memory
// is bounded. While there is room, samples wait whole. When there is none, the queue gives up resolution before it
// gives up counts: it adds up runs of samples, joins those sums into ever longer ones, and later hands each sum over
// as so many equal samples, which are flagged. Only when nothing more can be joined does it make its callers wait.
// A queue for a consumer that can do without some samples skips them instead. Kernels and markers wait packed.
package queue

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rocspm/rocspm/internal/capture"
)

// These are the bytes that may wait in a queue, besides whole samples.
const (
	// sumsBudget is for sums and small records. Past it, sums are joined.
	sumsBudget = 64 << 20
	// eventsBudget is for kernels and markers, which wait packed. Past it, they are dropped and counted.
	eventsBudget = 64 << 20
)

const (
	// shortestSum and longestSum bound the number of samples in a sum.
	shortestSum, longestSum = 256, 1 << 28
	// smallSize is about the bytes that an open range or a small record takes.
	smallSize = 256
)

// Consumer takes the records of a queue. Its methods are called on one goroutine.
type Consumer interface {
	// Write takes records, which last until it returns. It is called once with none, before any others.
	Write(records ...capture.Record)
	// Flush is called soon after Queue.Flush.
	Flush()
}

// Overflow is what a queue does with samples for which it has no room.
type Overflow int

const (
	// Sum keeps their totals exact, and gives up their resolution.
	Sum Overflow = iota
	// Skip leaves them out, as if they had not been sampled.
	Skip
)

// Queue is where records wait for a Consumer. Any goroutine may call it.
type Queue struct {
	header   *capture.Header
	overflow Overflow
	// decoders and packers are for those who add records.
	decoders, packers sync.Pool

	mu      sync.Mutex
	changed sync.Cond
	entries []entry
	// samples is the memory in which whole samples wait.
	samples arena
	// sumRoom and eventRoom are what is left of their budgets.
	sumRoom, eventRoom int
	// sumLength is the most samples in a sum.
	sumLength int
	// pushed and released count the entries that have come, and those that have left in any way.
	pushed, released int64
	// flushDue makes the next take return, even if the queue is empty.
	flushDue bool
	closed   bool

	// hurried is set once the samples that still wait are to be given up.
	hurried atomic.Bool
	drain   *drain
	// done is closed when the consumer's goroutine has ended.
	done chan struct{}
}

// entry is a record that has its own memory, a sum, or events.
type entry struct {
	record capture.Record
	events *events
	sum    *capture.Sum
	// memory is the part of Queue.samples that holds the data of this record, and of some before it.
	memory extent
}

// New returns a queue that keeps whole samples in some memory. It hands over nothing before Start.
func New(h *capture.Header, memory []byte, overflow Overflow) *Queue {
	q := &Queue{
		header: h, overflow: overflow, samples: arena{memory: memory}, done: make(chan struct{}),
		sumRoom: sumsBudget, eventRoom: eventsBudget, sumLength: shortestSum,
	}
	q.changed.L = &q.mu
	q.decoders.New = func() any { return capture.NewDecoder(h) }
	q.packers.New = func() any { return &capture.TracePacker{} }
	return q
}

// Add keeps a copy of some records, whose samples are in memory. It reports whether those found no room,
// and so were summed or skipped.
func (q *Queue) Add(records []capture.Record) (overflowed bool) {
	memory, sumLength := q.reserve(records)
	var entries []entry
	free, last := q.samples.memory[memory.from:memory.to], 0
	for _, record := range records {
		s, sampled := record.(*capture.Samples)
		switch t, traced := record.(*capture.Trace); {
		case traced:
			entries = append(entries, entry{events: q.pack(t)})
		case !sampled:
			entries = append(entries, entry{record: clone(record)})
		case memory == extent{}:
			if q.overflow == Sum {
				entries = q.appendSums(entries, s, sumLength)
			}
			overflowed = overflowed || s.Count > 0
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
	return overflowed
}

// reserve returns memory for the samples among some records and, for want of that, how many to sum at a time.
func (q *Queue) reserve(records []capture.Record) (memory extent, sumLength int) {
	size := 0
	for _, record := range records {
		if s, ok := record.(*capture.Samples); ok {
			size += len(s.Data)
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.samples.take(size), q.sumLength
}

func (q *Queue) appendSums(entries []entry, s *capture.Samples, sumLength int) []entry {
	d := q.decoders.Get().(*capture.Decoder)
	defer q.decoders.Put(d)
	sums, _ := d.Sums(s, sumLength) // samples in memory cannot fail
	for _, sum := range sums {
		entries = append(entries, entry{sum: sum})
	}
	return entries
}

func clone(record capture.Record) capture.Record {
	switch r := record.(type) {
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
	switch {
	case e.sum != nil:
		return e.sum.Size(), 0
	case e.events != nil:
		return smallSize, e.events.size()
	}
	return smallSize, 0
}

func (q *Queue) push(entries []entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.sumRoom < 0 {
		q.coarsen()
	}
	for q.sumRoom < 0 && !q.closed {
		q.changed.Wait()
	}
	for _, e := range entries {
		if e.events != nil && q.eventRoom < 0 {
			e.events.drop()
		}
		sums, events := e.sizes()
		q.sumRoom -= sums
		q.eventRoom -= events
		q.entries = append(q.entries, e)
	}
	q.pushed += int64(len(entries))
	q.changed.Broadcast()
}

// coarsen joins sums, into ever longer ones, until a quarter of their room is free.
func (q *Queue) coarsen() {
	enough := q.waitingSize() / 4
	for q.join(); q.sumRoom < enough && q.sumLength < longestSum; q.join() {
		q.sumLength *= 2
	}
}

// join makes neighbouring sums as long as sumLength allows, and one entry of all events.
func (q *Queue) join() {
	previous := map[[2]int]*entry{} // by stream and XCC
	var first *events
	for i := range q.entries {
		e := &q.entries[i]
		if e.events != nil && first == nil {
			first = e.events
		} else if e.events != nil {
			q.joinEvents(first, e)
		}
		if e.sum == nil {
			continue
		}
		lane := [2]int{e.sum.Stream, e.sum.XCC}
		if p := previous[lane]; p != nil && p.sum.Count+e.sum.Count <= q.sumLength && e.sum.Join(p.sum) {
			q.sumRoom += p.sum.Size()
			p.sum = nil
		}
		previous[lane] = e
	}
	before := len(q.entries)
	q.entries = slices.DeleteFunc(q.entries, func(e entry) bool { return e == entry{} })
	q.released += int64(before - len(q.entries))
}

// joinEvents moves the events of an entry to an earlier one.
func (q *Queue) joinEvents(into *events, e *entry) {
	q.eventRoom += into.size() + e.events.size()
	into.join(e.events)
	q.eventRoom -= into.size()
	q.sumRoom += smallSize
	e.events = nil
}

func (q *Queue) waitingSize() (size int) {
	for i := range q.entries {
		sums, _ := q.entries[i].sizes()
		size += sums
	}
	return size
}

// take waits for entries, and returns the oldest that can be written together: of samples, those of one
// delivery, or a few sums of one stream. They must be released. more is false at the end.
func (q *Queue) take() (entries []entry, flushDue, more bool) {
	const mostSums = 64
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.entries) == 0 && !q.flushDue && !q.closed {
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
		q.sumLength = shortestSum
	}
	flushDue, q.flushDue = q.flushDue, false
	return entries, flushDue, n > 0 || !q.closed
}

// follows reports whether b can be written together with a.
func follows(a, b *entry) bool {
	if a.sum != nil {
		return b.sum != nil && a.sum.Stream == b.sum.Stream
	}
	_, sampled := a.record.(*capture.Samples)
	return sampled && a.memory == extent{} && b.record != nil
}

// release gives back the room of entries that have been written.
func (q *Queue) release(entries []entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range entries {
		sums, events := e.sizes()
		q.sumRoom += sums
		q.eventRoom += events
		if e.memory != (extent{}) {
			q.samples.give(e.memory)
		}
	}
	q.released += int64(len(entries))
	q.changed.Broadcast()
}

// Flush has the consumer's Flush called, without waiting for that.
func (q *Queue) Flush() { q.set(&q.flushDue) }

// Trim gives back the memory that no samples have waited in since its last call.
func (q *Queue) Trim() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.samples.trim()
}

// Sync waits until the consumer has taken about as many records as have been added so far, or the queue is closed.
func (q *Queue) Sync() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for added := q.pushed; q.released < added && !q.closed; {
		q.changed.Wait()
	}
}

// Close says that no more records will come. From then on Add never waits.
func (q *Queue) Close() { q.set(&q.closed) }

func (q *Queue) set(flag *bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	*flag = true
	q.changed.Broadcast()
}
