// Package tracetable writes a recording's kernels and ranges as tables that join the counters' table.
package tracetable

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"time"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/tracecsv"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Options says which events the tables hold.
type Options struct {
	Traces tracecsv.Files // take the place of the capture's own kernels or markers
	Filter *regexp.Regexp // keeps the kernels whose demangled name it matches
	// From and To keep the events that reach into this time after the start. 0 is no limit.
	From, To time.Duration
}

// Events gathers events in any order and number, to write them in time order. It must be closed.
type Events struct {
	header  *capture.Header
	options Options
	count   int64

	names   spill.Texts
	kernels spill.Sorter[kernel] // by beginning
	markers spill.Sorter[marker] // by beginning

	prepared   bool
	overlapped map[int32]*spill.List[flag] // for each GPU's kernels that take any time
	ranges     spill.Sorter[rangeRow]      // by time_ns
}

type kernel struct {
	name            spill.Text
	end, launch     int64
	queue           uint64
	grid, workgroup [3]uint32
	gpu, pid, tid   int32
}

type marker struct {
	name     spill.Text
	end      int64
	pid, tid int32
	kind     capture.MarkerKind
}

// NewEvents prepares for a recording with a valid header.
func NewEvents(h *capture.Header, o Options) *Events {
	e := &Events{header: h, options: o, overlapped: map[int32]*spill.List[flag]{}}
	e.markers.Tie = func(a, b *marker) int { return cmp.Compare(b.end, a.end) }
	e.ranges.Tie = func(a, b *rangeRow) int {
		return cmp.Or(cmp.Compare(a.begin, b.begin), cmp.Compare(b.end, a.end), cmp.Compare(a.gpu, b.gpu))
	}
	return e
}

// Add takes the events of one of the capture's records.
func (e *Events) Add(t *capture.Trace) error { return e.add(e.options.Traces.Keep(t)) }

// ReadTraces takes the events of the trace files, given the summary of the whole capture.
// It returns notes for the user.
func (e *Events) ReadTraces(ctx context.Context, whole *capture.Summary) ([]string, error) {
	return e.options.Traces.Read(ctx, e.header, whole, e.add)
}

func (e *Events) add(t *capture.Trace) error {
	for i := range t.Kernels {
		k := &t.Kernels[i]
		begin, end := kernels.Times(k.BeginNs, k.EndNs)
		e.kernels.Add(begin, kernel{e.names.Put(k.Name), end, k.LaunchNs, k.Queue, k.Grid, k.Workgroup, int32(k.GPU), int32(k.PID), int32(k.TID)})
	}
	for i := range t.Markers {
		m := &t.Markers[i]
		begin, end := kernels.Times(m.BeginNs, m.EndNs)
		if m.Kind == capture.Mark {
			end = begin
		}
		e.markers.Add(begin, marker{e.names.Put(m.Name), end, int32(m.PID), int32(m.TID), m.Kind})
	}
	e.count += int64(len(t.Kernels) + len(t.Markers))
	return e.err()
}

// Empty reports whether there is no event, nor a trace file that was meant to give some.
func (e *Events) Empty() bool { return e.count == 0 && e.options.Traces.Empty() }

func (e *Events) err() error {
	err := cmp.Or(e.names.Err(), e.kernels.Err(), e.markers.Err(), e.ranges.Err())
	for _, flags := range e.overlapped {
		err = cmp.Or(err, flags.Err())
	}
	return err
}

// Close frees the temporary files.
func (e *Events) Close() {
	e.names.Close()
	e.kernels.Close()
	e.markers.Close()
	e.ranges.Close()
	for _, flags := range e.overlapped {
		flags.Close()
	}
}

// window returns the times that Options.From and To stand for.
func (e *Events) window() (from, to int64) {
	from, to = math.MinInt64, math.MaxInt64
	start, _ := kernels.Times(e.header.StartNs, 0)
	if after, _ := kernels.Times(int64(e.options.From), 0); after > 0 {
		from = start + after
	}
	if after, _ := kernels.Times(int64(e.options.To), 0); after > 0 {
		to = start + after
	}
	return from, to
}

// prepare works out what no event knows by itself: which kernels overlap, and what ranges launched.
func (e *Events) prepare() error {
	if e.prepared {
		return e.err()
	}
	e.prepared = true
	var launches spill.Sorter[launch]
	defer launches.Close()
	anyMarker, overlaps := e.markers.Sorted().Next() != nil, map[int32]*overlapper{}
	kernels := e.kernels.Sorted()
	for item := kernels.Next(); item != nil; item = kernels.Next() {
		k, begin := &item.Value, item.Key
		if k.gpu < 0 {
			continue
		}
		if anyMarker {
			launches.Add(cmp.Or(k.launch, begin), launch{work{k.gpu, 1, begin, k.end}, k.pid, k.tid})
		}
		if k.end == begin {
			continue
		}
		o := overlaps[k.gpu]
		if o == nil {
			o = &overlapper{}
			overlaps[k.gpu], e.overlapped[k.gpu] = o, &o.flags
		}
		o.add(begin, k.end)
	}
	for _, o := range overlaps {
		o.flags.Append(flag{set: o.last})
	}
	e.meet(launches.Sorted())
	return cmp.Or(launches.Err(), e.err())
}

// flag is a bool that a List can hold.
type flag struct {
	_   [0]int64
	set bool
}

// overlapper lists a flag for each kernel, one kernel late.
type overlapper struct {
	kernels.Overlaps
	flags     spill.List[flag]
	any, last bool
}

func (o *overlapper) add(begin, end int64) {
	earlier, previous := o.Next(begin, end)
	if o.any {
		o.flags.Append(flag{set: o.last || previous})
	}
	o.any, o.last = true, earlier
}
