package rocm

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"

	"github.com/rocspm/rocspm/internal/gpu/kfd"
)

var errForgone = fmt.Errorf("the profiler lock was not asked for: %w", errors.ErrUnsupported)

// holders are the GPUs for which this process has the profiler lock. The partitions of a GPU share
// one lock, but counting is switched for each on its own, and only when the lock changes state.
var holders struct {
	sync.Mutex
	gpus []kfd.GPU
	// forgone is set while the process does without the lock by choice.
	forgone bool
}

// ForgoLock makes this process do without the profiler lock, as on a driver that has none, until restore is
// called. A privileged user can then try what an unprivileged one would get.
func ForgoLock() (restore func()) {
	set := func(forgone bool) {
		holders.Lock()
		defer holders.Unlock()
		holders.forgone = forgone
	}
	set(true)
	return func() { set(false) }
}

func lock(driver *kfd.Driver, gpu kfd.GPU) error {
	holders.Lock()
	defer holders.Unlock()
	if holders.forgone {
		return errForgone
	}
	err := driver.SetLock(gpu.ID, true, true)
	if errors.Is(err, syscall.EALREADY) && slices.ContainsFunc(holders.gpus, gpu.SameDevice) {
		// Dropping the lock through this partition leaves counting on in the others.
		if err = driver.SetLock(gpu.ID, false, false); err == nil {
			err = driver.SetLock(gpu.ID, true, true)
		}
	}
	if err != nil && !errors.Is(err, syscall.EALREADY) {
		return err
	}
	holders.gpus = append(holders.gpus, gpu)
	return nil
}

func unlock(driver *kfd.Driver, gpu kfd.GPU) error {
	holders.Lock()
	defer holders.Unlock()
	i := slices.Index(holders.gpus, gpu)
	holders.gpus = slices.Delete(holders.gpus, i, i+1)
	if err := driver.SetLock(gpu.ID, false, false); err != nil {
		return err
	}
	if i := slices.IndexFunc(holders.gpus, gpu.SameDevice); i >= 0 {
		return driver.SetLock(holders.gpus[i].ID, true, true)
	}
	return nil
}
