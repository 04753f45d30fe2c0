package steps

import (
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
	held   capture.Trace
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
	f.held.Kernels, f.held.Markers = append(f.held.Kernels, t.Kernels...), append(f.held.Markers, t.Markers...)
	for i := range t.Kernels {
		f.newestNs = max(f.newestNs, t.Kernels[i].EndNs)
	}
	switch {
	case len(f.held.Kernels)+len(f.held.Markers) >= maxEvents:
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
	due := func(k capture.Kernel) bool { return k.BeginNs <= untilNs }
	builder := events.NewBuilder(f.header, events.Options{Pauses: f.pauses})
	defer builder.Close()
	err := builder.Add(&capture.Trace{Markers: f.held.Markers})
	for i := 0; err == nil && i < len(f.held.Kernels); i++ {
		if due(f.held.Kernels[i]) {
			err = builder.Add(&capture.Trace{Kernels: f.held.Kernels[i : i+1]})
		}
	}
	f.held.Kernels, f.held.Markers, f.passedNs = slices.DeleteFunc(f.held.Kernels, due), f.held.Markers[:0], untilNs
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
