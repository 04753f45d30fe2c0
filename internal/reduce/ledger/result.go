package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Result evaluates the ledger, with its kernels grouped ByName. The Result refers to the ledger's accounts,
// so it must not be regrouped or merged after more has been added to the ledger.
func (l *Ledger) Result() *Result {
	accounts, notes := l.contents()
	active := func(kind events.Kind) []*Account {
		return keep(accounts, func(a *Account) bool { return a.Kind == kind && a.active() })
	}
	r := kernelResult(active(events.Kernel))
	r.Ledger = l
	r.Ranges = sumUp(active(events.Range), func(a *Account) title { return title{name: a.Name} })
	for _, same := range partition(active(events.Mark), func(a *Account) string { return a.Name }) {
		r.Marks = append(r.Marks, Mark{same[0].Name, totalsOf(same).Durations.Count})
	}
	slices.SortFunc(r.Marks, func(a, b Mark) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name))
	})
	if l.Selection.Gaps {
		r.Gaps = l.gaps.result()
	}
	r.Notes = append(notes, l.explain(r, accounts)...)
	return r
}

// kernelResult returns a Result that has only some kernels.
func kernelResult(kernels []*Account) *Result {
	shown := keep(kernels, func(a *Account) bool { return a.Hidden == 0 })
	return &Result{
		Kernels: groupKernels(shown, ByName), Ranges: []Entry{}, Marks: []Mark{}, KernelNs: durationOf(kernels),
	}
}

// explain returns what the user should know of a result.
func (l *Ledger) explain(r *Result, accounts []*Account) (notes []string) {
	note := func(when bool, format string, args ...any) {
		if when {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	s := &l.Selection
	keys := keep(accounts, func(a *Account) bool { return a.Kind == events.Kernel && a.Hidden&events.ByRange == 0 })
	passesFilter := func(a *Account) bool { return a.Hidden&events.ByFilter == 0 }
	note(l.Unrecorded > 0, "Left out: %s dispatches on GPUs that this capture does not hold.", text.Count(l.Unrecorded))
	switch {
	case s.Range != nil && !s.RangeFound:
		note(true, "No range's name matches --range '%s'.", s.Range)
	case len(keys) > 0 && !slices.ContainsFunc(keys, passesFilter):
		note(true, "No kernel's demangled name matches --kernel '%s'.", s.Filter)
	default:
		note(s.Range != nil && len(keys) > 0 && len(r.Kernels) == 0,
			"No such kernel was launched in --range '%s'.", s.Range)
	}
	note(len(r.Ranges) > 0 && len(keys) == 0, "Ranges have no metrics, because they are credited with the kernels "+
		"launched inside them and there are no kernels. Add --kernel-trace.")
	note(len(r.Ranges) > 0 && l.Estimated, "The metrics of ranges are approximate: the trace lacks the launch "+
		"times of some kernels, so those were estimated.")
	note(s.Gaps && l.Dropped > 0, "The application dropped %s events, so kernels may have run in some gaps.",
		text.Count(l.Dropped))
	note(len(keys) > events.MaxKernelKeys, "There are too many grids to keep apart (the limit is %s), "+
		"so the later ones of each kernel are joined.", text.Count(events.MaxKernelKeys))
	return notes
}

// Merge evaluates the sum of the ledgers of several captures. Its notes are those of the results, since
// each speaks of its own capture. Lanes belong to one capture too, and are left out.
func Merge(results ...*Result) *Result {
	if len(results) == 1 && results[0].Ledger != nil {
		own := *results[0]
		own.Kernels, own.Ranges, own.Lanes = slices.Clone(own.Kernels), slices.Clone(own.Ranges), nil
		return &own
	}
	var sum Ledger
	var told events.Quality
	for _, r := range results {
		if r.Ledger != nil {
			sum.Add(r.Ledger)
		}
		told.AddNotes(r.Notes...)
	}
	merged := sum.Result()
	merged.Notes = told.Notes
	return merged
}

// OfGPU returns the Kernels and KernelNs of one GPU of a capture. They have no Diagnosis.
func (r *Result) OfGPU(index int) *Result {
	var accounts []*Account
	if r.Ledger != nil {
		accounts, _ = r.Ledger.contents()
	}
	return kernelResult(keep(accounts, func(a *Account) bool {
		return a.Kind == events.Kernel && a.GPU == index && a.active()
	}))
}
