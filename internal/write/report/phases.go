package report

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

var evidenceHeader = []string{"busy", "memory", "MFMA", "VALU", "LDS", "mem path", "occupancy"}

func evidenceCells(e *analysis.Evidence) []string {
	return []string{
		percent(e.Busy), percent(e.Memory), percent(e.Matrix), percent(e.Vector), percent(e.LDS), percent(e.Path),
		percent(e.Occupancy),
	}
}

func phaseSection(r *Report, g *analysis.GPU, rows int) Section {
	kinds := Table{Header: append([]string{"kind", "time", "share", "phases"}, evidenceHeader...), Numeric: span(1, 10)}
	var counts [analysis.Kinds]int64
	for _, p := range g.Phases {
		counts[p.Kind]++
	}
	for _, t := range g.Time {
		if t.Share >= job.MentionFrom || counts[t.Kind] > 0 {
			row := []string{t.Kind.String(), text.Duration(t.DurationNs), percent(t.Share), text.Count(counts[t.Kind])}
			kinds.Rows = append(kinds.Rows, append(row, evidenceCells(&t.Evidence)...))
		}
	}
	kinds.dropEmpty()
	kinds.spare = []string{"occupancy", "phases", "busy", "LDS", "mem path"}
	s := Section{Title: "Phases", Tables: []Table{kinds}}
	if len(g.Phases) > 1 {
		s.addPhases(g, rows)
	}
	s.Notes = append(s.Notes, caveatsOf(r, job.Undetermined, g)...)
	if pathEstimated(g) {
		s.notef("mem path is estimated from a subset of the CUs.")
	}
	s.notef("Bound: the busiest unit is at %.0f%% of its peak or more, which is a rule of thumb and no proof that "+
		"it set the pace. Idle: all under %.0f%%.", 100*verdict.BoundFrom, 100*analysis.IdleBelow)
	return s
}

// addPhases lists the first phases, and passes over the slight ones if there are too many.
func (s *Section) addPhases(g *analysis.GPU, rows int) {
	t := Table{
		Header:  slices.Concat([]string{"phase", "from", "to", "length"}, evidenceHeader, []string{"of its kind"}),
		Numeric: span(1, 11),
	}
	var least [analysis.Kinds]int64
	for _, p := range g.Phases {
		if len(g.Phases) > rows {
			least[p.Kind] = max(least[p.Kind], (p.EndNs-p.BeginNs)/10)
		}
	}
	for _, p := range g.Phases {
		begin, length := p.BeginNs-g.Capture.StartNs, p.EndNs-p.BeginNs
		if length < least[p.Kind] || len(t.Rows) == rows {
			continue
		}
		mixed := ""
		if p.Share < 0.9 {
			mixed = percent(p.Share)
		}
		row := []string{p.Kind.String(), moment(begin, length), moment(begin+length, length), text.Duration(length)}
		t.Rows = append(t.Rows, slices.Concat(row, evidenceCells(&p.Evidence), []string{mixed}))
	}
	t.dropEmpty()
	t.spare = []string{"occupancy", "to", "busy", "LDS", "mem path"}
	s.Tables = append(s.Tables, t)
	if more := len(g.Phases) - len(t.Rows); more > 0 {
		s.notef("Not listed: %s, later or slight. --rows shows more.", text.Plural(more, "phase"))
	}
	if g.ShortestPhaseNs > 10e6 {
		s.notef("Phases under %s were joined. The shares of time are exact, and --from and --to look closer.",
			text.Duration(g.ShortestPhaseNs))
	}
}
