package job

import (
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

func TestCaveatsOfMemoryTraffic(t *testing.T) {
	for _, c := range []struct {
		callNs        int64
		reads, writes float64
		words, text   string
	}{
		{24_000, 3e12, 0, "", ""},
		{24_000, 2e12, 1e12, "late writes", "24.0 MB a call"},
		{1_000_000, 2e12, 1e12, "", ""},
		{24_000, 4.5e12, 0, "above peak", "last-level cache"},
	} {
		e := (&Run{}).newEntries(KernelEvent, []ledger.Entry{{
			Calls: 10, BusyNs: 10 * c.callNs, SampledNs: 10 * c.callNs, Device: &capture.Device{Bandwidth: 4e12},
			Metrics: ledger.Values{"write_bandwidth": c.writes, "memory_bandwidth": c.reads + c.writes},
		}})[0]
		if e.CaveatWords() != c.words || c.text != "" && !strings.Contains(e.Caveats[0].Text, c.text) {
			t.Errorf("%+v: got %+v", c, e.Caveats)
		}
	}
}

func TestARunSaysWhereBandwidthAboveThePeakIsMeasured(t *testing.T) {
	gpu := func(label string, peak analysis.Value) *analysis.GPU {
		d := analysis.Description{Name: "memory_bandwidth", HardwarePeak: 4e12}
		return &analysis.GPU{Label: label, Statistics: []analysis.Statistic{{Description: d, Peak: peak}}}
	}
	got := (&Run{GPUs: []*analysis.GPU{gpu("GPU 0", 3.9e12), gpu("GPU 1", 5e12)}}).abovePeak()
	if len(got) != 1 || !strings.HasPrefix(got[0].Text, "GPU 1: ") || !strings.Contains(got[0].Text, "leaves L2") {
		t.Errorf("%+v", got)
	}
}

func TestOnlyShortKernelsAreInDoubtBesideUntracedWork(t *testing.T) {
	r := &Run{Captures: []*analysis.Capture{{Findings: []analysis.Finding{{Code: "untraced_work", GPUs: []int{1}}}}}}
	for _, c := range []struct {
		gpu    int
		callNs int64
		want   bool
	}{{1, 5000, true}, {1, 500_000, false}, {0, 5000, false}} {
		e := r.newEntries(KernelEvent, []ledger.Entry{{
			Calls: 1, DurationNs: c.callNs, SampledNs: c.callNs, IntervalNs: 8000,
			Device: &capture.Device{Index: c.gpu},
		}})[0]
		if e.Has(BesideUntraced) != c.want {
			t.Errorf("%+v: got %+v", c, e.Caveats)
		}
	}
}
