package cmd

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rocspm/rocspm/internal/capture"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
)

// reportJSON is the part of a report that scripts rely on, and a little more.
type reportJSON struct {
	Simulated, Complete bool
	Samples             int64
	Lost                *int64 `json:"lost_samples"`
	Metrics             map[string]*float64
	Kernels, Ranges     []struct {
		Name     string
		Calls    int64
		Duration int64 `json:"duration_ns"`
		Metrics  map[string]*float64
	}
	Quality []struct{ Code string }
	GPUs    []struct {
		Phases []struct {
			Kind  string
			Begin int64 `json:"begin_ns"`
			End   int64 `json:"end_ns"`
		}
	}
}

func reportAsJSON(t *testing.T, args ...string) (r reportJSON) {
	t.Helper()
	err := json.Unmarshal([]byte(mustRun(t, append([]string{"report", "--format", "json"}, args...)...).stdout), &r)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// reportAsText gives the tables that its flags ask for, or else all.
// It also checks that the report fits a terminal, and cannot steer one.
func reportAsText(t *testing.T, args ...string) string {
	t.Helper()
	asksForTable := func(arg string) bool {
		return slices.Contains(strings.Fields("--kernel --range --by --sort --columns --gaps --baseline --each-gpu"),
			arg)
	}
	if !slices.ContainsFunc(args, asksForTable) {
		args = append(args, "--full")
	}
	out := mustRun(t, append([]string{"report"}, args...)...).stdout
	for line := range strings.Lines(out) {
		if utf8.RuneCountInString(line) > 101 || strings.ContainsAny(line, "\x1b\r\a") {
			t.Errorf("a line is too long, or holds a control character: %q", line)
		}
	}
	return out
}

// readingCapture is 4 ms of an MI300X that reads so many bytes a second, in one kernel if it has a name.
func readingCapture(t *testing.T, file string, bandwidth float64, kernel string, kernelNs int64) string {
	r := made.Recording{Length: 4 * time.Millisecond, Load: made.Steady(made.Load{Read: bandwidth / 5.3e12, VALU: 0.1})}
	if kernel != "" {
		r.Trace.Kernels = []capture.Kernel{{
			Name: kernel, LaunchNs: made.StartNs + 1, BeginNs: made.StartNs + 2, EndNs: made.StartNs + 2 + kernelNs,
		}}
		r.Trace.Markers = []capture.Marker{{
			Name: kernel, Kind: capture.ThreadRange, BeginNs: made.StartNs, EndNs: made.StartNs + 1000,
		}}
	}
	h, records := r.Make()
	h.Host, h.Application = strings.TrimSuffix(file, ".spm"), []string{kernel}
	return made.Save(t, file, h, records)
}

func recordSimulated(t *testing.T, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.spm")
	mustRun(t, append([]string{
		"record", "--simulate", "mi300x-cpx", "--interval", "32768", "--buffer-size", "64MiB", "-o", path,
	}, args...)...)
	return path
}

func TestReportGivesTheShareOfPeak(t *testing.T) {
	path := readingCapture(t, "run.spm", 2022e9, "", 0)
	out := reportAsText(t, path)
	if !regexp.MustCompile(`read_bandwidth ~ +TB/s +2\.02 +2\.02 +2\.02 +2\.02 +38\.2%\n`).MatchString(out) ||
		strings.Contains(out, "Data quality") {
		t.Errorf("want 2022 GB/s as 38%% of peak, and no complaint:\n%s", out)
	}
	wantText(t, out, "SIMULATED", "busy at neither limit 100%", "~ Approximate: counts a 32-byte read")

	r := reportAsJSON(t, path, "--metric", "gb=read_bandwidth/1e9", "--metric", "nothing=1/TCC_EA0_WRREQ")
	v, listed := r.Metrics["nothing"]
	if !r.Simulated || !r.Complete || r.Samples != 8000 || *r.Lost != 0 || r.Kernels == nil || r.Ranges == nil ||
		math.Abs(*r.Metrics["gb"]-2022) > 0.1 || v != nil || !listed {
		t.Errorf("the JSON is %+v", r)
	}
}

func TestReportFindsTheSimulatorsPhases(t *testing.T) {
	r := reportAsJSON(t, recordSimulated(t, "--duration", "700ms"))
	next := map[string]string{"compute-bound": "memory-bound", "memory-bound": "idle", "idle": "compute-bound"}
	lengths := map[string]float64{"compute-bound": 80e6, "memory-bound": 128e6, "idle": 42e6}
	phases := r.GPUs[0].Phases
	if len(phases) < 6 {
		t.Fatalf("the phases are %+v", phases)
	}
	for i, p := range phases[:len(phases)-1] {
		if phases[i+1].Kind != next[p.Kind] || i > 0 && math.Abs(float64(p.End-p.Begin)-lengths[p.Kind]) > 1.5e6 {
			t.Fatalf("phase %d is wrong in %+v", i, phases)
		}
	}
	k := r.Kernels[0]
	if !strings.HasPrefix(k.Name, "gemv_weight(") || *k.Metrics["mfma_util"] > 0.1 ||
		r.Ranges[0].Duration != r.Ranges[0].Calls*128e6 {
		t.Errorf("the kernels are %+v, and the ranges %+v", r.Kernels, r.Ranges)
	}
}

func TestReportPutsBadDataFirst(t *testing.T) {
	for fault, want := range map[string]string{
		"drop": "were lost", "high-half": "high halves", "wrong-clock": "outside the recording",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			path := recordSimulated(t, "--duration", "200ms", "--sim-workload", "gemm", "--sim-fault", fault)
			out := reportAsText(t, path)
			_, rest, _ := strings.Cut(out, "\n\n")
			if !strings.HasPrefix(rest, "Data quality") || strings.Contains(out, "The GPU was") != (fault == "drop") {
				t.Errorf("want data quality first, and no false verdict:\n%s", out)
			}
			wantText(t, strings.Join(strings.Fields(out), " "), want)
		})
	}
}

func TestReportSaysWhenCountersCannotTell(t *testing.T) {
	out := reportAsText(t,
		recordSimulated(t, "--duration", "100ms", "--sim-workload", "copy", "-e", "SQ_WAVES,TCC_REQ"))
	wantText(t, out, "cannot tell", "The default preset", "Other counters", "TCC_REQ")
}

func TestReportOfCutDamagedAndEmptyCaptures(t *testing.T) {
	path := readingCapture(t, "run.spm", 1e12, "", 0)
	whole, _ := os.ReadFile(path)
	write := func(content []byte) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(whole[:len(whole)*9/10])
	if r := reportAsJSON(t, path); r.Complete || r.Samples == 0 || r.Quality[0].Code != "cut" {
		t.Errorf("a cut file gives %+v", r)
	}
	whole[len(whole)*3/4] ^= 0xFF
	write(whole)
	r := run("report", path)
	if r.status != 1 || !strings.Contains(r.stdout, "Only the sound part") ||
		!strings.Contains(r.stdout, "read_bandwidth") {
		t.Errorf("a damaged file gives %+v", r)
	}

	h, records := made.Recording{}.Make()
	empty, page := made.Save(t, "empty.spm", h, records), filepath.Join(t.TempDir(), "run.html")
	r = run("report", empty, "-o", page)
	if r.status != 1 || r.stdout != "" || !strings.Contains(r.stderr, "holds no samples") {
		t.Errorf("an empty capture gives %+v", r)
	}
	if _, err := os.Stat(page); err == nil {
		t.Error("an empty capture left a page")
	}
	r = run("report", readingCapture(t, "good.spm", 1e12, "", 0), empty)
	if r.status != 1 || !strings.Contains(r.stdout, "read_bandwidth") {
		t.Errorf("an empty capture beside a good one gives %+v", r)
	}
}

func TestReportNamesTheStragglerAndComparesRuns(t *testing.T) {
	kernel := "\x1b[2J\r" + strings.Repeat("long_name_", 50)
	var paths []string
	for i, ns := range []int64{2e6, 2e6, 3e6, 2e6} {
		paths = append(paths, readingCapture(t, fmt.Sprintf("node%d.spm", i), 6e18/float64(ns), kernel, ns))
	}
	wantText(t, reportAsText(t, paths...), "The straggler is node2 GPU 0", "1.50 times",
		"Metrics of node2 GPU 0", `\x1b[2J\r`)
	out := reportAsText(t, paths[2], "--baseline", paths[0])
	const changes = `(?s)read_bandwidth ~ +3\.00 TB/s +2\.00 TB/s +-33\.3%.*Kernels.*3\.00 ms +\+50\.0%`
	if !regexp.MustCompile(changes).MatchString(out) {
		t.Errorf("want a third less bandwidth and a kernel half as long again:\n%s", out)
	}
}

func TestReportReadsAPipe(t *testing.T) {
	content, _ := os.ReadFile(readingCapture(t, "run.spm", 1e12, "copy", 1e6))
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	go func() { _ = os.WriteFile(pipe, content, 0o600) }()
	wantText(t, reportAsText(t, pipe), "8,000 samples", "copy", "Load: bandwidth 19%") // 1 TB/s of 5.3
}

func TestReportOutputs(t *testing.T) {
	path, dir := readingCapture(t, "run.spm", 4e12, "copy_kernel", 1e6), t.TempDir()
	for extension, want := range map[string]string{".html": "<!doctype html>", ".json": `"traceEvents"`} {
		for _, command := range []string{"report", "convert"} {
			output := filepath.Join(dir, command+extension)
			mustRun(t, command, path, "-o", output)
			content, _ := os.ReadFile(output)
			if !strings.Contains(string(content), want) || !strings.Contains(string(content), "copy_kernel") ||
				!strings.Contains(string(content), "SIMULATED") {
				t.Errorf("%s is not a simulated drawing with its kernel", output)
			}
			wantText(t, run(command, path, "-o", output).stderr, "--force")
			mustRun(t, command, path, "-o", output, "--force")
		}
	}
	both := mustRun(t, "report", path, "-o", filepath.Join(dir, "a.html"), "-o", filepath.Join(dir, "a.json"))
	wantText(t, both.stderr, "a.html (", "a.json (")
	wantText(t, both.stdout, "memory-bound 100%")
	trace := filepath.Join(dir, "record.json")
	recordSimulated(t, "--duration", "100ms", "-o", trace)
	if content, _ := os.ReadFile(trace); !json.Valid(content) || !strings.Contains(string(content), "gemm_tile") {
		t.Errorf("record's trace has %d bytes, and no kernel", len(content))
	}
}

func TestReportRefuses(t *testing.T) {
	path := readingCapture(t, "run.spm", 1e12, "", 0)
	for _, c := range []struct {
		args   []string
		status int
		text   string
	}{
		{[]string{"-o", "other.spm"}, 2, ".html"},
		{[]string{"--from", "2s", "--to", "1s"}, 2, "later than --from"},
		{[]string{"--metric", "x=TCC_BUBBEL/2"}, 2, "column 1"},
		{[]string{"--metric", "x=(1+"}, 2, "column"},
		{[]string{path}, 2, "twice"},
		{[]string{"--range", "step("}, 2, `step\(`},
		{[]string{"--sort", "p98"}, 2, "did you mean p99"},
		{[]string{"--columns", "calls,l2_hit_rate"}, 2, "no figure"},
		{[]string{"--fail-if", "gpu_busy<-5%"}, 2, "needs --baseline"},
		{[]string{"--from", "1s"}, 1, "between --from and --to"},
		{[]string{"--baseline", "missing.spm"}, 1, "missing.spm"},
	} {
		r := run(append([]string{"report", path}, c.args...)...)
		if r.status != c.status || !strings.Contains(r.stderr, c.text) || r.stdout != "" {
			t.Errorf("%q: want status %d and %q, got %+v", c.args, c.status, c.text, r)
		}
	}
}
