package job

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/steps"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// Action is one change that would shorten a step.
type Action struct {
	// Step is the name of the steps that it is for, and SavesNs is the most that it can take off each of them.
	// No two actions claim the same time.
	Step    string `json:"step"`
	SavesNs int64  `json:"saves_ns"`
	// Part is that of the budget which it takes the most from.
	Part steps.Part `json:"part"`
	// Kernels has the names of those to change or, for a wait, of those that are waited for. The greatest comes first.
	Kernels []string `json:"kernels"`
	// Subject says in a few words what it is about, and Advice is sentences.
	Subject string `json:"subject"`
	Advice  string `json:"advice"`
}

const (
	// attainable is the share of a unit's peak that a well-tuned kernel reaches. No action promises more.
	attainable = 0.9
	// leastGain is the share of a step under which a gain is not worth an action.
	leastGain = 0.005
	// maxActions is how many one kind of step has, and maxKernels is how many names an action lists.
	maxActions, maxKernels = 10, 20
	// shortCallNs is the length under which a kernel is worth fusing for the sake of its launch.
	shortCallNs = 16_000
)

// adviser works out the actions for one kind of step.
type adviser struct {
	*Run
	kind    *StepKind
	entries map[string]*Entry
}

func (r *Run) actionsFor(k *StepKind, entries map[string]*Entry) []Action {
	a := &adviser{r, k, entries}
	all := append(a.tuning(), a.launchOverhead(), a.dispatchGaps(), a.hostWaits(), a.communication(), a.copies())
	leastNs := int64(leastGain * float64(k.Steady.MeanNs))
	all = slices.DeleteFunc(all, func(a Action) bool { return a.SavesNs <= leastNs })
	slices.SortStableFunc(all, func(a, b Action) int { return cmp.Compare(b.SavesNs, a.SavesNs) })
	for i := range all {
		all[i].Step, all[i].Kernels = k.Name,
			append([]string{}, all[i].Kernels[:min(len(all[i].Kernels), maxKernels)]...)
	}
	return all[:min(len(all), maxActions)]
}

// tuning has an action for each group of like kernels that are short of their limit.
func (a *adviser) tuning() (all []Action) {
	type gain struct {
		*Entry
		ns int64
	}
	type group struct {
		stem  string
		limit ledger.Verdict
	}
	var groups [][]gain
	positions := map[group]int{}
	for _, u := range a.kind.Uses {
		e := a.entries[u.Name]
		if e == nil || !(e.Headroom() > 0) || len(e.Advice) == 0 || e.Verdict == verdict.Overhead {
			continue
		}
		// Headroom is measured to the peak itself, and over all calls, whether or not they held up a step.
		share := 1 - (1-e.Headroom()/float64(e.DurationNs))/attainable
		key := group{steps.Stem(u.Name), e.Verdict}
		if share <= 0 {
			continue
		}
		if _, known := positions[key]; !known {
			positions[key], groups = len(groups), append(groups, nil)
		}
		groups[positions[key]] = append(groups[positions[key]], gain{e, int64(share * float64(u.Ns))})
	}
	for _, gains := range groups {
		slices.SortStableFunc(gains, func(a, b gain) int { return cmp.Compare(b.ns, a.ns) })
		first := gains[0].Entry
		action := Action{Part: steps.Part(first.Verdict), Subject: first.ShortName, Advice: adviceFor(first)}
		for _, g := range gains {
			action.SavesNs, action.Kernels = action.SavesNs+g.ns, append(action.Kernels, g.Name)
		}
		if len(gains) > 1 {
			action.Subject += fmt.Sprintf(" and %d like it", len(gains)-1)
		}
		all = append(all, action)
	}
	return all
}

// adviceFor returns what the user can do about a kernel. Nobody can change one that a library ships.
func adviceFor(e *Entry) string {
	has := func(word string) bool { return strings.Contains(e.Name, word) }
	switch {
	case steps.IsLibraryGEMM(e.Name):
		advice := "Tune the library's choice of GEMM, with PyTorch's TunableOp or hipBLASLt's offline tuning."
		if e.Verdict == ledger.VerdictBandwidth {
			advice = "Tune the library's choice of GEMM (TunableOp, or hipBLASLt's tuning), or quantize the weights."
		}
		return advice
	case e.Class == symbol.ClassConvolution:
		return "Tune the library's choice of convolution, with torch.backends.cudnn.benchmark or MIOPEN_FIND_ENFORCE=3."
	case has("at::native::"):
		return "It is PyTorch's own kernel: replace or fuse it, with torch.compile or a custom operator."
	case has("triton_poi_") || has("triton_red_") || has("triton_per_"):
		return `torch.compile generated it: let that tune it, with mode="max-autotune".`
	}
	return e.Advice[0]
}

// launchOverhead pools the kernels that are mostly their own start and end, since one cure serves them all.
func (a *adviser) launchOverhead() Action {
	action := Action{
		Part:   steps.Part(verdict.Overhead),
		Advice: "Fuse them with their neighbours, or give each call more work, as a larger batch does.",
	}
	calls, count := a.callsInAStep(), 0
	for _, u := range a.kind.Uses {
		if e := a.entries[u.Name]; e != nil && u.Part == action.Part && e.Headroom() > 0 {
			action.SavesNs += int64(e.Headroom() / float64(e.DurationNs) * float64(u.Ns))
			action.Kernels, count = append(action.Kernels, u.Name), count+calls[u.Name]
		}
	}
	if count == 0 { // The whole run has no typical step.
		action.Subject = "the launch overhead of short kernels"
	} else {
		action.Subject = "the launch overhead of " + text.Plural(count, "short kernel")
	}
	if len(action.Kernels) > 0 {
		action.Subject += ", above all " + a.ShortName(action.Kernels[0])
	}
	return action
}

// callsInAStep counts the calls of each kernel in a typical step.
func (a *adviser) callsInAStep() map[string]int {
	typical, calls := a.kind.Patterns[0], map[string]int{}
	for _, at := range typical.Order {
		calls[typical.Uses[at].Name]++
	}
	return calls
}

// dispatchGaps pools the short gaps between queued kernels. A longer one is a wait for another queue or GPU, which
// fusing would not remove.
func (a *adviser) dispatchGaps() Action {
	action := Action{
		SavesNs: int64(a.kind.mean(func(p *steps.Pattern) float64 { return float64(p.ShortGapsNs) })),
		Part:    steps.DispatchGap, Subject: "gaps between queued kernels",
	}
	calls, short := a.callsInAStep(), 0
	for _, u := range a.kind.Uses {
		fusible := u.Class != symbol.ClassCollective && !steps.IsLibraryGEMM(u.Name)
		if e := a.entries[u.Name]; e != nil && e.MeanNs() < shortCallNs && fusible {
			action.Kernels, short = append(action.Kernels, u.Name), short+calls[u.Name]
		}
	}
	slices.SortStableFunc(action.Kernels, func(x, y string) int { return calls[y] - calls[x] })
	action.Advice = "Launch fewer and larger kernels: each one that is fused away takes its gap with it."
	if short > 0 {
		action.Advice = fmt.Sprintf("Fuse kernels, first the %s short ones (under %d us) among the %s.",
			text.Count(int64(short)), shortCallNs/1000, text.Count(a.kind.Patterns[0].Kernels))
	}
	return action
}

// hostWaits pools the waits for the host. If they come all through a step, the host cannot launch fast enough.
// If they come at a few places, it does something else there.
func (a *adviser) hostWaits() Action {
	const manyLaunches = 10
	k := a.kind
	action := Action{SavesNs: k.Steady.Budget[steps.HostWait], Part: steps.HostWait, Subject: "waiting for the host"}
	waits := slices.DeleteFunc(slices.Clone(k.Uses), func(u steps.Use) bool { return 20*u.WaitNs <= action.SavesNs })
	slices.SortStableFunc(waits, func(a, b steps.Use) int { return cmp.Compare(b.WaitNs, a.WaitNs) })
	for _, u := range waits {
		action.Kernels = append(action.Kernels, u.Name)
	}
	var graphNs, allNs int64
	for _, u := range k.Uses {
		if allNs += u.Ns; u.InGraph {
			graphNs += u.Ns
		}
	}
	late := k.mean(func(p *steps.Pattern) float64 { return p.LateLaunches })
	if len(waits) > 0 && (late < manyLaunches || 2*waits[0].WaitNs > action.SavesNs) {
		action.Subject += ", most before " + a.ShortName(waits[0].Name)
		action.Advice = "Find what the host does there: drop a synchronisation, or overlap that work with the GPU's."
		return action
	}
	action.Advice = "Remove synchronisation and host work between the launches."
	if late >= manyLaunches {
		action.Subject += fmt.Sprintf(", at %s launches", text.Count(int64(math.Round(late))))
		// Without launch times a graph cannot be recognised, but it would not wait before half of its kernels.
		eager := 2*graphNs < allNs && (!k.Patterns[0].Untimed || 2*late > float64(k.Patterns[0].Kernels))
		if eager && k.Name != steps.WholeRun {
			action.Advice = "The host cannot launch fast enough: replay the step as a HIP graph, or use a larger batch."
		}
	}
	return action
}

func (a *adviser) communication() Action {
	action := Action{
		SavesNs: a.kind.Steady.Budget[steps.Communication], Part: steps.Communication, Subject: "exposed communication",
		Advice: "Overlap it with computation or send fewer bytes, unless it is a wait for a late rank.",
	}
	if s := a.Straggler; s != nil {
		action.Advice = fmt.Sprintf("Part of it is the wait for %s, the straggler: mend that first.", s.Label)
	}
	for _, u := range a.kind.Uses {
		if u.Class == symbol.ClassCollective {
			action.Kernels = append(action.Kernels, u.Name)
		}
	}
	return action
}

func (a *adviser) copies() Action {
	return Action{
		SavesNs: a.kind.Steady.Budget[steps.Copy], Part: steps.Copy, Subject: "memory copies",
		Advice: "Overlap them with kernels: copy from pinned memory, on another stream.",
	}
}
