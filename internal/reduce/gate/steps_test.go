package gate_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/gate"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// stepped is a program that repeats a step, with counters that follow its kernels. Its even kernels read memory, and
// its odd ones use the matrix unit.
type stepped struct {
	random *rand.Rand
	steps  int
	// us has the time of each kernel, and waitUs is the wait for the host before each step.
	us     []float64
	waitUs float64
	// scatter is how much calls differ, apart how much a kernel differs between runs, and host how much the wait does.
	scatter, apart, host float64
	// slower multiplies the time of the kernels. They read as many bytes as before, times more.
	slower, more float64
	// edit may change the kernels of the trace, after the counters have been made from them.
	edit func([]capture.Kernel) []capture.Kernel
}

func newStepped(seed uint64) stepped {
	random := rand.New(rand.NewPCG(seed, 24))
	p := stepped{
		random: random, steps: 20 + random.IntN(30), slower: 1, more: 1, waitUs: []float64{0, 15, 60}[random.IntN(3)],
		scatter: 0.03 * random.Float64(), apart: 0.005 * random.Float64(), host: 0.2 * random.Float64(),
	}
	for range 3 + random.IntN(4) {
		p.us = append(p.us, 30+60*random.Float64())
	}
	return p
}

func (p stepped) run(t *testing.T) *job.Run {
	t.Helper()
	vary := func(by float64) float64 { return math.Exp(by * p.random.NormFloat64()) }
	var kernels []capture.Kernel
	var loads []made.Load
	us, waitUs, now := slices.Clone(p.us), p.waitUs*vary(p.host), int64(made.StartNs+20_000)
	for i := range us {
		us[i] *= p.slower * vary(p.apart)
	}
	for range p.steps {
		launched := now + int64(1000*waitUs*vary(0.1))
		for i := range us {
			k := capture.Kernel{Name: fmt.Sprint("kernel_", string(rune('a'+i))), PID: 1, TID: 1, LaunchNs: launched}
			k.Grid, k.Workgroup = [3]uint32{1 << 20, 1, 1}, [3]uint32{256, 1, 1}
			k.BeginNs = max(now, launched) + 1500
			k.EndNs = k.BeginNs + int64(1000*us[i]*vary(p.scatter))
			pace := 1000 * p.us[i] / float64(k.EndNs-k.BeginNs)
			load := made.Load{Read: 0.75 * p.more * pace, VALU: 0.05}
			if i%2 == 1 {
				load = made.Load{MFMA: 0.8 * pace, VALU: 0.05}
			}
			kernels, loads, now = append(kernels, k), append(loads, load), k.EndNs
		}
	}
	r := made.Recording{XCCs: 1, Length: time.Duration(now-made.StartNs).Truncate(made.Period) + 5*made.Period}
	var last made.Load
	r.Load = func(at made.Place) made.Load {
		if at.Instance > 0 {
			return last
		}
		last = made.Load{}
		from, to := made.StartNs+int64(at.At), made.StartNs+int64(at.At+made.Period)
		i := sort.Search(len(kernels), func(i int) bool { return kernels[i].EndNs > from })
		for ; i < len(kernels) && kernels[i].BeginNs < to; i++ {
			share := float64(min(to, kernels[i].EndNs)-max(from, kernels[i].BeginNs)) / float64(made.Period)
			last.Read, last.MFMA = last.Read+share*loads[i].Read, last.MFMA+share*loads[i].MFMA
			last.VALU += share * loads[i].VALU
		}
		return last
	}
	if r.Trace.Kernels = slices.Clone(kernels); p.edit != nil {
		r.Trace.Kernels = p.edit(r.Trace.Kernels)
	}
	h, records := r.Make()
	return job.Combine(made.Analyse(t, h, records, analysis.Options{}))
}

func (p stepped) side(t *testing.T, runs int) compare.Side {
	var all []*job.Run
	for range runs {
		all = append(all, p.run(t))
	}
	return sideOf(all...)
}

// tally counts outcomes under a name.
type tally map[string]map[gate.Outcome]int

func (all tally) add(name string, outcome gate.Outcome) {
	if all[name] == nil {
		all[name] = map[gate.Outcome]int{}
	}
	all[name][outcome]++
}

// programs returns how many random programs to try. docs/comparing.md has the figures of the long test.
func programs(usual int) int {
	if os.Getenv("ROCSPM_TEST_LONG") != "" {
		return 100
	}
	return usual
}

func TestLikeStepsDoNotFailAndTwiceTheLimitDoes(t *testing.T) {
	// The host's noise does not reach the figures of quiet, so those must be judged too.
	quiet := strings.Fields(`time>+5% step:gpu_time>+5% step:bandwidth>+5% step:dispatch_gap>+5% read_bytes>+5%
		kernel:.:read_bytes>+5% kernel:.:read_bandwidth<-5%`)
	noisy := strings.Fields("step:time>+5% step:p99>+5% step:host_wait>+25% read_bandwidth<-5%")
	count, outcomes := programs(12), tally{}
	for seed := range uint64(count) {
		p, runs := newStepped(seed), []int{1, 3}[seed%2]
		before, slower, more, late := p.side(t, runs), p, p, p
		var busyUs float64
		for _, us := range p.us {
			busyUs += us + 1.5
		}
		// That adds over a tenth to the whole step, and takes a tenth from its bandwidth.
		slower.slower, more.more, late.waitUs = 1+0.115*(1+p.waitUs/busyUs), 1.1, 4*p.waitUs+20
		for _, c := range []struct {
			name  string
			p     stepped
			rules []string
		}{
			{"like", p, slices.Concat(quiet, noisy)},
			{"slower", slower, strings.Fields(`time>+5% step:gpu_time>+5% step:bandwidth>+5% step:time>+5%
				step:p99>+5% kernel:.:read_bandwidth<-5% read_bandwidth<-5%`)},
			{"more bytes", more, []string{"read_bytes>+5%", "kernel:.:read_bytes>+5%"}},
			{"late", late, []string{"step:host_wait>+25%"}},
		} {
			after := c.p.side(t, runs)
			comparison := compare.Sides(before, after)
			for _, rule := range c.rules {
				check := try(t, after.Runs[0].Whole, comparison, rule)
				outcomes.add(fmt.Sprintf("%s, %s, %d a side", c.name, rule, runs), check.Outcome)
				// A quicker host may happen to make up for slower kernels exactly.
				paced := runs == 1 && strings.Contains(check.Reason, "makes up for it")
				if c.name == "like" && check.Outcome != gate.Passed && slices.Contains(quiet, rule) ||
					c.name != "like" && !check.Failed && !paced {
					t.Errorf("program %d, %s: %s is %s. %s", seed, c.name, rule, check.Outcome, check.Reason)
				}
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(outcomes)) {
		t.Log(key, outcomes[key])
		if strings.HasPrefix(key, "like") && outcomes[key][gate.Failed] > count/2/20 {
			t.Errorf("%s: %v", key, outcomes[key])
		}
	}
}

func TestAFlawedTraceDoesNotPass(t *testing.T) {
	p := newStepped(1)
	p.us, p.steps, p.waitUs = []float64{80, 60, 70, 50}, 30, 60
	type kernels = []capture.Kernel
	without := func(drop func(i int) bool) func(kernels) kernels {
		return func(all kernels) (kept kernels) {
			for i, k := range all {
				if !drop(i) {
					kept = append(kept, k)
				}
			}
			return kept
		}
	}
	// beside runs another kernel beside the first of some steps.
	beside := func(steps int) func(kernels) kernels {
		return func(all kernels) kernels {
			for step := range steps {
				k := all[4*step]
				k.Name, k.Queue, k.BeginNs = "beside", 2, k.BeginNs+1000
				all = append(all, k)
			}
			return all
		}
	}
	const times = "time>+5% p99>+5% kernel:_b:time>+5% step:time>+50% step:gpu_time>+5% "
	const limits, metrics = "time>1s step:time>1s ", "kernel:.:read_bytes>1TB kernel:.:read_bandwidth>+50% "
	for _, c := range []struct {
		name string
		edit func(kernels) kernels
		// both says that the baseline has the same flaw. undecided lists the rules that must be, with some reason.
		both                      bool
		undecided, reason, passed string
	}{
		{"sound", nil, false, "", "", times + limits + metrics},
		{
			"one kernel is missing", without(func(i int) bool { return i%4 == 2 }), false,
			times + limits + metrics, "Untraced work", "read_bytes>+5% step:untraced>50%",
		},
		{
			"most are missing on both sides", without(func(i int) bool { return i%4 != 1 }), true,
			limits + metrics, "not sound", "read_bytes>1TB kernel:_b:time>1s " + times,
		},
		{
			"the clock is far off", func(all kernels) kernels {
				for i := range all {
					const offNs = 3e9
					k := &all[i]
					k.LaunchNs, k.BeginNs, k.EndNs = k.LaunchNs+offNs, k.BeginNs+offNs, k.EndNs+offNs
				}
				return all
			}, true, metrics, "", times + limits,
		},
		{
			"the second half is missing", without(func(i int) bool { return i >= 60 }), false,
			times + "kernel:.:read_bytes>1TB", "", limits,
		},
		{"all are missing", without(func(int) bool { return true }), false, times + limits + metrics, "kernel", ""},
		{
			"the times are of another run", func(all kernels) kernels {
				for i := range all {
					k := &all[i]
					k.BeginNs = made.StartNs + (k.BeginNs-made.StartNs)*7/10
					k.EndNs = made.StartNs + (k.EndNs-made.StartNs)*7/10
				}
				return all
			}, false, times + limits + metrics, "not sound", "",
		},
		{
			"every call is overlapped", beside(30), true,
			metrics + "kernel:_a:read_bytes>+5% kernel:_a:read_bandwidth<1GB/s", "beside others", times + limits,
		},
		{
			"half of the calls are overlapped", beside(15), true,
			"kernel:_a:read_bytes>1TB", "beside others", "kernel:_a:read_bytes>+5% kernel:_a:read_bandwidth<1GB/s",
		},
	} {
		flawed, baseline := p, p
		if flawed.edit = c.edit; c.both {
			baseline = flawed
		}
		run := flawed.run(t)
		comparison := compare.Runs(baseline.run(t), run)
		for rule := range strings.FieldsSeq(c.undecided) {
			got := try(t, run, comparison, rule)
			if got.Outcome != gate.Undecided || !strings.Contains(got.Reason, c.reason) {
				t.Errorf("%s: %s is %s. %s", c.name, rule, got.Outcome, got.Reason)
			}
		}
		for rule := range strings.FieldsSeq(c.passed) {
			if got := try(t, run, comparison, rule); got.Outcome != gate.Passed {
				t.Errorf("%s: %s is %s. %s", c.name, rule, got.Outcome, got.Reason)
			}
		}
	}
}

func TestAWarningStopsOnlyTheRulesThatItBearsOn(t *testing.T) {
	const times, ofKernels, ofRun = "time>+5% step:gpu_time>+5% time>1s ", "kernel:.:read_bytes>1TB ", "read_bytes>1TB "
	p := newStepped(2)
	baseline, sound := p.run(t), p.run(t)
	for codes, undecided := range map[string]string{
		capture.NoteMisaligned:                    ofKernels,
		capture.NoteTraceAbsent:                   times + ofKernels,
		"saturated":                               ofKernels + ofRun,
		"other_users":                             "",
		"other_users " + capture.NoteUntracedWork: times + ofKernels + ofRun,
	} {
		run := *sound
		for code := range strings.FieldsSeq(codes) {
			run.Quality = append(slices.Clone(run.Quality), analysis.Finding{Code: code, Warning: true})
		}
		comparison := compare.Runs(baseline, &run)
		for rule := range strings.FieldsSeq(times + ofKernels + ofRun) {
			got := try(t, &run, comparison, rule)
			if (got.Outcome == gate.Passed) == slices.Contains(strings.Fields(undecided), rule) {
				t.Errorf("with %s, %s is %s. %s", codes, rule, got.Outcome, got.Reason)
			}
		}
	}
}

func TestAStepIsNotComparedWithOneOfManyTimesItsKernels(t *testing.T) {
	request := newStepped(3)
	request.us, request.waitUs = slices.Repeat([]float64{40, 60}, 13), 60
	token := request
	token.us = request.us[:3]
	after := token.side(t, 1)
	comparison := compare.Sides(request.side(t, 1), after)
	if got := try(t, after.Runs[0].Whole, comparison, "step:time>+5%"); got.Outcome != gate.Undecided {
		t.Errorf("the rule is %s. %s", got.Outcome, got.Reason)
	}
}
