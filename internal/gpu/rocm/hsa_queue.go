package rocm

import (
	"encoding/binary"
	"math"
	"sync/atomic"
	"time"
	"unsafe"
)

// aqlPacket is one slot of a queue, in HSA's Architected Queuing Language (AQL).
type aqlPacket = [64]byte

// hsaQueue is an AQL queue with a single producer: calls of Push must not overlap.
type hsaQueue struct {
	rt *hsaRuntime
	c  *queueHeader
}

// queueHeader is the start of hsa_queue_t.
type queueHeader struct {
	_        [2]uint32
	ring     *aqlPacket
	doorbell uintptr
	slots    uint32
}

// NewQueue makes a queue on a GPU. The number of slots must be a power of two.
func (rt *hsaRuntime) NewQueue(gpu hsaAgent, slots uintptr) (*hsaQueue, error) {
	const singleProducer = 1
	var c *queueHeader
	err := rt.queueCreate.check(uintptr(gpu), slots, singleProducer, 0, 0, math.MaxUint32, math.MaxUint32,
		uintptr(unsafe.Pointer(&c)))
	if err != nil {
		return nil, err
	}
	return &hsaQueue{rt, c}, nil
}

// Push queues all the packets and rings the doorbell, or none of them if there is no room.
func (q *hsaQueue) Push(packets ...aqlPacket) bool {
	handle, slots := uintptr(unsafe.Pointer(q.c)), uintptr(q.c.slots)
	if q.rt.addWriteIndex.Call(handle, 0)+uintptr(len(packets))-q.rt.readIndex.Call(handle) > slots {
		return false
	}
	for _, packet := range packets {
		index := q.rt.addWriteIndex.Call(handle, 1)
		slot := &unsafe.Slice(q.c.ring, slots)[index%slots]
		copy(slot[4:], packet[4:])
		// The GPU may take the packet the moment that its header is valid.
		atomic.StoreUint32((*uint32)(unsafe.Pointer(slot)), binary.LittleEndian.Uint32(packet[:]))
		q.rt.signalStore.Call(q.c.doorbell, index)
	}
	return true
}

// Destroy frees a queue that has finished its packets.
func (q *hsaQueue) Destroy() error { return q.rt.queueDestroy.check(uintptr(unsafe.Pointer(q.c))) }

// hsaSignal is a number that the GPU decrements when it has finished a packet.
type hsaSignal uint64

// NewSignal makes a signal with the value 1.
func (rt *hsaRuntime) NewSignal() (hsaSignal, error) {
	var signal hsaSignal
	err := rt.signalCreate.check(1, 0, 0, uintptr(unsafe.Pointer(&signal)))
	return signal, err
}

// DestroySignal frees a signal that no unfinished packet names.
func (rt *hsaRuntime) DestroySignal(signal hsaSignal) error {
	return rt.signalDestroy.check(uintptr(signal))
}

// Await sleeps until a signal falls below 1, and reports whether it did so before the deadline.
func (rt *hsaRuntime) Await(signal hsaSignal, deadline time.Time) bool {
	const lessThan, blocked = 2, 0
	for {
		// The runtime may return early. Short waits also limit what a lost interrupt costs.
		wait := min(max(time.Until(deadline), 0), 20*time.Millisecond)
		ticks := uintptr(wait.Seconds() * float64(rt.timestampHz))
		if int64(rt.signalAwait.Call(uintptr(signal), lessThan, 1, ticks, blocked)) < 1 {
			return true
		} else if wait == 0 {
			return false
		}
	}
}
