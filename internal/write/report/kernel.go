package report

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// mostFolded is how many metrics the fold of a kernel's page has.
const mostFolded = 6

// kernelPage is about the kernels that --kernel has chosen. plots asks for those of their folds.
func kernelPage(r *Report, plots bool) (all []Section) {
	for i := range r.Kernels[:min(len(r.Kernels), mostCards)] {
		e := &r.Kernels[i]
		card := KernelCard(r, e)
		card.add("Steps", stepShares(r, e))
		card.add("Roofline", rooflineWords(r, e))
		all = append(all, Section{Title: card.Title, Items: card.Lines})
	}
	for _, s := range foldSections(r) {
		if !plots {
			s.draw = nil
			// The metrics come in order of interest.
			for i := range s.Tables {
				s.Tables[i].Rows = s.Tables[i].Rows[:min(len(s.Tables[i].Rows), mostFolded)]
			}
		}
		all = append(all, s)
	}
	if len(r.Kernels) > 0 {
		all = append(all, kernelImbalanceSection(r))
	}
	return all
}

// stepShares says how much of each kind of step a kernel takes, and what to do about that.
func stepShares(r *Report, e *job.Entry) (sentences []string) {
	for _, k := range r.StepKinds[:min(len(r.StepKinds), mostCards)] {
		at := slices.IndexFunc(k.Uses, func(u steps.Use) bool { return u.Name == e.Name })
		if at < 0 || k.Name == steps.WholeRun || e.Grid != "" {
			continue
		}
		ns := k.Uses[at].Ns
		sentences = append(sentences, fmt.Sprintf("It takes %s of each step of %s, or %s.", text.Duration(ns),
			text.Duration(k.Steady.MeanNs), text.WholePercent(float64(ns)/float64(max(k.Steady.MeanNs, 1)))))
		for _, a := range k.Actions {
			tunes := a.Part == k.Uses[at].Part && slices.Contains(a.Kernels, e.Name)
			if tunes && len(sentences) == 1 && !slices.Contains(diagnosis(e).Advice, a.Advice) {
				sentences = append(sentences, a.Advice)
			}
		}
	}
	return sentences
}

// rooflineWords places a kernel between the roof of memory and that of its busiest kind of arithmetic.
func rooflineWords(r *Report, e *job.Entry) []string {
	bytes := e.Metrics.Get("memory_bandwidth")
	if e.Device == nil || e.Device.Bandwidth == 0 || !(bytes >= 0) {
		return nil
	}
	memory, arithmetic, unit, intensity := bytes/e.Device.Bandwidth, -1.0, "", ""
	for _, u := range []struct{ metric, name string }{{"mfma_util", "matrix"}, {"valu_util", "vector"}} {
		if load := e.Metrics.Get(u.metric); load > arithmetic {
			arithmetic, unit = load, u.name
		}
	}
	var flops float64
	for i := range r.Series {
		d := &r.Series[i]
		if rate := e.Metrics.Get(d.Name); d.Unit == "FLOP/s" && d.HardwarePeak > 0 && rate > 0 {
			if flops += rate; bytes > 0 {
				intensity = fmt.Sprintf("It does %s FLOP for each byte.", text.Number(flops/bytes))
			}
			if rate/d.HardwarePeak > arithmetic {
				arithmetic, unit = rate/d.HardwarePeak, d.Title
			}
		}
	}
	if unit == "" {
		return nil
	}
	side := "memory"
	if arithmetic > memory {
		side = "compute"
	}
	place := fmt.Sprintf("On the %s side of the ridge, at %s of the roof: memory %s (%s), %s %s.",
		side, text.WholePercent(max(memory, arithmetic)), text.WholePercent(memory), text.SI(bytes, "B/s"),
		unit, text.WholePercent(arithmetic))
	return slices.DeleteFunc([]string{place, intensity}, func(s string) bool { return s == "" })
}

func kernelImbalanceSection(r *Report) Section {
	s := Section{Title: "XCCs and L2 channels while it runs"}
	if len(r.Kernels) > 1 {
		s.Title = "XCCs and L2 channels while they run"
	}
	s.Items = imbalanceItems(r, mostImbalances, func(g *analysis.GPU) []analysis.Imbalance { return g.KernelImbalance })
	switch {
	case !slices.ContainsFunc(r.GPUs, func(g *analysis.GPU) bool { return g.KernelImbalance != nil }),
		!slices.ContainsFunc(r.Kernels, func(e job.Entry) bool { return e.SampledNs > 0 }):
		s.Lead = "They cannot be compared: that takes single samples from the time of its calls."
		return s
	case s.Items == nil:
		s.Lead = "None of those that the counters show stands out from its peers."
	}
	if e := &r.Kernels[0]; e.MeanNs() < float64(4*e.IntervalNs) || e.Has(job.Overlapped) {
		s.notef("Its samples hold the work of other kernels too, which blurs the comparison.")
	}
	return s
}
