package cmd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv/silicon"
)

// auditedReport is the part of a report that says what is wrong with its trace.
type auditedReport struct {
	KernelNs int64 `json:"kernel_ns"`
	Caveats  []struct{ Code, Text string }
	Steps    []struct {
		Count  float64
		Budget map[string]float64
	}
	Gaps []struct {
		Cause      string
		DurationNs float64 `json:"duration_ns"`
	}
}

func auditedIn(t *testing.T, args ...string) (r auditedReport) {
	t.Helper()
	out := mustRun(t, append([]string{"report", "--gaps", "--format", "json"}, args...)...).stdout
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r auditedReport) has(code string) bool {
	return slices.ContainsFunc(r.Caveats, func(c struct{ Code, Text string }) bool { return c.Code == code })
}

// gapTimes returns the time in which the GPU waited, and that of untraced work.
func (r auditedReport) gapTimes() (waitNs, untracedNs float64) {
	for _, g := range r.Gaps {
		if g.Cause == "untraced" {
			untracedNs += g.DurationNs
		} else {
			waitNs += g.DurationNs
		}
	}
	return waitNs, untracedNs
}

func TestDroppedKernelsAreNoGaps(t *testing.T) {
	r := silicon.Load(t, "decode_b1").Summed(16)
	all, kept := r.Trace().Kernels, &capture.Trace{}
	var droppedNs float64
	for i, k := range all {
		if i%100 < 13 || i == len(all)-1 {
			kept.Kernels = append(kept.Kernels, k)
		} else {
			droppedNs += float64(k.EndNs - k.BeginNs)
		}
	}
	full, reduced := r.WriteCapture(t, kept), filepath.Join(t.TempDir(), "reduced.spm")
	mustRun(t, "convert", full, "--resolution", "1ms", "-o", reduced)
	for _, path := range []string{full, reduced} {
		got := auditedIn(t, path)
		waitNs, untracedNs := got.gapTimes()
		if !got.has("untraced_work") || math.Abs(untracedNs/droppedNs-1) > 0.1 || waitNs > 0.15*droppedNs {
			t.Errorf("%s: %.0f ns of gaps and %.0f untraced, with %.0f dropped", path, waitNs, untracedNs, droppedNs)
		}
		var inStepsNs float64
		for _, s := range got.Steps {
			inStepsNs += s.Budget["untraced"] * s.Count
		}
		if math.Abs(inStepsNs/droppedNs-1) > 0.1 {
			t.Errorf("%s: the steps have %.0f ns of untraced work, with %.0f dropped", path, inStepsNs, droppedNs)
		}
	}
	wantText(t, mustRun(t, "convert", full, "-o", filepath.Join(t.TempDir(), "run.parquet")).stderr, "Untraced work")
	wantText(t, mustRun(t, "report", "--gaps", full).stdout, "Untraced work", "was untraced work")
}

func TestSimulatedRecordingsHaveNoUntracedWork(t *testing.T) {
	for _, flags := range [][]string{
		{"--sim-workload", "llm"}, {"--sim-workload", "decode"}, {"--sim-workload", "copy"},
		{"--sim-workload", "gemm"}, {"--sim-workload", "idle"},
		{"--preset", "cache", "--preset", "overview", "--multiplex"},
	} {
		path := filepath.Join(t.TempDir(), "run.spm")
		recordVirtually(t, append(flags, "--simulate", "mi300x-cpx", "--duration", "150ms", "-o", path)...)
		got := auditedIn(t, path)
		if _, ns := got.gapTimes(); ns > 0 || got.has("untraced_work") || got.has("outside_trace") ||
			got.has("late_end") {
			t.Errorf("%v: %+v", flags, got.Caveats)
		}
	}
}

func TestAFlawOfATraceIsAFindingOfTheReport(t *testing.T) {
	r := silicon.Load(t, "known_fixed").Summed(16)
	full, dir := r.WriteCapture(t, &capture.Trace{}), t.TempDir()
	trace, reduced := filepath.Join(dir, "kernels.csv"), filepath.Join(dir, "reduced.spm")
	const rows = "Kernel_Name,Start_Timestamp,End_Timestamp,Workgroup_Size\nk,1000001000000,1000001050000,65536\n"
	if err := os.WriteFile(trace, []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
	converted := mustRun(t, "convert", full, "--kernel-trace", trace, "-o", filepath.Join(dir, "run.csv"))
	wantText(t, converted.stderr, "no GPU can run")
	mustRun(t, "convert", full, "--kernel-trace", trace, "--resolution", "1ms", "-o", reduced)
	for _, args := range [][]string{{full, "--kernel-trace", trace}, {reduced}} {
		if got := auditedIn(t, args...); !got.has("impossible_launch_size") || !got.has("outside_trace") {
			t.Errorf("%v: %+v", args, got.Caveats)
		}
	}
}

// The simulator's GPU idles between requests. A call is stretched into that time, and another truly fills it.
func TestOnlyTheCountersTellALateEndFromALongCall(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.spm")
	recordVirtually(t, "--simulate", "mi300x-cpx", "--duration", "600ms", "-o", path)
	src, err := ingest.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	var kernels []capture.Kernel
	if _, err := capture.Copy(t.Context(), capture.Visitor(func(r capture.Record) error {
		if trace, ok := r.(*capture.Trace); ok {
			kernels = append(kernels, trace.Kernels...)
		}
		return nil
	}), src, nil); err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(kernels, func(a, b capture.Kernel) int { return cmp.Compare(a.BeginNs, b.BeginNs) })
	idleAfter := func(i int) int64 { return kernels[i+1].BeginNs - kernels[i].EndNs }
	last := 0
	for i := range len(kernels) - 1 {
		if idleAfter(i) > idleAfter(last) {
			last = i
		}
	}
	report := func(kernels []capture.Kernel) (found bool, totalNs int64) {
		rows := []byte("Kernel_Name,Start_Timestamp,End_Timestamp\n")
		for _, k := range kernels {
			rows = fmt.Appendf(rows, "%s,%d,%d\n", k.Name, k.BeginNs, k.EndNs)
		}
		trace := filepath.Join(t.TempDir(), "kernels.csv")
		if err := os.WriteFile(trace, rows, 0o600); err != nil {
			t.Fatal(err)
		}
		r := auditedIn(t, path, "--kernel-trace", trace)
		return r.has("late_end"), r.KernelNs
	}
	_, soundNs := report(kernels)
	late := slices.Clone(kernels)
	late[last].EndNs += idleAfter(last) - 1000
	// The call gets its kernel's mean time, which need not be its own.
	if found, ns := report(late); !found || math.Abs(float64(ns-soundNs)) > float64(idleAfter(last))/200 {
		t.Errorf("an end %d ns late: found %v, and %d ns of kernels for %d", idleAfter(last), found, ns, soundNs)
	}
	long := slices.Clone(kernels[:last-200])
	long = append(long, kernels[last])
	long[len(long)-1].BeginNs = kernels[last-200].BeginNs
	if found, _ := report(long); found {
		t.Error("a call that was at work throughout was cut")
	}
}
