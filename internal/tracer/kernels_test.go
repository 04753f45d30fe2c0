package tracer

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

	"github.com/rocspm/rocspm/internal/boottime"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

const (
	step = "_Z4stepv"
	// The runtime maps ticks to time by clock pairs that a busy machine can tear apart.
	clockSlack = int64(20 * time.Millisecond)
)

// onGPU runs a mode of hip.c or hsa.c on the mock driver, with the profiler lock refused.
func onGPU(t *testing.T, b build, c mockkfd.Config, program, mode string) (r *recording, m *mockkfd.Mock, stats Stats, stdout string) {
	t.Helper()
	c.RefuseLock = true
	r, m = record(t), mockkfd.New(t, c)
	cmd := r.trace(b, m.Command(b.gpuProgram(t, program), mode, kernels(t)))
	var out bytes.Buffer
	cmd.Stdout = &out
	stats = r.finish(cmd)
	return r, m, stats, out.String()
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
		if i < 0 || k.BeginNs < k.LaunchNs-clockSlack || k.EndNs < k.BeginNs || k.EndNs > boottime.Now()+clockSlack {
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
		r, m, stats, _ := onGPU(t, b, mockkfd.Config{}, "hip", "threads")
		checkLaunches(t, r.Trace, 6)
		checkCounting(t, m, 3)
		if stats.Runtimes != 1 || stats.Queues < 3 || stats.CountingQueues != stats.Queues || stats.Dropped != 0 || len(r.notices) > 0 {
			t.Errorf("got %+v, %v", stats, r.notices)
		}
	}, plain, address, thread)
}

func TestHIPWorkers(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		r, _, stats, _ := onGPU(t, b, mockkfd.Config{}, "hip", "workers")
		checkLaunches(t, r.Trace, 2)
		checkKilledWriter(t, r.Markers)
		if stats.Processes != 4 || stats.Runtimes != 2 {
			t.Errorf("got %+v", stats)
		}
	}, plain, address)
}

// Libraries pick their kernels by timing them, so tracing must not change what events measure.
func TestHIPEventsOnTwoGPUs(t *testing.T) {
	t.Parallel()
	const kernelTime = 20 * time.Millisecond
	r, m, _, out := onGPU(t, plain, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300X, mockkfd.MI300X}, KernelTime: kernelTime}, "hip", "events")
	checkCounting(t, m, 2)
	ours := slices.DeleteFunc(r.Kernels, func(k capture.Kernel) bool { return k.Name != strings.Repeat("k", 5000) })
	theirs := strings.Fields(out)
	if len(ours) != 2 || len(theirs) != 2 {
		t.Fatalf("%d kernels were traced, and HIP timed %v", len(ours), theirs)
	}
	for gpu, k := range ours {
		if ns, _ := strconv.ParseInt(theirs[gpu], 10, 64); k.GPU != gpu || min(ns, k.EndNs-k.BeginNs) < int64(kernelTime/2) {
			t.Errorf("a kernel of %v on GPU %d: HIP says %d ns, and we %d ns on GPU %d", kernelTime, gpu, ns, k.EndNs-k.BeginNs, k.GPU)
		}
	}
}

func TestCountingWithoutARecorder(t *testing.T) {
	t.Parallel()
	m := mockkfd.New(t, mockkfd.Config{RefuseLock: true})
	cmd := m.Command(plain.gpuProgram(t, "hip"), "threads", kernels(t))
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
		r, m, stats, _ := onGPU(t, b, mockkfd.Config{}, "hsa", "reuse")
		if inside := launchedIn(t, r.Trace); len(inside) != 300 || len(r.Kernels) != 300 || stats.Dropped != 0 {
			t.Errorf("%d ranges have %d kernels; %+v", len(inside), len(r.Kernels), stats)
		}
		begins := map[int64]bool{}
		for _, k := range r.Kernels {
			if begins[k.BeginNs] = true; k.Workgroup[0] != 1024 {
				t.Fatalf("got %+v", k)
			}
		}
		if len(begins) != 300 {
			t.Errorf("only %d kernels have a time of their own", len(begins))
		}
		if checkCounting(t, m, 2); barriers(m, 150) != 0 {
			t.Error("barriers were added, which would serialize the kernels")
		}
	}, plain, address, thread)
}

func TestSignalThatCountsSeveralKernels(t *testing.T) {
	t.Parallel()
	r, m, stats, _ := onGPU(t, address, mockkfd.Config{}, "hsa", "shared")
	if len(r.Kernels) != 3 || r.Kernels[2].Grid[0] != 1 || stats.Dropped != 3 || barriers(m, 6) != 2+3 {
		t.Errorf("got %+v, %+v, %v", r.Kernels, stats, m.Events("destroy-queue"))
	}
}

func TestLaunchesThatTheRuntimeDefers(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		r, _, _, _ := onGPU(t, b, mockkfd.Config{}, "hsa", "overflow")
		if got := len(launchedIn(t, r.Trace)[r.Markers[0]]); got != 100 {
			t.Errorf("the range has %d kernels", got)
		}
	}, plain, thread)
}

func TestCooperativeQueue(t *testing.T) {
	t.Parallel()
	r, m, _, _ := onGPU(t, address, mockkfd.Config{}, "hsa", "cooperative")
	if checkCounting(t, m, 1); !strings.Contains(r.notices["trace_queue"], "cooperative") {
		t.Errorf("got %v", r.notices)
	}
}

func TestTablePositionsAreAMDs(t *testing.T) {
	amd, err := os.ReadFile(filepath.Join(testenv.ROCm(t), "include/hsa/hsa_api_trace.h"))
	must(t, err)
	want := map[string]int{}
	for _, table := range regexp.MustCompile(`(?s)struct (?:CoreApi|AmdExt)Table \{.*?\n\};`).FindAll(amd, -1) {
		for i, entry := range regexp.MustCompile(`(\w+)_fn;`).FindAllSubmatch(table, -1) {
			want[string(entry[1])] = 2 + i
		}
	}
	ours, err := sources.ReadFile("inapp/runtime.h")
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
