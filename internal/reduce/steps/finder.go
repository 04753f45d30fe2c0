package steps

import (
	"context"
	"iter"
	"regexp"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

const (
	// windowKernels is how many kernels of a process are searched at once. A step is found if it has up to about a
	// third as many.
	windowKernels = 1 << 17
	// maxHeld is how many kernels all processes together may have waiting, before the longest wait is cut short.
	maxHeld = 16 * windowKernels
	// maxProcesses is how many processes of a GPU have steps of their own. The rest are taken as one.
	maxProcesses = 256
)

// Finder finds the steps of one recording. It must be closed, which also closes its Log.
type Finder struct {
	log *Log
	// chosen matches the ranges that the user takes as the steps. It may be nil.
	chosen *regexp.Regexp
	// lanes has those of each GPU, by its position in the header.
	lanes [][]*lane
	// held counts the kernels that wait in all lanes.
	held   int
	ranges hostRanges
	// local is scratch space for newSequence. It has an item for each name, which is 0 between calls.
	local []int32
}

// lane is the kernels of one process on one GPU.
type lane struct {
	gpu, pid int
	// kernels are those that are not yet part of a step, in order of their beginnings.
	kernels []kernel
	// rule is how the last window was cut, or nil.
	rule      *rule
	templates []*template
	gaps      gapFiller
	running   running
	// ranUntilNs is the latest end of a kernel.
	ranUntilNs int64
}

// kernel is a dispatch. Its name is a position in Log.names, and its launchNs is 0 if that was not measured.
type kernel struct {
	beginNs, endNs, launchNs int64
	name                     int32
}

// NewFinder returns a Finder. If chosen is not nil, the ranges whose names it matches are the steps.
func NewFinder(chosen *regexp.Regexp) *Finder { return &Finder{log: &Log{}, chosen: chosen} }

// Log returns the steps that have been found. They are all there after Finish.
func (f *Finder) Log() *Log { return f.log }

// Close frees the temporary files.
func (f *Finder) Close() { f.log.Close() }

// Find is Add and then Finish, for a recording that is one table.
func (f *Finder) Find(ctx context.Context, t *events.Table) error {
	defer f.Finish()
	return f.Add(ctx, t)
}

// Add takes the events of a table. A recording may come as several tables, in order of time. Filters hide
// nothing from it.
func (f *Finder) Add(ctx context.Context, t *events.Table) error {
	if f.lanes == nil {
		f.lanes = make([][]*lane, len(t.Header.Devices))
	}
	var markersErr error
	nextMarker, stop := iter.Pull(func(yield func(events.Marker) bool) {
		wanted := true
		markersErr = t.Markers(ctx, func(m *events.Marker) {
			wanted = wanted && (t.Keys[m.ID].Kind != events.Range || yield(*m))
		})
	})
	defer stop()
	marker, more := nextMarker()
	// known has one more than the position of each ID's name or label, or 0 until that is needed.
	known := make([]int32, len(t.Keys))
	addRanges := func(untilNs int64) {
		for ; more && marker.BeginNs <= untilNs; marker, more = nextMarker() {
			if known[marker.ID] == 0 {
				known[marker.ID] = 1 + f.ranges.labelOf(t.Keys[marker.ID].Name, f.chosen)
			}
			f.addRange(hostRange{marker.BeginNs, marker.EndNs, marker.PID, known[marker.ID] - 1})
		}
	}
	copies := t.Copies.Sorted()
	nextCopy := copies.Next()
	inside := t.Options.Window.Bounds(t.Header)
	err := t.Dispatches(ctx, func(d *events.Dispatch) error {
		if d.Device == events.NoDevice {
			return nil
		}
		addRanges(max(d.BeginNs, d.LaunchNs))
		for ; nextCopy != nil && nextCopy.Key < d.BeginNs; nextCopy = copies.Next() {
			for _, l := range f.lanes[nextCopy.Value.Device] {
				l.gaps.cover(copying, nextCopy.Key, nextCopy.Value.EndNs)
			}
		}
		if known[d.ID] == 0 {
			known[d.ID] = 1 + f.log.nameOf(t.Keys[d.ID].Name)
		}
		l := f.laneOf(d.Device, t.Header.Devices[d.Device].Index, int(d.PID))
		beginNs := max(d.BeginNs, inside.FromNs)
		if len(l.kernels) > 0 && t.Paused(d.Device, l.ranUntilNs, d.BeginNs) {
			f.flush(l, true) // No step reaches across a pause.
			l.gaps, l.running = gapFiller{}, running{}
		}
		l.ranUntilNs = max(l.ranUntilNs, d.EndNs)
		f.addKernel(d.Device, l, kernel{beginNs, min(d.EndNs, inside.ToNs), d.LaunchNs, known[d.ID] - 1})
		return nil
	})
	if err != nil {
		return err
	}
	addRanges(1 << 62)
	return markersErr
}

func (f *Finder) laneOf(device, gpu, pid int) *lane {
	all := f.lanes[device]
	for _, l := range all {
		if l.pid == pid {
			return l
		}
	}
	if len(all) == maxProcesses {
		return all[maxProcesses-1]
	}
	f.lanes[device] = append(all, &lane{gpu: gpu, pid: pid})
	return f.lanes[device][len(all)]
}

func (f *Finder) addKernel(device int, l *lane, k kernel) {
	if n := len(l.kernels); n > 0 {
		// A long kernel of a live recording is reported after shorter ones that began later.
		k.beginNs = max(k.beginNs, l.kernels[n-1].beginNs)
		k.endNs = max(k.endNs, k.beginNs)
		if k.launchNs != 0 && k.launchNs == l.kernels[n-1].launchNs {
			f.log.names[k.name].graphCalls++
		}
	}
	f.log.names[k.name].calls++
	l.gaps.run(&k)
	for _, other := range f.lanes[device] {
		if other != l {
			other.gaps.cover(sharing, k.beginNs, k.endNs)
		}
	}
	l.kernels = simd.Append(l.kernels, k)
	switch f.held++; {
	case len(l.kernels) >= windowKernels:
		f.flush(l, false)
	case f.held >= maxHeld:
		for other := range f.eachLane() {
			if len(other.kernels) > len(l.kernels) {
				l = other
			}
		}
		f.flush(l, false)
	}
}

func (f *Finder) eachLane() iter.Seq[*lane] {
	return func(yield func(*lane) bool) {
		for _, ofGPU := range f.lanes {
			for _, l := range ofGPU {
				if !yield(l) {
					return
				}
			}
		}
	}
}

// Finish logs the last steps. Nothing may be added afterwards.
func (f *Finder) Finish() {
	for l := range f.eachLane() {
		f.flush(l, true)
		l.kernels = nil
	}
	f.ranges = hostRanges{}
}

// flush cuts the kernels of a lane into steps, and logs them. Unless the recording has ended, it keeps the last
// step, which may not be whole yet.
func (f *Finder) flush(l *lane, ended bool) {
	n := len(l.kernels)
	if n == 0 {
		return
	}
	w := &window{Finder: f, lane: l, spans: f.ranges.spans(l)}
	pieces, keepFrom := w.cut(), n
	if !ended {
		keepFrom = n / 2
		for _, p := range pieces {
			if p.template != nil && p.from >= n/4 {
				keepFrom = p.from
			} else if p.template != nil {
				keepFrom = min(max(keepFrom, p.to), n-1)
			}
		}
	}
	for i, p := range pieces {
		if p.to = min(p.to, keepFrom); p.from >= p.to {
			break
		}
		// A wait after the last step of a series is no part of that step.
		next := pieces[min(i+1, len(pieces)-1)]
		w.measure(p, p.template != nil && next.template == nil)
	}
	f.held -= keepFrom
	l.kernels = l.kernels[:copy(l.kernels, l.kernels[keepFrom:])]
}
