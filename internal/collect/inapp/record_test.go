package inapp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/testenv"
)

// recordHIP prepares the program as it ships to record a mode of hip.c, with the lock refused.
func recordHIP(t *testing.T, b build, c mockkfd.Config, mode string,
	flags ...string) (*mockkfd.Mock, *exec.Cmd, string) {
	c.RefuseLock = true
	m, path := mockkfd.New(t, c), filepath.Join(t.TempDir(), "run.spm")
	args := slices.Concat([]string{"record", "-e", "CPC_CPC_STAT_BUSY", "--interval", "65504", "-o", path}, flags,
		[]string{"--"}, m.Args(b.gpuProgram(t, "hip", c), mode, kernels(t)))
	cmd := m.Command(testenv.Binary(t), args...)
	cmd.Env = append(cmd.Env, "ASAN_OPTIONS=detect_leaks=0:use_sigaltstack=0")
	return m, cmd, path
}

// ctl gives a command to the recorder on a mock machine.
func ctl(t *testing.T, m *mockkfd.Mock, command string) string {
	t.Helper()
	out, err := m.Command(testenv.Binary(t), "ctl", command).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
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
	t.Parallel()
	m, cmd, path := recordHIP(t, plain, mockkfd.Config{}, "threads")
	stderr := stderrOf(t, cmd)
	trace, samples := readCapture(t, path)
	checkLaunches(t, trace, 6)
	checkCounting(t, m, 3)
	if samples == 0 || strings.Contains(stderr, "CAP_PERFMON") {
		t.Errorf("%d samples\n%s", samples, stderr)
	}
}

func TestRecordFollowsWorkers(t *testing.T) {
	t.Parallel()
	_, cmd, path := recordHIP(t, plain, mockkfd.Config{}, "workers")
	stderrOf(t, cmd)
	trace, _ := readCapture(t, path)
	checkLaunches(t, trace, 2)
	checkKilledWriter(t, trace.Markers)
}

func TestRecorderKilled(t *testing.T) {
	t.Parallel()
	_, cmd, path := recordHIP(t, plain, mockkfd.Config{}, "outlive")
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
	t.Parallel()
	m, cmd, path := recordHIP(t, plain, mockkfd.Config{}, "threads")
	cmd.Env = append(cmd.Env, "CC=/dev/null/cc", "ROCSPM_CACHE_DIR="+t.TempDir())
	stderr := stderrOf(t, cmd)
	trace, samples := readCapture(t, path)
	if samples == 0 || len(trace.Kernels) > 0 || len(m.Events("dispatch")) == 0 ||
		!strings.Contains(stderr, "compiler") || !strings.Contains(stderr, "CAP_PERFMON") {
		t.Errorf("%d samples, %d kernels\n%s", samples, len(trace.Kernels), stderr)
	}
}

// AddressSanitizer watches the application's heap, and the mock driver the order of its kernels.
func TestRecordGraphs(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		const sequences = 50 + 50 + 8*10
		m, cmd, path := recordHIP(t, address, c, "graphs")
		stderr := stderrOf(t, cmd)
		if got := len(m.Events("sequence")); got != sequences || strings.Contains(stderr, "missing") {
			t.Errorf("%d sequences ran\n%s", got, stderr)
		}
		out, err := exec.Command(testenv.Binary(t), "report", "--format", "json", path).Output()
		must(t, err)
		var report struct {
			Kernels []struct {
				Name  string
				Calls int
			}
		}
		must(t, json.Unmarshal(out, &report))
		if top := report.Kernels[0]; top.Name != "step()" || top.Calls != sequences*1000 {
			t.Errorf("the report counts %+v", top)
		}
	})
}

func TestPauseWaitsForKernelsAndForOtherWorkers(t *testing.T) {
	onBothROCms(t, func(t *testing.T, c mockkfd.Config) {
		c.KernelTime = 5 * time.Millisecond
		m, cmd, path := recordHIP(t, plain, c, "regions", "--paused")
		resume := meet(t, cmd)
		(&recording{t: t}).await(func() bool { return len(m.Events("stop")) > 0 })
		ctl(t, m, "pause") // which returns when the stop is over
		resume()
		must(t, cmd.Wait())
		trace, _ := readCapture(t, path)
		summary, err := ingest.Summarize(path)
		must(t, err)
		if starts := len(m.Events("start")); starts != 1 || len(named(trace, step)) != 2*20 {
			t.Errorf("%d starts, %d kernels", starts, len(named(trace, step)))
		}
		for _, k := range named(trace, step) {
			if k.BeginNs < summary.FirstNs || k.EndNs > summary.LastNs+clockSlack {
				t.Fatalf("%+v is outside the samples, from %d to %d", k, summary.FirstNs, summary.LastNs)
			}
		}
	})
}

func TestSnapshotHoldsWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	m, cmd, path := recordHIP(t, plain, mockkfd.Config{}, "stuck", "--ring", "5s")
	resume := meet(t, cmd)
	ctl(t, m, "snapshot")
	resume()
	_ = cmd.Wait() // the application kills itself
	snapshot := strings.TrimSuffix(path, ".spm") + "-1.spm"
	for path, want := range map[string]string{snapshot: "not listed: 3, from heavy on", path: "not listed: 3"} {
		trace, _ := readCapture(t, path)
		summary, err := ingest.Summarize(path)
		must(t, err)
		notes := fmt.Sprint(summary.Notes)
		if names(trace.Markers) != "stuck_step" || len(named(trace, step)) != 1 || !strings.Contains(notes, want) {
			t.Errorf("%s has %+v and %+v", path, trace, summary.Notes)
		}
	}
}

func TestAReducedCaptureCreditsARangeThatIsStillOpen(t *testing.T) {
	t.Parallel()
	_, cmd, path := recordHIP(t, plain, mockkfd.Config{}, "stuck", "--resolution", "10ms")
	resume := meet(t, cmd)
	var ranges []kernelsOf
	for deadline := time.Now().Add(time.Minute); len(ranges) == 0 && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
		ranges = rangesOf(path)
	}
	resume()
	_ = cmd.Wait() // the application kills itself
	if !slices.Equal(ranges, []kernelsOf{{"stuck_step", 0, 1}}) {
		t.Errorf("while it is open: %+v", ranges)
	}
	if ranges := rangesOf(path); !slices.Equal(ranges, []kernelsOf{{"stuck_step", 1, 1}}) {
		t.Errorf("in the end: %+v", ranges)
	}
}

type kernelsOf struct {
	name           string
	calls, kernels int64
}

func rangesOf(path string) (all []kernelsOf) {
	c, _ := analysis.ReadAll(path, func() (capture.Source, error) { return ingest.Open(path) })
	for i := 0; c != nil && i < len(c.Events.Ranges); i++ {
		e := &c.Events.Ranges[i]
		all = append(all, kernelsOf{e.Name, e.Calls, e.Kernels})
	}
	return all
}

func TestRecordWarnsOfARuntimeWithoutQueues(t *testing.T) {
	t.Parallel()
	c := mockkfd.Config{}
	m := mockkfd.New(t, c)
	preload := "LD_PRELOAD=$LD_PRELOAD:" + plain.program(t, "rocm10", "-shared")
	cmd := m.Command(testenv.Binary(t), "record", "-e", "CPC_CPC_STAT_BUSY",
		"-o", filepath.Join(t.TempDir(), "run.spm"),
		"--", "sh", "-c", preload+` exec "$@"`, "sh", plain.gpuProgram(t, "hsa", c), "unseen", kernels(t))
	if stderr := stderrOf(t, cmd); !strings.Contains(stderr, "warning: rocspm saw no GPU queue in 1 of the 1") {
		t.Error(stderr)
	}
}
