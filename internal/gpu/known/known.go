// Package known has GPU kernels whose work is known exactly, for 'rocspm doctor --verify'.
//
// The kernels are plain C (c/kernels.c). Their code objects are compiled by .ci/kernels and embedded, so a node
// needs no compiler. A Program lists the launches that suit a GPU (program.go). What a Launch does and computes
// follows from its arguments, by the kernel's own arithmetic and by no formula of a metric.
//
// The tests compile the code objects again and compare them, read their disassembly, and run the same C on the CPU,
// where they count its loads, stores and operations.
package known

import (
	"embed"
	"encoding/binary"
	"fmt"
)

//go:embed objects/*.hsaco
var objects embed.FS

// CodeObject returns the kernels for a target, such as gfx942.
func CodeObject(target string) ([]byte, error) {
	code, err := objects.ReadFile("objects/" + target + ".hsaco")
	if err != nil {
		return nil, fmt.Errorf("rocspm has no kernels for %s", target)
	}
	return code, nil
}

// The names of the kernels. A report sums the calls of a name, so each use of some work has a name of its own.
const (
	// These read consecutive bytes.
	Read, ShortRead, Evict = "rocspm_read", "rocspm_short_read", "rocspm_evict"
	// These write consecutive bytes.
	Write, ShortWrite = "rocspm_write", "rocspm_short_write"
	// Strided loads from a different cache line in each lane.
	Strided = "rocspm_strided"
	// Chase makes loads that each depend on the one before.
	Chase = "rocspm_chase"
	// Matrix multiplies FP16 and BF16 matrices, in equal parts.
	Matrix = "rocspm_matrix"
	// These do FP32 multiply-adds.
	Vector, FewGroups = "rocspm_vector", "rocspm_few_groups"
	// LDS makes every lane of a wave use the same bank.
	LDS = "rocspm_lds"
	// These only let time pass, and read the GPU's clock as they begin and end.
	Resident, Pulse, Timer = "rocspm_resident", "rocspm_pulse", "rocspm_timer"
	Pause, Empty           = "rocspm_pause", "rocspm_empty"
)

const (
	// WorkgroupSize is the work-items in a workgroup of every kernel.
	WorkgroupSize = 256
	// WavesPerGroup is the waves in a workgroup.
	WavesPerGroup = WorkgroupSize / 64
	// TicksPerRound is the time that a kernel which lets time pass takes for a round, by the GPU's clock.
	TicksPerRound = 16

	// elementBytes is what a work-item moves with one instruction.
	elementBytes = 16
	// roundBytes is what a workgroup reads or writes in a round.
	roundBytes = 4 * WorkgroupSize * elementBytes
	// conflictCycles is what LDS loses when all lanes of a wave use one bank. It serves half a wave at a time,
	// and in each half every lane but the first has to wait.
	conflictCycles = 2 * 31
)

// Launch is one call of a kernel.
type Launch struct {
	Kernel string `json:"kernel"`
	// Groups is the number of workgroups, and Rounds is how often each goes through the kernel's loop.
	Groups uint32 `json:"groups"`
	Rounds uint32 `json:"rounds"`
	// First is where in the buffer it begins to read or write, in units of a workgroup's round.
	First uint32 `json:"first,omitempty"`
	// Result is zero until the kernel has run.
	Result Result `json:"result,omitzero"`
}

// Result is what the first work-item of a launch leaves for the host.
type Result struct {
	// BeginTicks and EndTicks are readings of the GPU's clock. Only the kernels that let time pass take them.
	BeginTicks uint64 `json:"begin_ticks,omitempty"`
	EndTicks   uint64 `json:"end_ticks,omitempty"`
	Value      uint32 `json:"value"`
	Done       bool   `json:"done"`
}

// Work is what the whole grid of a launch does.
type Work struct {
	// ReadBytes and WriteBytes count only traffic that no cache above memory can absorb.
	ReadBytes, WriteBytes    float64
	MatrixFLOPs, VectorFLOPs float64
	ConflictCycles           float64
}

// Work returns what the launch does.
func (l *Launch) Work() Work {
	rounds := float64(l.Groups) * float64(l.Rounds)
	switch l.Kernel {
	case Read, ShortRead, Evict:
		return Work{ReadBytes: rounds * roundBytes}
	case Write, ShortWrite:
		return Work{WriteBytes: rounds * roundBytes}
	case Matrix: // A wave does four products of 16 x 16 matrices in a round.
		return Work{MatrixFLOPs: rounds * WavesPerGroup * 4 * (2 * 16 * 16 * 16)}
	case Vector, FewGroups: // A work-item does 32 multiply-adds in a round.
		return Work{VectorFLOPs: rounds * WorkgroupSize * 32 * 2}
	case LDS: // One store comes before the loads.
		return Work{ConflictCycles: (rounds + float64(l.Groups)) * WavesPerGroup * conflictCycles}
	}
	return Work{}
}

// Value returns what the first work-item computes, once Write has filled the buffer with ones.
func (l *Launch) Value() uint32 {
	switch l.Kernel {
	case Read, ShortRead, Evict:
		return 16 * l.Rounds
	case Strided:
		return 4 * l.Rounds
	case Matrix: // Four sums start at 1 to 4, and each gains 16 in a round.
		return 10 + 4*16*l.Rounds
	case Vector, FewGroups: // Eight sums start at 0 to 7, and each multiply-add adds 1 to one of them.
		return 28 + 32*l.Rounds
	}
	return l.Rounds
}

// Right reports whether the launch has run, and has computed what it should.
func (l *Launch) Right() bool { return l.Result.Done && l.Result.Value == l.Value() }

// A slot is the host memory of one launch: its arguments, and then its result.
const (
	SlotBytes     = 64
	ArgumentBytes = 32
)

// Prepare fills in a slot, which the GPU sees at an address. The buffer's size must be a power of two.
func (l *Launch) Prepare(slot []byte, address, buffer uint64, bufferBytes int) {
	le := binary.LittleEndian
	clear(slot[:SlotBytes])
	le.PutUint64(slot, buffer)
	le.PutUint64(slot[8:], address+ArgumentBytes)
	for i, argument := range []uint32{uint32(bufferBytes/elementBytes - 1), l.First, l.Rounds, 1} {
		le.PutUint32(slot[16+4*i:], argument)
	}
}

// Collect takes the result from the slot of a launch that has ended.
func (l *Launch) Collect(slot []byte) {
	le, result := binary.LittleEndian, slot[ArgumentBytes:]
	l.Result = Result{le.Uint64(result), le.Uint64(result[8:]), le.Uint32(result[16:]), le.Uint32(result[20:]) == 1}
}
