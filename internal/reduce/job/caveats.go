package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// Caveat is a reason for which some figures may not mean what they seem to.
type Caveat struct {
	// Code is stable, for programs. It is one of the codes of this package, or that of a Finding.
	Code string `json:"code"`
	// Text is whole sentences. It says which capture and GPU it is about, where a run has several.
	Text string `json:"text"`
	// Warning says that the data itself is flawed, so that the caveat is shown before the figures.
	Warning bool `json:"warning,omitempty"`
	// Metrics names the series that it is about, if it is not about all of them.
	Metrics []string `json:"metrics,omitempty"`

	// GPUs lists those that a caveat with one of this package's codes is about.
	GPUs []*analysis.GPU `json:"-"`
	// Finding is the one that it words, or nil.
	Finding *analysis.Finding `json:"-"`
}

// The codes of a run's caveats, besides those of its findings. An entry can be PartlySampled too.
const (
	Approximate   = "approximate"
	Multiplexed   = "multiplexed"
	PartlySampled = "partly_sampled"
	Undetermined  = "undetermined"
	KernelNote    = "kernel_note"
)

// MentionFrom is the share of the time from which a kind of time is worth a mention.
const MentionFrom = 0.005

func (r *Run) runCaveats() []Caveat {
	all := []Caveat{}
	for _, findings := range [][]analysis.Finding{r.Quality, r.Notes} {
		for i := range findings {
			f := &findings[i]
			all = append(all, Caveat{Code: f.Code, Text: r.placeOf(f) + f.Text, Warning: f.Warning, Finding: f})
		}
	}
	for _, note := range r.EventNotes {
		all = append(all, Caveat{Code: KernelNote, Text: note})
	}
	return append(all, slices.Concat(r.partlySampled(), r.gpuCaveats(Multiplexed, multiplexing),
		r.gpuCaveats(Undetermined, undetermined), r.approximations(), r.abovePeak(),
		r.throttled())...)
}

// placeOf returns the words that say which capture and which GPUs a finding is about, if any are needed.
func (r *Run) placeOf(f *analysis.Finding) string {
	var place []string
	if len(r.Captures) > 1 && f.Capture != "" {
		place = append(place, f.Capture)
	}
	if len(r.GPUs) != len(r.Captures) && len(f.GPUs) > 0 && !f.NamesGPU {
		place = append(place, "GPU "+analysis.Numbers(slices.Sorted(slices.Values(f.GPUs))))
	}
	if place == nil {
		return ""
	}
	return strings.Join(place, ", ") + ": "
}

// gpuCaveats makes a caveat of each text that explain returns for some GPUs.
func (r *Run) gpuCaveats(code string, explain func(*analysis.GPU) string) (all []Caveat) {
	for _, g := range r.GPUs {
		words := explain(g)
		at := slices.IndexFunc(all, func(c Caveat) bool { return c.Text == words })
		if at >= 0 {
			all[at].GPUs = append(all[at].GPUs, g)
		} else if words != "" {
			all = append(all, Caveat{Code: code, Text: words, GPUs: []*analysis.GPU{g}})
		}
	}
	for i := range all {
		if c := &all[i]; len(c.GPUs) < len(r.GPUs) {
			c.Text = listFew(c.GPUs, func(g *analysis.GPU) string { return g.Label }) + ": " + c.Text
		}
	}
	return all
}

// listFew words the first few of some items, and counts the rest.
func listFew[T any](items []T, word func(T) string) string {
	const most = 4
	var words []string
	for _, item := range items[:min(len(items), most)] {
		words = append(words, word(item))
	}
	if more := len(items) - len(words); more > 0 {
		words = append(words, text.Plural(more, "other"))
	}
	return text.List(words)
}

func (r *Run) partlySampled() []Caveat {
	gpus := slices.DeleteFunc(slices.Clone(r.GPUs), func(g *analysis.GPU) bool {
		return g.SampledNs == 0 || !g.PartlySampled()
	})
	if len(gpus) == 0 {
		return nil
	}
	shares := listFew(gpus, func(g *analysis.GPU) string {
		share := text.WholePercent(float64(g.SampledNs) / float64(g.AnalysedNs))
		if len(r.GPUs) > 1 {
			share += " on " + g.Label
		}
		return share
	})
	words := fmt.Sprintf("Only part of the time was sampled: %s. Means, shares and totals are of that part.", shares)
	return []Caveat{{Code: PartlySampled, Text: words, GPUs: gpus}}
}

func multiplexing(g *analysis.GPU) string {
	if !g.Multiplexed {
		return ""
	}
	return "The counters took turns. Each figure, totals too, is of the share of the time under coverage."
}

// undetermined explains the time that is of no known kind.
func undetermined(g *analysis.GPU) string {
	switch {
	case g.Share(analysis.Unknown) < MentionFrom:
		return ""
	case g.NotCounting:
		return "Undetermined: the counters were not counting."
	case g.Untimed:
		return "Undetermined: the timestamps are wrong."
	case len(g.Blind) > 0:
		return fmt.Sprintf("Undetermined: the counters give no share of peak for %s. The default preset, %s, does.",
			text.List(g.Blind), metrics.DefaultPreset)
	case g.Multiplexed:
		return "Undetermined: the groups of counters take turns, and not every group sees both memory and arithmetic."
	}
	return "Undetermined: the counters that would tell were doubtful, or may have wrapped."
}

// approximations makes a caveat of each way in which some series depart from their exact values.
func (r *Run) approximations() (all []Caveat) {
	for _, g := range r.GPUs {
		for _, s := range g.Statistics {
			if s.Approximate == "" || s.Unused(s.Mean) {
				continue
			}
			for reason := range strings.SplitSeq(s.Approximate, "; ") {
				at := slices.IndexFunc(all, func(c Caveat) bool { return c.Text == reason })
				if at < 0 {
					at, all = len(all), append(all, Caveat{Code: Approximate, Text: reason})
				}
				c := &all[at]
				if !slices.Contains(c.Metrics, s.Name) {
					c.Metrics = append(c.Metrics, s.Name)
				}
				if len(c.GPUs) == 0 || c.GPUs[len(c.GPUs)-1] != g {
					c.GPUs = append(c.GPUs, g)
				}
			}
		}
	}
	for i := range all {
		all[i].Text = fmt.Sprintf("Approximate: %s (%s).", all[i].Text, strings.Join(all[i].Metrics, ", "))
	}
	return all
}
