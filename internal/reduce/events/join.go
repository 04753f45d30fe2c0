package events

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// joiner gives each launch the ranges that were open at its time. A range includes its beginning and not
// its end. A thread with no open range of its own works for those of the other threads of its process.
type joiner struct {
	table  *Table
	scopes map[scopeKey]*scope
	// threads has the scopes of each process's threads. It has an item for every process in scopes.
	threads map[int32][]*scope
	// pids maps a thread to its process, for kernels whose trace does not tell their process.
	pids map[int32]int32
	// pruneAt is the number of scopes at which the empty ones are dropped.
	pruneAt int
	// hiddenIDs maps the ID of a kernel to that of its calls outside Options.Range.
	hiddenIDs map[ID]ID
	// splitIDs has the IDs that Options.SplitByRange has added.
	splitIDs map[placement]ID
	current  enclosure

	ids     []ID
	encoded []byte
}

// enclosure is the ranges around the last launch. They hold for its thread until a range begins or ends.
type enclosure struct {
	thread  scopeKey
	untilNs int64
	scopes  []*scope
	ranges  RangeSet
	// selected says that the launch passes Options.Range.
	selected  bool
	innermost spill.Text
}

// scopeKey is a thread, or with wholeProcess as its tid, a process.
type scopeKey struct{ pid, tid int32 }

const wholeProcess = math.MinInt32

// scope is the open ranges of a thread or a process.
type scope struct {
	// names has one item for all the open ranges of each name, so it is bounded however many never end.
	names []openName
	// ranges has each open range on its own, for its rows. It is empty without Options.Rows.
	ranges []openRange
	// recent is what has been launched since ranges last changed.
	recent []work
	// No range ends before untilNs.
	untilNs int64
}

type openName struct {
	id      ID
	selects bool
	endNs   int64
}

// join passes over launches and markers in order of host time, and fills a table's dispatches and range rows.
func join(ctx context.Context, t *Table, unjoined *spill.Sorter[launch]) error {
	j := &joiner{
		table: t, scopes: map[scopeKey]*scope{}, threads: map[int32][]*scope{}, pids: map[int32]int32{},
		hiddenIDs: map[ID]ID{}, splitIDs: map[placement]ID{}, current: enclosure{untilNs: math.MinInt64},
	}
	launches, markers := unjoined.Sorted(), t.markers.Sorted()
	l, m := launches.Next(), markers.Next()
	for step := int64(0); l != nil || m != nil; step++ {
		if err := interrupted(ctx, step); err != nil {
			return err
		}
		if m != nil && (l == nil || m.Key <= l.Key) {
			j.addMarker(m.Key, &m.Value)
			m = markers.Next()
		} else {
			j.addLaunch(l.Key, &l.Value)
			l = launches.Next()
		}
	}
	j.prune(math.MaxInt64)
	return cmp.Or(unjoined.Err(), t.Err())
}

func (j *joiner) addMarker(beginNs int64, m *marker) {
	var in *scope
	if beginNs < m.endNs {
		j.current.untilNs = math.MinInt64
		in = j.scopeOf(beginNs, m)
		name := openName{m.id, m.selects, m.endNs}
		if m.id != NoID {
			name.id = j.table.NameIDs[m.id]
		}
		in.open(name)
	}
	if j.table.Options.Rows && !m.elsewhere {
		j.table.beginRange(in, openRange{marker: *m, beginNs: beginNs})
	}
}

func (s *scope) open(name openName) {
	s.untilNs = min(s.untilNs, name.endNs)
	for i := range s.names {
		if open := &s.names[i]; open.id == name.id && open.selects == name.selects {
			open.endNs = max(open.endNs, name.endNs)
			return
		}
	}
	s.names = append(s.names, name)
}

// scopeOf returns the scope of a range that begins now, without the ranges that have ended.
func (j *joiner) scopeOf(nowNs int64, m *marker) *scope {
	if len(j.scopes) >= j.pruneAt {
		j.prune(nowNs)
	}
	key := scopeKey{m.pid, wholeProcess}
	if m.kind == capture.ThreadRange && m.tid != 0 {
		key.tid = m.tid
		j.pids[m.tid] = m.pid
	}
	in := j.scopes[key]
	if in == nil {
		in = &scope{}
		j.scopes[key] = in
		j.addToProcess(key, in)
	}
	j.expire(in, nowNs)
	return in
}

func (j *joiner) addToProcess(key scopeKey, in *scope) {
	threads := j.threads[key.pid]
	if key.tid != wholeProcess {
		threads = append(threads, in)
	}
	j.threads[key.pid] = threads
}

func (j *joiner) addLaunch(nowNs int64, l *launch) {
	t, around := j.table, &j.current
	if thread := (scopeKey{l.pid, l.tid}); thread != around.thread || nowNs >= around.untilNs {
		j.enclose(thread, nowNs)
	}
	if t.Options.Rows && l.device != NoDevice {
		for _, s := range around.scopes {
			s.recent = addWork(s.recent, work{int32(l.device), 1, l.beginNs, l.endNs})
		}
	}
	if l.flags&outside != 0 {
		return
	}
	if l.device != NoDevice {
		t.gpus[l.device].addLaunched(l)
	}
	d := joined{call: l.call, ranges: around.ranges, innermost: around.innermost}
	if l.flags&launchMeasured != 0 {
		d.launchNs = nowNs
	}
	if !around.selected {
		d.id, d.flags = j.hiddenID(d.id), d.flags|hidden
	}
	if t.Options.SplitByRange && d.flags&hidden == 0 {
		d.id = j.splitID(d.id, d.ranges)
	}
	t.dispatches.Add(l.beginNs, d)
}

// hiddenID returns the ID for those calls of a kernel that are outside Options.Range.
func (j *joiner) hiddenID(id ID) ID {
	if id == NoID {
		return NoID
	}
	twin, known := j.hiddenIDs[id]
	if !known {
		key := j.table.Keys[id]
		key.Hidden |= ByRange
		twin = j.table.addTwin(id, key)
		j.hiddenIDs[id] = twin
	}
	return twin
}

// enclose sets current for a launch by a thread.
func (j *joiner) enclose(thread scopeKey, nowNs int64) {
	t, around := j.table, &j.current
	*around = enclosure{thread: thread, untilNs: math.MaxInt64, scopes: around.scopes[:0]}
	pid := j.processOf(thread)
	j.include(j.scopes[scopeKey{pid, thread.tid}], nowNs)
	if len(around.scopes) == 0 {
		for _, other := range j.threads[pid] {
			j.include(other, nowNs)
		}
	}
	j.include(j.scopes[scopeKey{pid, wholeProcess}], nowNs)

	around.selected, around.innermost = t.Options.Range == nil, innermost(around.scopes)
	j.ids, j.encoded = j.ids[:0], j.encoded[:0]
	for _, s := range around.scopes {
		for _, name := range s.names {
			around.selected = around.selected || name.selects
			if name.id != NoID {
				j.ids = append(j.ids, name.id)
			}
		}
	}
	slices.Sort(j.ids)
	for _, id := range slices.Compact(j.ids) {
		j.encoded = binary.LittleEndian.AppendUint32(j.encoded, uint32(id))
	}
	around.ranges = RangeSet(t.rangeSets.Put(string(j.encoded)))
}

// processOf returns the pid of a thread. If the trace of kernels has none, it is that of the thread's
// ranges, or of the only process with ranges.
func (j *joiner) processOf(thread scopeKey) int32 {
	pid := cmp.Or(thread.pid, j.pids[thread.tid])
	if pid == 0 && len(j.threads) == 1 {
		for only := range j.threads {
			return only
		}
	}
	return pid
}

// include adds a scope, which may be nil, to current if it has open ranges.
func (j *joiner) include(in *scope, nowNs int64) {
	if in == nil {
		return
	}
	j.expire(in, nowNs)
	if around := &j.current; len(in.names) > 0 {
		around.scopes, around.untilNs = append(around.scopes, in), min(around.untilNs, in.untilNs)
	}
}

// expire takes the ranges that have ended out of a scope.
func (j *joiner) expire(in *scope, nowNs int64) {
	if nowNs < in.untilNs {
		return
	}
	in.untilNs = j.table.endRanges(in, nowNs)
	in.names = slices.DeleteFunc(in.names, func(name openName) bool { return name.endNs <= nowNs })
	for _, name := range in.names {
		in.untilNs = min(in.untilNs, name.endNs)
	}
}

// prune drops the scopes whose ranges have all ended. It goes in order of thread, so that rows with
// equal times come out in the same order on every run.
func (j *joiner) prune(nowNs int64) {
	byThread := func(a, b scopeKey) int { return cmp.Or(cmp.Compare(a.pid, b.pid), cmp.Compare(a.tid, b.tid)) }
	clear(j.threads)
	for _, key := range slices.SortedFunc(maps.Keys(j.scopes), byThread) {
		in := j.scopes[key]
		j.expire(in, nowNs)
		if len(in.names) > 0 {
			j.addToProcess(key, in)
			continue
		}
		delete(j.scopes, key)
		if j.pids[key.tid] == key.pid {
			delete(j.pids, key.tid)
		}
	}
	j.pruneAt = 2*len(j.scopes) + 256
}
