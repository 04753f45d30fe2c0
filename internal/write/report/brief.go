package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// mostLines is the length of a report that no flag has asked more of. Only warnings and rules can make it longer.
const mostLines = 40

// room is how much a brief report says.
type room struct {
	stepRoom
	gpus, imbalances, notes int
	// metrics asks for what the counters alone show, where there are no steps.
	metrics bool
}

// rooms lists the forms of a brief report, the longest first.
var rooms = []room{
	{stepRoom{8, 4, 3, 3}, 16, 3, 8, true},
	{stepRoom{8, 3, 2, 2}, 16, 2, 4, true},
	{stepRoom{7, 3, 2, 2}, 12, 2, 1, true},
	{stepRoom{7, 3, 2, 2}, 12, 2, 2, false},
	{stepRoom{6, 3, 1, 1}, 8, 1, 1, false},
	{stepRoom{6, 3, 1, 1}, 8, 1, 0, false},
	{stepRoom{4, 2, 1, 1}, 4, 1, 0, false},
	{stepRoom{3, 1, 1, 0}, 2, 0, 0, false},
}

// printBrief writes the longest form that fits, with so many lines to spare.
func printBrief(w io.Writer, spare int, form func(room) []Section) error {
	var laidOut string
	for _, room := range rooms {
		if laidOut = layOut(w, form(room)); strings.Count(laidOut, "\n") <= mostLines-spare {
			break
		}
	}
	_, err := io.WriteString(w, laidOut)
	return err
}

// briefReport is what report prints when it is given no flags.
func briefReport(r *Report, room room) []Section {
	all := slices.Concat(opening(r), checkSection(r), answer(r, room))
	if len(r.Steps) == 0 && room.metrics {
		all = append(all, briefMetrics(r)...)
	}
	closing := "--full has every table."
	if len(r.Kernels) > 0 {
		closing = "--kernel NAME has one kernel's page, and --full has every table."
	}
	// Why a metric is approximate matters only beside that metric.
	notes := untold(r, all, func(c *job.Caveat) bool { return c.Code != job.Approximate })
	slices.Reverse(notes) // Those on how to read the figures come last in a run's list, and matter most here.
	if shown := min(len(notes), room.notes); shown > 0 {
		all = append(all, Section{Title: "Notes", Items: notes[:shown]})
	}
	if more := len(notes) - room.notes; more > 0 {
		closing = fmt.Sprintf("%s and %s.", strings.TrimSuffix(closing, "."), text.Plural(more, "more note"))
	}
	return append(all, Section{Title: closing})
}

// briefMetrics returns the tables of metrics, without the reasons for which some are approximate.
func briefMetrics(r *Report) (all []Section) {
	if g := r.GPUs[0]; len(r.GPUs) > 1 {
		all = []Section{spreadSection(r)}
	} else if g.Samples > 0 {
		all = append(metricSection(r, g), counterSection(r, g)...)
	}
	for i := range all {
		s, notes := &all[i], len(all[i].Notes)
		s.Notes = slices.DeleteFunc(s.Notes, func(note string) bool { return strings.HasPrefix(note, "~") })
		if len(s.Notes) < notes {
			s.notef("~ Approximate: --full says how.")
		}
	}
	return slices.DeleteFunc(all, func(s Section) bool { return s.Tables[0].Rows == nil })
}

// answer says where the time went and what to change: by steps, or by kinds of time if no kernels were traced.
func answer(r *Report, room room) []Section {
	all := stepSections(r, room.stepRoom)
	if all == nil || r.Filter.Narrows() {
		all = append([]Section{timeSection(r, room.gpus)}, diagnosisSection(r, briefCard)...)
	}
	// Where nothing repeats, the order of the phases says what a budget cannot.
	if len(r.Steps) > 0 && r.StepKinds[0].Name == steps.WholeRun && !r.Filter.Narrows() && room.metrics &&
		r.TimeShare[analysis.Unknown] < 0.5 {
		all = append(all, timeSection(r, room.gpus))
	}
	all[0].Notes = append(all[0].Notes, caveatsOf(r, job.Throttled, nil)...)
	all = append(all, acrossGPUs(r)...)
	for _, s := range imbalanceSection(r, room.imbalances) {
		if room.imbalances > 0 {
			all = append(all, s)
		}
	}
	return all
}

// acrossGPUs is what a brief report says of ranks. It may take up to 8 lines.
func acrossGPUs(r *Report) []Section {
	if !hasRanks(r) {
		return nil
	}
	return []Section{ranksSection(r)}
}

// timeSection says how the GPUs spent their time, as the counters alone show it.
func timeSection(r *Report, mostGPUs int) Section {
	s := Section{Title: Verdict(r)}
	if g := r.GPUs[0]; len(r.GPUs) == 1 {
		s.draw = func(width int) []string { return stripWithAxis(g, min(width, 80)) }
		s.Notes = append(kindSentences(g), caveatsOf(r, job.Undetermined, g)...)
	} else {
		gpus := gpuSection(r, mostGPUs)
		s.Tables, s.draw, s.Notes = gpus.Tables, gpus.draw, gpus.Notes
	}
	return s
}
