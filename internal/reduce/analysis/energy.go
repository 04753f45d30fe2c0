package analysis

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/readings"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// StepEnergy is the joules that a GPU takes in the mean step of a pattern, and in the mean step after its warm-up.
// Either is nil if the readings cannot tell those steps from the time around them.
type StepEnergy struct{ All, Steady *float64 }

// FindStepEnergies returns one for each of Steps whose GPU has a sensor of power, given the log that they came from.
func (c *Capture) FindStepEnergies(log *steps.Log) (map[*steps.Pattern]StepEnergy, error) {
	type key struct {
		gpu, pid int
		name     string
	}
	type sums struct {
		pattern     *steps.Pattern
		all, steady *readings.Share
		share       float64
	}
	patterns := map[key]sums{}
	for _, g := range c.GPUs {
		board, read := g.Device.Board, g.Readings()
		for _, p := range c.Steps {
			if p.GPU == g.Index && board.Sensors.Has(capture.Power) {
				patterns[key{p.GPU, p.PID, p.Name}] = sums{p, read.NewShare(), read.NewShare(), board.Share()}
			}
		}
	}
	if len(patterns) == 0 {
		return nil, nil
	}
	err := log.Rows(steps.Judging{}, func(row *steps.Row) error {
		if s, found := patterns[key{row.GPU, row.PID, row.Name}]; found {
			s.all.Add(row.BeginNs, row.EndNs)
			if row.Number >= s.pattern.Warmup {
				s.steady.Add(row.BeginNs, row.EndNs)
			}
		}
		return nil
	})
	energies := map[*steps.Pattern]StepEnergy{}
	for _, s := range patterns {
		joules := func(of *readings.Share, ns int64) *float64 {
			read, _ := of.Sums()
			if read == nil {
				return nil
			}
			return new(read[capture.Power].Mean() * s.share * float64(ns) / 1e9)
		}
		energies[s.pattern] = StepEnergy{joules(s.all, s.pattern.MeanNs), joules(s.steady, s.pattern.Steady.MeanNs)}
	}
	return energies, err
}

// ShrinkReadings frees the memory of single readings once the steps have had them, for a run of so many captures.
func (c *Capture) ShrinkReadings(captures int) {
	for _, g := range c.GPUs {
		g.Readings().Shrink(captures * len(c.GPUs))
	}
}
