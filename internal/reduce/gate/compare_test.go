package gate_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/gate"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/write/report"
)

// cycling is a run that computes for 1 ms and then reads for 2 ms, over and over. It loses the samples
// between the pairs of times in lost.
func cycling(t *testing.T, length, phase time.Duration, read float64, lost ...time.Duration) *report.Report {
	h, records := made.Recording{XCCs: 1, Length: length, Load: func(p made.Place) made.Load {
		if (p.At+phase)%(3*time.Millisecond) < time.Millisecond {
			return made.Load{MFMA: 0.7, VALU: 0.1}
		}
		return made.Load{Read: read, VALU: 0.1}
	}}.Make()
	for i := 0; i < len(lost); i += 2 {
		records = made.Lose(records, 0, lost[i], lost[i+1])
	}
	return report.New(made.Analyse(t, h, records, analysis.Options{}))
}

// try tries a rule, whose figure and limit must make sense.
func try(t *testing.T, run *job.Run, c *compare.Comparison, text string) gate.Check {
	t.Helper()
	rule, err := gate.ParseRule(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	check, err := rule.Try(run, c)
	if (err != nil) != (check.Outcome == gate.Undecided) || check.Failed != (check.Outcome == gate.Failed) {
		t.Fatalf("%s: the outcome does not go with the rest of %+v", text, check)
	}
	return check
}

// fails tries a rule that has something to be tried on.
func fails(t *testing.T, r *report.Report, text string) bool {
	t.Helper()
	check := try(t, r.Run, r.Baseline, text)
	if len(check.Cases) == 0 {
		t.Fatalf("%s: %s", text, check.Reason)
	}
	return check.Failed
}

func TestOneWorkloadIsNoChangeHoweverItIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	upTo := func(most time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(most/made.Period))) * made.Period
	}
	const ms = time.Millisecond
	for range 12 {
		r := cycling(t, ms+upTo(10*ms), upTo(3*ms), 0.8)
		lost := []time.Duration{2 * ms, 4 * ms, 8 * ms, 12 * ms}[:2*random.IntN(3)]
		r.Compare(cycling(t, 14*ms+upTo(6*ms), upTo(3*ms), 0.8, lost...))
		for _, figure := range []string{"mfma_util", "read_bandwidth", "read_bytes"} {
			if fails(t, r, figure+">+2%") || fails(t, r, figure+"<-2%") {
				t.Errorf("%s of %d ns, with %v lost: %+v", figure, r.DurationNs, lost, r.Baseline.Metrics[figure])
			}
		}
	}
}

func TestARealChangeShowsThroughLengthAndLoss(t *testing.T) {
	const ms = time.Millisecond
	r := cycling(t, 30*ms, 0, 0.4)
	r.Compare(cycling(t, 48*ms, 0, 0.8, 6*ms, 12*ms))
	for name, c := range map[string]compare.Change{
		"rate": r.Baseline.Metrics["read_bandwidth"], "total": r.Baseline.Metrics["read_bytes"],
		"counter": r.Baseline.Counters["TCC_EA0_RDREQ"],
	} {
		if math.Abs(float64(c.Change)+0.5) > 0.005 || !c.Significant || c.PerSecond != (name != "rate") {
			t.Errorf("the %s was halved, but is %+v", name, c)
		}
	}
	if !fails(t, r, "read_bandwidth<-10%") || fails(t, r, "read_bandwidth>+10%") || fails(t, r, "mfma_util<-5%") {
		t.Errorf("the changes are %+v", r.Baseline.Metrics)
	}
}

// launches is calls of a kernel, whose times lie about a mean with a standard deviation.
type launches struct {
	name          string
	grid          uint32
	calls         int
	meanUs, stdUs float64
}

func launched(t *testing.T, all ...launches) *report.Report {
	r := made.Recording{XCCs: 1, Load: made.Steady(made.Load{Read: 0.5, VALU: 0.1})}
	at := int64(made.StartNs)
	for _, l := range all {
		for i := range l.calls {
			k := capture.Kernel{Name: l.name, BeginNs: at}
			k.Grid[0], k.Grid[1], k.Grid[2] = l.grid, 1, 1
			k.Workgroup[0], k.Workgroup[1], k.Workgroup[2] = 64, 1, 1
			at += int64(1000 * (l.meanUs + float64(i%2*2-1)*l.stdUs))
			k.EndNs = at
			r.Trace.Kernels = append(r.Trace.Kernels, k)
		}
	}
	r.Length = time.Duration(at-made.StartNs) + 2*made.Period
	return r.Report(t)
}

func TestKernelsAreComparedByNameAndGrid(t *testing.T) {
	r := launched(t, launches{"gemv", 64, 10, 10, 0}, launches{"gemv", 640, 40, 40, 0},
		launches{"norm", 64, 100, 15, 2}, launches{"fused", 64, 6, 10, 0}, launches{"tiled", 128, 4, 30, 0},
		launches{"noisy", 64, 4, 22, 9})
	r.Compare(launched(t, launches{"gemv", 64, 40, 10, 0}, launches{"gemv", 640, 10, 40, 0},
		launches{"norm", 64, 100, 10, 2}, launches{"add", 64, 4, 10, 0}, launches{"tiled", 64, 4, 20, 0},
		launches{"noisy", 64, 4, 20, 9}))
	b := r.Baseline
	if c := b.Kernels["gemv"]; c.Change != 0 || c.Baseline != 16e3 || c.Value != 34e3 {
		t.Errorf("another mix of grids is no change, but gives %+v", c)
	}
	// 2 us over the root of 99, for two runs, at Student's 1.984, is 0.564 us.
	if c := b.Calls[0]; c.Name != "norm" || c.AddedNs != 500e3 || math.Abs(float64(c.Uncertainty)-0.0564) > 0.001 {
		t.Errorf("the greatest change is %+v", c)
	}
	if len(b.New) != 2 || b.New[0].Name != "tiled" || b.New[1].Name != "fused" ||
		len(b.Vanished) != 2 || b.Vanished[1].Name != "add" {
		t.Errorf("new are %+v, and vanished %+v", b.New, b.Vanished)
	}
	for rule, want := range map[string]bool{
		"kernel:gemv:time>+5%": false, "kernel:norm:time>+5%": true, "kernel:norm:time>+60%": false,
		"kernel:tiled:time>+5%": true, "kernel:noisy:time>+5%": false, "time>+5%": true, "time<-5%": false,
		"kernel:norm:time>14us": true, "kernel:norm:time>15us": false, "kernel:norm:time>=15us": true,
		"kernel:norm:p99>16us": true, "kernel:norm:read_bytes>+40%": true, "kernel:norm:read_bandwidth<-5%": false,
		"read_bandwidth<300GB/s": false, "read_bandwidth<350GB/s": true, "gpu_busy<90%": false,
	} {
		if got := try(t, r.Run, b, rule); got.Failed != want || (got.Reason != "") != strings.Contains(rule, "noisy") {
			t.Errorf("%s: %+v", rule, got)
		}
	}
	for text, want := range map[string]string{
		"kernel:gemm:time>1us": "matches no kernel", "range:decode:time>1us": "matches no range",
		"kernel:fused:time>+5%": "in both runs", "read_bandwdth<1TB/s": "did you mean read_bandwidth",
		"gpu_busy<90": "write 90%", "read_bandwidth<3ms": "is in B/s", "read_bandwidth<5%": "signed percentage",
	} {
		if reason := try(t, r.Run, b, text).Reason; !strings.Contains(reason, want) {
			t.Errorf("%s: want a reason with %q, got %q", text, want, reason)
		}
	}
}

func TestTotalsOfTheSameCallsCompareAsTheyAre(t *testing.T) {
	r := launched(t, launches{"copy", 64, 50, 30, 0})
	r.Compare(launched(t, launches{"copy", 64, 50, 20, 0}))
	if c := r.Baseline.Metrics["read_bytes"]; c.PerSecond || math.Abs(float64(c.Change)-0.5) > 0.01 {
		t.Errorf("half as many bytes again give %+v", c)
	}
}
