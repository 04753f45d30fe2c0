// Package readings keeps what a GPU's sensors showed, such as its power and temperature, and sums that over any
// stretch of time.
//
// Readings are thousands of times sparser than samples, so they do not pass through bins. Whatever needs them keeps
// a Log and asks it about its own stretches. A stretch that takes part of a reading gets that reading's mean, and its
// share of the energy.
package readings

import (
	"math"
	"slices"
	"sort"

	"github.com/rocspm/rocspm/internal/capture"
)

// Log holds the readings of one GPU in bounded memory. When they are too many it joins neighbours, which keeps totals
// and extremes exact. The latest stay as they are, for those who ask about the present.
type Log struct {
	window capture.Bounds
	limit  int
	// entries are in order, and do not overlap.
	entries []entry
	// joinNs is the most time that an entry may get by joining others.
	joinNs int64
	total  Sums
	// endNs is where the latest reading ended.
	endNs int64
}

type entry struct {
	beginNs, endNs int64
	Sums
}

// recent is how many of the latest entries are never joined. It is over a second of readings.
const recent = 48

// NewLog returns an empty log of the time in a window. It shares a budget of memory with so many others.
func NewLog(window capture.Bounds, logs int) *Log {
	const budget, least, most = 1 << 16, 2 * recent, 1 << 14
	return &Log{window: window, limit: min(max(budget/max(logs, 1), least), most), endNs: math.MinInt64}
}

// Add takes a reading that passes Header.Check, and returns the nanoseconds of it that count. What lies outside the
// window does not, nor does the time that earlier readings have covered.
func (l *Log) Add(r *capture.Reading) (ns int64) {
	e := entry{beginNs: max(r.BeginNs, l.window.FromNs, l.endNs), endNs: min(r.EndNs, l.window.ToNs)}
	l.endNs = max(l.endNs, r.EndNs)
	if e.beginNs >= e.endNs {
		return 0
	}
	e.Add(new(sumsOf(r)), float64(e.endNs-e.beginNs)/float64(r.EndNs-r.BeginNs))
	l.total.Add(&e.Sums, 1)
	if l.entries = append(l.entries, e); len(l.entries) > l.limit {
		l.coarsen(l.limit * 3 / 4)
	}
	return e.endNs - e.beginNs
}

// coarsen joins neighbours, into ever longer entries, until there are at most so many, which is more than recent.
func (l *Log) coarsen(most int) {
	for l.join(); len(l.entries) > most; l.join() {
		l.joinNs = max(l.joinNs+l.joinNs/2, 1e6)
	}
}

func (l *Log) join() {
	old := max(len(l.entries)-recent, 0)
	joined := l.entries[:0]
	for i := range l.entries {
		e, n := &l.entries[i], len(joined)-1
		if i < old && n >= 0 && e.endNs-joined[n].beginNs <= l.joinNs {
			joined[n].Add(&e.Sums, 1)
			joined[n].endNs = e.endNs
		} else {
			joined = append(joined, *e)
		}
	}
	l.entries = joined
}

// Shrink frees memory, for a finished log that is kept beside so many others.
func (l *Log) Shrink(logs int) {
	l.coarsen(NewLog(l.window, logs).limit)
	l.entries = slices.Clone(l.entries)
}

// Forget drops the readings that end by some time. Total still has them.
func (l *Log) Forget(untilNs int64) { l.entries = l.entries[l.after(untilNs):] }

// after returns the position of the first entry that ends after a time.
func (l *Log) after(ns int64) int {
	return sort.Search(len(l.entries), func(i int) bool { return l.entries[i].endNs > ns })
}

// EndNs returns where the latest reading ended, or the least int64 if there has been none.
func (l *Log) EndNs() int64 { return l.endNs }

// Total returns the sums of all the readings.
func (l *Log) Total() *Sums { return &l.total }

// Over returns the sums of a stretch of time.
func (l *Log) Over(fromNs, toNs int64) (s Sums) {
	l.overlaps(fromNs, toNs, func(e *entry, share float64) { s.Add(&e.Sums, share) })
	return s
}

// Steps returns the sums of so many equal steps of time.
func (l *Log) Steps(beginNs, stepNs int64, count int) []Sums {
	steps := make([]Sums, count)
	for i := range steps {
		steps[i] = l.Over(beginNs+int64(i)*stepNs, beginNs+int64(i+1)*stepNs)
	}
	return steps
}

// Span returns the time from the first reading that the log holds to the last, and how many stretches it tells apart.
func (l *Log) Span() (span capture.Bounds, count int) {
	if count = len(l.entries); count > 0 {
		span = capture.Bounds{FromNs: l.entries[0].beginNs, ToNs: l.entries[count-1].endNs}
	}
	return span, count
}

// overlaps visits the entries that overlap a stretch, each with the share of it that does.
func (l *Log) overlaps(fromNs, toNs int64, visit func(e *entry, share float64)) {
	for i := l.after(fromNs); fromNs < toNs && i < len(l.entries) && l.entries[i].beginNs < toNs; i++ {
		e := &l.entries[i]
		visit(e, float64(min(e.endNs, toNs)-max(e.beginNs, fromNs))/float64(e.endNs-e.beginNs))
	}
}
