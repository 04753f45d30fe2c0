package record

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// The flight recorder keeps the last seconds of a recording, packed, in
// bounded memory, and writes them out on demand while the recording goes on.

// Sizes of a ring's memory.
const (
	MinRingSize     = 16 << 20
	DefaultRingSize = 320 << 20 // for each GPU
)

// ring is a capture.Sink that forgets. Write and Snapshot may run at the same time.
type ring struct {
	header *capture.Header
	window time.Duration
	now    func() int64
	log    *log

	mu      sync.Mutex // held for a whole Write
	writer  *capture.Writer
	open    map[int]int64 // as in a mark
	summary *capture.Summary

	snapshotting sync.Mutex
}

// newRing returns a ring that keeps window of time, or as much of it as fits in size bytes.
func newRing(h *capture.Header, window time.Duration, size int64) (*ring, error) {
	log, err := newLog(size)
	if err != nil {
		return nil, err
	}
	r := &ring{
		header: h, window: window, now: sys.BootNs, log: log, open: map[int]int64{}, summary: capture.NewSummary(h),
	}
	if r.writer, err = capture.NewWriter(log, h, capture.WriterOptions{}); err == nil {
		err = r.writer.Write() // the header goes before the first mark, and is forgotten
	}
	if err != nil {
		return nil, errors.Join(err, log.close())
	}
	return r, nil
}

// Write keeps records, and forgets those that have become too old.
func (r *ring) Write(records ...capture.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(records, isSampling) { // so a pause freezes the ring
		now := r.now()
		r.log.mark(mark{ns: now, open: maps.Clone(r.open)}, now-int64(r.window))
	}
	r.summary.Add(records...)
	reached := map[int]int64{} // by stream: the least far that any XCC has come
	for _, record := range records {
		switch record := record.(type) {
		case *capture.Samples:
			ns := r.header.Timeline(record).Ns(record.LastTicks())
			reached[record.Stream] = min(ns, cmp.Or(reached[record.Stream], math.MaxInt64))
			r.open[record.Stream] = reached[record.Stream]
		case *capture.Span:
			delete(r.open, record.Stream)
			if record.Begin {
				r.open[record.Stream] = record.Ns
			}
		}
	}
	if r.summary.End != nil { // it comes alone, and closing repeats it
		return nil
	}
	return r.writer.Write(records...)
}

func isSampling(record capture.Record) bool {
	switch record.(type) {
	case *capture.Samples, *capture.Span:
		return true
	}
	return false
}

// size returns about how many bytes a snapshot would take as a capture.
func (r *ring) size() int64 {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	return r.log.end - r.log.base
}

// Close frees the ring, once any snapshot has been written.
func (r *ring) Close() error {
	r.snapshotting.Lock()
	defer r.snapshotting.Unlock()
	return errors.Join(r.writer.Close(), r.log.close())
}

// Snapshot writes what the ring holds to sink, as a whole recording, and does not close it.
// The sink must have been created with h, a copy of the ring's header whose start is then moved.
// The extra records go in at the end of this snapshot alone.
func (r *ring) Snapshot(sink capture.Sink, h *capture.Header, extra ...capture.Record) (*capture.Summary, error) {
	r.snapshotting.Lock()
	defer r.snapshotting.Unlock()
	r.mu.Lock()
	tail := r.log.tail()
	before, after := r.opening(tail.from, h), slices.Concat(extra, r.closing())
	r.mu.Unlock()
	defer tail.close()

	// The records that make the tail a capture are encoded too, so that one reader takes it all.
	var frame bytes.Buffer
	w, err := capture.NewWriter(&frame, h, capture.WriterOptions{Workers: 1})
	if err != nil {
		return nil, err
	}
	err = w.Write(before...)
	split := frame.Len()
	if err = errors.Join(err, w.Write(after...), w.Close()); err != nil {
		return nil, err
	}
	whole := io.MultiReader(bytes.NewReader(frame.Bytes()[:split]), tail, bytes.NewReader(frame.Bytes()[split:]))
	source, err := capture.NewReader(whole, "the ring")
	if err != nil {
		return nil, err
	}
	return capture.Copy(context.Background(), newOnceEach(sink, extra), source, nil)
}

// onceEach leaves out an open range that has closed since it was listed, and so is in the ring as well.
type onceEach struct {
	capture.Sink
	passed map[capture.Marker]bool // for each open range, without its end
}

func newOnceEach(sink capture.Sink, extra []capture.Record) onceEach {
	o := onceEach{sink, map[capture.Marker]bool{}}
	for _, record := range extra {
		if trace, ok := record.(*capture.Trace); ok {
			for _, m := range trace.Markers {
				m.EndNs = 0
				o.passed[m] = false
			}
		}
	}
	return o
}

func (o onceEach) Write(records ...capture.Record) error {
	for _, record := range records {
		if trace, ok := record.(*capture.Trace); ok && len(o.passed) > 0 {
			trace.Markers = slices.DeleteFunc(trace.Markers, o.repeats)
		}
	}
	return o.Sink.Write(records...)
}

func (o onceEach) repeats(m capture.Marker) bool {
	m.EndNs = 0
	passed, open := o.passed[m]
	if open {
		o.passed[m] = true
	}
	return passed
}

// opening returns what a snapshot needs from before its first mark.
func (r *ring) opening(from mark, h *capture.Header) []capture.Record {
	var records []capture.Record
	start := cmp.Or(from.ns, r.now())
	for _, stream := range slices.Sorted(maps.Keys(from.open)) {
		records = append(records, &capture.Span{Stream: stream, Begin: true, Ns: from.open[stream]})
		start = min(start, from.open[stream])
	}
	// A span is written a moment after it began.
	if len(from.open) > 0 {
		h.StartNs = max(r.header.StartNs, start)
	} else {
		h.StartNs = max(r.header.StartNs, start-int64(100*time.Millisecond))
	}
	for _, note := range r.summary.Notes {
		records = append(records, &note)
	}
	if held := time.Duration(r.now() - start); r.log.cut && held < r.window*9/10 {
		records = append(records, &capture.Note{GPU: -1, Code: capture.NoteRingShort, Warning: true, Text: fmt.Sprintf(
			"the ring's %s held only the last %s of %v; "+
				"raise --ring-size, or use a longer --interval or fewer counters",
			text.Bytes(int64(len(r.log.arena))), text.Duration(int64(held)), r.window)})
	}
	return records
}

// closing returns what ends a snapshot.
func (r *ring) closing() []capture.Record {
	if r.summary.End != nil {
		return []capture.Record{r.summary.End}
	}
	var records []capture.Record
	for _, stream := range slices.Sorted(maps.Keys(r.open)) {
		records = append(records, &capture.Span{Stream: stream, Ns: max(r.summary.LastNs, r.open[stream])})
	}
	isFailure := func(n capture.Note) bool { return n.Code == capture.NoteDeviceFailed }
	failed := slices.ContainsFunc(r.summary.Notes, isFailure)
	return append(records, &capture.End{Ns: r.now(), Complete: !failed})
}
