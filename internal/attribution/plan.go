package attribution

import (
	"cmp"
	"context"
	"math"

	"github.com/rocspm/rocspm/internal/simd"
	"github.com/rocspm/rocspm/internal/spill"
)

// gpu is one device's kernels, as pieces of time.
type gpu struct {
	GPUTime
	intervalNs float64
	pieces     spill.List[piece]

	overlaps Overlaps
	previous group   // the last kernel's accounts
	marked   bool    // it has been counted as overlapping
	busyTo   int64   // the latest end so far
	covered  []int64 // the same for each account
}

// piece is a stretch of time that is credited to a label. A GPU's pieces are in order of due.
type piece struct {
	due        int64 // when its kernel began: begin, or earlier if the piece was cut
	begin, end int64
	label      int32
}

// group is the accounts that one kernel is credited to.
type group struct {
	kernel int32
	ranges accountSet
}

// labels numbers what pieces are credited to: first each account alone, then groups. A group lets
// one piece serve a kernel and all its ranges.
type labels struct {
	groups []group
	ids    map[groupKey]int32
	bytes  int
	recent [256]labelled // by a hash of the key
}

type groupKey struct {
	kernel int32
	ranges spill.Text
}

type labelled struct {
	key groupKey
	group
	label int32
}

// Past these limits, a new group gets no label, and each of its accounts gets a piece.
const (
	maxGroups     = 1 << 14
	maxGroupBytes = 4 << 20
	noLabel       = -1
)

func (a *Attributor) label(key groupKey) (group, int32) {
	if key.ranges == 0 {
		return group{kernel: key.kernel}, key.kernel
	}
	l := &a.labels
	recent := &l.recent[uint8(int64(key.kernel)*31+int64(key.ranges)/4)]
	if recent.key == key {
		return recent.group, recent.label
	}
	g := group{key.kernel, accountSet(a.sets.Get(key.ranges))}
	label, known := l.ids[key]
	if !known {
		if label = noLabel; len(l.groups) < maxGroups && l.bytes < maxGroupBytes {
			label = int32(len(a.accounts) + len(l.groups))
			l.ids[key], l.groups, l.bytes = label, append(l.groups, g), l.bytes+len(g.ranges)
		}
	}
	*recent = labelled{key, g, label}
	return g, label
}

// plan counts the kernels and cuts them into pieces.
func (a *Attributor) plan(ctx context.Context) error {
	a.labels.ids = map[groupKey]int32{}
	runs := a.runs.Sorted()
	for step, r := 0, runs.Next(); r != nil; step, r = step+1, runs.Next() {
		if err := interrupted(ctx, step); err != nil {
			return err
		}
		a.addRun(&a.gpus[r.Value.gpu], r.Key, &r.Value)
	}
	a.runs.Close()
	a.sets.Close()
	err := cmp.Or(a.runs.Err(), a.sets.Err())
	for i := range a.gpus {
		a.gpus[i].covered, err = nil, cmp.Or(err, a.gpus[i].pieces.Err())
	}
	return err
}

func (a *Attributor) addRun(g *gpu, begin int64, r *run) {
	accounts, label := a.label(groupKey{r.account, r.ranges})
	length, kernel := r.end-begin, &a.accounts[r.account]
	g.Calls++
	g.KernelNs += length
	kernel.calls++
	kernel.durationNs += length
	for i := range accounts.ranges.len() {
		a.accounts[accounts.ranges.at(i)].kernels++
	}
	if float64(length) < g.intervalNs {
		a.each(accounts, func(c *account) { c.short++ })
	}
	if !kernel.hidden {
		a.gpuLanes.add(laneKey{kind: KernelLane, gpu: int32(g.GPU)}, r.account, begin, r.end)
	}
	if length > 0 {
		a.cut(g, accounts, piece{begin, begin, r.end, label}, a.markOverlaps(g, accounts, begin, r.end))
	}
}

func (a *Attributor) each(g group, change func(*account)) {
	change(&a.accounts[g.kernel])
	for i := range g.ranges.len() {
		change(&a.accounts[g.ranges.at(i)])
	}
}

// markOverlaps reports whether a kernel overlaps an earlier one.
func (a *Attributor) markOverlaps(g *gpu, accounts group, begin, end int64) bool {
	earlier, previous := g.overlaps.Next(begin, end)
	if previous && !g.marked {
		a.each(g.previous, func(c *account) { c.overlapped++ })
	}
	if earlier {
		a.each(accounts, func(c *account) { c.overlapped++ })
	}
	g.previous, g.marked = accounts, earlier
	return earlier
}

// cut credits each account with the part of a kernel's time that it does not have yet.
func (a *Attributor) cut(g *gpu, accounts group, whole piece, overlaps bool) {
	if g.covered == nil {
		g.covered, g.busyTo = make([]int64, len(a.accounts)), math.MinInt64
		simd.Fill(g.covered, math.MinInt64)
	}
	g.BusyNs += max(0, whole.end-max(whole.begin, g.busyTo))
	g.busyTo = max(g.busyTo, whole.end)

	together := whole.label != noLabel && (!overlaps || g.isNew(accounts, whole.begin))
	if together {
		g.pieces.Append(whole)
	}
	for i := -1; i < accounts.ranges.len(); i++ {
		id := accounts.kernel
		if i >= 0 {
			id = accounts.ranges.at(i)
		}
		begin := max(whole.begin, g.covered[id])
		if begin >= whole.end {
			continue
		}
		a.accounts[id].busyNs += whole.end - begin
		if g.covered[id] = whole.end; !together {
			g.pieces.Append(piece{whole.due, begin, whole.end, id})
		}
	}
}

// isNew reports whether none of the accounts has any time after begin.
func (g *gpu) isNew(accounts group, begin int64) bool {
	for i := range accounts.ranges.len() {
		if g.covered[accounts.ranges.at(i)] > begin {
			return false
		}
	}
	return g.covered[accounts.kernel] <= begin
}
