package steps

import (
	"slices"
	"sort"
)

// rule says where steps begin: so many kernels after each call of an anchor, or before it if offset is negative.
type rule struct {
	name                    *name
	absence, offset, period int
}

// follow returns the anchor of a rule if it still cuts nearly all of a sequence into steps, and otherwise nil.
func (s *sequence) follow(r *rule) *anchor {
	symbol := slices.Index(s.names, r.name)
	if symbol < 0 {
		return nil
	}
	a := s.newAnchor(int32(symbol), r.absence)
	if a == nil && len(s.symbols) <= 2*r.period {
		return &anchor{symbol: int32(symbol), at: s.positions[symbol][:1], period: min(r.period, len(s.symbols))}
	}
	if a == nil || 10*a.covered < 9*(len(s.symbols)-r.period) || 2*a.period < r.period || a.period > 2*r.period {
		return nil
	}
	return a
}

// newRule cuts by the anchor that is nearest to where a step begins, since the kernels between the two may vary.
// spans are those of the ranges, and first is the position in their lane at which the sequence begins.
func (s *sequence) newRule(l level, spans []span, first int) (*rule, *anchor) {
	earliest := slices.MinFunc(l, func(a, b *anchor) int { return int(a.at[0] - b.at[0]) })
	period := earliest.period
	// All anchors are measured against one beginning, which lies in the typical repeat.
	begin := earliest.model() + s.phase(earliest, spans, first)
	best, offset, nearest := earliest, 0, 2*len(s.symbols)
	for _, a := range l {
		i, _ := slices.BinarySearch(a.at, int32(begin))
		if i < len(a.at) && int(a.at[i])-begin < nearest {
			best, offset, nearest = a, begin-int(a.at[i]), int(a.at[i])-begin
		}
		if i > 0 && begin-int(a.at[i-1])-1 < nearest {
			best, offset, nearest = a, begin-int(a.at[i-1]), begin-int(a.at[i-1])-1
		}
	}
	return &rule{s.names[best.symbol], best.absence, offset, period}, best
}

// phase returns how many kernels after an anchor's call the next step begins, from 1 to the period.
func (s *sequence) phase(a *anchor, spans []span, first int) int {
	from, period := a.model(), a.period
	// A range that is about as long as the repeat begins with it.
	var longest span
	i := sort.Search(len(spans), func(i int) bool { return spans[i].from > first+from })
	for ; i < len(spans) && spans[i].from <= first+from+period; i++ {
		if n := spans[i].to - spans[i].from; n <= period && n > longest.to-longest.from {
			longest = spans[i]
		}
	}
	if 10*(longest.to-longest.from) >= 9*period {
		return longest.from - first - from
	}
	// A run that holds only whole steps shows where they begin, and where they end.
	model, last := s.modelOf(a), int(a.at[len(a.at)-1])
	before, _ := s.match(model[1:], int(a.at[0])-1, -1, -1, 0)
	after, _ := s.match(model, last, len(s.symbols), 1, 0)
	byStart, byEnd := period-before, after
	if len(s.symbols)-last <= period {
		byEnd = len(s.symbols) - last
	}
	idle, near := s.usualIdle(a), period/50+count(period > 8)
	idlest := func(from, to int) int { return from + slices.Index(idle[from:to+1], slices.Max(idle[from:to+1])) }
	if low, high := min(byStart, byEnd), max(byStart, byEnd); high-low <= near {
		return idlest(low, high)
	}
	// One end is in the middle of a step. A step begins where the GPU waits for the host, if it ever does.
	best, most := byStart, idlest(1, period)
	if idle[byEnd] > 2*idle[byStart] {
		best = byEnd
	}
	if 8*idle[best] >= idle[most] {
		return best
	}
	return most
}

// usualIdle returns how long the GPU usually waits before each kernel of a repeat, from 1 to the period.
func (s *sequence) usualIdle(a *anchor) []int64 {
	const mostRepeats = 9
	var begins []int
	for i := len(a.at) - 1; i > 0 && len(begins) < mostRepeats; i-- {
		if int(a.at[i]-a.at[i-1]) == a.period {
			begins = append(begins, int(a.at[i-1]))
		}
	}
	idle, times := make([]int64, a.period+1), make([]int64, len(begins))
	for p := 1; p <= a.period && begins != nil; p++ {
		for i, begin := range begins {
			times[i] = s.idleBefore(begin + p)
		}
		idle[p] = median(times)
	}
	return idle
}
