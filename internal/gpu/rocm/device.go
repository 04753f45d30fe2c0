package rocm

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/internal/gpu/kfd"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// Device is an open GPU. Its methods are those of spm.Device, and are described there.
type Device struct {
	gpu    kfd.GPU
	driver *kfd.Driver
	rt     *hsaRuntime
	agent  hsaAgent
	tickHz float64

	// open is held for reading by every call, and for writing by Close. It is taken before the locks
	// of unit and commands, which are separate so that a packet in flight never delays a swap.
	open   sync.RWMutex
	closed bool

	// unit is what this process holds in the driver: the profiler lock, the suspension of the clock limiter
	// (the Peak TOPS Limiter, or PTL), and the SPM unit.
	unit struct {
		sync.Mutex
		locked, ptlOff, acquired bool
	}
	commands commands
}

var errClosed = fmt.Errorf("the GPU is closed: %w", os.ErrClosed)

// Open starts the ROCm runtime if need be, and makes a queue on the GPU. It claims nothing yet.
func Open(gpu kfd.GPU) (*Device, error) { return openWithQueue(gpu, 64) }

func openWithQueue(gpu kfd.GPU, queueSlots uintptr) (_ *Device, err error) {
	if _, err := Probe(); err != nil {
		return nil, err
	}
	d := &Device{gpu: gpu}
	if d.driver, err = kfd.Open(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = d.driver.Close()
		}
	}()
	if d.rt, err = initRuntime(); err != nil {
		return nil, explainInit(gpu, err)
	}
	if d.agent, err = d.rt.GPU(gpu.ID); err != nil {
		return nil, explainAgent(err)
	}
	hz, err := d.rt.TickHz(d.agent)
	if err != nil {
		return nil, err
	} else if hz == 0 {
		return nil, errors.New("the driver gives no rate for the GPU's clock; " + cureDriver)
	}
	d.tickHz = float64(hz)
	if err := d.commands.open(d.rt, d.agent, queueSlots); err != nil {
		return nil, err
	}
	return d, nil
}

// use runs f unless the device is closed, and keeps it open meanwhile.
func (d *Device) use(f func() error) error {
	d.open.RLock()
	defer d.open.RUnlock()
	if d.closed {
		return errClosed
	}
	return f()
}

// useUnit is use, with the lock of unit held too.
func (d *Device) useUnit(f func() error) error {
	return d.use(func() error {
		d.unit.Lock()
		defer d.unit.Unlock()
		return f()
	})
}

// EnableCounting takes the profiler lock. On a driver that has none, its error wraps
// errors.ErrUnsupported; like EPERM, that leaves the device fit to sample.
func (d *Device) EnableCounting() error {
	return d.useUnit(func() error {
		if d.unit.locked {
			return nil
		}
		if err := whileBusy(func() error { return lock(d.driver, d.gpu) }); err != nil {
			return explainLock(err)
		}
		d.unit.locked = true
		return nil
	})
}

// Acquire suspends the clock limiter and claims the SPM unit, anew if it has it already. A swap for
// no buffer would reset the unit too, but AMD's tools never take the driver down that path.
func (d *Device) Acquire() error {
	return d.useUnit(func() error {
		if !d.unit.acquired {
			d.unit.ptlOff = d.driver.SetPTL(d.gpu.ID, false) == nil // Most GPUs have no limiter.
		} else if err := d.rt.ReleaseSPM(d.agent); err != nil {
			return fmt.Errorf("the driver did not release it (%w); see dmesg for what amdgpu says", err)
		}
		d.unit.acquired = false
		if err := whileBusy(func() error { return d.rt.AcquireSPM(d.agent) }); err != nil {
			d.restorePTL()
			return explainAcquire(err)
		}
		d.unit.acquired = true
		return nil
	})
}

// whileBusy repeats a call that fails with EBUSY, for up to a second: the driver cleans up after a killed
// profiler from a work queue, some time after the process has gone.
func whileBusy(try func() error) error {
	deadline := time.Now().Add(time.Second)
	for {
		if err := try(); !errors.Is(err, syscall.EBUSY) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (d *Device) restorePTL() {
	if d.unit.ptlOff {
		_ = d.driver.SetPTL(d.gpu.ID, true) // failing that, the driver does it when we exit
		d.unit.ptlOff = false
	}
}

// Swap gives the driver a new buffer and completes the previous one.
func (d *Device) Swap(buffer []byte) error {
	return d.useUnit(func() error {
		// The runtime would cut the size to 32 bits, and no buffer would reset the stream.
		if len(buffer) == 0 || len(buffer) > math.MaxUint32 {
			return fmt.Errorf("the driver cannot take a sample buffer of %d bytes: %w", len(buffer), syscall.EINVAL)
		} else if !d.unit.acquired {
			return fmt.Errorf("swapping sample buffers: the SPM unit is not acquired: %w", syscall.EINVAL)
		}
		if err := d.rt.SwapSPM(d.agent, buffer); err != nil {
			return fmt.Errorf("the driver refused a sample buffer (%w); see dmesg for what amdgpu says", err)
		}
		return nil
	})
}

// Alloc returns memory for commands.
func (d *Device) Alloc(size int) (memory []byte, address uint64, err error) {
	err = d.use(func() error {
		memory, address, err = d.commands.alloc(size)
		return err
	})
	return memory, address, err
}

// Submit queues a packet and waits for it.
func (d *Device) Submit(packet [64]byte, timeout time.Duration) error {
	return d.use(func() error { return d.commands.submit(packet, timeout) })
}

// Clock reads the GPU's clock between two readings of CLOCK_BOOTTIME, and keeps the closest of a
// few tries, since any one may be interrupted.
func (d *Device) Clock() (ticks uint64, ns, errorNs int64, err error) {
	err = d.use(func() error {
		width := int64(math.MaxInt64)
		for range 3 {
			before := sys.BootNs()
			read, driverNs, err := d.driver.Clocks(d.gpu.ID)
			after := sys.BootNs()
			if err != nil {
				return err
			}
			if before <= driverNs && driverNs < after { // In a time namespace the two clocks differ.
				after = driverNs
			}
			if after-before < width {
				width, ticks, ns = after-before, read, before+(after-before)/2
			}
		}
		errorNs = (width+1)/2 + int64(math.Ceil(1e9/d.tickHz))
		return nil
	})
	return ticks, ns, errorNs, err
}

// TickHz is the nominal rate of the GPU's clock.
func (d *Device) TickHz() float64 { return d.tickHz }

// Release gives up the SPM unit, restores the clock limiter and drops the profiler lock.
func (d *Device) Release() error {
	if err := d.useUnit(d.release); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// release does all its steps even if one fails: each step frees something that other users of the GPU want.
func (d *Device) release() error {
	var unitErr, lockErr error
	if d.unit.acquired {
		if err := d.rt.ReleaseSPM(d.agent); err != nil {
			unitErr = fmt.Errorf("releasing the SPM unit: %w", err)
		}
		d.unit.acquired = false
	}
	d.restorePTL()
	if d.unit.locked {
		if err := unlock(d.driver, d.gpu); err != nil {
			lockErr = fmt.Errorf("dropping the profiler lock: %w", err)
		}
		d.unit.locked = false
	}
	return errors.Join(unitErr, lockErr)
}

// Close releases the device and frees its queue and memory. What an unfinished packet may still
// use is left until the process ends.
func (d *Device) Close() error {
	d.open.Lock()
	defer d.open.Unlock()
	if d.closed {
		return nil
	}
	d.closed = true
	return errors.Join(d.release(), d.commands.close(), d.driver.Close())
}
