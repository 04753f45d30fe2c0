package kernels

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Result returns what has been credited.
func (a *Attributor) Result() *Result {
	r := &Result{
		Kernels: groupKernels(a.kernelParts(), ByName), Ranges: groupRanges(a.rangeParts()),
		Lanes: append(a.gpuLanes.finish(a.accounts), a.hostLanes.finish(a.accounts)...),
		gpuNs: map[int]int64{},
	}
	for i := range a.gpus {
		g := &a.gpus[i]
		r.gpuNs[g.Index] = g.kernelNs
		r.KernelNs += g.kernelNs
	}
	for _, id := range a.markNames.ids {
		if c := &a.accounts[id]; c.calls > 0 {
			r.Marks = append(r.Marks, Mark{c.name, c.calls})
		}
	}
	r.Marks = joinMarks(r.Marks)
	if a.options.Gaps {
		r.Gaps = a.joinedGaps()
	}
	r.Notes = append(slices.Clone(a.notes), a.explain(r)...)
	return r
}

func (a *Attributor) kernelParts() (parts []*part) {
	kinds := map[string]string{}
	for id, v := range a.variants.all {
		if v.calls == 0 || v.hidden {
			continue
		}
		name, g := a.accounts[a.accounts[v.account].into].name, &a.gpus[v.gpu]
		if kinds[name] == "" {
			kinds[name] = ClassOf(name)
		}
		p := &part{name: name, counts: &v.counts, fold: v.fold}
		p.detail = &detail{v.shape, kinds[name], v.operator, g.Device}
		for _, s := range g.streams {
			p.tallies = append(p.tallies, s.tally(a.variantLabel(int32(id))))
		}
		parts = append(parts, p)
	}
	return parts
}

func (a *Attributor) rangeParts() (parts []*part) {
	for _, id := range slices.Sorted(maps.Values(a.rangeNames.ids)) {
		c := &a.accounts[id]
		if c.calls+c.kernels == 0 { // a reduced capture can have the kernels of a range that has yet to end
			continue
		}
		p := &part{name: c.name, counts: &c.counts}
		for i := range a.streams {
			p.tallies = append(p.tallies, a.streams[i].tally(id))
		}
		parts = append(parts, p)
	}
	return parts
}

func (s *stream) tally(label int32) tally {
	t := tally{class: s.class, slot: s.slot, correction: s.corrections[label]}
	if s.ledger != nil {
		t.sums = s.ledger[label]
	}
	return t
}

// explain returns what the user should know of a result.
func (a *Attributor) explain(r *Result) (notes []string) {
	note := func(when bool, format string, args ...any) {
		if when {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	o, anyKernel := &a.options, len(a.kernelNames.ids) > 0
	matched := func(list *names) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(list.ids)), func(k nameKey) bool { return k.wanted })
	}
	note(a.unrecorded > 0, "Left out: %s dispatches on GPUs that this capture does not hold.", text.Count(a.unrecorded))
	switch {
	case o.Range != nil && !matched(&a.rangeNames):
		note(true, "No range's name matches --range '%s'.", o.Range)
	case anyKernel && !matched(&a.kernelNames):
		note(true, "No kernel's demangled name matches --kernel '%s'.", o.Filter)
	default:
		note(anyKernel && len(r.Kernels) == 0, "No such kernel was launched in --range '%s'.", o.Range)
	}
	note(len(r.Ranges) > 0 && !anyKernel, "Ranges have no metrics, because they are credited with the kernels "+
		"launched inside them and there are no kernels. Add --kernel-trace.")
	note(len(r.Ranges) > 0 && a.estimated, "The metrics of ranges are approximate: the trace lacks the launch "+
		"times of some kernels, so those were estimated.")
	note(o.Gaps && a.dropped > 0, "The application dropped %s events, so kernels may have run in some gaps.",
		text.Count(a.dropped))
	note(len(a.variants.ids) > maxVariants, "There are too many grids to keep apart (the limit is %s), "+
		"so the later ones of each kernel are joined.", text.Count(maxVariants))
	return notes
}

// joinMarks adds up the marks of each name, and puts the most frequent first.
func joinMarks(all []Mark) []Mark {
	joined := []Mark{}
	for _, same := range partition(all, func(m Mark) string { return m.Name }) {
		sum := Mark{Name: same[0].Name}
		for _, m := range same {
			sum.Calls += m.Calls
		}
		joined = append(joined, sum)
	}
	slices.SortFunc(joined, func(a, b Mark) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name))
	})
	return joined
}

// Merge joins the results of several captures by name. Lanes belong to one capture, and are left out.
func Merge(results ...*Result) *Result {
	merged := &Result{}
	var kernels, ranges []*part
	gaps := false
	for _, r := range results {
		kernels = append(kernels, partsOf(r.Kernels)...)
		ranges = append(ranges, partsOf(r.Ranges)...)
		merged.KernelNs += r.KernelNs
		merged.Marks = append(merged.Marks, r.Marks...)
		merged.Gaps = append(merged.Gaps, r.Gaps...)
		gaps = gaps || r.Gaps != nil
		for _, note := range r.Notes {
			if !slices.Contains(merged.Notes, note) {
				merged.Notes = append(merged.Notes, note)
			}
		}
	}
	merged.Kernels, merged.Ranges = groupKernels(kernels, ByName), groupRanges(ranges)
	merged.Marks = joinMarks(merged.Marks)
	if gaps {
		merged.Gaps = joinGaps(merged.Gaps)
	}
	return merged
}

// OfGPU returns the Kernels and KernelNs of one GPU of a capture. They have no Diagnosis.
func (r *Result) OfGPU(index int) *Result {
	parts := slices.DeleteFunc(partsOf(r.Kernels), func(p *part) bool { return p.device.Index != index })
	return &Result{Kernels: groupKernels(parts, ByName), Ranges: []Entry{}, Marks: []Mark{}, KernelNs: r.gpuNs[index]}
}
