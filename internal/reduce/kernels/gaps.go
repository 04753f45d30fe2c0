package kernels

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
)

// maxPairs is how many pairs of kernels have gaps of their own. The rest are joined as otherName.
const maxPairs = 20_000

// gaps finds the times in which a GPU ran no kernel.
type gaps struct {
	pairs  map[[2]int32]*Gap // by the accounts of After and Before
	copies spill.Sorter[transfer]
	sorted *spill.Merger[transfer]
	next   *spill.Item[transfer]
}

// transfer is a memory copy, keyed by its beginning.
type transfer struct {
	end int64
	gpu int32
}

// idleness is what a GPU has done since its kernels so far ended.
type idleness struct {
	after           *variant // the kernel that ends last
	copyNs, copyEnd int64    // the time in which any copy runs after that, and when the last ends
}

func (all *gaps) start() {
	all.sorted = all.copies.Sorted()
	all.next = all.sorted.Next()
}

// addGap takes a kernel that overlapFinder has not seen yet.
func (a *Attributor) addGap(g *gpu, v *variant, begin int64, r *run) {
	for c := a.gaps.next; c != nil && c.Key < begin; c = a.gaps.next {
		on := &a.gpus[c.Value.gpu]
		on.idle.copyNs += max(0, c.Value.end-max(c.Key, on.idle.copyEnd, on.overlaps.maxEnd))
		on.idle.copyEnd = max(on.idle.copyEnd, c.Value.end)
		a.gaps.next = a.gaps.sorted.Next()
	}
	idle, since := &g.idle, g.overlaps.maxEnd
	if ns := begin - since; ns > 0 && (!v.hidden || !idle.after.hidden) {
		cause := Queued
		switch {
		case 2*(idle.copyNs-max(0, idle.copyEnd-begin)) > ns:
			cause = Copying
		case r.hostNs == 0:
			cause = UnknownCause
		case r.hostNs > since:
			cause = LateLaunch
		}
		gap := a.gapBetween(idle.after.account, v.account)
		gap.Count++
		gap.DurationNs += ns
		gap.durations.add(ns)
		gap.causeNs[slices.Index(causes[:], cause)] += ns
		if cause == LateLaunch {
			gap.Late++
		}
	}
	if r.end > since {
		idle.after, idle.copyNs = v, max(0, idle.copyEnd-r.end)
	}
}

func (a *Attributor) gapBetween(after, before int32) *Gap {
	pairs := a.gaps.pairs
	key := [2]int32{a.accounts[after].into, a.accounts[before].into}
	if gap := pairs[key]; gap != nil {
		return gap
	}
	gap := Gap{After: a.accounts[key[0]].name, Before: a.accounts[key[1]].name}
	if len(pairs) >= maxPairs {
		key, gap = [2]int32{-1, -1}, Gap{After: otherName, Before: otherName}
	}
	if pairs[key] == nil {
		pairs[key] = new(gap)
	}
	return pairs[key]
}

func (a *Attributor) joinedGaps() []Gap {
	var all []Gap
	for _, gap := range a.gaps.pairs {
		all = append(all, *gap)
	}
	return joinGaps(all)
}

// joinGaps adds up the gaps between the same names, and puts the longest first.
func joinGaps(all []Gap) []Gap {
	joined := []Gap{}
	for _, same := range partition(all, func(g Gap) [2]string { return [2]string{g.After, g.Before} }) {
		sum := Gap{After: same[0].After, Before: same[0].Before}
		for i := range same {
			g := &same[i]
			sum.Count += g.Count
			sum.DurationNs += g.DurationNs
			sum.Late += g.Late
			sum.durations.merge(&g.durations)
			for cause, ns := range g.causeNs {
				sum.causeNs[cause] += ns
			}
		}
		sum.P50Ns = sum.durations.quantile(0.5)
		sum.Cause = causes[slices.Index(sum.causeNs[:], slices.Max(sum.causeNs[:]))]
		joined = append(joined, sum)
	}
	slices.SortFunc(joined, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(b.DurationNs, a.DurationNs),
			cmp.Compare(a.After, b.After), cmp.Compare(a.Before, b.Before))
	})
	return joined
}
