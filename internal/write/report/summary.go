package report

import (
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
	// The lines to spare are for warnings, and for what the command prints itself. Their number is fixed, so that the
	// answer is the same after record, which has told some warnings already, as after report.
	const spare = 8
	if first := append(Quality(r), decisive(r)...); len(first) > 0 {
		if err := printSections(w, append(first, Section{})); err != nil {
			return err
		}
	}
	return printBrief(w, spare, func(room room) []Section {
		all := answer(r, room)
		if r.Simulated {
			all[0].Title += " (Simulated, not measured.)"
		}
		if r.Filter.Narrows() {
			all[0].notef("%s", filtered(r))
		}
		if len(r.Steps) > 0 {
			for _, code := range []string{job.PartlySampled, job.UntimedLaunches} {
				all[0].Notes = append(all[0].Notes, caveatsOf(r, code, nil)...)
			}
		}
		return all
	})
}
