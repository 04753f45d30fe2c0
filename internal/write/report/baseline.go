package report

import (
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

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

func baselineSection(r *analysis.Report) Section {
	b := r.Baseline
	t := Table{Header: []string{"", "baseline", "this run", "change"}, Numeric: span(1, 3)}
	t.Rows = append(t.Rows, []string{
		"duration", text.Duration(int64(b.DurationNs.Baseline)), text.Duration(r.DurationNs),
		signed(b.DurationNs.Change),
	})
	for kind := range analysis.Kinds {
		if c := b.TimeShare[kind]; max(c.Baseline, c.Value) >= mentionFrom {
			points := strings.TrimSuffix(signed(c.Value-c.Baseline), "%") + " points"
			t.Rows = append(t.Rows, []string{"time " + kindWords[kind], percent(c.Baseline), percent(c.Value), points})
		}
	}
	var shown []*analysis.Description
	var unpaired []string
	for _, d := range b.Series {
		c := b.Metrics[d.Name]
		if d.Counter {
			c = b.Counters[d.Name]
			d.Unit = ""
		}
		if !c.Baseline.Known() || !c.Value.Known() {
			unpaired = append(unpaired, d.Name)
		} else if c.Baseline != 0 || c.Value != 0 {
			t.Rows = append(t.Rows, []string{marked(&d), figure(&d, c.Baseline), figure(&d, c.Value), signed(c.Change)})
			shown = append(shown, &d)
		}
	}
	name := b.Captures[0].Name
	if len(b.Captures) > 1 {
		name += " and " + text.Plural(len(b.Captures)-1, "other")
	}
	if b.Simulated {
		name += " (simulated)"
	}
	s := Section{Title: "Against the baseline, " + name, Tables: []Table{t}}
	if slices.ContainsFunc(shown, func(d *analysis.Description) bool { return d.Approximate != "" }) {
		s.notef("~ Approximate, as the table of metrics explains.")
	}
	if unpaired != nil {
		s.Notes = append(s.Notes, "Without a value in both runs: "+term.Shorten(text.List(unpaired), 4*pageWidth)+".")
	}
	return s
}
