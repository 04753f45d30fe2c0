package cmd

import (
	"encoding/json"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/testenv/silicon"
)

// These tests use kernel times that were measured on an NVIDIA H200, each run in a process of its own.

// likeRuns has the runs of each program.
var likeRuns = [][]string{{"decode_1", "decode_2", "decode_3", "decode_4"}, {"train_1", "train_2", "train_3"}}

// slowdown makes a run slower, which delays all that follows. The zero value changes nothing.
type slowdown struct {
	// kernels is the share that is added to each kernel whose name contains name, and gaps that added to each gap.
	kernels, gaps float64
	name          string
}

// realLead is the length of a real run's capture. Its counters were not measured, so it has only a few idle samples,
// before the first kernel.
const realLead = time.Millisecond

// realKernels returns those of a timeline, after the lead.
func realKernels(t *testing.T, name string, s slowdown) []capture.Kernel {
	t.Helper()
	measured := silicon.Timeline(t, name)
	kernels, delay := slices.Clone(measured), float64(2*realLead)
	for i, m := range measured {
		if i > 0 {
			delay += s.gaps * float64(max(m.BeginNs-measured[i-1].EndNs, 0))
		}
		kernels[i].BeginNs += int64(delay)
		if strings.Contains(m.Name, s.name) {
			delay += s.kernels * float64(m.EndNs-m.BeginNs)
		}
		kernels[i].EndNs += int64(delay)
		// A launch keeps its place among the kernels that ran meanwhile.
		at := sort.Search(i, func(j int) bool { return measured[j].EndNs > m.LaunchNs })
		early := float64(measured[at].BeginNs - m.LaunchNs)
		if at > 0 && early > 0 {
			early *= 1 + s.gaps
		}
		kernels[i].LaunchNs = kernels[at].BeginNs - int64(early)
	}
	return kernels
}

func realRun(t *testing.T, name string, s slowdown) string {
	t.Helper()
	ownBoot := func(h *capture.Header, _ *capture.End) { h.BootID = name }
	return tracedRun(t, name, realKernels(t, name, s), realLead, ownBoot)
}

func realRuns(t *testing.T, names []string, s slowdown) (paths []string) {
	t.Helper()
	for _, name := range names {
		paths = append(paths, realRun(t, name, s))
	}
	return paths
}

func TestLikeRealRunsDoNotFailTheGate(t *testing.T) {
	quiet := []string{"time>+5%", "p50>+5%", "p99>+5%", "time>+2%", "time<-5%", "step:gpu_time>+1%"}
	// The host makes these steps differ by a fifth from run to run.
	noisy := []string{"step:time>+3%", "step:p99>+5%", "step:host_wait>+10%"}
	for _, names := range likeRuns {
		paths := realRuns(t, names, slowdown{})
		for i, path := range paths {
			for _, baseline := range slices.Delete(slices.Clone(paths), i, i+1) {
				for _, check := range gateOf(t, slices.Concat(quiet, noisy), path, "--baseline", baseline).Checks {
					if check.Failed || check.Outcome != "passed" && slices.Contains(quiet, check.Rule) {
						t.Errorf("%s against %s: %+v", path, baseline, check)
					}
				}
			}
		}
	}
}

func TestATenthMoreInARealKernelFailsTheGate(t *testing.T) {
	before := realRun(t, "train_1", slowdown{})
	// The calls of the first kernel differ by a factor of three by design. The last is called once in a step.
	for _, slow := range []string{"nvjet_sm90_tst_192x128_64x5_1x2_h_bz_coopB", "sdpa", "cunn_SoftMaxForward"} {
		rules := []string{"time>+5%", "p99>+5%", "kernel:" + slow + ":time>+5%"}
		after := realRun(t, "train_2", slowdown{kernels: 0.1, name: slow})
		for _, check := range gateOf(t, rules, after, "--baseline", before).Checks {
			if !check.Failed || !strings.Contains(check.Cases[0].Name, slow) {
				t.Errorf("with %s slower, %s is %s", slow, check.Rule, check.Outcome)
			}
		}
	}
}

func TestARealLibrarysOtherKernelFailsTheGate(t *testing.T) {
	args := []string{realRun(t, "decode_wider", slowdown{}), "--baseline", realRun(t, "decode_1", slowdown{})}
	rules := []string{"kernel:nvjet.*bz_TNT:time>+5%", "kernel:tst_128x8:p99>+5%", "step:gpu_time>+2%"}
	r := gateOf(t, rules, append(args, "--baseline", realRun(t, "decode_2", slowdown{}))...)
	if slices.ContainsFunc(r.Checks, func(c gateCheck) bool { return !c.Failed }) || r.status != 3 {
		t.Errorf("the status is %d, and the checks are %+v", r.status, r.Checks)
	}
	// NumPy gives 18.41 and 21.01 us for the two kernels, and a step has 16 calls of them.
	step, sum := r.Baseline.Steps[0], int64(0)
	for _, c := range step.Causes {
		sum += c.AddedNs
	}
	gemm := step.Causes[slices.IndexFunc(step.Causes, func(c gateCause) bool { return c.Kernel != "" })]
	if sum != step.AddedNs || !strings.Contains(gemm.Kernel, "192x8") || len(gemm.Replaces) != 1 ||
		gemm.AddedNs < 41_000 || gemm.AddedNs > 42_200 || r.Baseline.Before.Runs != 2 {
		causes, _ := json.Marshal(step)
		t.Errorf("the change in the step is %s", causes)
	}
}

// The stretches have prompts of other lengths, for which the library picks other kernels.
func TestOtherPromptsOfARealServerDoNotFailTheGate(t *testing.T) {
	kernels := realKernels(t, "serve", slowdown{})
	for _, cut := range []time.Duration{811 * time.Millisecond, 1076 * time.Millisecond, 1200 * time.Millisecond} {
		at := slices.IndexFunc(kernels, func(k capture.Kernel) bool { return k.BeginNs > int64(cut) })
		early := tracedRun(t, "early", kernels[:at], realLead, exiting(0))
		late := tracedRun(t, "late", kernels[at:], realLead, exiting(0))
		r := gateOf(t, []string{"time>+5%", "kernel:384x8_:time>+5%"}, late, "--baseline", early)
		if r.status != 2 || !strings.Contains(r.Checks[0].Reason, "inputs of other sizes") || r.Checks[1].Reason != "" {
			t.Errorf("cut at %s, the status is %d: %+v", cut, r.status, r.Checks)
		}
	}
}
