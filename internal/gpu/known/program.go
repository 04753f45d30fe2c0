package known

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"time"

	"github.com/rocspm/rocspm/counters"
)

// The names of the programs.
const (
	// Everything has a kernel for each verdict, and those that test times and short kernels.
	Everything = "everything"
	// Arithmetic has the matrix and vector kernels.
	Arithmetic = "arithmetic"
	// Load keeps every compute unit full of waves, and then its memory path busy.
	Load = "load"
	// Counting gives work to each block of the default counters.
	Counting = "counting"
)

// Rest is how long the GPU is left idle before and after each batch that is sampled. Whatever is counted
// then is not the program's.
const Rest = 2 * time.Millisecond

// Batch is launches that are queued together, and run one after another.
type Batch []Launch

// Program is what one process launches.
type Program struct {
	// BufferBytes is the device memory that it needs, a power of two.
	BufferBytes int `json:"buffer_bytes"`
	// Unsampled runs before sampling begins, and so without tracing.
	Unsampled []Batch `json:"unsampled"`
	Sampled   []Batch `json:"sampled"`
}

// Launches yields those of some batches, in order.
func Launches(batches ...Batch) iter.Seq[*Launch] {
	return func(yield func(*Launch) bool) {
		for _, batch := range batches {
			for i := range batch {
				if !yield(&batch[i]) {
					return
				}
			}
		}
	}
}

// Batches returns all of them, in the order in which they run.
func (p *Program) Batches() []Batch { return slices.Concat(p.Unsampled, p.Sampled) }

// NewProgram sizes a program for a GPU, whose clock has the given rate. It keeps that GPU busy for some tens of
// milliseconds, and takes at most 512 MiB of its memory.
func NewProgram(name string, gpu counters.Product, tickHz float64) (*Program, error) {
	// An XCC's part of the buffer is at least ten times its L2, so that nothing is left there to be read again.
	xccs := uint32(max(gpu.XCCs, 1))
	b := builder{cus: uint32(gpu.CUs), xccs: xccs, tickHz: tickHz}
	b.bufferBytes = 64 << 20 << min(max(bits.Len32(xccs)-1, 1), 3)
	p := &Program{BufferBytes: b.bufferBytes, Unsampled: []Batch{{b.sweep(Write, 1)}}}
	twice := func(l Launch) Batch { return Batch{l, l} }
	reads := slices.Repeat(Batch{b.sweep(Read, 4)}, 4)
	strided := twice(Launch{Kernel: Strided, Groups: 8 * b.cus, Rounds: 32})
	matrix := twice(Launch{Kernel: Matrix, Groups: 32 * b.cus, Rounds: 1024})
	vector := twice(Launch{Kernel: Vector, Groups: 32 * b.cus, Rounds: 512})
	resident := twice(b.spin(Resident, 4*b.cus, time.Millisecond))
	switch name {
	case Arithmetic:
		p.Sampled = []Batch{slices.Repeat(matrix, 2), slices.Repeat(vector, 2)}
	case Load:
		p.Sampled = []Batch{resident, strided}
	case Counting:
		p.Sampled = []Batch{resident, reads}
	case Everything:
		p.Unsampled = append(p.Unsampled, b.emptyKernels())
		p.Sampled = []Batch{
			b.emptyKernels(), slices.Repeat(Batch{b.sweep(Write, 4)}, 4), reads, strided, matrix, vector, resident,
			twice(Launch{Kernel: Chase, Groups: 2 * b.cus, Rounds: 512}),
			twice(Launch{Kernel: FewGroups, Groups: max(b.cus/8, 1), Rounds: 8192}),
			twice(Launch{Kernel: LDS, Groups: 16 * b.cus, Rounds: 512}),
			slices.Repeat(Batch{b.spin(Timer, 1, 100*time.Microsecond)}, 32),
			b.pulses(), b.shortReads(), b.shortWrites(),
		}
	default:
		return nil, fmt.Errorf("no program of kernels is called %q", name)
	}
	return p, nil
}

// builder makes launches that suit one GPU.
type builder struct {
	cus, xccs   uint32
	tickHz      float64
	bufferBytes int
}

// sweep goes over the whole buffer some times. Each workgroup moves 64 KiB, and then makes way for the next.
func (b builder) sweep(kernel string, times int) Launch {
	const rounds = 4
	return Launch{Kernel: kernel, Groups: uint32(times * (b.bufferBytes / (rounds * roundBytes))), Rounds: rounds}
}

func (b builder) spin(kernel string, groups uint32, length time.Duration) Launch {
	return Launch{Kernel: kernel, Groups: groups, Rounds: uint32(length.Seconds()*b.tickHz/TicksPerRound + 0.5)}
}

func (b builder) pause(microseconds int) Launch {
	return b.spin(Pause, 1, time.Duration(microseconds)*time.Microsecond)
}

// headStart occupies the GPU while the host queues short kernels, so that those then run without waiting for it.
func (b builder) headStart() Batch { return Batch{b.pause(3000)} }

func (b builder) emptyKernels() Batch {
	return append(b.headStart(), slices.Repeat(Batch{{Kernel: Empty, Groups: 1}}, 200)...)
}

// pulses fill the GPU with waves now and then. The pauses differ, so that no shift in time lays the pulses
// over each other.
func (b builder) pulses() Batch {
	batch := Batch{b.pause(250)}
	for i := range 12 {
		batch = append(batch, b.spin(Pulse, 2*b.cus, 100*time.Microsecond), b.pause(250+i*37%150))
	}
	return batch
}

// shortReads take about 3 us each. The pauses differ, so that the edges of samples fall all over them.
func (b builder) shortReads() Batch {
	batch, groups := b.headStart(), b.xccs<<20/roundBytes
	for i := range 600 {
		read := Launch{Kernel: ShortRead, Groups: groups, Rounds: 1, First: uint32(i) * groups}
		batch = append(batch, read, b.pause(1+i*7%11))
	}
	return batch
}

// shortWrites write what fits in L2, wait, and then read enough to evict whatever is still there.
func (b builder) shortWrites() Batch {
	var batch Batch
	groups := 2 * b.xccs << 20 / roundBytes
	for range 8 {
		batch = append(batch, Launch{Kernel: ShortWrite, Groups: groups, Rounds: 1}, b.pause(200),
			Launch{Kernel: Evict, Groups: 4 * groups, Rounds: 4, First: groups})
	}
	return batch
}
