package analysis

import (
	"cmp"

	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// OfGPU returns the kernels of one of the report's GPUs, as a report that holds little else. It has no
// ranges, which are the host's, and no baseline, which is compared as a whole.
func (r *Report) OfGPU(g *GPU) *Report {
	events := g.Capture.Events.OfGPU(g.Index)
	own := &Report{
		Captures: []*Capture{g.Capture}, GPUs: []*GPU{g}, Series: r.Series, Filter: r.Filter,
		Kernels: events.Kernels, KernelNs: events.KernelNs,
	}
	own.Group(cmp.Or(r.Filter.By, kernels.ByName))
	return own
}
