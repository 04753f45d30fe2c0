package analysis

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/readings"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// StepEnergy is the joules that a GPU takes in the mean step of a pattern, and in the mean step after its warm-up.
// Either is nil if the readings cannot tell those steps from the time around them.
type StepEnergy struct{ All, Steady *float64 }

// meanEnergy averages some steps.
type meanEnergy struct {
	time  *readings.Share
	steps int64
}

func (m *meanEnergy) add(row *steps.Row) {
	m.time.Add(row.BeginNs, row.EndNs)
	m.steps += row.Steps
}

func (m *meanEnergy) joules(board *capture.Board) *float64 {
	sums, _ := m.time.Sums()
	if sums == nil {
		return nil
	}
	return new(sums[capture.Power].Integral * board.Share() / float64(m.steps))
}

// FindStepEnergies returns one for each of Steps whose GPU has a sensor of power, given the log that they came from.
// A step that lacks readings, as one across a pause does, is left out.
func (c *Capture) FindStepEnergies(log *steps.Log) (map[*steps.Pattern]StepEnergy, error) {
	type key struct {
		gpu, pid int
		name     string
	}
	type sums struct {
		pattern     *steps.Pattern
		gpu         *GPU
		all, steady meanEnergy
	}
	patterns := map[key]*sums{}
	for _, g := range c.GPUs {
		for _, p := range c.Steps {
			if read := g.Readings(); p.GPU == g.Index && g.Device.Board.Sensors.Has(capture.Power) {
				patterns[key{p.GPU, p.PID, p.Name}] = &sums{
					p, g, meanEnergy{time: read.NewShare()}, meanEnergy{time: read.NewShare()},
				}
			}
		}
	}
	if len(patterns) == 0 {
		return nil, nil
	}
	err := log.Rows(steps.Judging{}, func(row *steps.Row) error {
		if s := patterns[key{row.GPU, row.PID, row.Name}]; s != nil && s.gpu.Readings().Covers(row.BeginNs, row.EndNs) {
			if s.all.add(row); row.Number >= s.pattern.Warmup {
				s.steady.add(row)
			}
		}
		return nil
	})
	energies := map[*steps.Pattern]StepEnergy{}
	for _, s := range patterns {
		energies[s.pattern] = StepEnergy{s.all.joules(&s.gpu.Device.Board), s.steady.joules(&s.gpu.Device.Board)}
	}
	return energies, err
}

// ShrinkReadings frees the memory of single readings once the steps have had them, for a run of so many captures.
func (c *Capture) ShrinkReadings(captures int) {
	for _, g := range c.GPUs {
		g.Readings().Shrink(captures * len(c.GPUs))
	}
}
