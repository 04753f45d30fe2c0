package tracetable

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// maxOpen is how many ranges of one thread or process are followed at once. An application that
// never pops would otherwise cost memory for each push.
const maxOpen = 1024

// work is some kernels of one GPU: how many, the first beginning and the last end.
type work struct {
	gpu                int32
	count, first, last int64
}

func addWork(all []work, w work) []work {
	for i := range all {
		if a := &all[i]; a.gpu == w.gpu {
			a.count, a.first, a.last = a.count+w.count, min(a.first, w.first), max(a.last, w.last)
			return all
		}
	}
	return append(all, w)
}

// launch is a kernel, keyed by the time of its launch.
type launch struct {
	work
	pid, tid int32
}

// rangeRow is a marker with what it launched on one GPU. gpu is -1 if there is nothing, and count
// is -1 if it is not known.
type rangeRow struct {
	marker
	begin int64
	work
}

// scope is the open ranges of a thread or a process. Launches gather in recent, and are handed to
// each range only when one begins or ends, so that a launch costs the same at any depth.
type scope struct {
	open   []openRange
	recent []work
	until  int64 // no range ends before this
}

type openRange struct {
	marker
	begin    int64
	launched []work
}

// scopeKey is a thread, or with wholeProcess for a tid, a process.
type scopeKey struct{ pid, tid int32 }

const wholeProcess = math.MinInt32

// meeting is a sweep over markers and launches, in order of host time.
type meeting struct {
	rows    *spill.Sorter[rangeRow]
	scopes  map[scopeKey]*scope
	pids    map[int32]int32 // by tid, for kernels whose trace does not tell their process
	sweepAt int             // the number of scopes at which the empty ones are dropped
}

// meet makes the rows of the ranges table.
func (e *Events) meet(launches *spill.Merger[launch]) {
	m := meeting{rows: &e.ranges, scopes: map[scopeKey]*scope{}, pids: map[int32]int32{}}
	markers := e.markers.Sorted()
	for l, r := launches.Next(), markers.Next(); l != nil || r != nil; {
		if r != nil && (l == nil || r.Key <= l.Key) {
			m.begin(r.Key, r.Value)
			r = markers.Next()
		} else {
			m.launch(l.Key, &l.Value)
			l = launches.Next()
		}
	}
	m.sweep(math.MaxInt64)
	e.markers.Close()
}

func (m *meeting) begin(now int64, r marker) {
	if r.end == now {
		m.emit(&openRange{marker: r, begin: now})
		return
	}
	if len(m.scopes) >= m.sweepAt {
		m.sweep(now)
	}
	key := scopeKey{r.pid, wholeProcess}
	if r.kind == capture.ThreadRange {
		key.tid, m.pids[r.tid] = r.tid, r.pid
	}
	s := m.scopes[key]
	if s == nil {
		s = &scope{}
		m.scopes[key] = s
	}
	if m.settle(s, now); len(s.open) == maxOpen {
		m.rows.Add(now, rangeRow{r, now, work{gpu: -1, count: -1}})
		return
	}
	s.open, s.until = append(s.open, openRange{marker: r, begin: now}), min(s.until, r.end)
}

func (m *meeting) launch(now int64, l *launch) {
	thread := scopeKey{l.pid, l.tid}
	if l.pid == 0 {
		thread.pid = m.pids[l.tid]
	}
	for _, key := range [...]scopeKey{thread, {l.pid, wholeProcess}} {
		if s := m.scopes[key]; s != nil {
			if now >= s.until {
				m.settle(s, now)
			}
			s.recent = addWork(s.recent, l.work)
		}
	}
}

// settle hands out the recent launches, and emits the ranges that have ended.
func (m *meeting) settle(s *scope, now int64) {
	if len(s.recent) == 0 && now < s.until {
		return
	}
	kept := s.open[:0]
	s.until = math.MaxInt64
	for i := range s.open {
		r := &s.open[i]
		for _, w := range s.recent {
			r.launched = addWork(r.launched, w)
		}
		if r.end <= now {
			m.emit(r)
		} else {
			kept, s.until = append(kept, *r), min(s.until, r.end)
		}
	}
	s.open, s.recent = kept, s.recent[:0]
}

func (m *meeting) sweep(now int64) {
	byThread := func(a, b scopeKey) int { return cmp.Or(cmp.Compare(a.pid, b.pid), cmp.Compare(a.tid, b.tid)) }
	for _, key := range slices.SortedFunc(maps.Keys(m.scopes), byThread) { // so that ties fall the same way each time
		s := m.scopes[key]
		if m.settle(s, now); len(s.open) > 0 {
			continue
		}
		if delete(m.scopes, key); m.pids[key.tid] == key.pid {
			delete(m.pids, key.tid)
		}
	}
	m.sweepAt = 2*len(m.scopes) + 256
}

func (m *meeting) emit(r *openRange) {
	if len(r.launched) == 0 {
		m.rows.Add(r.begin, rangeRow{r.marker, r.begin, work{gpu: -1}})
	}
	for _, w := range r.launched {
		m.rows.Add(w.first, rangeRow{r.marker, r.begin, w})
	}
}
