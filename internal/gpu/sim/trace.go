package sim

import (
	"cmp"
	"slices"
	"time"
)

// Dispatch is one run of a kernel. Its times are of CLOCK_BOOTTIME.
type Dispatch struct {
	Name                     string
	Grid, Workgroup          uint32 // in work-items
	Stream                   uint64 // 0, or 1 for a collective
	LaunchNs, BeginNs, EndNs int64
	Resources                Resources
}

// Resources is what a dispatch occupies: registers and scratch of a lane, SGPRs of a wave and LDS of a workgroup.
type Resources struct {
	VGPRs, AGPRs, SGPRs, LDSBytes, ScratchBytes uint32
}

// Range is a ROCTx range of the thread that launches the kernels.
type Range struct {
	Name           string
	BeginNs, EndNs int64
}

// Trace is what a traced application, of one thread, would report.
type Trace struct {
	GPU, PID   int
	Dispatches []Dispatch
	Ranges     []Range
}

// These bound the time that one Trace covers, and how much of a pause in sampling is traced.
const (
	longestTrace = int64(10 * time.Second)
	longestPause = int64(time.Second)
)

// Trace returns the kernels and ranges that have ended since the last call. Those that begin after
// a stop wait for the next start.
func (d *Device) Trace() Trace {
	defer d.charge()()
	d.progress.Lock()
	defer d.progress.Unlock()
	t := Trace{GPU: d.config.Index, PID: d.PID()}
	if d.origin == 0 {
		return t
	}
	from := d.traced
	d.traced = min(d.now()-d.origin, from+longestTrace)
	if d.sampler == nil {
		d.traced = min(d.traced, d.timeline.begin(d.timeline.at(d.stopped)+1))
	}
	first := d.timeline.at(from)
	t.Dispatches = slices.Grow(t.Dispatches, max(d.timeline.at(d.traced)-first+1, 0)/2) // Every other slot is a gap.
	for n := first; d.timeline.begin(n+1) <= d.traced; n++ {
		s := d.timeline.slot(n)
		if s.name != "" {
			t.Dispatches = append(t.Dispatches, d.dispatch(n))
		}
		if s.closes && s.stage.collective != nil {
			t.Dispatches = append(t.Dispatches, d.collective(n))
		}
		if s.closes && s.stage.name != "" {
			t.Ranges = append(t.Ranges, Range{s.stage.name, d.beginNs(n - s.place), d.beginNs(n + 1)})
		}
	}
	return t
}

// Running returns the kernel that the GPU is running, or nil if it is idle or is not being sampled.
func (d *Device) Running() *Dispatch {
	d.progress.Lock()
	defer d.progress.Unlock()
	if d.sampler == nil {
		return nil
	}
	if n := d.timeline.at(d.now() - d.origin); d.timeline.slot(n).name != "" {
		return new(d.dispatch(n))
	}
	return nil
}

func (d *Device) beginNs(slot int) int64 { return d.origin + d.timeline.begin(slot) }

// collective returns the collective that ends with a slot.
func (d *Device) collective(n int) Dispatch {
	const workgroups, workgroup = 56, 256
	s := d.timeline.slot(n)
	return Dispatch{
		Name: s.stage.collective.name, Grid: workgroups * workgroup, Workgroup: workgroup, Stream: 1,
		LaunchNs: d.beginNs(n-s.place) + int64(s.place+1-s.stage.overlapped)*int64(us),
		BeginNs:  d.beginNs(n + 1 - s.stage.overlapped), EndNs: d.beginNs(n + 1),
	}
}

func (d *Device) dispatch(n int) Dispatch {
	s := d.timeline.slot(n)
	workgroups := max(1, cmp.Or(s.workgroups, 4*referenceCUs)*d.config.Product.CUs/referenceCUs)
	k := Dispatch{
		Name: s.name, Workgroup: cmp.Or(s.workgroup, 256), Resources: s.resources,
		BeginNs: d.beginNs(n), EndNs: d.beginNs(n + 1),
	}
	k.Grid = uint32(workgroups) * k.Workgroup
	switch s.stage.launch {
	case instantly:
		k.LaunchNs = k.BeginNs
	case inGraph:
		k.LaunchNs = d.beginNs(n-s.place) + 100
	case ahead:
		k.LaunchNs = d.beginNs(n-s.place) + int64(s.place)*int64(us)
	case eagerly:
		k.LaunchNs = k.BeginNs - int64(6*us)
	}
	return k
}
