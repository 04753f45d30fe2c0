package analysis

import (
	"context"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// All the captures of a run together keep so many steps for series, and so many for timelines.
const maxStepSeries, maxStepSpans = 1 << 16, 1 << 18

// observer is what Read does with the table of events, besides crediting it with samples. It must be closed.
type observer struct {
	finder *steps.Finder
	chosen chosenTime
	table  *events.Table
}

func (o *observer) observe(ctx context.Context, t *events.Table) error {
	o.table = t
	if err := o.finder.Find(ctx, t); err != nil || t.Options.Filter == nil {
		return err
	}
	return o.chosen.find(ctx, t)
}

func (o *observer) close() {
	o.finder.Close()
	for _, calls := range o.chosen.calls {
		calls.Close()
	}
}

// SetSteps sums up the steps of the capture, which is one of so many in its run.
func (c *Capture) SetSteps(log *steps.Log, captures int) (err error) {
	defer c.ShrinkReadings(captures)
	if log.Empty() {
		return nil
	}
	judging, share := steps.Judge(c.Header, c.Events), max(captures, 1)
	c.Steps, err = log.Patterns(judging, steps.Limits{Series: maxStepSeries / share, Spans: maxStepSpans / share})
	// A malformed reduced capture may have steps on a GPU that it does not hold.
	c.Steps = slices.DeleteFunc(c.Steps, func(p *steps.Pattern) bool { return c.Header.Device(p.GPU) == nil })
	if err != nil {
		return err
	}
	energies, err := c.FindStepEnergies(log)
	for _, p := range c.Steps {
		p.Capture, p.Energy, p.Steady.Energy = c.Name, energies[p].All, energies[p].Steady
	}
	return err
}
