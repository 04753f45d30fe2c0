package queue

import (
	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
)

// spreadSize is the most bytes of samples that are made from sums at once.
const spreadSize = 4 << 20

// drain takes entries from a queue to its consumer.
type drain struct {
	*Queue
	to Consumer
	// abandoned counts the samples that were given up, by stream and XCC, until the end of their span.
	abandoned map[[2]int]int64
	// spread is the memory of the samples that are made from sums.
	spread []byte
	packer capture.TracePacker
}

// Start begins to hand the records to a consumer.
func (q *Queue) Start(to Consumer) {
	q.drain = &drain{Queue: q, to: to, abandoned: map[[2]int]int64{}}
	go func() {
		defer crash.Guard()
		defer close(q.done)
		to.Write() // so that files begin, whatever else comes
		q.drain.run()
	}()
}

// Finish closes a queue that has been started, and returns when the consumer has taken all that waited.
func (q *Queue) Finish() {
	q.Close()
	<-q.done
	q.drain.run() // in case a panic ended the goroutine
}

// Hurry gives up the samples that still wait. The consumer is told that they were lost.
func (q *Queue) Hurry() { q.hurried.Store(true) }

func (d *drain) run() {
	for {
		entries, flushDue, more := d.take()
		if !more {
			return
		}
		switch {
		case len(entries) == 0:
		case entries[0].sum != nil:
			d.writeSums(entries)
		case entries[0].events != nil:
			d.writeEvents(entries[0].events)
		default:
			d.writeRecords(entries)
		}
		d.release(entries)
		if flushDue {
			d.to.Flush()
		}
	}
}

func (d *drain) writeRecords(entries []entry) {
	var records []capture.Record
	for _, e := range entries {
		if s, ok := e.record.(*capture.Samples); ok && d.hurried.Load() {
			d.abandoned[[2]int{s.Stream, s.XCC}] += int64(s.Count)
			continue
		}
		if span, ok := e.record.(*capture.Span); ok && !span.Begin && len(d.abandoned) > 0 {
			d.addAbandoned(span)
		}
		records = append(records, e.record)
	}
	d.to.Write(records...)
}

// addAbandoned counts the samples that were given up as lost at the end of their span.
func (d *drain) addAbandoned(span *capture.Span) {
	xccs := d.header.Device(d.header.Streams[span.Stream].GPU).XCCs
	span.Missing = append(span.Missing, make([]int64, xccs-len(span.Missing))...)
	for xcc := range span.Missing {
		lane := [2]int{span.Stream, xcc}
		span.Missing[xcc] += d.abandoned[lane]
		delete(d.abandoned, lane)
	}
}

func (d *drain) writeSums(entries []entry) {
	stream := &d.header.Streams[entries[0].sum.Stream]
	d.spread = simd.Resize(d.spread, spreadSize)
	free := d.spread
	var records []capture.Record
	for _, e := range entries {
		first := 0
		for first < e.sum.Count && !d.hurried.Load() {
			if len(free) < stream.SegmentSize {
				d.to.Write(records...)
				records, free = nil, d.spread
			}
			n := min(e.sum.Count-first, len(free)/stream.SegmentSize)
			records = append(records, e.sum.Spread(stream, first, free[:n*stream.SegmentSize]))
			free = free[n*stream.SegmentSize:]
			first += n
		}
		if first < e.sum.Count {
			d.abandoned[[2]int{e.sum.Stream, e.sum.XCC}] += int64(e.sum.Count - first)
		}
	}
	d.to.Write(records...)
}
