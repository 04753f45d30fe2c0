package compare

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/job"
)

// key names a kernel at one grid, or a range.
type key struct{ name, grid string }

// work is the calls with one key, in all the runs of one side.
type work struct {
	Calls
	class string
	// times and entries have an item for each run. A run that lacks the calls has an empty sample and a nil entry.
	times   samples
	entries []*job.Entry
	// count and ns are the number and the time of the calls in the side's average run.
	count, ns float64
	// perStep is count over the number of steps of the main kind, or 0 if the kernel is no part of those.
	perStep float64
}

// works is all the kernels, or all the ranges, of one side.
type works map[key]*work

func (w *work) key() key { return key{w.Name, w.Grid} }

// gather collects the kernels or the ranges of a side, by grid or by name alone. It returns the cold calls
// that it left out too.
func (s *Side) gather(kind string, byGrid bool) (works, LeftOut) {
	all, cold := works{}, LeftOut{}
	for run := range s.Runs {
		entries := s.Runs[run].steady().Entries(kind)
		if lead := s.Runs[run].Lead; lead != nil {
			// A kernel that runs in the steps too is measured there. Its earlier calls are warm-up.
			steady := callCounts(entries)
			inSteps := func(e job.Entry) bool { return steady[e.Name] > 0 }
			entries = slices.Concat(entries, slices.DeleteFunc(slices.Clone(lead.Entries(kind)), inSteps))
		}
		for i := range entries {
			e, parts := &entries[i], map[key][]sample{}
			for account, histogram := range e.Histograms() {
				times, k := sampleOfCalls(&account.Durations, histogram), key{name: e.Name}
				if longest := account.Durations.MostNs; !s.KeepWarmUp && times.dropCold(float64(longest)) {
					cold.ColdCalls, cold.ColdNs = cold.ColdCalls+1, cold.ColdNs+longest
				}
				if byGrid {
					k.grid = account.GridText()
				}
				if times.count > 0 {
					parts[k] = append(parts[k], times)
				}
			}
			for k, times := range parts {
				if all[k] == nil {
					all[k] = &work{
						Calls: Calls{Kind: kind, Name: e.Name, ShortName: cmp.Or(e.ShortName, e.Name), Grid: k.grid},
						class: e.Class, times: make(samples, len(s.Runs)), entries: make([]*job.Entry, len(s.Runs)),
					}
				}
				all[k].times[run], all[k].entries[run] = pool(times...), e
			}
		}
	}
	steps, inSteps := s.mainSteps()
	for _, w := range all {
		w.count, w.ns = w.times.count(), mean(w.times.each(func(s *sample) float64 { return s.sum }))
		w.Count, w.DurationNs = max(int64(w.count+0.5), 1), int64(w.ns+0.5)
		if inSteps[w.Name] {
			w.perStep = w.count / steps
		}
	}
	return all, cold
}

// mainSteps returns how many steps of its main kind the side's average run has, and the names of their kernels.
func (s *Side) mainSteps() (count float64, names map[string]bool) {
	names = map[string]bool{}
	for _, r := range s.steady() {
		kinds := repeating(r)
		if len(kinds) == 0 {
			return 0, nil
		}
		for _, p := range kinds[0].Patterns {
			count += float64(p.Count) / float64(len(s.Runs))
		}
		for _, u := range kinds[0].Uses {
			names[u.Name] = true
		}
	}
	return count, names
}

// kernelsOf returns all the calls of one run's kernels, by name.
func kernelsOf(r *job.Run) works {
	all, _ := (&Side{Runs: []Run{{Whole: r}}, KeepWarmUp: true}).gather(job.KernelEvent, false)
	return all
}

// sorted returns the longest first, in an order that is always the same.
func (all works) sorted() []*work { return slices.SortedFunc(maps.Values(all), longestWorkFirst) }

func longestWorkFirst(a, b *work) int { return longestCallsFirst(a.Calls, b.Calls) }

func longestCallsFirst(a, b Calls) int {
	return cmp.Or(cmp.Compare(b.DurationNs, a.DurationNs),
		cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Grid, b.Grid))
}

func timeOf(all []*work) (ns float64) {
	for _, w := range all {
		ns += w.ns
	}
	return ns
}

func countOf(all []*work) (count float64) {
	for _, w := range all {
		count += w.count
	}
	return count
}

func perStepOf(all []*work) (count float64) {
	for _, w := range all {
		count += w.perStep
	}
	return count
}

// workRatio returns how many times as much work one side did as the other. Each name that they share has a ratio
// between its calls. The best is that of a kernel which a step calls equally often on both sides. Failing that, the
// ratio of all calls is taken if a fair share of the time bears it out, and otherwise the median by time. With next to
// nothing in common, it goes by the longest kernel of each side.
func workRatio(before, after works) float64 {
	const leastShared, fairShare = 0.02, 0.1
	old, now := before.sorted(), after.sorted()
	if len(old) == 0 || len(now) == 0 {
		return 1
	}
	type name struct{ ratio, ns float64 }
	var shared []name
	var sharedNs, agreeingNs, belowNs float64
	var agreeing name
	all := countOf(now) / countOf(old)
	for _, p := range byName(old, now) {
		n := name{countOf(p.now) / countOf(p.old), timeOf(p.old)}
		if perStep := perStepOf(p.old); perStep > 0 && nearly(perStepOf(p.now), perStep) {
			return n.ratio
		}
		shared, sharedNs = append(shared, n), sharedNs+n.ns
		if nearly(n.ratio, all) {
			if agreeingNs += n.ns; n.ns > agreeing.ns {
				agreeing = n
			}
		}
	}
	if sharedNs <= leastShared*timeOf(old) { // A few set-up kernels say nothing of how often the rest ran.
		return now[0].count / old[0].count
	} else if agreeingNs >= fairShare*sharedNs {
		return agreeing.ratio
	}
	slices.SortStableFunc(shared, func(a, b name) int { return cmp.Compare(a.ratio, b.ratio) })
	return shared[slices.IndexFunc(shared, func(n name) bool { belowNs += n.ns; return belowNs >= sharedNs/2 })].ratio
}
