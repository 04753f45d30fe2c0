package ordered

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// Cores returns how many the program may use, which is no more than its cgroup allows.
func Cores() int { return runtime.GOMAXPROCS(0) }

// Each runs the jobs from 0 up to n, at most limit at a time, and returns the error of the first that failed. Once one
// has, no further job begins.
func Each(n, limit int, job func(i int) error) error {
	errs := make([]error, n)
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			if errs[i] = job(int(i)); errs[i] != nil {
				next.Store(int64(n))
			}
		}
	}
	var others sync.WaitGroup
	for range min(n, limit) - 1 {
		others.Go(func() {
			defer crash.Guard()
			work()
		})
	}
	work()
	others.Wait()
	return cmp.Or(errs...)
}

// All runs some jobs at the same time, as Each does.
func All(jobs ...func() error) error {
	return Each(len(jobs), len(jobs), func(i int) error { return jobs[i]() })
}

// Do is Each for jobs that cannot fail.
func Do(n, limit int, job func(i int)) {
	_ = Each(n, limit, func(i int) error {
		job(i)
		return nil
	})
}
