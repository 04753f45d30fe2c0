// Package replay runs the commands that read recordings back: convert and report.
//
// Both begin by opening their inputs as Recordings, which can be read any number of times even if they came through
// a pipe. convert copies the records to captures and tables. Every analysis, page and trace comes from
// Rendering.Render, which record and view call too, so that no figure depends on the command.
//
// Options that make no sense, in themselves or for a recording, give a usage.Error.
package replay

import (
	"context"
	"io"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// Console is how a command reaches its user.
type Console struct {
	Stdout, Stderr io.Writer
	// UntilSignal returns a context that an interruption ends.
	UntilSignal func() (_ context.Context, stop func())
}

func (c *Console) notes() term.Notes { return term.Notes{W: c.Stderr} }

func (c *Console) tell(notes []string) {
	for _, note := range notes {
		c.notes().Tell(false, note)
	}
}

// warnAbout tells what the reader of a table should know about its capture.
func (c *Console) warnAbout(input string, s *capture.Summary) {
	notes := c.notes()
	switch {
	case s.Cut():
		notes.Warnf("%s was cut short, or is still being recorded. Every whole record in it was converted.", input)
	case !s.Complete():
		notes.Warnf("the recording in %s is incomplete.", input)
	}
	if s.Samples == 0 {
		notes.Warnf("%s holds no samples.", input)
	}
	if s.LostSamples > 0 {
		share := float64(s.LostSamples) / float64(s.LostSamples+s.Samples)
		notes.Warnf("%s samples (%s) were lost while recording %s. "+
			"The flags column marks each gap that a sample or a bin follows.",
			text.Count(s.LostSamples), text.Percent(share), input)
	}
	for _, note := range s.Notes {
		if note.Warning || note.Code == capture.NoteGPUClockOnly || note.Code == capture.NoteReduced {
			notes.Tell(note.Warning, note.Text)
		}
	}
}

func countSamples(n int64, simulated bool) string {
	if simulated {
		return text.Count(n) + " simulated samples"
	}
	return text.Count(n) + " samples"
}
