package spill

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// A Sorter sorts runs of runLength items in memory, and merges at most fanIn runs at a time.
const (
	runLength = 1 << 15
	fanIn     = 128
)

// Item is a value with the key that it is sorted by.
type Item[T any] struct {
	Key   int64
	Value T
}

// Sorter is an external merge sort, which is fastest on keys that are nearly in order. T has the same
// restrictions as in a List. The zero Sorter is empty. It must be closed.
type Sorter[T any] struct {
	// Tie, if set, orders values with equal keys. What is still equal keeps its order.
	Tie func(a, b *T) int

	// runLength and fanIn replace the constants of the same names unless they are 0. Tests set them.
	runLength, fanIn int

	pending, sorted []Item[T]
	order, scratch  []sortKey
	// runs holds the sorted runs one after another, and ends has the file offset at which each ends.
	runs List[Item[T]]
	ends []int64
	// last is the final item of the last run.
	last   Item[T]
	sealed bool
}

// sortKey is the key and index of a pending item. Sorting these moves less memory than sorting the items.
type sortKey struct {
	key   int64
	index int
}

// Add adds a value.
func (s *Sorter[T]) Add(key int64, value T) {
	s.pending = simd.Append(s.pending, Item[T]{key, value})
	if len(s.pending) >= cmp.Or(s.runLength, runLength) {
		s.flush()
	}
}

// Err returns the first failure to write or read.
func (s *Sorter[T]) Err() error { return s.runs.Err() }

// Close frees the memory and the disk space. Err still works.
func (s *Sorter[T]) Close() {
	s.runs.Close()
	*s = Sorter[T]{runs: s.runs}
}

func (s *Sorter[T]) compare(a, b *Item[T]) int {
	if a.Key != b.Key || s.Tie == nil {
		return cmp.Compare(a.Key, b.Key)
	}
	return s.Tie(&a.Value, &b.Value)
}

// flush writes the pending items as a run, or as more of the last run if they follow on from it.
func (s *Sorter[T]) flush() {
	if len(s.pending) == 0 {
		return
	}
	run := s.sortPending()
	if len(s.ends) > 0 && s.compare(&s.last, &run[0]) <= 0 {
		s.ends = s.ends[:len(s.ends)-1]
	}
	s.runs.appendAll(run)
	s.ends = append(s.ends, s.runs.flush())
	s.last = run[len(run)-1]
	s.pending = s.pending[:0]
}

func (s *Sorter[T]) sortPending() []Item[T] {
	rising := 1
	for rising < len(s.pending) && s.pending[rising-1].Key < s.pending[rising].Key {
		rising++
	}
	if rising == len(s.pending) {
		return s.pending
	}
	s.order, s.sorted = slices.Grow(s.order[:0], len(s.pending)), slices.Grow(s.sorted[:0], len(s.pending))
	for i := range s.pending {
		s.order = append(s.order, sortKey{s.pending[i].Key, i})
	}
	s.scratch = slices.Grow(s.scratch[:0], len(s.order))[:len(s.order)]
	s.order, s.scratch = mergeSort(s.order, s.scratch)
	if s.Tie != nil {
		s.breakTies()
	}
	for _, r := range s.order {
		s.sorted = append(s.sorted, s.pending[r.index])
	}
	return s.sorted
}

func (s *Sorter[T]) breakTies() {
	tie := func(a, b sortKey) int { return s.Tie(&s.pending[a.index].Value, &s.pending[b.index].Value) }
	for rest := s.order; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].key == rest[0].key {
			n++
		}
		if n > 1 {
			slices.SortStableFunc(rest[:n], tie)
		}
		rest = rest[n:]
	}
}

// mergeSort is a natural merge sort. It merges the sequences that are already ascending, two at a time, until
// one is left. BenchmarkSort compares it with the standard library.
func mergeSort(src, dst []sortKey) (sorted, spare []sortKey) {
	for {
		merges := 0
		for from := 0; from < len(src); merges++ {
			middle := ascendingEnd(src, from)
			to := ascendingEnd(src, middle)
			mergeKeys(dst[from:to], src[from:middle], src[middle:to])
			from = to
		}
		src, dst = dst, src
		if merges <= 1 {
			return src, dst
		}
	}
}

// ascendingEnd returns the end of the ascending sequence that begins at from.
func ascendingEnd(ranks []sortKey, from int) int {
	for i := from + 1; i < len(ranks); i++ {
		if ranks[i].key < ranks[i-1].key {
			return i
		}
	}
	return len(ranks)
}

func mergeKeys(dst, a, b []sortKey) {
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		if b[j].key < a[i].key {
			dst[i+j] = b[j]
			j++
		} else {
			dst[i+j] = a[i]
			i++
		}
	}
	copy(dst[i+j:], a[i:])
	copy(dst[len(a)+j:], b[j:])
}

// Sorted returns the items in order. Nothing may be added afterwards. Check Err after the last item.
func (s *Sorter[T]) Sorted() *Merger[T] {
	s.Seal()
	return s.merge(0, len(s.ends))
}

// Seal ends the adding. Afterwards, any number of goroutines may call Sorted.
func (s *Sorter[T]) Seal() {
	if s.sealed {
		return
	}
	s.sealed = true
	s.flush()
	s.pending = nil
	s.sorted = nil
	s.order = nil
	s.scratch = nil
	for most := cmp.Or(s.fanIn, fanIn); len(s.ends) > most && s.Err() == nil; {
		var longer List[Item[T]]
		var ends []int64
		for first := 0; first < len(s.ends); first += most {
			m := s.merge(first, min(first+most, len(s.ends)))
			for item := m.Next(); item != nil; item = m.Next() {
				longer.Append(*item)
			}
			ends = append(ends, longer.flush())
		}
		if err := s.runs.Err(); err != nil {
			longer.file.failure.Store(err)
		}
		s.runs.Close()
		s.runs, s.ends = longer, ends
	}
}

// Merger yields the items of several runs in order.
type Merger[T any] struct {
	sorter *Sorter[T]
	heap   []runHead[T]
	// bound is the least key of the other runs. While the run at the top of the heap stays below it, the heap
	// needs no update.
	bound int64
	// returned is true if Next has returned the item at the top of the heap.
	returned bool
}

// runHead is the next item of one run.
type runHead[T any] struct {
	item   *Item[T]
	reader *Reader[Item[T]]
	run    int
}

func (s *Sorter[T]) merge(first, end int) *Merger[T] {
	m := &Merger[T]{sorter: s, bound: math.MinInt64}
	for run := first; run < end; run++ {
		var from int64
		if run > 0 {
			from = s.ends[run-1]
		}
		if r := s.runs.Between(from, s.ends[run]); r.Peek() != nil {
			m.heap = append(m.heap, runHead[T]{r.Peek(), r, run})
		}
	}
	slices.SortFunc(m.heap, m.compare)
	return m
}

func (m *Merger[T]) compare(a, b runHead[T]) int {
	return cmp.Or(m.sorter.compare(a.item, b.item), a.run-b.run)
}

// Next returns the next item, or nil after the last. The pointer is valid until the following call.
func (m *Merger[T]) Next() *Item[T] {
	if m.returned {
		top := &m.heap[0]
		top.reader.Skip()
		top.item = top.reader.Peek()
		if top.item != nil && top.item.Key < m.bound {
			return top.item
		} else if top.item == nil {
			*top, m.heap = m.heap[len(m.heap)-1], m.heap[:len(m.heap)-1]
		}
		m.siftDown()
	}
	m.returned = len(m.heap) > 0
	if !m.returned {
		return nil
	}
	return m.heap[0].item
}

// siftDown moves the run at the top of the heap to its place, and updates bound.
func (m *Merger[T]) siftDown() {
	h := m.heap
	for at, child := 0, 1; child < len(h); at, child = child, 2*child+1 {
		if child+1 < len(h) && m.compare(h[child+1], h[child]) < 0 {
			child++
		}
		if m.compare(h[at], h[child]) < 0 {
			break
		}
		h[at], h[child] = h[child], h[at]
	}
	m.bound = math.MaxInt64
	for child := 1; child < min(3, len(h)); child++ {
		m.bound = min(m.bound, h[child].item.Key)
	}
}
