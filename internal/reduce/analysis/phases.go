package analysis

import "slices"

// WindowNs is the length of the windows to judge.
const WindowNs = 256_000

// stretch is a stretch of time in which one kind prevailed.
type stretch struct {
	Kind           Kind
	BeginNs, EndNs int64
	TimeNs         [Kinds]int64 // of its windows, by their own kind
	Evidence       signalPool
}

// Share returns how much of the phase's sampled time was of its kind.
func (p *stretch) Share() float64 {
	var all int64
	for _, ns := range p.TimeNs {
		all += ns
	}
	return float64(p.TimeNs[p.Kind]) / float64(max(all, 1))
}

func (p *stretch) length() int64 { return p.EndNs - p.BeginNs }

// absorb joins a neighbour, and takes the kind that has the most time in the two.
func (p *stretch) absorb(other *stretch) {
	p.BeginNs, p.EndNs = min(p.BeginNs, other.BeginNs), max(p.EndNs, other.EndNs)
	p.Evidence.Merge(&other.Evidence)
	for k := range Kinds {
		p.TimeNs[k] += other.TimeNs[k]
	}
	for k := range Kinds {
		if p.TimeNs[k] > p.TimeNs[p.Kind] {
			p.Kind = k
		}
	}
}

// Tracker joins the windows of one GPU into a bounded number of phases.
type Tracker struct {
	// TimeNs and signalPool hold every window by its own kind, however phases were joined.
	TimeNs   [Kinds]int64
	Evidence [Kinds]signalPool
	// ShortestNs is the length below which a stretch is no phase of its own. It doubles whenever
	// there are too many.
	ShortestNs int64

	limit  int
	last   Kind
	phases []stretch
}

// NewTracker returns a tracker that keeps at most limit phases, which must be 4 or more.
func NewTracker(limit int) *Tracker {
	return &Tracker{ShortestNs: 4 * WindowNs, limit: limit, last: Unknown}
}

// Add takes the next window in time, and returns its kind.
func (t *Tracker) Add(w *Window) Kind {
	t.last = classify(w, t.last)
	p := stretch{Kind: t.last, BeginNs: w.BeginNs, EndNs: w.EndNs}
	p.TimeNs[p.Kind] = w.SampledNs
	p.Evidence.add(w)
	t.TimeNs[p.Kind] += w.SampledNs
	t.Evidence[p.Kind].Merge(&p.Evidence)

	if t.phases = t.extend(t.phases, &p); len(t.phases) >= t.limit {
		for t.phases = t.simplify(t.phases); len(t.phases) > t.limit*3/4; t.phases = t.simplify(t.phases) {
			t.ShortestNs *= 2
		}
	}
	return t.last
}

// Phases returns the phases so far, in order.
func (t *Tracker) Phases() []stretch { return t.simplify(slices.Clone(t.phases)) }

// near reports whether no more than a blink went unsampled between two phases.
func (t *Tracker) near(a, b *stretch) bool { return b.BeginNs-a.EndNs < t.ShortestNs }

// extend appends p, or lengthens the last phase with it if that is of the same kind.
func (t *Tracker) extend(phases []stretch, p *stretch) []stretch {
	if n := len(phases) - 1; n >= 0 && phases[n].Kind == p.Kind && t.near(&phases[n], p) {
		phases[n].absorb(p)
		return phases
	}
	return append(phases, *p)
}

// simplify pools each series of short phases, in place. A pool that is still short joins a neighbour.
func (t *Tracker) simplify(phases []stretch) []stretch {
	short := func(p *stretch) bool { return p.length() < t.ShortestNs }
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
