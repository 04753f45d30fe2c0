package sim

import "time"

// Dispatch is one run of a kernel. Its times are of CLOCK_BOOTTIME.
type Dispatch struct {
	Name                     string
	Grid, Workgroup          uint32 // in work-items
	LaunchNs, BeginNs, EndNs int64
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

// Trace returns the kernels and ranges that have ended since the last call.
// It looks back no more than a second.
func (d *Device) Trace() Trace {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := Trace{GPU: d.config.Index, PID: 1000 + d.config.Index}
	if d.origin == 0 {
		return t
	}
	w, to := d.workload, d.now()-d.origin
	from := max(d.traced, to-int64(time.Second))
	d.traced = to
	for round := from / w.length * w.length; round < to; round += w.length {
		base := d.origin + round
		for _, s := range w.steps {
			if end := round + s.end; s.kernel.name != "" && from < end && end <= to {
				t.Dispatches = append(t.Dispatches, Dispatch{
					Name: s.kernel.name, Grid: uint32(d.config.Product.CUs) * 1024, Workgroup: 256,
					LaunchNs: base + s.begin, BeginNs: base + s.begin, EndNs: base + s.end,
				})
			}
		}
		for _, s := range w.ranges {
			if end := round + s.end; from < end && end <= to {
				t.Ranges = append(t.Ranges, Range{Name: s.name, BeginNs: base + s.begin, EndNs: base + s.end})
			}
		}
	}
	return t
}
