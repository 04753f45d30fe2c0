package events

import (
	"cmp"
	"context"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// Builder collects events in any order and number, and makes a Table of them. It must be closed, which
// also closes that Table.
type Builder struct {
	table   *Table
	catalog *Catalog
	// launches is keyed by the host time of the launch, or by the beginning if that time is unknown.
	launches spill.Sorter[launch]
	// positions maps a Device.Index to its position in the header.
	positions  map[int]int16
	signatures spill.Cache[signature, *identity]
	// last is the identity that was looked up last.
	last *identity
	// any says that a kernel or a marker has been added.
	any bool
}

// launch is a dispatch that has not been joined to its ranges yet.
type launch struct {
	call
	beginNs int64
}

// identity is what follows from a signature. It is worked out once for all the dispatches that have it.
type identity struct {
	of        signature
	signature spill.Text
	id        ID
	flags     flags
	// next is the one that followed it last time. Programs repeat themselves, so that spares most lookups.
	next *identity
}

// NewBuilder prepares for the events of a recording with a valid header.
func NewBuilder(h *capture.Header, o Options) *Builder {
	t := &Table{Header: h, Options: o, window: o.Window.Bounds(h), gpus: make([]gpuState, len(h.Devices))}
	// Of two ranges that begin together, the outer one comes first.
	t.markers.Tie = func(a, b *marker) int { return cmp.Compare(b.endNs, a.endNs) }
	t.rangeRows.Tie = compareRangeRows
	b := &Builder{table: t, catalog: NewCatalog(), last: &identity{}, positions: map[int]int16{}}
	for i, d := range h.Devices {
		b.positions[d.Index] = int16(i)
		t.gpus[i] = gpuState{intervalNs: IntervalNs(h, d.Index), before: emptyFrontier, after: emptyFrontier}
	}
	return b
}

// Add takes the events of one of the capture's records, except those that imported events replace.
func (b *Builder) Add(trace *capture.Trace) error {
	own, imported := *trace, &b.table.Options.Imported
	if imported.Kernels {
		own.Kernels = nil
	}
	if imported.Markers {
		own.Markers = nil
	}
	return b.add(&own)
}

// AddSpan takes the capture's spans, which show when it was paused.
func (b *Builder) AddSpan(s *capture.Span) { b.table.Options.Pauses.Add(b.table.Header, s) }

// AddOpen takes ranges that are counted in another table, but may have launched dispatches of this one.
func (b *Builder) AddOpen(ranges []capture.Marker) {
	for i := range ranges {
		b.addMarker(&ranges[i], true)
	}
}

// Import takes the imported events, if there are any. whole is the summary of the whole capture.
// It returns notes for the user, which Table.Notes or Table.Findings will have too.
func (b *Builder) Import(ctx context.Context, whole *capture.Summary) (notes []string, err error) {
	t := b.table
	if t.Options.Imported.Empty() {
		return nil, nil
	}
	notes, err = t.Options.Imported.Read(ctx, t.Header, whole, b.add)
	t.Notes = append(t.Notes, notes...)
	for _, f := range t.Findings {
		notes = append(notes, f.Text)
	}
	return notes, err
}

// Empty reports whether there is no kernel or marker, in the window or out of it, and none is to be imported.
func (b *Builder) Empty() bool { return !b.any && b.table.Options.Imported.Empty() }

// Header returns that of the recording.
func (b *Builder) Header() *capture.Header { return b.table.Header }

func (b *Builder) add(trace *capture.Trace) error {
	t := b.table
	t.Dropped += trace.Dropped
	t.AddFindings(trace.Findings...)
	b.any = b.any || len(trace.Kernels)+len(trace.Markers) > 0
	for i := range trace.Kernels {
		b.addKernel(&trace.Kernels[i])
	}
	for i := range trace.Markers {
		b.addMarker(&trace.Markers[i], false)
	}
	for _, c := range trace.Copies {
		begin, end := possibleTimes(c.BeginNs, c.EndNs)
		if gpu, recorded := b.positions[c.GPU]; recorded && t.window.Touches(begin, end) {
			t.Copies.Add(begin, Copy{EndNs: end, Device: int(gpu)})
		}
	}
	return cmp.Or(b.launches.Err(), t.Err())
}

func (b *Builder) addKernel(k *capture.Kernel) {
	t := b.table
	l := launch{call: call{queue: k.Queue, pid: int32(k.PID), tid: int32(k.TID), device: NoDevice}}
	l.beginNs, l.endNs = possibleTimes(k.BeginNs, k.EndNs)
	device, recorded := b.positions[k.GPU]
	if recorded {
		l.device = device
	}
	inside := t.window.Touches(l.beginNs, l.endNs)
	switch {
	case inside && recorded:
		t.Witnesses.Add(capture.Witness{GPU: k.GPU, PID: k.PID, Ns: l.beginNs + (l.endNs-l.beginNs)/2})
		t.Estimated = t.Estimated || k.LaunchEstimated
	case inside:
		t.Unrecorded++
	case recorded:
		t.gpus[device].addOutside(&l, t.window)
	}
	if (!inside || !recorded) && !t.Options.Rows {
		return
	}
	if inside {
		known := b.identify(k, recorded)
		l.signature, l.id, l.flags = known.signature, known.id, known.flags
	} else {
		l.id, l.flags = NoID, outside
	}
	if k.LaunchNs != 0 && !k.LaunchEstimated {
		l.flags |= launchMeasured
	}
	b.launches.Add(cmp.Or(k.LaunchNs, l.beginNs), l)
}

func (b *Builder) identify(k *capture.Kernel, recorded bool) *identity {
	s := signature{name: k.Name}
	s.launchDetails = launchDetails{k.Operator, k.GPU, Shape{k.Grid, k.Workgroup, Resources(k.Resources)}}
	known := b.last.next
	if known == nil || known.of != s {
		if known, _ = b.signatures.Get(s); known == nil {
			known = b.newIdentity(s, recorded)
		}
	}
	b.last.next, b.last = known, known
	return known
}

func (b *Builder) newIdentity(s signature, recorded bool) *identity {
	const identitySize = 128
	name, size := b.table.kernelName(s.name)
	s.name = name.mangled
	known := &identity{of: s}
	key := Key{Kind: Kernel, Name: name.demangled, GPU: s.gpu, Shape: s.shape, Operator: s.operator}
	known.id = NoID
	if name.hidden {
		key.Hidden, known.flags = ByFilter, hidden
	}
	if recorded {
		known.id = b.catalog.Find(key)
	}
	if b.table.Options.Rows {
		stored := s
		if recorded && b.catalog.keys[known.id].Shape == s.shape && b.catalog.keys[known.id].Operator == s.operator {
			stored = signature{name: s.name, inKey: true}
		}
		known.signature = stored.store(&b.table.texts)
	}
	b.signatures.Set(s, known, size+len(s.operator)+identitySize)
	return known
}

func (b *Builder) addMarker(from *capture.Marker, countedElsewhere bool) {
	t := b.table
	m := marker{id: NoID, pid: int32(from.PID), tid: int32(from.TID), kind: from.Kind, elsewhere: countedElsewhere}
	var beginNs int64
	beginNs, m.endNs = possibleTimes(from.BeginNs, from.EndNs)
	key := Key{Kind: Range, Name: from.Name}
	if from.Kind == capture.Mark {
		key.Kind, m.endNs = Mark, beginNs
	} else if t.Options.Range != nil && t.Options.Range.MatchString(from.Name) {
		m.selects, t.RangeFound = true, true
	}
	if t.window.Touches(beginNs, m.endNs) {
		m.id = b.catalog.Find(key)
	}
	if t.Options.Rows {
		m.name = t.texts.Put(from.Name)
	}
	t.markers.Add(beginNs, m)
}

// Build returns the Table. It may be called once, and no event may be added afterwards.
func (b *Builder) Build(ctx context.Context) (*Table, error) {
	t := b.table
	t.Notes = append(t.Notes, b.catalog.Notes()...)
	t.Keys, t.NameIDs = b.catalog.finish()
	*b = Builder{table: t, launches: b.launches, any: b.any} // The catalog and the caches are done with.
	defer b.launches.Close()
	if err := join(ctx, t, &b.launches); err != nil {
		return nil, err
	}
	err := t.findOverlaps(ctx)
	t.seal()
	return t, err
}

// Close frees the temporary files.
func (b *Builder) Close() {
	b.launches.Close()
	b.table.Close()
}

// maxNs is far beyond any uptime, and low enough that no difference of times overflows.
const maxNs = 1 << 61

// possibleTimes holds an event's times within maxNs, and moves an end before the beginning up to it.
func possibleTimes(begin, end int64) (int64, int64) {
	begin = min(max(begin, -maxNs), maxNs)
	return begin, min(max(end, begin), maxNs)
}

// IntervalNs returns a GPU's sampling interval at its peak clock, or the longest if it has several.
func IntervalNs(h *capture.Header, gpu int) (ns float64) {
	for _, s := range h.Streams {
		if s.GPU == gpu && h.Device(gpu).ClockHz > 0 {
			ns = max(ns, float64(s.Interval)*1e9/h.Device(gpu).ClockHz)
		}
	}
	return ns
}
