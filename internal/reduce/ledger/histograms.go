package ledger

import (
	"iter"
	"maps"
	"slices"
)

// Histograms yields each account of an entry, with the times of its calls in rising order and the number of calls
// that took each. The times are right to 0.4%. The caller must not change the accounts.
func (e *Entry) Histograms() iter.Seq2[*Account, iter.Seq2[int64, int64]] {
	return func(yield func(*Account, iter.Seq2[int64, int64]) bool) {
		for _, a := range e.accounts {
			if !yield(a, a.Durations.histogram) {
				return
			}
		}
	}
}

func (d *Durations) histogram(yield func(ns, count int64) bool) {
	for _, bucket := range slices.Sorted(maps.Keys(d.Buckets)) {
		if !yield(d.middle(bucket), d.Buckets[bucket]) {
			return
		}
	}
}
