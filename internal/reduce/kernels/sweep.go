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
	begin, end             int64
	account, gpu, pid, tid int32
}

// marker is a range or a mark, keyed by its beginning.
type marker struct {
	name     int64 // as the listener numbers them
	end      int64
	pid, tid int32
	kind     capture.MarkerKind
}

// sweep joins launches to the ranges that were open then, by passing over both in order of host
// time. A range holds its beginning and not its end. A sweep must be closed.
type sweep struct {
	launches spill.Sorter[launch]
	markers  spill.Sorter[marker]

	listener listener
	scopes   map[scopeKey]*scope
	pids     map[int32]int32 // by tid, for kernels whose trace does not tell their process
	pruneAt  int             // the number of scopes at which the empty ones are dropped

	// The scopes around the last launch, which hold for its thread until a range begins or ends.
	thread scopeKey
	around [2]*scope
	until  int64
}

// listener is told what a sweep meets.
type listener interface {
	// begin reports whether r is to join the open ranges of s, which is nil if r takes no time.
	begin(r openRange, s *scope) (follow bool)
	// launch takes a kernel with the scopes of its thread and its process, either of which may be nil.
	// same says that they hold the same ranges as at the launch before.
	launch(l *launch, around [2]*scope, same bool)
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
	s := &sweep{scopes: map[scopeKey]*scope{}, pids: map[int32]int32{}, until: math.MinInt64}
	s.markers.Tie = func(a, b *marker) int { return cmp.Compare(b.end, a.end) } // the outer range first
	return s
}

// addLaunch takes a launch at a time on the host, which is 0 if it is not known.
func (s *sweep) addLaunch(ns int64, l launch) { s.launches.Add(cmp.Or(ns, l.begin), l) }

func (s *sweep) addMarker(m *capture.Marker, name int64) {
	begin, end := possibleTimes(m.BeginNs, m.EndNs)
	if m.Kind == capture.Mark {
		end = begin
	}
	s.markers.Add(begin, marker{name, end, int32(m.PID), int32(m.TID), m.Kind})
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
	if r.kind == capture.ThreadRange {
		key.tid = r.tid
		s.pids[r.tid] = r.pid
	}
	in := s.scopes[key]
	if in == nil {
		in = &scope{}
		s.scopes[key] = in
	}
	s.expire(in, r.begin)
	if s.listener.begin(r, in) {
		in.open = append(in.open, r)
		in.until = min(in.until, r.end)
	}
}

func (s *sweep) launch(now int64, l *launch) {
	thread := scopeKey{l.pid, l.tid}
	same := len(s.scopes) == 0 || thread == s.thread && now < s.until
	if !same {
		s.thread = thread
		if l.pid == 0 {
			thread.pid = s.pids[l.tid]
		}
		s.around = [2]*scope{s.scopes[thread], s.scopes[scopeKey{l.pid, wholeProcess}]}
		s.until = math.MaxInt64
		for _, in := range s.around {
			if in != nil {
				s.expire(in, now)
				s.until = min(s.until, in.until)
			}
		}
	}
	s.listener.launch(l, s.around, same)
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
	for _, key := range slices.SortedFunc(maps.Keys(s.scopes), byThread) {
		in := s.scopes[key]
		s.expire(in, now)
		if len(in.open) > 0 {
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
