package kernels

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

// run is a kernel with the ranges that it was launched in, keyed by its beginning.
type run struct {
	end          int64
	ranges       spill.Text // an accountSet
	account, gpu int32
}

// accountSet is accounts in rising order, four bytes each, so that it can be kept as a text.
type accountSet string

func (s accountSet) len() int { return len(s) / 4 }

func (s accountSet) at(i int) int32 {
	return int32(binary.LittleEndian.Uint32([]byte(s[4*i : 4*i+4])))
}

// meetRanges counts the markers, and passes each kernel on with the ranges that were open at its launch.
func (a *Attributor) meetRanges(ctx context.Context) error {
	open := openRanges{sets: &a.sets, scopes: map[scopeKey]*scope{}}
	launches, markers := a.launches.Sorted(), a.markers.Sorted()
	k, m := launches.Next(), markers.Next()
	for step := 0; k != nil || m != nil; step++ {
		if err := interrupted(ctx, step); err != nil {
			return err
		}
		if m != nil && (k == nil || m.Key <= k.Key) {
			a.addMarker(&open, m.Key, m.Value)
			m = markers.Next()
			continue
		}
		l := &k.Value
		a.runs.Add(l.begin, run{l.end, open.around(k.Key, l.pid, l.tid), a.accounts[l.account].into, l.gpu})
		k = launches.Next()
	}
	a.launches.Close()
	a.markers.Close()
	return cmp.Or(a.launches.Err(), a.markers.Err(), a.runs.Err(), a.sets.Err())
}

func (a *Attributor) addMarker(open *openRanges, begin int64, m marker) {
	m.account = a.accounts[m.account].into
	a.accounts[m.account].calls++
	a.accounts[m.account].durationNs += m.end - begin
	lane := laneKey{kind: RangeLane, gpu: -1, pid: m.pid, tid: m.tid}
	if m.kind == capture.Mark {
		lane.kind = MarkLane
	} else {
		open.add(begin, m)
	}
	a.hostLanes.add(lane, m.account, begin, m.end)
}

// openRanges is the ranges around a moment that only moves forward.
type openRanges struct {
	sets    *spill.Texts
	scopes  map[scopeKey]*scope
	sweepAt int // the number of scopes at which the empty ones are dropped

	// The last answer, which holds for the same thread until a range begins or ends.
	pid, tid int32
	until    int64
	last     spill.Text

	accounts []int32
	encoded  []byte
}

// scopeKey is a thread, or with wholeProcess for a tid, a process.
type scopeKey struct{ pid, tid int32 }

const (
	wholeProcess = math.MinInt32
	anyProcess   = 0 // a kernel's pid where its trace does not tell
)

// scope holds, for each name, the latest end of its open ranges.
type scope struct {
	open  []openRange
	until int64 // no range ends before this
}

type openRange struct {
	account int32
	end     int64
}

func (s *scope) expire(now int64) {
	if now < s.until {
		return
	}
	s.open, s.until = slices.DeleteFunc(s.open, func(r openRange) bool { return r.end <= now }), math.MaxInt64
	for _, r := range s.open {
		s.until = min(s.until, r.end)
	}
}

func (o *openRanges) add(now int64, m marker) {
	if o.until = math.MinInt64; len(o.scopes) >= o.sweepAt {
		maps.DeleteFunc(o.scopes, func(_ scopeKey, s *scope) bool {
			s.expire(now)
			return len(s.open) == 0
		})
		o.sweepAt = 2*len(o.scopes) + 256
	}
	if m.kind == capture.ProcessRange {
		m.tid = wholeProcess
	} else if m.pid != anyProcess {
		o.addTo(scopeKey{anyProcess, m.tid}, now, m)
	}
	o.addTo(scopeKey{m.pid, m.tid}, now, m)
}

func (o *openRanges) addTo(key scopeKey, now int64, m marker) {
	s := o.scopes[key]
	if s == nil {
		s = &scope{}
		o.scopes[key] = s
	}
	s.expire(now)
	if i := slices.IndexFunc(s.open, func(r openRange) bool { return r.account == m.account }); i >= 0 {
		s.open[i].end = max(s.open[i].end, m.end)
	} else {
		s.open, s.until = append(s.open, openRange{m.account, m.end}), min(s.until, m.end)
	}
}

// around returns the names of the ranges that hold a launch. A range holds its beginning and not its end.
func (o *openRanges) around(now int64, pid, tid int32) spill.Text {
	if len(o.scopes) == 0 || pid == o.pid && tid == o.tid && now < o.until {
		return o.last
	}
	o.pid, o.tid, o.until, o.accounts, o.encoded = pid, tid, math.MaxInt64, o.accounts[:0], o.encoded[:0]
	for _, key := range [...]scopeKey{{pid, tid}, {pid, wholeProcess}} {
		if s := o.scopes[key]; s != nil {
			s.expire(now)
			o.until = min(o.until, s.until)
			for _, r := range s.open {
				o.accounts = append(o.accounts, r.account)
			}
		}
	}
	slices.Sort(o.accounts)
	for _, account := range slices.Compact(o.accounts) {
		o.encoded = binary.LittleEndian.AppendUint32(o.encoded, uint32(account))
	}
	o.last = o.sets.Put(string(o.encoded))
	return o.last
}
