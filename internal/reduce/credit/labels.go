package credit

import "github.com/rocspm/rocspm/internal/reduce/events"

// label numbers something that samples are credited to. The first labels are the table's IDs. The rest each
// stand for a set of ranges, so that one piece of time can serve a kernel and all its ranges, however deep
// they nest. The sums of a set are added to each of its ranges at the end.
type label = int32

const (
	noLabel label = -1
	// Past either of these limits a new set gets no label, and each of its ranges gets a piece of its own.
	maxSets     = 1 << 14
	maxSetBytes = 4 << 20
)

// setLabels gives labels to sets of ranges.
type setLabels struct {
	table *events.Table
	// sets has the ranges of each label after the IDs.
	sets  []events.IDs
	known map[events.RangeSet]label
	bytes int
	// last is the set that was looked up last, which is usually the next one too.
	last struct {
		set   events.RangeSet
		ids   events.IDs
		label label
	}
}

// count returns the number of labels, including the IDs.
func (l *setLabels) count() int { return len(l.table.Keys) + len(l.sets) }

// find returns the ranges of a set, and its label or noLabel.
func (l *setLabels) find(set events.RangeSet) (events.IDs, label) {
	switch set {
	case 0:
		return "", noLabel
	case l.last.set:
		return l.last.ids, l.last.label
	}
	ids := l.table.RangesOf(set)
	found, known := l.known[set]
	if !known {
		found = noLabel
		if len(l.sets) < maxSets && l.bytes < maxSetBytes {
			found = label(l.count())
			l.known[set], l.sets, l.bytes = found, append(l.sets, ids), l.bytes+len(ids)
		}
	}
	l.last.set, l.last.ids, l.last.label = set, ids, found
	return ids, found
}
