package audit

import "github.com/rocspm/rocspm/internal/base/spill"

const (
	// marginNs is how far a sample must lie from every traced event, to allow for the error of their times.
	marginNs = 3000
	// leastWaves is the count for each nanosecond from which a sample held waves. One wave that stays throughout
	// gives at least 0.5 at the peak clock.
	leastWaves = 0.05
	// suspectNs is how long after proof of untraced work the holes that hold no whole sample are suspected too.
	suspectNs = 2_000_000
)

// xcc is what the samples of one XCC have shown.
type xcc struct {
	holes *spill.Reader[hole]
	// open is what has been seen of the hole that the samples have reached.
	open seen
	// found has the holes with any untraced work, in order.
	found spill.List[work]
	// suspectUntilNs is suspectNs after the last proof, or 0.
	suspectUntilNs int64
	// busyNs is the time in which the command processor was busy, and tracedNs is the sampled time outside the holes.
	busyNs, tracedNs int64
}

// seen is what the samples show of one hole.
type seen struct {
	hole
	// innerNs is the time of the samples that lie wholly inside it, and workNs is their untraced work.
	innerNs, workNs float64
	// headNs and tailNs are the sampled time of the hole before and after those samples. Each is taken to be as
	// busy as the inner sample next to it, whose share of work is in first or last.
	headNs, tailNs, first, last float64
	// idleNs is the time in which the command processor was idle, in all the samples that touch a hole with no
	// inner sample. suspected says that it has been measured.
	idleNs    float64
	suspected bool
}

// Add takes the next samples of one XCC of the GPU at a position in the header. Their times must be on the
// clock of the kernels.
func (a *Audit) Add(device, xcc int, s *Signals) {
	if !s.usable {
		return
	}
	g := a.gpus[device]
	x := &g.xccs[xcc]
	if x.holes == nil {
		x.holes = g.holes.Read()
	}
	beginNs, endNs := s.BeginNs(), s.EndNs()
	x.busyNs += int64(s.busyShare(0, s.Rows()) * float64(endNs-beginNs))
	x.tracedNs += endNs - beginNs
	// A hole under this length is most unlikely to hold a whole sample.
	shortNs := 2*marginNs + (endNs-beginNs)/int64(s.Rows())/2
	row := 0
	for h := x.holes.Peek(); h != nil && h.beginNs < endNs; h = x.holes.Peek() {
		if from, to := max(h.beginNs, beginNs), min(h.endNs, endNs); from < to {
			x.tracedNs -= to - from
			if h.beginNs+shortNs < h.endNs || x.suspects(h) {
				row = s.Seek(row, from)
				x.look(h, s, row, from, to)
			}
		}
		if h.endNs > endNs {
			break
		}
		x.settle()
		x.holes.Skip()
	}
}

func (x *xcc) suspects(h *hole) bool { return x.suspectUntilNs != 0 && h.beginNs < x.suspectUntilNs }

// look adds the part of a hole that lies in a batch. That part begins in the given row.
func (x *xcc) look(h *hole, s *Signals, row int, fromNs, toNs int64) {
	o := &x.open
	o.hole = *h
	end := s.Seek(row, toNs-1) + 1
	first, last := row, end
	for first < last && s.Edges[first] < h.beginNs+marginNs {
		first++
	}
	for first < last && s.Edges[last] > h.endNs-marginNs {
		last--
	}
	if first == last {
		o.tailNs += float64(toNs - fromNs)
		if s.clocks > 0 && x.suspects(h) {
			o.idleNs, o.suspected = o.idleNs+(1-s.busyShare(row, end))*s.ns(row, end), true
		}
		return
	}
	if o.innerNs == 0 {
		o.headNs, o.first = o.tailNs+float64(s.Edges[first]-fromNs), s.workShare(first)
	}
	o.innerNs += s.ns(first, last)
	o.tailNs, o.last = float64(toNs-s.Edges[last]), s.workShare(last-1)
	if s.count(waves, first, last) == 0 {
		return
	}
	for r := first; r < last; r++ {
		o.workNs += s.workShare(r) * s.ns(r, r+1)
	}
}

// settle closes the open hole.
func (x *xcc) settle() {
	o := &x.open
	if o.hole == (hole{}) {
		return
	}
	ns := o.workNs + o.headNs*o.first + o.tailNs*o.last
	switch {
	case o.innerNs == 0 && o.suspected:
		ns = o.tailNs - o.idleNs
	case o.workNs > o.innerNs/2 && !o.outside():
		x.suspectUntilNs = o.endNs + suspectNs
	}
	if ns >= 1 {
		x.found.Append(work{o.hole, int64(ns + 0.5)})
	}
	*o = seen{}
}
