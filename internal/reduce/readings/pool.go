package readings

import (
	"iter"

	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Pool gives the metrics of several GPUs together: the mean over their time, or the sum of an amount.
// The zero value is empty.
type Pool struct{ parts map[string]quotient }

type quotient struct{ sum, divisor float64 }

// Add takes one GPU's metric, over the time of some sums.
func (p *Pool) Add(m *metrics.Sensed, s *Sums) {
	if p.parts == nil {
		p.parts = map[string]quotient{}
	}
	sum, q := s[m.Sensor], p.parts[m.Name]
	if sum.Seconds > 0 && m.Total {
		q = quotient{q.sum + s.Value(m), 1}
	} else if sum.Seconds > 0 {
		q = quotient{q.sum + sum.Integral, q.divisor + sum.Seconds}
	}
	p.parts[m.Name] = q
}

// Values yields each metric that was added, by name. NaN stands for no value.
func (p *Pool) Values() iter.Seq2[string, float64] {
	return func(yield func(string, float64) bool) {
		for name, q := range p.parts {
			if !yield(name, q.sum/q.divisor) {
				return
			}
		}
	}
}
