package inapp

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
)

// check compares how many sequences of 1,000 kernels ran, in order, how many kernels were traced,
// and the codes of the notices.
func (r gpuRun) check(sequences, leastTraced, mostTraced int, notices ...string) {
	r.t.Helper()
	ran, traced := len(r.mock.Events("sequence")), len(named(r.Trace, step))
	if ran != sequences || traced < leastTraced || traced > mostTraced || r.Dropped != 0 {
		r.t.Errorf("%d sequences ran, and %d kernels were traced; %+v", ran, traced, r.stats)
	}
	if !slices.Equal(slices.Sorted(maps.Keys(r.notices)), notices) {
		r.t.Errorf("got %v, want %v", r.notices, notices)
	}
}

func TestSlotsReservedFarAhead(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		r := onGPU(t, b, mockkfd.Config{}, "hsa ahead")
		r.check(1, 1000, 1000)
		if got := len(launchedIn(t, r.Trace)[r.Markers[0]]); got != 1000 {
			t.Errorf("the range in which they were reserved has %d kernels", got)
		}
	}, plain, address)
}

// A program that goes around the runtime must still run. It is then no longer traced, and that is said.
func TestWaysOfSubmitting(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		onGPU(t, plain, c, "hsa ways 0").check(2, 2000, 2000)                   // compare and swap
		onGPU(t, plain, c, "hsa ways 1").check(2, 2000, 2000)                   // store
		onGPU(t, plain, c, "hsa ways 2").check(2, 1000, 1000, "trace_bypassed") // the index, directly
		onGPU(t, plain, c, "hsa ways 3").check(2, 1000, 1999, "trace_bypassed") // the doorbell, directly
	})
}

func TestPacketsFinishedAfterTheRing(t *testing.T) {
	t.Parallel()
	r := onGPU(t, plain, mockkfd.Config{}, "hsa ways 4")
	if ran := len(r.mock.Events("sequence")); ran != 2 || len(r.Kernels) < 2000 && r.notices["trace_bypassed"] == "" {
		t.Errorf("%d sequences ran, %d kernels were traced; %v", ran, len(r.Kernels), r.notices)
	}
}

func TestCooperativeQueue(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		r := onGPU(t, address, c, "hsa cooperative")
		r.check(2, 2000, 2000)
		checkCounting(t, r.mock, 1)
	})
}

func TestROCm10Queues(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		rocm10 := plain.program(t, "rocm10", "-shared")
		r := onGPU(t, plain, c, "hsa described 0", rocm10)
		r.check(2, 2000, 2000)
		checkCounting(t, r.mock, 2)

		r = onGPU(t, plain, c, "hsa described 3", rocm10) // It asks for device memory.
		r.check(2, 2000, 2000)
		checkCounting(t, r.mock, 2)

		r = onGPU(t, plain, c, "hsa described 9", rocm10) // It has a flag that is yet to be invented.
		r.check(2, 1000, 1000, "trace_ring")
		checkCounting(t, r.mock, 2)

		onGPU(t, plain, c, "hsa unseen", rocm10).check(1, 0, 0, "trace_unseen")
	})
}

// Only a compute queue that will be traced is moved to host memory, and its descriptor says so.
func TestPlacementOfQueues(t *testing.T) {
	t.Parallel()
	rocm10 := plain.program(t, "rocm10", "-shared")
	for noKernels, want := range map[bool]string{false: "0 0 3 3 ", true: "3 3 3 3 "} {
		r := onGPUWith(t, plain, mockkfd.Config{}, Settings{NoKernels: noKernels}, "hsa placement 3", rocm10)
		if r.stdout != want {
			t.Errorf("with NoKernels %v, the flags are %q, want %q", noKernels, r.stdout, want)
		}
	}
}

// The program checks that the indexes start at 0, and the mock driver that its first kernel runs.
func TestANewQueueStartsAtZero(t *testing.T) {
	const packets = 1000 + 10 // The program submits so many kernels and barriers.
	locked := []RecordedGPU{{ID: mockkfd.FirstGPUID, Locked: true}}
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		for way := range 6 {
			for _, settings := range []Settings{{}, {NoKernels: true}, {GPUs: locked}} {
				r := onGPUWith(t, plain, c, settings, fmt.Sprint("hsa from-zero ", way))
				traced, ours, counting := 1000, 0, 0
				if settings.NoKernels {
					traced = 0
				}
				if settings.GPUs != nil {
					counting = 1
				} else if way == 0 { // It takes the slots that it is given, so there is room for our packet.
					ours, counting = 1, 1
				}
				r.check(1, traced, traced)
				if r.stdout != fmt.Sprintln(packets+ours) || len(r.mock.Events("counting")) != ours ||
					r.stats.CountingQueues != counting {
					t.Errorf("way %d with %+v: the index ends at %q; %+v, %v",
						way, settings, r.stdout, r.stats, r.mock.Events("counting"))
				}
			}
		}
	})
}

// The mock driver, like AMD's firmware, reads a queue's profiling bit only at its first packet.
func TestTheApplicationsOwnTimesSurvive(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		c.KernelTime = time.Millisecond
		for _, settings := range []Settings{{}, {NoKernels: true}} {
			r := onGPUWith(t, plain, c, settings, "hsa own-times")
			checkCounting(t, r.mock, 1)
			if ticks, _ := strconv.Atoi(strings.TrimSpace(r.stdout)); ticks < 100_000 {
				t.Errorf("with %+v, a kernel of 1 ms took %q ticks of 10 ns", settings, r.stdout)
			}
		}
	})
}

// rocprofiler-sdk, under PyTorch's profiler, wraps queues so, and is loaded before us.
func TestAnotherToolSeesEveryKernel(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		for _, priority := range []string{"1", "2000"} {
			r := onGPU(t, plain, c, "hsa ways 0", plain.program(t, "wrapper", "-shared", "-DPRIORITY="+priority))
			r.check(2, 2000, 2000, "trace_wrapped")
			if strings.TrimSpace(r.stdout) != "2000" {
				t.Errorf("the tool of priority %s saw %s", priority, r.stdout)
			}
		}
	})
}
