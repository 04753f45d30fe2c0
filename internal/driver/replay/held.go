package replay

import (
	"context"
	"errors"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/calls"
	words "github.com/rocspm/rocspm/internal/write/report"
)

// Held is a Report whose recordings stay open, and paired with their traces, so that it can be analysed again for
// any stretch of time. Any number of goroutines may use it. It must be closed.
type Held struct {
	rendering *Rendering
	opened    Recordings
}

// Hold opens the recordings of a Report that has no outputs.
func (r *Report) Hold(ctx context.Context) (*Held, error) {
	rendering, err := r.parse()
	if err != nil {
		return nil, err
	}
	h := &Held{rendering: rendering}
	if err := r.openSides(ctx, rendering, &h.opened); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// Close removes the temporary files.
func (h *Held) Close() { h.opened.Close() }

// Position returns which of the report's captures an input is a part of, or -1 if it is of a repeated run.
func (h *Held) Position(input string) int {
	return slices.IndexFunc(h.rendering.Run, func(r *Recording) bool { return slices.Contains(r.partNames(), input) })
}

// Whole returns the report and the error that Report.Run does, and the calls that Needs.Calls asks for. Those must be
// closed.
func (h *Held) Whole(ctx context.Context) (*words.Report, calls.Lists, error) {
	out, err := h.rendering.Render(ctx)
	if err != nil {
		return nil, nil, err
	} else if out.Report != nil {
		defer closeListings(out.Captures)
	}
	flaws := errors.Join(out.Damage, out.Emptiness)
	if out.Empty() {
		return nil, nil, flaws
	}
	subject := h.rendering.subject(out.Report)
	lists, err := subject.Calls(ctx)
	if err != nil {
		return nil, nil, err
	}
	return out.Report, lists, flaws
}

// Stretch is a window of one of the report's captures.
type Stretch struct {
	Capture int
	Window  capture.Window
}

// Within returns the report on some stretches, as --from and --to give it, with no baseline. Its kernels are by
// name. Damage is among its caveats.
func (h *Held) Within(ctx context.Context, stretches []Stretch) (*words.Report, error) {
	var captures []*analysis.Capture
	for _, s := range stretches {
		o := Source{Events: h.rendering.Events, Window: s.Window}.options()
		read, err := h.rendering.readRun(ctx, &Rendered{}, h.rendering.Run[s.Capture:][:1], o)
		if err != nil {
			return nil, err
		}
		captures = append(captures, read...)
	}
	return &words.Report{Run: h.rendering.combine(captures)}, nil
}
