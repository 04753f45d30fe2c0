package collective

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

const (
	us = int64(1000)
	ms = 1000 * us
)

// job is an invented run. In each step the host pauses, and then each GPU computes and joins a collective, some
// number of times.
type job struct {
	ranks, steps, perStep int
	// pause is the host's time before a step, and compute that of the kernels before a collective.
	pause, compute func(rank, step int) int64
	// beside is how long a kernel runs beside each collective.
	beside int64
	// clock gives a rank's time for a true one, and seen says whether its capture has a collective. If there is a
	// clock, each rank has a host of its own.
	clock func(rank int, ns int64) int64
	seen  func(rank, n int) bool
}

const transferNs = 200 * us

func constant(ns int64) func(int, int) int64 { return func(int, int) int64 { return ns } }

// run returns the GPUs, and how long each truly waited.
func (j job) run(t testing.TB) (gpus []GPU, waits []int64) {
	traces, waits := make([]capture.Trace, j.ranks), make([]int64, j.ranks)
	now, arrivals := 1000*ms, make([]int64, j.ranks)
	add := func(rank int, name string, queue uint64, begin, end int64) {
		if j.clock != nil {
			begin, end = j.clock(rank, begin), j.clock(rank, end)
		}
		traces[rank].Kernels = append(traces[rank].Kernels,
			capture.Kernel{Name: name, Queue: queue, LaunchNs: begin - us, BeginNs: begin, EndNs: end})
	}
	for n := range j.steps * max(j.perStep, 1) {
		step, first := n/max(j.perStep, 1), n%max(j.perStep, 1) == 0
		for rank := range j.ranks {
			begin := now
			if first {
				begin += j.pause(rank, step)
			}
			arrivals[rank] = begin + j.compute(rank, step)
			add(rank, "gemm", 1, begin, arrivals[rank])
		}
		last := slices.Max(arrivals)
		now = last + transferNs
		for rank, arrival := range arrivals {
			if j.seen == nil || j.seen(rank, n) {
				add(rank, "ncclDevKernel", 2, arrival, now)
				waits[rank] += last - arrival
			}
			if j.beside > 0 {
				add(rank, "gemm", 1, arrival, min(arrival+j.beside, now))
			}
		}
	}
	for rank := range traces {
		h := &capture.Header{Devices: []capture.Device{{}}}
		if j.clock != nil {
			h.Host = fmt.Sprint("node", rank)
		}
		gpus = append(gpus, GPU{Header: h, Log: logOf(t, h, &traces[rank], j.ranks)})
	}
	return gpus, waits
}

func logOf(t testing.TB, h *capture.Header, trace *capture.Trace, captures int) *Log {
	t.Helper()
	b := events.NewBuilder(h, events.Options{})
	defer b.Close()
	if err := b.Add(trace); err != nil {
		t.Fatal(err)
	}
	table, err := b.Build(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	logs, err := NewRecorder(h, captures).Logs(context.Background(), table)
	if err != nil {
		t.Fatal(err)
	}
	return logs[0]
}

func named(r *Result) (gpus []int) {
	for _, s := range r.Stragglers {
		gpus = append(gpus, s.GPU)
	}
	return gpus
}

// except gives some ranks more time than the usual.
func except(usual int64, more map[int]int64) func(int, int) int64 {
	return func(rank, _ int) int64 { return usual + more[rank] }
}

func TestStragglersAndTheirCauses(t *testing.T) {
	usual, pause := constant(2800*us), constant(100*us)
	for name, c := range map[string]struct {
		job
		want  []int
		cause Activity
		delay int64 // of the worst, in each step
	}{
		"alike": {job: job{pause: pause, compute: usual}},
		"late":  {job{pause: except(100*us, map[int]int64{2: 900 * us}), compute: usual}, []int{2}, HostWait, 900 * us},
		"slow":  {job{pause: pause, compute: except(2*ms, map[int]int64{0: ms})}, []int{0}, Computing, ms},
		"two": {
			job{pause: except(100*us, map[int]int64{1: 500 * us, 3: 900 * us}), compute: usual},
			[]int{3, 1}, HostWait, 900 * us,
		},
		"late at one collective of twenty": {
			job{perStep: 20, pause: except(0, map[int]int64{1: 900 * us}), compute: constant(50 * us)},
			[]int{1}, HostWait, 900 * us,
		},
		"slower, but begins earlier": {job: job{
			pause: except(ms, map[int]int64{1: -ms}), compute: except(2*ms, map[int]int64{1: ms}),
		}},
		"late while the others compute": {job: job{
			pause: except(0, map[int]int64{1: 900 * us}), compute: usual, beside: 2 * ms,
		}},
		"always last, by a hair": {job: job{pause: except(0, map[int]int64{1: 10 * us}), compute: usual}},
		"one long stall": {job: job{compute: usual, pause: func(rank, step int) int64 {
			return map[[2]int]int64{{1, 30}: 500 * ms}[[2]int{rank, step}]
		}}},
		"each in turn": {job: job{compute: usual, pause: func(rank, step int) int64 {
			return map[bool]int64{true: ms}[rank == step%4]
		}}},
	} {
		c.ranks, c.steps = 4, 60
		gpus, _ := c.run(t)
		r := Compare(gpus)
		if !slices.Equal(named(r), c.want) {
			t.Errorf("%s: the stragglers are %+v, want %v", name, r.Stragglers, c.want)
		} else if c.want != nil {
			if s := r.Stragglers[0]; s.Cause != c.cause || math.Abs(float64(s.DelayNs)/float64(60*c.delay)-1) > 0.03 {
				t.Errorf("%s: %+v, want %v for %d ns in each step", name, s, c.cause, c.delay)
			}
		}
	}
}

// Hosts' clocks differ by hours and drift, captures begin and end mid-run and miss calls, and every rank is noisy.
func TestRandomJobs(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 22))
		j := job{ranks: 2 + random.IntN(7), steps: 80, perStep: 1 + random.IntN(3)}
		late := map[int]int64{}
		var want []int
		for _, rank := range random.Perm(j.ranks)[:random.IntN(j.ranks/2+1)] {
			late[rank], want = 700*us+random.Int64N(ms), append(want, rank)
		}
		j.pause = func(rank, _ int) int64 { return late[rank] + int64(random.ExpFloat64()*60e3) }
		j.compute = func(int, int) int64 { return ms + random.Int64N(50*us) }
		offsets, drifts, from := make([]int64, j.ranks), make([]float64, j.ranks), make([]int, j.ranks)
		for rank := range offsets {
			offsets[rank], drifts[rank] = random.Int64N(3600_000*ms), 100e-6*(random.Float64()-0.5)
			from[rank] = random.IntN(20)
		}
		j.clock = func(rank int, ns int64) int64 { return offsets[rank] + ns + int64(drifts[rank]*float64(ns)) }
		whole := seed%2 == 0
		if !whole {
			j.seen = func(rank, n int) bool { return n >= from[rank] && random.IntN(20) > 0 }
		}
		gpus, waits := j.run(t)
		r := Compare(gpus)
		got := named(r)
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("seed %d: the stragglers of %d ranks are %v, want %v", seed, j.ranks, got, want)
		}
		for rank, c := range r.GPUs {
			if c.Matched < c.Calls*2/3 || whole && math.Abs(float64(*c.WaitNs-waits[rank])) > float64(c.Calls*us) {
				t.Errorf("seed %d: rank %d matched %d of %d calls and waited %d ns, want %d",
					seed, rank, c.Matched, c.Calls, orZero(c.WaitNs), waits[rank])
			}
		}
	}
}

func TestJobsThatDoNotWorkTogetherAreNotMatched(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noisy := func(int, int) int64 { return random.Int64N(2 * ms) }
	for _, clock := range []func(int, int64) int64{nil, func(_ int, ns int64) int64 { return ns }} {
		a, _ := job{ranks: 1, steps: 200, pause: noisy, compute: constant(ms), clock: clock}.run(t)
		b, _ := job{ranks: 1, steps: 200, pause: noisy, compute: constant(ms), clock: clock}.run(t)
		if r := Compare(append(a, b...)); r.GPUs[0].Matched > 0 || r.GPUs[0].WaitNs != nil {
			t.Errorf("%d calls were matched", r.GPUs[0].Matched)
		}
	}
}

func TestExposedTimeIsAUnion(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 50 {
		var trace capture.Trace
		var running [2][400]bool
		for i := range 40 {
			k := capture.Kernel{Name: []string{"nccl", "gemm"}[i%2], Queue: uint64(i), BeginNs: 1 + random.Int64N(360)}
			k.EndNs = k.BeginNs + random.Int64N(30)
			for ns := k.BeginNs; ns < k.EndNs; ns++ {
				running[i%2][ns] = true
			}
			trace.Kernels = append(trace.Kernels, k)
		}
		var all, exposed int64
		for ns, communicates := range running[0] {
			if communicates {
				if all++; !running[1][ns] {
					exposed++
				}
			}
		}
		log := logOf(t, &capture.Header{Devices: []capture.Device{{}}}, &trace, 1)
		if log.collectiveNs != all || log.exposedNs != exposed || len(log.calls) != 20 {
			t.Fatalf("%d calls of %d ns, %d exposed; want %d and %d",
				len(log.calls), log.collectiveNs, log.exposedNs, all, exposed)
		}
	}
}

// BenchmarkManyRanks has more collectives than are kept, and a clock for each rank.
func BenchmarkManyRanks(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	gpus, _ := job{
		ranks: 512, steps: 2100, pause: except(0, map[int]int64{77: 900 * us}),
		compute: func(int, int) int64 { return 3*ms + random.Int64N(50*us) },
		clock:   func(rank int, ns int64) int64 { return ns + int64(rank)*7777*ms },
	}.run(b)
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportAllocs()
	for b.Loop() {
		if r := Compare(gpus); !slices.Equal(named(r), []int{77}) || !r.Cut {
			b.Fatal(named(r))
		}
	}
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "MiB-of-logs")
}
