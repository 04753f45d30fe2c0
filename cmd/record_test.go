package cmd

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// recordArgs is a record of one simulated XCC at a rate that any machine keeps up with.
func recordArgs(args ...string) []string {
	return append([]string{"record", "--simulate", "mi300x-cpx", "--interval", "60000"}, args...)
}

func recorded(t *testing.T, path string) (*capture.Header, *capture.Summary) {
	t.Helper()
	source, err := ingest.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	summary, err := ingest.Summarize(path)
	if err != nil {
		t.Fatal(err)
	}
	return source.Header(), summary
}

func recordedNote(s *capture.Summary, code string) bool {
	return slices.ContainsFunc(s.Notes, func(n capture.Note) bool { return n.Code == code })
}

func TestRecordThenConvert(t *testing.T) {
	t.Chdir(t.TempDir())
	r := mustRun(t, "record", "--simulate", "mi300x", "-e", "SQ_WAVES,TCC_HIT",
		"-e", "tcc_miss TCC_REQ TCC_HIT", "--interval", "30us",
		"-o", "run.spm", "-o", "direct.parquet", "--", "sleep", "0.1")
	wantText(t, r.stderr, "samples from simulated GPU 0 (mi300x)",
		"values/s", " 0 lost", "wrote run.spm", "wrote direct.parquet")
	mustRun(t, "convert", "run.spm", "-o", "run.parquet")

	const check = `
import json, pyarrow.parquet as pq, pyarrow.compute as pc
order = [("xcc", "ascending"), ("gpu_ticks", "ascending")]
t, direct = (pq.read_table(name).sort_by(order) for name in ("run.parquet", "direct.parquet"))
assert t.equals(direct)
assert json.loads(t.schema.metadata[b"rocspm"])["simulated"] is True
assert t.column_names[:6] == ["gpu", "xcc", "time_ns", "gpu_ticks", "flags", "SQ_WAVES_se0"], t.column_names
assert len(t.column_names) == 5 + 4 + 3 * 16 + 4
assert sorted(pc.unique(t["xcc"]).to_pylist()) == list(range(8))
assert pc.unique(t["SQ_CYCLES_se3"]).to_pylist() == [63008]  # 30 us at 2.1 GHz, to a multiple of 32
hit, miss, requests = (pc.sum(t[f"TCC_{name}_i9"]).as_py() for name in ("HIT", "MISS", "REQ"))
assert requests > 0 and abs(hit + miss - requests) < requests / 1000
assert pc.max(t["time_ns"]).as_py() - pc.min(t["time_ns"]).as_py() > 99e6
`
	if out, err := exec.Command(testenv.Python(t, "pyarrow"), "-c", check).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestRecordWithNoFlagsSaysWhatTheGPUDid(t *testing.T) {
	t.Chdir(t.TempDir())
	// The workload is memory-bound for half of each round, compute-bound for a third, and then idle.
	said := mustRun(t, "record", "--simulate", "mi300x-cpx", "--interval", "60000", "--duration", "1s").stderr
	// A round is a step, and its attention is at no one limit.
	budget := `memory-bound .* 4\d% .* gemv_weight\n +matrix-bound .* 2\d% .* gemm_tile\n`
	if !regexp.MustCompile(`(?s)\(Simulated.*` + budget + `.*waiting for the host +\S+ ms +1\d%`).MatchString(said) {
		t.Error(said)
	}
	wantText(t, mustRun(t, recordArgs("-o", "t.parquet", "--duration", "250ms")...).stderr,
		"memory-bound", "gemv_weight")
	mustRun(t, recordArgs("--detail", "gpu", "--every", "10ms", "--duration", "50ms")...)
	captures, _ := filepath.Glob("rocspm-*.spm")
	tables, _ := filepath.Glob("rocspm-*[0-9].parquet")
	if len(captures) != 1 || len(tables) != 1 {
		t.Errorf("default names: %v and %v", captures, tables)
	}
}

func TestRecordLeavesTheStreamsAndStatusToTheApplication(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("bare", []byte("exit 7\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for want, command := range map[int][]string{
		0: {"--", "cat"}, 2: {"sh", "-c", "cat; exit 2"}, 139: {"--", "sh", "-c", "cat; ulimit -c 0; kill -SEGV $$"},
		7: {"--", "sh", "-c", "cat; exit 7"},
	} {
		var stdout, stderr bytes.Buffer
		status := Main(recordArgs(append([]string{"-o", "run.spm", "--force"}, command...)...),
			strings.NewReader("typed"), &stdout, &stderr)
		_, s := recorded(t, "run.spm")
		if status != want || stdout.String() != "typed" || !s.Complete() || *s.End.Status != want {
			t.Errorf("%v: status %d, stdout %q, end %+v\n%s", command, status, &stdout, s.End, &stderr)
		}
	}
	if r := run(recordArgs("--", "./bare")...); r.status != 7 {
		t.Errorf("a script without #!: %+v", r)
	}
}

func TestRecordRefusesBeforeTheApplicationStarts(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("old.spm", []byte("precious"), 0o644); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"-e TCC_HTI": "TCC_HIT",
		"-e TCC_HIT,TCC_MISS,TCC_REQ,TCC_READ,TCC_WRITE": "--multiplex",
		"--interval 70000":                          "65504",
		"--buffer-size 100":                         "impossible",
		"--buffer-size 2GiB":                        "impossible",
		"--duration 0":                              "at least 1ms",
		"--prometheus localhost":                    "HOST:PORT",
		"--nonsense":                                "unknown flag",
		"-o old.spm":                                "--force",
		"-o a.spm -o missing/b.parquet":             "missing",
		"-o a.spm -o ./a.spm":                       "twice",
		"-o a.txt":                                  ".parquet",
		"-o /dev/null":                              "cannot tell the format",
		"-o -":                                      "standard output",
		"-o %hots%.spm":                             "template key",
		"--device 1":                                "rocspm devices",
		"--trigger gpu_busy<1":                      "--ring",
		"--ring 1s --trigger l1_hit_rate<1":         "add it with -e",
		"--spm-sample-interval-unit ns":             "sclk_cycles",
		"-o old.spm --force --sim-fault busy":       "another profiler",
		"-o old.spm --force --sim-fault no-spm":     "has no SPM",
		"-o old.spm --force --sim-fault swap-fails": "swapping buffers",
	} {
		r := run(recordArgs(append(strings.Fields(args), "--", "touch", "started")...)...)
		if r.status != 125 || !strings.Contains(r.stderr, want) {
			t.Errorf("%s: status %d, want 125 and %q in:\n%s", args, r.status, want, r.stderr)
		}
	}
	for command, want := range map[string]int{"./missing": 127, "missing-program": 127, "./old.spm": 126, "/": 126} {
		if r := run(recordArgs("--", command)...); r.status != want {
			t.Errorf("%s: %+v, want %d", command, r, want)
		}
	}
	left, _ := filepath.Glob("*")
	if old, _ := os.ReadFile("old.spm"); len(left) != 1 || string(old) != "precious" {
		t.Errorf("left %v, and %q", left, old)
	}
}

func TestRecordNeverFallsBackToSimulation(t *testing.T) {
	t.Setenv("ROCSPM_SYSFS", t.TempDir())
	r := run("record", "--", "true")
	if r.status != 125 {
		t.Errorf("%+v", r)
	}
	wantText(t, r.stderr, "no AMD GPU", "--simulate")
}

func TestRecordSavesTheOtherGPUs(t *testing.T) {
	t.Chdir(t.TempDir())
	r := run("record", "--simulate", "mi300x-cpx,mi355x-cpx,mi210",
		"--interval", "60000", "-e", "TCC_HIT", "--duration", "1500ms",
		"--sim-fault", "swap-fails:1@500ms,bad-header:2@500ms", "-o", "run.spm")
	_, s := recorded(t, "run.spm")
	if r.status != 125 || s.Cut() || s.Complete() || !recordedNote(s, "device_failed") {
		t.Fatalf("%+v\n%+v", r, s)
	}
	wantText(t, r.stderr, "GPU 1 (mi355x-cpx) failed", "header is impossible", "2 of 3 GPUs failed")
	good := s.XCCs[0].Samples
	if good < 20_000 || s.XCCs[1].Samples == 0 || s.XCCs[2].Samples == 0 || s.XCCs[1].Samples > good*2/3 {
		t.Errorf("samples %+v", s.XCCs)
	}
}

func TestRecordWithNoWayToCountSaysSo(t *testing.T) {
	t.Chdir(t.TempDir())
	r := mustRun(t, recordArgs("--sim-fault", "no-lock", "--no-trace", "-o", "run.spm", "--", "true")...)
	wantText(t, r.stderr, "counting is off", "CAP_PERFMON", "kernels and ROCTx markers will be missing")
	if _, s := recorded(t, "run.spm"); !recordedNote(s, "counting_off") || s.Kernels != 0 {
		t.Errorf("%+v", s)
	}
	r = mustRun(t, recordArgs("--sim-fault", "no-lock", "--", "true")...)
	if strings.Contains(r.stderr, "counting is off") {
		t.Errorf("the in-app library needs no lock:\n%s", r.stderr)
	}
}

func TestRecordWithoutSamplesFails(t *testing.T) {
	t.Chdir(t.TempDir())
	r := run(recordArgs("--sim-fault", "silent-xcc", "--duration", "30ms")...)
	if r.status != 125 {
		t.Errorf("%+v", r)
	}
	wantText(t, r.stderr, "sent no samples")
}

func TestRecordDryRunTouchesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	r := mustRun(t, "record", "--simulate", "mi300x", "-e", "SQ_WAVES", "--interval",
		"8192", "-d", "out", "--dry-run", "--", "touch", "started")
	wantText(t, r.stdout, "656 MB/s", "SQ 2/8", "would write out/rocspm-") // 320 bytes, 8 XCCs, 2.1 GHz
	if left, _ := filepath.Glob("*"); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestDryRunPrintsLikePlansOnceAndTheirTotal(t *testing.T) {
	r := mustRun(t, "record", "--simulate", "mi300x:8", "-e", "SQ_WAVES",
		"--interval", "8192", "--raw", "--dry-run")
	// 320 bytes, 64 XCCs, 2.1 GHz
	wantText(t, r.stdout, "GPUs 0, 1, 2, 3, 4, 5, 6 and 7: mi300x", "5.25 GB/s", "18.9 TB for each hour", "\nfree ")
	if n := strings.Count(r.stdout, "SQ 2/8"); n != 1 {
		t.Errorf("%d plans", n)
	}
	wantText(t, mustRun(t, "record", "--simulate", "mi300x,mi355x", "--dry-run").stdout,
		"GPU 0: mi300x", "GPU 1: mi355x")
}

func TestALostTailIsLoss(t *testing.T) {
	t.Chdir(t.TempDir())
	r := mustRun(t, recordArgs("--sim-fault", "lost-tail", "-P", "20ms:300ms:3", "-o", "run.spm")...)
	wantText(t, r.stderr, "samples were lost", "doctor --self-test")
	// Each 5 ms is 175 samples at the peak clock, and a quarter of that while the GPU idles.
	if _, s := recorded(t, "run.spm"); s.Gaps == 0 || s.LostSamples < s.Gaps*33 || s.LostSamples > s.Gaps*180 {
		t.Errorf("%+v", s.Counts)
	}
}

func TestRecordTakesAnExtensionFromTheEnvironment(t *testing.T) {
	for value, want := range map[string]string{"run.parquet": "run.parquet", "run.1": "run.1.spm"} {
		t.Setenv("OUT", value)
		wantText(t, mustRun(t, recordArgs("-o", "%env{OUT}%", "--dry-run")...).stdout, "would write "+want+"\n")
	}
}

func TestManyGPUsGetALongerDefaultInterval(t *testing.T) {
	// A sample of 448 bytes from each of 8 XCCs at 2.1 GHz is 459 MB/s at 16384 cycles.
	for machine, want := range map[string]string{"mi300x:2": "16384 cycles",
		"mi300x:4": "32768 cycles", "mi300x:8": "65504 cycles"} {
		wantText(t, mustRun(t, "record", "--simulate", machine, "--dry-run").stdout, want)
	}
}

func TestDevices(t *testing.T) {
	wantText(t, mustRun(t, "devices", "--simulate", "mi300a,mi355x-cpx").stdout,
		"mi300a", "gfx950", "ffff:02:00.0", "228  simulated")
	t.Setenv("ROCSPM_SYSFS",
		mockkfd.Sysfs(t, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300X, mockkfd.MI210, mockkfd.MI300XVF}}))
	wantText(t, mustRun(t, "devices").stdout, "0000:10:00.0", "304  yes",
		"104  no", "gfx90a", "SR-IOV", "--allow-unsupported")
	wantText(t, mustRun(t, "devices", "--format", "json").stdout, `"spm": true`, `"xccs": 8`, `"reason"`)
	wantText(t, mustRun(t, "record", "--dry-run").stderr, "not recording GPU 1", "not recording GPU 2")
	if r := run("record", "--device", "0,1", "--dry-run"); r.status != 125 {
		t.Errorf("%+v", r)
	}
	mustRun(t, "record", "--device", "0,1", "--allow-unsupported", "--dry-run")
}
