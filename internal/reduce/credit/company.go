package credit

import (
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// maxWaiting is more dispatches than a GPU runs at once.
const maxWaiting = 256

// company finds the dispatches of one GPU that ran beside a collective.
type company struct {
	// collectiveEndNs is the latest end of a collective, if any says that there has been one.
	collectiveEndNs int64
	any             bool
	// waiting has the dispatches that may still be running, and have not met a collective.
	waiting []running
}

type running struct {
	id             events.ID
	beginNs, endNs int64
}

// add takes the dispatches that overlap another, in order of their beginnings.
func (c *company) add(p *plan, d *events.Dispatch) {
	collective, known := p.collective[d.ID]
	if !known {
		collective = symbol.IsCollective(p.accounts[d.ID].Name)
		p.collective[d.ID] = collective
	}
	count := func(r running) {
		p.accounts[r.id].BesideCollective++
		p.accounts[r.id].BesideCollectiveNs += r.endNs - r.beginNs
	}
	c.waiting = slices.DeleteFunc(c.waiting, func(r running) bool { return r.endNs <= d.BeginNs })
	switch own := (running{d.ID, d.BeginNs, d.EndNs}); {
	case collective:
		for _, r := range c.waiting {
			count(r)
		}
		if c.waiting = c.waiting[:0]; !c.any || d.EndNs > c.collectiveEndNs {
			c.collectiveEndNs, c.any = d.EndNs, true
		}
	case c.any && d.BeginNs < c.collectiveEndNs:
		count(own)
	case len(c.waiting) < maxWaiting:
		c.waiting = append(c.waiting, own)
	}
}
