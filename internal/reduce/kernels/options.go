package kernels

import (
	"context"
	"errors"
	"regexp"

	"github.com/rocspm/rocspm/internal/capture"
)

// Options says which events are wanted.
type Options struct {
	Window   capture.Window
	Imported Imported
	// Filter, if set, lists only the kernels whose demangled name it matches, and Range only those that
	// were launched in a range whose name it matches. Ranges and overlaps still count all kernels.
	Filter, Range *regexp.Regexp
	// Reopen, if set, gives the recording's records again. With it the kernels' clock is aligned with
	// the samples', and Events can measure each dispatch.
	Reopen func() (capture.Source, error)

	// The rest is for an Attributor.
	Gaps, Fold bool
	MaxSpans   int // in the timeline, over all lanes; 0 for no timeline
}

// Check refuses the options that a recording cannot answer.
func (o *Options) Check(h *capture.Header) error {
	switch {
	case h.Reduced() && o.Range != nil:
		return errors.New("--range needs each dispatch, and a reduced capture has only their sums: " +
			"see its table of ranges, or give a full capture")
	case h.Reduced() && !o.Imported.Empty():
		return errors.New("a trace is joined to single samples, and a reduced capture has none: " +
			"give it with the full capture, to report or to 'convert --resolution'")
	}
	return nil
}

func (o *Options) matches(name string) bool { return o.Filter == nil || o.Filter.MatchString(name) }

// Imported is events from outside a capture. The zero value has none.
type Imported struct {
	// Kernels and Markers say which of the capture's own events are replaced.
	Kernels, Markers bool
	// Read lends the events to yield, and returns notes for the user. whole sums up the capture.
	Read func(
		ctx context.Context, h *capture.Header, whole *capture.Summary, yield func(*capture.Trace) error,
	) (notes []string, err error)
}

// Empty reports whether nothing is imported.
func (i *Imported) Empty() bool { return !i.Kernels && !i.Markers }

// keep returns those of a capture's own events that are not replaced.
func (i *Imported) keep(t *capture.Trace) *capture.Trace {
	kept := *t
	if i.Kernels {
		kept.Kernels = nil
	}
	if i.Markers {
		kept.Markers = nil
	}
	return &kept
}
