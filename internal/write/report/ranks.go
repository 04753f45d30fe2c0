package report

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/collective"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// hasRanks reports whether there is anything for ranksSection to say.
func hasRanks(r *Report) bool { return len(r.GPUs) > 1 || len(r.Collectives) > 0 }

// ranksSection says in a few lines whom the GPUs wait for, why, and what communication costs.
func ranksSection(r *Report) Section {
	mostEvidence := 3
	if len(r.Stragglers) > 1 {
		mostEvidence = 2
	}
	s := Section{Title: stragglerTitle(r)}
	if worst := r.Straggler; worst != nil {
		s.Items = worst.Evidence[:min(len(worst.Evidence), mostEvidence)]
	}
	if len(r.Stragglers) > 1 {
		s.Notes = append(s.Notes, otherStragglers(r.Stragglers[1:]))
	}
	if len(r.Collectives) > 0 {
		s.Notes = append(s.Notes, communicationSentences(r))
	}
	return s
}

func stragglerTitle(r *Report) string {
	if s := r.Straggler; s != nil {
		title := "The straggler is " + s.Label
		if len(r.Stragglers) > 1 {
			title = fmt.Sprintf("The worst of %d stragglers is %s", len(r.Stragglers), s.Label)
		}
		if len(r.Captures) > 1 {
			title += fmt.Sprintf(": rank %d on %s, in %s", s.Rank, term.Shorten(s.Host, 60), s.Capture)
		}
		return title
	}
	working, matched := 0, 0
	for _, g := range r.GPUs {
		if g.Working() {
			working++
		}
		if c := g.Communication; c != nil && c.Matched >= collective.MinMeetings {
			matched++
		}
	}
	switch {
	case len(r.GPUs) == 1:
		return "Communication"
	case matched > 1:
		return fmt.Sprintf("No straggler: none of the %d GPUs that meet in collectives keeps the others waiting.",
			matched)
	case working < 2:
		return "No straggler: fewer than two GPUs were at work."
	case len(r.Uncompared) > 0:
		return "No straggler was found, but some GPUs were not sampled alike, and were left out."
	}
	return fmt.Sprintf("No straggler: none of the %d GPUs at work is clearly slower than the others.", working)
}

func otherStragglers(others []*job.Straggler) string {
	const most = 3
	var names []string
	for _, s := range others[:min(len(others), most)] {
		names = append(names, s.Label)
		if s.DelayNs != nil {
			names[len(names)-1] += " (" + text.Duration(*s.DelayNs) + ")"
		}
	}
	if more := len(others) - len(names); more > 0 {
		names = append(names, text.Plural(more, "other"))
	}
	return "Also late: " + text.List(names) + "."
}

// communicationSentences gives the time in collectives, and the one with the most.
func communicationSentences(r *Report) string {
	var all, exposed []int64
	for _, g := range r.GPUs {
		if c := g.Communication; c != nil {
			if all = append(all, c.CollectiveNs); c.ExposedNs != nil {
				exposed = append(exposed, *c.ExposedNs)
			}
		}
	}
	words := "Collectives take " + durationRange(all)
	if len(all) > 1 {
		words += " a GPU"
	}
	if len(exposed) > 0 {
		words += ", of which " + durationRange(exposed) + " is exposed"
	}
	var wait, transfer int64
	for _, e := range r.Collectives {
		if e.WaitNs != nil {
			wait, transfer = wait+*e.WaitNs, transfer+*e.TransferNs
		}
	}
	if wait+transfer > 0 {
		words += ". Where ranks meet, " + text.Percent(float64(wait)/float64(wait+transfer)) + " is waiting"
	}
	if e := &r.Collectives[0]; e.BusBandwidth != nil {
		words += fmt.Sprintf(". Most goes to %s of %s (bus bandwidth %s)",
			e.Name, text.Bytes(*e.Bytes), busBandwidth(e))
	}
	return words + "."
}

func durationRange(all []int64) string {
	least, most := text.Duration(slices.Min(all)), text.Duration(slices.Max(all))
	if least == most {
		return least
	}
	return least + " to " + most
}

func busBandwidth(e *collective.Entry) string {
	if e.BusBandwidth == nil {
		return none
	}
	rate := figure(&analysis.Description{Unit: "B/s"}, analysis.Value(*e.BusBandwidth))
	if e.Partial {
		return "at least " + rate
	}
	return rate
}

// ifKnown formats a figure that may be absent.
func ifKnown(figure *int64, format func(int64) string) string {
	if figure == nil {
		return none
	}
	return format(*figure)
}

// rankTables returns the tables of GPUs' communication and of collectives, if there were any.
func rankTables(r *Report) []Section {
	if len(r.Collectives) == 0 {
		return nil
	}
	return []Section{communicationTable(r), collectiveTable(r)}
}

func communicationTable(r *Report) Section {
	t := Table{
		Header:  []string{"GPU", "calls", "time", "exposed", "hidden", "waiting", "arrives last", "holds up"},
		Numeric: span(1, 7),
	}
	delays := map[string]*int64{}
	for _, s := range r.Stragglers {
		delays[s.Label] = s.DelayNs
	}
	for _, g := range Prominent(r, maxGPURows) {
		if c := g.Communication; c != nil {
			last := ifKnown(c.LastArrivals, text.Count)
			if c.LastArrivals != nil {
				last += " of " + text.Count(c.Matched)
			}
			t.Rows = append(t.Rows, []string{
				g.Label, text.Count(c.Calls), text.Duration(c.CollectiveNs), ifKnown(c.ExposedNs, text.Duration),
				ifKnown(c.HiddenNs, text.Duration), ifKnown(c.WaitNs, text.Duration), last,
				ifKnown(delays[g.Label], text.Duration),
			})
		}
	}
	t.dropEmpty()
	return Section{Title: "Communication of each GPU", Tables: []Table{t}, Notes: []string{
		"Exposed: no other kernel runs beside the collective. Waiting: the last rank has yet to arrive.",
	}}
}

func collectiveTable(r *Report) Section {
	t := Table{
		Header:  []string{"collective", "size", "calls", "time", "waiting", "transfer", "bus bandwidth"},
		Numeric: span(1, 6),
	}
	for i := range min(len(r.Collectives), DefaultRows) {
		e := &r.Collectives[i]
		t.Rows = append(t.Rows, []string{
			e.Name, ifKnown(e.Bytes, text.Bytes), text.Count(e.Calls), text.Duration(e.DurationNs),
			ifKnown(e.WaitNs, text.Duration), ifKnown(e.TransferNs, text.Duration), busBandwidth(e),
		})
	}
	t.dropEmpty()
	s := Section{Title: "Collectives, summed over the GPUs", Tables: []Table{t}}
	if more := len(r.Collectives) - len(t.Rows); more > 0 {
		s.notef("Not listed: %s. 'rocspm report --format json' has them all.", text.Plural(more, "collective"))
	}
	return s
}
