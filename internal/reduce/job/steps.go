package job

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// The codes of the caveats about steps.
const (
	// UntimedLaunches says that waits for the host were told from dispatch gaps by their length.
	UntimedLaunches = "untimed_launches"
	// JoinedSteps says that a reduced capture has only the sums of neighbouring steps.
	JoinedSteps = "joined_steps"
)

// StepKind is the patterns that do the same work on several GPUs, or in several processes.
type StepKind struct {
	Name     string
	Patterns []*steps.Pattern
	// Steady is the mean of all their steps after the warm-up, and Uses is of that step too, the longest first.
	Steady steps.Mean
	Uses   []steps.Use
	// TotalNs is the time of all their steps.
	TotalNs int64
	Actions []Action

	// stems is stemsOf its first pattern.
	stems map[string]int
}

// GPUOf returns the GPU on which the steps of a pattern ran.
func (r *Run) GPUOf(p *steps.Pattern) *analysis.GPU {
	for _, c := range r.Captures {
		for i := 0; i < len(c.GPUs) && c.Name == p.Capture; i++ {
			if c.GPUs[i].Index == p.GPU {
				return c.GPUs[i]
			}
		}
	}
	return nil
}

// addSteps needs the kernels' verdicts, and any straggler.
func (r *Run) addSteps() {
	r.Steps, r.Actions = []*steps.Pattern{}, []Action{}
	for _, c := range r.Captures {
		r.Steps = append(r.Steps, c.Steps...)
	}
	slices.SortStableFunc(r.Steps, func(a, b *steps.Pattern) int { return cmp.Compare(b.TotalNs(), a.TotalNs()) })
	for _, p := range r.Steps {
		stems := stemsOf(p)
		at := slices.IndexFunc(r.StepKinds, func(k *StepKind) bool { return k.admits(p, stems) })
		if at < 0 {
			at, r.StepKinds = len(r.StepKinds), append(r.StepKinds, &StepKind{Name: p.Name, stems: stems})
		}
		k := r.StepKinds[at]
		k.Patterns, k.TotalNs = append(k.Patterns, p), k.TotalNs+p.TotalNs()
	}
	slices.SortStableFunc(r.StepKinds, func(a, b *StepKind) int { return cmp.Compare(b.TotalNs, a.TotalNs) })
	entries := map[string]*Entry{}
	for i := range r.KernelsByName {
		entries[r.KernelsByName[i].Name] = &r.KernelsByName[i]
	}
	for i, k := range r.StepKinds {
		k.pool()
		if k.Actions = r.actionsFor(k, entries); i == 0 {
			r.Actions = append(r.Actions, k.Actions...)
		} else {
			r.OtherActions = append(r.OtherActions, k.Actions...)
		}
	}
}

// stemsOf counts the kernels of a pattern's typical step by steps.Stem.
func stemsOf(p *steps.Pattern) map[string]int {
	calls, stems := make([]int, len(p.Uses)), map[string]int{}
	for _, at := range p.Order {
		calls[at]++
	}
	for at, n := range calls {
		stems[steps.Stem(p.Uses[at].Name)] += n
	}
	return stems
}

// admits reports whether a pattern of another process or GPU has nearly the same kernels, in a like time. Its name may
// have another number, since each process numbers its patterns by their time.
func (k *StepKind) admits(p *steps.Pattern, stems map[string]int) bool {
	const unlikeTimes = 3
	first, shared := k.Patterns[0], 0
	if p.Name == steps.WholeRun || k.Name == steps.WholeRun {
		return p.Name == k.Name
	}
	for stem, n := range stems {
		shared += min(n, k.stems[stem])
	}
	ownProcess := func(o *steps.Pattern) bool { return o.Capture == p.Capture && o.GPU == p.GPU && o.PID == p.PID }
	return steps.Unnumbered(p.Name) == steps.Unnumbered(k.Name) && 10*shared >= 9*max(len(p.Order), len(first.Order)) &&
		max(p.P50Ns, first.P50Ns) <= unlikeTimes*min(p.P50Ns, first.P50Ns) &&
		!slices.ContainsFunc(k.Patterns, ownProcess)
}

// mean returns that of a figure of a steady step, over the steps of all its patterns.
func (k *StepKind) mean(figure func(*steps.Pattern) float64) float64 {
	var sum, count float64
	for _, p := range k.Patterns {
		sum, count = sum+figure(p)*float64(p.Count-p.Warmup), count+float64(p.Count-p.Warmup)
	}
	return sum / count
}

func (k *StepKind) pool() {
	k.Steady.Budget = steps.Budget{}
	for _, part := range steps.Parts {
		if ns := int64(k.mean(func(p *steps.Pattern) float64 { return float64(p.Steady.Budget[part]) })); ns > 0 {
			k.Steady.Budget[part], k.Steady.MeanNs = ns, k.Steady.MeanNs+ns
		}
	}
	positions, count := map[string]int{}, int64(0)
	for _, p := range k.Patterns {
		steady := p.Count - p.Warmup
		count += steady
		for _, u := range p.Uses {
			if _, listed := positions[u.Name]; !listed {
				positions[u.Name], k.Uses = len(k.Uses),
					append(k.Uses, steps.Use{Name: u.Name, Class: u.Class, Part: u.Part})
			}
			sum := &k.Uses[positions[u.Name]]
			sum.Ns, sum.WaitNs, sum.InGraph = sum.Ns+u.Ns*steady, sum.WaitNs+u.WaitNs*steady, sum.InGraph || u.InGraph
		}
	}
	for i := range k.Uses {
		k.Uses[i].Ns, k.Uses[i].WaitNs = k.Uses[i].Ns/count, k.Uses[i].WaitNs/count
	}
	slices.SortStableFunc(k.Uses, func(a, b steps.Use) int { return cmp.Compare(b.Ns, a.Ns) })
}

func (r *Run) stepCaveats() (all []Caveat) {
	if slices.ContainsFunc(r.Steps, func(p *steps.Pattern) bool { return p.Untimed }) {
		all = append(all, Caveat{Code: UntimedLaunches, Text: fmt.Sprintf("The trace has no launch times, so a gap "+
			"of %d us or more is taken for a wait for the host.", steps.UntimedWaitNs/1000)})
	}
	if slices.ContainsFunc(r.Steps, func(p *steps.Pattern) bool { return p.Joined }) {
		all = append(all, Caveat{Code: JoinedSteps, Text: "A reduced capture joins very short steps. Their count and " +
			"budget are exact, but percentiles and slow steps are of the means of neighbours."})
	}
	return all
}
