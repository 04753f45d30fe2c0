package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// mostCards is how many kernels lead a report.
const mostCards = 3

var verdictWords = map[kernels.Verdict]string{
	kernels.VerdictMatrix:     "limited by the matrix units",
	kernels.VerdictVector:     "limited by the vector units",
	kernels.VerdictLDS:        "limited by LDS",
	kernels.VerdictBandwidth:  "limited by memory bandwidth",
	kernels.VerdictMemoryPath: "limited by the memory path",
	kernels.VerdictLatency:    "limited by latency",
	kernels.VerdictSmallGrid:  "limited by a small grid",
	kernels.VerdictMixed:      "mixed, at no one limit",
	kernels.VerdictTooShort:   "too short to judge",
}

func diagnosis(e *kernels.Entry) *kernels.Diagnosis { return cmp.Or(e.Diagnosis, &kernels.Diagnosis{}) }

// headroom returns nanoseconds, or NaN.
func headroom(e *kernels.Entry) float64 {
	if ns := diagnosis(e).HeadroomNs; ns != nil {
		return float64(*ns)
	}
	return math.NaN()
}

func shareOfKernels(r *analysis.Report, ns float64) string {
	return text.WholePercent(ns/float64(max(r.KernelNs, 1))) + " of kernel time"
}

func nameAndGrid(name, grid string) string {
	if grid == "" {
		return name
	}
	return name + " at " + grid
}

// KernelCard says what limits a kernel, what can be gained, how that is known and what to do.
func KernelCard(r *analysis.Report, e *kernels.Entry) Card {
	c := bareCard(r, e)
	c.add("Evidence", diagnosis(e).Evidence)
	c.add("Caution", cautions(r, e))
	c.add("Advice", diagnosis(e).Advice)
	return c
}

// briefCard is a KernelCard with no evidence, and only the first advice.
func briefCard(r *analysis.Report, e *kernels.Entry) Card {
	c := bareCard(r, e)
	if advice := diagnosis(e).Advice; e.SampledNs > 0 && len(advice) > 0 {
		c.add("Advice", advice[:1])
	}
	return c
}

func bareCard(r *analysis.Report, e *kernels.Entry) Card {
	title := nameAndGrid(label(e), e.Grid)
	if v := diagnosis(e).Verdict; v != "" {
		title += ": " + verdictWords[v]
	} else if e.SampledNs > 0 {
		title += ": no verdict"
	}
	size := fmt.Sprintf("%s: %s x %s.", shareOfKernels(r, float64(e.DurationNs)),
		text.Count(e.Calls), text.Duration(e.DurationNs/max(e.Calls, 1)))
	if ns := headroom(e); ns > 0 {
		size += fmt.Sprintf(" Reaching the limit would save %s, %s of its time.",
			nanoseconds(ns), text.WholePercent(ns/float64(e.DurationNs)))
	}
	return Card{Title: title, Lines: []string{size}}
}

func (c *Card) add(heading string, sentences []string) {
	if len(sentences) > 0 {
		c.Lines = append(c.Lines, heading+": "+strings.Join(sentences, " "))
	}
}

// cautions says why a kernel's figures may be off.
func cautions(r *analysis.Report, e *kernels.Entry) (all []string) {
	if e.Method == kernels.Fitted {
		var rough []string
		for _, c := range tellingColumns(r, []kernels.Entry{*e}, mostSeries) {
			if !precise(e, c.series) {
				rough = append(rough, c.name+" "+c.cell(e))
			}
		}
		if rough != nil {
			all = append(all, "Its figures are fitted, with these standard errors: "+strings.Join(rough, ", ")+".")
		} else if e.Short > 0 {
			all = append(all, "It has calls shorter than a sample. Its figures are fitted, with errors under 2%.")
		}
	}
	if len(e.Inseparable) > 0 {
		all = append(all, fmt.Sprintf("It cannot be separated from %s, so its figures are a mixture. "+
			"A shorter --interval may part them.", text.List(kernelLabels(r, e.Inseparable...))))
	}
	if partial(e) {
		all = append(all, "Only "+text.WholePercent(float64(e.SampledNs)/float64(e.BusyNs))+" of its time was sampled.")
	}
	return all
}

// kernelLabels returns what the table of kernels calls each of some names.
func kernelLabels(r *analysis.Report, names ...string) (labels []string) {
	for _, name := range names {
		if i := slices.IndexFunc(r.Kernels, func(e kernels.Entry) bool { return e.Name == name }); i >= 0 {
			labels = append(labels, label(&r.Kernels[i]))
		} else {
			labels = append(labels, kernels.ShortName(name))
		}
	}
	return labels
}

// timeByVerdict says how much of the kernels' time each verdict has. It is empty if there are no two to tell apart.
func timeByVerdict(r *analysis.Report) string {
	shares := map[kernels.Verdict]float64{}
	for _, e := range r.Kernels {
		shares[diagnosis(&e).Verdict] += float64(e.DurationNs) / float64(max(r.KernelNs, 1))
	}
	verdicts := slices.SortedFunc(maps.Keys(shares), func(a, b kernels.Verdict) int {
		return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, v := range verdicts {
		if shares[v] >= mentionFrom {
			parts = append(parts, cmp.Or(v.Title(), "no verdict")+" "+text.WholePercent(shares[v]))
		}
	}
	if len(parts) < 2 {
		return ""
	}
	return "Kernel time by verdict: " + strings.Join(parts, ", ") + "."
}

// diagnosisSection has a card for each of the kernels with the most time.
func diagnosisSection(r *analysis.Report, card func(*analysis.Report, *kernels.Entry) Card) []Section {
	if len(r.Kernels) == 0 {
		return nil
	}
	s := Section{Title: "Kernels that matter most", Lead: timeByVerdict(r)}
	if word := rowWord(r); word != analysis.KernelEvent {
		s.Title += ", by " + word
	}
	longer := func(a, b kernels.Entry) int { return cmp.Compare(b.DurationNs, a.DurationNs) }
	all := slices.SortedStableFunc(slices.Values(r.Kernels), longer) // whatever --sort says
	for _, e := range all[:min(len(all), mostCards)] {
		s.Cards = append(s.Cards, card(r, &e))
	}
	// A shorter kernel that has the most to gain matters too.
	best := 0
	for i := range all {
		if cmp.Less(headroom(&all[best]), headroom(&all[i])) {
			best = i
		}
	}
	if ns := headroom(&all[best]); best >= mostCards && ns > 0 {
		s.notef("The most to save is in %s: %s, %s.", label(&all[best]), nanoseconds(ns), shareOfKernels(r, ns))
	}
	return []Section{s}
}
