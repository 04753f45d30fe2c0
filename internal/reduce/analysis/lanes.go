package analysis

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// StepLanes returns the steps as ranges on their GPUs, with a lane for each pattern. It joins neighbours, to keep to
// about maxSpans in all.
func (c *Capture) StepLanes(maxSpans int) (lanes []events.Lane) {
	all := 0
	for _, p := range c.Steps {
		all += len(p.Spans)
	}
	rows := map[int]int{}
	for _, p := range c.Steps {
		if p.Name == steps.WholeRun || maxSpans <= 0 || len(p.Spans) == 0 {
			continue
		}
		lane := events.Lane{Kind: events.RangeLane, GPU: p.GPU, PID: p.PID, Row: rows[p.GPU]}
		if lane.Title = fmt.Sprintf("Steps, GPU %d", p.GPU); lane.Row > 0 {
			lane.Title += fmt.Sprintf(" (%d)", lane.Row+1)
		}
		for spans := range slices.Chunk(p.Spans, (all-1)/maxSpans+1) {
			lane.Spans = append(lane.Spans, events.JoinSpans(spans))
		}
		lanes, rows[p.GPU] = append(lanes, lane), lane.Row+1
	}
	return lanes
}
