package capture

import (
	"math"
	"time"
)

// Window is the part of a recording that --from and --to choose. Both count from the header's
// StartNs, and zero is no limit.
type Window struct{ From, To time.Duration }

// Whole reports whether the window leaves nothing out.
func (w Window) Whole() bool { return w == Window{} }

// Bounds is a Window on CLOCK_BOOTTIME. A sample lies inside if it ends after FromNs and not after ToNs.
type Bounds struct{ FromNs, ToNs int64 }

// Bounds places the window in a recording.
func (w Window) Bounds(h *Header) Bounds {
	b := Bounds{math.MinInt64, math.MaxInt64}
	if w.From != 0 {
		b.FromNs = ClampNs(h.StartNs) + ClampNs(int64(w.From))
	}
	if w.To != 0 {
		b.ToNs = ClampNs(h.StartNs) + ClampNs(int64(w.To))
	}
	return b
}

// ClampNs holds a time within 36 years of boot, so that no sum of a few times overflows.
func ClampNs(ns int64) int64 { return min(max(ns, -1<<60), 1<<60) }

// Touches reports whether any of the time from begin to end lies inside, or on an edge.
func (b Bounds) Touches(begin, end int64) bool { return end >= b.FromNs && begin <= b.ToNs }

// Include widens the bounds to two times.
func (b *Bounds) Include(begin, end int64) {
	b.FromNs = min(b.FromNs, begin, end)
	b.ToNs = max(b.ToNs, begin, end)
}

// Rows returns the rows of a batch that lie inside: those from up to to.
func (b Bounds) Rows(batch *Batch) (from, to int) {
	from = batch.RowsUntil(b.FromNs)
	return from, max(from, batch.RowsUntil(b.ToNs))
}
