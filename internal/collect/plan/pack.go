package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
)

// group is what is sampled at one time, in request order.
type group struct {
	units  []unit
	events []counters.Event
}

// cell is one instance of one block, which has its own slots.
type cell struct {
	block    string
	instance int
}

// demand returns the slots that events take in each block, repeats aside.
func demand(events []counters.Event) map[string]int {
	seen, cells, blocks := map[counters.Event]bool{}, map[cell]int{}, map[string]int{}
	for _, e := range events {
		if c := (cell{e.Counter.Block, e.Instance}); !seen[e] {
			seen[e] = true
			cells[c]++
			blocks[c.block] = max(blocks[c.block], cells[c])
		}
	}
	return blocks
}

// overfull returns the first block that has too few slots for the events.
func overfull(p counters.Product, events []counters.Event) (b counters.Block, need int, over bool) {
	needs := demand(events)
	for _, b := range p.Blocks() {
		if needs[b.Name] > b.Slots {
			return b, needs[b.Name], true
		}
	}
	return counters.Block{}, 0, false
}

// pack deals units into the fewest groups that fit and, among those, loses the least to
// approximation. The search is exact unless it runs out of steps, when it settles for the best found.
func pack(p counters.Product, units []unit) ([]group, error) {
	s, err := newSearch(p, units)
	if err != nil {
		return nil, err
	}
	n := fewestPossible(p, units)
	for !s.run(n) {
		n++
	}
	groups := make([]group, n)
	for i, at := range s.best {
		g := &groups[at.group]
		g.units = append(g.units, units[i])
		for _, e := range units[i].options[at.option].events {
			if !slices.Contains(g.events, e) {
				g.events = append(g.events, e)
			}
		}
	}
	return slices.DeleteFunc(groups, func(g group) bool { return g.units == nil }), nil
}

// fewestPossible is a lower bound on the number of groups.
func fewestPossible(p counters.Product, units []unit) int {
	var certain []counters.Event
	for _, u := range units {
		if len(u.options) == 1 {
			certain = append(certain, u.options[0].events...)
		}
	}
	n := 1
	needs := demand(certain)
	for _, b := range p.Blocks() {
		n = max(n, (needs[b.Name]+b.Slots-1)/b.Slots)
	}
	return n
}

// searchSteps bounds the time spent on one number of groups to some milliseconds.
const searchSteps = 50_000

// search is a branch and bound over the group and option of each unit. Events and cells are numbered.
type search struct {
	// ways holds, for each unit, those of its options that fit in an empty group.
	ways [][]way
	// order lists the units, the hardest to place first.
	order []int
	// cellOf gives the cell of each event.
	cellOf []int
	// capacity gives the slots of each cell.
	capacity []int

	// For each group, holders counts the units that need each event, and used counts the slots taken in each
	// cell.
	holders, used [][]int
	current, best []placement
	leastLoss     int
	steps         int
}

type way struct {
	option, loss int
	events       []int
}

type placement struct{ group, option int }

func newSearch(p counters.Product, units []unit) (*search, error) {
	s := &search{ways: make([][]way, len(units)), current: make([]placement, len(units))}
	events, cells := map[counters.Event]int{}, map[cell]int{}
	number := func(e counters.Event) int {
		if _, ok := events[e]; !ok {
			c := cell{e.Counter.Block, e.Instance}
			if _, ok := cells[c]; !ok {
				block, _ := p.Block(c.block)
				cells[c] = len(s.capacity)
				s.capacity = append(s.capacity, block.Slots)
			}
			events[e] = len(s.cellOf)
			s.cellOf = append(s.cellOf, cells[c])
		}
		return events[e]
	}
	for i, u := range units {
		for j, o := range u.options {
			if _, _, over := overfull(p, o.events); !over {
				w := way{option: j, loss: o.loss}
				for _, e := range o.events {
					w.events = append(w.events, number(e))
				}
				s.ways[i] = append(s.ways[i], w)
			}
		}
		if s.ways[i] == nil {
			block, need := shortage(p, u)
			return nil, fmt.Errorf("%w for block %s: it has %d slots, and metric %s needs %d at once. "+
				"Split it into smaller metrics",
				aqlprofile.ErrSlots, block.Name, block.Slots, u.metric, need)
		}
		s.order = append(s.order, i)
	}
	s.sortUnits(units)
	return s, nil
}

// sortUnits puts units of many counters first, since single counters can fill whatever is left.
func (s *search) sortUnits(units []unit) {
	weight := make([]int, len(units))
	for i, u := range units {
		for _, slots := range demand(u.options[s.ways[i][0].option].events) {
			weight[i] += slots
		}
	}
	slices.SortStableFunc(s.order, func(a, b int) int { return cmp.Compare(weight[b], weight[a]) })
}

// run reports whether the units fit in n groups, and if so leaves their places in best.
func (s *search) run(n int) bool {
	s.holders, s.used = make([][]int, n), make([][]int, n)
	for g := range n {
		s.holders[g], s.used[g] = make([]int, len(s.cellOf)), make([]int, len(s.capacity))
	}
	// With a group for each unit the first descent succeeds, and it must have the steps for that.
	s.leastLoss = math.MaxInt
	s.steps = searchSteps + len(s.order)
	s.place(0, 0, 0)
	return s.best != nil
}

// place tries the units from order[next] on, given how many groups are open and the loss so far.
func (s *search) place(next, open, loss int) {
	if next == len(s.order) {
		s.best = slices.Clone(s.current)
		s.leastLoss = loss
		return
	}
	s.steps--
	u := s.order[next]
	for _, w := range s.ways[u] {
		first, end := 0, min(open+1, len(s.used)) // empty groups are all alike
		if g := s.holding(w, open); g >= 0 {
			first, end = g, g+1 // it costs nothing there
		}
		for g := first; g < end && loss+w.loss < s.leastLoss && s.steps >= 0; g++ {
			if s.change(g, w, +1) {
				s.current[u] = placement{g, w.option}
				s.place(next+1, max(open, g+1), loss+w.loss)
			}
			s.change(g, w, -1)
		}
	}
}

// holding returns an open group that has all of w's events already, or -1.
func (s *search) holding(w way, open int) int {
	return slices.IndexFunc(s.holders[:open], func(holders []int) bool {
		return !slices.ContainsFunc(w.events, func(e int) bool { return holders[e] == 0 })
	})
}

// change adds w to a group or takes it away, and reports whether its cells are within their slots.
func (s *search) change(g int, w way, delta int) bool {
	fits := true
	for _, e := range w.events {
		before := s.holders[g][e]
		s.holders[g][e] += delta
		if c := s.cellOf[e]; before == 0 || before+delta == 0 {
			s.used[g][c] += delta
			fits = fits && s.used[g][c] <= s.capacity[c]
		}
	}
	return fits
}
