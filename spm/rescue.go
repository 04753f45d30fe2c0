package spm

import "time"

// releaseAfterPanic stops sampling and releases the device after a panic. It needs no other goroutine, and
// those that go on to call the device wait for ever.
func (d *boundedDevice) releaseAfterPanic() {
	// Calls in progress get a moment to end. One of them may be what panicked.
	_ = d.await(time.Second, func() error {
		d.gate.Lock()
		return nil
	})
	if stop := d.pendingStop.Load(); stop != nil {
		_ = d.await(2*d.timeout, func() error { return d.Submit(*stop, d.timeout) })
	}
	_ = d.await(d.timeout, d.Release)
}
