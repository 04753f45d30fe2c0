package report

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// A run's caveats are shown in three places. Warnings open the report. Some others stand under the table
// that they are about. All that are left close the report, so none can be dropped.

// Quality gives the reasons to distrust the figures, if there are any.
func Quality(r *Report) []Section {
	items := listCaveats(r, func(c *job.Caveat) bool { return c.Warning })
	if items == nil {
		return nil
	}
	return []Section{{Title: "Data quality", Alert: true, Items: items}}
}

// notesSection lists the caveats that are no warnings, and that none of the sections shown so far holds.
func notesSection(r *Report, shown []Section) []Section {
	items := untold(r, shown, func(*job.Caveat) bool { return true })
	if items == nil {
		return nil
	}
	return []Section{{Title: "Notes", Items: items}}
}

// untold words those of the caveats that notesSection lists which are wanted.
func untold(r *Report, shown []Section, wanted func(*job.Caveat) bool) []string {
	told := map[string]bool{}
	for _, s := range shown {
		for _, note := range s.Notes {
			told[note] = true
		}
	}
	return listCaveats(r, func(c *job.Caveat) bool { return !c.Warning && !told[caveatWords(c)] && wanted(c) })
}

// caveatsOf words the caveats with some code that are about a GPU, or about any if that is nil.
func caveatsOf(r *Report, code string, g *analysis.GPU) []string {
	return listCaveats(r, func(c *job.Caveat) bool {
		return c.Code == code && (g == nil || slices.Contains(c.GPUs, g))
	})
}

// approximations explains the signs that marked has put on some series of a GPU, or of all if that is nil.
func approximations(r *Report, g *analysis.GPU, series []*analysis.Description) []string {
	return listCaveats(r, func(c *job.Caveat) bool {
		about := func(d *analysis.Description) bool { return slices.Contains(c.Metrics, d.Name) }
		return c.Code == job.Approximate && (g == nil || slices.Contains(c.GPUs, g)) &&
			slices.ContainsFunc(series, about)
	})
}

// listCaveats words some of the run's caveats. Each of many captures can have the same findings, so of the
// findings with one code it gives only the first few, and counts the rest.
func listCaveats(r *Report, wanted func(*job.Caveat) bool) (items []string) {
	const mostAlike, mostInAll = 3, 40
	seen := map[string]int{}
	omitted := 0
	for i := range r.Caveats {
		c := &r.Caveats[i]
		if !wanted(c) {
			continue
		}
		seen[c.Code]++
		if c.Finding != nil && (seen[c.Code] > mostAlike || len(items) >= mostInAll) {
			omitted++
		} else {
			items = append(items, caveatWords(c))
		}
	}
	if omitted > 0 {
		items = append(items, fmt.Sprintf("%d more like these: --format json lists them all.", omitted))
	}
	return items
}

func caveatWords(c *job.Caveat) string {
	words := term.Shorten(c.Text, 10*pageWidth)
	if c.Code == job.Approximate {
		return "~ " + words
	}
	return words
}

// entrySigns has the letter that stands for each caveat in a table of kernels or ranges, and its legend.
// The caveat job.Uncertain needs none, since the cells show the errors.
var entrySigns = []struct{ code, sign, legend string }{
	{job.Fitted, "f", "fitted over many calls, since samples span kernels. ± gives any standard error of over 2%."},
	{job.Blurred, "s", "some kernels were shorter than the sampling interval, so their counts are blurred."},
	{
		job.Inseparable, "i",
		"cannot be separated from the kernels that always run beside it, so its figures are partly theirs.",
	},
	{job.Overlapped, "o", "some calls overlapped others. A kernel's figures leave those out; a range's include them."},
	{job.LateWrites, "w", "writes are counted when they leave L2, so some may be those of earlier kernels."},
	{job.BesideUntraced, "u", "untraced work may share its samples, so its figures can be off."},
	{job.AbovePeak, "h", "above the HBM peak: bandwidth is measured at L2, and includes last-level cache hits."},
	{job.PartlySampled, "p", "only part of its time was sampled. Rates are of that part, and totals are too low."},
}

func signs(e *job.Entry) (all string) {
	for _, s := range entrySigns {
		if e.Has(s.code) {
			all += s.sign
		}
	}
	return all
}

// Cautions returns the texts of an entry's caveats.
func Cautions(e *job.Entry) (all []string) {
	for _, c := range e.Caveats {
		all = append(all, c.Text)
	}
	return all
}
