package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// Simulated opens every report that rests on simulated data.
const Simulated = "SIMULATED: these figures come from rocspm's simulated GPU, and were not measured on hardware."

// DefaultRows is a length of table that can be read at a glance.
const DefaultRows = 12

// Options says how much a report shows.
type Options struct {
	// Rows is the most phases, kernels or ranges in a table.
	Rows int
	// EachGPU asks for the tables of every GPU, even when there are many.
	EachGPU bool
	// Full asks for every table. Entries asks only for those of kernels and ranges, and Plots for those of folds.
	Full, Entries, Plots bool
}

// Print writes the report for a terminal. Unless more was asked for, it is brief.
func Print(w io.Writer, r *Report, o Options) error {
	var all []Section
	switch {
	case o.Full || o.EachGPU || r.Baseline != nil:
		return printFull(w, r, o)
	case r.Filter.Kernel != "":
		all = slices.Concat(checkSection(r), kernelPage(r, o.Plots))
		if len(r.Kernels) > 0 {
			all = append(all, kernelSection(r, o.Rows))
		}
	case o.Entries || o.Plots || r.Filter.Narrows():
		all = slices.Concat(checkSection(r), diagnosisSection(r, KernelCard), eventSections(r, o.Rows))
	case r.Gaps != nil:
		all = append(checkSection(r), stepSections(r, rooms[0].stepRoom)...)
	default:
		return printBrief(w, 0, func(room room) []Section { return briefReport(r, room) })
	}
	all = slices.Concat(opening(r), all, gapSection(r, o.Rows))
	return printSections(w, append(all, notesSection(r, all)...))
}

// opening says what was recorded, and what is wrong with it.
func opening(r *Report) (all []Section) {
	if r.Simulated {
		all = append(all, Section{Title: Simulated})
	}
	return slices.Concat(all, Quality(r), []Section{Heading(r)})
}

func printFull(w io.Writer, r *Report, o Options) error {
	answer := Section{Title: Verdict(r)}
	if len(r.GPUs) == 1 {
		answer.draw = func(width int) []string { return stripWithAxis(r.GPUs[0], width-len(indent)) }
	}
	all := slices.Concat(opening(r), decisive(r), leadingSteps(r), []Section{answer}, diagnosisSection(r, KernelCard),
		Overview(r))
	shown := 0
	for _, g := range r.GPUs {
		if o.EachGPU || len(r.GPUs) <= 2 || r.Straggler != nil && r.Straggler.Label == g.Label {
			all = append(all, Details(r, g, o.Rows)...)
			shown++
		}
	}
	all = append(all, eventSections(r, o.Rows)...)
	all = append(all, Remarks(r, o.Rows, all)...)
	if shown < len(r.GPUs) {
		all = append(all, Section{Title: "Add --each-gpu for the metrics and phases of every GPU."})
	}
	return printSections(w, all)
}

// Heading says what was recorded.
func Heading(r *Report) Section {
	var products, hosts []string
	for _, g := range r.GPUs {
		products = append(products, g.Product)
		hosts = append(hosts, g.Capture.Host)
	}
	slices.Sort(products)
	slices.Sort(hosts)
	first := r.Captures[0]
	name := first.Name
	devices := text.Plural(len(r.GPUs), "GPU")
	if len(r.Captures) > 1 {
		name = text.Plural(len(r.Captures), "capture")
	}
	if len(r.GPUs) == 1 {
		devices = r.GPUs[0].Label
	}
	devices += " (" + term.Shorten(strings.Join(slices.Compact(products), ", "), 60) + ")"
	hosts = slices.Compact(hosts)
	if len(hosts) > 1 {
		devices += " on " + text.Plural(len(hosts), "host")
	} else if first.Host != "" {
		devices += " on " + term.Shorten(first.Host, 60)
	}
	s := Section{Title: fmt.Sprintf("%s: %s of %s, %s samples, %s lost",
		name, text.Duration(r.DurationNs), devices, text.Count(r.Samples), text.Count(r.LostSamples))}
	if len(first.Application) > 0 {
		s.Notes = append(s.Notes, "Command: "+term.Shorten(text.Command(first.Application), 3*pageWidth))
	}
	for _, c := range r.Captures {
		if c.ExitStatus != nil && *c.ExitStatus != 0 {
			s.notef("The application of %s exited with status %d.", c.Name, *c.ExitStatus)
			break
		}
	}
	if first.From != 0 || first.To != 0 {
		end := "the end"
		if first.To != 0 {
			end = first.To.String()
		}
		s.notef("Only the time from %v to %s is analysed. The counts of samples are of the whole.", first.From, end)
	}
	if r.Filter.Narrows() {
		s.notef("%s Shares are of all kernels. GPUs, phases and ranges are not filtered.", filtered(r))
	}
	return s
}

// Leading returns what the reader should act on.
func Leading(r *Report) []Section {
	return slices.Concat(decisive(r), leadingSteps(r), diagnosisSection(r, KernelCard))
}

// decisive returns the outcomes of the rules, and what has changed since the baseline.
func decisive(r *Report) []Section {
	all := checkSection(r)
	if r.Baseline != nil {
		all = append(all, comparisonSections(r, 8)...)
	}
	return all
}

// leadingSteps is empty if a filter hides kernels, because those have no verdict to budget them by.
func leadingSteps(r *Report) []Section {
	if r.Filter.Narrows() {
		return nil
	}
	return stepSections(r, ampleRoom)
}

// Overview makes the comparisons between GPUs, within each, and with a baseline.
func Overview(r *Report) (all []Section) {
	if hasRanks(r) {
		all = append(all, ranksSection(r))
	}
	if len(r.GPUs) > 1 {
		all = append(all, gpuSection(r, maxGPURows))
	}
	all = append(all, rankTables(r)...)
	all = append(all, imbalanceSection(r, mostImbalances)...)
	if r.Baseline != nil {
		all = append(all, baselineSection(r))
	}
	if len(r.GPUs) > 2 {
		all = append(all, spreadSection(r))
	}
	return all
}

// Details returns the tables of one GPU.
func Details(r *Report, g *analysis.GPU, rows int) []Section {
	if g.Samples == 0 {
		return nil
	}
	all := slices.Concat(metricSection(r, g), counterSection(r, g), []Section{phaseSection(r, g, rows)})
	for i := 0; i < len(all) && len(r.GPUs) > 1; i++ {
		all[i].Title += " of " + g.Label
	}
	return all
}

// Remarks returns the gaps between kernels, the marks, and the caveats that the sections shown before lack.
func Remarks(r *Report, rows int, shown []Section) []Section {
	return slices.Concat(gapSection(r, rows), markSection(r, rows), notesSection(r, shown))
}
