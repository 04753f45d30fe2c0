package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// Live follows a recording as one of its sinks, and sums it up at the end.
type Live struct{ *analysis.Analyser }

// NewLive prepares for a valid header, whose StartNs is not read before the first record.
func NewLive(h *capture.Header) (*Live, error) {
	a, err := analysis.New(h, analysis.Options{Coarse: true})
	return &Live{a}, err
}

// Print writes a few lines on what the GPUs were doing, and when. Call it after Close. It leaves out
// what a recorder tells by itself, loss and notes, and prints nothing if nothing was sampled.
func (l *Live) Print(w io.Writer) error {
	c := l.Result("")
	if c.Empty() {
		return nil
	}
	r := analysis.Combine(c)
	r.Quality = slices.DeleteFunc(r.Quality, func(f analysis.Finding) bool { return f.Told })
	return Summarize(w, r)
}

// Summarize writes the shortest form of a report.
func Summarize(w io.Writer, r *analysis.Report) error {
	answer := Section{Title: Verdict(r)}
	if r.Simulated {
		answer.Title += " (Simulated, not measured.)"
	}
	if g := r.GPUs[0]; len(r.GPUs) == 1 {
		answer.Strip = stripWithAxis(g, 80)
		answer.Notes = append(kindSentences(g), blindness(g)...)
	} else {
		gpus := gpuSection(r, 16)
		answer.Tables, answer.Strip, answer.Notes = gpus.Tables, gpus.Strip, gpus.Notes
	}
	if s := r.Straggler; s != nil {
		answer.Notes = append(answer.Notes, fmt.Sprintf("The straggler is %s: %s.", s.Label, s.Evidence[0]))
	}
	for _, s := range imbalanceSection(r) {
		answer.Notes = append(answer.Notes, s.Items[:min(len(s.Items), 3)]...)
	}
	return printSections(w, append(Quality(r), answer))
}

// kindSentences gives the evidence for each way in which the GPU spent a fair part of its time.
func kindSentences(g *analysis.GPU) (sentences []string) {
	for _, t := range g.Time {
		if t.Share < mentionFrom || t.Kind == analysis.Unknown {
			continue
		}
		sentence := fmt.Sprintf("%s for %s", capital(kindWords[t.Kind]), text.Duration(t.DurationNs))
		if p := longest(g, t.Kind); p != nil && t.Share < 1-mentionFrom {
			sentence += ", longest at " + moment(max(p.BeginNs-g.Capture.StartNs, 0), p.EndNs-p.BeginNs)
		}
		if why := Reason(g, t.Kind, &t.Evidence); why != "" {
			sentence += ": " + why
		}
		sentences = append(sentences, sentence+".")
	}
	return sentences
}
