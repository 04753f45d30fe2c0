package spm

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// boundedDevice bounds every wait on a device. A call that runs out of time is left behind on its
// goroutine, and after that only the stop packet and the release are attempted.
type boundedDevice struct {
	Device
	timeout time.Duration
	stuck   atomic.Bool

	// gate is held for reading by each call. After a panic it is locked for good, so that no call can follow the
	// release.
	gate sync.RWMutex
	// pendingStop is the stop packet while the GPU may be sampling, and otherwise nil.
	pendingStop atomic.Pointer[[64]byte]
}

// call runs f with a timeout, unless an earlier call has run out of time.
func (d *boundedDevice) call(timeout time.Duration, f func() error) error {
	if d.stuck.Load() {
		return fmt.Errorf("the GPU has stopped answering: %w", os.ErrDeadlineExceeded)
	}
	return d.callEvenIfStuck(timeout, f)
}

// callEvenIfStuck is call for what must be tried even on a device that has stopped answering.
func (d *boundedDevice) callEvenIfStuck(timeout time.Duration, f func() error) error {
	d.gate.RLock()
	defer d.gate.RUnlock()
	return d.await(timeout, f)
}

func (d *boundedDevice) await(timeout time.Duration, f func() error) error {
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

func (d *boundedDevice) acquire() error { return d.call(d.timeout, d.Acquire) }

func (d *boundedDevice) swap(buffer []byte) error {
	return d.call(d.timeout, func() error { return d.Swap(buffer) })
}

func (d *boundedDevice) submit(packet [64]byte) error {
	// Submit has its own bound and a better message, so this one must be the longer.
	return d.callEvenIfStuck(2*d.timeout, func() error { return d.Submit(packet, d.timeout) })
}

func (d *boundedDevice) clock() (reading, error) {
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

func (d *boundedDevice) release() error { return d.callEvenIfStuck(d.timeout, d.Release) }
