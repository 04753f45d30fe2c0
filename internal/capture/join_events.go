package capture

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
)

// joinedEvents gives out each event of a joined recording once. The parts hold the same Trace records,
// except that a snapshot ends with one of the ranges that were open, as if they had ended then.
type joinedEvents struct {
	seed maphash.Seed
	// earlier holds the hashes of the earlier parts' Trace records.
	earlier map[uint64]bool
	// own holds the hashes of this part's Trace records.
	own []uint64
	// last holds the markers of this part's latest record. They are held back in case it is the part's last.
	last []Marker
	// open holds the markers of the earlier parts' last records, until a later part has them too.
	open map[Marker]Marker // by withoutEnd

	encoder traceEncoder
	encoded []byte
}

func newJoinedEvents() *joinedEvents {
	return &joinedEvents{seed: maphash.MakeSeed(), earlier: map[uint64]bool{}, open: map[Marker]Marker{}}
}

// withoutEnd returns the key by which a range is recognised, whether or not it has ended.
func withoutEnd(m Marker) Marker {
	m.EndNs = 0
	return m
}

// take returns what can be given out now, which lasts as long as t.
func (e *joinedEvents) take(t *Trace) *Trace {
	out := &Trace{Markers: e.last}
	e.last = nil
	e.encoded = e.encoder.appendTrace(e.encoded[:0], *t)
	hash := maphash.Bytes(e.seed, e.encoded)
	if e.earlier[hash] {
		return out
	}
	e.own = append(e.own, hash)
	out.Kernels, out.Dropped = t.Kernels, t.Dropped
	e.last = slices.Clone(t.Markers)
	for _, m := range e.last {
		delete(e.open, withoutEnd(m))
	}
	return out
}

func (e *joinedEvents) endPart() {
	for _, hash := range e.own {
		e.earlier[hash] = true
	}
	for _, m := range e.last {
		e.open[withoutEnd(m)] = m
	}
	e.own, e.last = nil, nil
}

// rest returns the markers that no later part had.
func (e *joinedEvents) rest() *Trace {
	return &Trace{Markers: slices.SortedFunc(maps.Values(e.open), func(a, b Marker) int {
		return cmp.Or(cmp.Compare(a.BeginNs, b.BeginNs), cmp.Compare(a.TID, b.TID), cmp.Compare(a.Name, b.Name))
	})}
}
