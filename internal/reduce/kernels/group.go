package kernels

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// What the kernels of an Entry have in common.
const (
	ByName     = "name"
	ByGrid     = "grid" // and name
	ByClass    = "class"
	ByOperator = "operator"
)

// Groupings lists what Group can go by.
var Groupings = []string{ByName, ByGrid, ByClass, ByOperator}

// NoOperator names the kernels that no operator is known to have launched.
const NoOperator = "(no operator)"

// part is a variant or a range of one capture. Entries are sums of parts, which never change.
type part struct {
	name    string
	*counts // of a range, or the variant's
	*detail // nil for a range
	tallies []tally
	fold    *folding
}

// detail is what only a kernel's part has.
type detail struct {
	shape
	kind, operator string // kind is its class
	device         *capture.Device
}

// Group regroups the kernels of a Result by one of Groupings, longest first. They have no Diagnosis.
func Group(kernels []Entry, by string) []Entry { return groupKernels(partsOf(kernels), by) }

func partsOf(entries []Entry) (parts []*part) {
	for i := range entries {
		parts = append(parts, entries[i].parts...)
	}
	return parts
}

func groupKernels(parts []*part, by string) []Entry {
	entries := sumUp(parts, func(p *part) (name, grid string) {
		switch by {
		case ByGrid:
			return p.name, p.text()
		case ByClass:
			return p.kind, ""
		case ByOperator:
			return cmp.Or(p.operator, NoOperator), ""
		}
		return p.name, ""
	})
	names := make([]string, len(entries))
	for i := range entries {
		entries[i].describeKernel()
		names[i] = entries[i].Name
	}
	if by != ByClass && by != ByOperator {
		names = ShortNames(names)
	}
	for i := range entries {
		entries[i].ShortName = names[i]
	}
	return entries
}

func groupRanges(parts []*part) []Entry {
	return sumUp(parts, func(p *part) (name, grid string) { return p.name, "" })
}

// sumUp makes an entry of the parts with each key, longest first.
func sumUp(parts []*part, key func(*part) (name, grid string)) []Entry {
	entries := []Entry{}
	for _, same := range partition(parts, func(p *part) [2]string {
		name, grid := key(p)
		return [2]string{name, grid}
	}) {
		e, sum := Entry{parts: same}, addCounts(same)
		e.Name, e.Grid = key(same[0])
		e.Calls, e.DurationNs, e.BusyNs = sum.calls, sum.durationNs, sum.busyNs
		e.Kernels, e.Overlapped, e.Short = sum.kernels, sum.overlapped, sum.short
		e.P50Ns, e.P99Ns, e.StdNs = sum.durations.quantile(0.5), sum.durations.quantile(0.99), sum.durations.std()
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(b.DurationNs, a.DurationNs), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Grid, b.Grid))
	})
	evaluate(entries)
	return entries
}

func addCounts(parts []*part) *counts {
	if len(parts) == 1 {
		return parts[0].counts
	}
	sum := &counts{}
	for _, p := range parts {
		sum.calls += p.calls
		sum.durationNs += p.durationNs
		sum.busyNs += p.busyNs
		sum.kernels += p.kernels
		sum.overlapped += p.overlapped
		sum.short += p.short
		sum.durations.merge(&p.durations)
	}
	return sum
}

func (e *Entry) describeKernel() {
	var longest int64 = -1
	for _, same := range partition(e.parts, func(p *part) string { return p.kind }) {
		if ns := addCounts(same).durationNs; ns > longest {
			longest, e.Class, e.Device = ns, same[0].kind, same[0].device
		}
	}
	for _, same := range partition(e.parts, func(p *part) shape { return p.shape }) {
		first, sum := same[0], addCounts(same)
		s := Shape{
			Grid: first.text(), Calls: sum.calls, DurationNs: sum.durationNs, StdNs: sum.durations.std(),
			Resources: first.resources,
		}
		s.Workgroups, s.WorkgroupSize = first.workgroups()
		e.Shapes = append(e.Shapes, s)
	}
	slices.SortFunc(e.Shapes, func(a, b Shape) int {
		return cmp.Or(cmp.Compare(b.DurationNs, a.DurationNs), cmp.Compare(a.Grid, b.Grid))
	})
	e.Fold = joinFolds(e.parts)
}

// partition returns the items with each key, in the order in which the keys first come.
func partition[T any, K comparable](items []T, key func(T) K) (all [][]T) {
	positions := map[K]int{}
	for _, item := range items {
		k := key(item)
		at, known := positions[k]
		if !known {
			at, all = len(all), append(all, nil)
			positions[k] = at
		}
		all[at] = append(all[at], item)
	}
	return all
}
