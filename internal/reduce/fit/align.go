package fit

import (
	"slices"
	"sort"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

const (
	// ReachNs is the largest offset that is looked for in a trace from another tool.
	ReachNs = 10_000_000
	// A probe takes the samples of probeNs, within these numbers of rows.
	probeNs, leastProbeRows, mostProbeRows = 32_000_000, 256, 4096
	// A trace from another tool gets a probe for each probeEveryNs, within these numbers.
	probeEveryNs, leastProbes, mostProbes = 2_000_000_000, 4, 32
)

// Alignment finds the offset between the clock of a GPU's kernels and that of its samples. It keeps a few short
// stretches of the samples of one XCC, called probes, and finds the offset at which the kernels explain each best.
type Alignment struct {
	kernels  []Kernel
	segments *spill.List[Segment]
	imported bool
	// probes is in order of time, and filling is the position of the first that may take more samples.
	probes  []probe
	filling int
	// A probe takes up to rows samples, which lie within spanNs.
	rows   int
	spanNs int64
}

// NewAlignment takes what NewModel does, the kernels' segments, and the length of a sample. The timestamps of imported
// kernels may be far off, and may drift. Others are off by a few microseconds at most, which matters only to short
// kernels. It returns nil if there is too little to align the clocks by.
func NewAlignment(kernels []Kernel, segments *spill.List[Segment], intervalNs float64, imported bool) *Alignment {
	var calls int64
	for _, k := range kernels {
		calls += k.Calls
	}
	short := func(u unit) bool {
		return u.calls >= leastCalls && float64(u.durationNs) < shortRows*intervalNs*float64(u.calls)
	}
	if calls < leastCalls || !imported && !slices.ContainsFunc(NewModel(kernels, MaxUnits).units, short) {
		return nil
	}
	a := &Alignment{kernels: kernels, segments: segments, imported: imported}
	a.rows = int(min(max(probeNs/max(intervalNs, 1), leastProbeRows), mostProbeRows))
	a.spanNs = int64(min(4*float64(a.rows)*max(intervalNs, 1000), 1e12))
	if imported {
		a.placeProbes()
	} else {
		a.rows = min(2*a.rows, mostProbeRows) // One probe does the work of several.
		// The probe is early, so that few samples are read to reach it, but past the kernels that start a program.
		a.probes = []probe{{fromNs: beginnings(segments, min(calls/8, 1000), 1, 1)[0]}}
	}
	return a
}

// placeProbes spreads them evenly over the segments, which puts them where the kernels are dense.
func (a *Alignment) placeProbes() {
	var count, first, last int64
	all := a.segments.Read()
	for s := all.Peek(); s != nil; s = all.Peek() {
		if count++; count == 1 {
			first = s.BeginNs
		}
		last = s.BeginNs
		all.Skip()
	}
	probes := min(max((last-first)/probeEveryNs, leastProbes), mostProbes)
	step := max(count/probes, 1)
	for _, ns := range beginnings(a.segments, step/4, step, int(probes)) {
		a.probes = append(a.probes, probe{fromNs: ns})
	}
}

// beginnings returns those of up to count segments, from the one at position first, in steps. It returns at least one.
func beginnings(segments *spill.List[Segment], first, step int64, count int) (times []int64) {
	all, lastNs := segments.Read(), int64(0)
	for s, at := all.Peek(), int64(0); s != nil && len(times) < count; s, at = all.Peek(), at+1 {
		if lastNs = s.BeginNs; at >= first && (at-first)%step == 0 {
			times = append(times, lastNs)
		}
		all.Skip()
	}
	if times == nil {
		return []int64{lastNs}
	}
	return times
}

// Full reports whether the alignment has all the samples that it can use.
func (a *Alignment) Full() bool { return a.filling == len(a.probes) }

// Wants reports whether the alignment can use samples of an XCC that end at a time.
func (a *Alignment) Wants(xcc int, endNs int64) bool {
	return !a.Full() && xcc == 0 && endNs > a.probes[a.filling].fromNs
}

// Add copies the useful rows of samples that Wants has accepted. They are on their own clock.
func (a *Alignment) Add(counters *Counters, samples *prefix.Sums) {
	for ends, from := samples.Edges[1:], 0; !a.Full(); a.filling++ {
		p := &a.probes[a.filling]
		after := func(ns int64) int { return sort.Search(len(ends), func(row int) bool { return ends[row] > ns }) }
		if from = max(from, after(p.fromNs)); from == len(ends) {
			return
		}
		if p.counters == nil {
			p.counters, p.fromNs = counters, samples.Edges[from]
		}
		late := after(p.fromNs + a.spanNs)
		if to := min(late, from+a.rows-p.rows); p.counters == counters && from < to {
			p.batches, p.rows = append(p.batches, samples.Clone(from, to)), p.rows+to-from
			from = to
		}
		if p.rows < a.rows && late == len(ends) {
			return
		}
	}
}

// Finding is what the samples say of the kernels' clock.
type Finding int

// The findings.
const (
	// Unknown means that the samples are too few or too even to tell.
	Unknown Finding = iota
	// Aligned means that the kernels explain the samples, with the Clock that was found.
	Aligned
	// Misaligned means that the samples show work, which the kernels do not explain at any offset within reach.
	Misaligned
)

// Find returns the clock, which is empty unless the samples clearly favour an offset.
func (a *Alignment) Find() (Clock, Finding) {
	var points []Point
	support := map[Point]float64{}
	var near []Segment
	refuted, all := 0, a.segments.Read()
	for i := range a.probes {
		p := &a.probes[i]
		// Only damaged timestamps take a probe out of its span.
		if p.rows < leastProbeRows || p.endNs() <= p.beginNs() || p.endNs()-p.beginNs() > a.spanNs {
			continue
		}
		reachNs := int64(ownReachNs)
		if a.imported {
			reachNs = ReachNs + ownReachNs
		}
		centreNs := expected(points, p.middleNs())
		near = slices.DeleteFunc(near, func(s Segment) bool { return s.EndNs < p.beginNs()+centreNs-reachNs })
		for s := all.Peek(); s != nil && s.BeginNs < p.endNs()+centreNs+reachNs; s = all.Peek() {
			if s.EndNs >= p.beginNs()+centreNs-reachNs {
				near = append(near, *s)
			}
			all.Skip()
		}
		p.prepare(a.kernels, near)
		switch best, finding := a.measure(p, points); finding {
		case Misaligned:
			refuted++
		case Aligned:
			offsetNs, own := p.polish(best)
			point := Point{p.middleNs(), offsetNs}
			points, support[point] = append(points, point), own
		case Unknown:
		}
		*p = probe{}
	}
	agreed := agreeing(points)
	switch conclusive := len(points) + refuted; {
	case conclusive == 0:
		return nil, Unknown
	case len(agreed) <= conclusive/2:
		return nil, Misaligned
	}
	sum := 0.0
	for _, p := range agreed {
		sum += support[p]
	}
	if sum < float64(len(agreed)) {
		return nil, Aligned
	}
	return simplest(agreed), Aligned
}

// expected returns the offset that some earlier points lead one to expect at a time.
func expected(points []Point, ns int64) int64 {
	if points == nil {
		return 0
	}
	return simplest(agreeing(points)).At(ns)
}

// measure finds the offset of a probe. It looks first where a drift from the earlier points could have led.
func (a *Alignment) measure(p *probe, points []Point) (trial, Finding) {
	if len(p.varied) == 0 {
		return trial{}, Unknown
	}
	if !a.imported {
		return p.refine(p.try(0, false), ownReachNs/4), Aligned
	}
	centreNs := expected(points, p.middleNs())
	if len(p.segmentsAt(centreNs)) < leastSegments { // The trace does not cover the probe.
		return trial{}, Unknown
	}
	if points != nil {
		driftNs := maxDrift * float64(p.middleNs()-points[len(points)-1].AtNs)
		if best, finding := p.search(centreNs, min(int64(driftNs)+8*p.stepNs, ReachNs)); finding != Misaligned {
			return best, finding
		}
	}
	return p.search(centreNs, ReachNs)
}
