package inapp

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/testenv"
)

const (
	step = "_Z4stepv"
	// The runtime maps ticks to time by clock pairs that a busy machine can tear apart.
	clockSlack = int64(20 * time.Millisecond)
)

// gpuRun is a mode of hip.c or hsa.c that has run on the mock driver.
type gpuRun struct {
	*recording
	mock   *mockkfd.Mock
	stats  Stats
	stdout string
}

// onGPU runs a program, with the profiler lock refused. The words are its name, its mode, and any count.
// Tools are other libraries to preload.
func onGPU(t *testing.T, b build, c mockkfd.Config, words string, tools ...string) gpuRun {
	t.Helper()
	return onGPUWith(t, b, c, Settings{}, words, tools...)
}

// onGPUWith is onGPU with the recorder's settings.
func onGPUWith(t *testing.T, b build, c mockkfd.Config, settings Settings, words string, tools ...string) gpuRun {
	t.Helper()
	c.RefuseLock = true
	run := gpuRun{recording: record(t), mock: mockkfd.New(t, c)}
	run.server.Configure(func(s *Settings) { *s = settings })
	args := strings.Fields(words)
	cmd := run.mock.Command(b.gpuProgram(t, args[0], c), slices.Insert(args[1:], 1, kernels(t))...)
	for _, tool := range tools {
		cmd.Env = Environ(cmd.Env, tool, "")
	}
	var out bytes.Buffer
	cmd.Stdout = &out
	run.stats = run.finish(run.trace(b, cmd))
	run.stdout = out.String()
	return run
}

// named returns the kernels of one name, without HIP's own.
func named(trace capture.Trace, name string) []capture.Kernel {
	return slices.DeleteFunc(slices.Clone(trace.Kernels), func(k capture.Kernel) bool { return k.Name != name })
}

// launchedIn counts the kernels of each range, by who launched them and when.
func launchedIn(t *testing.T, trace capture.Trace) map[capture.Marker][]capture.Kernel {
	t.Helper()
	inside := map[capture.Marker][]capture.Kernel{}
	for _, k := range trace.Kernels {
		if k.Name != step {
			continue // HIP's own
		}
		i := slices.IndexFunc(trace.Markers, func(m capture.Marker) bool {
			return m.PID == k.PID && m.TID == k.TID && m.BeginNs <= k.LaunchNs && k.LaunchNs <= m.EndNs
		})
		if i < 0 || k.BeginNs < k.LaunchNs-clockSlack || k.EndNs < k.BeginNs || k.EndNs > sys.BootNs()+clockSlack {
			t.Fatalf("no range has launched %+v, or its times are wrong", k)
		}
		inside[trace.Markers[i]] = append(inside[trace.Markers[i]], k)
	}
	return inside
}

// checkLaunches checks the work of launch in hip.c.
func checkLaunches(t *testing.T, trace capture.Trace, threads int) {
	t.Helper()
	inside := launchedIn(t, trace)
	if len(inside) != threads {
		t.Errorf("%d ranges have kernels, want %d", len(inside), threads)
	}
	for marker, kernels := range inside {
		for _, k := range kernels {
			if marker.Name != fmt.Sprint("thread ", k.Grid[0]/64-1) || k.Grid[1] != 8 || k.Grid[2] != 3 ||
				k.Workgroup != [3]uint32{64, 4, 1} || k.GPU != 0 || k.Queue != kernels[0].Queue || len(kernels) != 20 {
				t.Fatalf("%q has %d kernels, such as %+v", marker.Name, len(kernels), k)
			}
		}
	}
}

// checkCounting checks that counting was on before the first of launch's kernels in each queue.
func checkCounting(t *testing.T, m *mockkfd.Mock, queues int) {
	t.Helper()
	counted := 0
	for _, e := range m.Events("dispatch") {
		counted += e.Fields["counting"]
	}
	if counted < queues {
		t.Errorf("fewer than %d queues counted: %v", queues, m.Events("dispatch"))
	}
}

func TestHIPThreads(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		r := onGPU(t, b, mockkfd.Config{}, "hip threads")
		checkLaunches(t, r.Trace, 6)
		checkCounting(t, r.mock, 3)
		s := r.stats
		if s.Runtimes != 1 || s.Queues < 3 || s.CountingQueues != s.Queues || s.Dropped != 0 || len(r.notices) > 0 {
			t.Errorf("got %+v, %v", s, r.notices)
		}
	}, plain, address, thread)
}

func TestHIPWorkers(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		r := onGPU(t, b, mockkfd.Config{}, "hip workers")
		checkLaunches(t, r.Trace, 2)
		checkKilledWriter(t, r.Markers)
		if r.stats.Processes != 4 || r.stats.Runtimes != 2 {
			t.Errorf("got %+v", r.stats)
		}
	}, plain, address)
}

// Libraries pick their kernels by timing them, so tracing must not change what events measure.
func TestHIPEventsOnTwoGPUs(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		c.GPUs = []mockkfd.Model{mockkfd.MI300X, mockkfd.MI300X}
		c.KernelTime = 20 * time.Millisecond
		r := onGPU(t, plain, c, "hip events")
		checkCounting(t, r.mock, 2)
		ours, theirs := named(r.Trace, strings.Repeat("k", 5000)), strings.Fields(r.stdout)
		if len(ours) != 2 || len(theirs) != 2 {
			t.Fatalf("%d kernels were traced, and HIP timed %v", len(ours), theirs)
		}
		for gpu, k := range ours {
			ns, _ := strconv.ParseInt(theirs[gpu], 10, 64)
			if k.GPU != gpu || min(ns, k.EndNs-k.BeginNs) < int64(c.KernelTime/2) {
				t.Errorf("a kernel of %v on GPU %d: HIP says %d ns, and we %+v", c.KernelTime, gpu, ns, k)
			}
		}
	})
}

// The kernel names v100, a40 and s70, and has 4096 bytes of LDS. Registers are allotted in steps:
// VGPRs of 4, VGPRs with AGPRs of 8, and SGPRs, with up to 6 special ones, of 16.
func TestResources(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		r := onGPU(t, plain, c, "hip resources")
		scratch, err := strconv.Atoi(strings.TrimSpace(r.stdout))
		must(t, err)
		heavy := named(r.Trace, "heavy")
		if len(heavy) != 2 || scratch < 400 {
			t.Fatalf("got %+v, and HIP says %d bytes of scratch", heavy, scratch)
		}
		want := capture.Resources{VGPRs: 104, AGPRs: 48, SGPRs: 80, LDSBytes: 4096, ScratchBytes: uint32(scratch)}
		for _, k := range heavy {
			if k.Resources != want {
				t.Errorf("got %+v, want %+v", k.Resources, want)
			}
			want.LDSBytes += 512
		}
	})
}

func TestHIPCooperativeLaunches(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		r := onGPU(t, plain, c, "hip cooperative")
		if got := named(r.Trace, step); len(got) != 3 || got[0].Grid[0] != 5*64 || len(r.notices) > 0 {
			t.Errorf("got %+v, %v", got, r.notices)
		}
	})
}

// SIGTERM, SIGKILL, exec and _exit.
func TestWorkersThatEndSuddenly(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		r := onGPU(t, plain, c, "hip sudden-ends")
		if got := len(named(r.Trace, step)); got != 4*10 || r.stats.Dropped+r.stats.Unfinished.Count != 0 {
			t.Errorf("got %d kernels, %+v", got, r.stats)
		}
	})
}

func TestKernelsCutOffByDeathAreCounted(t *testing.T) {
	t.Parallel()
	c := mockkfd.Config{}
	r := record(t)
	cmd := r.trace(plain, mockkfd.New(t, c).Command(plain.gpuProgram(t, "hip", c), "stuck", kernels(t)))
	meet(t, cmd)()
	_ = cmd.Wait() // it kills itself
	stats := r.close()
	if stats.Unfinished.Count != 3 || len(named(r.Trace, step)) != 1 {
		t.Errorf("got %+v, %+v", r.Kernels, stats)
	}
}

func TestNoSignalIsLeaked(t *testing.T) {
	t.Parallel()
	c := mockkfd.Config{ROCm7: true}
	m := mockkfd.New(t, c)
	for _, mode := range []string{"resources", "events", "two-kinds"} {
		program := plain.gpuProgram(t, "hip", c)
		alone := stderrOf(t, m.Command(program, mode, kernels(t)))
		if traced := stderrOf(t, record(t).trace(plain, m.Command(program, mode, kernels(t)))); traced != alone {
			t.Errorf("traced, it says %q; alone, %q", traced, alone)
		}
	}
}

func TestCountingWithoutARecorder(t *testing.T) {
	t.Parallel()
	m := mockkfd.New(t, mockkfd.Config{RefuseLock: true})
	cmd := m.Command(plain.gpuProgram(t, "hip", mockkfd.Config{}), "threads", kernels(t))
	cmd.Env = Environ(cmd.Env, plain.library(t), "")
	must(t, failure(cmd))
	checkCounting(t, m, 3)
}

func barriers(m *mockkfd.Mock, dispatches int) (count int) {
	for _, e := range m.Events("destroy-queue") {
		if e.Fields["dispatches"] == dispatches {
			count += e.Fields["barriers"]
		}
	}
	return count
}

// The program also shuts the runtime down and starts it again.
func TestSignalsThatAreReusedAtOnce(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		r := onGPU(t, b, mockkfd.Config{}, "hsa reuse")
		if inside := launchedIn(t, r.Trace); len(inside) != 300 || len(r.Kernels) != 300 || r.Dropped != 0 {
			t.Errorf("%d ranges have %d kernels; %+v", len(inside), len(r.Kernels), r.stats)
		}
		begins := map[int64]bool{}
		for _, k := range r.Kernels {
			begins[k.BeginNs] = true
			if k.Workgroup[0] != 1024 {
				t.Fatalf("got %+v", k)
			}
		}
		if len(begins) != 300 {
			t.Errorf("only %d kernels have a time of their own", len(begins))
		}
		checkCounting(t, r.mock, 2)
		if barriers(r.mock, 150) != 0 {
			t.Error("barriers were added, which would serialize the kernels")
		}
	}, plain, address, thread)
}

// Such a signal holds the times of only one, and timing the others would take a wait between them.
func TestSignalThatCountsSeveralKernels(t *testing.T) {
	t.Parallel()
	r := onGPU(t, address, mockkfd.Config{}, "hsa shared")
	if len(r.Kernels) != 0 || r.stats.Dropped != 6 || barriers(r.mock, 6) != 2 {
		t.Errorf("got %+v, %+v, %v", r.Kernels, r.stats, r.mock.Events("destroy-queue"))
	}
}

func TestTablePositionsAreAMDs(t *testing.T) {
	amd, err := os.ReadFile(filepath.Join(testenv.ROCm(t), "include/hsa/hsa_api_trace.h"))
	must(t, err)
	want := map[string]int{"hsa_amd_queue_create": 88} // which is newer than this header
	for _, table := range regexp.MustCompile(`(?s)struct (?:CoreApi|AmdExt)Table \{.*?\n\};`).FindAll(amd, -1) {
		for i, entry := range regexp.MustCompile(`(\w+)_fn;`).FindAllSubmatch(table, -1) {
			want[string(entry[1])] = 2 + i
		}
	}
	ours, err := sources.ReadFile("c/runtime.h")
	must(t, err)
	entries := regexp.MustCompile(`(hsa_\w+) = (\d+)`).FindAllStringSubmatch(string(ours), -1)
	for _, entry := range entries {
		if position := strconv.Itoa(want[entry[1]]); entry[2] != position {
			t.Errorf("%s is at %s, not %s", entry[1], position, entry[2])
		}
	}
	if len(entries) < 20 {
		t.Errorf("only %d entries were compared", len(entries))
	}
}
