// Package mockkfd runs AMD's real runtime without a GPU, for tests. It builds the mock kernel
// driver in testdata, writes a topology for it, and gives the environment for a child process.
//
// The mock is a C library that is preloaded in place of /dev/kfd and libdrm. A thread for each queue plays
// the GPU: kernels take time and compute nothing, and PM4 commands set the registers that shape the samples.
// Each process has its own mock, and all of them append to one log, which a test reads as Events.
package mockkfd

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/testenv"
)

// Config says what machine to imitate. Its zero value is one MI300X on which everything works.
type Config struct {
	// CompileFlags are added when the mock itself is compiled.
	CompileFlags []string
	// ROCm7 runs programs on ROCm 7.2, not 6.3.3.
	ROCm7 bool
	GPUs  []Model
	// Minimal leaves the driver version, PCI address, unique id, clock rate and list of processes out of sysfs.
	Minimal bool

	// MainlineRequest gives interface 1.23, which has the profiler ioctl at its new number.
	MainlineRequest bool
	// MainlineLayout puts the union of the profiler ioctl's arguments at byte 4, not 8.
	MainlineLayout bool

	// OpenError makes opening /dev/kfd fail.
	OpenError syscall.Errno
	// NoProfiler removes the profiler ioctl.
	NoProfiler bool
	// NoSPM removes the SPM ioctl.
	NoSPM bool
	// RefuseLock refuses the profiler lock, as for a user without CAP_PERFMON.
	RefuseLock bool
	// BusyLocks is how many tries for the lock find it taken.
	BusyLocks int
	// BusyAcquires is how many tries for the SPM unit find it taken.
	BusyAcquires int
	// FailSwap is the number of a swap that fails, counting from 1.
	FailSwap int
	// HangStop keeps the stop packet from ever completing.
	HangStop bool

	// KernelTime is how long each kernel takes.
	KernelTime time.Duration
	// KnownKernels checks the form of each dispatch of a rocm.Launcher, and that the GPU may
	// reach its code, its arguments and the memory that those name. The kernels must be those of package known.
	KnownKernels bool
	// HangKernel is the number of such a dispatch that never ends, counting from 1 in each queue.
	HangKernel int
	// OtherUsers is how many other processes the driver lists as having a queue on the first GPU.
	OtherUsers int

	// SlowClocks makes a reading of the clocks take 4 us, and every eighth 300 us.
	SlowClocks bool
	// NoLoss keeps a late recorder from losing samples, for tests that must not depend on the machine's load.
	NoLoss bool
	// LogKernels adds an Event for every kernel.
	LogKernels bool
	// Activities, if there are any, make the counts follow the kernels, in place of Lane.Value. The first is
	// that of an idle GPU. Number n, up to 3, is that of a kernel whose grid is KindZ + n deep.
	Activities []Activity
}

// Mock is a machine for child processes to run on.
type Mock struct {
	// Env is a whole environment: this process's, with the mock preloaded and the runtime on the
	// library path. Later entries override earlier ones, as in os/exec.
	Env []string
	// Sysfs is the root of its tree of sysfs.
	Sysfs string

	t     testing.TB
	log   string
	needs []string
	// loader is the command that runs a program on ROCm 7, which needs a newer glibc than the machine's.
	loader []string
}

func build(path string, flags []string) error {
	sources, _ := filepath.Glob(filepath.Join(testenv.Root(), "internal/gpu/mockkfd/testdata/*.c"))
	args := []string{"-shared", "-fPIC", "-fvisibility=hidden", "-O2", "-Wall", "-Wextra", "-Werror", "-pthread"}
	args = slices.Concat(args, flags, sources, []string{"-ldl", "-o", path})
	out, err := exec.Command("cc", args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("building the mock driver: %w\n%s", err, out)
	}
	return nil
}

// New sets up a machine. The package's TestMain must call testenv.Main. The test fails at its end
// if a process did what would fault or hang a real GPU.
func New(t testing.TB, c Config) *Mock {
	t.Helper()
	rocm := testenv.ROCm(t)
	testenv.Program(t, "cc")
	name := fmt.Sprint("libmockkfd.so ", c.CompileFlags)
	path := testenv.Once(t, name, func(path string) error { return build(path, c.CompileFlags) })
	m := &Mock{Sysfs: Sysfs(t, c), t: t, log: filepath.Join(t.TempDir(), "driver.log")}
	if c.ROCm7 {
		rocm7 := testenv.ROCm7(t)
		m.loader = []string{filepath.Join(rocm7, "ld.so"), "--library-path", filepath.Join(rocm7, "lib")}
	}
	m.Env = slices.DeleteFunc(os.Environ(), func(e string) bool { return strings.Contains(e, "_VISIBLE_DEVICES=") })
	inherited := len(m.Env)
	m.Env = append(m.Env, "LD_PRELOAD="+path, "LD_LIBRARY_PATH="+filepath.Join(rocm, "lib"),
		"ROCSPM_SYSFS="+m.Sysfs, "ROCSPM_SCOPE="+rand.Text(), "MOCKKFD_LOG="+m.log)
	m.Env = append(m.Env, c.settings()...)
	if c.Activities != nil {
		m.Env = append(m.Env, "MOCKKFD_ACTIVITY="+filepath.Join(t.TempDir(), "activity"), rates(t, c.Activities))
	}
	m.needs = slices.Clone(m.Env[inherited:])
	t.Cleanup(func() {
		for _, e := range m.Events("fault") {
			t.Errorf("the mock driver: %s", e.Text)
		}
	})
	return m
}

func (c Config) settings() []string {
	gpus := "MOCKKFD_GPUS="
	for _, n := range c.nodes() {
		gpus += fmt.Sprintf("%d:%d:%d ", n.XCCs, n.SEs, n.device)
	}
	env := []string{strings.TrimSpace(gpus)}
	for name, on := range map[string]bool{
		"MAINLINE_REQUEST": c.MainlineRequest, "MAINLINE_LAYOUT": c.MainlineLayout, "NO_PROFILER": c.NoProfiler,
		"NO_SPM": c.NoSPM, "REFUSE_LOCK": c.RefuseLock, "HANG_STOP": c.HangStop,
		"SLOW_CLOCKS": c.SlowClocks, "LOG_KERNELS": c.LogKernels, "NO_LOSS": c.NoLoss,
		"KNOWN_KERNELS": c.KnownKernels,
	} {
		if on {
			env = append(env, "MOCKKFD_"+name+"=1")
		}
	}
	for name, n := range map[string]int{
		"OPEN_ERRNO": int(c.OpenError), "BUSY_LOCKS": c.BusyLocks, "BUSY_ACQUIRES": c.BusyAcquires,
		"FAIL_SWAP": c.FailSwap, "KERNEL_NS": int(c.KernelTime), "HANG_KERNEL": c.HangKernel,
	} {
		env = append(env, fmt.Sprintf("MOCKKFD_%s=%d", name, n))
	}
	return env
}

// Needs returns the entries of Env that lead a program to the machine, for one whose environment is cleared.
// None has a space, unless there are several GPUs or any Activities.
func (m *Mock) Needs() []string { return m.needs }

// Args returns the command line that runs a program on the machine's ROCm.
func (m *Mock) Args(program string, args ...string) []string {
	return slices.Concat(m.loader, []string{program}, args)
}

// Command prepares a program to run on the machine. It is killed when the test ends.
func (m *Mock) Command(program string, args ...string) *exec.Cmd {
	args = m.Args(program, args...)
	cmd := exec.CommandContext(m.t.Context(), args[0], args[1:]...)
	cmd.Env = slices.Clone(m.Env)
	return cmd
}

// blocks are the hardware blocks, in the order in which testdata/sampler.c numbers them.
var blocks = []string{"CPC", "CPF", "TCA", "TCC", "SPI", "SQ", "TA", "TCP", "TD"}

// Lane is one hardware counter. SE is -1 in a global block.
type Lane struct {
	GPU, XCC, SE    int
	Block           string
	Instance, Event int
}

// Value returns what a counter holds in the sample with the given timestamp. SQ events from 16 up
// have a high half. SQ_CYCLES is the exception: it holds the interval.
func (l Lane) Value(ticks uint64) uint32 {
	block := slices.Index(blocks, l.Block)
	base := 1009*l.GPU + 401*l.XCC + 211*(l.SE+1) + 577*block + 37*l.Instance + 3*l.Event
	value := uint32(uint64(base)+ticks) & 0xFFF
	if l.Block == "SQ" && l.Event >= 16 {
		value += 1 << 16
	}
	return value
}

// Ns returns the CLOCK_BOOTTIME at which the GPUs' clock, of 100 MHz, shows ticks.
func Ns(ticks uint64) int64 { return int64(ticks-1<<40) * 10 }
