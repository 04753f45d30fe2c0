// Package ordered runs jobs on several cores, and commits their results in the order in which the jobs were
// submitted. Writers use it to encode blocks in parallel and still append them to a file in order. Memory is
// bounded, because a fixed set of slots is reused for all the jobs.
package ordered

import (
	"cmp"
	"runtime"
	"slices"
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
// There may be several commits. Each takes all the jobs in order, and they run beside each other.
//
// The first error, in the order of Put, ends the run: later jobs are neither begun nor committed.
type Pipe[T any] struct {
	work   func(worker int, slot T) error
	slots  []T
	queue  chan int
	exited sync.WaitGroup

	mu    sync.Mutex
	freed sync.Cond
	// results has the outcome of the job in each slot, until that is committed.
	results []result
	// put counts the jobs that have been submitted, and done those that all commits have taken. Job n uses slot
	// n % len(slots).
	put, done int
	commits   []committer[T]
	err       error
}

type committer[T any] struct {
	commit func(slot T) error
	// done counts the jobs that it has taken.
	done int
	// busy is true while a worker runs commit, which it does without holding mu.
	busy bool
}

type result struct {
	ready bool
	err   error
}

// New starts the workers, which are numbered from 0. Close ends them.
func New[T any](workers int, slots []T, work func(worker int, slot T) error, commits ...func(slot T) error) *Pipe[T] {
	p := &Pipe[T]{
		work: work, slots: slots,
		queue: make(chan int, len(slots)), results: make([]result, len(slots)),
	}
	for _, commit := range commits {
		p.commits = append(p.commits, committer[T]{commit: commit})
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
	for c := p.due(); c != nil; c = p.due() {
		oldest := c.done % len(p.slots)
		if p.err == nil {
			p.err = p.results[oldest].err
		}
		if p.err == nil {
			c.busy = true
			p.mu.Unlock()
			err := c.commit(p.slots[oldest])
			p.mu.Lock()
			c.busy, p.err = false, cmp.Or(p.err, err)
		}
		c.done++
		if !slices.ContainsFunc(p.commits, func(other committer[T]) bool { return other.done == p.done }) {
			p.results[oldest] = result{}
			p.done++
			p.freed.Signal()
		}
	}
}

// due returns the commit that is furthest behind among those that can take a job now, or nil.
func (p *Pipe[T]) due() (due *committer[T]) {
	for i := range p.commits {
		c := &p.commits[i]
		ready := c.done < p.done+len(p.slots) && p.results[c.done%len(p.slots)].ready
		if ready && !c.busy && (due == nil || c.done < due.done) {
			due = c
		}
	}
	return due
}
