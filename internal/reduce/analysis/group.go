package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Group regroups the kernels by one of kernels.Groupings.
func (r *Report) Group(by string) {
	headers := headersOf(r.GPUs)
	r.Kernels = kernels.Group(r.Kernels, by)
	Diagnose(r.Kernels, headers...)
	if by != kernels.ByClass && by != kernels.ByOperator {
		return
	}
	for i := range r.Kernels {
		if members := kernels.Group(r.Kernels[i:i+1], kernels.ByGrid); len(members) > 1 {
			Diagnose(members, headers...)
			r.Kernels[i].Diagnosis = prevailing(members)
		}
	}
}

// prevailing judges unlike kernels by the verdict that has most of their time, since the mean of
// two that are at different limits is at none. The longest kernel with that verdict speaks for them.
func prevailing(members []kernels.Entry) *kernels.Diagnosis {
	times := map[kernels.Verdict]int64{}
	var allNs, headroomNs int64
	for _, m := range members {
		times[m.Verdict] += m.DurationNs
		allNs += m.DurationNs
		if m.HeadroomNs != nil {
			headroomNs += *m.HeadroomNs
		}
	}
	speaker := slices.MaxFunc(members, func(a, b kernels.Entry) int {
		return cmp.Or(cmp.Compare(times[a.Verdict], times[b.Verdict]), cmp.Compare(a.DurationNs, b.DurationNs))
	})
	d := *speaker.Diagnosis
	d.Evidence = slices.Insert(d.Evidence, 0, fmt.Sprintf("That holds for %s of its time, above all for %s.",
		text.WholePercent(float64(times[d.Verdict])/float64(max(allNs, 1))), speaker.ShortName))
	if d.HeadroomNs != nil || headroomNs > 0 {
		d.HeadroomNs = &headroomNs
	}
	return &d
}
