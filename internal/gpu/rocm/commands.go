package rocm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// AQL headers, as rocprofiler-sdk sets them for SPM. Neither asks for a fence: command memory is
// not cached, and a fence would flush the application's caches.
const (
	barrierBit       = 1 << 8
	headerVendor     = 0 | barrierBit
	headerBarrierAnd = 3 | barrierBit

	signalOffset = 56
)

// commands is a queue, and the memory and signals that its packets use.
type commands struct {
	rt    *hsaRuntime
	agent hsaAgent
	pool  hsaPool

	mu     sync.Mutex
	queue  *hsaQueue
	memory [][]byte
	// overdue holds the signals of packets that timed out. Those packets may yet run, so the signals stay allocated.
	overdue []hsaSignal
	// releases free whatever else the packets use. They are called last to first, once the queue is gone.
	releases []func() error
}

func (c *commands) open(rt *hsaRuntime, agent hsaAgent, slots uintptr) (err error) {
	c.rt, c.agent = rt, agent
	if c.pool, err = rt.KernargPool(); err != nil {
		return err
	}
	if c.queue, err = rt.NewQueue(agent, slots); err != nil {
		return fmt.Errorf("cannot make a queue on the GPU (%w); see dmesg for what amdgpu says", err)
	}
	return nil
}

func (c *commands) alloc(size int) ([]byte, uint64, error) {
	if size <= 0 {
		return nil, 0, fmt.Errorf("cannot allocate %d bytes of command memory", size)
	}
	memory, err := c.rt.Alloc(c.pool, c.agent, size)
	if err != nil {
		return nil, 0, fmt.Errorf("allocating %d bytes of command memory: %w", size, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.memory = append(c.memory, memory)
	return memory, uint64(uintptr(unsafe.Pointer(&memory[0]))), nil
}

// submit queues a packet behind two barriers, as AMD does for the packet that starts SPM, and waits for it.
func (c *commands) submit(packet aqlPacket, timeout time.Duration) error {
	binary.LittleEndian.PutUint16(packet[:], headerVendor)
	barrier := barrierPacket(0)
	return c.run(timeout, barrier, barrier, packet)
}

// barrierPacket waits for the packets before it, and has the given fences.
func barrierPacket(fences uint16) (packet aqlPacket) {
	binary.LittleEndian.PutUint16(packet[:], headerBarrierAnd|fences)
	return packet
}

// run queues packets and waits for the last. It gives that a signal of its own,
// so that a late one cannot pass for the next.
func (c *commands) run(timeout time.Duration, packets ...aqlPacket) error {
	deadline := time.Now().Add(timeout)
	signal, err := c.rt.NewSignal()
	if err != nil {
		return err
	}
	binary.LittleEndian.PutUint64(packets[len(packets)-1][signalOffset:], uint64(signal))
	for !c.push(packets) {
		if time.Now().After(deadline) {
			return errors.Join(timeoutError{"made no room in its queue", timeout}, c.rt.DestroySignal(signal))
		}
		time.Sleep(time.Millisecond)
	}
	if !c.rt.Await(signal, deadline) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.overdue = append(c.overdue, signal)
		return timeoutError{"did not finish a packet", timeout}
	}
	return c.rt.DestroySignal(signal)
}

func (c *commands) push(packets []aqlPacket) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.queue.Push(packets...)
}

// close frees the queue and its memory, unless a packet is unfinished. It must not overlap other calls.
func (c *commands) close() error {
	if slices.ContainsFunc(c.overdue, func(s hsaSignal) bool { return !c.rt.Await(s, time.Now()) }) {
		return nil // freeing what the GPU may still read or write would turn a hang into a fault
	}
	const destroyTimeout = 5 * time.Second
	done := make(chan error, 1)
	go func() {
		defer crash.Guard()
		done <- c.free()
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(destroyTimeout):
		return timeoutError{"did not give up its queue", destroyTimeout}
	}
}

func (c *commands) free() error {
	if err := c.queue.Destroy(); err != nil {
		return err
	}
	var errs []error
	for _, signal := range c.overdue {
		errs = append(errs, c.rt.DestroySignal(signal))
	}
	for _, release := range slices.Backward(c.releases) {
		errs = append(errs, release())
	}
	for _, memory := range c.memory {
		errs = append(errs, c.rt.Free(memory))
	}
	return errors.Join(errs...)
}

type timeoutError struct {
	what  string
	after time.Duration
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("the GPU %s within %v; it may be hung: see dmesg for what amdgpu says", e.what, e.after)
}

func (timeoutError) Unwrap() error { return os.ErrDeadlineExceeded }
