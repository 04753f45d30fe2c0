package events

import (
	"context"
	"regexp"

	"github.com/rocspm/rocspm/internal/capture"
)

// Options says which events a Table holds.
type Options struct {
	// Window leaves out the events that do not touch it. Those still decide whether a dispatch overlaps
	// another, and whether it passes Range.
	Window   capture.Window
	Imported Imported
	// Pauses are those that are known beforehand. Builder.AddSpan adds to them.
	Pauses Pauses
	// Filter, if set, hides the kernels whose demangled name it does not match. Range, if set, hides those
	// that were not launched in a range whose name it matches. Hidden kernels still count for ranges and
	// overlaps.
	Filter, Range *regexp.Regexp
	// SplitByRange gives the calls of a kernel in each set of ranges a Key of their own.
	SplitByRange bool
	// Rows keeps the details that only Table.Describe and Table.RangeRows need, and the dispatches of GPUs
	// that were not recorded. It costs time, and changes no figure.
	Rows bool
}

// Imported is events from another tool's trace. The zero value has none.
type Imported struct {
	// Kernels and Markers say which of the capture's own events are replaced.
	Kernels, Markers bool
	// Read passes the events to yield, which must not keep the Trace, and returns notes for the user.
	// whole is the summary of the whole capture.
	Read func(
		ctx context.Context, h *capture.Header, whole *capture.Summary, yield func(*capture.Trace) error,
	) (notes []string, err error)
}

// Empty reports whether nothing is imported.
func (i *Imported) Empty() bool { return !i.Kernels && !i.Markers }
