package gate_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/gate"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// timed is the calls of one kernel at one grid, in microseconds.
type timed struct {
	name string
	grid uint32
	us   []float64
}

func calls(name string, count int, us float64) timed {
	k := timed{name: name, grid: 64}
	for i := range count {
		k.us = append(k.us, us*(1+0.002*float64(i%5-2)))
	}
	return k
}

func (k timed) at(grid uint32) timed { return timed{k.name, grid, k.us} }

func (k timed) with(us ...float64) timed { return timed{k.name, k.grid, slices.Concat(k.us, us)} }

// waiting returns the calls of a collective on four GPUs. The last to arrive takes only the time of the transfer.
func waiting(transferUs, waitUs float64) timed {
	return calls("ncclDevKernel_Generic", 25, transferUs).with(calls("", 75, transferUs+waitUs).us...)
}

// runOf returns a run that has only the times of its kernels.
func runOf(t *testing.T, kernels ...timed) *job.Run {
	t.Helper()
	h := &capture.Header{Devices: []capture.Device{{Product: "mi300x", Target: "gfx942", XCCs: 1}}}
	layout, err := ledger.NewLayout(h)
	if err != nil {
		t.Fatal(err)
	}
	r := &job.Run{Complete: true, Captures: []*analysis.Capture{{Name: "run.spm", Header: h, ExitStatus: new(0)}}}
	var accounts []*ledger.Account
	for _, k := range kernels {
		a := &ledger.Account{Key: events.Key{Kind: events.Kernel, Name: k.name}}
		a.Grid, a.Workgroup = [3]uint32{k.grid, 1, 1}, [3]uint32{64, 1, 1}
		for _, us := range k.us {
			a.Durations.Observe(int64(1000 * us))
		}
		accounts = append(accounts, a)
	}
	result := ledger.New(layout, accounts, nil).Result()
	for _, e := range result.Kernels {
		r.Kernels = append(r.Kernels, job.Entry{Entry: e, Kind: job.KernelEvent})
	}
	r.KernelNs = result.KernelNs
	return r
}

func sideOf(runs ...*job.Run) (s compare.Side) {
	for _, r := range runs {
		s.Runs = append(s.Runs, compare.Run{Whole: r})
	}
	return s
}

// program is a random set of kernels, with the ways in which their times vary.
type program struct {
	random  *rand.Rand
	kernels []kernelModel
	// apart is how much each kernel differs from run to run, and together how much they all do.
	apart, together float64
	// stalls is the chance that a call takes three times as long.
	stalls float64
}

type kernelModel struct {
	calls       int
	us, scatter float64
	// twoSizes says that every other call takes three times as long. cold is added to the first call.
	twoSizes bool
	cold     float64
}

func newProgram(seed uint64) *program {
	random := rand.New(rand.NewPCG(seed, 23))
	p := &program{random: random, apart: 0.01 * random.Float64(), together: 0.005 * random.Float64()}
	p.stalls = []float64{0, 0, 0.003}[random.IntN(3)]
	for range []int{1, 3, 10, 30, 120}[random.IntN(5)] {
		k := kernelModel{
			calls: []int{1, 2, 8, 30, 100, 300}[random.IntN(6)], us: 2 * math.Pow(100, random.Float64()),
			scatter: 0.005 + 0.045*random.Float64(), twoSizes: random.IntN(5) == 0,
		}
		if len(p.kernels) == 0 { // A program has some work that repeats.
			k.calls, k.us = 100, 100
		}
		if k.calls >= 8 && random.IntN(4) == 0 {
			k.cold = 20_000
		}
		p.kernels = append(p.kernels, k)
	}
	return p
}

// run returns a run in which the kernel at some position, or every kernel for -1, is slower by a factor.
func (p *program) run(t *testing.T, slow int, factor float64) *job.Run {
	vary := func(by float64) float64 { return math.Exp(by * p.random.NormFloat64()) }
	var all []timed
	clock := vary(p.together)
	for i, m := range p.kernels {
		k, us := timed{name: fmt.Sprintf("k%d_", i), grid: 64}, m.us*clock*vary(p.apart)
		if i == slow || slow < 0 {
			us *= factor
		}
		for call := range m.calls {
			k.us = append(k.us, us*vary(m.scatter))
			if m.twoSizes && call%2 == 1 {
				k.us[call] *= 3
			}
			if p.random.Float64() < p.stalls {
				k.us[call] *= 3
			}
		}
		k.us[0] += m.cold * p.random.Float64()
		all = append(all, k)
	}
	return runOf(t, all...)
}

// heaviest returns the kernel that takes most time, of those with enough calls to be measured.
func (p *program) heaviest() (at int) {
	for i, k := range p.kernels {
		if best := p.kernels[at]; k.calls >= 30 && float64(k.calls)*k.us > float64(best.calls)*best.us {
			at = i
		}
	}
	return at
}

func TestLikeRunsPassAndTwiceTheLimitFails(t *testing.T) {
	const programs = 45
	outcomes := map[string]map[gate.Outcome]int{}
	for seed := range uint64(programs) {
		p := newProgram(seed)
		side := func(runs, slow int, factor float64) compare.Side {
			var all []*job.Run
			for range runs {
				all = append(all, p.run(t, slow, factor))
			}
			return sideOf(all...)
		}
		runs := []int{1, 1, 3}[seed%3]
		before := side(runs, 0, 1)
		for name, after := range map[string]compare.Side{
			"like": side(runs, 0, 1), "one slower": side(runs, p.heaviest(), 1.1), "all slower": side(runs, -1, 1.1),
		} {
			c := compare.Sides(before, after)
			for _, rule := range []string{"time>+5%", "p50>+5%", "p99>+5%"} {
				check, key := try(t, after.Runs[0].Whole, c, rule), name+" "+rule
				if outcomes[key] == nil {
					outcomes[key] = map[gate.Outcome]int{}
				}
				outcomes[key][check.Outcome]++
				if name != "like" && !check.Failed {
					t.Errorf("program %d, %s: %s. %s", seed, key, check.Outcome, check.Reason)
				}
			}
		}
	}
	for key, counts := range outcomes {
		t.Log(key, counts)
		// One stall can move a percentile of few calls by any amount, which may leave a rule undecided.
		tooOften := counts[gate.Failed] > programs/20 || counts[gate.Undecided] > programs/10
		if strings.HasPrefix(key, "like") && tooOften {
			t.Errorf("%s: %v", key, counts)
		}
	}
}

// Runs whose kernels differ by as much as the limit fail no more often than quiet ones, if the repeats show that.
func TestRepeatsTeachTheNoiseBetweenRuns(t *testing.T) {
	const programs = 100
	failed := 0
	for seed := range uint64(programs) {
		p := newProgram(seed)
		p.kernels, p.apart, p.together = p.kernels[:min(len(p.kernels), 10)], 0.05, 0.05
		runs := func() []*job.Run { return []*job.Run{p.run(t, 0, 1), p.run(t, 0, 1), p.run(t, 0, 1)} }
		after := runs()
		if try(t, after[0], compare.Sides(sideOf(runs()...), sideOf(after...)), "time>+2%").Failed {
			failed++
		}
	}
	if failed > programs*5/100 {
		t.Errorf("%d of %d like comparisons failed", failed, programs)
	}
}

func TestWhatFailsPassesAndCannotBeJudged(t *testing.T) {
	gemm, norm := calls("Cijk_MT128x64", 100, 100), calls("norm", 100, 20)
	var many, manySlower []timed
	for i := range 300 {
		many = append(many, calls(fmt.Sprint("k", i), 10, 10))
		manySlower = append(manySlower, calls(fmt.Sprint("k", i), 10, 11))
	}
	type list = []timed
	const anyTime, passed, failed, undecided = "time>+5%", gate.Passed, gate.Failed, gate.Undecided
	for _, c := range []struct {
		name          string
		before, after list
		rule          string
		want          gate.Outcome
	}{
		{"a lone small kernel", list{gemm, calls("a", 1, 2)}, list{gemm, calls("a", 1, 4)}, anyTime, passed},
		{
			"that kernel by name",
			list{gemm, calls("a", 1, 2)}, list{gemm, calls("a", 1, 4)}, "kernel:^a$:time>+5%", undecided,
		},
		{
			"a small kernel that explodes",
			list{gemm, calls("a", 10, 2)}, list{gemm, calls("a", 10, 40)}, anyTime, failed,
		},
		{"a lone call, a bit slower", list{calls("a", 1, 1000)}, list{calls("a", 1, 1100)}, anyTime, undecided},
		{"a lone call, far slower", list{calls("a", 1, 1000)}, list{calls("a", 1, 2000)}, anyTime, failed},
		{"many small kernels", many, manySlower, anyTime, failed},
		{"their p99", many, manySlower, "p99>+5%", failed},
		{"another tile", list{gemm, norm}, list{calls("Cijk_MT64x64", 100, 300), norm}, "kernel:Cijk:time>+5%", failed},
		{"by its old name", list{gemm, norm}, list{calls("x", 100, 110), norm}, "kernel:MT128:time>+5%", failed},
		{"its p99", list{gemm, norm}, list{calls("x", 100, 110), norm}, "kernel:MT128:p99>+5%", failed},
		{"a faster tile", list{gemm, norm}, list{calls("Cijk_MT64x64", 100, 90), norm}, anyTime, passed},
		{"the only kernel", list{gemm}, list{calls("x", 200, 300)}, anyTime, failed},
		{"another grid", list{gemm, norm}, list{calls(gemm.name, 100, 300).at(128), norm}, anyTime, failed},
		{
			"one of two grids", list{gemm, gemm.at(128)}, list{gemm, calls(gemm.name, 100, 120).at(256)},
			"kernel:Cijk:time>+5%", failed,
		},
		{
			"half of the calls move",
			list{calls("a", 200, 50), norm}, list{calls("a", 100, 50), calls("b", 100, 90), norm},
			"kernel:^a$:time>+5%", failed,
		},
		{
			"half move at no cost",
			list{calls("a", 200, 50), norm}, list{calls("a", 100, 50), calls("b", 100, 50), norm},
			anyTime, passed,
		},
		{
			"calls move to a kernel in use", list{gemm, calls("b", 100, 200), norm, calls("c", 100, 500)},
			list{calls("b", 200, 200), norm, calls("c", 100, 500)}, anyTime, failed,
		},
		{
			"fused",
			list{gemm, norm, calls("c", 100, 30)}, list{calls("x", 100, 115), calls("c", 100, 30)}, anyTime, passed,
		},
		{
			"split",
			list{gemm, norm}, list{calls("x", 100, 90), calls("y", 100, 30), norm}, "kernel:Cijk:time>+5%", failed,
		},
		{"a new kernel", list{gemm}, list{gemm, calls("copy", 50, 30)}, anyTime, failed},
		{"a new small kernel", list{gemm}, list{gemm, calls("copy", 50, 1)}, anyTime, passed},
		{"a kernel fewer", list{gemm, norm}, list{gemm}, anyTime, passed},
		{"that kernel by name", list{gemm, norm}, list{gemm}, "kernel:norm:time>+5%", undecided},
		{"a cold call", list{calls("a", 200, 100).with(2e4)}, list{calls("a", 200, 200).with(2e4)}, anyTime, failed},
		{"a colder call", list{gemm.with(2e3)}, list{gemm.with(9e4)}, anyTime, passed},
		{
			"many cold calls", list{gemm.with(2e4, 2e4, 3e4)}, list{calls(gemm.name, 100, 200).with(2e4, 3e4, 1e4)},
			anyTime, failed,
		},
		{"a slow tail", list{gemm}, list{calls(gemm.name, 85, 100).with(calls("", 15, 200).us...)}, "p99>+5%", failed},
		{
			"a jittery tail", list{calls("a", 3000, 2)}, list{calls("a", 2900, 2).with(calls("", 100, 2.15).us...)},
			"p99>+5%", passed,
		},
		{
			"a context grows", list{gemm, calls("cat", 50, 20), calls("cat", 150, 20).at(128)},
			list{gemm, calls("cat", 50, 20).at(128), calls("cat", 150, 20).at(192)}, anyTime, passed,
		},
		{"a few huge calls", list{gemm}, list{calls(gemm.name, 97, 100).with(1e4, 1e4, 1e4)}, anyTime, undecided},
		{"stopped early", list{calls("a", 105, 100)}, list{calls("a", 5, 100)}, anyTime, undecided},
		{"stopped after set-up", list{calls("a", 5, 100), gemm}, list{calls("a", 5, 100)}, anyTime, undecided},
		{"a longer run", list{gemm, norm}, list{calls(gemm.name, 900, 100), calls("norm", 900, 20)}, anyTime, passed},
		{
			"another program", list{gemm, norm, calls("c", 50, 9)},
			list{calls("w", 7, 9), calls("x", 7, 90), calls("y", 7, 80), calls("z", 3, 9)}, anyTime, undecided,
		},
		{
			"other inputs", list{gemm, calls("a", 7, 200), calls("b", 11, 100), calls("c", 3, 300)},
			list{gemm, calls("a", 4, 900).at(128), calls("y", 5, 400), calls("z", 2, 800)}, anyTime, undecided,
		},
		{
			"work moves out of sight", list{gemm, calls("Cijk_b", 30, 100), norm}, list{gemm, calls("x", 7, 900), norm},
			"kernel:Cijk:time>+5%", undecided,
		},
		{"a collective waits longer", list{gemm, waiting(50, 100)}, list{gemm, waiting(50, 140)}, anyTime, undecided},
		{"it waits far longer", list{gemm, waiting(50, 100)}, list{gemm, waiting(50, 400)}, anyTime, failed},
		{"its transfer is slower", list{gemm, waiting(50, 100)}, list{gemm, waiting(55, 105)}, anyTime, failed},
		{"it waits as long", list{gemm, waiting(50, 100)}, list{gemm, waiting(50, 101)}, anyTime, passed},
		{"not faster as demanded", list{gemm}, list{gemm}, "time>-5%", failed},
		{"faster as demanded", list{gemm}, list{calls(gemm.name, 100, 90)}, "time>-5%", passed},
		{"suspiciously fast", list{gemm}, list{calls(gemm.name, 100, 50)}, "time<-20%", failed},
	} {
		after := runOf(t, c.after...)
		if got := try(t, after, compare.Runs(runOf(t, c.before...), after), c.rule); got.Outcome != c.want {
			t.Errorf("%s: %s is %s, want %s. %s", c.name, c.rule, got.Outcome, c.want, got.Reason)
		}
	}
}
