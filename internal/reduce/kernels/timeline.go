package kernels

import (
	"cmp"
	"fmt"
	"slices"
)

// LaneKind says what a lane shows.
type LaneKind uint8

// The kinds of lane.
const (
	KernelLane LaneKind = iota
	RangeLane
	MarkLane
)

// Lane is one track of the timeline. Its spans are in order and do not overlap.
type Lane struct {
	Kind     LaneKind
	GPU      int // -1 on the host, and where there are too many lanes to keep them apart
	PID, TID int // of ranges and marks
	Row      int // nested ranges and overlapping kernels lie in further rows
	Title    string
	Spans    []Span
}

// Span is one event, or several neighbours that were merged to keep the timeline small.
type Span struct {
	Name           string
	BeginNs, EndNs int64
	Count          int64
	Mixed          bool // the events have several names; if one has most of the time, it is Name
}

// JoinSpans makes one of some neighbours.
func JoinSpans(spans []Span) Span {
	s := spans[0]
	for _, next := range spans[1:] {
		s.EndNs = next.EndNs
		s.Count += next.Count
		s.Mixed = s.Mixed || next.Mixed || next.Name != s.Name
	}
	return s
}

// Events that would need more lanes or rows than these share the last.
const (
	maxLanes = 256
	maxRows  = 16
)

// timeline keeps at most limit spans. Neighbours that fit together within grain are merged, and grain
// grows whenever there are too many. So long events stay as they are, and so do long pauses.
type timeline struct {
	limit, spans int
	grain        int64
	tracks       map[laneKey]*track
	lanes        int
	last         *track
}

type laneKey struct {
	kind          LaneKind
	gpu, pid, tid int32
}

// track is the rows of one GPU or thread.
type track struct {
	key  laneKey
	rows [][]span
}

type span struct {
	begin, end, count int64
	account           int32
	mixed             bool
	lead              int64 // of account over other names, as in a majority vote by time
}

// add takes the events in order of their beginnings.
func (t *timeline) add(key laneKey, account int32, begin, end int64) {
	if t.limit <= 0 {
		return
	}
	if t.last == nil || t.last.key != key {
		t.last = t.track(key)
	}
	row := t.row(t.last, begin)
	s := span{begin: begin, end: end, count: 1, account: account, lead: end - begin + 1}
	if n := len(*row); n > 0 && t.join(&(*row)[n-1], &s) {
		return
	}
	*row = append(*row, s)
	t.spans++
	if t.spans > t.limit {
		t.coarsen()
	}
}

// roomy reports whether another lane would still leave most of the spans for detail.
func (t *timeline) roomy() bool { return t.lanes < min(maxLanes, t.limit/4) }

func (t *timeline) track(key laneKey) *track {
	if t.tracks == nil {
		t.tracks = map[laneKey]*track{}
	}
	if t.tracks[key] == nil && !t.roomy() {
		key = laneKey{kind: key.kind, gpu: -1}
	}
	if t.tracks[key] == nil {
		t.tracks[key] = &track{key: key, rows: [][]span{nil}}
		t.lanes++
	}
	return t.tracks[key]
}

// row returns the first row that is free at a time, or else the last.
func (t *timeline) row(k *track, ns int64) *[]span {
	for i, row := range k.rows {
		if len(row) == 0 || row[len(row)-1].end <= ns {
			return &k.rows[i]
		}
	}
	if len(k.rows) < maxRows && t.roomy() {
		k.rows = append(k.rows, nil)
		t.lanes++
	}
	return &k.rows[len(k.rows)-1]
}

// join merges the next span into s, if they overlap or are small and close.
func (t *timeline) join(s, next *span) bool {
	if next.begin >= s.end && next.end-s.begin >= t.grain {
		return false
	}
	s.end, s.count = max(s.end, next.end), s.count+next.count
	s.mixed = s.mixed || next.mixed || s.account != next.account
	if s.account == next.account {
		s.lead += next.lead
	} else if s.lead >= next.lead {
		s.lead -= next.lead
	} else {
		s.account, s.lead = next.account, next.lead-s.lead
	}
	return true
}

// coarsen makes room for a quarter more spans.
func (t *timeline) coarsen() {
	for t.spans > max(t.limit*3/4, t.lanes) {
		t.grain, t.spans = max(2, t.grain+t.grain/2), 0
		for _, k := range t.tracks {
			for r, row := range k.rows {
				kept := row[:min(1, len(row))]
				for i := 1; i < len(row); i++ {
					if !t.join(&kept[len(kept)-1], &row[i]) {
						kept = append(kept, row[i])
					}
				}
				k.rows[r] = append([]span(nil), kept...)
				t.spans += len(kept)
			}
		}
	}
}

func (t *timeline) finish(accounts []account) (lanes []Lane) {
	for key, k := range t.tracks {
		for i, row := range k.rows {
			lane := Lane{
				Kind: key.kind, GPU: int(key.gpu), PID: int(key.pid), TID: int(key.tid), Row: i, Title: key.title(i),
			}
			for _, s := range row {
				lane.Spans = append(lane.Spans, Span{accounts[s.account].name, s.begin, s.end, s.count, s.mixed})
			}
			lanes = append(lanes, lane)
		}
	}
	slices.SortFunc(lanes, func(a, b Lane) int {
		return cmp.Or(a.GPU-b.GPU, a.PID-b.PID, a.TID-b.TID, cmp.Compare(a.Kind, b.Kind), a.Row-b.Row)
	})
	return lanes
}

func (k laneKey) title(row int) string {
	title := [...]string{"Kernels", "Ranges", "Marks"}[k.kind]
	switch {
	case k.gpu >= 0:
		title += fmt.Sprintf(", GPU %d", k.gpu)
	case k.pid == 0 && k.tid == 0:
		title += ", others"
	default:
		title += fmt.Sprintf(", thread %d", k.tid)
	}
	if row > 0 {
		title += fmt.Sprintf(" (%d)", row+1)
	}
	return title
}
