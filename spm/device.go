package spm

import "time"

// Device is an open GPU, real or simulated. Its methods may be called from several goroutines.
type Device interface {
	// EnableCounting takes the driver's profiler lock, which switches counting on in every queue
	// of the GPU. Without CAP_PERFMON the error wraps syscall.EPERM; when another profiler holds
	// the lock, syscall.EBUSY; when the driver has none, errors.ErrUnsupported. Release undoes it.
	EnableCounting() error
	// Acquire suspends the GPU's clock limiter and claims its SPM unit. If the device has the unit
	// already, it gives it up and claims it anew. That is the reset which must come between a stop and
	// the next start: it drops what the rings hold and the buffer, and keeps the lock and the limiter.
	Acquire() error
	// Alloc returns zeroed memory that the GPU can read, write and execute, and its address there.
	// It is valid until Close.
	Alloc(size int) (memory []byte, address uint64, err error)
	// Submit queues an AQL packet, giving it a header and a completion signal, and waits for it.
	// When the timeout runs out, the error wraps os.ErrDeadlineExceeded.
	Submit(packet [64]byte, timeout time.Duration) error
	// Swap gives the driver a new buffer and, without waiting for more samples, completes the
	// previous one. The buffer must lie outside Go's heap. It is the driver's until the next Swap
	// or Acquire that succeeds, or Release.
	Swap(buffer []byte) error
	// Clock reads the GPU's clock together with CLOCK_BOOTTIME, and bounds the error of ns.
	Clock() (ticks uint64, ns, errorNs int64, err error)
	// TickHz is the nominal rate of the GPU's clock.
	TickHz() float64
	// Release gives up whatever Acquire and EnableCounting took. It may be called at any time.
	Release() error
	// Close releases the device and frees its queue and memory.
	Close() error
}
