package events

import (
	"context"
	"math"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// queueSlackNs is how far the timestamps of two dispatches that one queue ran in turn may overlap.
// 568 ns has been seen on an MI350X.
const queueSlackNs = 1000

// queueID tells apart the queues of a GPU, which each process numbers for itself.
func (c *call) queueID() uint64 { return c.queue ^ uint64(c.pid)<<40 }

// gpuState is what a Table keeps for each GPU.
type gpuState struct {
	intervalNs float64
	// overlaps lists, in order, only the dispatches that overlap another or seem to.
	overlaps spill.List[overlap]
	// before has the ends of the dispatches before the window. after has the beginnings of those after it,
	// negated, so that in both the greatest time is the nearest to the window.
	before, after frontier
	// serialUntilNs is the end of the last dispatch to be launched, for as long as each has begun after the
	// one launched before it ended. It is math.MaxInt64 once one has not.
	serialUntilNs int64
}

// addLaunched takes the dispatches in the window, in order of launch.
func (g *gpuState) addLaunched(l *launch) {
	if l.beginNs < g.serialUntilNs {
		g.serialUntilNs = math.MaxInt64
	} else {
		g.serialUntilNs = l.endNs
	}
}

// mayOverlap is false if it is already certain that no dispatch overlaps another.
func (g *gpuState) mayOverlap() bool {
	return g.serialUntilNs == math.MaxInt64 || g.before != emptyFrontier || g.after != emptyFrontier
}

// overlap has the fields of the Dispatch at a position in the table.
type overlap struct {
	position, ownFromNs int64
	overlapped          bool
}

// frontier is all that must be known of some dispatches to tell whether a later one overlaps them.
type frontier struct {
	// latestNs is the latest end, queue is the queue of that dispatch, and otherNs is the latest end on any other.
	latestNs, otherNs int64
	queue             uint64
}

var emptyFrontier = frontier{latestNs: math.MinInt64, otherNs: math.MinInt64}

func (f *frontier) add(queue uint64, endNs int64) {
	if queue != f.queue {
		f.otherNs = max(f.otherNs, min(f.latestNs, endNs))
	}
	if endNs > f.latestNs {
		f.latestNs, f.queue = endNs, queue
	}
}

// overlaps reports whether a dispatch that begins at a time overlaps any of the frontier's by more than the slack.
func (f *frontier) overlaps(queue uint64, beginNs int64) bool {
	return beginNs < f.latestNs && (queue != f.queue || f.latestNs-beginNs > queueSlackNs || beginNs < f.otherNs)
}

// addOutside takes a dispatch that does not touch the window. It may still overlap one that does.
func (g *gpuState) addOutside(l *launch, window capture.Bounds) {
	switch {
	case l.beginNs == l.endNs:
	case l.endNs < window.FromNs:
		g.before.add(l.queueID(), l.endNs)
	default:
		g.after.add(l.queueID(), -l.beginNs)
	}
}

// overlapFinder takes the dispatches of one GPU in order of their beginnings, without those that take no
// time. A dispatch that overlaps any later one overlaps the next, so each is settled when the next comes.
type overlapFinder struct {
	*gpuState
	earlier frontier
	// last is the dispatch that is not settled yet.
	last                   overlap
	lastBeginNs, lastEndNs int64
}

func (f *overlapFinder) add(position, beginNs int64, c *call) {
	queue := c.queueID()
	next := overlap{position, beginNs, f.earlier.overlaps(queue, beginNs)}
	if next.overlapped {
		f.last.overlapped = f.last.overlapped || beginNs < f.lastEndNs
	} else if beginNs < f.earlier.latestNs {
		next.ownFromNs = min(f.earlier.latestNs, c.endNs)
	}
	next.overlapped = next.overlapped || f.before.overlaps(queue, beginNs) || f.after.overlaps(queue, -c.endNs)
	f.settle()
	f.earlier.add(queue, c.endNs)
	f.last, f.lastBeginNs, f.lastEndNs = next, beginNs, c.endNs
}

func (f *overlapFinder) settle() {
	if f.last.overlapped || f.last.ownFromNs != f.lastBeginNs {
		f.overlaps.Append(f.last)
	}
}

// findOverlaps takes a pass of its own, so that a reader of the table need not look ahead.
func (t *Table) findOverlaps(ctx context.Context) error {
	finders, needed := make([]overlapFinder, len(t.gpus)), false
	for i := range finders {
		finders[i] = overlapFinder{gpuState: &t.gpus[i], earlier: emptyFrontier}
		needed = needed || t.gpus[i].mayOverlap()
	}
	if !needed {
		return nil
	}
	err := each(ctx, t, &t.dispatches, func(position, beginNs int64, j *joined) error {
		if j.device != NoDevice && beginNs < j.endNs {
			finders[j.device].add(position, beginNs, &j.call)
		}
		return nil
	})
	for i := range finders {
		finders[i].settle()
	}
	return err
}
