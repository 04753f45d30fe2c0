package record

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/offheap"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/record/queue"
)

// lagPolicy is what happens when a consumer is slower than the GPUs.
type lagPolicy int

const (
	// waitForIt holds up the GPUs. It is for a consumer that only copies to memory.
	waitForIt lagPolicy = iota
	// sumSamples queues the records, and sums the samples that find no room, so that no count is lost.
	sumSamples
	// skipSamples queues the records, and leaves out the samples that find no room. It also leaves them out
	// for a while whenever a GPU's own buffers fill, to give the recorder's CPU time to those that matter more.
	skipSamples
)

// These are the bytes of whole samples that may wait for a consumer, unless three of a GPU's buffers are more.
const sumBudget, skipBudget = 128 << 20, 32 << 20

// trimPeriod is how long a queue keeps memory that it no longer needs.
const trimPeriod = 5 * time.Second

// backOff is how long a consumer skips samples after a GPU's buffers have filled.
const backOff = 250 * time.Millisecond

// sink is what a consumer does with records. After end, it gets no more.
type sink interface {
	queue.Consumer
	// end takes the last records, which include the capture.End.
	end(last []capture.Record)
}

// consumer is one of those that take every record of a recording.
type consumer struct {
	sink
	whenLagging lagPolicy
	// ration is nil unless the consumer may also do without some kernels.
	ration *ration
	// onOverflow, if it is not nil, is called the first time that samples are summed or skipped. The record that it
	// returns goes to this consumer alone.
	onOverflow func() capture.Record

	// queue is nil for waitForIt.
	queue      *queue.Queue
	overflowed atomic.Bool
	// abandoned is closed when nothing more is to wait for the consumer.
	abandoned chan struct{}
}

// fanOut gives the records of all GPUs, and of the application, to each consumer. Any goroutine may call it,
// once the consumers have been added.
type fanOut struct {
	console   *console
	now       func() int64
	consumers []*consumer
	// ready is closed by open or cancel. Until then, those who bring records wait.
	ready chan struct{}
	// skipUntil is the time until which consumers with skipSamples get none.
	skipUntil atomic.Int64

	mu sync.Mutex
	// accepting is set from open until end. Records that come at any other time are dropped.
	accepting bool
}

func newFanOut(console *console, now func() int64) *fanOut {
	return &fanOut{console: console, now: now, ready: make(chan struct{})}
}

// add appends a consumer of the recording that h describes. bufferSize is that of a GPU's buffers, or 0.
func (f *fanOut) add(c *consumer, h *capture.Header, bufferSize int) error {
	c.abandoned = make(chan struct{})
	if c.whenLagging != waitForIt {
		budget, overflow := sumBudget, queue.Sum
		if c.whenLagging == skipSamples {
			budget, overflow = skipBudget, queue.Skip
		}
		// It is never unmapped, since after a panic or a stall a GPU may still be delivering.
		memory, err := offheap.Map(max(budget, 3*bufferSize), "samples", "--buffer-size")
		if err != nil {
			return err
		}
		c.queue = queue.New(h, memory, overflow)
	}
	f.consumers = append(f.consumers, c)
	return nil
}

// open lets records through, after the notes that have been printed so far.
func (f *fanOut) open(notes []capture.Note) {
	f.accepting = true
	for _, note := range notes {
		f.send(&note)
	}
	for _, c := range f.consumers {
		if c.queue != nil {
			c.queue.Start(c.sink)
		}
	}
	close(f.ready)
}

// cancel takes the place of open for a recording that will not take place, and lets waiting callers go.
func (f *fanOut) cancel() { close(f.ready) }

// write gives records to every consumer. They need last only until it returns.
func (f *fanOut) write(records ...capture.Record) {
	<-f.ready
	f.send(records...)
}

// note prints a note and keeps it in the recording.
func (f *fanOut) note(note capture.Note) {
	f.console.notes(note)
	f.write(&note)
}

func (f *fanOut) send(records ...capture.Record) {
	if !f.sendDirectly(records) {
		return
	}
	for _, c := range f.consumers {
		if c.queue == nil || closed(c.abandoned) {
			continue
		}
		offered := f.offer(c, records)
		overflowed := c.queue.Add(offered) || len(offered) < len(records)
		if overflowed && !c.overflowed.Swap(true) && c.onOverflow != nil {
			c.queue.Add([]capture.Record{c.onOverflow()})
		}
	}
}

// offer returns what a consumer is to have of some records.
func (f *fanOut) offer(c *consumer, records []capture.Record) []capture.Record {
	if c.whenLagging != skipSamples {
		return records
	}
	now, offered := f.now(), slices.Clone(records)
	for i, record := range offered {
		if t, ok := record.(*capture.Trace); ok && c.ration != nil {
			offered[i] = c.ration.apply(*t, now)
		}
	}
	if now < f.skipUntil.Load() {
		return slices.DeleteFunc(offered, isSamples)
	}
	return offered
}

func isSamples(record capture.Record) bool {
	_, is := record.(*capture.Samples)
	return is
}

// sendDirectly serves the consumers that have no queue, and reports whether records are still accepted.
func (f *fanOut) sendDirectly(records []capture.Record) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.consumers {
		if f.accepting && c.queue == nil {
			c.Write(records...)
		}
	}
	return f.accepting
}

// hardPressed is told that a GPU's buffers are filling, because the recorder is short of CPU time.
func (f *fanOut) hardPressed() { f.skipSamplesUntil(f.now() + int64(backOff)) }

// skipSamplesUntil gives the consumers with skipSamples none until a time, or a later one that has been asked for.
func (f *fanOut) skipSamplesUntil(ns int64) { f.skipUntil.Store(max(ns, f.skipUntil.Load())) }

// flush has each consumer publish what has come of the records so far. It waits for none.
func (f *fanOut) flush() {
	for _, c := range f.consumers {
		if c.queue != nil {
			c.queue.Flush()
		}
	}
}

// trim frees the memory that the queues have not needed since its last call.
func (f *fanOut) trim() {
	for _, c := range f.consumers {
		if c.queue != nil {
			c.queue.Trim()
		}
	}
}

// end waits for each consumer in turn to take what is queued for it, and then gives it the records that last
// returns. It reports false if the recording was never open, or has been ended before.
func (f *fanOut) end(last func() []capture.Record) bool {
	f.mu.Lock()
	accepting := f.accepting
	f.accepting = false
	f.mu.Unlock()
	if !accepting {
		return false
	}
	for _, c := range f.consumers {
		done := make(chan struct{})
		go func() {
			defer crash.Guard()
			defer close(done)
			if c.queue != nil {
				c.queue.Finish()
			}
			c.end(last())
		}()
		select {
		case <-done:
		case <-c.abandoned:
		}
	}
	return true
}

// abandon stops waiting for a consumer that has stalled. Only one goroutine may call it.
func (c *consumer) abandon() {
	if !closed(c.abandoned) {
		close(c.abandoned)
		c.queue.Close()
	}
}

// tally is the sink that counts all that has been recorded.
type tally struct {
	// summary may be read once the recording has ended, and samples and lost at any time.
	summary       *capture.Summary
	samples, lost atomic.Int64
}

func (t *tally) Write(records ...capture.Record) {
	t.summary.Add(records...)
	t.samples.Store(t.summary.Samples)
	t.lost.Store(t.summary.LostSamples)
}

func (t *tally) Flush() {}

func (t *tally) end(last []capture.Record) { t.Write(last...) }
