package steps

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Follower gives a Finder the events of a recording while it runs. Traces deliver those a little late and out of
// order, so it holds the newest back. It must be closed.
type Follower struct {
	*Finder
	header *capture.Header
	// kernels has those that wait, as they came. One list would be moved, whole, each time that its oldest left.
	kernels [][]capture.Kernel
	markers []capture.Marker
	// held counts both.
	held   int
	pauses events.Pauses
	// passedNs is the time up to which events have been passed on, and newestNs is the latest end of a kernel.
	passedNs, newestNs int64
}

// NewFollower returns a Follower for a recording with a valid header.
func NewFollower(h *capture.Header) *Follower { return &Follower{Finder: NewFinder(nil), header: h} }

// Trace takes more events.
func (f *Follower) Trace(t *capture.Trace) error {
	// Kernels are held for lagNs, and passed on every batchNs or when maxEvents wait.
	const lagNs, batchNs, maxEvents = int64(500 * time.Millisecond), int64(100 * time.Millisecond), 1 << 18
	if len(t.Kernels) > 0 {
		f.kernels = append(f.kernels, slices.Clone(t.Kernels))
	}
	f.markers = append(f.markers, t.Markers...)
	f.pauses.Omit(t.Omitted)
	f.held += len(t.Kernels) + len(t.Markers)
	for i := range t.Kernels {
		f.newestNs = max(f.newestNs, t.Kernels[i].EndNs)
	}
	switch {
	case f.held >= maxEvents:
		return f.pass(f.newestNs)
	case f.newestNs-lagNs >= f.passedNs+batchNs:
		return f.pass(f.newestNs - lagNs)
	}
	return nil
}

// Span takes the recording's spans.
func (f *Follower) Span(s *capture.Span) { f.pauses.Add(f.header, s) }

// pass gives the Finder the kernels that began by a time, and all the ranges.
func (f *Follower) pass(untilNs int64) error {
	builder := events.NewBuilder(f.header, events.Options{Pauses: f.pauses})
	defer builder.Close()
	err := builder.Add(&capture.Trace{Markers: f.markers})
	f.markers, f.held, f.passedNs = f.markers[:0], 0, untilNs
	var due capture.Trace
	for at, kernels := range f.kernels {
		due.Kernels = due.Kernels[:0]
		for i := range kernels {
			if kernels[i].BeginNs <= untilNs {
				due.Kernels = append(due.Kernels, kernels[i])
			}
		}
		if len(due.Kernels) > 0 {
			err = cmp.Or(err, builder.Add(&due))
			f.kernels[at] = slices.DeleteFunc(kernels, func(k capture.Kernel) bool { return k.BeginNs <= untilNs })
		}
		f.held += len(f.kernels[at])
	}
	f.kernels = slices.DeleteFunc(f.kernels, func(kernels []capture.Kernel) bool { return len(kernels) == 0 })
	if err != nil {
		return err
	}
	table, err := builder.Build(context.Background())
	if err != nil {
		return err
	}
	return f.Add(context.Background(), table)
}

// Finish passes on the rest, and logs the last steps.
func (f *Follower) Finish() error {
	defer f.Finder.Finish()
	return f.pass(f.newestNs)
}
