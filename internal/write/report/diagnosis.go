package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// mostCards is how many kernels lead a report.
const mostCards = 3

var verdictWords = map[ledger.Verdict]string{
	ledger.VerdictMatrix:     "limited by the matrix units",
	ledger.VerdictVector:     "limited by the vector units",
	ledger.VerdictLDS:        "limited by LDS",
	ledger.VerdictBandwidth:  "limited by memory bandwidth",
	ledger.VerdictMemoryPath: "limited by the memory path",
	ledger.VerdictLatency:    "limited by latency",
	ledger.VerdictSmallGrid:  "limited by a small grid",
	ledger.VerdictMixed:      "mixed, at no one limit",
	verdict.Overhead:         "mostly launch overhead",
	ledger.VerdictTooShort:   "too short to judge",
}

func diagnosis(e *job.Entry) *ledger.Diagnosis { return cmp.Or(e.Diagnosis, &ledger.Diagnosis{}) }

func shareOfKernels(r *Report, ns float64) string {
	return text.WholePercent(ns/float64(max(r.KernelNs, 1))) + " of kernel time"
}

func nameAndGrid(name, grid string) string {
	if grid == "" {
		return name
	}
	return name + " at " + grid
}

// KernelCard says what limits a kernel, what can be gained, how that is known and what to do.
func KernelCard(r *Report, e *job.Entry) Card {
	c := bareCard(r, e)
	c.add("Evidence", diagnosis(e).Evidence)
	c.add("Caution", Cautions(e))
	c.add("Advice", diagnosis(e).Advice)
	return c
}

// briefCard is a KernelCard with no evidence and only the first advice. Its cautions leave out how the
// figures were fitted, because it shows no figure.
func briefCard(r *Report, e *job.Entry) Card {
	c := bareCard(r, e)
	var cautions []string
	for _, caveat := range e.Caveats {
		if caveat.Code != job.Fitted && caveat.Code != job.Uncertain && caveat.Code != job.LateWrites {
			cautions = append(cautions, caveat.Text)
		}
	}
	c.add("Caution", cautions)
	if advice := diagnosis(e).Advice; e.SampledNs > 0 && len(advice) > 0 {
		c.add("Advice", advice[:1])
	}
	return c
}

func bareCard(r *Report, e *job.Entry) Card {
	title := nameAndGrid(label(e), e.Grid)
	if v := diagnosis(e).Verdict; v != "" {
		title += ": " + verdictWords[v]
	} else if e.SampledNs > 0 {
		title += ": no verdict"
	}
	size := fmt.Sprintf("%s: %s x %s.", shareOfKernels(r, float64(e.DurationNs)),
		text.Count(e.Calls), text.Duration(e.DurationNs/max(e.Calls, 1)))
	if ns := e.Headroom(); ns > 0 {
		cure := "Reaching the limit"
		if diagnosis(e).Verdict == verdict.Overhead {
			cure = "Fusing it"
		}
		size += fmt.Sprintf(" %s would save %s, %s of its time.", cure,
			nanoseconds(ns), text.WholePercent(ns/float64(e.DurationNs)))
	}
	return Card{Title: title, Lines: []string{size}}
}

func (c *Card) add(heading string, sentences []string) {
	if len(sentences) > 0 {
		c.Lines = append(c.Lines, heading+": "+strings.Join(sentences, " "))
	}
}

// kernelLabels returns what the table of kernels calls each of some names.
func kernelLabels(r *Report, names ...string) (labels []string) {
	for _, name := range names {
		labels = append(labels, term.ShortenMiddle(r.ShortName(name), pageWidth))
	}
	return labels
}

// timeByVerdict says how much of the kernels' time each verdict has. It is empty if there are no two to tell apart.
func timeByVerdict(r *Report) string {
	shares := map[ledger.Verdict]float64{}
	for _, e := range r.KernelsOnce() {
		shares[diagnosis(&e).Verdict] += float64(e.DurationNs) / float64(max(r.KernelNs, 1))
	}
	verdicts := slices.SortedFunc(maps.Keys(shares), func(a, b ledger.Verdict) int {
		return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, v := range verdicts {
		if shares[v] >= job.MentionFrom {
			parts = append(parts, cmp.Or(v.Title(), "no verdict")+" "+text.WholePercent(shares[v]))
		}
	}
	if len(parts) < 2 {
		return ""
	}
	return "Kernel time by verdict: " + strings.Join(parts, ", ") + "."
}

// diagnosisSection has a card for each of the kernels with the most time.
func diagnosisSection(r *Report, card func(*Report, *job.Entry) Card) []Section {
	if len(r.Kernels) == 0 {
		return nil
	}
	s := Section{Title: "Kernels that matter most", Lead: timeByVerdict(r)}
	if word := rowWord(r); word != job.KernelEvent {
		s.Title += ", by " + word
	}
	longer := func(a, b job.Entry) int { return cmp.Compare(b.DurationNs, a.DurationNs) }
	// The cards go by time, whatever --sort says.
	all := slices.SortedStableFunc(slices.Values(r.Kernels), longer)
	for _, e := range all[:min(len(all), mostCards)] {
		s.Cards = append(s.Cards, card(r, &e))
	}
	// A shorter kernel that has the most to gain matters too.
	best := 0
	for i := range all {
		if cmp.Less(all[best].Headroom(), all[i].Headroom()) {
			best = i
		}
	}
	if ns := all[best].Headroom(); best >= mostCards && ns > 0 {
		s.notef("The most to save is in %s: %s, %s.", label(&all[best]), nanoseconds(ns), shareOfKernels(r, ns))
	}
	return []Section{s}
}
