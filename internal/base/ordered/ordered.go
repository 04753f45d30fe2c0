// Package ordered runs jobs on several cores, and commits their results in the order in which the jobs were
// submitted. Writers use it to encode blocks in parallel and still append them to a file in order. Memory is
// bounded, because a fixed set of slots is reused for all the jobs.
package ordered

import (
	"runtime"
	"sync"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// maxWorkers limits the default number of workers, and so their memory. Writing the one output file becomes the
// bottleneck well before that many cores are busy.
const maxWorkers = 8

// Workers returns how many workers to use when n were asked for; 0 asks for the default.
func Workers(n int) int {
	if n > 0 {
		return n
	}
	return min(runtime.GOMAXPROCS(0), maxWorkers)
}

// Pipe cycles a fixed set of slots, each of which holds the buffers of one job, through three stages. One
// goroutine fills a slot, a worker processes it, and the slots are committed one at a time in the order of Put.
//
// The worker that finishes the oldest job commits it, and any that are ready behind it. That keeps
// the data in its cache, and needs no goroutine that must be woken for each job.
//
// The first error, in the order of Put, ends the run: later jobs are neither begun nor committed.
type Pipe[T any] struct {
	work   func(worker int, slot T) error
	commit func(slot T) error
	slots  []T
	queue  chan int
	exited sync.WaitGroup

	mu    sync.Mutex
	freed sync.Cond
	// results has the outcome of the job in each slot, until that is committed.
	results []result
	// put and done count the jobs that have been submitted and committed. Job n uses slot n % len(slots).
	put, done int
	// committing is true while a worker runs commit, which it does without holding mu.
	committing bool
	err        error
}

type result struct {
	ready bool
	err   error
}

// New starts the workers, which are numbered from 0. Close ends them.
func New[T any](workers int, slots []T, work func(worker int, slot T) error, commit func(slot T) error) *Pipe[T] {
	p := &Pipe[T]{
		work: work, commit: commit, slots: slots,
		queue: make(chan int, len(slots)), results: make([]result, len(slots)),
	}
	p.freed.L = &p.mu
	for worker := range workers {
		p.exited.Go(func() {
			defer crash.Guard()
			p.run(worker)
		})
	}
	return p
}

// Next waits until the slot of the next job is free. It returns the same slot until Put.
func (p *Pipe[T]) Next() (T, error) {
	err := p.wait(len(p.slots) - 1)
	return p.slots[p.put%len(p.slots)], err
}

// Put hands the slot that Next returned to the workers.
func (p *Pipe[T]) Put() {
	p.queue <- p.put % len(p.slots)
	p.put++
}

// Flush waits until no job is left.
func (p *Pipe[T]) Flush() error { return p.wait(0) }

// Close finishes the jobs and ends the workers.
func (p *Pipe[T]) Close() error {
	close(p.queue)
	p.exited.Wait()
	return p.err
}

// wait blocks until at most the given number of jobs are outstanding.
func (p *Pipe[T]) wait(jobs int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.put-p.done > jobs {
		p.freed.Wait()
	}
	return p.err
}

func (p *Pipe[T]) run(worker int) {
	for slot := range p.queue {
		p.mu.Lock()
		err := p.err
		p.mu.Unlock()
		if err == nil {
			err = p.work(worker, p.slots[slot])
		}
		p.finish(slot, err)
	}
}

// finish records a job's outcome, and commits the oldest jobs for as long as they are ready.
func (p *Pipe[T]) finish(slot int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.results[slot] = result{true, err}
	for !p.committing && p.results[p.done%len(p.slots)].ready {
		oldest := p.done % len(p.slots)
		if p.err == nil {
			p.err = p.results[oldest].err
		}
		if p.err == nil {
			p.committing = true
			p.mu.Unlock()
			err := p.commit(p.slots[oldest])
			p.mu.Lock()
			p.committing, p.err = false, err
		}
		p.results[oldest] = result{}
		p.done++
		p.freed.Signal()
	}
}
