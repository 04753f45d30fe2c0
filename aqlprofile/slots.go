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

// blockInstance is one instance of one block.
type blockInstance struct {
	block    string
	instance int
}

func (e placedEvent) blockInstance() blockInstance { return blockInstance{e.block.Name, e.Instance} }

// assignSlots gives each event the next free slot of its block instance.
func (p *plan) assignSlots(events []counters.Event) error {
	used := map[blockInstance]int{}
	for _, event := range events {
		if err := p.product.ValidateEvent(event); err != nil {
			return err
		}
		e := placedEvent{Event: event, bits: 16}
		e.block, _ = p.product.Block(event.Counter.Block)
		if e.block.Name == "SQ" && p.wideSQ {
			e.bits = 32
		}
		e.slot = used[e.blockInstance()]
		used[e.blockInstance()]++
		p.events = append(p.events, e)
	}
	for _, e := range p.events {
		if e.slot >= e.block.Slots {
			return fmt.Errorf("%w for block %s: it has %d slots, and %d were asked for. These groups each fit:\n%s",
				ErrSlots, e.block.Name, e.block.Slots, used[e.blockInstance()], p.suggestGroups())
		}
	}
	return nil
}

// suggestGroups divides a request that does not fit into groups that do, and returns an -e flag for each on a
// line of its own. Instances of a counter that were named together stay together.
func (p *plan) suggestGroups() string {
	var groups [][]string
	next := map[blockInstance]int{} // the next free slot, numbered through all the groups
	for events := p.events; len(events) > 0; {
		run := events[:runLength(events)]
		events = events[len(run):]
		slots, group := run[0].block.Slots, 0
		for _, e := range run {
			group = max(group, next[e.blockInstance()]/slots)
		}
		for _, e := range run {
			next[e.blockInstance()] = max(next[e.blockInstance()], group*slots) + 1
		}
		if group == len(groups) {
			groups = append(groups, nil)
		}
		groups[group] = append(groups[group], flagNames(run)...)
	}
	lines := make([]string, len(groups))
	for i, names := range groups {
		lines[i] = "  -e " + strings.Join(names, ",")
	}
	return strings.Join(lines, "\n")
}

// runLength counts the leading events that are rising instances of one counter.
func runLength(events []placedEvent) int {
	n := 1
	for n < len(events) && events[n].Counter.Name == events[0].Counter.Name &&
		events[n].Instance > events[n-1].Instance {
		n++
	}
	return n
}

// flagNames returns what a user would type after -e for some instances of one counter.
func flagNames(run []placedEvent) []string {
	all := run[0].block.Instances
	if len(run) == all && !slices.ContainsFunc(run, func(e placedEvent) bool { return e.Instance >= all }) {
		return []string{run[0].Counter.Name}
	}
	names := make([]string, len(run))
	for i, e := range run {
		names[i] = fmt.Sprintf("%s[%d]", e.Counter.Name, e.Instance)
	}
	return names
}
