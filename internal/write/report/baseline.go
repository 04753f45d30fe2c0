package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// SetBaseline sets Baseline, and takes in the caveats of the comparison.
func (r *Report) SetBaseline(c *compare.Comparison) {
	r.Baseline, r.Simulated = c, r.Simulated || c.Simulated
	r.Caveats = append(r.Caveats, c.Caveats...)
}

// noticeFrom is the least change that is pointed out. Two runs differ by more than one run's scatter shows.
const noticeFrom = 0.02

// mostTimes is the multiple of its baseline from which a change is not given as a percentage.
const mostTimes = 1000

func signed(v analysis.Value) string {
	switch {
	case !v.Known():
		return none
	case math.Abs(float64(v)) < 0.0005:
		return "0.0%"
	case v > 0:
		return "+" + percent(v)
	}
	return percent(v)
}

// fromNothing reports whether the baseline is so small that a share of it would say nothing.
func fromNothing(c compare.Change) bool {
	return math.Abs(float64(c.Change)) >= mostTimes || c.Uncertainty >= mostTimes && c.Change.Known() && c.Change != 0
}

// relative prints a change as a share of the baseline.
func relative(c compare.Change) string {
	switch {
	case c.Baseline == 0 && fromNothing(c):
		return "from 0"
	case fromNothing(c):
		return "from about 0"
	}
	return signed(c.Change)
}

// changed prints a change with its uncertainty.
func changed(c compare.Change) string {
	if fromNothing(c) || !c.Change.Known() || !c.Uncertainty.Known() {
		return relative(c)
	}
	return relative(c) + " " + plusMinus(c.Uncertainty)
}

// uncertainty prints that of a series' change as a share of the baseline, or in the series' own unit if the
// baseline is next to nothing.
func uncertainty(d analysis.Description, c compare.Change) string {
	if !fromNothing(c) || !c.Margin.Known() {
		return plusMinus(c.Uncertainty)
	}
	if c.PerSecond {
		d.Unit += "/s"
	}
	return "±" + points(figure(&d, c.Margin))
}

// points turns a percentage into a difference between percentages.
func points(s string) string { return strings.Replace(s, "%", " points", 1) }

func notable(c compare.Change) bool {
	return c.Significant && math.Abs(float64(c.Change)) >= noticeFrom
}

func callsLabel(c *compare.Calls) string {
	name := nameAndGrid(term.ShortenMiddle(c.ShortName, 60), c.Grid)
	if c.Kind == job.RangeEvent {
		return "range " + name
	}
	return name
}

// changeSection lists the kernels and ranges that gained or lost most time, and the metrics that moved.
func changeSection(r *Report) Section {
	const most = 6
	b := r.Baseline
	name := b.Captures[0].Name
	if len(b.Captures) > 1 {
		name += " and " + text.Plural(len(b.Captures)-1, "other")
	}
	if b.Simulated {
		name += " (simulated)"
	}
	s := Section{Title: "What changed most since the baseline, " + name}
	t := Table{
		Header:  []string{"time of a call", "grid", "calls", "baseline", "this run", "change", "in all"},
		Numeric: span(2, 6), spare: []string{"calls", "baseline"},
	}
	moved := slices.DeleteFunc(slices.Clone(b.Calls), func(c compare.CallChange) bool { return !notable(c.Change) })
	for _, c := range moved[:min(len(moved), most)] {
		grid := c.Grid
		if c.Regridded {
			grid = "changed"
		}
		if c.Replaces != nil && !c.Regridded {
			s.notef("%s does the work of %s.", callsList(append([]compare.Calls{c.Calls}, c.With...), 3),
				callsList(c.Replaces, 3))
		}
		c.Grid = ""
		t.Rows = append(t.Rows, []string{
			callsLabel(&c.Calls), grid, text.Count(c.Count),
			nanoseconds(float64(c.Baseline)), nanoseconds(float64(c.Value)), changed(c.Change), added(c.AddedNs),
		})
	}
	if t.Rows != nil {
		t.dropEmpty()
		s.Tables = []Table{t}
	}
	if more := len(moved) - len(t.Rows); more > 0 {
		s.notef("Not listed: %d more that changed. --format json has them all.", more)
	}
	s.Notes = slices.Concat(s.Notes, movedMetrics(b), unmatched("New", b.New), unmatched("Vanished", b.Vanished))
	if s.Tables == nil && s.Notes == nil {
		s.Lead = fmt.Sprintf("Nothing changed by more than its uncertainty and %.0f%%.", 100*noticeFrom)
		if len(b.Steps) > 0 && notable(b.Steps[0].Change) {
			s.Lead = "No call and no metric" + strings.TrimPrefix(s.Lead, "Nothing")
		}
	}
	return s
}

func movedMetrics(b *compare.Comparison) []string {
	const most = 4
	moved := slices.DeleteFunc(slices.Clone(b.Series), func(d analysis.Description) bool {
		return d.Counter || d.Amount || !notable(b.Metrics[d.Name])
	})
	if len(moved) == 0 {
		return nil
	}
	size := func(d analysis.Description) float64 { return math.Abs(float64(b.Metrics[d.Name].Change)) }
	slices.SortStableFunc(moved, func(x, y analysis.Description) int { return cmp.Compare(size(y), size(x)) })
	var parts []string
	for _, d := range moved[:min(len(moved), most)] {
		parts = append(parts, d.Name+" "+changed(b.Metrics[d.Name]))
	}
	return []string{"Metrics: " + strings.Join(parts, ", ") + "."}
}

func unmatched(heading string, all []compare.Calls) []string {
	if len(all) == 0 {
		return nil
	}
	return []string{heading + ": " + callsList(all, 3) + "."}
}

// callsList names the first few of some kernels or ranges, each with its time.
func callsList(all []compare.Calls, most int) string {
	var parts []string
	for _, c := range all[:min(len(all), most)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", callsLabel(&c), text.Duration(c.DurationNs)))
	}
	if more := len(all) - len(parts); more > 0 {
		parts = append(parts, text.Plural(more, "other"))
	}
	return text.List(parts)
}

// baselineSection sets all the figures of the two runs side by side.
func baselineSection(r *Report) Section {
	b := r.Baseline
	t := Table{Header: []string{"", "baseline", "this run", "change", "uncertainty", ""}, Numeric: span(1, 4)}
	t.Rows = append(t.Rows, []string{
		"duration", nanoseconds(float64(b.DurationNs.Baseline)), nanoseconds(float64(b.DurationNs.Value)),
		relative(b.DurationNs), "", "",
	})
	for kind := range analysis.Kinds {
		if c := b.TimeShare[kind]; max(c.Baseline, c.Value) >= job.MentionFrom {
			t.Rows = append(t.Rows, []string{
				"time " + kindWords[kind], percent(c.Baseline), percent(c.Value),
				points(signed(c.Value - c.Baseline)), points(plusMinus(c.Margin)), remark(c),
			})
		}
	}
	var unpaired []string
	approximate, perSecond, perWork := false, false, false
	for _, d := range b.Series {
		c := b.Metrics[d.Name]
		if d.Counter {
			c = b.Counters[d.Name]
			d.Unit = ""
		}
		if !c.Baseline.Known() || !c.Value.Known() {
			unpaired = append(unpaired, d.Name)
		} else if c.Baseline != 0 || c.Value != 0 {
			name := marked(&d)
			if c.PerSecond || c.PerWork {
				name += " *"
			}
			t.Rows = append(t.Rows, []string{
				name, figure(&d, c.Baseline), figure(&d, c.Value),
				relative(c), uncertainty(d, c), remark(c),
			})
			approximate = approximate || d.Approximate != ""
			perSecond, perWork = perSecond || c.PerSecond, perWork || c.PerWork
		}
	}
	t.dropEmpty()
	s := Section{Title: "Against the baseline", Tables: []Table{t}}
	if b.Repeated() {
		s.notef("The uncertainty is at about 95%%, from the scatter within the runs and between them.")
	} else {
		s.notef("The uncertainty is at about 95%%, from the scatter within each run, not between runs.")
	}
	if b.After.Runs[0].Steady != nil {
		s.notef("All but the duration is of the time from the first steady step on.")
	}
	if perSecond {
		s.notef("* The totals may be of unlike work or time, so the change is of the total for each sampled second.")
	} else if perWork {
		s.notef("* The runs did unlike amounts of work, so the change is of the total for as many calls of kernels.")
	}
	if approximate {
		s.notef("~ Approximate, as the table of metrics explains.")
	}
	if unpaired != nil {
		s.notef("Without a value in both runs: %s.", term.Shorten(text.List(unpaired), 4*pageWidth))
	}
	return s
}

func plusMinus(v analysis.Value) string {
	if !v.Known() {
		return none
	}
	return "±" + percent(v)
}

// remark warns against reading anything into a change.
func remark(c compare.Change) string {
	if !c.Significant && math.Abs(float64(c.Change)) >= noticeFrom {
		return "not significant"
	}
	return ""
}
