package tracer

import (
	"bytes"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

// recordHIP prepares the program as it ships to record a mode of hip.c, with the lock refused.
func recordHIP(t *testing.T, mode string, flags ...string) (m *mockkfd.Mock, cmd *exec.Cmd, path string) {
	t.Parallel()
	m, path = mockkfd.New(t, mockkfd.Config{RefuseLock: true}), filepath.Join(t.TempDir(), "run.spm")
	args := append([]string{"record", "-e", "CPC_CPC_STAT_BUSY", "--interval", "65504", "-o", path}, flags...)
	return m, m.Command(testenv.Binary(t), append(args, "--", plain.gpuProgram(t, "hip"), mode, kernels(t))...), path
}

func stderrOf(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return stderr.String()
}

// readCapture takes a capture that may still be growing.
func readCapture(t *testing.T, path string) (trace capture.Trace, samples int) {
	t.Helper()
	src, err := ingest.Open(path)
	must(t, err)
	defer src.Close()
	for {
		record, err := src.Next()
		if err == io.EOF {
			return trace, samples
		}
		must(t, err)
		switch r := record.(type) {
		case *capture.Trace:
			trace.Kernels, trace.Markers = append(trace.Kernels, r.Kernels...), append(trace.Markers, r.Markers...)
		case *capture.Samples:
			samples += r.Count
		}
	}
}

func TestRecordNeedsNoCapability(t *testing.T) {
	m, cmd, path := recordHIP(t, "threads")
	stderr := stderrOf(t, cmd)
	trace, samples := readCapture(t, path)
	checkLaunches(t, trace, 6)
	checkCounting(t, m, 3)
	if samples == 0 || strings.Contains(stderr, "CAP_PERFMON") {
		t.Errorf("%d samples\n%s", samples, stderr)
	}
}

func TestRecordFollowsWorkers(t *testing.T) {
	_, cmd, path := recordHIP(t, "workers")
	stderrOf(t, cmd)
	trace, _ := readCapture(t, path)
	checkLaunches(t, trace, 2)
	checkKilledWriter(t, trace.Markers)
}

func TestRecorderKilled(t *testing.T) {
	_, cmd, path := recordHIP(t, "outlive")
	resume := meet(t, cmd)
	(&recording{t: t}).await(func() bool {
		trace, _ := readCapture(t, path)
		return len(trace.Markers) == 1 && len(launchedIn(t, trace)[trace.Markers[0]]) == 20
	})
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	if out := resume(); out != "survived\n" {
		t.Errorf("the application went on to say %q", out)
	}
	trace, _ := readCapture(t, path)
	checkLaunches(t, trace, 1)
}

func TestRecordWithoutACompiler(t *testing.T) {
	m, cmd, path := recordHIP(t, "threads")
	cmd.Env = append(cmd.Env, "CC=/dev/null/cc", "ROCSPM_CACHE_DIR="+t.TempDir())
	stderr := stderrOf(t, cmd)
	if trace, samples := readCapture(t, path); samples == 0 || len(trace.Kernels) > 0 || len(m.Events("dispatch")) == 0 ||
		!strings.Contains(stderr, "compiler") || !strings.Contains(stderr, "CAP_PERFMON") {
		t.Errorf("%d samples, %d kernels\n%s", samples, len(trace.Kernels), stderr)
	}
}
