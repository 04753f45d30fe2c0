package queue

import (
	"math"

	"github.com/rocspm/rocspm/internal/capture"
)

// events is one capture.Trace or several, while they wait.
type events struct {
	// packed has the kernels and markers, and count is their number.
	packed []byte
	count  int64
	// during encloses the kernels, and the ends of the markers.
	during capture.Bounds
	// rest has the other fields.
	rest capture.Trace
}

func (q *Queue) pack(t *capture.Trace) *events {
	e := &events{
		count: int64(len(t.Kernels) + len(t.Markers)), during: capture.Bounds{FromNs: math.MaxInt64},
		rest: capture.Trace{Dropped: t.Dropped, Open: t.Open, Omitted: t.Omitted},
	}
	if e.count == 0 {
		e.during = capture.Bounds{}
		return e
	}
	for i := range t.Kernels {
		e.during.Include(t.Kernels[i].BeginNs, t.Kernels[i].EndNs)
	}
	for i := range t.Markers {
		e.during.Include(t.Markers[i].EndNs, t.Markers[i].EndNs)
	}
	packer := q.packers.Get().(*capture.TracePacker)
	defer q.packers.Put(packer)
	e.packed = packer.Pack(t)
	return e
}

// size returns about the bytes that the events take.
func (e *events) size() int { return len(e.packed) + smallSize*len(e.rest.Open) }

// drop gives the events up. It keeps their number and their time, so that their absence is not taken for idleness.
func (e *events) drop() {
	*e = events{rest: capture.Trace{Dropped: e.rest.Dropped + e.count, Omitted: union(e.rest.Omitted, e.during)}}
}

// join adds later events. Coming early does them no harm.
func (e *events) join(later *events) {
	e.packed = append(e.packed, later.packed...)
	e.rest.Dropped += later.rest.Dropped
	e.rest.Omitted = union(e.rest.Omitted, later.rest.Omitted)
	if later.rest.Open != nil {
		e.rest.Open = later.rest.Open
	}
}

// union returns the bounds that enclose two, either of which may be zero for none.
func union(a, b capture.Bounds) capture.Bounds {
	if a == (capture.Bounds{}) {
		return b
	} else if b != (capture.Bounds{}) {
		a.Include(b.FromNs, b.ToNs)
	}
	return a
}

// writeEvents gives the consumer the events a record at a time. The first record also has the fields that were not
// packed, so there is one even if nothing was packed.
func (d *drain) writeEvents(e *events) {
	if len(e.packed) == 0 {
		d.to.Write(new(e.rest))
	}
	t := e.rest
	for packed := e.packed; len(packed) > 0; t = (capture.Trace{}) {
		var lent *capture.Trace
		lent, packed = d.packer.Unpack(packed)
		t.Kernels, t.Markers = lent.Kernels, lent.Markers
		d.to.Write(new(t))
	}
}
