package calls

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Tally is what the calls of one key did in one step of time. The calls in consecutive steps are the Carried of
// the first step, and the Begun of all.
type Tally struct {
	Step int64
	ID   events.ID
	// Carried counts the calls that were running when the step began, and Begun those that began in it.
	Carried, Begun int64
	// Ns is the part of their time that lies in the step.
	Ns int64
}

// Tallies sums the calls of one GPU inside some time, in steps of stepNs that count from originNs. They are in
// order of their steps. It reports false if there would be more than limit.
func (l *List) Tallies(gpu int, inside capture.Bounds, originNs, stepNs int64, limit int) ([]Tally, bool, error) {
	var all []Tally
	positions := map[[2]int64]int{}
	err := l.Each(gpu, inside, func(c *Call) {
		begin, end := max(c.BeginNs, inside.FromNs)-originNs, min(c.EndNs, inside.ToNs)-originNs
		first := bins.FloorDiv(begin, stepNs)
		for step := first; step*stepNs <= end && len(all) <= limit; step++ {
			at, known := positions[[2]int64{step, int64(c.ID)}]
			if !known {
				at, all = len(all), append(all, Tally{Step: step, ID: c.ID})
				positions[[2]int64{step, int64(c.ID)}] = at
			}
			if step == first {
				all[at].Begun++
			} else {
				all[at].Carried++
			}
			all[at].Ns += min(end, (step+1)*stepNs) - max(begin, step*stepNs)
		}
	})
	slices.SortFunc(all, func(a, b Tally) int { return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.ID, b.ID)) })
	return all, len(all) <= limit, err
}
