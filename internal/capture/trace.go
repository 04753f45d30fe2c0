package capture

import (
	"errors"

	"github.com/rocspm/rocspm/internal/base/spill"
)

// A trace record is the number of dropped events, the kernels and the markers. A list is its
// length, as 32 bits, and its events. Each event is a name, a mask of the slow fields that differ
// from the event before, those fields, and its times as distances. A name is its position among
// those of the record; the next free position is followed by the name's length and bytes.
// The kernels' resources may follow: see resources.go.

const (
	// traceRecordSize is the size at which a Trace continues in another record.
	traceRecordSize = 1 << 20
	maxNameSize     = 1 << 20 // longer names are cut
)

// slowFields are those of an event that seldom change.
type slowFields [10]int64

func (k *Kernel) slow() slowFields {
	return slowFields{
		int64(k.Grid[0]), int64(k.Workgroup[0]), int64(k.Grid[1]), int64(k.Queue), int64(k.TID), int64(k.PID),
		int64(k.GPU), int64(k.Grid[2]), int64(k.Workgroup[1]), int64(k.Workgroup[2]),
	}
}

func (k *Kernel) setSlow(f *slowFields) {
	k.Queue, k.TID, k.PID, k.GPU = uint64(f[3]), int(f[4]), int(f[5]), int(f[6])
	k.Grid = [3]uint32{uint32(f[0]), uint32(f[2]), uint32(f[7])}
	k.Workgroup = [3]uint32{uint32(f[1]), uint32(f[8]), uint32(f[9])}
}

// traceEncoder holds what the events of one record are stored relative to.
type traceEncoder struct {
	names map[string]int64
	slow  slowFields
	begin int64
}

// appendTrace appends t as one or more records.
func (e *traceEncoder) appendTrace(dst []byte, t Trace) []byte {
	if e.names == nil {
		e.names = map[string]int64{}
	}
	for {
		clear(e.names)
		e.slow, e.begin = slowFields{}, 0
		start := len(dst)
		dst = appendInts(beginRecord(dst), t.Dropped)
		kernels := t.Kernels
		dst, t.Kernels = appendList(dst, start, t.Kernels, func(dst []byte, k *Kernel) []byte {
			return appendInts(e.appendEvent(dst, k.Name, k.slow(), k.BeginNs, k.EndNs), k.BeginNs-k.LaunchNs)
		})
		dst, t.Markers = appendList(dst, start, t.Markers, func(dst []byte, m *Marker) []byte {
			return e.appendEvent(dst, m.Name, slowFields{int64(m.Kind), int64(m.TID), int64(m.PID)}, m.BeginNs, m.EndNs)
		})
		dst = appendResources(dst, kernels[:len(kernels)-len(t.Kernels)])
		sealRecord(dst[start:], kindTrace, nil)
		if t.Dropped = 0; len(t.Kernels)+len(t.Markers) == 0 {
			return dst
		}
	}
}

// appendList appends the events that fit in the record that begins at start, and returns the rest.
func appendList[T any](dst []byte, start int, events []T, add func([]byte, *T) []byte) ([]byte, []T) {
	at, n := len(dst), 0
	dst = le.AppendUint32(dst, 0)
	for ; n < min(len(events), maxTraceEvents) && len(dst)-start < traceRecordSize; n++ {
		dst = add(dst, &events[n])
	}
	le.PutUint32(dst[at:], uint32(n))
	return dst, events[n:]
}

func (e *traceEncoder) appendEvent(dst []byte, name string, slow slowFields, begin, end int64) []byte {
	position, known := e.names[name]
	if known {
		dst = appendInts(dst, position)
	} else {
		position = int64(len(e.names))
		e.names[name] = position
		name = name[:min(len(name), maxNameSize)]
		dst = append(appendInts(dst, position, int64(len(name))), name...)
	}
	var mask int64
	for i := range slow {
		if slow[i] != e.slow[i] {
			mask |= 1 << i
		}
	}
	dst = appendInts(dst, mask)
	for i := 0; mask>>i != 0; i++ {
		if mask>>i&1 != 0 {
			dst = appendInts(dst, slow[i]-e.slow[i])
		}
	}
	dst = appendInts(dst, begin-e.begin, end-begin)
	e.slow, e.begin = slow, begin
	return dst
}

// traceDecoder is the reverse of traceEncoder. The names that it yields stay valid for ever.
type traceDecoder struct {
	cursor
	names []string
	slow  slowFields
	begin int64
	// known has the names of recent records, so that equal ones share their memory.
	known spill.Cache[string, string]
}

func (d *traceDecoder) intern(name string) string {
	if shared, known := d.known.Get(name); known {
		return shared
	}
	d.known.Set(name, name, len(name))
	return name
}

func (d *traceDecoder) parse(t *Trace, fields []byte) error {
	d.cursor, d.names, d.slow, d.begin = cursor{rest: fields}, d.names[:0], slowFields{}, 0
	*t = Trace{Dropped: d.int64(), Kernels: t.Kernels[:0], Markers: t.Markers[:0]}
	for n := d.length(); n > 0 && !d.short; n-- {
		t.Kernels = append(t.Kernels, Kernel{})
		k := &t.Kernels[len(t.Kernels)-1]
		k.Name, k.BeginNs, k.EndNs = d.event()
		k.LaunchNs = k.BeginNs - d.int64()
		k.setSlow(&d.slow)
	}
	for n := d.length(); n > 0 && !d.short; n-- {
		var m Marker
		m.Name, m.BeginNs, m.EndNs = d.event()
		m.Kind, m.TID, m.PID = MarkerKind(d.slow[0]), int(d.slow[1]), int(d.slow[2])
		if m.Kind > ProcessRange {
			return errors.New("an unknown kind of marker")
		}
		t.Markers = append(t.Markers, m)
	}
	d.resources(t.Kernels)
	return d.err()
}

func (d *traceDecoder) length() int {
	if len(d.rest) < 4 || le.Uint32(d.rest) > maxTraceEvents {
		d.short = true
		return 0
	}
	n := le.Uint32(d.rest)
	d.rest = d.rest[4:]
	return int(n)
}

func (d *traceDecoder) event() (name string, begin, end int64) {
	switch position := d.int(); {
	case position == len(d.names):
		size := d.count(1)
		name = d.intern(string(d.rest[:size]))
		d.rest = d.rest[size:]
		d.names = append(d.names, name)
	case position >= 0 && position < len(d.names):
		name = d.names[position]
	default:
		d.short = true
	}
	mask := d.int64() & (1<<len(d.slow) - 1)
	for i := 0; mask>>i != 0; i++ {
		if mask>>i&1 != 0 {
			d.slow[i] += d.int64()
		}
	}
	d.begin += d.int64()
	return name, d.begin, d.begin + d.int64()
}
