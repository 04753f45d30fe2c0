package job

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/collective"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// Ranks is the part of a Run that is about how its GPUs work together.
type Ranks struct {
	// Stragglers has the worst first, which is also Run.Straggler.
	Stragglers  []*Straggler       `json:"stragglers"`
	Collectives []collective.Entry `json:"collectives"`
}

// The codes of the notes on what cannot be told of collectives.
const (
	CollectivesReduced   = "collectives_reduced"
	CollectivesUnmatched = "collectives_unmatched"
	CollectivesCut       = "collectives_cut"
)

// compareRanks sets Collectives and each GPU's Communication, and returns the stragglers that those show.
func (r *Run) compareRanks() map[*analysis.GPU]collective.Straggler {
	gpus, isCollective := make([]collective.GPU, len(r.GPUs)), map[string]bool{}
	for i, g := range r.GPUs {
		gpus[i] = collective.GPU{Header: g.Capture.Header, Log: g.Collectives}
		if g.Collectives != nil {
			continue
		}
		for name, calls := range g.KernelTimes {
			if _, known := isCollective[name]; !known {
				isCollective[name] = symbol.IsCollective(name)
			}
			if isCollective[name] {
				gpus[i].Sums = append(gpus[i].Sums, collective.Sum{Kernel: name, Calls: calls.Count, Ns: calls.Ns})
			}
		}
	}
	result := collective.Compare(gpus)
	for i, g := range r.GPUs {
		g.Communication = result.GPUs[i]
	}
	r.Collectives = result.Collectives
	r.noteUntold(result.Cut)
	late := map[*analysis.GPU]collective.Straggler{}
	for _, s := range result.Stragglers {
		late[r.GPUs[s.GPU]] = s
	}
	return late
}

// noteUntold says what is unknown of the collectives, and why.
func (r *Run) noteUntold(cut bool) {
	var summed, unmatched []*analysis.GPU
	for _, g := range r.GPUs {
		switch c := g.Communication; {
		case c == nil:
		case c.ExposedNs == nil:
			summed = append(summed, g)
		case c.Matched == 0:
			unmatched = append(unmatched, g)
		}
	}
	note := func(code, words string) {
		r.Notes = append(r.Notes, analysis.Finding{Code: code, Text: words, GPUs: []int{}})
	}
	label := func(g *analysis.GPU) string { return g.Label }
	if slices.ContainsFunc(summed, func(g *analysis.GPU) bool { return g.Capture.Header.Reduced() }) {
		note(CollectivesReduced, "A reduced capture has only the sums of its collectives, so it cannot tell how "+
			"much of them is exposed, how much is waiting, who arrives last, or why. Give the full captures for that.")
	}
	if len(unmatched) > 0 {
		note(CollectivesUnmatched, fmt.Sprintf("The collectives of %s were not found on any other GPU, so "+
			"waiting cannot be told from transfer. Give the captures of all ranks, made at the same time.",
			listFew(unmatched, label)))
	}
	if cut {
		note(CollectivesCut, "There are too many collectives to match them all, so waits and last arrivals are "+
			"of each GPU's first ones (matched_calls in the JSON). --from chooses a later part.")
	}
}

// matched reports whether enough of a GPU's collectives were found on others to show if those wait for it.
func matched(g *analysis.GPU) bool {
	return g.Communication != nil && g.Communication.Matched >= collective.MinMeetings
}

// doing says what a GPU does in each activity.
var doing = map[collective.Activity]string{
	collective.Computing:   "running kernels",
	collective.Copying:     "waiting for copies",
	collective.HostWait:    "waiting for the host to launch kernels",
	collective.DispatchGap: "in gaps between kernels that were already launched",
	collective.Idle:        "with no kernel to run",
}

// explain fills in how long the others wait for a GPU, and why.
func (s *Straggler) explain(g *analysis.GPU, late collective.Straggler) {
	s.DelayNs, s.ExcessNs, s.Cause = &late.DelayNs, late.Excess, late.Cause.String()
	// The cause comes first, and then whatever else adds a fifth as much.
	causes := slices.Sorted(maps.Keys(late.Excess))
	slices.SortStableFunc(causes, func(a, b collective.Activity) int { return int(late.Excess[b] - late.Excess[a]) })
	var parts []string
	for _, a := range causes {
		if ns := late.Excess[a]; ns > 0 && 5*ns >= late.Excess[late.Cause] {
			parts = append(parts, text.Duration(ns)+" more "+doing[a])
		}
	}
	why := "compared with them, it spends " + text.List(parts)
	if ns := late.Excess[collective.Computing]; 20*ns < late.Excess[late.Cause] {
		why += "; its kernels do not hold it up"
	}
	s.Evidence = []string{fmt.Sprintf("it arrives last at %s of %s collectives, and holds the others up for %s in %s",
		text.Count(*g.Communication.LastArrivals), text.Count(g.Communication.Matched),
		text.Duration(late.DelayNs), text.Duration(late.SpanNs))}
	if len(parts) > 0 {
		s.Evidence = append(s.Evidence, why)
	}
}
