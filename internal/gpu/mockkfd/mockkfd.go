// Package mockkfd runs AMD's real runtime without a GPU, for tests. It builds the mock kernel
// driver in testdata, writes a topology for it, and gives the environment for a child process.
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
	CompileFlags []string // for the mock itself
	ROCm7        bool     // run programs on ROCm 7.2, not 6.3.3
	GPUs         []Model
	Minimal      bool // no driver version, PCI address, unique id or clock rate in sysfs

	MainlineRequest bool // interface 1.23, with the profiler ioctl at its new number
	MainlineLayout  bool // the profiler's union at byte 4, not 8

	OpenError    syscall.Errno // for /dev/kfd
	NoProfiler   bool          // no profiler ioctl
	NoSPM        bool          // no SPM ioctl
	RefuseLock   bool          // no CAP_PERFMON
	BusyLocks    int           // this many tries for the lock find it taken
	BusyAcquires int           // and this many for the SPM unit
	FailSwap     int           // this swap fails, counting from 1
	HangStop     bool          // the stop packet never completes

	KernelTime time.Duration // how long each dispatch takes
}

// Mock is a machine for child processes to run on.
type Mock struct {
	// Env is a whole environment: this process's, with the mock preloaded and the runtime on the
	// library path. Later entries override earlier ones, as in os/exec.
	Env []string

	t      testing.TB
	log    string
	loader []string // what a program's arguments follow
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
	m := &Mock{t: t, log: filepath.Join(t.TempDir(), "driver.log")}
	if c.ROCm7 {
		rocm7 := testenv.ROCm7(t)
		m.loader = []string{filepath.Join(rocm7, "ld.so"), "--library-path", filepath.Join(rocm7, "lib")}
	}
	m.Env = slices.DeleteFunc(os.Environ(), func(e string) bool { return strings.Contains(e, "_VISIBLE_DEVICES=") })
	m.Env = append(m.Env, "LD_PRELOAD="+path, "LD_LIBRARY_PATH="+filepath.Join(rocm, "lib"),
		"ROCSPM_SYSFS="+Sysfs(t, c),
		"ROCSPM_SCOPE="+rand.Text(), "MOCKKFD_LOG="+m.log)
	m.Env = append(m.Env, c.knobs()...)
	t.Cleanup(func() {
		for _, e := range m.Events("fault") {
			t.Errorf("the mock driver: %s", e.Text)
		}
	})
	return m
}

func (c Config) knobs() []string {
	gpus := "MOCKKFD_GPUS="
	for _, n := range c.nodes() {
		gpus += fmt.Sprintf("%d:%d:%d ", n.XCCs, n.SEs, n.device)
	}
	env := []string{gpus}
	for name, on := range map[string]bool{
		"MAINLINE_REQUEST": c.MainlineRequest, "MAINLINE_LAYOUT": c.MainlineLayout, "NO_PROFILER": c.NoProfiler,
		"NO_SPM": c.NoSPM, "REFUSE_LOCK": c.RefuseLock, "HANG_STOP": c.HangStop,
	} {
		if on {
			env = append(env, "MOCKKFD_"+name+"=1")
		}
	}
	for name, n := range map[string]int{
		"OPEN_ERRNO": int(c.OpenError), "BUSY_LOCKS": c.BusyLocks, "BUSY_ACQUIRES": c.BusyAcquires,
		"FAIL_SWAP": c.FailSwap, "KERNEL_NS": int(c.KernelTime),
	} {
		env = append(env, fmt.Sprintf("MOCKKFD_%s=%d", name, n))
	}
	return env
}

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

// Lane is one hardware counter. SE is -1 in a global block.
type Lane struct {
	GPU, XCC, SE    int
	Block           string
	Instance, Event int
}

// Value returns what a counter holds in the sample with the given timestamp. SQ events from 16 up
// have a high half. SQ_CYCLES is the exception: it holds the interval.
func (l Lane) Value(ticks uint64) uint32 {
	block := slices.Index([]string{"CPC", "CPF", "TCA", "TCC", "SPI", "SQ", "TA", "TCP", "TD"}, l.Block)
	base := 1009*l.GPU + 401*l.XCC + 211*(l.SE+1) + 577*block + 37*l.Instance + 3*l.Event
	value := uint32(uint64(base)+ticks) & 0xFFF
	if l.Block == "SQ" && l.Event >= 16 {
		value += 1 << 16
	}
	return value
}

// Ns returns the CLOCK_BOOTTIME at which the GPUs' clock, of 100 MHz, shows ticks.
func Ns(ticks uint64) int64 { return int64(ticks-1<<40) * 10 }
