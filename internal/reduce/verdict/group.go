package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// Group regroups kernels by one of ledger.Groupings, and gives each group its Diagnosis. The headers are
// those of the captures that they ran in.
func Group(entries []ledger.Entry, by string, headers ...*capture.Header) []ledger.Entry {
	groups := ledger.Group(entries, by)
	Diagnose(groups, headers...)
	if !ledger.JoinsNames(by) {
		return groups
	}
	for i := range groups {
		if members := ledger.Group(groups[i:i+1], ledger.ByGrid); len(members) > 1 {
			Diagnose(members, headers...)
			groups[i].Diagnosis = prevailing(members)
		}
	}
	return groups
}

// prevailing judges unlike kernels by the verdict that has most of their time, since the mean of
// two that are at different limits is at none. The longest kernel with that verdict gives the evidence and the advice.
func prevailing(members []ledger.Entry) *ledger.Diagnosis {
	times := map[ledger.Verdict]int64{}
	var allNs, headroomNs int64
	for _, m := range members {
		times[m.Verdict] += m.DurationNs
		allNs += m.DurationNs
		if m.HeadroomNs != nil {
			headroomNs += *m.HeadroomNs
		}
	}
	longest := slices.MaxFunc(members, func(a, b ledger.Entry) int {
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
