package cmd

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// torchRun records a simulated GPU, and moves a real PyTorch trace of 13 ms into that time.
func torchRun(t *testing.T) (run, trace string, baseNs int64) {
	dir := t.TempDir()
	run, trace = filepath.Join(dir, "run.spm"), filepath.Join(dir, "trace.json")
	mustRun(t, "record", "--simulate", "mi300x-cpx", "--sim-workload", "gemm", "--duration", "30ms",
		"--buffer-size", "64MiB", "-o", run)
	whole, err := ingest.Summarize(run)
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(testenv.Reference(t, "public", "kineto", "mi300x_rocm7.2_triton.json.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unpacked, _ := gzip.NewReader(file)
	content, _ := io.ReadAll(unpacked)
	baseNs = whole.FirstNs + 5e6 - 3603029046000000
	base := fmt.Sprint(`"baseTimeNanoseconds": `, baseNs+whole.Describe().WallOffsetNs)
	content = regexp.MustCompile(`"baseTimeNanoseconds": ?\d+`).ReplaceAll(content, []byte(base))
	if err := os.WriteFile(trace, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return run, trace, baseNs
}

func TestPyTorchOperatorsInTheReportAndInPerfetto(t *testing.T) {
	run, trace, baseNs := torchRun(t)
	var report struct {
		Kernels []struct {
			Name, Verdict string
			Calls         int
			Metrics       map[string]float64
		}
	}
	out := filepath.Join(t.TempDir(), "run.pftrace")
	printed := mustRun(t, "report", run, "--kernel-trace", trace, "--by", "operator", "--format", "json", "-o", out)
	if err := json.Unmarshal([]byte(printed.stdout), &report); err != nil {
		t.Fatal(err)
	}
	if k := report.Kernels[0]; k.Name != "aten::mm" || k.Calls != 7 || k.Verdict != "matrix" || len(k.Metrics) == 0 {
		t.Errorf("%+v", k)
	}

	const first = " FROM slice WHERE name = 'triton_red_fused_add_mean_mul_pow_rsqrt_0' AND category = 'kernel'"
	checks := [][2]string{ // the answers are read off the file
		{`SELECT category || count(*) AS answer FROM slice WHERE category != 'range' OR name GLOB '## Call*'
			GROUP BY category`, "kernel12 launch12 operator41 range1"},
		{"SELECT ts || '+' || dur AS answer" + first, fmt.Sprint(baseNs+3603029046460717, "+77074")},
		{"SELECT extract_arg(arg_set_id, 'debug.grid') AS answer" + first, "8388608x1x1"},
		{"SELECT extract_arg(arg_set_id, 'debug.read_bandwidth') > 0 AS answer" + first, "1"},
		{"SELECT extract_arg(arg_set_id, 'debug.verdict') AS answer" + first, "matrix"},
		{`SELECT count(*) AS answer FROM flow JOIN slice launch ON launch.id = slice_out
			JOIN slice around ON around.id = launch.parent_id JOIN slice k ON k.id = slice_in
			WHERE around.name = 'aten::mm' AND k.name GLOB '*Cijk*'`, "7"},
	}
	var queries []string
	for _, c := range checks {
		queries = append(queries, c[0])
	}
	for i, got := range testenv.Perfetto(t, out, queries...) {
		if got != checks[i][1] {
			t.Errorf("%s: %q, want %q", checks[i][0], got, checks[i][1])
		}
	}
}

func TestBothTracesAgreeWithTheCaptureInPerfetto(t *testing.T) {
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	mustRun(t, "record", "--simulate", "mi300x-cpx", "--duration", "40ms", "--interval", "8192",
		"--buffer-size", "64MiB", "-o", path("run.spm"), "-o", path("live.pftrace"))
	mustRun(t, "convert", path("run.spm"), "-o", path("run.json"))
	mustRun(t, "convert", path("run.spm"), "--every", "1ms", "-o", path("coarse.pftrace"))
	whole, err := ingest.Summarize(path("run.spm"))
	if err != nil {
		t.Fatal(err)
	}
	var report struct {
		GPUs []struct{ Metrics map[string]float64 }
	}
	printed := mustRun(t, "report", path("run.spm"), "--format", "json")
	if err := json.Unmarshal([]byte(printed.stdout), &report); err != nil {
		t.Fatal(err)
	}
	mean := report.GPUs[0].Metrics["write_bandwidth"]
	points := func(name string) string {
		return `(SELECT ts, value, lead(ts) OVER (ORDER BY ts) - ts AS dur FROM counter JOIN counter_track t
			ON t.id = track_id WHERE name GLOB '` + name + `*' AND name NOT GLOB '*peak*')`
	}
	for name, step := range map[string]string{"live.pftrace": "3900", "coarse.pftrace": "1000000", "run.json": ""} {
		got := testenv.Perfetto(t, path(name),
			"SELECT count(*) AS answer FROM slice WHERE category = 'kernel'",
			"SELECT min(dur) AS answer FROM "+points("write_bandwidth"),
			"SELECT sum(value * dur) / sum(dur) AS answer FROM "+points("write_bandwidth"),
			"SELECT value AS answer FROM "+points("sampled")+" ORDER BY ts DESC LIMIT 1",
			"SELECT name AS answer FROM process WHERE name GLOB '*GPU 0*'")
		average, _ := strconv.ParseFloat(got[2], 64)
		if got[0] != fmt.Sprint(whole.Kernels) || step != "" && got[1] != step || !(math.Abs(average/mean-1) < 0.05) ||
			got[3] != "0.0" || !strings.HasPrefix(got[4], "SIMULATED") {
			t.Errorf("%s: %q; want %d kernels, steps of %s ns and a mean of %g", name, got, whole.Kernels, step, mean)
		}
	}
}
