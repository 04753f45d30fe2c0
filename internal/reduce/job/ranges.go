package job

import (
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// GroupByRange makes Kernels list the kernels of each range. split is a second analysis of the same captures, made
// with events.Options.SplitByRange. That option changes what the fit sees, so nothing else is taken from it.
func (r *Run) GroupByRange(split *Run) {
	split.Filter = r.Filter
	split.Group(ledger.ByRange)
	r.Kernels, r.split = split.Kernels, split
}

// groupedGPU returns the analysis of a GPU from which Kernels was made.
func (r *Run) groupedGPU(g *analysis.GPU) *analysis.GPU {
	if at := slices.Index(r.GPUs, g); r.split != nil && at >= 0 && at < len(r.split.GPUs) {
		return r.split.GPUs[at]
	}
	return g
}

// KernelsOnce returns entries that count each call once. Kernels does not if it is grouped by range, as ranges nest.
func (r *Run) KernelsOnce() []Entry {
	if r.split != nil {
		return r.KernelsByName
	}
	return r.Kernels
}
