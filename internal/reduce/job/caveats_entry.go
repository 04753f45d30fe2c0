package job

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// The codes of the caveats of a kernel or a range, besides PartlySampled.
const (
	// Fitted says that its counts come from rates that were fitted over many calls.
	Fitted = "fitted"
	// Uncertain says that the fit leaves a noticeable standard error in some metrics.
	Uncertain = "uncertain"
	// Blurred says that kernels shorter than a sample share their counts with their neighbours.
	Blurred = "blurred"
	// Inseparable says that the fit cannot tell it from the kernels that always run next to it.
	Inseparable = "inseparable"
	// Overlapped says that other kernels ran at the same time.
	Overlapped = "overlapped"
	// BesideUntraced says that a short kernel ran on a GPU with untraced work, which shares its samples.
	BesideUntraced = "beside_untraced"
)

// A standard error is not worth showing up to these shares of a figure, or of the figure's peak.
const preciseTo, preciseToPeak = 0.02, 0.002

// Has reports whether an entry has a caveat with some code.
func (e *Entry) Has(code string) bool {
	return slices.ContainsFunc(e.Caveats, func(c Caveat) bool { return c.Code == code })
}

// CaveatWords names an entry's caveats in a word or two each, as in "fitted, partly sampled".
func (e *Entry) CaveatWords() string {
	var words []string
	for _, c := range e.Caveats {
		words = append(words, strings.ReplaceAll(c.Code, "_", " "))
	}
	return strings.Join(words, ", ")
}

// imprecise reports whether a metric has a standard error that is worth showing.
func (e *Entry) imprecise(d *analysis.Description) bool {
	slight := max(preciseTo*math.Abs(e.Metrics.Get(d.Name)), preciseToPeak*d.HardwarePeak)
	return e.Method == ledger.Fitted && e.Errors.Get(d.Name) > slight
}

// Format writes the value of a series, which must be known, with its standard error if that is noticeable.
// Each has its own unit.
func (e *Entry) Format(d *analysis.Description) string {
	value := d.Format(SeriesFigure(d).Value(e))
	if e.imprecise(d) {
		return value + " ±" + d.Format(e.Errors[d.Name])
	}
	return value
}

// entryCaveats takes the result of SeriesByInterest.
func (r *Run) entryCaveats(e *Entry, series []*analysis.Description) []Caveat {
	all := []Caveat{}
	add := func(code, format string, args ...any) {
		all = append(all, Caveat{Code: code, Text: fmt.Sprintf(format, args...)})
	}
	if e.OverlappedNs > 0 {
		add(Overlapped, "%s the GPU with another kernel. Its metrics and amounts leave out that %s of its time.",
			e.someKernels(e.Overlapped, "shared", "shared"),
			text.WholePercent(float64(e.OverlappedNs)/float64(e.DurationNs)))
	}
	if e.SampledNs == 0 { // It has no metrics to qualify.
		return all
	}
	if e.Method == ledger.Fitted {
		all = fitCaveats(e, series)
	} else if e.Short > 0 && len(e.Inseparable) == 0 {
		add(Blurred, "%s shorter than a sample, so its counts are mixed with those of other kernels.",
			e.someKernels(e.Short, "was", "were"))
	}
	if len(e.Inseparable) > 0 {
		var neighbours []string
		for _, name := range e.Inseparable {
			neighbours = append(neighbours, r.ShortName(name))
		}
		add(Inseparable, "It cannot be separated from %s, so its figures are a mixture. "+
			"A shorter --interval may part them.", text.List(neighbours))
	}
	if e.Overlapped > 0 && e.OverlappedNs == 0 {
		add(Overlapped, "%s the GPU with another kernel, whose counts its figures include.",
			e.someKernels(e.Overlapped, "shared", "shared"))
	}
	if e.SampledNs < (e.BusyNs-e.OverlappedNs)/10*9 {
		add(PartlySampled, "Only %s of its time was sampled.",
			text.WholePercent(float64(e.SampledNs)/float64(e.BusyNs)))
	}
	if e.Kind == KernelEvent && e.MeanNs() < 4*float64(e.IntervalNs) && r.hasUntracedWork(e.Device) {
		add(BesideUntraced, "Its calls take only a few samples, which untraced work may share, so its figures "+
			"can be off by more than their errors.")
	}
	return append(all, memoryCaveats(e)...)
}

// hasUntracedWork reports whether some capture found any on a GPU with the index of a device, which may be nil.
func (r *Run) hasUntracedWork(d *capture.Device) bool {
	return d != nil && slices.ContainsFunc(r.Captures, func(c *analysis.Capture) bool {
		return slices.ContainsFunc(c.Findings, func(f analysis.Finding) bool {
			return f.Code == capture.NoteUntracedWork && slices.Contains(f.GPUs, d.Index)
		})
	})
}

// someKernels begins a sentence about so many of an entry's dispatches, with the verb that suits the number.
func (e *Entry) someKernels(count int64, singular, plural string) string {
	noun, verb := "calls", plural
	if e.Kind == RangeEvent {
		noun = "kernels"
	}
	if count == 1 {
		verb = singular
	}
	return fmt.Sprintf("%s of its %s %s", text.Count(count), noun, verb)
}

func fitCaveats(e *Entry, series []*analysis.Description) []Caveat {
	const fitted = "Its figures are fitted over many calls"
	rough := slices.DeleteFunc(slices.Clone(series), func(d *analysis.Description) bool { return !e.imprecise(d) })
	switch {
	case len(e.Errors) == 0:
		return []Caveat{{Code: Fitted, Text: fitted + ", and their errors are not known."}}
	case len(rough) == 0:
		return []Caveat{{Code: Fitted, Text: fitted + ", with errors under 2%."}}
	}
	uncertain := Caveat{Code: Uncertain, Text: "These have large standard errors: " +
		listFew(rough, func(d *analysis.Description) string { return d.Name + " " + e.Format(d) }) + "."}
	for _, d := range rough {
		uncertain.Metrics = append(uncertain.Metrics, d.Name)
	}
	return []Caveat{{Code: Fitted, Text: fitted + "."}, uncertain}
}
