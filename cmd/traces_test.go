package cmd

import (
	"compress/flate"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/testenv"
	"github.com/rocspm/rocspm/internal/write"
)

type attributed struct {
	Name                     string
	Calls, Overlapped, Short int64
	DurationNs               int64 `json:"duration_ns"`
	SampledNs                int64 `json:"sampled_ns"`
	Metrics, Counters        map[string]float64
}

// entriesIn returns the kernels and ranges of a report.
func entriesIn(t *testing.T, args ...string) []attributed {
	t.Helper()
	var report struct{ Kernels, Ranges []attributed }
	out := mustRun(t, append([]string{"report", "--format", "json"}, args...)...).stdout
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatal(err)
	}
	return append(report.Kernels, report.Ranges...)
}

// attributedIn returns them by the first word of their names.
func attributedIn(t *testing.T, args ...string) map[string]attributed {
	t.Helper()
	all := map[string]attributed{}
	for _, e := range entriesIn(t, args...) {
		all[regexp.MustCompile(`\w+`).FindString(strings.TrimPrefix(e.Name, "void "))] = e
	}
	return all
}

func TestSimulatedKernelsHaveTheirKnownLoads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.spm")
	// The buffer holds the whole recording, so that a loaded machine loses none of it.
	mustRun(t, "record", "--simulate", "mi300x-cpx", "--duration", "600ms", "--buffer-size", "64MiB", "-o", path)
	got := attributedIn(t, path)
	// The loads of the simulator's workload.go, and their means by time over a range's kernels.
	for name, want := range map[string]struct{ read, mfma float64 }{
		"gemm_tile":       {0.14, 0.72},
		"flash_attention": {0.10, 0.55},
		"gemv_weight":     {0.74, 0.04},
		"paged_attention": {0.58, 0.06},
		"prefill":         {(40*0.06 + 1950*0.14 + 500*0.10) / 2490, (1950*0.72 + 500*0.55) / 2490},
		"decode":          {(3*0.06 + 395*0.74 + 90*0.58) / 488, (395*0.04 + 90*0.06) / 488},
	} {
		e := got[name]
		if e.SampledNs < 10e6 {
			t.Errorf("%s has only %d ns of samples", name, e.SampledNs)
		}
		read, mfma := e.Metrics["read_bandwidth"]/(5.3e12/8), e.Metrics["mfma_util"]
		if math.Abs(read-want.read) > 0.04 || math.Abs(mfma-want.mfma) > 0.04 {
			t.Errorf("%s: %d calls read %.3f of the peak at an MFMA utilisation of %.3f, want %+v",
				name, e.Calls, read, mfma, want)
		}
	}
	if norm := got["rms_norm"]; norm.Short == 0 || norm.Short == norm.Calls || norm.Overlapped != 0 {
		t.Errorf("rms_norm is short only while decoding: %+v", norm)
	}
	if got = attributedIn(t, path, "--kernel", `^gemv_weight\(`); len(got) != 3 {
		t.Errorf("the filter must leave one kernel and both ranges: %d", len(got))
	}
}

func TestWindowCutsTheTraceAsItCutsTheTable(t *testing.T) {
	t.Chdir(t.TempDir())
	const start = 1e12
	steadyCapture(t, "run.spm", start, &capture.Trace{Kernels: []capture.Kernel{
		{Name: "early_kernel", BeginNs: start + 10e3, EndNs: start + 20e3},
		{Name: "late_kernel", BeginNs: start + 300e3, EndNs: start + 310e3},
	}})
	mustRun(t, "convert", "run.spm", "-o", "both.csv", "-o", "both.json", "--from", "200us")
	mustRun(t, "convert", "run.spm", "-o", "alone.json", "--from", "200us")
	for _, path := range []string{"both.kernels.csv", "both.json", "alone.json"} {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(string(content), "early_kernel") || !strings.Contains(string(content), "late_kernel") {
			t.Errorf("%s must hold the late kernel alone", path)
		}
	}
}

func TestReportDoesNotReplaceItsTraceFile(t *testing.T) {
	t.Chdir(t.TempDir())
	steadyCapture(t, "run.spm", 1e12)
	if err := os.WriteFile("trace.json", []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	r := run("report", "run.spm", "--kernel-trace", "trace.json", "-o", "trace.json", "--force")
	wantText(t, r.stderr, "also an input")
}

// steadyCapture writes 400 us in which each of two XCCs counts one TCC_HIT in a nanosecond.
func steadyCapture(t *testing.T, path string, startNs int64, more ...capture.Record) {
	t.Helper()
	h := capturetest.Header(1, 2, 1, 0)
	h.StartNs, h.Devices[0].Node = startNs, 2
	sink, err := write.Create(path, h, write.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for xcc := range 2 {
		s := capturetest.NewSeries(h, 0, xcc).Next(104, nil)
		s.Earlier.Ns, s.Later.Ns = startNs, startNs+s.Later.Ns-s.Earlier.Ns
		for row, ticks := 0, s.StartTicks; row < s.Count; row, ticks = row+1, capturetest.Ticks(s, row) {
			capturetest.Set(s, row, &h.Streams[0].Columns[0], uint32(10*(capturetest.Ticks(s, row)-ticks)))
		}
		more = append(more, s)
	}
	err = sink.Write(append(more, &capture.End{Ns: startNs + 1e6, Complete: true})...)
	if err != nil || sink.Close() != nil {
		t.Fatal(err)
	}
}

func rocprofTraces(t *testing.T) []string {
	return []string{
		"--kernel-trace", testenv.Reference(t, "inputs", "kernel_trace.csv"),
		"--marker-trace", testenv.Reference(t, "inputs", "marker_api_trace.csv"),
	}
}

func TestRocprofTracesGiveTheSameTables(t *testing.T) {
	traces := rocprofTraces(t)
	t.Chdir(t.TempDir())
	const start = 9_100_000_000_000_000
	steadyCapture(t, "run.spm", start,
		&capture.Trace{Kernels: []capture.Kernel{{Name: "own", BeginNs: start, EndNs: start + 9}}})
	got := attributedIn(t, append(traces, "run.spm")...)
	for name, want := range map[string][4]int64{ // duration, time credited, overlapped, short
		"gemm_tile": {120_000, 120_000, 0, 0}, "attend_step": {45_000, 0, 1, 0}, "scale_rows": {1500, 0, 1, 1},
		"ring_reduce": {60_000, 0, 1, 0}, "prefill": {150_000, 120_000, 0, 0}, "decode": {100_000, 80_000, 3, 1},
	} {
		e := got[name]
		if [4]int64{e.DurationNs, int64(math.Round(e.Counters["TCC_HIT"] / 2)), e.Overlapped, e.Short} != want ||
			len(got) != 6 {
			t.Errorf("%s, one of %d: %+v, want %v", name, len(got), e, want)
		}
	}
	wantText(t, mustRun(t, append([]string{"report", "run.spm", "--full"}, traces...)...).stdout,
		"scale_rows", "decode, step 1", "first token", "approximate")
	wantText(t, mustRun(t, append([]string{"convert", "run.spm", "-o", "run.csv", "-o", "run.arrow"},
		traces...)...).stderr, "4 kernels to run.kernels.arrow", "3 ranges to run.ranges.csv")
	table, _ := os.ReadFile("run.kernels.csv")
	wantText(t, string(table), ",9100000000260003,9100000000261503,1500,,1,4096,1,1,64,1,1,5120,5120,1,1,")
	wantText(t, mustRun(t, append([]string{"convert", "run.spm", "-o", "job/"}, traces...)...).stderr,
		"4 kernels to job.kernels")
	for _, args := range [][]string{
		{"convert", "-o", "converted.json"}, {"report", "-o", "reported.json"}, {"report", "-o", "reported.html"},
	} {
		mustRun(t, slices.Concat(args, traces, []string{"run.spm", "--kernel", "^ring"})...)
		drawn := drawingText(t, args[2])
		for name, shown := range map[string]bool{
			"ring_reduce": true, "decode, step 1": true, "first token": true, "scale_rows": false,
		} {
			if strings.Contains(drawn, name) != shown {
				t.Errorf("%s shows %s: %v", args[2], name, !shown)
			}
		}
	}
}

// drawingText returns a file, and after it the data that a page keeps deflated.
func drawingText(t *testing.T, path string) string {
	file, err := os.ReadFile(path)
	var data []byte
	if _, rest, isPage := strings.Cut(string(file), `{"model":"`); isPage {
		packed, _, _ := strings.Cut(rest, `"`)
		data, err = io.ReadAll(flate.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed))))
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(file) + string(data)
}

func TestBadTracesAreRefusedBeforeAnythingIsWritten(t *testing.T) {
	traces := rocprofTraces(t)
	t.Chdir(t.TempDir())
	steadyCapture(t, "run.spm", 5e12)
	if err := os.WriteFile("old.ranges.parquet", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{append([]string{"report", "run.spm"}, traces...), 1, "9100000000020001 to 9100000000290001"},
		{append([]string{"convert", "run.spm", "-o", "run.parquet"}, traces...), 1, "capture: 5000000000000 to"},
		{append([]string{"convert", "run.spm", "-o", "job/"}, traces...), 1, "another run"},
		{append([]string{"convert", "run.spm", "-o", "copy.spm"}, traces...), 2, "there is none"},
		{append([]string{"report", "run.spm", "other.spm"}, traces...), 1, "other.spm"},
		{append([]string{"report", "run.spm", "--agent", "2"}, traces...), 2, "4=0"},
		{[]string{"report", "run.spm", "--kernel", "f(int"}, 2, `f\(int`},
		{[]string{"convert", "run.spm", "-o", "run.csv", "--kernel-trace", "absent.csv"}, 1, "cannot read absent.csv"},
		{[]string{"convert", "run.spm", "-o", "old.parquet", "--kernel", "gemm"}, 1,
			"old.ranges.parquet already exists"},
	} {
		r := run(c.args...)
		if left, _ := filepath.Glob("*"); r.status != c.status || len(left) != 2 {
			t.Errorf("%q: status %d, and the folder holds %q", c.args, r.status, left)
		}
		wantText(t, r.stderr, c.want)
	}
}

// A table of another run would be taken for this one's.
func TestALeftoverTableIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("run.ranges.csv", []byte("earlier"), 0o600); err != nil {
		t.Fatal(err)
	}
	mustRun(t, recordArgs("-o", "run.spm", "--duration", "10ms")...)
	for _, args := range [][]string{
		recordArgs("-o", "run.csv", "--duration", "10ms"), {"convert", "run.spm", "-o", "run.csv"},
	} {
		r := run(args...)
		wantText(t, r.stderr, "run.ranges.csv already exists", "--force")
		kept, _ := os.ReadFile("run.ranges.csv")
		if string(kept) != "earlier" || os.Remove("run.csv") == nil || r.status == 0 {
			t.Errorf("%q replaced the table, or wrote an output", args)
		}
	}
}

func TestADatasetsEventsFollowItsCaptures(t *testing.T) {
	t.Chdir(t.TempDir())
	for i, name := range []string{"a.spm", "b.spm", "c.spm"} {
		start := int64(i+1) * 1e12
		steadyCapture(t, name, start,
			&capture.Trace{Kernels: []capture.Kernel{{Name: name, BeginNs: start, EndNs: start + 9}}})
	}
	wantParts := func(want int, args ...string) {
		t.Helper()
		mustRun(t, append([]string{"convert", "-o", "job/"}, args...)...)
		kernels, _ := filepath.Glob("job.kernels/host=node/*")
		if ranges, _ := filepath.Glob("job.ranges/host=node/*"); len(kernels) != want || len(ranges) != want {
			t.Errorf("%q: %q and %q, want %d of each", args, kernels, ranges, want)
		}
	}
	wantParts(2, "a.spm", "b.spm")
	wantParts(3, "c.spm")
	wantParts(1, "b.spm", "--force")
	if err := os.RemoveAll("job"); err != nil {
		t.Fatal(err)
	}
	wantText(t, run("convert", "-o", "job/", "a.spm").stderr, "job.kernels already exists")
}

// The examples of docs/kernels.md are run as they stand, and held against the report.
func TestDocumentedQueriesAgreeWithTheReport(t *testing.T) {
	python := testenv.Python(t, "duckdb", "polars")
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "kernels.md"))
	if err != nil {
		t.Fatal(err)
	}
	script := "import duckdb, json\nrows = []\n"
	for _, block := range regexp.MustCompile("(?s)```(sql|python)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "sql" {
			script += fmt.Sprintf("rows += duckdb.sql(%q).fetchall()\n", block[2])
		} else {
			script += block[2] + "rows += by_kernel.rows()\n"
		}
	}
	t.Chdir(t.TempDir())
	mustRun(t, "record", "--simulate", "mi300x-cpx:2", "--sim-workload", "decode", "--duration", "60ms",
		"--interval", "32768", "--buffer-size", "16MiB", "-o", "run.spm", "-o", "live.arrow")
	mustRun(t, "convert", "run.spm", "-o", "run.parquet", "--detail", "gpu")
	out, err := exec.Command(python,
		"-c", script+"print(json.dumps([{'Name': n, 'Bytes': b} for n, b in rows]))").CombinedOutput()
	var rows []struct {
		Name  string
		Bytes float64
	}
	if err != nil || json.Unmarshal(out, &rows) != nil || len(rows) < 2*8 {
		t.Fatalf("%v\n%s", err, out)
	}
	report := map[string]attributed{}
	for _, e := range entriesIn(t, "run.spm") {
		report[e.Name] = e
	}
	for _, row := range rows {
		if want := report[row.Name].Metrics["read_bytes"]; !(math.Abs(row.Bytes-want) <= 1e-4*want+1e3) {
			t.Errorf("%s read %g bytes by the table and %g by the report", row.Name, row.Bytes, want)
		}
	}
	if info, err := os.Stat("live.kernels.arrow"); err != nil || info.Size() == 0 {
		t.Errorf("record wrote no kernels: %v", err)
	}
}
