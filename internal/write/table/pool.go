package table

import "sync"

// pool recycles values. It reuses the one that was returned last, which is the most likely to be in the cache.
// Unlike a sync.Pool it never drops one.
type pool[T any] struct {
	mu   sync.Mutex
	free []T
}

// get returns a free item, or else what fresh makes. Calls of fresh do not overlap.
func (p *pool[T]) get(fresh func() T) T {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := len(p.free)
	if n == 0 {
		return fresh()
	}
	item := p.free[n-1]
	p.free = p.free[:n-1]
	return item
}

func (p *pool[T]) put(items ...T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, items...)
}
