package kernels

import (
	"context"
	"math"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/base/spill"
)

// gpu is one device's kernels, as pieces of time.
type gpu struct {
	index      int
	intervalNs float64
	pieces     spill.List[piece]
	ran        bool // there are pieces

	overlaps overlapFinder
	previous group   // the last kernel's accounts
	marked   bool    // it has been counted as overlapping
	covered  []int64 // for each account, the latest end so far
}

// piece is a stretch of time that is credited to one label or two. A GPU's pieces are in order of due.
type piece struct {
	due         int64 // when its kernel began: begin, or earlier if the piece was cut
	begin, end  int64
	label, also int32 // also may be noLabel
}

// group is the accounts that one kernel is credited to.
type group struct {
	kernel int32
	ranges accountSet
}

// labels numbers what pieces are credited to: first each account alone, then sets of ranges.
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
			label = int32(len(a.accounts) + len(l.sets))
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
	for step, r := 0, runs.Next(); r != nil; step, r = step+1, runs.Next() {
		if err := interrupted(ctx, step); err != nil {
			return err
		}
		a.addRun(&a.gpus[r.Value.gpu], r.Key, &r.Value)
	}
	a.runs.Close()
	a.sets.Close()
	err := firstError(a.runs.Err(), a.sets.Err())
	for i := range a.gpus {
		a.gpus[i].covered = nil
		err = firstError(err, a.gpus[i].pieces.Err())
	}
	return err
}

func (a *Attributor) addRun(g *gpu, begin int64, r *run) {
	ranges, label := a.label(r.ranges)
	accounts := group{r.account, ranges}
	length, kernel := r.end-begin, &a.accounts[r.account]
	kernel.calls++
	kernel.durationNs += length
	for i := range accounts.ranges.len() {
		a.accounts[accounts.ranges.at(i)].kernels++
	}
	if float64(length) < g.intervalNs {
		a.each(accounts, func(c *account) { c.short++ })
	}
	if !kernel.hidden {
		a.gpuLanes.add(laneKey{kind: KernelLane, gpu: int32(g.index)}, r.account, begin, r.end)
	}
	if length > 0 {
		a.markOverlaps(g, accounts, begin, r.end)
		a.cut(g, accounts, label, begin, r.end)
	}
}

func (a *Attributor) each(g group, change func(*account)) {
	change(&a.accounts[g.kernel])
	for i := range g.ranges.len() {
		change(&a.accounts[g.ranges.at(i)])
	}
}

func (a *Attributor) markOverlaps(g *gpu, accounts group, begin, end int64) {
	earlier, previous := g.overlaps.next(begin, end)
	if previous && !g.marked {
		a.each(g.previous, func(c *account) { c.overlapped++ })
	}
	if earlier {
		a.each(accounts, func(c *account) { c.overlapped++ })
	}
	g.previous, g.marked = accounts, earlier
}

// cut credits each account with the part of a kernel's time that it does not have yet.
// label stands for all the ranges.
func (a *Attributor) cut(g *gpu, accounts group, label int32, begin, end int64) {
	if g.covered == nil {
		g.covered, g.ran = make([]int64, len(a.accounts)), true
		simd.Fill(g.covered, math.MinInt64)
	}

	// take returns where an account's new time begins.
	take := func(id int32) int64 {
		from := min(max(begin, g.covered[id]), end)
		a.accounts[id].busyNs += end - from
		g.covered[id] = max(g.covered[id], end)
		return from
	}
	add := func(from int64, label, also int32) {
		if from < end {
			g.pieces.Append(piece{begin, from, end, label, also})
		}
	}
	together := label != noLabel && g.alike(accounts.ranges, begin)
	kernelFrom := take(accounts.kernel)
	from := end
	for i := range accounts.ranges.len() {
		from = take(accounts.ranges.at(i))
		if !together {
			add(from, accounts.ranges.at(i), noLabel)
		}
	}
	if together && from == kernelFrom {
		add(from, accounts.kernel, label)
		return
	}
	add(kernelFrom, accounts.kernel, noLabel)
	if together {
		add(from, label, noLabel)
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
