package kernels

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// launch is a kernel, keyed by the time of its launch.
type launch struct {
	begin, end    int64
	hostNs        int64 // 0 unless the time of the launch was measured
	queue         uint64
	id            int64 // as the listener numbers them
	gpu, pid, tid int32
}

// marker is a range or a mark, keyed by its beginning.
type marker struct {
	name     int64 // as the listener numbers them
	end      int64
	pid, tid int32
	kind     capture.MarkerKind
	again    bool // it is counted elsewhere, and here only to be credited with kernels
}

// sweep joins launches to the ranges that were open then, by passing over both in order of host
// time. A range holds its beginning and not its end. A thread with no open range of its own works
// for those of the other threads of its process. A sweep must be closed.
type sweep struct {
	launches spill.Sorter[launch]
	markers  spill.Sorter[marker]

	listener listener
	scopes   map[scopeKey]*scope
	threads  map[int32][]*scope // by pid, with an item for every process in scopes
	pids     map[int32]int32    // by tid, for kernels whose trace does not tell their process
	pruneAt  int                // the number of scopes at which the empty ones are dropped

	// The scopes around the last launch, which hold for its thread until a range begins or ends.
	thread scopeKey
	around []*scope
	until  int64
}

// listener is told what a sweep meets.
type listener interface {
	// begin reports whether r is to join the open ranges of s, which is nil if r takes no time.
	begin(r openRange, s *scope) (follow bool)
	// launch takes a kernel with the scopes that it is credited to.
	// same says that they hold the same ranges as at the launch before.
	launch(l *launch, around []*scope, same bool)
	// end is told of a range that was followed, before it leaves s.
	end(r *openRange, s *scope)
}

// scopeKey is a thread, or with wholeProcess for a tid, a process.
type scopeKey struct{ pid, tid int32 }

const wholeProcess = math.MinInt32

// scope is the open ranges of a thread or a process.
type scope struct {
	open   []openRange
	until  int64  // no range ends before this
	recent []work // the listener's
}

type openRange struct {
	marker
	begin    int64
	launched []work // the listener's
}

func newSweep() *sweep {
	s := &sweep{
		scopes: map[scopeKey]*scope{}, threads: map[int32][]*scope{}, pids: map[int32]int32{}, until: math.MinInt64,
	}
	s.markers.Tie = func(a, b *marker) int { return cmp.Compare(b.end, a.end) } // the outer range first
	return s
}

// addLaunch takes a launch at a time on the host, which is 0 if it is not known.
func (s *sweep) addLaunch(ns int64, l launch) { s.launches.Add(cmp.Or(ns, l.begin), l) }

func (s *sweep) addMarker(m *capture.Marker, name int64, again bool) {
	begin, end := possibleTimes(m.BeginNs, m.EndNs)
	if m.Kind == capture.Mark {
		end = begin
	}
	s.markers.Add(begin, marker{name, end, int32(m.PID), int32(m.TID), m.Kind, again})
}

func (s *sweep) err() error { return firstError(s.launches.Err(), s.markers.Err()) }

func (s *sweep) close() {
	s.launches.Close()
	s.markers.Close()
}

// run tells a listener of every event, and closes the sweep.
func (s *sweep) run(ctx context.Context, to listener) error {
	defer s.close()
	s.listener = to
	launches, markers := s.launches.Sorted(), s.markers.Sorted()
	l, m := launches.Next(), markers.Next()
	for step := 0; l != nil || m != nil; step++ {
		if err := interrupted(ctx, step); err != nil {
			return err
		}
		if m != nil && (l == nil || m.Key <= l.Key) {
			s.begin(openRange{marker: m.Value, begin: m.Key})
			m = markers.Next()
		} else {
			s.launch(l.Key, &l.Value)
			l = launches.Next()
		}
	}
	s.prune(math.MaxInt64)
	return s.err()
}

func (s *sweep) begin(r openRange) {
	if r.end == r.begin {
		s.listener.begin(r, nil)
		return
	}
	s.until = math.MinInt64
	if len(s.scopes) >= s.pruneAt {
		s.prune(r.begin)
	}
	key := scopeKey{r.pid, wholeProcess}
	if r.kind == capture.ThreadRange && r.tid != 0 {
		key.tid = r.tid
		s.pids[r.tid] = r.pid
	}
	in := s.scopes[key]
	if in == nil {
		in = &scope{}
		s.scopes[key] = in
		s.enlist(key, in)
	}
	s.expire(in, r.begin)
	if s.listener.begin(r, in) {
		in.open = append(in.open, r)
		in.until = min(in.until, r.end)
	}
}

func (s *sweep) enlist(key scopeKey, in *scope) {
	threads := s.threads[key.pid]
	if key.tid != wholeProcess {
		threads = append(threads, in)
	}
	s.threads[key.pid] = threads
}

func (s *sweep) launch(now int64, l *launch) {
	thread := scopeKey{l.pid, l.tid}
	same := thread == s.thread && now < s.until
	if !same {
		s.thread, s.around, s.until = thread, s.around[:0], math.MaxInt64
		pid := s.processOf(l)
		s.surround(s.scopes[scopeKey{pid, l.tid}], now)
		if len(s.around) == 0 {
			for _, other := range s.threads[pid] {
				s.surround(other, now)
			}
		}
		s.surround(s.scopes[scopeKey{pid, wholeProcess}], now)
	}
	s.listener.launch(l, s.around, same)
}

// processOf returns the pid of a launch. If its trace has none, that is the one of its thread's
// ranges, or of the only process with ranges.
func (s *sweep) processOf(l *launch) int32 {
	pid := l.pid
	if pid == 0 {
		pid = s.pids[l.tid]
	}
	if pid == 0 && len(s.threads) == 1 {
		for only := range s.threads {
			return only
		}
	}
	return pid
}

// surround adds a scope to around, if it has open ranges.
func (s *sweep) surround(in *scope, now int64) {
	if in == nil {
		return
	}
	s.expire(in, now)
	if len(in.open) > 0 {
		s.around = append(s.around, in)
		s.until = min(s.until, in.until)
	}
}

// expire takes out the ranges that have ended.
func (s *sweep) expire(in *scope, now int64) {
	if now < in.until {
		return
	}
	in.until = math.MaxInt64
	kept := 0
	for i := range in.open {
		if r := &in.open[i]; r.end <= now {
			s.listener.end(r, in)
		} else {
			in.until = min(in.until, r.end)
		}
	}
	for i := range in.open {
		if in.open[i].end > now {
			in.open[kept] = in.open[i]
			kept++
		}
	}
	in.open = in.open[:kept]
}

// prune drops the scopes whose ranges have all ended, in an order that makes ties fall the same way each time.
func (s *sweep) prune(now int64) {
	byThread := func(a, b scopeKey) int { return cmp.Or(cmp.Compare(a.pid, b.pid), cmp.Compare(a.tid, b.tid)) }
	clear(s.threads)
	for _, key := range slices.SortedFunc(maps.Keys(s.scopes), byThread) {
		in := s.scopes[key]
		s.expire(in, now)
		if len(in.open) > 0 {
			s.enlist(key, in)
			continue
		}
		delete(s.scopes, key)
		if s.pids[key.tid] == key.pid {
			delete(s.pids, key.tid)
		}
	}
	s.pruneAt = 2*len(s.scopes) + 256
}

// interrupted returns the cause if ctx is done, but looks only once in many steps.
func interrupted(ctx context.Context, step int) error {
	if step&0xFFFF != 0 {
		return nil
	}
	return context.Cause(ctx)
}

// firstError picks one of the errors that temporary files have kept, which all have the same cause.
func firstError(errs ...error) error { return cmp.Or(errs...) }
