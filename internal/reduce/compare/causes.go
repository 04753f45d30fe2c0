package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// Cause is a kernel, or a part of the budget that is no kernel's, with its time in the mean step of each side.
type Cause struct {
	// Kernel and ShortName are empty for a Part. All three are for the rest, which is rounding and any warm-up.
	Kernel    string     `json:"kernel,omitempty"`
	ShortName string     `json:"short_name,omitempty"`
	Part      steps.Part `json:"part,omitempty"`
	// Replaces has the short names of the kernels that did this work in the baseline, if those have vanished.
	Replaces   []string `json:"replaces,omitempty"`
	BaselineNs int64    `json:"baseline_ns"`
	Ns         int64    `json:"ns"`
	AddedNs    int64    `json:"added_ns"`
}

// causes divides up the change in a step.
func (c *Comparison) causes(old, now stepSide, s *StepChange) (all []Cause) {
	successors, survivors := map[string]string{}, callCounts(c.After.Runs[0].Whole.Kernels)
	for _, p := range c.Calls {
		for _, replaced := range p.Replaces {
			if _, survives := survivors[replaced.Name]; !survives && p.Kind == job.KernelEvent {
				successors[replaced.Name] = p.Name
			}
		}
	}
	positions := map[string]int{}
	for i, side := range []stepSide{now, old} {
		run := []*job.Run{c.After.Runs[0].Whole, c.Before.Runs[0].Whole}[i]
		for _, k := range side.kinds {
			for _, u := range k.Uses {
				name, ns := cmp.Or(successors[u.Name], u.Name), u.Ns/int64(len(side.kinds))
				if _, listed := positions[name]; !listed {
					positions[name], all = len(all), append(all, Cause{Kernel: name, ShortName: run.ShortName(name)})
				}
				cause := &all[positions[name]]
				if i == 0 {
					cause.Ns += ns
					continue
				}
				cause.BaselineNs += ns
				if short := run.ShortName(u.Name); name != u.Name && !slices.Contains(cause.Replaces, short) {
					cause.Replaces = append(cause.Replaces, short)
				}
			}
		}
	}
	for _, part := range steps.Parts {
		f, occurs := s.Figures[string(part)]
		if occurs && (IsWait(part) || part == steps.Copy || part == steps.Untraced) {
			all = append(all, Cause{Part: part, BaselineNs: int64(f.Baseline), Ns: int64(f.Value)})
		}
	}
	rest := Cause{BaselineNs: int64(math.Round(float64(s.Baseline))), Ns: int64(math.Round(float64(s.Value)))}
	for _, cause := range all {
		rest.BaselineNs, rest.Ns = rest.BaselineNs-cause.BaselineNs, rest.Ns-cause.Ns
	}
	all = slices.DeleteFunc(append(all, rest), func(c Cause) bool { return c.BaselineNs == 0 && c.Ns == 0 })
	for i := range all {
		all[i].AddedNs = all[i].Ns - all[i].BaselineNs
	}
	slices.SortStableFunc(all, func(a, b Cause) int {
		return cmp.Compare(max(b.AddedNs, -b.AddedNs), max(a.AddedNs, -a.AddedNs))
	})
	return all
}
