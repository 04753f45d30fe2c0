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
	cores          int
	exact, shifted *equations
	// pipe has the two fits take each batch at the same time, while the caller reads the next.
	pipe *ordered.Pipe[*surveyed]
}

// surveyed is a copy of a batch, on each fit's clock.
type surveyed struct{ exact, shifted prefix.Sums }

// NewSurvey returns a survey with no samples yet, which may use so many cores. Its goroutines run until Solve is
// called. Each of the two fits calls newSeeker once.
func NewSurvey(m *Model, counters *Counters, cores int, newSeeker func() Seeker) *Survey {
	s := &Survey{cores: cores, exact: newEquations(m, counters), shifted: newEquations(m, counters)}
	adder := func(e *equations, own func(*surveyed) *prefix.Sums) func(*surveyed) error {
		from := newSeeker()
		return func(b *surveyed) error {
			e.add(own(b), NewCursor(m, from(own(b).BeginNs())))
			return nil
		}
	}
	s.pipe = ordered.New(min(cores, 2), []*surveyed{{}, {}, {}}, func(int, *surveyed) error { return nil },
		adder(s.exact, func(b *surveyed) *prefix.Sums { return &b.exact }),
		adder(s.shifted, func(b *surveyed) *prefix.Sums { return &b.shifted }))
	return s
}

// Add takes samples of any XCC, on the kernels' clock.
func (s *Survey) Add(samples *prefix.Sums) {
	b, _ := s.pipe.Next() // No job can fail.
	values := append(b.exact.Values[:0], samples.Values...)
	for _, own := range [...]*prefix.Sums{&b.exact, &b.shifted} {
		*own = prefix.Sums{Edges: append(own.Edges[:0], samples.Edges...), Values: values, Width: samples.Width}
	}
	b.shifted.Shift(-offsetErrorNs)
	s.pipe.Put()
}
