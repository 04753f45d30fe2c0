package cmd

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

func TestReportsKeepToTheSchema(t *testing.T) {
	t.Parallel()
	python, dir := testenv.Python(t, "jsonschema"), t.TempDir()
	train := recordSimulated(t, "--simulate", "mi300x-cpx:2", "--sim-workload", "train", "--duration", "150ms",
		"--sim-fault", "late:1@80ms", "--sim-fault", "drop:0")
	turns := recordSimulated(t, "--multiplex", "--preset", "cache", "--preset", "memory", "--duration", "100ms")
	reduced := filepath.Join(dir, "reduced.spm")
	mustRun(t, "convert", train, "--resolution", "1ms", "-o", reduced)
	var times struct {
		Captures []struct {
			StartNs int64 `json:"start_ns"`
		}
		GPUs []struct {
			EndNs int64 `json:"end_ns"`
		}
	}
	must(0, json.Unmarshal([]byte(mustRun(t, "report", train, "--format", "json").stdout), &times))
	half := fmt.Sprint(times.GPUs[0].EndNs-times.Captures[0].StartNs-70e6, "ns")
	schema := filepath.Join(testenv.Root(), "docs", "report.schema.json")
	files := []string{filepath.Join("testdata", "check_schema.py"), schema}
	for i, args := range [][]string{
		{train}, {train, "--brief"}, {train, "--by", "range", "--gaps"},
		{train, "--by", "grid", "--kernel", "gemm", "--fold"},
		{train, "--baseline", turns, "--fail-if", "kernel:gemm:time>+5%", "--fail-if", "gpu_busy<1%"},
		{train, "--baseline-to", half, "--from", half}, {train, "--brief", "--fail-if", "step:time>1ms"},
		{turns}, {reduced}, {recordSimulated(t, "--no-kernels", "-e", "SQ_WAVES", "--duration", "20ms")},
	} {
		r := run(append([]string{"report", "--format", "json"}, args...)...)
		files = append(files, filepath.Join(dir, strconv.Itoa(i)+".json"))
		if err := os.WriteFile(files[len(files)-1], []byte(r.stdout), 0o600); err != nil || r.stdout == "" {
			t.Fatalf("%q: %v\n%s", args, err, r.stderr)
		}
	}
	if out, err := exec.Command(python, files...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
