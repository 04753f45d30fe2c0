package ledger_test

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

func TestAddJoinsOneRecordingAndLeavesItsArgumentAlone(t *testing.T) {
	h := kt.Header(1, 1, kt.L2)
	measure := func(ns int64, hits uint32) *ledger.Ledger {
		return kt.Measure(t, h, credit.Request{}, kt.Kernels(kt.Kernel("k", 0, 0, ns)),
			kt.Batch(0, 0, 0, []uint32{hits, 0, 0}, []uint32{10, 0, 0})).Ledger
	}
	first, second := measure(100, 10), measure(300, 70)
	var sum, ofSums ledger.Ledger
	sum.Add(first)
	sum.Add(second)
	ofSums.Add(&sum)
	sum.Add(second)
	sum.Forget(0)
	for _, c := range []struct {
		name      string
		ledger    *ledger.Ledger
		calls, ns int64
		hitRate   float64
	}{
		{"first", first, 1, 100, 0.5}, {"second", second, 1, 300, 0.875}, {"both", &ofSums, 2, 400, 0.8},
		{"forgotten", &sum, 3, 700, math.NaN()},
	} {
		e := c.ledger.Result().Kernels[0]
		if e.Calls != c.calls || e.DurationNs != c.ns {
			t.Errorf("%s: %d calls in %d ns", c.name, e.Calls, e.DurationNs)
		}
		kt.WantValue(t, c.name, e.Metrics, "l2_hit_rate", c.hitRate)
	}
}

func TestKernelTimesHaveEveryNameOnEveryGPUWhateverTheFilter(t *testing.T) {
	const names = 600
	trace := kt.Kernels()
	var want []ledger.KernelTime
	for i := range int64(2 * names) {
		k := kt.Kernel(fmt.Sprint("k", i/2), 0, 0, i)
		k.GPU = int(i % 2 * 2)
		other := k
		other.Grid[0], other.EndNs = 64, k.EndNs+5
		trace.Kernels = append(trace.Kernels, k, other)
		want = append(want, ledger.KernelTime{GPU: k.GPU, Name: k.Name, Calls: 2, DurationNs: 2*i + 5})
	}
	r := kt.Measure(t, kt.Header(2, 1, kt.L2), credit.Request{Filter: regexp.MustCompile("^k7$")}, trace)
	if got := r.Ledger.KernelTimes(); !slices.Equal(got, want) {
		t.Errorf("%d items, want %d: %v", len(got), len(want), got)
	}
}
