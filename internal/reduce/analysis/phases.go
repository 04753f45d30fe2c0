package analysis

import "slices"

// WindowNs is the length of the windows that are judged, unless a capture is reduced to longer bins.
const WindowNs = 256_000

// phaseSums describes a stretch of time in which one kind prevailed.
type phaseSums struct {
	kind           Kind
	beginNs, endNs int64
	// timeNs has the sampled time of its windows, by each window's own kind.
	timeNs   [Kinds]int64
	evidence signalPool
}

// share returns how much of the phase's sampled time was of its kind.
func (p *phaseSums) share() float64 {
	var all int64
	for _, ns := range p.timeNs {
		all += ns
	}
	return float64(p.timeNs[p.kind]) / float64(max(all, 1))
}

func (p *phaseSums) length() int64 { return p.endNs - p.beginNs }

// absorb joins a neighbour, and takes the kind that has the most time in the two.
func (p *phaseSums) absorb(other *phaseSums) {
	p.beginNs = min(p.beginNs, other.beginNs)
	p.endNs = max(p.endNs, other.endNs)
	p.evidence.merge(&other.evidence)
	for k := range Kinds {
		p.timeNs[k] += other.timeNs[k]
	}
	for k := range Kinds {
		if p.timeNs[k] > p.timeNs[p.kind] {
			p.kind = k
		}
	}
}

// phaseTracker joins the windows of one GPU into a bounded number of phases.
type phaseTracker struct {
	// timeNs and evidence hold every window by its own kind, however phases were joined.
	timeNs   [Kinds]int64
	evidence [Kinds]signalPool
	// shortestNs is the length below which a stretch is no phase of its own. It doubles whenever
	// there are too many.
	shortestNs int64

	limit  int
	last   Kind
	phases []phaseSums
}

// newPhaseTracker returns a tracker that keeps at most limit phases, which must be 4 or more.
func newPhaseTracker(limit int) *phaseTracker {
	return &phaseTracker{shortestNs: 4 * WindowNs, limit: limit, last: Unknown}
}

// add takes the next window in time, and returns its kind.
func (t *phaseTracker) add(w *window) Kind {
	t.last = classify(w, t.last)
	p := phaseSums{kind: t.last, beginNs: w.beginNs, endNs: w.endNs}
	p.timeNs[p.kind] = w.sampledNs
	p.evidence.add(w)
	t.timeNs[p.kind] += w.sampledNs
	t.evidence[p.kind].merge(&p.evidence)

	t.phases = t.extend(t.phases, &p)
	if len(t.phases) >= t.limit {
		for t.phases = t.simplify(t.phases); len(t.phases) > t.limit*3/4; t.phases = t.simplify(t.phases) {
			t.shortestNs *= 2
		}
	}
	return t.last
}

// settled returns the phases so far, in order.
func (t *phaseTracker) settled() []phaseSums { return t.simplify(slices.Clone(t.phases)) }

// near reports whether the unsampled time between two phases is too short to part them.
func (t *phaseTracker) near(a, b *phaseSums) bool { return b.beginNs-a.endNs < t.shortestNs }

// extend appends p, or lengthens the last phase with it if that is of the same kind.
func (t *phaseTracker) extend(phases []phaseSums, p *phaseSums) []phaseSums {
	if n := len(phases) - 1; n >= 0 && phases[n].kind == p.kind && t.near(&phases[n], p) {
		phases[n].absorb(p)
		return phases
	}
	return append(phases, *p)
}

// simplify pools each series of short phases, in place. A pool that is still short joins a neighbour.
func (t *phaseTracker) simplify(phases []phaseSums) []phaseSums {
	short := func(p *phaseSums) bool { return p.length() < t.shortestNs }
	out := phases[:0]
	for i := 0; i < len(phases); {
		p := phases[i]
		pool := short(&p)
		for i++; pool && i < len(phases) && short(&phases[i]) && t.near(&p, &phases[i]); i++ {
			p.absorb(&phases[i])
		}
		switch n := len(out) - 1; {
		case short(&p) && n >= 0 && t.near(&out[n], &p):
			out[n].absorb(&p)
		case short(&p) && i < len(phases) && t.near(&p, &phases[i]):
			phases[i].absorb(&p)
		default:
			out = t.extend(out, &p)
		}
	}
	return out
}
