package compare

import (
	"cmp"
	"math"
	"slices"
)

// pair is the same work on the two sides. Mostly it is one kernel, but several may have replaced one, or one several.
// Each list has the longest first.
type pair struct {
	old, now []*work
	// recut says that one kernel does the same work in several times as many calls, or as few, at another grid.
	recut bool
}

// matching says which kernels, or ranges, of the two sides do the same work.
type matching struct {
	before, after works
	// ratio is how many times as much work the run did as the baseline.
	ratio float64
	pairs []pair
	// vanished and added have no counterpart. They have the longest first.
	vanished, added []*work
}

// match pairs what has the same key on both sides. It then looks for the counterparts of the rest, by the surest
// clue first. oldSteps and nowSteps have the kinds of step that both sides have.
func match(before, after works, oldSteps, nowSteps []stepSide) *matching {
	m := &matching{before: before, after: after, ratio: workRatio(before, after)}
	for _, w := range after.sorted() {
		if old := before[w.key()]; old != nil {
			m.pairs = append(m.pairs, pair{old: []*work{old}, now: []*work{w}})
		} else {
			m.added = append(m.added, w)
		}
	}
	m.vanished = slices.DeleteFunc(before.sorted(), func(w *work) bool { return after[w.key()] != nil })
	kept := slices.Clone(m.pairs)
	m.take(m.byPlace(oldSteps, nowSteps))
	m.take(m.byGrid(kept))
	m.take(m.byCount())
	m.take(m.byShift(kept))
	return m
}

func (m *matching) take(pairs []pair) {
	taken := map[*work]bool{}
	for _, p := range pairs {
		for _, w := range slices.Concat(p.old, p.now) {
			taken[w] = true
		}
		slices.SortFunc(p.old, longestWorkFirst)
		slices.SortFunc(p.now, longestWorkFirst)
	}
	m.pairs = append(m.pairs, pairs...)
	m.vanished = slices.DeleteFunc(m.vanished, func(w *work) bool { return taken[w] })
	m.added = slices.DeleteFunc(m.added, func(w *work) bool { return taken[w] })
}

// byGrid pairs the grids that a kernel has lost with those that it has gained. kept has the pairs with one key.
func (m *matching) byGrid(kept []pair) []pair {
	const leastCalls = 5 // Fewer may be a multiple by chance.
	// Calls that merely move among a kernel's grids, as a context grows, change the counts of its other grids too.
	shifting := map[string]bool{}
	for _, p := range kept {
		if !m.asOften(p.old[0].count, p.now[0].count) {
			shifting[p.now[0].Name] = true
		}
	}
	pairs := byName(m.vanished, m.added)
	for i, p := range pairs {
		old, now := m.ratio*countOf(p.old), countOf(p.now)
		times := max(old, now) / min(old, now)
		pairs[i].recut = len(p.old)+len(p.now) == 2 && !shifting[p.now[0].Name] && min(old, now) >= leastCalls &&
			math.Round(times) >= 2 && nearly(times, math.Round(times))
	}
	return pairs
}

// byName pairs the grids of each name that both lists have.
func byName(old, now []*work) []pair {
	return group(old, now, func(name string) string { return name }, func(*work) bool { return true })
}

// group makes a pair of the wanted items of two lists whose names have the same label.
func group(old, now []*work, label func(name string) string, wanted func(*work) bool) (pairs []pair) {
	at := map[string]int{}
	for _, w := range now {
		if l := label(w.Name); wanted(w) {
			if _, listed := at[l]; !listed {
				at[l], pairs = len(pairs), append(pairs, pair{})
			}
			pairs[at[l]].now = append(pairs[at[l]].now, w)
		}
	}
	for _, w := range old {
		if i, listed := at[label(w.Name)]; listed && wanted(w) {
			pairs[i].old = append(pairs[i].old, w)
		}
	}
	return slices.DeleteFunc(pairs, func(p pair) bool { return p.old == nil })
}

// nearly reports whether two numbers of calls are the same, but for a recording that begins or ends within a step.
func nearly(a, b float64) bool {
	const tolerance = 0.05
	return math.Abs(a-b) <= tolerance*b
}

// asOften reports whether so many calls of the baseline stand for so many of the run.
func (m *matching) asOften(old, now float64) bool { return nearly(old*m.ratio, now) }

// mostCandidates bounds the searches that try every kernel against every other. They look at the longest ones.
const mostCandidates = 200

func longest(all []*work) []*work { return slices.Clone(all[:min(len(all), mostCandidates)]) }

// byCount pairs the vanished kernels with the new ones that are called as often. Where there are as many of
// each, those with the most alike names go together. Otherwise they are compared as a group.
func (m *matching) byCount() (pairs []pair) {
	vanished, added := longest(m.vanished), longest(m.added)
	for len(added) > 0 {
		count := added[0].count
		var p pair
		p.old, vanished = split(vanished, func(w *work) bool { return m.asOften(w.count, count) })
		p.now, added = split(added, func(w *work) bool { return m.asOften(w.count/m.ratio, count) })
		if len(p.old) == len(p.now) {
			pairs = append(pairs, oneToOne(p)...)
		} else if len(p.old) > 0 {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

func split(all []*work, wanted func(*work) bool) (in, out []*work) {
	for _, w := range all {
		if wanted(w) {
			in = append(in, w)
		} else {
			out = append(out, w)
		}
	}
	return in, out
}

// oneToOne gives each new kernel the vanished one that is most like it: of its class, and with the longest start
// of a name in common. Among equals, the longest goes with the longest.
func oneToOne(p pair) (pairs []pair) {
	for _, now := range p.now {
		likeness := func(old *work) (n int) {
			for n < min(len(old.Name), len(now.Name)) && old.Name[n] == now.Name[n] {
				n++
			}
			// Two tiles of one library are equally alike, whatever their first digits are.
			const enough = 8
			if n = min(n, enough); old.class == now.class {
				n += enough
			}
			return n
		}
		old := slices.MaxFunc(p.old, func(a, b *work) int { return cmp.Compare(likeness(a), likeness(b)) })
		p.old = slices.DeleteFunc(p.old, func(w *work) bool { return w == old })
		pairs = append(pairs, pair{old: []*work{old}, now: []*work{now}})
	}
	return pairs
}

// byShift finds the calls that went from one kernel to another, where either is still in use for other calls.
// It pairs a kernel that has lost some calls with the only one that has gained as many.
func (m *matching) byShift(kept []pair) (pairs []pair) {
	losers, gainers := longest(m.vanished), longest(m.added)
	survives := map[*work]bool{}
	for _, p := range kept[:min(len(kept), mostCandidates)] {
		old, now := p.old[0], p.now[0]
		switch moved := now.count - m.ratio*old.count; {
		case m.asOften(old.count, now.count) || math.Abs(moved) < 2:
		case moved > 0:
			gainers = append(gainers, now.part(moved))
			survives[gainers[len(gainers)-1]] = true
		default:
			losers = append(losers, old.part(-moved/m.ratio))
			survives[losers[len(losers)-1]] = true
		}
	}
	for _, now := range gainers {
		found, others := split(losers, func(old *work) bool {
			// Another mix of a kernel's own grids is no change.
			mixed := survives[old] && survives[now] && (old.Name == now.Name || old.class != now.class)
			return m.asOften(old.count, now.count) && !mixed
		})
		if len(found) == 1 {
			pairs, losers = append(pairs, pair{old: found, now: []*work{now}}), others
		}
	}
	return pairs
}

// part returns some of the calls, which are taken to be like the others.
func (w *work) part(count float64) *work {
	part := *w
	part.count, part.ns = count, w.ns*count/w.count
	part.Count, part.DurationNs = int64(math.Round(part.count)), int64(math.Round(part.ns))
	return &part
}

// otherInputs reports whether both sides spend a fair share of their time in several kernels or grids that the other
// has no clear counterpart for. Other code replaces kernels call for call, or in every step. Other inputs, such as
// prompts of other lengths, do not.
func (m *matching) otherInputs() bool {
	const fairShare, several = 0.05, 3
	old, now := slices.Clone(m.vanished), slices.Clone(m.added)
	for _, p := range m.pairs {
		if m.unclear(p) {
			old, now = append(old, p.old...), append(now, p.now...)
		}
	}
	return min(len(old), len(now)) >= several &&
		timeOf(old) >= fairShare*timeOf(m.before.sorted()) && timeOf(now) >= fairShare*timeOf(m.after.sorted())
}

// unclear reports whether a pair may be of different work. Its sides are not called as often, or each has several
// kernels or grids that only some steps use.
func (m *matching) unclear(p pair) bool {
	if p.recut || p.old[0].key() == p.now[0].key() {
		return false
	}
	severalOccasional := func(all []*work) bool {
		occasional := func(w *work) bool { return w.perStep < 1 && !nearly(w.perStep, 1) }
		return len(all) > 1 && slices.ContainsFunc(all, occasional)
	}
	return !m.asOften(countOf(p.old), countOf(p.now)) && !m.asOften(p.old[0].count, p.now[0].count) ||
		severalOccasional(p.old) && severalOccasional(p.now)
}
