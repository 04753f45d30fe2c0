package capture

import (
	"cmp"
	"errors"
	"io"
	"reflect"
	"slices"

	"github.com/rocspm/rocspm/internal/base/secret"
)

// SameRecording reports whether two captures hold records of one recording: they are copies, whole,
// cut or reduced, or snapshots of one flight recording, which differ only in where they start.
func SameRecording(a, b *Header) bool {
	moved := *b
	// A copy may have been made by another release, or with more metrics.
	moved.Version, moved.Metrics, moved.PodName = a.Version, a.Metrics, a.PodName
	moved.Resolution, moved.Streams = a.Resolution, slices.Clone(b.Streams)
	for i := range min(len(a.Streams), len(b.Streams)) {
		moved.Streams[i].Timed = a.Streams[i].Timed
	}
	if a.Flight {
		moved.StartNs = a.StartNs
	}
	moved.Devices = slices.Clone(b.Devices)
	for i := range min(len(a.Devices), len(b.Devices)) {
		moved.Devices[i].Board = a.Devices[i].Board // which an earlier release leaves out
	}
	moved.CommandLine, moved.Application = a.CommandLine, a.Application
	return reflect.DeepEqual(a, &moved) &&
		secret.SameCommand(a.CommandLine, b.CommandLine) && secret.SameCommand(a.Application, b.Application)
}

// Join returns the recording of which some captures, one or more, each hold a stretch of samples. What several of
// them hold comes once, and the time that none holds is a pause. Closing it closes them.
// If a capture is damaged the next goes on, and the error takes the place of io.EOF.
func Join(parts ...Source) Source {
	if len(parts) == 1 {
		return parts[0]
	}
	j := &joined{parts: slices.Clone(parts), lanes: map[[2]int][]tickStretch{}, clocks: map[int]int64{}}
	slices.SortStableFunc(j.parts, func(a, b Source) int {
		_, sizeA := Progress(a)
		_, sizeB := Progress(b)
		return cmp.Or(cmp.Compare(a.Header().StartNs, b.Header().StartNs), cmp.Compare(sizeA, sizeB))
	})
	j.events, j.readings = newJoinedEvents(), map[int]int64{}
	j.spans = make([]joinedSpan, len(j.Header().Streams))
	return j
}

// joined reads its parts one after another. Each is a run of the same records, with spans at either end
// that were made up to frame it.
type joined struct {
	parts []Source
	// part is the position of the part that is being read.
	part int
	// ready holds the records that Next returns before it reads more.
	ready []Record

	// lanes holds, for each stream and XCC, the ticks of the samples that have been returned.
	lanes map[[2]int][]tickStretch
	// spans holds the state of each stream.
	spans []joinedSpan
	// clocks holds the time of each GPU's latest clock pair.
	clocks map[int]int64
	// readings holds the end of each GPU's latest reading.
	readings map[int]int64
	events   *joinedEvents
	// end is the End of the part that reaches furthest in time.
	end *End
	// behind says that an earlier part has samples later than those read so far from this one.
	behind bool
	damage error
}

// tickStretch is the ticks of one XCC that one part has given out.
type tickStretch struct {
	part        int
	after, last uint64
}

// joinedSpan is the state of one stream.
type joinedSpan struct {
	open bool
	// ns is the time of the last Span that was returned.
	ns int64
	// reach is the time at which the stream's latest sample ended.
	reach int64
	// held is the end of a span that has not been returned yet. If a later part continues the span, that end
	// only marked where a file stopped.
	held *Span
	// heldFrom is the part in which held was read.
	heldFrom int
}

func (j *joined) Header() *Header { return j.parts[0].Header() }

// Defer implements the function Defer for all the parts.
func (j *joined) Defer() bool {
	all := true
	for _, part := range j.parts {
		all = Defer(part) && all
	}
	return all
}

// SkipEvents implements the function SkipEvents for all the parts.
func (j *joined) SkipEvents() {
	for _, part := range j.parts {
		SkipEvents(part)
	}
}

// Progress implements the function Progress for all the parts.
func (j *joined) Progress() (done, total int64) {
	for _, part := range j.parts {
		partDone, partTotal := Progress(part)
		done += partDone
		total += partTotal
	}
	return done, total
}

func (j *joined) Close() (err error) {
	for _, part := range j.parts {
		err = errors.Join(err, part.Close())
	}
	return err
}

func (j *joined) Next() (Record, error) {
	for len(j.ready) == 0 {
		if j.part == len(j.parts) {
			return nil, cmp.Or(j.damage, io.EOF)
		}
		record, err := j.parts[j.part].Next()
		switch {
		case err == nil:
			j.take(record)
		case isEOF(err):
			j.endPart()
		case errors.Is(err, ErrDamaged):
			j.damage = cmp.Or(j.damage, err)
			j.endPart()
		default:
			return nil, err
		}
	}
	next := j.ready[0]
	j.ready = slices.Delete(j.ready, 0, 1)
	return next, nil
}

func (j *joined) give(record Record) { j.ready = append(j.ready, record) }

func (j *joined) take(record Record) {
	switch r := record.(type) {
	case *Samples:
		j.takeSamples(r)
	case *Span:
		j.takeSpan(r)
	case *Clock:
		if latest, seen := j.clocks[r.GPU]; !seen || r.Ns > latest {
			j.clocks[r.GPU] = r.Ns
			j.give(r)
		}
	case *Reading:
		if latest, seen := j.readings[r.GPU]; !seen || r.EndNs > latest {
			j.readings[r.GPU] = r.EndNs
			j.give(r)
		}
	case *Trace:
		j.give(j.events.take(r))
	case *End:
		if !j.behind && (j.end == nil || r.Ns >= j.end.Ns) {
			j.end = new(*r)
		}
	default:
		j.give(record) // a Summary drops the notes that it has
	}
}

func (j *joined) takeSamples(s *Samples) {
	key, last := [2]int{s.Stream, s.XCC}, s.LastTicks()
	lane := j.lanes[key]
	for _, given := range lane {
		if given.part < j.part && given.after < last && last <= given.last {
			j.behind = last < lane[len(lane)-1].last
			return
		}
	}
	if n := len(lane); n == 0 || lane[n-1].part < j.part {
		lane = append(lane, tickStretch{j.part, s.StartTicks, last})
		j.lanes[key] = lane
	}
	own := &lane[len(lane)-1]
	own.after, own.last = min(own.after, s.StartTicks), max(own.last, last)
	j.behind, j.end = false, nil

	span := &j.spans[s.Stream]
	span.reach = max(span.reach, j.Header().Timeline(s).Ns(last))
	if span.heldFrom < j.part {
		span.held = nil
	}
	j.releaseEnds(j.part)
	j.give(s)
}

func (j *joined) takeSpan(s *Span) {
	span := &j.spans[s.Stream]
	if !s.Begin {
		if span.open && s.Ns >= span.ns && (span.held == nil || s.Ns >= span.held.Ns || span.heldFrom < j.part) {
			span.held, span.heldFrom = new(*s), j.part
		}
		return
	}
	resumed := span.held != nil && span.heldFrom == j.part && s.Ns >= span.held.Ns
	if s.Ns < span.ns || span.open && !resumed && s.Ns <= max(span.reach, span.ns) {
		return
	}
	if span.open && span.held == nil { // the part before was cut
		span.held = &Span{Stream: s.Stream, Ns: max(span.reach, span.ns)}
	}
	span.heldFrom = j.part
	j.releaseEnds(j.part)
	span.open, span.ns = true, s.Ns
	j.give(s)
}

// releaseEnds gives out the ends that were met in a part or after it.
func (j *joined) releaseEnds(part int) {
	for i := range j.spans {
		if span := &j.spans[i]; span.held != nil && span.heldFrom >= part {
			j.give(span.held)
			span.open, span.ns, span.held = false, span.held.Ns, nil
		}
	}
}

func (j *joined) endPart() {
	j.events.endPart()
	j.part++
	j.behind = true
	if j.part < len(j.parts) {
		return
	}
	j.releaseEnds(0)
	j.give(j.events.rest())
	if j.end != nil {
		j.give(j.end)
	}
}
