package record

import (
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// spreadSize is the most bytes of samples that are made from sums at once.
const spreadSize = 4 << 20

// outlet takes records from a queue to the files, on a goroutine of its own.
type outlet struct {
	*queue
	write func(...capture.Record)
	flush func()

	done      chan struct{}
	hurried   atomic.Bool      // the samples that still wait are given up
	abandoned map[[2]int]int64 // those, by stream and XCC, until the end of their span
	spread    []byte
}

func newOutlet(q *queue, write func(...capture.Record), flush func()) *outlet {
	return &outlet{queue: q, write: write, flush: flush, done: make(chan struct{}), abandoned: map[[2]int]int64{}}
}

func (o *outlet) start() {
	go func() {
		defer crash.Guard()
		defer close(o.done)
		o.write() // the files begin, whatever else comes
		o.run()
	}()
}

// finish returns when all that waits has been written.
func (o *outlet) finish() {
	o.close()
	<-o.done
	o.run() // in case a panic ended the goroutine
}

func (o *outlet) run() {
	for {
		entries, nudged, more := o.take()
		if !more {
			return
		}
		if len(entries) > 0 && entries[0].sum != nil {
			o.writeSums(entries)
		} else if len(entries) > 0 {
			o.writeRecords(entries)
		}
		o.release(entries)
		if nudged {
			o.flush()
		}
	}
}

func (o *outlet) writeRecords(entries []entry) {
	var records []capture.Record
	for _, e := range entries {
		if s, ok := e.record.(*capture.Samples); ok && o.hurried.Load() {
			o.abandoned[[2]int{s.Stream, s.XCC}] += int64(s.Count)
			continue
		}
		if span, ok := e.record.(*capture.Span); ok && !span.Begin && len(o.abandoned) > 0 {
			o.addAbandoned(span)
		}
		records = append(records, e.record)
	}
	o.write(records...)
}

// addAbandoned counts the samples that were given up as lost at the end of their span.
func (o *outlet) addAbandoned(span *capture.Span) {
	xccs := o.header.Device(o.header.Streams[span.Stream].GPU).XCCs
	span.Missing = append(span.Missing, make([]int64, xccs-len(span.Missing))...)
	for xcc := range span.Missing {
		lane := [2]int{span.Stream, xcc}
		span.Missing[xcc] += o.abandoned[lane]
		delete(o.abandoned, lane)
	}
}

func (o *outlet) writeSums(entries []entry) {
	stream := &o.header.Streams[entries[0].sum.Stream]
	o.spread = simd.Resize(o.spread, spreadSize)
	free := o.spread
	var records []capture.Record
	for _, e := range entries {
		first := 0
		for first < e.sum.Count && !o.hurried.Load() {
			if len(free) < stream.SegmentSize {
				o.write(records...)
				records, free = nil, o.spread
			}
			n := min(e.sum.Count-first, len(free)/stream.SegmentSize)
			records = append(records, e.sum.Spread(stream, first, free[:n*stream.SegmentSize]))
			free = free[n*stream.SegmentSize:]
			first += n
		}
		if first < e.sum.Count {
			o.abandoned[[2]int{e.sum.Stream, e.sum.XCC}] += int64(e.sum.Count - first)
		}
	}
	o.write(records...)
}

// stopwatch tells how long a call has been under way. Any goroutine may read it.
type stopwatch struct{ since atomic.Int64 }

// start is for a deferred call of its result.
func (s *stopwatch) start() (stop func()) {
	s.since.Store(sys.BootNs())
	return func() { s.since.Store(0) }
}

func (s *stopwatch) elapsed() time.Duration {
	if since := s.since.Load(); since != 0 {
		return time.Duration(sys.BootNs() - since)
	}
	return 0
}
