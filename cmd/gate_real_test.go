package cmd

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/testenv/silicon"
)

// These tests use kernel times that were measured on an NVIDIA H200, each run in a process of its own.

// realRun saves a timeline as a capture. The kernels whose names contain slow take a tenth longer, which delays all
// that follows them.
func realRun(t *testing.T, name, slow string) string {
	t.Helper()
	kernels := silicon.Timeline(t, name)
	var delay int64
	for i := range kernels {
		k := &kernels[i]
		k.LaunchNs, k.BeginNs, k.EndNs = k.LaunchNs+delay, k.BeginNs+delay, k.EndNs+delay
		if more := (k.EndNs - k.BeginNs) / 10; slow != "" && strings.Contains(k.Name, slow) {
			k.EndNs, delay = k.EndNs+more, delay+more
		}
	}
	return tracedRun(t, name, kernels, time.Millisecond, func(h *capture.Header, _ *capture.End) { h.BootID = name })
}

func TestLikeRealRunsDoNotFailTheGate(t *testing.T) {
	quiet := []string{"time>+5%", "p50>+5%", "p99>+5%", "time>+2%", "time<-5%", "step:gpu_time>+1%"}
	// The host makes these steps differ by a fifth from run to run.
	noisy := []string{"step:time>+3%", "step:p99>+5%", "step:host_wait>+10%"}
	for _, runs := range []string{"decode_1 decode_2 decode_3 decode_4", "train_1 train_2 train_3"} {
		var paths []string
		for _, name := range strings.Fields(runs) {
			paths = append(paths, realRun(t, name, ""))
		}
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
	before := realRun(t, "train_1", "")
	// The calls of the first kernel differ by a factor of three by design. The last is called once in a step.
	for _, slow := range []string{"nvjet_sm90_tst_192x128_64x5_1x2_h_bz_coopB", "sdpa", "cunn_SoftMaxForward"} {
		rules := []string{"time>+5%", "p99>+5%", "kernel:" + slow + ":time>+5%"}
		for _, check := range gateOf(t, rules, realRun(t, "train_2", slow), "--baseline", before).Checks {
			if !check.Failed || !strings.Contains(check.Cases[0].Name, slow) {
				t.Errorf("with %s slower, %s is %s", slow, check.Rule, check.Outcome)
			}
		}
	}
}

func TestARealLibrarysOtherKernelFailsTheGate(t *testing.T) {
	args := []string{realRun(t, "decode_wider", ""), "--baseline", realRun(t, "decode_1", "")}
	rules := []string{"kernel:nvjet.*bz_TNT:time>+5%", "kernel:tst_128x8:p99>+5%", "step:gpu_time>+2%"}
	r := gateOf(t, rules, append(args, "--baseline", realRun(t, "decode_2", ""))...)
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
