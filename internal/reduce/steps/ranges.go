package steps

import (
	"cmp"
	"regexp"
	"slices"
	"sort"
)

// maxRanges is how many ranges wait for their kernels to be cut into steps.
const maxRanges = 1 << 18

// role says whether the ranges of a name are steps.
type role uint8

const (
	// noStep ranges can only name the steps that are found.
	noStep role = iota
	// loopStep ranges are steps if they repeat. A single one may hold a whole loop.
	loopStep
	// engineStep ranges are each one pass of a model, so even a single one is a step.
	engineStep
	// chosenStep ranges match the user's expression.
	chosenStep
)

var (
	// loopRanges are PyTorch's, and engineRanges are SGLang's and vLLM's.
	loopRanges   = regexp.MustCompile(`^ProfilerStep#`)
	engineRanges = regexp.MustCompile(`^step\[[A-Z]|^execute_(\d+_)?(context|new)_\d`)

	lastNumber = regexp.MustCompile(`[#\s_=:-]*\d+$`)
	numbers    = regexp.MustCompile(`(^|[^[:alnum:]])\d+`)
	sizes      = regexp.MustCompile(` \w+=\d+|_[\d_]*(context|new)_.*`)
)

// label is what ranges that differ only in their numbers have in common.
type label struct {
	text string
	role role
}

// hostRange is one range. Its label is a position in hostRanges.labels.
type hostRange struct {
	beginNs, endNs int64
	pid, label     int32
}

// hostRanges is the ranges that may have launched kernels which still wait.
type hostRanges struct {
	all       []hostRange
	labels    []label
	positions map[label]int32
}

// labelOf returns the position of the label for a range's name.
func (h *hostRanges) labelOf(name string, chosen *regexp.Regexp) int32 {
	const maxLabels = 10_000
	var l label
	switch {
	case chosen != nil && chosen.MatchString(name):
		l.role = chosenStep
	case chosen == nil && loopRanges.MatchString(name):
		l.role = loopStep
	case chosen == nil && engineRanges.MatchString(name):
		l.role, name = engineStep, sizes.ReplaceAllString(name, "")
	}
	if len(h.labels) < maxLabels {
		l.text = numbers.ReplaceAllString(lastNumber.ReplaceAllString(name, ""), "${1}#")
	}
	position, known := h.positions[l]
	if !known {
		if h.positions == nil {
			h.positions = map[label]int32{}
		}
		position = int32(len(h.labels))
		h.labels, h.positions[l] = append(h.labels, l), position
	}
	return position
}

// addRange makes room, when that is needed, by dropping the ranges that launched no kernel which still waits. If too
// many are left, the shorter half of them goes too, and last of all those that are steps.
func (f *Finder) addRange(r hostRange) {
	h := &f.ranges
	if h.all = append(h.all, r); len(h.all) < maxRanges {
		return
	}
	firstNs := r.beginNs
	for l := range f.eachLane() {
		if len(l.kernels) > 0 {
			firstNs = min(firstNs, l.kernels[0].launchedNs())
		}
	}
	h.all = slices.DeleteFunc(h.all, func(r hostRange) bool { return r.endNs <= firstNs })
	if len(h.all) > maxRanges*3/4 {
		slices.SortFunc(h.all, func(a, b hostRange) int {
			return cmp.Or(cmp.Compare(h.labels[b.label].role, h.labels[a.label].role),
				cmp.Compare(b.endNs-b.beginNs, a.endNs-a.beginNs), cmp.Compare(a.beginNs, b.beginNs))
		})
		h.all = h.all[:maxRanges/2]
	}
}

// launchedNs returns the time of the launch or, if that is unknown, of the beginning.
func (k *kernel) launchedNs() int64 { return cmp.Or(k.launchNs, k.beginNs) }

// span is the kernels of a lane that one range launched: those from one position up to another.
type span struct {
	from, to int
	label    *label
}

// spans returns those of a lane, in order of their beginnings and the outermost first.
func (h *hostRanges) spans(l *lane) (all []span) {
	if len(h.all) == 0 {
		return nil
	}
	// Several streams run kernels out of their order of launch. So a span begins where the latest launch so far is in
	// the range, and ends where the earliest one still to come is past it. If any launch was timed, a kernel without
	// one was launched before the trace began, or with the kernel before it.
	timed := slices.ContainsFunc(l.kernels, func(k kernel) bool { return k.launchNs != 0 })
	latest, earliest := make([]int64, len(l.kernels)), make([]int64, len(l.kernels))
	var launchNs, latestNs int64
	for i := range l.kernels {
		if k := &l.kernels[i]; k.launchNs != 0 || !timed {
			launchNs = k.launchedNs()
		}
		latestNs = max(latestNs, launchNs)
		latest[i], earliest[i] = latestNs, launchNs
	}
	for i := len(earliest) - 2; i >= 0; i-- {
		earliest[i] = min(earliest[i], earliest[i+1])
	}
	for _, r := range h.all {
		if r.endNs <= earliest[0] || l.pid != 0 && r.pid != 0 && int(r.pid) != l.pid {
			continue
		}
		from, _ := slices.BinarySearch(latest, r.beginNs)
		if to, _ := slices.BinarySearch(earliest, r.endNs); from < to {
			all = append(all, span{from, to, &h.labels[r.label]})
		}
	}
	slices.SortStableFunc(all, func(a, b span) int { return cmp.Or(a.from-b.from, b.to-a.to) })
	return all
}

// outermost returns the spans with a role that lie in no other with that role.
func (w *window) outermost(r role) (all []span) {
	for _, s := range w.spans {
		if s.label.role == r && (all == nil || s.to > all[len(all)-1].to && s.from > all[len(all)-1].from) {
			all = append(all, s)
		}
	}
	return all
}

// stepRanges returns the spans that are steps in their own right, if there are any.
func (w *window) stepRanges() []span {
	if w.chosen != nil {
		return w.outermost(chosenStep)
	}
	if all := w.outermost(engineStep); all != nil {
		return all
	}
	if all := w.outermost(loopStep); len(all) > 1 {
		return all
	}
	return nil
}

// spanAround returns the longest span that holds most of the kernels and the time of a piece and little else, or nil.
func (w *window) spanAround(from, to int) (best *span) {
	length := to - from
	lasts := func(from, to int) int64 { return w.kernels[max(to-1, from)].endNs - w.kernels[from].beginNs }
	first := sort.Search(len(w.spans), func(i int) bool { return w.spans[i].from >= from-length/4 })
	for i := first; i < len(w.spans) && w.spans[i].from <= from+length/2 && w.spans[i].from < to; i++ {
		s := &w.spans[i]
		shared := min(s.to, to) - max(s.from, from)
		most := 3*shared >= 2*length && 3*lasts(max(s.from, from), min(s.to, to)) >= 2*lasts(from, to)
		if most && s.to <= to+length/4 && (best == nil || s.to-s.from > best.to-best.from) {
			best = s
		}
	}
	return best
}
