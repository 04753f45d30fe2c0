package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/job"
)

// SummarizeRecording writes a few lines on what the GPUs were doing, and when. It leaves out what a
// recorder tells by itself, loss and notes, and prints nothing if nothing was sampled.
func SummarizeRecording(w io.Writer, r *Report) error {
	if r.Captures[0].Empty() {
		return nil
	}
	r.Caveats = slices.DeleteFunc(r.Caveats, func(c job.Caveat) bool { return c.Finding != nil && c.Finding.Told })
	return Summarize(w, r)
}

// Summarize writes the shortest form of a report.
func Summarize(w io.Writer, r *Report) error {
	answer := Section{Title: Verdict(r)}
	if r.Simulated {
		answer.Title += " (Simulated, not measured.)"
	}
	if g := r.GPUs[0]; len(r.GPUs) == 1 {
		answer.draw = func(width int) []string { return stripWithAxis(g, min(width, 80)) }
		answer.Notes = append(kindSentences(g), caveatsOf(r, job.Undetermined, g)...)
	} else {
		gpus := gpuSection(r, 16)
		answer.Tables, answer.draw, answer.Notes = gpus.Tables, gpus.draw, gpus.Notes
	}
	if s := r.Straggler; s != nil {
		answer.Notes = append(answer.Notes, fmt.Sprintf("The straggler is %s: %s.", s.Label, s.Evidence[0]))
	}
	for _, s := range imbalanceSection(r) {
		answer.Notes = append(answer.Notes, s.Items[:min(len(s.Items), 3)]...)
	}
	if r.Filter.Narrows() {
		answer.Notes = append(answer.Notes, filtered(r))
	}
	return printSections(w, slices.Concat(Quality(r), []Section{answer}, leading(r, briefCard)))
}
