package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// mentionFrom is the share of the time from which a sentence names a kind.
const mentionFrom = 0.005

// Letters draws each kind, and then time that was not sampled.
const Letters = "CMn.? "

var kindWords = [analysis.Kinds]string{
	analysis.Compute: "compute-bound", analysis.Memory: "memory-bound", analysis.Neither: "busy at neither limit",
	analysis.Idle: "idle", analysis.Unknown: "undetermined",
}

// Verdict says in one sentence how the time was spent.
func Verdict(r *analysis.Report) string {
	var kinds []analysis.Kind
	for kind := range analysis.Kinds {
		if r.TimeShare[kind] >= mentionFrom {
			kinds = append(kinds, kind)
		}
	}
	slices.SortStableFunc(kinds, func(a, b analysis.Kind) int { return cmp.Compare(r.TimeShare[b], r.TimeShare[a]) })
	var parts []string
	for _, kind := range kinds {
		if kind != analysis.Unknown {
			parts = append(parts, kindWords[kind]+" "+wholePercent(r.TimeShare[kind]))
		}
	}
	subject, verb := "The GPU", "was"
	if len(r.GPUs) > 1 {
		subject, verb = "The GPUs", "were"
	}
	if parts == nil {
		return "This recording cannot tell whether the GPU was idle, waiting on memory or computing."
	}
	if slices.ContainsFunc(r.GPUs, func(g *analysis.GPU) bool { return g.SampledNs < (g.EndNs-g.BeginNs)/20*19 }) {
		parts[0] += " of the sampled time"
	} else {
		parts[0] += " of the time"
	}
	verdict := fmt.Sprintf("%s %s %s.", subject, verb, list(parts))
	if slices.Contains(kinds, analysis.Unknown) {
		verdict += fmt.Sprintf(" For the other %s, these counters cannot tell.", wholePercent(r.TimeShare[analysis.Unknown]))
	}
	return verdict
}

// Reason gives the figures that a kind was told by.
func Reason(g *analysis.GPU, kind analysis.Kind, e *analysis.Evidence) string {
	var parts []string
	add := func(name string, v analysis.Value) {
		if v.Known() {
			parts = append(parts, name+" "+wholePercent(v))
		}
	}
	if kind == analysis.Idle || e.Busy < 0.9 {
		add("busy", e.Busy)
	}
	if kind == analysis.Idle && parts == nil {
		return "no counter of work moved"
	} else if kind == analysis.Idle {
		return parts[0]
	}
	if s := g.Statistic("read_bandwidth"); s != nil && e.Memory.Known() {
		parts = append(parts, fmt.Sprintf("%s (%s of peak)", text.SI(float64(e.Memory)*s.HardwarePeak, "B/s"), wholePercent(e.Memory)))
	} else {
		add("memory", e.Memory)
	}
	add("MFMA", e.Matrix)
	add("VALU", e.Vector)
	return strings.Join(parts, ", ")
}

// blindness explains undetermined time.
func blindness(g *analysis.GPU) []string {
	switch {
	case g.Share(analysis.Unknown) < mentionFrom:
		return nil
	case g.Untimed:
		return []string{"Undetermined: the timestamps are wrong."}
	case len(g.Blind) > 0:
		return []string{fmt.Sprintf("Undetermined: the counters give no share of peak for %s. The default preset, overview, does.", list(g.Blind))}
	case g.Multiplexed:
		return []string{"Undetermined: the groups of counters take turns, and not every group sees both memory and arithmetic."}
	}
	return []string{"Undetermined: the counters that would tell were doubtful, or may have wrapped."}
}

func longest(g *analysis.GPU, kind analysis.Kind) (found *analysis.Phase) {
	for i := range g.Phases {
		if p := &g.Phases[i]; p.Kind == kind && (found == nil || p.EndNs-p.BeginNs > found.EndNs-found.BeginNs) {
			found = p
		}
	}
	return found
}

// strip draws the kinds over time, in at most so many letters.
func strip(g *analysis.GPU, width int) string {
	var b strings.Builder
	for _, kind := range g.Timeline(width).Kinds {
		b.WriteByte(Letters[kind])
	}
	return b.String()
}

// legend explains the letters of some strips.
func legend(strips string) string {
	var parts []string
	for kind := range analysis.Kinds {
		if letter := Letters[kind : kind+1]; strings.Contains(strips, letter) {
			parts = append(parts, letter+" "+kind.String())
		}
	}
	if strings.Contains(strips, " ") {
		parts = append(parts, "blank: not sampled")
	}
	return strings.Join(parts, "  ")
}

func stripWithAxis(g *analysis.GPU, width int) []string {
	line := strip(g, width)
	begin, end, key := moment(max(g.BeginNs-g.Capture.StartNs, 0), 1e9), moment(g.EndNs-g.Capture.StartNs, 1e9), legend(line)
	spaces := len(line) - len(begin) - len(end)
	if spaces < len(key)+6 {
		return []string{line, fmt.Sprintf("%s%*s%s", begin, max(spaces, 2), "", end), key}
	}
	spaces -= len(key)
	return []string{line, fmt.Sprintf("%s%*s%s%*s%s", begin, spaces/2, "", key, spaces-spaces/2, "", end)}
}

var evidenceHeader = []string{"busy", "memory", "MFMA", "VALU", "occupancy"}

func evidenceCells(e *analysis.Evidence) []string {
	return []string{percent(e.Busy), percent(e.Memory), percent(e.Matrix), percent(e.Vector), percent(e.Occupancy)}
}

// dropEmpty removes the columns in which no row has a value.
func (t *Table) dropEmpty() {
	for c := len(t.Header) - 1; c > 0; c-- {
		if slices.ContainsFunc(t.Rows, func(row []string) bool { return row[c] != none && row[c] != "" }) {
			continue
		}
		t.Header = slices.Delete(t.Header, c, c+1)
		for i := range t.Rows {
			t.Rows[i] = slices.Delete(t.Rows[i], c, c+1)
		}
		t.Numeric = slices.DeleteFunc(t.Numeric, func(n int) bool { return n == c })
		for i, n := range t.Numeric {
			if n > c {
				t.Numeric[i]--
			}
		}
	}
}

func phaseSection(g *analysis.GPU, rows int) Section {
	kinds := Table{Header: append([]string{"kind", "time", "share", "phases"}, evidenceHeader...), Numeric: span(1, 8)}
	var counts [analysis.Kinds]int64
	for _, p := range g.Phases {
		counts[p.Kind]++
	}
	for _, t := range g.Time {
		if t.Share >= mentionFrom || counts[t.Kind] > 0 {
			row := []string{t.Kind.String(), text.Duration(t.DurationNs), percent(t.Share), text.Count(counts[t.Kind])}
			kinds.Rows = append(kinds.Rows, append(row, evidenceCells(&t.Evidence)...))
		}
	}
	kinds.dropEmpty()
	s := Section{Title: "Phases", Tables: []Table{kinds}}
	if len(g.Phases) > 1 {
		each, note := phaseTable(g, rows)
		s.Tables, s.Notes = append(s.Tables, each), note
	}
	s.Notes = append(s.Notes, blindness(g)...)
	s.Notes = append(s.Notes, fmt.Sprintf("Bound: the busiest of memory, MFMA and VALU is at %.0f%% of its peak or more. Idle: all under %.0f%%.",
		100*analysis.BoundFrom, 100*analysis.IdleBelow))
	return s
}

// phaseTable lists the first phases, and passes over the slight ones if there are too many.
func phaseTable(g *analysis.GPU, rows int) (t Table, notes []string) {
	t = Table{Header: slices.Concat([]string{"phase", "from", "to", "length"}, evidenceHeader, []string{"of its kind"}), Numeric: span(1, 9)}
	var least [analysis.Kinds]int64
	for _, p := range g.Phases {
		if len(g.Phases) > rows {
			least[p.Kind] = max(least[p.Kind], (p.EndNs-p.BeginNs)/10)
		}
	}
	for _, p := range g.Phases {
		begin, length, mixed := p.BeginNs-g.Capture.StartNs, p.EndNs-p.BeginNs, ""
		if length < least[p.Kind] || len(t.Rows) == rows {
			continue
		}
		if p.Share < 0.9 {
			mixed = percent(p.Share)
		}
		row := []string{p.Kind.String(), moment(begin, length), moment(begin+length, length), text.Duration(length)}
		t.Rows = append(t.Rows, slices.Concat(row, evidenceCells(&p.Evidence), []string{mixed}))
	}
	t.dropEmpty()
	if more := len(g.Phases) - len(t.Rows); more > 0 {
		notes = append(notes, fmt.Sprintf("Not listed: %s, later or slight. --rows shows more.", plural(more, "phase")))
	}
	if g.ShortestPhaseNs > 10e6 {
		notes = append(notes, fmt.Sprintf("Phases under %s were joined. The shares of time are exact, and --from and --to look closer.", text.Duration(g.ShortestPhaseNs)))
	}
	return t, notes
}
