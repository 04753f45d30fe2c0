// Package flight is the flight recorder. It keeps the last seconds of a recording in bounded memory, and gives
// them out on demand, as a snapshot, while the recording goes on.
//
// The records are encoded as a capture would hold them, into a log that forgets its oldest bytes. Marks in the log
// say where a snapshot can begin. A snapshot is the log from its oldest mark, with the records before and after it
// that make it a whole recording.
package flight

import (
	"bytes"
	"cmp"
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
)

// These are sizes of a ring's memory.
const (
	// MinSize is the least that holds more than a few deliveries.
	MinSize = 16 << 20
	// DefaultSize is for each GPU.
	DefaultSize = 320 << 20
)

// Ring is a capture.Sink that forgets what has become too old. Write and Snapshot may run at the same time.
type Ring struct {
	header *capture.Header
	window time.Duration
	now    func() int64
	log    *log

	// mu is held for a whole Write.
	mu     sync.Mutex
	writer *capture.Writer
	// open is the streams that are sampling, and how far the samples of each have come.
	open    map[int]int64
	users   capture.CurrentUsers
	summary *capture.Summary

	snapshotting sync.Mutex
}

// New returns a ring that keeps window of time, or as much of it as fits in size bytes. now reads CLOCK_BOOTTIME.
func New(h *capture.Header, window time.Duration, size int64, now func() int64) (*Ring, error) {
	log, err := newLog(size)
	if err != nil {
		return nil, err
	}
	r := &Ring{header: h, window: window, now: now, log: log, open: map[int]int64{}, summary: capture.NewSummary(h)}
	if r.writer, err = capture.NewWriter(log, h, capture.WriterOptions{}); err == nil {
		err = r.writer.Write() // the header goes before the first mark, and is forgotten
	}
	if err != nil {
		return nil, errors.Join(err, log.close())
	}
	return r, nil
}

// Write keeps records, and forgets those that have become too old.
func (r *Ring) Write(records ...capture.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(records, isSampling) { // so a pause freezes the ring
		now := r.now()
		r.log.mark(mark{ns: now, open: maps.Clone(r.open), users: r.users}, now-int64(r.window))
	}
	r.summary.Add(records...)
	reached := map[int]int64{} // by stream, how far its slowest XCC has come
	for _, record := range records {
		r.users = r.users.With(record)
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
	if r.summary.End != nil { // the end comes alone, and each snapshot gets its own from closing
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

// Size returns about how many bytes a snapshot would take as a capture.
func (r *Ring) Size() int64 {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	return r.log.end - r.log.base
}

// Close frees the ring, once any snapshot has been written.
func (r *Ring) Close() error {
	r.snapshotting.Lock()
	defer r.snapshotting.Unlock()
	return errors.Join(r.writer.Close(), r.log.close())
}

// Snapshot lends what the ring holds to use, as a whole recording. h is a copy of the ring's header, whose start
// is moved to that of the snapshot. The extra records go in at the end of this snapshot alone.
func (r *Ring) Snapshot(h *capture.Header, extra []capture.Record, use func(capture.Source) error) error {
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
		return err
	}
	err = w.Write(before...)
	split := frame.Len()
	if err = errors.Join(err, w.Write(after...), w.Close()); err != nil {
		return err
	}
	whole := io.MultiReader(bytes.NewReader(frame.Bytes()[:split]), tail, bytes.NewReader(frame.Bytes()[split:]))
	source, err := capture.NewReader(whole, "the ring")
	if err != nil {
		return err
	}
	return use(newRangesOnce(source, extra))
}

// rangesOnce is a source that gives each range once. A range that was open when the extra records were made
// may have closed since, and so be in the ring as well.
type rangesOnce struct {
	capture.Source
	// given has a key for each open range, without its end, and says whether the range has been given.
	given map[capture.Marker]bool
}

func newRangesOnce(source capture.Source, extra []capture.Record) rangesOnce {
	o := rangesOnce{source, map[capture.Marker]bool{}}
	for _, record := range extra {
		if trace, ok := record.(*capture.Trace); ok {
			for _, m := range trace.Markers {
				m.EndNs = 0
				o.given[m] = false
			}
		}
	}
	return o
}

func (o rangesOnce) Next() (capture.Record, error) {
	record, err := o.Source.Next()
	if trace, ok := record.(*capture.Trace); ok && len(o.given) > 0 {
		trace.Markers = slices.DeleteFunc(trace.Markers, o.repeats)
	}
	return record, err
}

func (o rangesOnce) repeats(m capture.Marker) bool {
	m.EndNs = 0
	given, open := o.given[m]
	if open {
		o.given[m] = true
	}
	return given
}

// opening returns what a snapshot needs from before its first mark.
func (r *Ring) opening(from mark, h *capture.Header) []capture.Record {
	records := from.users.Records()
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
func (r *Ring) closing() []capture.Record {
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
