package kernels

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
)

func TestGapsHaveTheirPairAndTheirCause(t *testing.T) {
	guessed := kernel("f", 1400, 1507, 1600)
	guessed.LaunchEstimated = true
	trace := kernels(
		kernel("a", -10, 0, 100), kernel("inside", -5, 10, 20), kernel("b", 50, 110, 200),
		kernel("a", 500, 600, 700), kernel("b", 705, 730, 800), kernel("b", 0, 810, 810),
		kernel("e", 1200, 1300, 1500), guessed)
	trace.Copies = []capture.MemoryCopy{
		{BeginNs: origin + 150, EndNs: origin + 350}, {BeginNs: origin + 550, EndNs: origin + 650},
		{BeginNs: origin + 750, EndNs: origin + 1000}, {BeginNs: origin + 900, EndNs: origin + 1100},
	}
	list := func(o Options, copies int) (all []string) {
		o.Gaps = true
		r := attribute(t, header(1, 1, l2), o, trace)
		for _, g := range Merge(slices.Repeat([]*Result{r}, copies)...).Gaps {
			all = append(all, fmt.Sprintln(g.After, g.Before, g.Count, g.DurationNs, g.P50Ns, g.Cause, g.Late))
		}
		return all
	}
	want := []string{
		"b e 1 500 500 copy 0\n", "b a 1 400 400 late_launch 1\n", "a b 2 40 10 late_launch 1\n",
		"e f 1 7 7 unknown 0\n",
	}
	if got := list(Options{}, 1); !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
	want = []string{"b e 2 1000 500 copy 0\n", "e f 2 14 7 unknown 0\n"}
	if got := list(Options{Filter: regexp.MustCompile("^e")}, 2); !slices.Equal(got, want) {
		t.Errorf("filtered, and twice: %q", got)
	}
}
