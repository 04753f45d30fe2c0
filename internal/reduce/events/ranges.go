package events

import (
	"cmp"
	"context"
	"math"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// MaxOpen is how many open ranges of one thread or process have their dispatches counted in RangeRows.
// An application that never pops its ranges would otherwise cost memory for each push.
const MaxOpen = 1024

// RangeRow is a marker with the dispatches that it launched on one GPU, in the window or out of it.
type RangeRow struct {
	capture.Marker
	// TimeNs is GPUBeginNs if there are dispatches, and BeginNs if there are none.
	TimeNs int64
	// Kernels counts the dispatches. It is -1 if more than MaxOpen ranges were open.
	Kernels int64
	// These three are known only if there are dispatches.
	GPU                  int
	GPUBeginNs, GPUEndNs int64
}

// RangeRows passes to yield, in order of TimeNs, the markers that touch the window or whose dispatches reach
// into it. The row is valid until yield returns. The table must have been built with Options.Rows.
func (t *Table) RangeRows(ctx context.Context, yield func(*RangeRow) error) error {
	var row RangeRow
	return each(ctx, t, &t.rangeRows, func(_, timeNs int64, r *rangeRow) error {
		if !t.window.Touches(r.beginNs, r.endNs) && (r.count <= 0 || !t.window.Touches(r.beginNs, r.lastNs)) {
			return nil
		}
		row = RangeRow{TimeNs: timeNs, Kernels: r.count, GPU: -1, GPUBeginNs: r.firstNs, GPUEndNs: r.lastNs}
		if r.device != NoDevice {
			row.GPU = t.Header.Devices[r.device].Index
		}
		row.Marker = capture.Marker{
			Name: t.texts.Get(r.name), Kind: r.kind, PID: int(r.pid), TID: int(r.tid),
			BeginNs: r.beginNs, EndNs: r.endNs,
		}
		return yield(&row)
	})
}

// rangeRow is a RangeRow as it is sorted.
type rangeRow struct {
	marker
	beginNs int64
	work
}

func compareRangeRows(a, b *rangeRow) int {
	return cmp.Or(cmp.Compare(a.beginNs, b.beginNs), cmp.Compare(b.endNs, a.endNs), cmp.Compare(a.device, b.device))
}

// work sums up some dispatches of one GPU: their number, the first beginning and the last end.
type work struct {
	device                 int32
	count, firstNs, lastNs int64
}

// addWork adds to a list that has one item for each GPU.
func addWork(all []work, w work) []work {
	for i := range all {
		if a := &all[i]; a.device == w.device {
			*a = work{w.device, a.count + w.count, min(a.firstNs, w.firstNs), max(a.lastNs, w.lastNs)}
			return all
		}
	}
	return append(all, w)
}

// openRange is a range with what it has launched so far.
type openRange struct {
	marker
	beginNs  int64
	launched []work
}

// beginRange adds a range to its scope. The scope is nil for a marker that takes no time.
func (t *Table) beginRange(in *scope, r openRange) {
	switch {
	case in == nil:
		t.rangeRows.Add(r.beginNs, rangeRow{r.marker, r.beginNs, work{device: NoDevice}})
	case len(in.ranges) == MaxOpen:
		t.rangeRows.Add(r.beginNs, rangeRow{r.marker, r.beginNs, work{device: NoDevice, count: -1}})
	default:
		in.distribute()
		in.ranges = append(in.ranges, r)
	}
}

// endRanges makes the rows of a scope's ranges that have ended, and returns when the next one ends.
func (t *Table) endRanges(in *scope, nowNs int64) (nextEndNs int64) {
	in.distribute()
	nextEndNs = math.MaxInt64
	kept := 0
	for i := range in.ranges {
		r := &in.ranges[i]
		if r.endNs > nowNs {
			nextEndNs, in.ranges[kept] = min(nextEndNs, r.endNs), *r
			kept++
			continue
		}
		if len(r.launched) == 0 {
			t.rangeRows.Add(r.beginNs, rangeRow{r.marker, r.beginNs, work{device: NoDevice}})
		}
		for _, w := range r.launched {
			t.rangeRows.Add(w.firstNs, rangeRow{r.marker, r.beginNs, w})
		}
	}
	in.ranges = in.ranges[:kept]
	return nextEndNs
}

// distribute adds the recent launches to every open range. That is done only when a range begins or ends,
// so that a launch costs the same at any depth of nesting.
func (s *scope) distribute() {
	for _, w := range s.recent {
		for i := range s.ranges {
			s.ranges[i].launched = addWork(s.ranges[i].launched, w)
		}
	}
	s.recent = s.recent[:0]
}

// innermost returns the name of the open range that began last. Of two that began together, it is the
// one that ends first.
func innermost(scopes []*scope) spill.Text {
	var inner *openRange
	for _, s := range scopes {
		if len(s.ranges) == 0 {
			continue
		}
		last := &s.ranges[len(s.ranges)-1]
		if inner == nil || cmp.Or(cmp.Compare(inner.beginNs, last.beginNs), cmp.Compare(last.endNs, inner.endNs)) < 0 {
			inner = last
		}
	}
	if inner == nil {
		return 0
	}
	return inner.name
}
