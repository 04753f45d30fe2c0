package steps

import (
	"slices"
)

// window is the kernels that wait in a lane, while they are cut into steps.
type window struct {
	*Finder
	*lane
	spans []span
}

// piece is the kernels of a window from one position up to another.
type piece struct {
	from, to int
	// template is nil if they are no step.
	template *template
}

// cut divides the whole window into pieces.
func (w *window) cut() (pieces []piece) {
	n, ranges := len(w.kernels), w.stepRanges()
	if ranges == nil && w.chosen == nil {
		return w.search(0, n, 0)
	}
	pieces = []piece{{to: n}}
	for _, s := range ranges {
		pieces[len(pieces)-1].to = s.from
		pieces = append(pieces, piece{s.from, n, nil})
	}
	// What follows a range belongs to its step. After the last range, it does only if it is little.
	if last := len(ranges) - 1; last >= 0 && n-ranges[last].to > (ranges[last].to-ranges[last].from)/4 {
		pieces[last+1].to = ranges[last].to
		pieces = append(pieces, piece{from: ranges[last].to, to: n})
	}
	for i, s := range ranges {
		pieces[i+1].template = w.templateOf(pieces[i+1], s.label, true)
	}
	return slices.DeleteFunc(pieces, func(p piece) bool { return p.from == p.to })
}

// search finds the steps among some kernels, and then other steps in what is left over.
func (w *window) search(from, to, depth int) []piece {
	const maxDepth, fewestKernels = 3, 4
	whole := []piece{{from: from, to: to}}
	if depth > maxDepth || to-from < fewestKernels && (depth > 0 || w.rule == nil) {
		return whole
	}
	s := w.newSequence(w.kernels[from:to])
	var a *anchor
	r := w.rule
	if r != nil {
		a = s.follow(r)
	}
	if a == nil {
		l := s.stepLevel()
		if l == nil {
			return whole
		}
		if r, a = s.newRule(l, w.spans, from); !w.matters(s, a, depth) {
			return whole
		}
	}
	if depth == 0 || to == len(w.kernels) && to-from > len(w.kernels)/8 {
		w.rule = r
	}
	return w.classify(s, a, s.divide(a, r.offset), from, depth)
}

// matters reports whether a repeat is enough of a window to be its steps. Every program repeats something.
func (w *window) matters(s *sequence, a *anchor, depth int) bool {
	const manySteps = 8
	busyNs := func(kernels []kernel) (ns int64) {
		for i := range kernels {
			ns += kernels[i].endNs - kernels[i].beginNs
		}
		return ns
	}
	if depth == 0 && 2*a.covered > len(s.symbols) {
		return true
	}
	ns := busyNs(s.kernels[a.model():][:a.period]) * int64(len(a.at))
	if depth == 0 {
		return len(a.at) >= manySteps && 3*ns > busyNs(w.kernels)
	}
	return (len(a.at) >= manySteps || 2*a.covered > len(s.symbols)) && 20*ns > busyNs(w.kernels)
}

// stretch is a part of a sequence. It is sure if it holds the anchor, and lies between two beginnings of steps or has
// all the kernels of a step.
type stretch struct {
	from, to int
	sure     bool
}

// divide cuts a sequence at each beginning of a step. Where much else lies between two beginnings, and at both ends of
// the sequence, it parts the step from that.
func (s *sequence) divide(a *anchor, offset int) (all []stretch) {
	n, model := len(s.symbols), s.modelOf(a)
	add := func(from, to int, sure bool) {
		if from < to {
			all = append(all, stretch{from, to, sure})
		}
	}
	// part takes a step off one end of a stretch, if there is a whole one.
	part := func(from, to, direction, leastRest int) bool {
		start, limit := from, to
		if direction < 0 {
			start, limit = to-1, from-1
		}
		length, matched := s.match(model, start, limit, direction, len(model))
		if 100*matched < 99*len(model) || to-from-length < leastRest {
			return false
		}
		if direction < 0 {
			add(from, to-length, false)
			add(to-length, to, true)
		} else {
			add(from, from+length, true)
			add(from+length, to, false)
		}
		return true
	}
	from := 0
	for i, at := range a.at {
		to := min(max(int(at)+offset, from), n)
		leastRest := max(len(model)/2, 4)
		switch {
		case i == 0 && (offset <= 0 || !part(from, to, -1, 0)):
			add(from, to, false)
		case i == 0:
		case to-from < len(model)+leastRest || s.isLoop(model, from, to) ||
			!part(from, to, 1, leastRest) && !part(from, to, -1, leastRest):
			add(from, to, to-from <= 8*len(model))
		}
		from = to
	}
	if offset > 0 || s.isLoop(model, from, n) && n-from > len(model) || !part(from, n, 1, 0) {
		add(from, n, false)
	}
	return all
}

// isLoop reports whether a stretch has no kernels but those of a step, so that only a loop within it can differ.
func (s *sequence) isLoop(model []int32, from, to int) bool {
	s.tally(model, 1)
	defer s.untally(model)
	return to-from <= 2*len(model) &&
		!slices.ContainsFunc(s.symbols[from:to], func(symbol int32) bool { return s.counts[symbol] == 0 })
}

// classify gives each stretch of a sequence its template, or searches it again. first is where the sequence begins.
func (w *window) classify(s *sequence, a *anchor, all []stretch, first, depth int) (pieces []piece) {
	templates := make([]*template, len(all))
	assign := func(i int, adding bool) {
		p := piece{from: first + all[i].from, to: first + all[i].to}
		var named *label
		if around := w.spanAround(p.from, p.to); around != nil {
			named = around.label
		}
		templates[i] = w.templateOf(p, named, adding)
	}
	// A typical step comes first, so that no cold one becomes the template.
	if typical := slices.IndexFunc(all, func(t stretch) bool { return t.sure && t.to > a.model() }); typical >= 0 {
		assign(typical, true)
	}
	long := func(t stretch) bool { return t.to-t.from > 4*a.period }
	// A short stretch with the kernels of a step is a part of one, and its layers are no steps.
	resembles := func(t stretch) bool {
		_, shared := s.match(s.modelOf(a), t.from, t.to, 1, t.to)
		return 4*shared >= t.to-t.from
	}
	for i, t := range all {
		between := i > 0 && i < len(all)-1 && !long(t) && 4*(t.to-t.from) >= a.period
		if t.sure || between {
			assign(i, true)
		}
	}
	for i, t := range all {
		if templates[i] == nil {
			assign(i, false)
		}
		if templates[i] == nil && t.to-t.from < len(s.symbols) && (long(t) || !resembles(t)) {
			pieces = append(pieces, w.search(first+t.from, first+t.to, depth+1)...)
		} else {
			pieces = append(pieces, piece{first + t.from, first + t.to, templates[i]})
		}
	}
	return pieces
}
