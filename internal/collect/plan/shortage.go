package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
)

// shortage returns a block that is overfull although each unit takes its smallest option. The units
// must be known not to fit.
func shortage(p counters.Product, units ...unit) (counters.Block, int) {
	var events []counters.Event
	for _, u := range units {
		smallest := slices.MinFunc(u.options, func(a, b option) int { return len(a.events) - len(b.events) })
		events = append(events, smallest.events...)
	}
	b, need, _ := overfull(p, events)
	return b, need
}

// tooMany says which block is short of slots, and how to split the request.
func tooMany(p counters.Product, units []unit, groups []group) error {
	block, need := shortage(p, units...)
	var b strings.Builder
	for _, g := range groups {
		b.WriteString("\n ")
		flag := ""
		for _, u := range g.units {
			if u.flag == "-e" && flag == "-e" {
				b.WriteString("," + u.word)
			} else {
				b.WriteString(" " + u.flag + " " + u.word)
			}
			flag = u.flag
		}
	}
	return fmt.Errorf("%w for block %s: it has %d slots, and the request needs %d. "+
		"Add --multiplex to take turns within one run, or split it over %d runs:%s",
		aqlprofile.ErrSlots, block.Name, block.Slots, need, len(groups), b.String())
}
