package known

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// counted is what testdata/cpu.c has seen a launch do.
type counted struct {
	Work
	DistinctBytes, Naps float64
	Slot                [SlotBytes]byte
}

// onCPU runs the kernel's own C, and collects its result. The run fails if it leaves the buffer.
func onCPU(t *testing.T, l *Launch, bufferBytes, ticksPerNap int) (c counted) {
	t.Helper()
	cc := testenv.Program(t, "cc")
	program := testenv.Once(t, "cpu", func(path string) error {
		out, err := exec.Command(cc, "-O1", "-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas", "-rdynamic",
			"-I", "testdata", "testdata/cpu.c", "-ldl", "-o", path).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	})
	l.Prepare(c.Slot[:], 0, 0, bufferBytes)
	run := exec.Command(program, l.Kernel, fmt.Sprint(l.Groups), fmt.Sprint(bufferBytes), fmt.Sprint(ticksPerNap))
	run.Stdin = bytes.NewReader(c.Slot[:])
	out, err := run.Output()
	if err == nil {
		err = json.Unmarshal(out, &c)
	}
	if err != nil {
		t.Fatalf("%+v: %v", *l, err)
	}
	l.Collect(c.Slot[:])
	return c
}

// oneOfEach returns the first launch of each kernel in the largest program.
func oneOfEach(t *testing.T) (launches Batch) {
	gpu, _ := counters.Lookup("mi300x")
	p, err := NewProgram(Everything, gpu, 100e6)
	if err != nil {
		t.Fatal(err)
	}
	for l := range Launches(p.Sampled...) {
		if !slices.ContainsFunc(launches, func(seen Launch) bool { return seen.Kernel == l.Kernel }) {
			launches = append(launches, *l)
		}
	}
	return launches
}

func TestKernelsDoTheirKnownWork(t *testing.T) {
	for _, l := range oneOfEach(t) {
		l.Groups = 3
		c := onCPU(t, &l, 1<<20, 50)
		if c.Work != l.Work() || !l.Right() {
			t.Errorf("%+v did %+v, and should do %+v and give %d", l, c.Work, l.Work(), l.Value())
		}
		// A byte that was used twice could come from a cache.
		if moved := c.ReadBytes + c.WriteBytes; moved > 0 && c.DistinctBytes != moved {
			t.Errorf("%s moved %v bytes, at only %v addresses", l.Kernel, moved, c.DistinctBytes)
		}
		late := int64(l.Result.EndTicks-l.Result.BeginTicks) - TicksPerRound*int64(l.Rounds)
		if c.Naps > 0 && (late < 0 || late >= 50) {
			t.Errorf("%+v ended %d ticks after its time", l, late)
		}
	}
}

func TestASweepCoversTheBufferEvenly(t *testing.T) {
	b := builder{bufferBytes: 1 << 20}
	for times := 1; times <= 2; times++ {
		l := b.sweep(Write, times)
		if c := onCPU(t, &l, b.bufferBytes, 0); c.DistinctBytes != 1<<20 || c.WriteBytes != float64(times<<20) {
			t.Errorf("%d times: %+v", times, c)
		}
	}
}

func TestNoArgumentMakesAKernelHarmful(t *testing.T) {
	const mostRounds = 1 << 16
	for _, kernel := range []string{Read, Write, Strided, Chase, Timer} {
		// The clock stands still, and the buffer is tiny.
		l := Launch{Kernel: kernel, Groups: 1, Rounds: math.MaxUint32, First: math.MaxUint32 - 1}
		onCPU(t, &l, 4096, 0)
		if l.Rounds = mostRounds; !l.Right() {
			t.Errorf("%+v did not end after %d rounds", l, mostRounds)
		}
	}
}

func TestProgramsAreModestOnEveryGPU(t *testing.T) {
	for _, model := range counters.Models() {
		gpu, _ := counters.Lookup(model)
		if _, err := CodeObject(gpu.Target); err != nil {
			t.Error(err)
		}
		for _, name := range []string{Everything, Arithmetic, Load, Counting} {
			p, err := NewProgram(name, gpu, 100e6)
			if err != nil {
				t.Fatal(err)
			}
			l2 := gpu.XCCs * map[string]int{"gfx90a": 8 << 20, "gfx942": 4 << 20, "gfx950": 4 << 20}[gpu.Target]
			if size := p.BufferBytes; size > 512<<20 || size&(size-1) != 0 || size < 10*l2 {
				t.Errorf("%s: a buffer of %d bytes", model, size)
			}
			for _, batch := range p.Batches() {
				// These rates are a tenth of what the slowest of these GPUs has, for each CU.
				var seconds float64
				for _, l := range batch {
					w := l.Work()
					seconds += ((w.ReadBytes+w.WriteBytes)/1.5e9 + w.MatrixFLOPs/170e9 + w.VectorFLOPs/20e9 +
						w.ConflictCycles/150e6) / float64(gpu.CUs)
				}
				if seconds > 0.2 || len(batch) > 2000 {
					t.Errorf("%s: %d launches from %s on take %.2f s", model, len(batch), batch[0].Kernel, seconds)
				}
			}
		}
	}
}
