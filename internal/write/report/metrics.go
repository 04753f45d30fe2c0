package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// fullCoverage is the share of the time from which a figure needs no word on what was not sampled.
const fullCoverage = 0.99

// marked returns the name of a series, with a sign if it is approximate.
func marked(d *analysis.Description) string {
	if d.Approximate != "" {
		return d.Name + " ~"
	}
	return d.Name
}

// shareOfPeak leaves out that of a utilisation, which is one already.
func shareOfPeak(d *analysis.Description, share analysis.Value) string {
	if d.Ratio {
		return none
	}
	return percent(share)
}

// statisticTable adds the columns that metrics and counters have in common to rows that name them.
func statisticTable(g *analysis.GPU, t Table, stats []*analysis.Statistic) Table {
	first := len(t.Header)
	t.Header = append(t.Header, "unit", "mean", "p50", "p95", "peak", "of hw peak", "coverage")
	t.Numeric = append(t.Numeric, span(first+1, first+6)...)
	for i, s := range stats {
		size := math.Abs(float64(s.Mean))
		if s.P95.Known() {
			size = max(size, math.Abs(float64(s.P95))/10)
		}
		if s.Peak.Known() { // A rare spike must still fit in the unit of its row.
			size = max(size, math.Abs(float64(s.Peak))/1000)
		}
		scale := s.Scale(size)
		coverage := none
		if g.Multiplexed || s.Coverage < fullCoverage {
			coverage = percent(s.Coverage)
		}
		t.Rows[i] = append(t.Rows[i], scale.Unit,
			number(scale, s.Mean), number(scale, s.P50), number(scale, s.P95), number(scale, s.Peak),
			shareOfPeak(&s.Description, s.ShareOfPeak), coverage)
	}
	t.dropEmpty()
	t.spare = []string{"p50", "p95"}
	t.addPicture("over time", "spark", 40, func(width int) (pictures []string) {
		lines := g.Timeline(width).Lines
		for _, s := range stats {
			at := slices.IndexFunc(lines, func(l analysis.Line) bool { return l.Name == s.Name })
			pictures = append(pictures, sparkline(lines[at].Mean))
		}
		return pictures
	})
	return t
}

func metricSection(r *Report, g *analysis.GPU) []Section {
	t := Table{Header: []string{"metric"}}
	var stats []*analysis.Statistic
	var shown []*analysis.Description
	var amounts []string
	for i := range g.Statistics {
		switch s := &g.Statistics[i]; {
		case s.Counter || s.Unused(s.Mean) || s.Sensor && s.Amount && s.Coverage == 0:
		case s.Amount:
			amount := marked(&s.Description) + " " + figure(&s.Description, s.Mean)
			if s.Coverage < fullCoverage {
				amount += " in the " + text.WholePercent(float64(s.Coverage)) + " of the time that was sampled"
			}
			amounts = append(amounts, amount)
			shown = append(shown, &s.Description)
		default:
			t.Rows = append(t.Rows, []string{marked(&s.Description)})
			stats = append(stats, s)
			shown = append(shown, &s.Description)
		}
	}
	if stats == nil {
		return nil
	}
	s := Section{Title: "Metrics", Tables: []Table{statisticTable(g, t, stats)}}
	if amounts != nil {
		s.Notes = append(s.Notes, "In all: "+strings.Join(amounts, ", ")+".")
	}
	columns := fmt.Sprintf("Percentiles and peaks are of %s bins.", text.Duration(g.BinNs))
	if slices.ContainsFunc(stats, func(s *analysis.Statistic) bool { return s.Sensor }) {
		columns = strings.TrimSuffix(columns, ".") + ", or of a sensor's readings."
	}
	if slices.Contains(s.Tables[0].Header, "of hw peak") {
		columns += ` "of hw peak" is the mean against the hardware's peak.`
	}
	s.Notes = append(s.Notes, columns)
	s.Notes = append(s.Notes, caveatsOf(r, job.Multiplexed, g)...)
	s.Notes = append(s.Notes, approximations(r, g, shown)...)
	return []Section{s}
}

func counterSection(r *Report, g *analysis.GPU) []Section {
	t := Table{Header: []string{"counter", "total"}, Numeric: []int{1}}
	var stats []*analysis.Statistic
	var shown []*analysis.Description
	for i := range g.Statistics {
		if s := &g.Statistics[i]; s.Counter {
			total := int64(min(g.Counters[s.Name], math.MaxInt64))
			t.Rows = append(t.Rows, []string{marked(&s.Description), text.Count(total)})
			stats = append(stats, s)
			shown = append(shown, &s.Description)
		}
	}
	if stats == nil {
		return nil
	}
	t = statisticTable(g, t, stats)
	return []Section{{Title: "Other counters", Tables: []Table{t}, Notes: approximations(r, g, shown)}}
}
