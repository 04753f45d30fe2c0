package job

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// Throttled is the code of the caveat that power or heat held the clock of some GPUs down.
const Throttled = "throttled"

// throttled tells of the GPU that was throttled most, and names the others that were.
func (r *Run) throttled() []Caveat {
	var gpus []*analysis.GPU
	var worst *analysis.GPU
	for _, g := range r.GPUs {
		if g.Throttling == nil || g.Throttling.Share() < verdict.ThrottledFrom {
			continue
		}
		if gpus = append(gpus, g); worst == nil || g.Throttling.Share() > worst.Throttling.Share() {
			worst = g
		}
	}
	if worst == nil {
		return nil
	}
	subject := "The GPU"
	if len(r.GPUs) > 1 {
		subject = worst.Label
	}
	by, _ := verdict.Throttled(worst.Throttling)
	words := fmt.Sprintf("%s was throttled %s of its time at work", subject, by)
	others := slices.DeleteFunc(slices.Clone(gpus), func(g *analysis.GPU) bool { return g == worst })
	if len(others) > 0 {
		words += fmt.Sprintf(", and %s for %s or more", text.Plural(len(others), "other GPU"),
			text.WholePercent(slices.MinFunc(others, lessThrottled).Throttling.Share()))
	}
	return []Caveat{{Code: Throttled, Text: words + ".", GPUs: gpus}}
}

func lessThrottled(a, b *analysis.GPU) int {
	return cmp.Compare(a.Throttling.Share(), b.Throttling.Share())
}

// throttlingEvidence tells of a straggler that was throttled clearly more than the others. It never names one by
// itself, since GPUs that keep pace with each other differ in that too.
func throttlingEvidence(straggler *candidate, all []*candidate) []string {
	const clearlyMore = 0.1
	by, _ := verdict.Throttled(straggler.Throttling)
	if by == "" {
		return nil
	}
	var power, heat []float64
	for _, g := range all {
		if g != straggler && g.Throttling != nil {
			power, heat = append(power, g.Throttling.Power), append(heat, g.Throttling.Heat)
		}
	}
	if power == nil {
		return nil
	}
	own, others := straggler.Throttling.Power, analysis.Median(power)
	if usual := analysis.Median(heat); straggler.Throttling.Heat-usual > own-others {
		own, others = straggler.Throttling.Heat, usual
	}
	if own < others+clearlyMore {
		return nil
	}
	return []string{fmt.Sprintf("it is throttled %s of its time at work, against %s on the others",
		by, text.WholePercent(others))}
}
