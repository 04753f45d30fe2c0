package compare

import (
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/job"
)

// This file pairs the kernels that stand at the same place in a step. The place of a kernel that only one side has
// is known by the nearest kernels before and after it that both sides have. So it does not matter where each side's
// steps were taken to begin, or how many other kernels have come and gone.

// place is the names of the shared kernels around a stretch of others.
type place struct{ after, before string }

// stretch is the consecutive kernels at one place.
type stretch struct {
	place
	names []string
}

// stretchesOf returns the first stretch at each place of a typical step.
func stretchesOf(kind *job.StepKind, shared func(name string) bool) (all []stretch) {
	p := kind.Patterns[0]
	name := func(i int) string { return p.Uses[p.Order[i%len(p.Order)]].Name }
	start := slices.IndexFunc(p.Order, func(use int32) bool { return shared(p.Uses[use].Name) })
	if start < 0 {
		return nil
	}
	seen, open := map[place]bool{}, stretch{place: place{after: name(start)}}
	for i := start + 1; i <= start+len(p.Order); i++ {
		if !shared(name(i)) {
			open.names = append(open.names, name(i))
			continue
		}
		if open.before = name(i); open.names != nil && !seen[open.place] {
			all, seen[open.place] = append(all, open), true
		}
		open = stretch{place: place{after: name(i)}}
	}
	return all
}

// links joins names into groups. It leads from each name towards the one that stands for its group.
type links map[string]string

func (l links) root(name string) string {
	for l[name] != "" {
		name = l[name]
	}
	return name
}

func (l links) join(names ...string) {
	for _, name := range names[1:] {
		if a, b := l.root(names[0]), l.root(name); a != b {
			l[b] = a
		}
	}
}

// byPlace pairs the names that have vanished with the new ones in their places.
func (m *matching) byPlace(before, after []stepSide) []pair {
	old, now := map[string]bool{}, map[string]bool{}
	for k := range m.before {
		old[k.name] = true
	}
	for k := range m.after {
		now[k.name] = true
	}
	shared, groups := func(name string) bool { return old[name] == now[name] }, links{}
	for i := range before {
		at := map[place][]string{}
		for _, s := range stretchesOf(before[i].kinds[0], shared) {
			at[s.place] = s.names
		}
		for _, s := range stretchesOf(after[i].kinds[0], shared) {
			switch was := at[s.place]; len(was) {
			case 0:
			case len(s.names):
				for j, name := range s.names {
					groups.join(name, was[j])
				}
			default:
				groups.join(slices.Concat(s.names, was)...)
			}
		}
	}
	return group(m.vanished, m.added, groups.root, func(w *work) bool { return !shared(w.Name) })
}
