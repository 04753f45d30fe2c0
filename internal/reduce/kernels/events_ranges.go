package kernels

import (
	"cmp"
	"context"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// MaxOpen is how many ranges of one thread or process Ranges follows at once. An application that
// never pops would otherwise cost memory for each push.
const MaxOpen = 1024

// RangeRow is a marker with the kernels that it launched on one GPU.
type RangeRow struct {
	capture.Marker
	TimeNs  int64 // GPUBeginNs if there are kernels, and else BeginNs
	Kernels int64 // -1 if more than MaxOpen ranges were open
	// These three are known only if there are kernels.
	GPU                  int
	GPUBeginNs, GPUEndNs int64
}

// Ranges lends to yield, in order of TimeNs, the markers that touch the window or whose kernels reach into it.
func (e *Events) Ranges(yield func(*RangeRow) error) error {
	if err := e.findLaunchers(); err != nil {
		return err
	}
	var row RangeRow
	window := e.options.Window.Bounds(e.header)
	all := e.ranges.Sorted()
	for item := all.Next(); item != nil; item = all.Next() {
		r := &item.Value
		if !window.Touches(r.begin, r.end) && (r.count <= 0 || !window.Touches(r.begin, r.last)) {
			continue
		}
		row = RangeRow{TimeNs: item.Key, Kernels: r.count, GPU: int(r.gpu), GPUBeginNs: r.first, GPUEndNs: r.last}
		row.Marker = capture.Marker{
			Name: e.names.Get(spill.Text(r.name)), Kind: r.kind, PID: int(r.pid), TID: int(r.tid),
			BeginNs: r.begin, EndNs: r.end,
		}
		if err := yield(&row); err != nil {
			return err
		}
	}
	return e.err()
}

func (e *Events) findLaunchers() error {
	if e.swept || !e.ranged {
		return e.err()
	}
	e.swept = true
	all := e.kernels.Sorted()
	for at, item := int64(0), all.Next(); item != nil; at, item = at+1, all.Next() {
		k := &item.Value
		e.sweep.addLaunch(k.launch, launch{begin: item.Key, end: k.end, id: at, gpu: k.gpu, pid: k.pid, tid: k.tid})
	}
	return e.sweep.run(context.Background(), &launcherMaker{rows: &e.ranges, innermost: &e.innermost})
}

// work is some kernels of one GPU: how many, the first beginning and the last end.
type work struct {
	gpu                int32
	count, first, last int64
}

func addWork(all []work, w work) []work {
	for i := range all {
		if a := &all[i]; a.gpu == w.gpu {
			*a = work{w.gpu, a.count + w.count, min(a.first, w.first), max(a.last, w.last)}
			return all
		}
	}
	return append(all, w)
}

// launcher is a RangeRow that a Sorter can hold.
type launcher struct {
	marker
	begin int64
	work
}

func compareLaunchers(a, b *launcher) int {
	return cmp.Or(cmp.Compare(a.begin, b.begin), cmp.Compare(b.end, a.end), cmp.Compare(a.gpu, b.gpu))
}

// launcherMaker is the listener that finds what each range launched. Launches gather in their scope,
// and are handed to its ranges only when one begins or ends, so that a launch costs the same at any depth.
type launcherMaker struct {
	rows      *spill.Sorter[launcher]
	innermost *spill.Sorter[spill.Text]
}

func (m *launcherMaker) begin(r openRange, s *scope) bool {
	switch {
	case s == nil:
		m.rows.Add(r.begin, launcher{r.marker, r.begin, work{gpu: -1}})
	case len(s.open) == MaxOpen:
		m.rows.Add(r.begin, launcher{r.marker, r.begin, work{gpu: -1, count: -1}})
	default:
		handOut(s)
		return true
	}
	return false
}

func (m *launcherMaker) launch(l *launch, around []*scope, _ bool) {
	var inner *openRange
	for _, s := range around {
		if l.gpu >= 0 {
			s.recent = addWork(s.recent, work{l.gpu, 1, l.begin, l.end})
		}
		last := &s.open[len(s.open)-1]
		if inner == nil || cmp.Or(cmp.Compare(inner.begin, last.begin), cmp.Compare(last.end, inner.end)) < 0 {
			inner = last
		}
	}
	if inner != nil {
		m.innermost.Add(l.id, spill.Text(inner.name))
	}
}

func (m *launcherMaker) end(r *openRange, s *scope) {
	handOut(s)
	if len(r.launched) == 0 {
		m.rows.Add(r.begin, launcher{r.marker, r.begin, work{gpu: -1}})
	}
	for _, w := range r.launched {
		m.rows.Add(w.first, launcher{r.marker, r.begin, w})
	}
}

func handOut(s *scope) {
	for _, w := range s.recent {
		for i := range s.open {
			s.open[i].launched = addWork(s.open[i].launched, w)
		}
	}
	s.recent = s.recent[:0]
}
