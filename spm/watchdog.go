package spm

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// watchedDevice bounds every wait on a device. A call that runs out of time is left behind on its
// goroutine, and after that only the stop packet and the release are attempted.
type watchedDevice struct {
	Device
	timeout time.Duration
	stuck   atomic.Bool

	gate sync.RWMutex             // read-held by each call, and shut for good by rescue
	owed atomic.Pointer[[64]byte] // the stop packet, while the GPU may be sampling
}

func (d *watchedDevice) call(timeout time.Duration, f func() error) error {
	if d.stuck.Load() {
		return fmt.Errorf("the GPU has stopped answering: %w", os.ErrDeadlineExceeded)
	}
	return d.force(timeout, f)
}

func (d *watchedDevice) force(timeout time.Duration, f func() error) error {
	d.gate.RLock()
	defer d.gate.RUnlock()
	return d.await(timeout, f)
}

func (d *watchedDevice) await(timeout time.Duration, f func() error) error {
	done := make(chan error, 1)
	go func() {
		defer crash.Guard()
		done <- f()
	}()
	// Waiting in two steps keeps a process that was suspended from blaming the GPU on waking.
	for range 2 {
		select {
		case err := <-done:
			return err
		case <-time.After(timeout / 2):
		}
	}
	d.stuck.Store(true)
	return fmt.Errorf("the GPU did not answer in %v; see dmesg, and reset it if it stays so: %w",
		timeout, os.ErrDeadlineExceeded)
}

func (d *watchedDevice) acquire() error { return d.call(d.timeout, d.Acquire) }

func (d *watchedDevice) swap(buffer []byte) error {
	return d.call(d.timeout, func() error { return d.Swap(buffer) })
}

func (d *watchedDevice) submit(packet [64]byte) error {
	// Submit has its own bound and a better message, so give it time to speak first.
	return d.force(2*d.timeout, func() error { return d.Submit(packet, d.timeout) })
}

func (d *watchedDevice) clock() (reading, error) {
	var r reading
	err := d.call(d.timeout, func() (err error) {
		r.Ticks, r.Ns, r.errorNs, err = d.Clock()
		return err
	})
	if err != nil {
		return reading{}, fmt.Errorf("reading the GPU's clock: %w", err)
	}
	return r, nil
}

func (d *watchedDevice) release() error { return d.force(d.timeout, d.Release) }
