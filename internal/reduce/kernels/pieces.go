package kernels

import (
	"context"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// gpu is one device's kernels, as pieces of time.
type gpu struct {
	*capture.Device
	intervalNs float64
	streams    []*stream
	kernelNs   int64

	pieces   spill.List[piece]
	cursors  []cursor // by XCC; the streams share them, as they take turns
	segments spill.List[segment]
	columns  columns
	places   []place // by XCC
	offsetNs int64   // by which the kernels' clock is ahead of the samples'
	meter    *meter  // may be nil

	overlaps overlapFinder
	previous group   // the last kernel's
	marked   bool    // it has been counted as overlapping
	covered  []int64 // for each account, the latest end so far; nil if no kernel took any time
	idle     idleness

	witnesses []witness
}

// piece is a stretch of time that is credited to one label or two. A GPU's pieces are in order of due.
type piece struct {
	due         int64 // when its kernel began: begin, or earlier if the piece was cut
	begin, end  int64
	label, also int32 // also may be noLabel
}

// group is what one kernel is credited to.
type group struct {
	kernel *variant
	ranges accountSet
}

// labels numbers what pieces are credited to: first each account alone, then each variant, then sets of ranges.
// So one piece can serve a kernel and all its ranges.
type labels struct {
	sets  []accountSet
	ids   map[spill.Text]int32
	bytes int
	last  labelled
}

type labelled struct {
	text  spill.Text
	set   accountSet
	label int32
}

// Past these limits, a new set gets no label, and each of its ranges gets a piece.
const (
	maxSets     = 1 << 14
	maxSetBytes = 4 << 20
	noLabel     = -1
)

func (a *Attributor) variantLabel(id int32) int32 { return int32(len(a.accounts)) + id }

func (a *Attributor) setLabel(i int) int32 { return int32(len(a.accounts) + len(a.variants.all) + i) }

func (a *Attributor) label(text spill.Text) (accountSet, int32) {
	l := &a.labels
	switch text {
	case 0:
		return "", noLabel
	case l.last.text:
		return l.last.set, l.last.label
	}
	set := accountSet(a.sets.Get(text))
	label, known := l.ids[text]
	if !known {
		label = noLabel
		if len(l.sets) < maxSets && l.bytes < maxSetBytes {
			label = a.setLabel(len(l.sets))
			l.ids[text] = label
			l.sets = append(l.sets, set)
			l.bytes += len(set)
		}
	}
	l.last = labelled{text, set, label}
	return set, label
}

// plan counts the kernels and cuts them into pieces.
func (a *Attributor) plan(ctx context.Context) error {
	a.labels.ids = map[spill.Text]int32{}
	runs := a.runs.Sorted()
	a.gaps.start()
	for step, r := 0, runs.Next(); r != nil; step, r = step+1, runs.Next() {
		if err := interrupted(ctx, step); err != nil {
			return err
		}
		a.addRun(r.Key, &r.Value)
	}
	a.runs.Close()
	return a.err()
}

func (a *Attributor) addRun(begin int64, r *run) {
	v := a.variants.all[r.variant]
	g, name := &a.gpus[v.gpu], a.accounts[v.account].into
	ranges, label := a.label(r.ranges)
	credited := group{v, ranges}
	if v.calls == 0 {
		v.firstNs = begin
	}
	v.addCall(r.end - begin)
	g.kernelNs += r.end - begin
	a.each(credited, func(c *counts) { c.kernels++ })
	if float64(r.end-begin) < g.intervalNs {
		a.each(credited, func(c *counts) { c.short++ })
	}
	if !v.hidden {
		a.gpuLanes.add(laneKey{kind: KernelLane, gpu: int32(g.Index)}, name, begin, r.end)
	}
	if r.end == begin {
		return
	}
	if g.covered == nil {
		g.covered = slices.Repeat([]int64{math.MinInt64}, len(a.accounts))
		if g.idle.after == nil || g.overlaps.maxEnd > begin { // or else a gap since an earlier epoch ends here
			g.overlaps.maxEnd = begin
		}
	}
	if a.options.Gaps {
		a.addGap(g, v, begin, r)
	}
	if from := max(begin, g.overlaps.maxEnd); from < r.end {
		g.segments.Append(segment{from, r.end, from - begin, r.ranges, r.variant})
	}
	a.cut(g, credited, piece{begin, a.markOverlaps(g, credited, begin, r), r.end, a.variantLabel(r.variant), label})
}

func (a *Attributor) each(g group, change func(*counts)) {
	change(&g.kernel.counts)
	for i := range g.ranges.len() {
		change(&a.accounts[g.ranges.at(i)].counts)
	}
}

// markOverlaps returns where a kernel's credit begins.
func (a *Attributor) markOverlaps(g *gpu, credited group, begin int64, r *run) int64 {
	from, earlier, previous := g.overlaps.next(r.queue, begin, r.end)
	if previous && !g.marked {
		a.each(g.previous, func(c *counts) { c.overlapped++ })
	}
	if earlier {
		a.each(credited, func(c *counts) { c.overlapped++ })
	}
	g.previous, g.marked = credited, earlier
	return from
}

// cut credits each name with the part of a kernel's time that it does not have yet.
// whole has the label of its variant, and also the one that stands for all its ranges.
func (a *Attributor) cut(g *gpu, credited group, whole piece) {
	// take returns where an account's new time begins.
	take := func(id int32, c *counts) int64 {
		from := min(max(whole.begin, g.covered[id]), whole.end)
		c.busyNs += whole.end - from
		g.covered[id] = max(g.covered[id], whole.end)
		return from
	}
	add := func(from int64, label, also int32) {
		if from < whole.end {
			g.pieces.Append(piece{whole.due, from, whole.end, label, also})
		}
	}
	together := whole.also != noLabel && g.alike(credited.ranges, whole.begin)
	kernelFrom, from := whole.end, whole.end
	if v := credited.kernel; !v.hidden {
		kernelFrom = take(a.accounts[v.account].into, &v.counts)
	}
	for i := range credited.ranges.len() {
		id := credited.ranges.at(i)
		from = take(id, &a.accounts[id].counts)
		if !together {
			add(from, id, noLabel)
		}
	}
	if together && from == kernelFrom {
		add(from, whole.label, whole.also)
		return
	}
	add(kernelFrom, whole.label, noLabel)
	if together {
		add(from, whole.also, noLabel)
	}
}

// alike reports whether all the ranges have the same time after begin already.
func (g *gpu) alike(ranges accountSet, begin int64) bool {
	for i := 1; i < ranges.len(); i++ {
		if max(g.covered[ranges.at(i)], begin) != max(g.covered[ranges.at(0)], begin) {
			return false
		}
	}
	return true
}
