package capture

// maxExtents bounds the memory of a Route.
const maxExtents = 1 << 16

// Route remembers where the records lie that a pass over some stretch of samples needs, so that all passes but the
// first cost no more than that stretch. It leaves out other samples, and clock pairs, notes and events.
type Route struct {
	// Bounds must be set before the first pass.
	Bounds Bounds

	learned bool
	extents []extent
}

// extent is the offsets of consecutive records.
type extent struct{ from, to int64 }

// routed is a source that can learn and follow a Route.
type routed interface{ reader() *Reader }

func (r *Reader) reader() *Reader { return r }

// Learn has a source that is about to be read to its end fill in the route. Only a single capture file does.
func (route *Route) Learn(src Source) {
	if s, ok := src.(routed); ok && s.reader().Defer() {
		s.reader().learning, route.learned = route, true
	}
}

// Follow has a new source of the same records give only those on the route, if that was learned.
func (route *Route) Follow(src Source) {
	if s, ok := src.(routed); ok && route.learned {
		s.reader().following, s.reader().ahead = true, route.extents
	}
}

// add takes each record with its offsets.
func (route *Route) add(h *Header, record Record, at extent) {
	switch r := record.(type) {
	case *Trace, *Clock, *Note, *Results:
		return
	case *Samples:
		if line := h.Timeline(r); !route.Bounds.Touches(line.Ns(r.StartTicks), line.Ns(r.LastTicks())) {
			return
		}
	}
	if last := len(route.extents) - 1; last >= 0 && (route.extents[last].to == at.from || last+1 == maxExtents) {
		route.extents[last].to = at.to
	} else {
		route.extents = append(route.extents, at)
	}
}
