package report

import (
	"cmp"
	"fmt"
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

// longestKernels returns those with the most time, however the report is sorted.
func longestKernels(r *analysis.Report, most int) []kernels.Entry {
	longer := func(a, b kernels.Entry) int { return cmp.Compare(b.DurationNs, a.DurationNs) }
	return slices.SortedStableFunc(slices.Values(r.Kernels), longer)[:min(len(r.Kernels), most)]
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

// KernelCard says what limits a kernel, how that is known, what can be gained and how.
func KernelCard(r *analysis.Report, e *kernels.Entry) Card {
	d := diagnosis(e)
	c := briefCard(r, e)
	c.Lines = nil
	add := func(heading string, sentences ...string) {
		if len(sentences) > 0 {
			c.Lines = append(c.Lines, heading+": "+strings.Join(sentences, " "))
		}
	}
	add("Evidence", d.Evidence...)
	add("Caution", cautions(r, e)...)
	if ns := headroom(e); ns > 0 {
		add("To gain", fmt.Sprintf("up to %s at the limit, %s.", nanoseconds(ns), shareOfKernels(r, ns)))
	}
	add("Advice", d.Advice...)
	return c
}

// briefCard is a KernelCard with only the first advice.
func briefCard(r *analysis.Report, e *kernels.Entry) Card {
	d := diagnosis(e)
	c := Card{Title: fmt.Sprintf("%s (%s, %s x %s)", nameAndGrid(label(e), e.Grid),
		shareOfKernels(r, float64(e.DurationNs)), text.Count(e.Calls), text.Duration(e.DurationNs/max(e.Calls, 1)))}
	if d.Verdict != "" {
		c.Title += ": " + verdictWords[d.Verdict]
	}
	if e.SampledNs > 0 && len(d.Advice) > 0 {
		c.Lines = d.Advice[:1]
	}
	return c
}

// cautions says why a kernel's figures may be off.
func cautions(r *analysis.Report, e *kernels.Entry) (all []string) {
	if e.Method == kernels.Fitted {
		var figures []string
		for _, c := range tellingColumns(r, []kernels.Entry{*e}, 3) {
			if d := c.series; !math.IsNaN(e.Errors.Get(d.Name)) {
				figures = append(figures, d.Name+" "+figure(d, analysis.Value(c.value(e)))+" "+standardError(e, d))
			}
		}
		sentence := "Its figures are fitted over many short calls"
		if figures != nil {
			sentence += ", with these standard errors: " + strings.Join(figures, ", ")
		}
		all = append(all, sentence+".")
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

// diagnosisSection has a card for each of the kernels with the most time.
func diagnosisSection(r *analysis.Report, card func(*analysis.Report, *kernels.Entry) Card) []Section {
	if len(r.Kernels) == 0 {
		return nil
	}
	s := Section{Title: "Kernels that matter most", Lead: filtered(r)}
	if word := rowWord(r); word != analysis.KernelEvent {
		s.Title += ", by " + word
	}
	all := longestKernels(r, len(r.Kernels))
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
		s.notef("The most to gain is in %s: up to %s, %s.", label(&all[best]), nanoseconds(ns), shareOfKernels(r, ns))
	}
	return []Section{s}
}
