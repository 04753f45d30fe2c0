package steps

import (
	"cmp"
	"slices"
)

// anchor is a kernel that may come once in each repeat.
type anchor struct {
	symbol int32
	// absence is 0 if every call counts. Otherwise only the first of a burst does: one that comes at least so many
	// kernels after the last. That finds steps in which no kernel runs just once.
	absence int
	// at has the positions of the calls that count, and period is the median distance between them.
	at     []int32
	period int
	// These count the distances that are within a tenth of the period, within half of it, and under a quarter of it.
	tight, loose, short int
	// covered is how many kernels lie in repeats of a plausible length.
	covered int
}

// newAnchor returns nil if fewer than two calls count.
func (s *sequence) newAnchor(symbol int32, absence int) *anchor {
	a := &anchor{symbol: symbol, absence: absence, at: s.positions[symbol]}
	if absence > 0 {
		all := a.at
		a.at = all[:1:1]
		for i := 1; i < len(all); i++ {
			if int(all[i]-all[i-1]) >= absence {
				a.at = append(a.at, all[i])
			}
		}
	}
	if len(a.at) < 2 {
		return nil
	}
	a.period = median(sampleDistances(a.at))
	if absence > 0 && len(a.at) > 2 && int(a.at[0]) < absence && 100*int(a.at[1]-a.at[0]) < 99*a.period {
		a.at = a.at[1:] // The sequence begins in the middle of a burst.
	}
	for i := 1; i < len(a.at); i++ {
		d := int(a.at[i] - a.at[i-1])
		a.tight += count(10*max(d-a.period, a.period-d) <= a.period)
		a.loose += count(3*d >= 2*a.period && 2*d <= 3*a.period)
		a.short += count(4*d < a.period)
		if d <= 3*a.period {
			a.covered += d
		}
	}
	a.covered += min(a.period, s.around(a))
	return a
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// around returns how many kernels lie before an anchor's first call and after its last.
func (s *sequence) around(a *anchor) int { return len(s.symbols) - int(a.at[len(a.at)-1]-a.at[0]) }

// sampleDistances returns those between consecutive positions: all of them, or a few runs of them if there are many.
func sampleDistances(at []int32) (distances []int) {
	const runs, length = 8, 16
	for from := 1; from < len(at); from += max(length, len(at)/runs) {
		for i := from; i < min(from+length, len(at)); i++ {
			distances = append(distances, int(at[i]-at[i-1]))
		}
	}
	return distances
}

// burstAbsence returns the absence that tells a symbol's bursts apart, or 0 if it does not come in bursts.
func burstAbsence(at []int32) int {
	// The distances are weighed by their length, in classes that each reach twice as far as the last.
	var total [32]int
	var least [32]int32
	for i := 1; i < len(at); i++ {
		d, class := at[i]-at[i-1], 0
		for rest := d; rest > 1; rest >>= 1 {
			class++
		}
		total[class], least[class] = total[class]+int(d), min(cmp.Or(least[class], d), d)
	}
	// The longest distances are absences if they take a fair part of the whole.
	for class, sum := len(total)-1, 0; class > 0; class-- {
		if sum += total[class]; 4*sum > int(at[len(at)-1]-at[0]) {
			absence := least[class] * 3 / 4
			if slices.ContainsFunc(least[:class], func(d int32) bool { return d > 0 && d < absence }) {
				return int(absence)
			}
			break
		}
	}
	return 0
}

// regular reports whether the calls come too evenly for chance. The more there are, the more may stray: steps of
// another kind come between them, and loops within a step vary in length.
func (a *anchor) regular() bool {
	n := len(a.at) - 1
	return a.tight >= 2 && 5*a.tight >= 3*n || n >= 5 && 5*a.loose >= 4*n || n >= 16 && 5*a.tight >= 2*n
}

// score is greater for a more dependable anchor. A burst is less so, because other code runs the same kernel.
func (a *anchor) score() int { return (a.tight - a.short) * (3 - count(a.absence > 0)) }

// repeatsTwice reports whether an anchor with too few calls to be regular marks a repeat all the same. The kernels on
// both sides of its last distance must then make up the same repeat again.
func (s *sequence) repeatsTwice(a *anchor) bool {
	from, to := int(a.at[len(a.at)-2]), int(a.at[len(a.at)-1])
	model := s.symbols[from:to]
	before, _ := s.match(model, from-1, -1, -1, len(model)/20)
	after, _ := s.match(model, to, len(s.symbols), 1, len(model)/20)
	_, matched := s.match(slices.Concat(s.symbols[from-before:from], s.symbols[to:to+after]), from, to, 1, to-from)
	return len(model) > 2 && len(model) == a.period && 20*matched >= 19*len(model)
}

// recurs reports whether the order of an anchor's typical repeat comes again beside it, as it would not by chance.
// It compares runs of a few kernels, of which only some need to match, since streams interleave.
func (s *sequence) recurs(a *anchor) bool {
	const run, mostCompared = 4, 512
	runAt := func(i int) (families [run]int32) {
		for j, symbol := range s.symbols[i : i+run] {
			families[j] = s.families[symbol]
		}
		return families
	}
	from, last := a.model(), len(s.symbols)-run
	found := map[[run]int32]bool{}
	stride := a.period/mostCompared + 1
	for i := from; i < from+a.period && i <= last; i += stride {
		found[runAt(i)] = false
	}
	matched := 0
	for i := max(from-2*a.period, 0); i < from+3*a.period && i <= last; i++ {
		if i >= from && i < from+a.period {
			continue
		}
		if again, wanted := found[runAt(i)]; wanted && !again {
			found[runAt(i)], matched = true, matched+1
		}
	}
	return 3*matched > len(found)
}

// level is the anchors of one repeat, the most dependable first.
type level []*anchor

// levels returns the repeats that cover most of the sequence, the outermost first.
func (s *sequence) levels() (all []level) {
	const maxDoubtful = 32
	var anchors []*anchor
	most := 0
	for symbol, at := range s.positions {
		for _, absence := range slices.Compact([]int{0, burstAbsence(at)}) {
			a := s.newAnchor(int32(symbol), absence)
			if a != nil && a.regular() {
				anchors, most = append(anchors, a), max(most, a.covered)
			} else if a != nil && len(a.at) <= 3 && 10*s.around(a) >= 9*a.period {
				anchors = append(anchors, a)
			}
		}
	}
	slices.SortStableFunc(anchors, func(a, b *anchor) int { return b.period - a.period })
	doubtful := 0
	anchors = slices.DeleteFunc(anchors, func(a *anchor) bool {
		if 10*a.covered < 7*most {
			return true
		}
		doubtful += count(!a.regular())
		return !a.regular() && (doubtful > maxDoubtful || !s.repeatsTwice(a))
	})
	for len(anchors) > 0 {
		n := 1
		for n < len(anchors) && 4*anchors[n].period >= 3*anchors[0].period {
			n++
		}
		peers := anchors[:n]
		slices.SortStableFunc(peers, func(a, b *anchor) int {
			return cmp.Or(b.score()-a.score(), a.short-b.short, len(b.at)-len(a.at), a.absence-b.absence)
		})
		best := peers[0]
		if s.recurs(best) {
			all = append(all, slices.DeleteFunc(slices.Clone(peers), func(a *anchor) bool {
				return len(a.at) != len(best.at) || a.short > best.short || 10*a.loose < 9*best.loose
			}))
		}
		anchors = anchors[n:]
	}
	return all
}

// stepLevel returns the level of the steps, or nil if nothing repeats.
func (s *sequence) stepLevel() level {
	const maxLevels = 8
	all := s.levels()
	if all == nil {
		return nil
	}
	outer := all[0]
	for _, inner := range all[1:min(len(all), maxLevels)] {
		if s.isSeries(outer, inner[0], len(inner)) || s.isSeries(outer, inner[len(inner)-1], len(inner)) {
			outer = inner
		}
	}
	if s.isLayer(outer[0]) {
		return nil
	}
	return outer
}

// model returns where a typical repeat begins: the one nearest the middle that has just the period's length.
func (a *anchor) model() int {
	n := len(a.at) - 1
	for i := range n {
		if j := (n/2 + i) % n; int(a.at[j+1]-a.at[j]) == a.period {
			return int(a.at[j])
		}
	}
	return int(a.at[0])
}

// modelOf returns the symbols of an anchor's typical repeat.
func (s *sequence) modelOf(a *anchor) []int32 {
	return s.symbols[a.model():min(a.model()+a.period, len(s.symbols))]
}

// isSeries reports whether the outer repeat is only a series of steps, which inner marks: a request with its tokens,
// say, or sizes that take turns. It is not if the inner repeat is a layer, a micro-batch or a solver's iteration.
// peers is how many anchors the inner repeat has.
func (s *sequence) isSeries(outer level, inner *anchor, peers int) bool {
	// A unit is one inner repeat. These are the units of a typical outer repeat.
	from := outer[0].model()
	first, _ := slices.BinarySearch(inner.at, int32(from+1))
	var units [][]int32
	for i := max(first, 1); i < len(inner.at) && int(inner.at[i-1]) < from+outer[0].period; i++ {
		units = append(units, s.symbols[inner.at[i-1]:inner.at[i]])
	}
	if len(units) < 2 {
		return false
	}
	if !slices.ContainsFunc(units, func(unit []int32) bool { return !s.sameWork(unit, units[0]) }) {
		return true
	}
	pass := s.modelOf(inner)
	if !s.isPass(pass) {
		return false
	}
	var marks []int32
	for _, a := range outer {
		marks = append(marks, a.symbol)
	}
	for _, ends := range []func(*name) bool{(*name).optimizes, (*name).samples} {
		if s.any(marks, ends) {
			return false
		}
		if !slices.ContainsFunc(units, func(unit []int32) bool { return !s.any(unit, ends) }) {
			return true
		}
	}
	// An odd kernel that happens to come a few times, evenly, makes no steps of many passes. The kernels that mark
	// true steps are found at one end of the run as well.
	atEnd := func(a *anchor) bool { return a.symbol == s.symbols[0] || a.symbol == s.symbols[len(s.symbols)-1] }
	odd := len(outer) <= 3 && len(units) > 5 || len(outer) == 1 && peers > 8
	if odd && len(outer[0].at) <= 5 && !slices.ContainsFunc(outer, atEnd) {
		return true
	}
	return unitsVary(outer[0], inner) || s.replaces(units, marks)
}

// isPass reports whether some kernels may be a whole pass of a model, whose layers run most of them several times.
func (s *sequence) isPass(symbols []int32) bool { return 2*len(symbols) >= 5*s.distinct(symbols) }

// sameWork reports whether two units differ only in which variants of their kernels they run.
func (s *sequence) sameWork(a, b []int32) bool {
	return slices.EqualFunc(a, b, func(x, y int32) bool { return s.names[x].family == s.names[y].family })
}

// unitsVary reports whether many outer repeats differ in their number of inner ones.
func unitsVary(outer, inner *anchor) bool {
	var counts []int
	for i := 1; i < len(outer.at); i++ {
		from, _ := slices.BinarySearch(inner.at, outer.at[i-1])
		to, _ := slices.BinarySearch(inner.at, outer.at[i])
		counts = append(counts, to-from)
	}
	usual, others := median(slices.Clone(counts)), 0
	for _, n := range counts[1:] { // The first may be cold.
		others += count(n != usual)
	}
	return 3*others >= len(counts)
}

// replaces reports whether the units that hold the outer repeat's marks lack kernels that all the other units have,
// as a prefill lacks those of decoding. A model's head or an optimizer only adds kernels to its unit.
func (s *sequence) replaces(units [][]int32, marks []int32) bool {
	var marked, plain [][]int32
	s.tally(marks, 1)
	for _, unit := range units {
		if slices.ContainsFunc(unit, func(symbol int32) bool { return s.counts[symbol] > 0 }) {
			marked = append(marked, unit)
		} else {
			plain = append(plain, unit)
		}
	}
	s.untally(marks)
	if plain == nil || marked == nil {
		return false
	}
	// keepShared returns those of some symbols that a unit has too.
	keepShared := func(symbols, unit []int32) []int32 {
		s.tally(unit, 1)
		defer s.untally(unit)
		return slices.DeleteFunc(slices.Clone(symbols), func(symbol int32) bool { return s.counts[symbol] == 0 })
	}
	common := plain[0]
	for _, unit := range plain[1:] {
		common = keepShared(common, unit)
	}
	return !slices.ContainsFunc(marked, func(unit []int32) bool {
		return 25*(len(common)-len(keepShared(common, unit))) < len(plain[0])
	})
}

// isLayer reports whether the outermost repeat is only the layers of a single pass of a model. Other kernels then lie
// on both sides of it, or it is uneven. And either all of it is one graph, or it has just what a network's layer has.
func (s *sequence) isLayer(a *anchor) bool {
	const maxLayers = 128
	first, last := int(a.at[0]), int(a.at[len(a.at)-1])
	model := s.modelOf(a)
	before, _ := s.match(model, first-1, -1, -1, 0)
	after, _ := s.match(model, last, len(s.symbols), 1, 0)
	if (before == first || last+after == len(s.symbols)) && 5*a.tight >= 4*(len(a.at)-1) {
		return false
	}
	if launchNs := s.kernels[first].launchNs; launchNs != 0 && launchNs == s.kernels[last].launchNs {
		return true
	}
	return len(a.at) <= maxLayers && !s.isPass(model) && s.any(model, (*name).multiplies) &&
		s.any(model, (*name).normalizes) && !s.any(model, (*name).optimizes) && !s.any(model, (*name).samples)
}
