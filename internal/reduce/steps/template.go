package steps

import (
	"slices"
)

// maxTemplates is how many patterns one process can have on a GPU. Steps that fit none of them are left out.
const maxTemplates = 32

// template is the first step of a pattern, which later ones are compared with.
type template struct {
	// pattern is its position in Log.patterns.
	pattern int32
	label   *label
	// names has the position of each kernel's name.
	names  []int32
	census *census
	// shortest is the fewest kernels that a step of the pattern has had.
	shortest int
}

// templateOf returns the template that a piece is most like. If it is like none, and adding is set, the piece becomes
// a template. Without adding the piece is not known to be a whole step, so it must be about as long as one.
// named is the label of its range, or nil.
func (w *window) templateOf(p piece, named *label, adding bool) *template {
	kernels := w.kernels[p.from:p.to]
	var best *template
	var own *census
	least := 1.0
	for _, t := range w.templates {
		if named != nil && t.label != nil && named.text != t.label.text ||
			!adding && (len(kernels) < t.shortest-max(t.shortest/20, (len(t.names)-t.shortest)/2) ||
				len(kernels) > 2*len(t.names)) {
			continue
		}
		if named != nil && t.label != nil && (named.role == chosenStep || named.role == loopStep) ||
			slices.EqualFunc(kernels, t.names, func(k kernel, name int32) bool { return k.name == name }) {
			best = t
			break
		}
		if own == nil {
			own = w.newCensus(kernels)
		}
		if d := t.census.distance(own); d < least {
			best, least = t, d
		}
	}
	if best == nil && adding && len(w.templates) < maxTemplates {
		best = w.addTemplate(kernels, named)
	}
	if best == nil {
		return nil
	}
	best.shortest = min(best.shortest, len(kernels))
	if best.label == nil && named != nil {
		best.label, w.log.patterns[best.pattern].Label = named, named.text
	}
	return best
}

// census counts some kernels by family and by stem, and sums their times.
type census struct {
	families, stems map[int32]int
	kernels         int
	busyNs          int64
}

func (w *window) newCensus(kernels []kernel) *census {
	c := &census{families: map[int32]int{}, stems: map[int32]int{}, kernels: len(kernels)}
	for _, k := range kernels {
		n := w.log.names[k.name]
		c.families[n.family]++
		c.stems[n.stem]++
		c.busyNs += k.endNs - k.beginNs
	}
	return c
}

// distance says how unlike two steps are. It is under 1 if they are of one pattern. Kernels that only one of the two
// has count for nothing unless they replace others, since a cold step has more and loops vary.
func (c *census) distance(other *census) float64 {
	// mostReplaced is the share of a step's kernels that those of other families may replace. If the steps also take
	// far different times they do different work, unless all but mostIfUnlike of their kernels have the same stems.
	const mostReplaced, mostIfUnlike, unlikeTimes = 0.15, 0.03, 3
	shorter := min(c.kernels, other.kernels)
	if 2*shorter < max(c.kernels, other.kernels) {
		return 1
	}
	replaced := func(a, b map[int32]int) float64 {
		shared := 0
		for key, n := range a {
			shared += min(n, b[key])
		}
		return float64(shorter - shared)
	}
	if max(c.busyNs, other.busyNs) > unlikeTimes*min(c.busyNs, other.busyNs) {
		return replaced(c.stems, other.stems) / (mostIfUnlike * float64(shorter))
	}
	// One kernel may always differ, unless it is half of the step.
	return replaced(c.families, other.families) / max(mostReplaced*float64(shorter), min(1.5, float64(shorter)/2))
}

func (w *window) addTemplate(kernels []kernel, named *label) *template {
	t := &template{pattern: int32(len(w.log.patterns)), label: named, shortest: len(kernels)}
	t.census = w.newCensus(kernels)
	for _, k := range kernels {
		t.names = append(t.names, k.name)
	}
	p := loggedPattern{GPU: w.gpu, PID: w.pid, Order: t.names}
	if named != nil {
		p.Label, p.Marked = named.text, named.role != noStep
	}
	w.log.patterns, w.templates = append(w.log.patterns, p), append(w.templates, t)
	return t
}
