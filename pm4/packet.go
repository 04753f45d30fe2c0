// Package pm4 encodes, decodes and prints PM4, the command format of an AMD GPU's command processor.
//
// A PM4 stream is a sequence of 32-bit words (dwords), in which each packet is a header followed by a body.
// This package has a type for each of the few gfx9 packets that rocspm sends, and Raw for any other.
// Stream.Encode checks every field, because a malformed packet can hang a GPU, and Decode reverses it without
// loss. Opcodes and fields are those of the Linux kernel's amdgpu/soc15d.h.
package pm4

import (
	"errors"
	"fmt"
)

// Packet is one packet of type 3, the kind that carries an opcode. This package's packet types implement it,
// and are to be used as values, not as pointers.
type Packet interface {
	fmt.Stringer
	// encode returns the packet's dwords, or why its fields cannot be held in them.
	encode() ([]uint32, error)
}

const (
	opNop        = 0x10
	opPredExec   = 0x23
	opWriteData  = 0x37
	opWaitRegMem = 0x3C
	opCopyData   = 0x40
	opEventWrite = 0x46
	opSetSH      = 0x76
	opSetUConfig = 0x79
)

// The register spaces, as absolute dword addresses.
const (
	shStart, shEnd           = 0x2C00, 0x3000
	uconfigStart, uconfigEnd = 0xC000, 0x10000
)

// Fields of the control dwords.
const (
	toMemory     = 5 << 8  // DST_SEL: the destination is memory
	oneAddress   = 1 << 16 // WRITE_DATA does not advance its destination
	confirm      = 1 << 20 // the packet ends only when the write has landed
	fromGPUClock = 9       // SRC_SEL of COPY_DATA: the source is the GPU's clock
	copy64Bits   = 1 << 16
	inMemory     = 1 << 4   // MEM_SPACE of WAIT_REG_MEM: the address is in memory
	preemptible  = 3 << 6   // OPERATION of WAIT_REG_MEM: the wait can be preempted
	offload      = 1 << 31  // OPTIMIZE_ACE_OFFLOAD_MODE, in the dword of the poll interval
	pollInterval = 4        // the value that AMD's aqlprofile uses
	csFlush      = 4<<8 | 7 // the event index and type of CS_PARTIAL_FLUSH
)

const (
	// padding is a NOP whose count field is all ones, which stands for no body at all.
	padding = 0xFFFF1000
	maxBody = 0x3FFF
)

// build puts a header before a body:
//
//	31 30 | 29 ... 16       | 15 ... 8 | 7 ... 0
//	 1  1 | body dwords - 1 | opcode   | flags
func build(opcode uint32, body ...uint32) ([]uint32, error) {
	if len(body) > maxBody {
		return nil, fmt.Errorf("a body of %d dwords is over the limit of %d", len(body), maxBody)
	}
	return append([]uint32{3<<30 | uint32(len(body)-1)<<16 | opcode<<8}, body...), nil
}

func checkAddress(address, alignment uint64) error {
	if address == 0 || address%alignment != 0 || address>>48 != 0 {
		return fmt.Errorf("the address must be a multiple of %d, above 0 and within 48 bits", alignment)
	}
	return nil
}

func writeData(control uint32, destination uint64, data []uint32) ([]uint32, error) {
	if len(data) == 0 {
		return nil, errors.New("no data")
	}
	return build(opWriteData, append([]uint32{control, uint32(destination), uint32(destination >> 32)}, data...)...)
}

// Register is the absolute dword address of a register.
type Register uint32

// SetRegister writes one register: SET_SH_REG or SET_UCONFIG_REG, according to its address.
type SetRegister struct {
	Register Register
	Value    uint32
}

func (p SetRegister) encode() ([]uint32, error) {
	switch r := uint32(p.Register); {
	case shStart <= r && r < shEnd:
		return build(opSetSH, r-shStart, p.Value)
	case uconfigStart <= r && r < uconfigEnd:
		return build(opSetUConfig, r-uconfigStart, p.Value)
	}
	return nil, errors.New("the register is in neither the SH nor the UCONFIG space")
}

func (p SetRegister) String() string {
	name := "SET_UCONFIG_REG"
	if p.Register < shEnd {
		name = "SET_SH_REG"
	}
	return fmt.Sprintf("%s %04X = %08x", name, p.Register, p.Value)
}

// WriteRegister is a WRITE_DATA that sends every dword to one register, the data port of a RAM.
type WriteRegister struct {
	Register Register
	Data     []uint32
}

func (p WriteRegister) encode() ([]uint32, error) {
	return writeData(oneAddress|confirm, uint64(p.Register), p.Data)
}

func (p WriteRegister) String() string {
	return fmt.Sprintf("WRITE_DATA %04X = %d dwords", p.Register, len(p.Data))
}

// WriteMemory is a WRITE_DATA that stores consecutive dwords in memory.
type WriteMemory struct {
	Address uint64
	Data    []uint32
}

func (p WriteMemory) encode() ([]uint32, error) {
	if err := checkAddress(p.Address, 4); err != nil {
		return nil, err
	}
	return writeData(toMemory|confirm, p.Address, p.Data)
}

func (p WriteMemory) String() string {
	return fmt.Sprintf("WRITE_DATA [%#x] = %d dwords", p.Address, len(p.Data))
}

// CopyClock is a COPY_DATA that stores the GPU's 64-bit clock in memory. Address must be a multiple of 8.
type CopyClock struct{ Address uint64 }

func (p CopyClock) encode() ([]uint32, error) {
	if err := checkAddress(p.Address, 8); err != nil {
		return nil, err
	}
	return build(opCopyData, fromGPUClock|toMemory|copy64Bits|confirm, 0, 0, uint32(p.Address), uint32(p.Address>>32))
}

func (p CopyClock) String() string { return fmt.Sprintf("COPY_DATA [%#x] = GPU clock", p.Address) }

// Compare is an unsigned comparison of a dword in memory with a reference.
type Compare uint8

// The comparisons.
const (
	Less Compare = iota + 1
	LessEqual
	Equal
	NotEqual
	GreaterEqual
	Greater
)

func (c Compare) String() string {
	if c < Less || c > Greater {
		return "?"
	}
	return [...]string{"<", "<=", "==", "!=", ">=", ">"}[c-Less]
}

// WaitMemory is a WAIT_REG_MEM that holds the queue until the dword at Address compares as asked
// with Reference. It has no timeout: whoever submits it must ensure that the wait ends, even if their
// process dies. Prefer WaitPreemptible.
type WaitMemory struct {
	Address   uint64
	Compare   Compare
	Reference uint32
}

func (p WaitMemory) encode() ([]uint32, error) { return p.encodeWith(inMemory, pollInterval) }

func (p WaitMemory) encodeWith(control, poll uint32) ([]uint32, error) {
	if err := checkAddress(p.Address, 4); err != nil {
		return nil, err
	}
	if p.Compare < Less || p.Compare > Greater {
		return nil, errors.New("unknown comparison")
	}
	const mask = 0xFFFFFFFF
	low, high := uint32(p.Address), uint32(p.Address>>32)
	return build(opWaitRegMem, uint32(p.Compare)|control, low, high, p.Reference, mask, poll)
}

func (p WaitMemory) String() string {
	return fmt.Sprintf("WAIT_REG_MEM [%#x] %v %08x", p.Address, p.Compare, p.Reference)
}

// WaitPreemptible is a WaitMemory during which other queues run, and the driver can take its queue
// off the GPU, as it must when the process dies.
type WaitPreemptible WaitMemory

func (p WaitPreemptible) encode() ([]uint32, error) {
	return WaitMemory(p).encodeWith(inMemory|preemptible, pollInterval|offload)
}

func (p WaitPreemptible) String() string { return WaitMemory(p).String() + ", preemptible" }

// Predicate is a PRED_EXEC: only the XCCs whose bits are set in Mask run the next Dwords of the
// stream, which must be whole packets. It is for GPUs with several XCCs, each of which otherwise
// runs every packet. The fields are those of amd_gpu_pm4.h in AMD's runtime.
type Predicate struct {
	Mask   uint8
	Dwords int
}

func (p Predicate) encode() ([]uint32, error) {
	if p.Mask == 0 || p.Dwords < 1 || p.Dwords > maxBody {
		return nil, fmt.Errorf("it must name an XCC, and cover 1 to %d dwords", maxBody)
	}
	return build(opPredExec, uint32(p.Mask)<<24|uint32(p.Dwords))
}

func (p Predicate) String() string {
	return fmt.Sprintf("PRED_EXEC XCC mask %02x, %d dwords", p.Mask, p.Dwords)
}

// PartialFlush is the EVENT_WRITE that waits for the queue's own compute waves to end.
type PartialFlush struct{}

func (PartialFlush) encode() ([]uint32, error) { return build(opEventWrite, csFlush) }
func (PartialFlush) String() string            { return "EVENT_WRITE CS_PARTIAL_FLUSH" }

// Nop is one dword of padding.
type Nop struct{}

func (Nop) encode() ([]uint32, error) { return []uint32{padding}, nil }
func (Nop) String() string            { return "NOP" }

// Raw is a packet that no other type here describes exactly.
type Raw struct {
	Header uint32
	Body   []uint32
}

func (p Raw) encode() ([]uint32, error) {
	if p.Header>>30 != 3 || bodySize(p.Header) != len(p.Body) {
		return nil, errors.New("the header does not announce a type-3 packet of this size")
	}
	return append([]uint32{p.Header}, p.Body...), nil
}

func (p Raw) String() string {
	return fmt.Sprintf("PACKET3 opcode %02X, %d dwords", opcode(p.Header), len(p.Body))
}

func opcode(header uint32) uint32 { return header >> 8 & 0xFF }

func bodySize(header uint32) int {
	count := int(header >> 16 & 0x3FFF)
	if opcode(header) == opNop && count == 0x3FFF {
		return 0
	}
	return count + 1
}
