package kernels

import "github.com/rocspm/rocspm/internal/capture"

// Events and Attributor share the rules in this file, so that they agree.

// maxNs is far beyond any uptime, and low enough that no difference of times overflows.
const maxNs = 1 << 61

// possibleTimes returns an event's times, made possible: an end before the beginning becomes the beginning.
func possibleTimes(begin, end int64) (int64, int64) {
	begin = min(max(begin, -maxNs), maxNs)
	return begin, min(max(end, begin), maxNs)
}

// intervalNs returns a GPU's sampling interval at its peak clock, the longest if it has several.
// A kernel that takes less is short: its values are mostly those of its neighbours.
func intervalNs(h *capture.Header, gpu int) (ns float64) {
	for _, s := range h.Streams {
		if s.GPU == gpu && h.Device(gpu).ClockHz > 0 {
			ns = max(ns, float64(s.Interval)*1e9/h.Device(gpu).ClockHz)
		}
	}
	return ns
}

// queueSlackNs is how far the times of two kernels that one queue ran in turn may overlap.
// 568 ns has been seen on an MI350X.
const queueSlackNs = 1000

// queueOf tells apart the queues of a GPU, which each process numbers for itself.
func queueOf(pid int32, queue uint64) uint64 { return queue ^ uint64(pid)<<40 }

// overlapFinder finds which of one GPU's kernels share time with another. They must come in order of
// their beginnings, without those that take no time. The zero value has seen none.
type overlapFinder struct {
	started         bool
	lastEnd, maxEnd int64
	queue           uint64 // of the kernel that ends at maxEnd
	otherEnd        int64  // the latest on any other queue
}

// next reports whether a kernel overlaps an earlier one, and whether it overlaps the one just
// before it. A kernel that overlaps any later one overlaps the next, so that settles the one before.
// from is where its credit begins: at the end of the kernel before, if it only seems to overlap that.
func (o *overlapFinder) next(queue uint64, begin, end int64) (from int64, earlier, previous bool) {
	if !o.started {
		*o = overlapFinder{true, begin, begin, queue, begin}
	}
	from, earlier, previous = begin, begin < o.maxEnd, begin < o.lastEnd
	if earlier && queue == o.queue && o.maxEnd-begin <= queueSlackNs && begin >= o.otherEnd {
		from, earlier, previous = min(o.maxEnd, end), false, false
	}
	if queue != o.queue {
		o.otherEnd = max(o.otherEnd, min(o.maxEnd, end))
	}
	if end > o.maxEnd {
		o.maxEnd, o.queue = end, queue
	}
	o.lastEnd = end
	return from, earlier, previous
}
