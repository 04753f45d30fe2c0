package fit

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

const (
	// ownReachNs is about the largest offset that is looked for in a capture's own kernels.
	ownReachNs = 8192
	// probeUnits is how many kernels have rates of their own in a probe.
	probeUnits = 256
	// leastSegments is how many a probe must hold to say anything.
	leastSegments = 8
	// tieMisfit is the difference under which two offsets fit equally well. The nearer one is then taken, since a
	// workload that repeats fits as well a period away.
	tieMisfit = 0.05
	// An offset must take sharpGain from the misfit of kernels with sharp ends, and shapedGain from that of others.
	sharpGain, shapedGain = 0.003, 0.1
	// The kernels explain a probe if they leave under mostLeft of the variance of some counter.
	mostLeft = 0.15
)

// probe is a short stretch of the samples of one stream.
type probe struct {
	fromNs   int64
	counters *Counters
	batches  []*prefix.Sums
	rows     int

	// prepare sets the rest. near has the segments that any offset within reach brings into the probe.
	near  []Segment
	model *Model
	// varied has the counters that are not steady, those that show most of the workload first.
	varied []variation
	// stepNs is the distance between the offsets of a scan.
	stepNs int64
}

func (p *probe) beginNs() int64  { return p.batches[0].BeginNs() }
func (p *probe) endNs() int64    { return p.batches[len(p.batches)-1].EndNs() }
func (p *probe) middleNs() int64 { return p.beginNs() + (p.endNs()-p.beginNs())/2 }

func (p *probe) prepare(kernels []Kernel, near []Segment) {
	calls := map[int32]int64{}
	for _, s := range near {
		calls[s.Kernel]++
	}
	var present []Kernel
	for _, k := range kernels {
		if calls[k.ID] > 0 {
			k.Calls, k.Quantile = min(k.Calls, leastCalls+calls[k.ID]), nil
			present = append(present, k)
		}
	}
	p.near, p.model = near, NewModel(present, probeUnits)
	p.findVariations()
}

// segmentsAt returns those that an offset brings into the probe, and one more at each end.
func (p *probe) segmentsAt(offsetNs int64) []Segment {
	from := sort.Search(len(p.near), func(i int) bool { return p.near[i].EndNs > p.beginNs()+offsetNs })
	to := sort.Search(len(p.near), func(i int) bool { return p.near[i].BeginNs >= p.endNs()+offsetNs })
	return p.near[max(from-1, 0):min(max(from, to)+1, len(p.near))]
}

// trial is how well the kernels explain a probe at one offset.
type trial struct {
	offsetNs int64
	// misfit is the mean, over the counters, of the logarithm of the share of the variance that the fit leaves.
	// left is the least of those shares.
	misfit, left float64
}

// try scores an offset on every sample, so that the scores of different offsets can be compared.
func (p *probe) try(offsetNs int64, shaped bool) trial {
	e := newEquations(p.model, p.counters)
	e.everyRow = true
	cursor := NewCursor(p.model, func() []Segment { return nil })
	cursor.ahead = p.segmentsAt(offsetNs)
	for _, batch := range p.batches {
		batch.Shift(offsetNs)
		e.add(batch, cursor)
		batch.Shift(-offsetNs)
	}
	s, t := e.solver(), trial{offsetNs: offsetNs, left: 1}
	solutions := s.solveFlat(0, e.width)
	if shaped {
		s.solveShaped(solutions)
	}
	for i, r := range solutions {
		rates, m := r.flat, s.flat
		if shaped {
			rates, m = r.shaped, s.shaped
		}
		// Each rate that is fitted takes up the noise of one sample.
		left := s.unexplained(r, rates) / max(s.variance(i), 1e-300) / max(1-m.unknowns(rates)/e.rows, 0.1)
		// The floor keeps a counter that is explained exactly from deciding alone.
		t.misfit += math.Log(left+1e-4) / float64(e.width)
		t.left = min(t.left, left)
	}
	return t
}

// refine walks downhill from a trial in steps, and then goes to the lowest point of a parabola through the last three.
func (p *probe) refine(best trial, stepNs int64) trial {
	try := func(offsetNs int64) trial { return p.try(offsetNs, false) }
	before, after := try(best.offsetNs-stepNs), try(best.offsetNs+stepNs)
	for walked := 0; walked < 3 && min(before.misfit, after.misfit) < best.misfit; walked++ {
		if before.misfit < after.misfit {
			before, best, after = try(before.offsetNs-stepNs), before, best
		} else {
			before, best, after = best, after, try(after.offsetNs+stepNs)
		}
	}
	low, middle, high := math.Exp(before.misfit), math.Exp(best.misfit), math.Exp(after.misfit)
	if middle < min(low, high) {
		lowest := try(best.offsetNs + int64(float64(stepNs)*(low-high)/(2*(low+high-2*middle))))
		if lowest.misfit < best.misfit {
			return lowest
		}
	}
	return best
}

// polish takes a trial of the flat model that is within a microsecond or so of its best. It returns the best offset,
// and its support, which is 1 or more if it fits clearly better than no offset.
func (p *probe) polish(flat trial) (offsetNs int64, support float64) {
	const stepNs = 400
	flat = p.refine(flat, stepNs)
	best := p.try(flat.offsetNs, true)
	if flat.left < mostLeft && flat.misfit < best.misfit+tieMisfit {
		// The kernels have sharp ends, which show the offset closely.
		return flat.offsetNs, (p.try(0, false).misfit - flat.misfit) / sharpGain
	}
	// Kernels drain for longer than they ramp, so the flat model puts them early, and the shaped one fits as well
	// anywhere in a small range. The least offset in that range is nearest the truth.
	for range drainNs / stepNs {
		next := p.try(best.offsetNs-stepNs, true)
		if next.misfit > best.misfit+tieMisfit/2 {
			break
		}
		best = next
	}
	gain := p.try(0, true).misfit - best.misfit
	// No ramp or drain accounts for a large offset, and work that the trace lacks makes any gain small.
	if abs(best.offsetNs) > 2*ownReachNs {
		return best.offsetNs, gain / sharpGain
	}
	return best.offsetNs, gain / shapedGain
}

// search finds the best offset within some reach of a centre. A scan proposes a few, and a fit of each decides.
func (p *probe) search(centreNs, reachNs int64) (trial, Finding) {
	proposed, distinct := p.scan(centreNs, reachNs)
	var trials []trial
	for _, offsetNs := range proposed {
		trials = append(trials, p.refine(p.try(offsetNs, false), p.stepNs/2))
	}
	best := nearest(trials, centreNs, tieMisfit)
	// Work that the trace lacks spoils every fit. If that may be much of the work, the trace's gaps can fit something
	// by chance, and only the expected offset is believed. Otherwise one that stands out is too.
	sparse := best.left >= mostLeft && p.sparse(best.offsetNs)
	if sparse {
		best = nearest(trials, centreNs, math.Inf(1))
	}
	switch {
	case len(p.segmentsAt(best.offsetNs)) < leastSegments:
		return best, Unknown
	case best.left < mostLeft || distinct > leastDistinct && !sparse || abs(best.offsetNs-centreNs) <= p.stepNs/2:
		return best, Aligned
	case p.varied[0].showsWork() && p.contrast(best.offsetNs) || distinct > leastDistinct:
		return best, Misaligned
	}
	return best, Unknown
}

// nearest returns the trial nearest a centre, among those whose misfit is within a margin of the least.
func nearest(trials []trial, centreNs int64, margin float64) trial {
	least := slices.MinFunc(trials, func(a, b trial) int { return cmp.Compare(a.misfit, b.misfit) })
	best := least
	for _, t := range trials {
		if t.misfit <= least.misfit+margin && abs(t.offsetNs-centreNs) < abs(best.offsetNs-centreNs) {
			best = t
		}
	}
	return best
}

// sparse reports whether the kernels at an offset take under half the time from their first to their last.
func (p *probe) sparse(offsetNs int64) bool {
	segments, ns := p.segmentsAt(offsetNs), int64(0)
	for _, s := range segments {
		ns += s.EndNs - s.BeginNs
	}
	return ns > 0 && ns < (segments[len(segments)-1].EndNs-segments[0].BeginNs)/2
}

// contrast reports whether the kernels at an offset could explain any variation. They cannot if one of them takes
// nearly all the time.
func (p *probe) contrast(offsetNs int64) bool {
	ns := make([]int64, len(p.model.units))
	for _, s := range p.segmentsAt(offsetNs) {
		ns[p.model.unitOf[s.Kernel]] += s.EndNs - s.BeginNs
	}
	return slices.Max(ns) < (p.endNs()-p.beginNs())/4*3
}
