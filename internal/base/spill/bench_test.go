package spill

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

// BenchmarkSort compares mergeSort with the library, on events that come from eight queues in turn.
func BenchmarkSort(b *testing.B) {
	ranks := make([]sortKey, runLength)
	for i := range ranks {
		const burst, queues = 256, 8
		ranks[i] = sortKey{int64(i/(burst*queues)*burst+i%burst)*100 + rand.Int64N(100), i}
	}
	work, spare := slices.Clone(ranks), slices.Clone(ranks)
	for name, sort := range map[string]func(){
		"own":     func() { mergeSort(work, spare) },
		"library": func() { slices.SortStableFunc(work, func(a, b sortKey) int { return cmp.Compare(a.key, b.key) }) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				copy(work, ranks)
				sort()
			}
		})
	}
}
