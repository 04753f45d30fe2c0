package credit_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

func TestGapsHaveTheirPairAndTheirCause(t *testing.T) {
	guessed := kt.Kernel("f", 1400, 1507, 1600)
	guessed.LaunchEstimated = true
	trace := kt.Kernels(
		kt.Kernel("a", -10, 0, 100), kt.Kernel("inside", -5, 10, 20), kt.Kernel("b", 50, 110, 200),
		kt.Kernel("a", 500, 600, 700), kt.Kernel("b", 705, 730, 800), kt.Kernel("b", 0, 810, 810),
		kt.Kernel("e", 1200, 1300, 1500), guessed)
	trace.Copies = []capture.MemoryCopy{
		{BeginNs: kt.Origin + 150, EndNs: kt.Origin + 350}, {BeginNs: kt.Origin + 550, EndNs: kt.Origin + 650},
		{BeginNs: kt.Origin + 750, EndNs: kt.Origin + 1000}, {BeginNs: kt.Origin + 900, EndNs: kt.Origin + 1100},
	}
	list := func(o credit.Request, copies int) (all []string) {
		o.Gaps = true
		r := kt.Measure(t, kt.Header(1, 1, kt.L2), o, trace)
		for _, g := range ledger.Merge(slices.Repeat([]*ledger.Result{r}, copies)...).Gaps {
			all = append(all, fmt.Sprintln(g.After, g.Before, g.Count, g.DurationNs, g.P50Ns, g.Cause, g.Late))
		}
		return all
	}
	want := []string{
		"b e 1 500 500 copy 0\n", "b a 1 400 400 late_launch 1\n", "a b 2 40 10 late_launch 1\n",
		"e f 1 7 7 unknown 0\n",
	}
	if got := list(credit.Request{}, 1); !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
	want = []string{"b e 2 1000 500 copy 0\n", "e f 2 14 7 unknown 0\n"}
	if got := list(credit.Request{Filter: regexp.MustCompile("^e")}, 2); !slices.Equal(got, want) {
		t.Errorf("filtered, and twice: %q", got)
	}
}
