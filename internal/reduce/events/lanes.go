package events

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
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
	Kind LaneKind
	// GPU is -1 on the host, and where there are too many lanes to keep them apart.
	GPU int
	// PID and TID are set for ranges and marks.
	PID, TID int
	// Row counts the lanes of one GPU or thread. Nested ranges and overlapping kernels lie in further rows.
	Row   int
	Title string
	Spans []Span
}

// Span is one event, or several neighbours that were merged to keep the timeline small.
type Span struct {
	Name           string
	BeginNs, EndNs int64
	Count          int64
	// Mixed says that the events have several names. If one of them has most of the time, it is Name.
	Mixed bool
	// IdleNs is the time between the events, in which none of them ran.
	IdleNs int64
	// Key is that of the kernels, if they all have the same. It is nil for other events.
	Key *Key
}

// JoinSpans merges neighbouring spans into one.
func JoinSpans(spans []Span) Span {
	s := spans[0]
	for _, next := range spans[1:] {
		s.IdleNs += next.IdleNs + max(next.BeginNs-s.EndNs, 0)
		s.EndNs = next.EndNs
		if next.Key != s.Key {
			s.Key = nil
		}
		s.Count += next.Count
		s.Mixed = s.Mixed || next.Mixed || next.Name != s.Name
	}
	return s
}

// Lanes returns the events as a timeline of at most maxSpans spans, over all lanes. Hidden kernels are left out.
func (t *Table) Lanes(ctx context.Context, maxSpans int) ([]Lane, error) {
	if maxSpans <= 0 {
		return nil, nil
	}
	host := timeline{limit: maxSpans}
	if slices.ContainsFunc(t.Keys, func(k Key) bool { return k.Kind == Kernel }) {
		host.limit /= 2
	}
	err := t.Markers(ctx, func(m *Marker) {
		key := laneKey{kind: RangeLane, gpu: -1, pid: m.PID, tid: m.TID}
		if t.Keys[m.ID].Kind == Mark {
			key.kind = MarkLane
		}
		host.add(key, m.ID, NoID, m.BeginNs, m.EndNs)
	})
	if err != nil {
		return nil, err
	}
	gpus := timeline{limit: maxSpans - host.spans}
	err = t.Dispatches(ctx, func(d *Dispatch) error {
		if !d.Hidden && d.ID != NoID {
			gpus.addKernel(t.Keys, t.NameIDs, d.ID, d.BeginNs, d.EndNs)
		}
		return nil
	})
	return append(gpus.finish(t.Keys), host.finish(t.Keys)...), err
}

// KernelLanes is Lanes for the kernels that list passes to add, in order of their beginnings. keys and nameIDs are
// those of the table that the kernels came from.
func KernelLanes(keys []Key, nameIDs []ID, maxSpans int, list func(add func(id ID, beginNs, endNs int64))) []Lane {
	gpus := timeline{limit: maxSpans}
	list(func(id ID, beginNs, endNs int64) { gpus.addKernel(keys, nameIDs, id, beginNs, endNs) })
	return gpus.finish(keys)
}

// Events that would need more lanes or rows than these share the last one.
const (
	maxLanes = 256
	maxRows  = 16
)

// timeline keeps at most limit spans. Neighbours that fit together within resolutionNs are merged, and that
// grows whenever there are too many spans. So long events stay as they are, and so do long pauses.
type timeline struct {
	limit, spans int
	resolutionNs int64
	tracks       map[laneKey]*track
	lanes        int
	// last is the track of the last event, which is usually that of the next.
	last *track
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

// span is a Span whose name is an ID.
type span struct {
	begin, end, count, idle int64
	// key is NoID unless all the events are kernels of one key.
	name, key ID
	mixed     bool
	// lead is how much more time name has than the other names, as in the Boyer-Moore majority vote.
	lead int64
}

func (t *timeline) addKernel(keys []Key, nameIDs []ID, id ID, begin, end int64) {
	t.add(laneKey{kind: KernelLane, gpu: int32(keys[id].GPU)}, nameIDs[id], id, begin, end)
}

// add takes the events in order of their beginnings.
func (t *timeline) add(key laneKey, name, id ID, begin, end int64) {
	if t.limit <= 0 {
		return
	}
	if t.last == nil || t.last.key != key {
		t.last = t.track(key)
	}
	row := t.row(t.last, begin)
	s := span{begin: begin, end: end, count: 1, name: name, key: id, lead: end - begin + 1}
	if n := len(*row); n > 0 && t.join(&(*row)[n-1], &s) {
		return
	}
	*row = simd.Append(*row, s)
	t.spans++
	if t.spans > t.limit {
		t.coarsen()
	}
}

// hasRoom reports whether another lane would still leave most of the spans for detail.
func (t *timeline) hasRoom() bool { return t.lanes < min(maxLanes, t.limit/4) }

func (t *timeline) track(key laneKey) *track {
	if t.tracks == nil {
		t.tracks = map[laneKey]*track{}
	}
	if t.tracks[key] == nil && !t.hasRoom() {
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
	if len(k.rows) < maxRows && t.hasRoom() {
		k.rows = append(k.rows, nil)
		t.lanes++
	}
	return &k.rows[len(k.rows)-1]
}

// join merges the next span into s, if they overlap or are small and close.
func (t *timeline) join(s, next *span) bool {
	if next.begin >= s.end && next.end-s.begin >= t.resolutionNs {
		return false
	}
	if s.key != next.key {
		s.key = NoID
	}
	s.idle += next.idle + max(next.begin-s.end, 0)
	s.end, s.count = max(s.end, next.end), s.count+next.count
	s.mixed = s.mixed || next.mixed || s.name != next.name
	if s.name == next.name {
		s.lead += next.lead
	} else if s.lead >= next.lead {
		s.lead -= next.lead
	} else {
		s.name, s.lead = next.name, next.lead-s.lead
	}
	return true
}

// coarsen makes room for a quarter more spans.
func (t *timeline) coarsen() {
	for t.spans > max(t.limit*3/4, t.lanes) {
		t.resolutionNs, t.spans = max(2, t.resolutionNs+t.resolutionNs/2), 0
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

func (t *timeline) finish(keys []Key) (lanes []Lane) {
	for key, k := range t.tracks {
		for i, row := range k.rows {
			lane := Lane{
				Kind: key.kind, GPU: int(key.gpu), PID: int(key.pid), TID: int(key.tid), Row: i, Title: key.title(i),
			}
			lane.Spans = slices.Grow(lane.Spans, len(row))
			for _, s := range row {
				to := Span{keys[s.name].Name, s.begin, s.end, s.count, s.mixed, s.idle, nil}
				if s.key != NoID {
					to.Key = &keys[s.key]
				}
				lane.Spans = append(lane.Spans, to)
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
