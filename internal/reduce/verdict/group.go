package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Group regroups kernels by one of kernels.Groupings, and gives each group its Diagnosis. The headers are
// those of the captures that they ran in.
func Group(entries []kernels.Entry, by string, headers ...*capture.Header) []kernels.Entry {
	groups := kernels.Group(entries, by)
	Diagnose(groups, headers...)
	if by != kernels.ByClass && by != kernels.ByOperator {
		return groups
	}
	for i := range groups {
		if members := kernels.Group(groups[i:i+1], kernels.ByGrid); len(members) > 1 {
			Diagnose(members, headers...)
			groups[i].Diagnosis = prevailing(members)
		}
	}
	return groups
}

// prevailing judges unlike kernels by the verdict that has most of their time, since the mean of
// two that are at different limits is at none. The longest kernel with that verdict gives the evidence and the advice.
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
	longest := slices.MaxFunc(members, func(a, b kernels.Entry) int {
		return cmp.Or(cmp.Compare(times[a.Verdict], times[b.Verdict]), cmp.Compare(a.DurationNs, b.DurationNs))
	})
	d := *longest.Diagnosis
	d.Evidence = slices.Insert(d.Evidence, 0, fmt.Sprintf("That holds for %s of its time, above all for %s.",
		text.WholePercent(float64(times[d.Verdict])/float64(max(allNs, 1))), longest.ShortName))
	if d.HeadroomNs != nil || headroomNs > 0 {
		d.HeadroomNs = &headroomNs
	}
	return &d
}
