package record_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

func (s service) status() int {
	response, err := http.Get("http://" + s.address + "/healthz")
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

// One exporter has a GPU for each fault, and one that is sound.
func TestDoubtsAreServedAndFalseFiguresAreNot(t *testing.T) {
	t.Parallel()
	args := []string{"record", "--simulate", "mi300x-cpx:6,mi300x-qpx", "--sim-workload", "gemm", "--interval", "60000"}
	faults := []struct{ name, code string }{
		{"no-lock", "counting_off"}, {"high-half", "doubtful"}, {"wrong-clock", "timestamps"},
		{"no-spm", "device_failed"}, {"silent-xcc", "silent_gpu"},
	}
	for gpu, fault := range faults {
		args = append(args, "--sim-fault", fmt.Sprint(fault.name, ":", gpu))
	}
	exporter := serve(t, t.TempDir(), nil, append(args, "--sim-fault", "silent-xcc:6")...)
	exporter.says("GPU 0: untrusted\nGPU 1: untrusted\nGPU 2: untrusted\nGPU 3: failed\nGPU 4: untrusted\n")
	exporter.says("silent_xcc: GPU 6: An XCC sends no samples")
	exporter.await(`(?s)(warning: GPU 1: Its figures are left out)`)
	scrape := get(exporter.address, "/metrics")
	for gpu, fault := range faults {
		own := regexp.MustCompile(fmt.Sprintf(`(?m)^.*gpu="%d".*$`, gpu)).FindAllString(scrape, -1)
		series := strings.Join(own, "\n")
		if !regexp.MustCompile(`rocspm_finding\{.*code="` + fault.code + `".*kind="fault".*\} 1`).MatchString(series) {
			t.Errorf("%s gives no finding:\n%s", fault.name, series)
		}
		for _, name := range []string{
			"gpu_healthy", "sampled_seconds_total", "limit_seconds_total", "events_total", "peak_read_bytes_per_second",
		} {
			if v := total(series, "rocspm_"+name); v != 0 {
				t.Errorf("with %s, %s is %v", fault.name, name, v)
			}
		}
		if regexp.MustCompile(`rocspm_metric\{.*"(shader_clock|gpu_busy|memory_bandwidth)"`).MatchString(series) {
			t.Errorf("%s leaves figures:\n%s", fault.name, series)
		}
	}
	if total(scrape, "rocspm_sampled_seconds_total") == 0 || exporter.status() != http.StatusServiceUnavailable {
		t.Errorf("the sound GPU has no figures, or /healthz is content:\n%s", scrape)
	}
	rules := read(testenv.Root(), "docs", "alerts.yml")
	for _, name := range regexp.MustCompile(`rocspm_\w+`).FindAllString(rules, -1) {
		if !strings.Contains(scrape, name+"{") && name != "rocspm_kernel_running_seconds" {
			t.Errorf("the alert rules use %s, which is not served", name)
		}
	}
	exporter.stop(125, "1 of 7 GPUs failed")
}

func TestTheAlertRulesPassTheirTests(t *testing.T) {
	t.Parallel()
	docs := filepath.Join(testenv.Root(), "docs")
	start(t, docs, nil, testenv.Program(t, "promtool"), "test", "rules", "alerts_test.yml").exits(0, "SUCCESS")
}

func TestIdleClientsCostNeitherScrapesNorDescriptors(t *testing.T) {
	t.Parallel()
	exporter := serve(t, t.TempDir(), nil, slowly...)
	for i := range 300 {
		conn, err := net.Dial("tcp", exporter.address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if i%2 == 0 {
			fmt.Fprint(conn, "GET /metrics HTTP/1.1\r\n")
		}
	}
	exporter.samples()
	if open := len(glob("/proc", fmt.Sprint(exporter.Process.Pid), "fd", "*")); open > 120 {
		t.Errorf("%v descriptors are open", open)
	}
	exporter.stop(143)
}

func TestTheServiceRestartsAndCountsAStopAsSuccess(t *testing.T) {
	t.Parallel()
	unit, exporter := read(testenv.Root(), "docs", "rocspm.service"), serve(t, t.TempDir(), nil, slowly...)
	exporter.signal(syscall.SIGTERM)
	_ = exporter.Wait()
	success := regexp.MustCompile(`(?m)^SuccessExitStatus=(.*)`).FindStringSubmatch(unit)[1]
	if status := fmt.Sprint(exporter.ProcessState.ExitCode()); !slices.Contains(strings.Fields(success), status) ||
		!strings.Contains(unit, "\nRestart=always\n") {
		t.Errorf("a stop gives %s, and the unit is\n%s", status, unit)
	}
}

func TestAnExporterOutlastsItsDisk(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--raw --max-size 1GB", "--resolution 10us"} {
		dir := t.TempDir()
		scoped := []string{"env", "ROCSPM_SCOPE=" + dir, testenv.Binary(t)}
		exporter := serving(withSmallDisk(t, dir, slices.Concat(scoped,
			slowly, strings.Fields("-o disk/day.spm --prometheus 0 -e SQ_WAVES,SQ_INSTS --interval 8000 "+flags))...))
		exporter.says("unhealthy\ndisk_low: the exporter goes on, but its files do not")
		exporter.samples()
		start(t, dir, []string{"ROCSPM_SCOPE=" + dir}, testenv.Binary(t), "ctl", "stop").exits(1, "the files ended")
		exporter.exits(125, "the files ended before the exporter did")
		if s := summary(dir, "day.spm"); !s.Complete() || s.Samples < 1000 {
			t.Errorf("%s: the capture has %+v", flags, s)
		}
	}
}

func TestKeepMakesRoomOnAFullDisk(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := onSmallDisk(t, dir, append(strings.Fields("-o disk/day.spm --raw --rotate 100ms --keep 1000 -- sh -c"),
		"while test -e disk/day.000001.spm; do sleep 0.02; done; sleep 0.2")...)
	p.exits(0, "fewer pieces are kept than --keep asks")
	if free, _ := strconv.Atoi(strings.TrimSpace(read(dir, "free"))); free < 8<<20/5 || len(glob(dir, "*.spm")) < 2 {
		t.Errorf("%d bytes are free beside %v", free, glob(dir, "*.spm"))
	}
}

func TestRotationOutlastsItsFolderAndARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	args := append(slowly[:len(slowly):len(slowly)], "--rotate", "100ms", "--resolution", "10ms", "-d", "pieces")
	exporter := serve(t, dir, nil, args...)
	pieces := func() []string { return glob(dir, "pieces", "rocspm-*.spm") }
	until(t, "two pieces", func() bool { return len(pieces()) >= 2 })
	until(t, "a file in the folder's place", func() bool {
		_ = os.RemoveAll(filepath.Join(dir, "pieces"))
		return os.WriteFile(filepath.Join(dir, "pieces"), nil, 0o644) == nil
	})
	exporter.says("unhealthy\noutput_failed: no samples are kept")
	exporter.samples()
	_ = os.Remove(filepath.Join(dir, "pieces"))
	until(t, "health", func() bool { return exporter.status() == http.StatusOK && len(pieces()) >= 2 })
	exporter.stop(143, "writing again")

	before := len(pieces())
	exporter = serve(t, dir, nil, args...)
	until(t, "more pieces", func() bool { return len(pieces()) > before+1 })
	exporter.stop(143)
	p := start(t, dir, nil, testenv.Binary(t), append([]string{"report", "--format", "json"}, pieces()...)...)
	p.exits(0, "samples before this piece were not kept")
	var report struct {
		Samples  int64
		Captures []any
	}
	_ = json.Unmarshal([]byte(p.output()[strings.Index(p.output(), "{"):]), &report)
	for _, piece := range pieces() {
		report.Samples -= summary(piece).Samples
	}
	if len(report.Captures) != 1 || report.Samples != 0 {
		t.Errorf("the pieces of two runs read as %d recordings, with %d samples more",
			len(report.Captures), report.Samples)
	}
}

func TestAPieceThatIsDestroyedIsFollowedByTheNext(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	exporter := serve(t, dir, nil, append(slowly[:len(slowly):len(slowly)], "--rotate", "1h", "-o", "day.spm")...)
	for i, destroy := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 0) }} {
		piece := filepath.Join(dir, fmt.Sprintf("day.%06d.spm", i+1))
		sampling(t, piece)
		if err := destroy(piece); err != nil {
			t.Fatal(err)
		}
	}
	sampling(t, dir, "day.000003.spm")
	exporter.stop(143, "day.000001.spm: another program has removed it", "day.000002.spm: another program has emptied")
	if s := summary(dir, "day.000003.spm"); !s.Complete() || !strings.Contains(fmt.Sprint(s.Notes), "were not kept") {
		t.Errorf("the last piece has %+v", s)
	}
}

func TestACaptureThatIsRemovedIsNotSaidToBeWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	exporter := serve(t, dir, nil, append(slowly[:len(slowly):len(slowly)], "-o", "day.spm")...)
	sampling(t, dir, "day.spm")
	_ = os.Remove(filepath.Join(dir, "day.spm"))
	exporter.says("unhealthy\noutput_failed: the exporter goes on, but its files do not: cannot write day.spm")
	exporter.samples()
	exporter.stop(125)

	p := record(t, dir, nil, "-o", "run.spm", "-o", "kept.spm", "--", "sh", "-c", "rm run.spm; "+untilGo)
	sampling(t, dir, "kept.spm")
	until(t, "the removal", func() bool { return len(glob(dir, "run.spm")) == 0 })
	write(t, dir, "go")
	p.exits(125, "run.spm: another program has removed it", "wrote kept.spm")
	if strings.Contains(exporter.output(), "wrote") || strings.Contains(p.output(), "wrote run.spm") {
		t.Errorf("%s%s", exporter.output(), p.output())
	}
}

func TestMaxSizeEndsAnExportersFileAndNotItsSeries(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	exporter := serve(t, dir, nil, slices.Concat(slowly, strings.Fields("-o day.spm --raw --max-size 500kB"))...)
	exporter.says("max_size: the exporter goes on, but its files do not")
	exporter.samples()
	exporter.stop(143, "wrote day.spm")
	if size := len(read(dir, "day.spm")); size > 500e3 || !summary(dir, "day.spm").Complete() {
		t.Errorf("the capture has %d bytes, and %+v", size, summary(dir, "day.spm"))
	}
}
