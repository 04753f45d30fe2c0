package report

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

var causes = []struct {
	cause      ledger.Cause
	word, note string
}{
	{
		ledger.LateLaunch, "late launch", "the host launched the next kernel after the GPU had run dry. " +
			"Remove synchronisation or host work there, or launch that kernel earlier.",
	},
	{
		ledger.Queued, "queued", "the next kernel had been launched, and waited for dispatch or a dependency. " +
			"Fusing kernels removes such gaps.",
	},
	{ledger.Copying, "copy", "a memory copy took most of the gap. Overlap it with kernels, on another stream."},
	{ledger.Untraced, "untraced", "no gap. The counters show that the GPU ran work which the trace does not have."},
	{ledger.UnknownCause, "unknown", "the trace does not say when the next kernel was launched."},
}

// gapSection says where the GPUs waited between kernels.
func gapSection(r *Report, rows int) []Section {
	if r.Gaps == nil {
		return nil
	}
	s := Section{Title: "Gaps between kernels"}
	if len(r.Gaps) == 0 {
		s.Lead = "There are none, or no kernels were traced."
		return []Section{s}
	}
	var allNs, count, untracedNs int64
	for _, g := range r.Gaps {
		if g.Cause == ledger.Untraced {
			untracedNs += g.DurationNs
			continue
		}
		allNs += g.DurationNs
		count += g.Count
	}
	s.Lead = fmt.Sprintf("%s in all, in %s gaps, beside %s of kernels.",
		text.Duration(allNs), text.Count(count), text.Duration(r.KernelNs))
	if r.Filter.Narrows() {
		s.Lead = fmt.Sprintf("Filtered: %s in %s gaps.", text.Duration(allNs), text.Count(count))
	}
	if untracedNs > 0 {
		s.Lead += fmt.Sprintf(" Another %s was untraced work.", text.Duration(untracedNs))
	}
	t := Table{
		Header:  []string{"after", "before", "count", "time", "share", "p50", "late", "cause"},
		Numeric: span(2, 6), Labels: []int{1}, spare: []string{"share"},
	}
	words := map[ledger.Cause]string{}
	for _, c := range causes {
		words[c.cause] = c.word
	}
	seen := map[ledger.Cause]bool{}
	for _, g := range r.Gaps[:min(len(r.Gaps), rows)] {
		seen[g.Cause] = true
		late := text.WholePercent(float64(g.Late) / float64(g.Count))
		if g.Cause == ledger.UnknownCause {
			late = none
		}
		share := text.TenthsPercent(float64(g.DurationNs) / float64(max(allNs, 1)))
		if g.Cause == ledger.Untraced {
			share, late = none, none
		}
		t.Rows = append(t.Rows, append(kernelLabels(r, g.After, g.Before),
			text.Count(g.Count), text.Duration(g.DurationNs), share, text.Duration(g.P50Ns), late, words[g.Cause]))
	}
	t.dropEmpty()
	s.Tables = []Table{t}
	if more := len(r.Gaps) - len(t.Rows); more > 0 {
		s.notef("Not listed: %s with less time. --rows shows more.", text.Plural(more, "pair"))
	}
	for _, c := range causes {
		if seen[c.cause] {
			s.notef("%s: %s", c.word, c.note)
		}
	}
	return []Section{s}
}
