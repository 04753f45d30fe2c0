package aqlprofile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/counters"
)

// ErrSlots is wrapped by Plan's error when a block is asked for more counters than it has slots.
var ErrSlots = errors.New("too many counters")

// unit is one instance of one block.
type unit struct {
	block    string
	instance int
}

func (e placed) unit() unit { return unit{e.block.Name, e.Instance} }

func (p *plan) assignSlots(events []counters.Event) error {
	used := map[unit]int{}
	for _, event := range events {
		if err := p.product.ValidateEvent(event); err != nil {
			return err
		}
		e := placed{Event: event, bits: 16}
		e.block, _ = p.product.Block(event.Counter.Block)
		if e.block.Name == "SQ" && p.wideSQ {
			e.bits = 32
		}
		e.slot = used[e.unit()]
		used[e.unit()]++
		p.events = append(p.events, e)
	}
	for _, e := range p.events {
		if e.slot >= e.block.Slots {
			return fmt.Errorf("%w for block %s: it has %d slots, and %d were asked for. These groups each fit:\n%s",
				ErrSlots, e.block.Name, e.block.Slots, used[e.unit()], p.split())
		}
	}
	return nil
}

// split deals the request into groups that fit, a line each. The instances of a counter that were
// named together stay together.
func (p *plan) split() string {
	var groups [][]string
	next := map[unit]int{} // counted through all the groups
	for events := p.events; len(events) > 0; {
		run := events[:runLength(events)]
		events = events[len(run):]
		slots, group := run[0].block.Slots, 0
		for _, e := range run {
			group = max(group, next[e.unit()]/slots)
		}
		for _, e := range run {
			next[e.unit()] = max(next[e.unit()], group*slots) + 1
		}
		if group == len(groups) {
			groups = append(groups, nil)
		}
		groups[group] = append(groups[group], spell(run)...)
	}
	lines := make([]string, len(groups))
	for i, names := range groups {
		lines[i] = "  -e " + strings.Join(names, ",")
	}
	return strings.Join(lines, "\n")
}

// runLength counts the leading events that are rising instances of one counter.
func runLength(events []placed) int {
	n := 1
	for n < len(events) && events[n].Counter.Name == events[0].Counter.Name &&
		events[n].Instance > events[n-1].Instance {
		n++
	}
	return n
}

// spell names a run as a user would.
func spell(run []placed) []string {
	all := run[0].block.Instances
	if len(run) == all && !slices.ContainsFunc(run, func(e placed) bool { return e.Instance >= all }) {
		return []string{run[0].Counter.Name}
	}
	names := make([]string, len(run))
	for i, e := range run {
		names[i] = fmt.Sprintf("%s[%d]", e.Counter.Name, e.Instance)
	}
	return names
}
