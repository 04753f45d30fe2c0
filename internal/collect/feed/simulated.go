package feed

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sim"
)

// Simulated returns the record of what a simulated GPU has run.
func Simulated(t sim.Trace) *capture.Trace {
	record := &capture.Trace{Kernels: make([]capture.Kernel, 0, len(t.Dispatches))}
	for _, d := range t.Dispatches {
		record.Kernels = append(record.Kernels, capture.Kernel{
			Name: d.Name, GPU: t.GPU, PID: t.PID, TID: t.PID, Queue: 1 + d.Stream,
			Grid: [3]uint32{d.Grid, 1, 1}, Workgroup: [3]uint32{d.Workgroup, 1, 1},
			LaunchNs: d.LaunchNs, BeginNs: d.BeginNs, EndNs: d.EndNs, Resources: capture.Resources(d.Resources),
		})
	}
	for _, r := range t.Ranges {
		record.Markers = append(record.Markers, capture.Marker{
			Name: r.Name, Kind: capture.ThreadRange, PID: t.PID, TID: t.PID, BeginNs: r.BeginNs, EndNs: r.EndNs,
		})
	}
	return record
}
