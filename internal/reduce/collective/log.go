package collective

import (
	"context"
	"slices"
	"unique"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// A run keeps maxCalls calls in all, at 48 bytes each, but minCalls of each GPU however many there are. Later calls
// count in the totals, and are not matched.
const (
	maxCalls = 1 << 20
	minCalls = 1 << 10
)

// Activity is a way in which a GPU spends time. At any moment it has the first of these that applies.
type Activity int

// The activities. A GPU that runs nothing waits for the host, unless its next kernel had already been launched:
// that is a dispatch gap. It is Idle if the trace has no time for that launch.
const (
	Computing Activity = iota
	Communicating
	Copying
	HostWait
	DispatchGap
	Idle
	activities
)

// String returns the name that JSON has for the activity.
func (a Activity) String() string {
	return [...]string{"kernels", "communication", "copy", "host_wait", "dispatch_gap", "idle"}[a]
}

// MarshalText implements encoding.TextMarshaler.
func (a Activity) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// kind is what the calls of one collective have in common on all its ranks.
type kind = unique.Handle[capture.Exchange]

// call is one collective on one GPU.
type call struct {
	beginNs, endNs int64
	kind           kind
	// spent divides the nanoseconds from the end of the GPU's previous call to the end of this one.
	spent [activities]float32
}

// total sums the calls of one kind.
type total struct{ calls, ns int64 }

// Log is the collectives of one GPU.
type Log struct {
	// calls are in order of their ends.
	calls  []call
	totals map[kind]total
	// collectiveNs is the time in which any collective ran, and exposedNs the part with no other kernel beside it.
	collectiveNs, exposedNs int64
	// cut says that there were more calls than are kept.
	cut bool
}

// Recorder makes the logs of one capture.
type Recorder struct {
	limit int
	// described has what an imported trace says of each collective, by its beginning and end.
	described map[[2]int64]kind
}

// NewRecorder returns a Recorder for one of so many captures, which share the memory.
func NewRecorder(h *capture.Header, captures int) *Recorder {
	limit := max(maxCalls/max(captures*len(h.Devices), 1), minCalls)
	return &Recorder{limit: limit, described: map[[2]int64]kind{}}
}

// Describe takes the names and sizes that an imported trace gives.
func (r *Recorder) Describe(collectives []capture.Collective) {
	for _, c := range collectives {
		if len(r.described) < maxCalls {
			r.described[[2]int64{c.BeginNs, c.EndNs}] = unique.Make(c.Exchange)
		}
	}
}

// Logs returns a log for each device of the table's header, which is nil if that ran no collective. Kernels that
// a filter hides count like any other.
func (r *Recorder) Logs(ctx context.Context, t *events.Table) ([]*Log, error) {
	logs := make([]*Log, len(t.Header.Devices))
	kinds := kindsOf(t)
	if len(kinds) == 0 {
		return logs, nil
	}
	sweeps, copies := make([]sweep, len(logs)), t.Copies.Sorted()
	next, window := copies.Next(), t.Options.Window.Bounds(t.Header)
	err := t.Dispatches(ctx, func(d *events.Dispatch) error {
		for ; next != nil && next.Key <= d.BeginNs; next = copies.Next() {
			sweeps[next.Value.Device].addCopy(next.Key, next.Value.EndNs)
		}
		if d.Device == events.NoDevice {
			return nil
		}
		s, begin, end := &sweeps[d.Device], max(d.BeginNs, window.FromNs), min(d.EndNs, window.ToNs)
		s.resume(begin, d.LaunchNs)
		k := kinds[t.NameIDs[d.ID]]
		if k == (kind{}) {
			s.ends[Computing] = max(s.ends[Computing], end)
			return nil
		}
		if described, known := r.described[[2]int64{d.BeginNs, d.EndNs}]; known {
			k = described
		}
		// A call that the window cuts has lost its arrival or its end, and cannot be matched.
		s.addCall(call{beginNs: begin, endNs: end, kind: k}, r.limit, begin == d.BeginNs && end == d.EndNs)
		return nil
	})
	for i := range sweeps {
		logs[i] = sweeps[i].finish()
	}
	return logs, err
}

// kindsOf returns the kind of each ID that stands for the name of a collective, or nil if none does.
func kindsOf(t *events.Table) (kinds []kind) {
	for id := range t.Keys {
		key := &t.Keys[id]
		if key.Kind == events.Kernel && t.NameIDs[id] == events.ID(id) && symbol.IsCollective(key.Name) {
			if kinds == nil {
				kinds = make([]kind, len(t.Keys))
			}
			kinds[id] = kindOf(key.Name)
		}
	}
	return kinds
}

// kindOf returns the kind of a collective of which only the kernel's name is known.
func kindOf(kernel string) kind { return unique.Make(capture.Exchange{Name: symbol.ShortName(kernel)}) }

// sweep divides one GPU's time among the activities, as its kernels and copies come in order of their beginnings.
type sweep struct {
	log     Log
	started bool
	// atNs is how far the time has been divided.
	atNs int64
	// ends has the time until which kernels, collectives and copies are known to run.
	ends [Copying + 1]int64
	// spent counts from the end of the last call.
	spent [activities]int64
	// holeNs is the time since the last kernel in which nothing ran. The next kernel's launch tells why.
	holeNs int64
	// open has the calls that end after atNs, the earliest first.
	open []call
}

func (s *sweep) addCopy(beginNs, endNs int64) {
	if s.started {
		s.advance(beginNs)
		s.ends[Copying] = max(s.ends[Copying], endNs)
	}
}

// resume moves on to the beginning of a kernel.
func (s *sweep) resume(beginNs, launchNs int64) {
	if !s.started {
		s.started, s.atNs, s.ends = true, beginNs, [...]int64{beginNs, beginNs, beginNs}
	}
	s.advance(beginNs)
	switch {
	case launchNs == 0:
		s.spent[Idle] += s.holeNs
	case launchNs > beginNs-s.holeNs:
		s.spent[HostWait] += s.holeNs
	default:
		s.spent[DispatchGap] += s.holeNs
	}
	s.holeNs = 0
}

func (s *sweep) addCall(c call, limit int, whole bool) {
	if s.log.totals == nil {
		s.log.totals = map[kind]total{}
	}
	sum := s.log.totals[c.kind]
	s.log.totals[c.kind] = total{sum.calls + 1, sum.ns + c.endNs - c.beginNs}
	s.ends[Communicating] = max(s.ends[Communicating], c.endNs)
	if len(s.log.calls)+len(s.open) >= limit {
		s.log.cut = true
	} else if whole {
		at := len(s.open)
		for at > 0 && s.open[at-1].endNs > c.endNs {
			at--
		}
		s.open = slices.Insert(s.open, at, c)
	}
}

// advance divides the time up to a moment, and closes the calls that end by then.
func (s *sweep) advance(toNs int64) {
	closed := 0
	for ; closed < len(s.open) && s.open[closed].endNs <= toNs; closed++ {
		c := s.open[closed]
		s.divide(c.endNs)
		for a, ns := range s.spent {
			c.spent[a] = float32(ns)
		}
		s.log.calls, s.spent = append(s.log.calls, c), [activities]int64{}
	}
	s.open = s.open[closed:]
	s.divide(toNs)
}

func (s *sweep) divide(toNs int64) {
	s.log.collectiveNs += max(min(s.ends[Communicating], toNs), s.atNs) - s.atNs
	for a, end := range s.ends {
		if until := min(end, toNs); until > s.atNs {
			s.spent[a] += until - s.atNs
			if Activity(a) == Communicating {
				s.log.exposedNs += until - s.atNs
			}
			s.atNs = until
		}
	}
	if toNs > s.atNs {
		s.holeNs, s.atNs = s.holeNs+toNs-s.atNs, toNs
	}
}

func (s *sweep) finish() *Log {
	if s.log.totals == nil {
		return nil
	}
	s.advance(s.ends[Communicating])
	log := s.log
	log.calls = slices.Clone(log.calls) // without the room that appending left
	return &log
}
