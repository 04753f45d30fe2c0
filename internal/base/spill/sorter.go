package spill

import (
	"cmp"
	"math"
	"slices"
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

// Sorter is an external merge sort, quickest on keys that are nearly in order. T is as for List.
// The zero Sorter is empty. It must be closed.
type Sorter[T any] struct {
	// Tie, if set, orders values with equal keys. What is still equal keeps its order.
	Tie func(a, b *T) int

	runLength, fanIn int // tests shrink these

	pending, sorted []Item[T]
	order, scratch  []rank
	runs            List[Item[T]]
	ends            []int64 // of the runs
	last            Item[T] // of the last run
}

// rank stands for a pending item while it is sorted.
type rank struct {
	key   int64
	index int
}

// Add adds a value.
func (s *Sorter[T]) Add(key int64, value T) {
	s.pending = append(s.pending, Item[T]{key, value})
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
	s.ends = append(s.ends, s.runs.seal())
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
	s.order, s.sorted = s.order[:0], s.sorted[:0]
	for i := range s.pending {
		s.order = append(s.order, rank{s.pending[i].Key, i})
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
	tie := func(a, b rank) int { return s.Tie(&s.pending[a.index].Value, &s.pending[b.index].Value) }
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

// mergeSort merges the stretches that are in order already, two at a time, until one is left.
// BenchmarkSort compares it with the standard library.
func mergeSort(src, dst []rank) (sorted, spare []rank) {
	for {
		merges := 0
		for from := 0; from < len(src); merges++ {
			middle := stretchEnd(src, from)
			to := stretchEnd(src, middle)
			mergeRanks(dst[from:to], src[from:middle], src[middle:to])
			from = to
		}
		src, dst = dst, src
		if merges <= 1 {
			return src, dst
		}
	}
}

func stretchEnd(ranks []rank, from int) int {
	for i := from + 1; i < len(ranks); i++ {
		if ranks[i].key < ranks[i-1].key {
			return i
		}
	}
	return len(ranks)
}

func mergeRanks(dst, a, b []rank) {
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
			ends = append(ends, longer.seal())
		}
		longer.file.err = cmp.Or(s.runs.file.err, longer.file.err)
		s.runs.Close()
		s.runs, s.ends = longer, ends
	}
	return s.merge(0, len(s.ends))
}

// Merger yields the items of several runs in order.
type Merger[T any] struct {
	sorter *Sorter[T]
	heap   []head[T]
	bound  int64 // the first run is surely next while its keys are below this
	lent   bool  // its item has been returned
}

type head[T any] struct {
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
		if r := s.runs.slice(from, s.ends[run]); r.Peek() != nil {
			m.heap = append(m.heap, head[T]{r.Peek(), r, run})
		}
	}
	slices.SortFunc(m.heap, m.compare)
	return m
}

func (m *Merger[T]) compare(a, b head[T]) int {
	return cmp.Or(m.sorter.compare(a.item, b.item), a.run-b.run)
}

// Next returns the next item, which is lent until the following call, or nil after the last.
func (m *Merger[T]) Next() *Item[T] {
	if m.lent {
		top := &m.heap[0]
		top.reader.Skip()
		top.item = top.reader.Peek()
		if top.item != nil && top.item.Key < m.bound {
			return top.item
		} else if top.item == nil {
			*top, m.heap = m.heap[len(m.heap)-1], m.heap[:len(m.heap)-1]
		}
		m.sink()
	}
	m.lent = len(m.heap) > 0
	if !m.lent {
		return nil
	}
	return m.heap[0].item
}

// sink moves the first run to its place in the heap.
func (m *Merger[T]) sink() {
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
