package ledger

import (
	"cmp"
	"slices"
	"sync"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// These say what the kernels of an Entry have in common. ByGrid goes by the name and the grid. ByRange needs
// events.Options.SplitByRange, and counts a kernel in every range that it was launched in.
const (
	ByName     = "name"
	ByGrid     = "grid"
	ByClass    = "class"
	ByOperator = "operator"
	ByRange    = "range"
)

// Groupings lists what Group can go by.
var Groupings = []string{ByName, ByGrid, ByClass, ByOperator, ByRange}

// NoOperator names the kernels that no operator is known to have launched.
const NoOperator = "(no operator)"

// NoRange names the kernels that were launched outside all ranges.
const NoRange = "(no range)"

// JoinsNames reports whether a grouping puts kernels of different names together.
func JoinsNames(by string) bool { return by == ByClass || by == ByOperator || by == ByRange }

// Group regroups the kernels of a Result by one of Groupings, longest first. They have no Diagnosis.
func Group(kernels []Entry, by string) []Entry { return groupKernels(accountsOf(kernels), by) }

// Index finds the entry that a dispatch is counted in.
type Index struct {
	by      string
	entries map[title]*Entry
	classes classCache
}

// NewIndex indexes the kernels of a report, which are grouped by one of Groupings. An empty by means ByName.
func NewIndex(kernels []Entry, by string) *Index {
	x := &Index{by: by, entries: map[title]*Entry{}}
	for i := range kernels {
		x.entries[title{kernels[i].Name, kernels[i].Grid}] = &kernels[i]
	}
	return x
}

// Find returns the entry for the Key of an events.KernelRow. It returns nil if there is none, or key is nil.
func (x *Index) Find(key *events.Key) *Entry {
	if key == nil {
		return nil
	}
	return x.entries[titleOf(key, x.by, &x.classes)]
}

// title is the Name and Grid of an Entry.
type title struct{ name, grid string }

func titleOf(key *events.Key, by string, classes *classCache) title {
	switch by {
	case ByGrid:
		return title{key.Name, key.GridText()}
	case ByClass:
		return title{name: classes.of(key.Name)}
	case ByOperator:
		return title{name: cmp.Or(key.Operator, NoOperator)}
	case ByRange:
		if key.Ranges == "" {
			return title{name: NoRange}
		}
		return title{name: key.Ranges.List()[0]}
	}
	return title{name: key.Name}
}

// classCache remembers the class of each name, which takes several regular expressions to find. The names
// of keys are bounded, so it is too. The zero value is empty, and it is safe for concurrent use.
type classCache struct{ classes sync.Map }

func (c *classCache) of(name string) string {
	class, known := c.classes.Load(name)
	if !known {
		class = symbol.ClassOf(name)
		c.classes.Store(name, class)
	}
	return class.(string)
}

func accountsOf(entries []Entry) (accounts []*Account) {
	for i := range entries {
		accounts = append(accounts, entries[i].accounts...)
	}
	return accounts
}

func groupKernels(accounts []*Account, by string) []Entry {
	if by == ByRange {
		accounts = inEachRange(accounts)
	}
	entries := sumUp(accounts, func(a *Account) title { return titleOf(&a.Key, by, &a.layout.classes) })
	names := make([]string, len(entries))
	ordered.Do(len(entries), ordered.Workers(0), func(i int) {
		entries[i].describeKernel()
		names[i] = entries[i].Name
	})
	if !JoinsNames(by) {
		names = symbol.ShortNames(names)
	}
	for i := range entries {
		entries[i].ShortName = names[i]
	}
	return entries
}

// inEachRange replaces each account that is in several ranges with a copy for each of them.
func inEachRange(accounts []*Account) (all []*Account) {
	for _, a := range accounts {
		if a.Ranges == "" {
			all = append(all, a)
		}
		for _, name := range a.Ranges.List() {
			inOne := *a
			inOne.Ranges = events.OneRange(name)
			all = append(all, &inOne)
		}
	}
	return all
}

// sumUp makes an entry of the accounts with each title, longest first.
func sumUp(accounts []*Account, titleOf func(*Account) title) []Entry {
	entries := []Entry{}
	for _, same := range partition(accounts, titleOf) {
		t, sum := titleOf(same[0]), totalsOf(same)
		d := &sum.Durations
		entries = append(entries, Entry{
			Name: t.name, Grid: t.grid, Calls: d.Count, DurationNs: d.SumNs - sum.OutsideNs, OutsideNs: sum.OutsideNs,
			P50Ns: d.Quantile(0.5), P99Ns: d.Quantile(0.99), StdNs: d.std(),
			BusyNs: sum.BusyNs, Kernels: sum.Kernels, Overlapped: sum.Overlapped, Short: sum.Short, accounts: same,
			OverlappedNs: sum.OverlappedNs - sum.OverlappedOutsideNs, Mixed: sum.Mixed,
		})
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(b.DurationNs, a.DurationNs), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Grid, b.Grid))
	})
	evaluate(entries)
	return entries
}

// totalsOf returns the sum of some accounts' totals, which the caller must not change.
func totalsOf(accounts []*Account) *Totals {
	if len(accounts) == 1 {
		return &accounts[0].Totals
	}
	sum := &Totals{}
	for _, a := range accounts {
		sum.add(&a.Totals)
	}
	return sum
}

// describeKernel sets the fields that a range does not have.
func (e *Entry) describeKernel() {
	class := func(a *Account) string { return a.layout.classes.of(a.Name) }
	var longest int64 = -1
	for _, same := range partition(e.accounts, class) {
		if ns := durationOf(same); ns > longest {
			longest, e.Class, e.Device = ns, class(same[0]), same[0].gpus()[0].Device
		}
	}
	for _, same := range partition(e.accounts, func(a *Account) events.Shape { return a.Shape }) {
		shape, d := &same[0].Shape, &totalsOf(same).Durations
		s := Shape{
			Grid: shape.GridText(), Calls: d.Count, DurationNs: durationOf(same), StdNs: d.std(),
			Resources: capture.Resources(shape.Resources),
		}
		s.Workgroups, s.WorkgroupSize = shape.Workgroups()
		e.Shapes = append(e.Shapes, s)
	}
	slices.SortFunc(e.Shapes, func(a, b Shape) int {
		return cmp.Or(cmp.Compare(b.DurationNs, a.DurationNs), cmp.Compare(a.Grid, b.Grid))
	})
	e.Fold, e.CollectiveSlowdown = joinFolds(e.accounts), collectiveSlowdown(e.accounts)
}

func durationOf(accounts []*Account) (ns int64) {
	for _, a := range accounts {
		ns += a.Durations.SumNs - a.OutsideNs
	}
	return ns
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
