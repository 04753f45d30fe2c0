package html

import (
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/report"
)

// stretch is the report on a selection, as the script reads it.
type stretch struct {
	GPUs    []stretchGPU `json:"gpus"`
	Kernels table        `json:"kernels"`
	Notes   []string     `json:"notes"`
}

type stretchGPU struct {
	// Sampled is a share of the selection.
	Sampled any `json:"sampled"`
	// Values has the value of each series, and the share of the selection in which that was sampled.
	Values map[string][2]any `json:"values"`
}

// Stretch returns what a served page takes, as JSON, for a selection of some length. r is the report on it, and gpus
// are those that are shown, with nil for one whose capture lies outside it. The kernels are grouped by by.
func Stretch(r *report.Report, gpus []*analysis.GPU, lengthNs int64, by string) any {
	s := stretch{Notes: slices.Clone(r.EventNotes)}
	for _, g := range gpus {
		s.GPUs = append(s.GPUs, newStretchGPU(g, lengthNs))
	}
	for _, section := range report.Quality(r) {
		s.Notes = append(s.Notes, section.Items...)
	}
	if withinSample(r) {
		s.Notes = []string{"No sample ends in it, so it has the rates of the sample that it lies in."}
	}
	if !slices.Contains(switchable, by) {
		by = ledger.ByName
	}
	if r = regroup(r, by); len(gpus) == 1 && gpus[0] != nil {
		r = r.OfGPU(gpus[0])
	}
	s.Kernels = newTable(r, by, r.Kernels, budget{entries: maxMembers})
	return s
}

// withinSample reports whether a stretch was sampled, though it is too short to hold the end of any sample.
func withinSample(r *report.Report) bool {
	return !slices.ContainsFunc(r.GPUs, func(g *analysis.GPU) bool { return g.Samples > 0 }) &&
		slices.ContainsFunc(r.GPUs, func(g *analysis.GPU) bool { return g.SampledNs > 0 })
}

func newStretchGPU(g *analysis.GPU, lengthNs int64) stretchGPU {
	to := stretchGPU{Sampled: 0, Values: map[string][2]any{}}
	if g == nil {
		return to
	}
	// A report's shares leave out any time before its first sample and after its last, which a selection includes.
	whole := float64(max(lengthNs, g.AnalysedNs))
	to.Sampled = number(min(float64(g.SampledNs)/whole, 1))
	for _, s := range g.Statistics {
		to.Values[s.Name] = [2]any{number(float64(s.Mean)), number(float64(s.Coverage) * float64(g.AnalysedNs) / whole)}
	}
	return to
}
