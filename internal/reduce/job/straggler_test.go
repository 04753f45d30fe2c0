package job_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

const ms = time.Millisecond

var gemm = made.Load{Read: 0.1, Write: 0.02, MFMA: 0.7, VALU: 0.15}

func TestStraggler(t *testing.T) {
	busyFor := func(lengths ...time.Duration) func(made.Place) made.Load {
		return func(p made.Place) made.Load {
			if p.At < lengths[p.GPU] {
				return gemm
			}
			return made.Load{}
		}
	}
	kernels := func(name string, ns ...int64) (trace capture.Trace) {
		for gpu, length := range ns {
			trace.Kernels = append(trace.Kernels, capture.Kernel{
				Name: name, GPU: gpu, BeginNs: made.StartNs, EndNs: made.StartNs + length,
			})
		}
		return trace
	}
	for name, c := range map[string]struct {
		made.Recording
		want     int
		evidence string
	}{
		"alike": {
			made.Recording{Load: busyFor(5*ms, 5*ms, 5*ms), Trace: kernels("gemm", 1000, 1020, 990)}, -1, "",
		},
		"one at work": {made.Recording{Load: busyFor(0, 5*ms, 0)}, -1, ""},
		"kernels": {
			made.Recording{Load: made.Steady(gemm), Trace: kernels("gemm", 1000, 1000, 1300)}, 2, "1.30 times",
		},
		"collectives": {
			made.Recording{Load: made.Steady(gemm), Trace: kernels("ncclDevKernel_Generic", 100, 1000, 1000)}, 0,
			"0.10 times",
		},
		"vLLM's collective": {
			made.Recording{Load: made.Steady(gemm), Trace: kernels("cross_device_reduce_2stage", 100, 1000, 1000)},
			0, "0.10 times",
		},
		"busy": {made.Recording{Load: busyFor(4*ms, 7*ms, 4*ms)}, 1, "7.00 ms, against 4.00 ms"},
	} {
		c.GPUs = 3
		c.XCCs = 1
		c.Length = 8 * ms
		s := c.Report(t).Straggler
		if c.want < 0 && s != nil || c.want >= 0 &&
			(s == nil || s.GPU != c.want || !strings.Contains(s.Evidence[0], c.evidence)) {
			t.Errorf("%s: the straggler is %+v, want GPU %d with %q", name, s, c.want, c.evidence)
		}
	}
}

func TestLongerCaptureIsAStragglerOnlyIfItsApplicationRanLonger(t *testing.T) {
	for _, launched := range []bool{false, true} {
		var captures []*analysis.Capture
		for rank, length := range []time.Duration{10 * ms, 16 * ms, 10 * ms} {
			h, records := made.Recording{XCCs: 1, Length: length, Load: made.Steady(gemm)}.Make()
			h.Rank = rank
			if launched {
				records[len(records)-1].(*capture.End).Status = new(0)
			}
			captures = append(captures, made.Analyse(t, h, records, analysis.Options{}))
		}
		if s := job.Combine(captures...).Straggler; (s != nil) != launched || launched && s.Rank != 1 {
			t.Errorf("with an application %v, the straggler is %+v", launched, s)
		}
	}
}

func TestImportedKernelsNameTheStraggler(t *testing.T) {
	h, records := made.Recording{GPUs: 3, XCCs: 1, Length: 4 * ms, Load: made.Steady(gemm)}.Make()
	var trace capture.Trace
	for gpu, ns := range []int64{1000, 1400, 1000} {
		trace.Kernels = append(trace.Kernels,
			capture.Kernel{Name: "k", GPU: gpu, BeginNs: made.StartNs, EndNs: made.StartNs + ns})
	}
	imported := events.Imported{Kernels: true, Read: func(
		_ context.Context, _ *capture.Header, _ *capture.Summary, yield func(*capture.Trace) error,
	) ([]string, error) {
		return nil, yield(&trace)
	}}
	c := made.Analyse(t, h, records, analysis.Options{Events: credit.Request{Imported: imported}})
	if s := job.Combine(c).Straggler; s == nil || s.GPU != 1 {
		t.Errorf("the straggler is %+v", s)
	}
}

func TestAStragglerIsNamedAfterAnyNumberOfOtherKernels(t *testing.T) {
	for _, names := range []int{600, 5000} {
		r := made.Recording{GPUs: 3, XCCs: 1, Length: 8 * ms, Load: made.Steady(gemm)}
		for gpu, ns := range []int64{4e6, 6e6, 4e6} {
			for i := range int64(names) {
				r.Trace.Kernels = append(r.Trace.Kernels, capture.Kernel{
					Name: fmt.Sprint("warm_up_", i), GPU: gpu,
					BeginNs: made.StartNs + 10*i, EndNs: made.StartNs + 10*i + 1,
				})
			}
			r.Trace.Kernels = append(r.Trace.Kernels,
				capture.Kernel{Name: "gemm", GPU: gpu, BeginNs: made.StartNs + 1e6, EndNs: made.StartNs + 1e6 + ns})
		}
		h, records := r.Make()
		filtered := analysis.Options{Events: credit.Request{Filter: regexp.MustCompile("_7$")}}
		for how, c := range map[string]*analysis.Capture{
			"in a report":   made.Analyse(t, h, records, analysis.Options{}),
			"with --kernel": made.Analyse(t, h, records, filtered),
		} {
			if s := job.Combine(c).Straggler; s == nil || s.GPU != 1 || !strings.Contains(s.Evidence[0], "1.50 times") {
				t.Errorf("%s, after %d names, the straggler is %+v", how, names, s)
			}
		}
	}
}

func TestNoGPUIsSlowerThanKernelsThatTookNoTime(t *testing.T) {
	r := made.Recording{GPUs: 2, XCCs: 1, Length: 2 * ms, Load: made.Steady(gemm)}
	for gpu := range 2 {
		r.Trace.Kernels = append(r.Trace.Kernels,
			capture.Kernel{Name: "k", GPU: gpu, BeginNs: made.StartNs, EndNs: made.StartNs + int64(gpu)})
	}
	if s := r.Report(t).Straggler; s != nil {
		t.Errorf("the straggler is %+v", s)
	}
}
