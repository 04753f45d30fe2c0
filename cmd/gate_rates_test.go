package cmd

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv/silicon"
)

// outcomeCounts counts the outcomes of each rule in each kind of comparison.
type outcomeCounts map[string]map[string]int

func (all outcomeCounts) add(kind string, r gateReport) {
	for _, check := range r.Checks {
		key := kind + ", " + check.Rule
		if all[key] == nil {
			all[key] = map[string]int{}
		}
		all[key][check.Outcome]++
	}
}

// compareAll sets each of some runs against each other run of the baseline, and then against all those as repeats.
func (all outcomeCounts) compareAll(t *testing.T, kind, rules string, after, before []string) {
	for i, path := range after {
		repeated := []string{path}
		for _, baseline := range slices.Delete(slices.Clone(before), i, i+1) {
			all.add(kind+", one a side", gateOf(t, strings.Fields(rules), path, "--baseline", baseline))
			repeated = append(repeated, "--baseline", baseline)
		}
		all.add(kind+", repeated baseline", gateOf(t, strings.Fields(rules), repeated...))
	}
}

// kernelsThatMatter returns the names that take at least a hundredth of a run's kernel time.
func kernelsThatMatter(t *testing.T, run string) []string {
	times, total := map[string]int64{}, int64(0)
	for _, k := range silicon.Timeline(t, run) {
		times[k.Name], total = times[k.Name]+k.EndNs-k.BeginNs, total+k.EndNs-k.BeginNs
	}
	maps.DeleteFunc(times, func(_ string, ns int64) bool { return 100*ns < total })
	return slices.Sorted(maps.Keys(times))
}

// TestRatesOfTheGateOnRealRuns logs the figures of docs/comparing.md if ROCSPM_TEST_LONG is set. Otherwise it tries
// only some of the comparisons.
func TestRatesOfTheGateOnRealRuns(t *testing.T) {
	programs, mostKernels := likeRuns[1:], 2
	if os.Getenv("ROCSPM_TEST_LONG") != "" {
		programs, mostKernels = likeRuns, 100
	}
	const (
		ofKernels = "time>+5% p99>+5% "
		ofGPU     = "step:gpu_time>+5% step:unjudged>+5% "
		ofMean    = "step:time>+3% "
		ofTail    = "step:p99>+3% "
		ofGaps    = "step:dispatch_gap>+10% step:host_wait>+10% "
	)
	counts := outcomeCounts{}
	for _, names := range programs {
		before := realRuns(t, names, slowdown{})
		counts.compareAll(t, "like", ofKernels+ofGPU+ofMean+ofTail+ofGaps, before, before)
		// In every run, kernels take about half of the mean step or more, and 23% of the longest steady one. So each
		// of these adds twice the limit of its rules.
		for rules, more := range map[string]float64{ofKernels + ofGPU: 0.1, ofMean: 0.125, ofTail: 0.27} {
			counts.compareAll(t, "slower kernels", rules, realRuns(t, names, slowdown{kernels: more}), before)
		}
		counts.compareAll(t, "longer gaps", ofGaps, realRuns(t, names, slowdown{gaps: 0.2}), before)
		kernels := kernelsThatMatter(t, names[0])
		for i, name := range kernels[:min(len(kernels), mostKernels)] {
			after := realRun(t, names[i%len(names)], slowdown{kernels: 0.1, name: name})
			r := gateOf(t, strings.Fields(ofKernels), after, "--baseline", before[(i+1)%len(names)])
			counts.add("slower kernel, one a side", r)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		n := counts[key]
		all, line := n["passed"]+n["undecided"]+n["failed"], fmt.Sprint(key, ": ", n)
		like, slower := strings.HasPrefix(key, "like"), strings.HasPrefix(key, "slower")
		if like && 20*n["failed"] > all || slower && n["failed"] < all {
			t.Error(line)
		} else {
			t.Log(line)
		}
	}
}
