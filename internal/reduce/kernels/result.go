package kernels

import (
	"cmp"
	"fmt"
	"slices"
)

// Result returns what has been credited.
func (a *Attributor) Result() *Result {
	labels := make([][]int32, len(a.accounts))
	for id := range labels {
		labels[id] = []int32{int32(id)}
	}
	for i, set := range a.labels.sets {
		for r := range set.len() {
			labels[set.at(r)] = append(labels[set.at(r)], int32(len(a.accounts)+i))
		}
	}
	r := &Result{
		Kernels: a.entries(&a.kernelNames, labels), Ranges: a.entries(&a.rangeNames, labels), Marks: []Mark{},
		Lanes: append(a.gpuLanes.finish(a.accounts), a.hostLanes.finish(a.accounts)...), Notes: slices.Clone(a.notes),
	}
	for i := range r.Kernels {
		r.Kernels[i].Kernels = r.Kernels[i].Calls
	}
	for _, id := range a.markNames.ids {
		if c := &a.accounts[id]; c.calls > 0 {
			r.Marks = append(r.Marks, Mark{c.name, c.calls})
		}
	}
	a.explain(r)
	r.finish()
	return r
}

func (a *Attributor) entries(list *names, labels [][]int32) []Entry {
	entries := []Entry{}
	for _, id := range list.ids {
		c := &a.accounts[id]
		if c.calls == 0 || c.hidden {
			continue
		}
		e := Entry{
			Name: c.name, Calls: c.calls, DurationNs: c.durationNs, BusyNs: c.busyNs,
			Kernels: c.kernels, Overlapped: c.overlapped, Short: c.short,
		}
		for _, l := range a.ledgers {
			e.tallies = append(e.tallies, l.tally(labels[id]))
		}
		entries = append(entries, e)
	}
	return entries
}

func (a *Attributor) explain(r *Result) {
	anyKernel := len(a.kernelNames.ids) > 0
	if anyKernel && len(r.Kernels) == 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("No kernel's demangled name matches --kernel '%s'.", a.options.Filter))
	}
	switch {
	case len(r.Ranges) == 0:
	case !anyKernel:
		r.Notes = append(r.Notes, "Ranges have no metrics, because they are credited with the kernels launched "+
			"inside them and there are no kernels. Add --kernel-trace.")
	case a.options.Imported.Kernels:
		r.Notes = append(r.Notes, "The metrics of ranges are approximate: a kernel trace has no launch times, "+
			"so they were estimated from correlation ids, threads and start times.")
	}
}

// finish works out the metrics and puts the lists in order.
func (r *Result) finish() {
	for _, entries := range [][]Entry{r.Kernels, r.Ranges} {
		evaluate(entries)
		slices.SortFunc(entries, func(a, b Entry) int {
			return cmp.Or(cmp.Compare(b.DurationNs, a.DurationNs), cmp.Compare(a.Name, b.Name))
		})
	}
	slices.SortFunc(r.Marks, func(a, b Mark) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name))
	})
}

// Merge joins the results of several captures by name. Lanes belong to one capture, and are left out.
func Merge(results ...*Result) *Result {
	merged := &Result{Kernels: []Entry{}, Ranges: []Entry{}, Marks: []Mark{}}
	kernels, ranges, marks := map[string]int{}, map[string]int{}, map[string]int64{}
	for _, r := range results {
		merged.Kernels = mergeEntries(merged.Kernels, kernels, r.Kernels)
		merged.Ranges = mergeEntries(merged.Ranges, ranges, r.Ranges)
		for _, m := range r.Marks {
			marks[m.Name] += m.Calls
		}
		for _, note := range r.Notes {
			if !slices.Contains(merged.Notes, note) {
				merged.Notes = append(merged.Notes, note)
			}
		}
	}
	for name, calls := range marks {
		merged.Marks = append(merged.Marks, Mark{name, calls})
	}
	merged.finish()
	return merged
}

func mergeEntries(merged []Entry, positions map[string]int, more []Entry) []Entry {
	for _, e := range more {
		if _, known := positions[e.Name]; !known {
			positions[e.Name] = len(merged)
			merged = append(merged, Entry{Name: e.Name})
		}
		m := &merged[positions[e.Name]]
		m.Calls += e.Calls
		m.DurationNs += e.DurationNs
		m.BusyNs += e.BusyNs
		m.Kernels += e.Kernels
		m.Overlapped += e.Overlapped
		m.Short += e.Short
		m.tallies = append(m.tallies, e.tallies...)
	}
	return merged
}
