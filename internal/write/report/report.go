// Package report puts an analysis into words and tables, and prints them on a terminal.
package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Simulated opens every report that rests on simulated data.
const Simulated = "SIMULATED: these figures come from rocspm's simulated GPU, and were not measured on hardware."

// DefaultRows is a length of table that can be read at a glance.
const DefaultRows = 12

// Options says how much a report shows.
type Options struct {
	Rows    int  // the most phases, kernels and ranges in a table
	EachGPU bool // give the tables of every GPU, even when there are many
}

// Print writes the report for a terminal.
func Print(w io.Writer, r *analysis.Report, o Options) error {
	var all []Section
	if r.Simulated {
		all = append(all, Section{Title: Simulated})
	}
	verdict := Section{Title: Verdict(r)}
	if len(r.GPUs) == 1 {
		verdict.draw = func(width int) []string { return stripWithAxis(r.GPUs[0], width-len(indent)) }
	}
	all = slices.Concat(all, Quality(r), []Section{Heading(r), verdict}, Leading(r), Overview(r))
	shown := 0
	for _, g := range r.GPUs {
		if o.EachGPU || len(r.GPUs) <= 2 || r.Straggler != nil && r.Straggler.Label == g.Label {
			all = append(all, Details(r, g, o.Rows)...)
			shown++
		}
	}
	all = slices.Concat(all, Closing(r, o.Rows))
	if shown < len(r.GPUs) {
		all = append(all, Section{Title: "Add --each-gpu for the metrics and phases of every GPU."})
	}
	return printSections(w, all)
}

// Heading says what was recorded.
func Heading(r *analysis.Report) Section {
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

// Quality gives the reasons to distrust the figures, if there are any.
func Quality(r *analysis.Report) []Section {
	items := findings(r, r.Quality)
	if r.Baseline != nil {
		for _, item := range findings(&analysis.Report{Captures: r.Baseline.Captures}, r.Baseline.Quality) {
			items = append(items, "In the baseline: "+item)
		}
	}
	if items == nil {
		return nil
	}
	return []Section{{Title: "Data quality", Alert: true, Items: items}}
}

// findings words each finding with its place. Of those with one code, it gives only the first few.
func findings(r *analysis.Report, all []analysis.Finding) (items []string) {
	const mostAlike, mostInAll = 3, 40
	seen := map[string]int{}
	omitted := 0
	for _, f := range all {
		seen[f.Code]++
		if seen[f.Code] > mostAlike || len(items) == mostInAll {
			omitted++
			continue
		}
		var place []string
		if len(r.Captures) > 1 {
			place = append(place, f.Capture)
		}
		gpus := "GPU " + numbers(slices.Sorted(slices.Values(f.GPUs)))
		if len(r.GPUs) != len(r.Captures) && len(f.GPUs) > 0 && !strings.HasPrefix(f.Text, gpus+" ") {
			place = append(place, gpus)
		}
		item := term.Shorten(f.Text, 10*pageWidth)
		if place != nil {
			item = strings.Join(place, ", ") + ": " + item
		}
		items = append(items, item)
	}
	if omitted > 0 {
		items = append(items, fmt.Sprintf("%d more like these: --format json lists them all.", omitted))
	}
	return items
}

// Leading returns what the reader should act on.
func Leading(r *analysis.Report) []Section { return leading(r, KernelCard) }

func leading(r *analysis.Report, card func(*analysis.Report, *kernels.Entry) Card) []Section {
	all := checkSection(r)
	if r.Baseline != nil {
		all = append(all, changeSection(r))
	}
	return append(all, diagnosisSection(r, card)...)
}

// Overview makes the comparisons between GPUs, within each, and with a baseline.
func Overview(r *analysis.Report) (all []Section) {
	if len(r.GPUs) > 1 {
		all = append(all, stragglerSection(r), gpuSection(r, maxGPURows))
	}
	all = append(all, imbalanceSection(r)...)
	if r.Baseline != nil {
		all = append(all, baselineSection(r))
	}
	if len(r.GPUs) > 2 {
		all = append(all, spreadSection(r))
	}
	return all
}

// Details returns the tables of one GPU.
func Details(r *analysis.Report, g *analysis.GPU, rows int) []Section {
	if g.Samples == 0 {
		return nil
	}
	all := slices.Concat(metricSection(g), counterSection(g), []Section{phaseSection(g, rows)})
	for i := 0; i < len(all) && len(r.GPUs) > 1; i++ {
		all[i].Title += " of " + g.Label
	}
	return all
}

// Closing returns the tables of kernels and ranges, and the remarks.
func Closing(r *analysis.Report, rows int) []Section {
	return append(eventSections(r, rows), Remarks(r, rows)...)
}

// Remarks returns the gaps between kernels, the marks and the notes.
func Remarks(r *analysis.Report, rows int) []Section {
	all := append(gapSection(r, rows), markSection(r, rows)...)
	if items := append(findings(r, r.Notes), r.EventNotes...); items != nil {
		all = append(all, Section{Title: "Notes", Items: items})
	}
	return all
}
