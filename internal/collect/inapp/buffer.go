package inapp

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// buffer is the consumer's side of one process's shared memory.
type buffer struct {
	memory  []byte
	header  *header
	packets []packet
}

func newBuffer(memory []byte) *buffer {
	start := unsafe.Pointer(&memory[0])
	return &buffer{memory, (*header)(start), unsafe.Slice((*packet)(start), len(memory)/packetSize)}
}

// mapBuffer refuses a file that could shrink, since reading it could then raise SIGBUS.
func mapBuffer(fd int) (*buffer, error) {
	const size = packetCount * packetSize
	var status unix.Stat_t
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil || seals&unix.F_SEAL_SHRINK == 0 || unix.Fstat(fd, &status) != nil || status.Size != size {
		return nil, errors.New("its buffer is not sealed memory of the agreed size")
	}
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping its buffer: %w", err)
	}
	return newBuffer(memory), nil
}

// take empties the ready stack, and appends its packets to stack, newest first.
func (b *buffer) take(stack []uint32) ([]uint32, error) {
	if atomic.LoadUint32(&b.header.ready) == 0 {
		return stack, nil
	}
	for index := atomic.SwapUint32(&b.header.ready, 0); index != 0; index = atomic.LoadUint32(&b.packets[index].next) {
		if index < firstPacket || int(index) >= len(b.packets) {
			return stack, fmt.Errorf("a link to packet %d", index)
		} else if len(stack) == len(b.packets) {
			return stack, errors.New("packets linked in a circle")
		}
		stack = append(stack, index)
	}
	return stack, nil
}

// recycle pushes what take returned on the free stack. The packets are still linked to each other.
func (b *buffer) recycle(stack []uint32) error {
	const tries = 1 << 20
	for range tries {
		top := atomic.LoadUint64(&b.header.free)
		atomic.StoreUint32(&b.packets[stack[len(stack)-1]].next, uint32(top))
		if atomic.CompareAndSwapUint64(&b.header.free, top, (top>>32+1)<<32|uint64(stack[0])) {
			return nil
		}
	}
	return errors.New("a free stack that never holds still")
}

// askForDoorbell reports whether the consumer may sleep: nothing is ready, and the next packet
// will ring.
func (b *buffer) askForDoorbell() bool {
	atomic.StoreUint32(&b.header.asleep, 1)
	return atomic.LoadUint32(&b.header.ready) == 0
}
