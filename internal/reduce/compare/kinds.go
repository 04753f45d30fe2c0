package compare

import (
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// This file finds the same kind of step in several runs.

// repeating returns the kinds of step of a run, unless nothing in it repeats.
func repeating(r *job.Run) []*job.StepKind {
	return slices.DeleteFunc(slices.Clone(r.StepKinds), func(k *job.StepKind) bool { return k.Name == steps.WholeRun })
}

// pairSteps finds each kind of step of the first run in all the others. It lists the kinds that some run lacks.
func (c *Comparison) pairSteps() (before, after []stepSide, unpaired []*job.StepKind) {
	runs := slices.Concat(c.After.whole(), c.Before.whole())
	left := make([][]*job.StepKind, len(runs))
	for i, r := range runs {
		left[i] = repeating(r)
	}
	for _, kind := range left[0] {
		found := []*job.StepKind{kind}
		for i := 1; i < len(runs) && len(found) == i; i++ {
			if at := counterpart(kind, left[0], left[i]); at >= 0 {
				found, left[i] = append(found, left[i][at]), slices.Delete(left[i], at, at+1)
			}
		}
		if len(found) < len(runs) {
			unpaired = append(unpaired, kind)
			continue
		}
		after = append(after, stepSide{found[:len(c.After.Runs)], c.After.KeepWarmUp})
		before = append(before, stepSide{found[len(c.After.Runs):], c.Before.KeepWarmUp})
	}
	return before, after, unpaired
}

// counterpart returns the position of the candidate that does the work of a kind, or -1. siblings are the kinds of
// the same run, which may have a better claim.
func counterpart(kind *job.StepKind, siblings, candidates []*job.StepKind) int {
	best, most := -1, 0.0
	for i, candidate := range candidates {
		own := likeness(kind, candidate)
		if len(siblings) == 1 && len(candidates) == 1 && own >= 0 {
			return 0
		}
		better := func(sibling *job.StepKind) bool { return likeness(sibling, candidate) > own }
		if own > most && !slices.ContainsFunc(siblings, better) {
			best, most = i, own
		}
	}
	return best
}

// likeness is the share of their kernel time that two kinds spend in the same kernels, and a little more if they have
// the same name. It is negative if they are cut into steps of another length: if one has many times the kernels of the
// other, as a request has of one of its tokens, or if it has more and the two runs have as many in all.
func likeness(a, b *job.StepKind) (shared float64) {
	const sameName, otherLength, otherLevel = 0.25, 1.5, 8
	p, q := a.Patterns[0], b.Patterns[0]
	ratio := float64(max(p.Kernels, q.Kernels)) / float64(min(p.Kernels, q.Kernels))
	if ratio > otherLevel || ratio > otherLength && nearly(float64(p.Kernels*p.Count), float64(q.Kernels*q.Count)) {
		return -1
	}
	shares := func(k *job.StepKind) map[string]float64 {
		all, total := map[string]float64{}, 1.0
		for _, u := range k.Uses {
			total += float64(u.Ns)
		}
		for _, u := range k.Uses {
			all[u.Name] = float64(u.Ns) / total
		}
		return all
	}
	own, others := shares(a), shares(b)
	for _, u := range a.Uses {
		shared += min(own[u.Name], others[u.Name])
	}
	if a.Name == b.Name {
		shared += sameName
	}
	return shared
}
