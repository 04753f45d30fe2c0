package kernels

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
)

const (
	// resultsRate is the bytes a second that Results may take. Larger ones cover more epochs.
	resultsRate = 32_000
	// alignEvery is in how many epochs the kernels' clock is aligned once.
	alignEvery = 16
	// The ranges that have ended are remembered for the kernels that they launched, which may run much later.
	rememberNs, mostRemembered = int64(time.Minute), 1 << 18
)

// worker attributes one epoch after another, and keeps what each needs of those before.
type worker struct {
	header *capture.Header
	packer packer

	histories    map[[2]int]*history    // by stream and XCC
	ended        []capture.Marker       // ranges
	last         map[int]capture.Kernel // that ended, by GPU
	offsets      []int64                // by the position of the GPU
	untilAligned []int                  // likewise: the epochs until each is found again
	told         bool                   // the user has been, of an offset

	total         *Attributor // of the epochs since the last Results; nil if those had no events
	fromNs, dueNs int64
}

func newWorker(h *capture.Header) *worker {
	return &worker{
		header: h, histories: map[[2]int]*history{}, last: map[int]capture.Kernel{},
		offsets: make([]int64, len(h.Devices)), untilAligned: make([]int, len(h.Devices)),
	}
}

// take returns Results, when it is time for some.
func (w *worker) take(e *epoch) ([]*capture.Results, error) {
	a := New(w.header, Options{Gaps: true})
	defer a.Close()
	if err := w.attribute(a, e); err != nil {
		return nil, err
	}
	w.remember(e)
	if head, s := a.store(); head.Kernels+head.Markers+head.Dropped > 0 {
		if w.total == nil {
			w.total, w.fromNs = New(w.header, Options{Gaps: true}), e.fromNs
		}
		w.total.restore(head, s)
	}
	if w.total == nil || !e.last && w.fromNs <= e.toNs && e.toNs < w.dueNs {
		return nil, nil
	}
	total := w.total
	w.total = nil
	defer total.Close()
	if err := total.prepare(context.Background()); err != nil {
		return nil, err
	}
	records, err := total.records(w.fromNs, e.toNs)
	w.dueNs = e.toNs + sizeOf(records)*(1e9/resultsRate)
	return records, err
}

func (w *worker) attribute(a *Attributor, e *epoch) error {
	events := e.events
	events.Open = append(w.stillLaunching(e), events.Open...)
	if err := a.Collect(&events); err != nil {
		return err
	}
	for i := range a.gpus {
		g := &a.gpus[i]
		g.offsetNs = w.offsets[i]
		if k, ran := w.last[g.Index]; ran {
			g.idle.after = &variant{variantKey: variantKey{account: a.kernelAccount(k.Name)}}
			g.overlaps.maxEnd = k.EndNs
		}
	}
	if err := a.prepare(context.Background()); err != nil {
		return err
	}
	if err := w.align(a, e); err != nil {
		return err
	}
	for stream := range a.streams {
		for xcc := range a.streams[stream].xccs {
			if h := w.histories[[2]int{stream, xcc}]; h != nil {
				a.creditHistory(&a.streams[stream], h)
			}
		}
	}
	for _, h := range e.held {
		w.addHeld(a, h, e.toNs)
	}
	return a.Finish()
}

// align finds the offsets now and then, and at once for a GPU whose first short kernels these are.
// The user is told only of the first.
func (w *worker) align(a *Attributor, e *epoch) error {
	trials := a.trials()
	for g := range trials {
		if at := a.gpuAt[g.Index]; w.untilAligned[at] > 0 {
			w.untilAligned[at]--
			delete(trials, g)
		}
	}
	for _, h := range e.held {
		s := &a.streams[h.stream]
		if !trials[s.gpu].wants(s, h.xcc, h.endNs) {
			continue
		}
		if batch := new(totals); w.packer.unpack(batch, h, s.layout(), 0) {
			trials[s.gpu].take(s, batch)
		}
	}
	notes := a.notes
	a.search(trials)
	for g := range trials {
		at := a.gpuAt[g.Index]
		w.offsets[at], w.untilAligned[at] = g.offsetNs, alignEvery
	}
	if w.told {
		a.notes = notes
	}
	w.told = w.told || len(a.notes) > len(notes)
	return a.err()
}

func (w *worker) addHeld(a *Attributor, h *held, toNs int64) {
	s, t := &a.streams[h.stream], &a.totals
	needed := s.gpu.covered != nil && h.beginNs < toNs+overlapNs
	if !needed && !h.leaves || !w.packer.unpack(t, h, s.layout(), s.gpu.offsetNs) {
		return
	}
	if needed {
		a.share(s, h.xcc)
	}
	lane := [2]int{h.stream, h.xcc}
	if h.leaves && w.histories[lane] == nil {
		w.histories[lane] = &history{}
	}
	if h.leaves {
		w.histories[lane].extend(t)
	}
}

// stillLaunching returns the ranges of earlier epochs that may have launched kernels of this one.
func (w *worker) stillLaunching(e *epoch) (ranges []capture.Marker) {
	first := int64(math.MaxInt64)
	for i := range e.events.Kernels {
		k := &e.events.Kernels[i]
		first = min(first, k.BeginNs)
		if k.LaunchNs != 0 {
			first = min(first, k.LaunchNs)
		}
	}
	for _, m := range w.ended {
		if m.EndNs > first {
			ranges = append(ranges, m)
		}
	}
	return ranges
}

func (w *worker) remember(e *epoch) {
	for i := range e.events.Kernels {
		if k := &e.events.Kernels[i]; k.EndNs > w.last[k.GPU].EndNs {
			w.last[k.GPU] = *k
		}
	}
	w.ended = slices.DeleteFunc(append(w.ended, e.events.Markers...), func(m capture.Marker) bool {
		return m.Kind == capture.Mark || m.EndNs < e.toNs-rememberNs
	})
	w.ended = slices.Delete(w.ended, 0, max(len(w.ended)-mostRemembered, 0))
}
