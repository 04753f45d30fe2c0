package readings

import (
	"math"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Sum is what one sensor showed over some time. The zero value is of no time.
type Sum struct {
	// Integral is the sum of each value times its seconds.
	Integral, Seconds float64
	// Min and Max are the extremes among the readings. They mean nothing if Seconds is 0.
	Min, Max float64
}

// add adds a share of another sum.
func (s *Sum) add(more *Sum, share float64) {
	if more.Seconds*share == 0 {
		return
	}
	if s.Seconds == 0 {
		s.Min, s.Max = more.Min, more.Max
	}
	s.Min, s.Max = min(s.Min, more.Min), max(s.Max, more.Max)
	s.Integral += share * more.Integral
	s.Seconds += share * more.Seconds
}

// Mean returns the mean over time, or NaN.
func (s Sum) Mean() float64 {
	if s.Seconds == 0 {
		return math.NaN()
	}
	return min(max(s.Integral/s.Seconds, s.Min), s.Max) // which keeps a steady value free of rounding
}

// Extremes returns Min and Max, or NaN for both.
func (s Sum) Extremes() (least, most float64) {
	if s.Seconds == 0 {
		return math.NaN(), math.NaN()
	}
	return s.Min, s.Max
}

// Sums has a Sum for each sensor.
type Sums [capture.Sensors]Sum

func sumsOf(r *capture.Reading) (s Sums) {
	seconds := float64(r.EndNs-r.BeginNs) / 1e9
	for sensor, v := range r.Values {
		if !math.IsNaN(v) {
			s[sensor] = Sum{v * seconds, seconds, v, v}
		}
	}
	return s
}

// Add adds a share of other sums.
func (s *Sums) Add(more *Sums, share float64) {
	for sensor := range s {
		s[sensor].add(&more[sensor], share)
	}
}

// Value returns a metric, or NaN if its sensor was not read.
func (s *Sums) Value(m *metrics.Sensed) float64 {
	if sum := s[m.Sensor]; m.Total && sum.Seconds > 0 {
		return sum.Integral * m.Share
	}
	return s[m.Sensor].Mean()
}

// Line returns a sensor's mean and extremes in each of some steps. NaN stands for no value.
func Line(steps []Sums, sensor capture.Sensor) (mean, least, most []float64) {
	mean, least, most = make([]float64, len(steps)), make([]float64, len(steps)), make([]float64, len(steps))
	for i := range steps {
		mean[i] = steps[i][sensor].Mean()
		least[i], most[i] = steps[i][sensor].Extremes()
	}
	return mean, least, most
}
