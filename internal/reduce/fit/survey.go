package fit

import (
	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// offsetErrorNs is about how far apart the two clocks may still be, once they are aligned.
const offsetErrorNs = 500

// Survey collects the samples of one stream that its rates are fitted to. They may be any subset, and its memory
// does not depend on their number. It fits them twice, the second time with the clocks a little apart, to learn how
// much the rates depend on the kernels' exact times.
type Survey struct {
	// Cores is how many it may use, if that is more than one.
	Cores int

	exact, shifted *equations
	moved          prefix.Sums
	// cursors has those of the two fits for each XCC.
	cursors [][2]*Cursor
}

// NewSurvey returns one with no samples yet. segments returns a new reader of the GPU's segments.
func NewSurvey(m *Model, counters *Counters, xccs int, segments func() Segments) *Survey {
	s := &Survey{exact: newEquations(m, counters), shifted: newEquations(m, counters)}
	for range xccs {
		s.cursors = append(s.cursors, [2]*Cursor{NewCursor(m, segments()), NewCursor(m, segments())})
	}
	return s
}

// Add takes later samples of an XCC, on the kernels' clock.
func (s *Survey) Add(xcc int, samples *prefix.Sums) {
	edges := append(s.moved.Edges[:0], samples.Edges...)
	s.moved = prefix.Sums{Edges: edges, Values: samples.Values, Width: samples.Width}
	s.moved.Shift(-offsetErrorNs)
	fits, own := [...]*equations{s.exact, s.shifted}, [...]*prefix.Sums{samples, &s.moved}
	ordered.Do(len(fits), s.Cores, func(i int) { fits[i].add(own[i], s.cursors[xcc][i]) })
}
