package ordered

import (
	"errors"
	"runtime"
	"slices"
	"testing"
)

// run passes the numbers below 500 through a pipe, and returns those that were committed.
func run(workers int, work, commit func(n int) error) (committed []int, err error) {
	slots := make([]*int, workers+2)
	for i := range slots {
		slots[i] = new(int)
	}
	p := New(workers, slots, func(_ int, n *int) error {
		for range *n % 5 { // jobs finish out of order
			runtime.Gosched()
		}
		return work(*n)
	}, func(n *int) error {
		committed = append(committed, *n)
		return commit(*n)
	})
	for n := range 500 {
		slot, err := p.Next()
		if err != nil {
			break
		}
		*slot = n
		p.Put()
	}
	err = p.Close()
	return committed, err
}

func TestOrderAndFirstError(t *testing.T) {
	all := make([]int, 500)
	for i := range all {
		all[i] = i
	}
	first := errors.New("first")
	fine := func(int) error { return nil }
	failing := func(n int) error {
		if n == 104 {
			return first
		} else if n > 104 {
			return errors.New("later")
		}
		return nil
	}
	for _, workers := range []int{1, 2, 7} {
		if got, err := run(workers, fine, fine); err != nil || !slices.Equal(got, all) {
			t.Errorf("%d workers: %v, %v", workers, got, err)
		}
		if got, err := run(workers, failing, fine); err != first || !slices.Equal(got, all[:104]) {
			t.Errorf("%d workers, failing: %v, %v", workers, got, err)
		}
		if got, err := run(workers, fine, failing); err != first || !slices.Equal(got, all[:105]) {
			t.Errorf("%d workers, failing to commit: %v, %v", workers, got, err)
		}
	}
}

func TestSeveralCommitsEachTakeEveryJobInOrder(t *testing.T) {
	const jobs = 500
	var got [3][]int
	var commits []func(*int) error
	for i := range got {
		commits = append(commits, func(slot *int) error {
			if *slot%(3+i) == 0 {
				runtime.Gosched()
			}
			got[i] = append(got[i], *slot)
			return nil
		})
	}
	slots := []*int{new(int), new(int), new(int), new(int), new(int)}
	p := New(4, slots, func(_ int, slot *int) error { *slot *= 7; return nil }, commits...)
	var want []int
	for job := range jobs {
		slot, _ := p.Next()
		*slot, want = job, append(want, 7*job)
		p.Put()
	}
	err := p.Close()
	for i := range got {
		if err != nil || !slices.Equal(got[i], want) {
			t.Errorf("commit %d took %v (%v)", i, got[i], err)
		}
	}
}
