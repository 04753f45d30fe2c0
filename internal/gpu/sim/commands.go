package sim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/rocspm/rocspm/pm4"
)

// allocationSpan keeps allocations apart in the GPU's address space.
const allocationSpan = 1 << 32

// Alloc returns memory that packets can refer to.
func (d *Device) Alloc(size int) ([]byte, uint64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	words := make([]uint64, size/8+1) // for alignment
	d.memory = append(d.memory, unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), size))
	return d.memory[len(d.memory)-1], uint64(len(d.memory)) * allocationSpan, nil
}

func (d *Device) resolve(address uint64, size int) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, offset := int(address/allocationSpan)-1, int(address%allocationSpan)
	if n < 0 || n >= len(d.memory) || offset+size > len(d.memory[n]) {
		return nil, fmt.Errorf("a page fault at %#x", address)
	}
	return d.memory[n][offset:][:size], nil
}

// Submit runs the PM4 stream of a vendor AQL packet. What would hang a GPU is an error here.
func (d *Device) Submit(packet [64]byte, timeout time.Duration) error {
	defer d.charge()()
	err := d.execute(packet, time.Now().Add(timeout))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the simulated GPU did not complete a packet in %v: %w", timeout, err)
	} else if err != nil {
		return fmt.Errorf("the simulated GPU met %w", err)
	}
	return nil
}

func (d *Device) execute(packet [64]byte, deadline time.Time) error {
	le := binary.LittleEndian
	if le.Uint16(packet[2:]) != 1 || le.Uint32(packet[4:]) != 0xC0023F00 || le.Uint32(packet[16:])&(1<<23) == 0 {
		return errors.New("an AQL packet that is not an indirect buffer")
	}
	dwords := make([]uint32, le.Uint32(packet[16:])&0xFFFFF)
	memory, err := d.resolve(le.Uint64(packet[8:]), 4*len(dwords))
	if err != nil {
		return err
	}
	for i := range dwords {
		dwords[i] = le.Uint32(memory[4*i:])
	}
	stream, err := pm4.Decode(dwords)
	for i := 0; err == nil && i < len(stream); i++ {
		err = d.step(stream[i], deadline)
	}
	return err
}

func (d *Device) step(packet pm4.Packet, deadline time.Time) error {
	switch p := packet.(type) {
	case pm4.Nop, pm4.PartialFlush:
		return nil
	case pm4.SetRegister:
		err := d.write(p.Register, p.Value)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			time.Sleep(time.Until(deadline))
		}
		return err
	case pm4.WriteRegister:
		return d.write(p.Register, p.Data...)
	case pm4.WriteMemory:
		memory, err := d.resolve(p.Address, 4*len(p.Data))
		for i := 0; err == nil && i < len(p.Data); i++ {
			atomic.StoreUint32((*uint32)(unsafe.Pointer(&memory[4*i])), p.Data[i])
		}
		return err
	case pm4.CopyClock:
		memory, err := d.resolve(p.Address, 8)
		if err == nil {
			atomic.StoreUint64((*uint64)(unsafe.Pointer(&memory[0])), d.ticks(d.now(), 0))
		}
		return err
	case pm4.Predicate:
		if p.Mask&1 != 0 { // only the first XCC's command processor is simulated
			return nil
		}
	case pm4.WaitPreemptible:
		return d.step(pm4.WaitMemory(p), deadline)
	case pm4.WaitMemory:
		if p.Compare == pm4.GreaterEqual {
			return d.wait(p, deadline)
		}
	}
	return fmt.Errorf("a packet that it does not implement: %v", packet)
}

func (d *Device) wait(p pm4.WaitMemory, deadline time.Time) error {
	memory, err := d.resolve(p.Address, 4)
	if err != nil {
		return err
	}
	for atomic.LoadUint32((*uint32)(unsafe.Pointer(&memory[0]))) < p.Reference {
		if time.Now().After(deadline) {
			return os.ErrDeadlineExceeded
		}
		runtime.Gosched()
	}
	return nil
}

// write stores values in a register, and acts on those that start and stop sampling.
func (d *Device) write(reg pm4.Register, values ...uint32) error {
	defer d.lockBoth()()
	for _, value := range values {
		var err error
		switch {
		case reg != regPerfmonCntl:
			err = d.registers.set(reg, value)
		case value == stateRunning:
			err = d.start()
		case value == stateStopped:
			err = d.stop()
		default:
			err = errors.New("a reset of SPM behind the driver's back")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
