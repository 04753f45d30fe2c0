package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// comparisonSections opens a comparison: whether the runs can be compared, the change in the step with so many rows
// of causes, the changes of calls, and what all that rests on.
func comparisonSections(r *Report, rows int) (all []Section) {
	if reasons := r.Baseline.NotComparable; len(reasons) > 0 {
		all = append(all, Section{Title: "The runs are not comparable", Alert: true, Items: reasons})
	}
	return slices.Concat(all, stepChangeSection(r, rows), []Section{changeSection(r), basisSection(r)})
}

// added prints a difference between two times.
func added(ns int64) string {
	if ns > 0 {
		return "+" + text.Duration(ns)
	}
	return text.Duration(ns)
}

// stepChangeSection gives the change in the main kind of step, and the kernels and waits that add up to it.
func stepChangeSection(r *Report, rows int) []Section {
	const mostKinds = 3
	kinds := r.Baseline.Steps
	if len(kinds) == 0 {
		return nil
	}
	main := &kinds[0]
	s := Section{Title: stepWords(main)}
	if gpu := main.Figures[compare.GPUTime]; gpu.Change.Known() {
		s.Lead = fmt.Sprintf("Its time on the GPU, without the waits, went from %s to %s: %s.",
			nanoseconds(float64(gpu.Baseline)), nanoseconds(float64(gpu.Value)), changed(gpu))
	}
	t := Table{Header: []string{"in a step", "baseline", "this run", "change", ""}, Numeric: span(1, 3)}
	add := func(name string, c compare.Cause, remark string) {
		t.Rows = append(t.Rows, []string{
			name, text.Duration(c.BaselineNs), text.Duration(c.Ns), added(c.AddedNs), remark,
		})
	}
	var rest, whole compare.Cause
	for _, c := range main.Causes {
		whole = sumOf(whole, c)
		slight := math.Abs(float64(c.AddedNs)) < float64(main.Baseline)/1000
		if len(t.Rows) == rows || slight || c.Kernel+string(c.Part) == "" {
			rest = sumOf(rest, c)
		} else if c.Kernel == "" {
			add(partTitle(c.Part), c, noiseRemark(main.Figures[string(c.Part)]))
		} else {
			add(term.ShortenMiddle(c.ShortName, nameWidth), c, causeRemark(c))
		}
	}
	if t.Rows != nil {
		add("all the rest", rest, "")
		add("the whole step", whole, noiseRemark(main.Change))
		t.dropEmpty()
		s.Tables = []Table{t}
	}
	for i := 1; i < min(len(kinds), mostKinds); i++ {
		s.notef("%s.", stepWords(&kinds[i]))
	}
	for _, k := range r.Baseline.NewSteps[:min(len(r.Baseline.NewSteps), mostKinds)] {
		s.notef("The baseline has no steps like %q, which take %s of the time.", k.Name, text.Percent(k.Share))
	}
	return []Section{s}
}

func stepWords(s *compare.StepChange) string {
	name := fmt.Sprintf("A step (%s)", term.ShortenMiddle(s.Name, nameWidth))
	if s.Name == "step" {
		name = "A step"
	}
	return fmt.Sprintf("%s takes %s, and took %s: %s", name,
		nanoseconds(float64(s.Value)), nanoseconds(float64(s.Baseline)), changed(s.Change))
}

func sumOf(a, b compare.Cause) compare.Cause {
	return compare.Cause{BaselineNs: a.BaselineNs + b.BaselineNs, Ns: a.Ns + b.Ns, AddedNs: a.AddedNs + b.AddedNs}
}

func noiseRemark(c compare.Change) string {
	if c.Significant {
		return ""
	}
	return "may be noise"
}

func causeRemark(c compare.Cause) string {
	switch {
	case c.Replaces != nil:
		return "was " + term.ShortenMiddle(text.List(c.Replaces), nameWidth)
	case c.BaselineNs == 0:
		return "new"
	case c.Ns == 0:
		return "vanished"
	}
	return ""
}

// basisSection says what was compared, what was left out, and what could not be known.
func basisSection(r *Report) Section {
	b, s := r.Baseline, Section{Title: "What the comparison rests on"}
	if own, before := stretchWords(r.Run), stretchWords(b.Before.Runs[0].Whole); own != before {
		s.notef("This run is analysed %s, and the baseline %s.", own, before)
	}
	if b.Repeated() {
		s.notef("%s against %d of the baseline. Figures are their means, and ± includes the noise between them.",
			text.Plural(b.After.Count, "run"), b.Before.Count)
		if b.After.Count > 1 {
			s.notef("The rest of the report is of the first run, %s.", r.Captures[0].Name)
		}
	} else {
		assumed := ""
		if len(b.Steps) > 0 {
			assumed = " Waits for the host are taken to be uncertain by a factor of two."
		}
		s.notef("With one run a side, the noise between runs is not known: ± leaves out that of clocks and "+
			"temperature.%s Repeated runs (--repeats) measure it.", assumed)
	}
	left := slices.Concat(leftOut(b.After.LeftOut, "this side"), leftOut(b.Before.LeftOut, "the baseline"))
	if left != nil {
		s.notef("Left out as warm-up: %s. --keep-warmup keeps it.", strings.Join(left, "; "))
	}
	if b.Before.LeftOut.WarmUpSteps+b.After.LeftOut.WarmUpSteps > 0 && b.After.Runs[0].Steady == nil {
		s.notef("Not every run can be cut at a step, so kernels and metrics include those steps.")
	}
	s.Notes = append(s.Notes, caveatsOf(r, compare.UnlikeRuns, nil)...)
	return s
}

func stretchWords(r *job.Run) string {
	switch c := r.Captures[0]; {
	case c.From == 0 && c.To == 0:
		return "whole"
	case c.To == 0:
		return fmt.Sprintf("from %v to its end", c.From)
	default:
		return fmt.Sprintf("from %v to %v", c.From, c.To)
	}
}

func leftOut(l compare.LeftOut, side string) []string {
	var parts []string
	if l.WarmUpSteps > 0 {
		parts = append(parts, fmt.Sprintf("%s (%s)", text.Plural(l.WarmUpSteps, "step"), text.Duration(l.WarmUpNs)))
	}
	if l.ColdCalls > 0 {
		parts = append(parts, fmt.Sprintf("%s (%s)", text.Plural(l.ColdCalls, "cold call"), text.Duration(l.ColdNs)))
	}
	if parts == nil {
		return nil
	}
	return []string{text.List(parts) + " of " + side}
}
