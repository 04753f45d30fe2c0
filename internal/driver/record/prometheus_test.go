package record_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// overview is one simulated XCC with the default counters.
var overview = []string{"record", "--simulate", "mi300x-cpx"}

// await returns the first group of a pattern, once the process has printed it.
func (p *process) await(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	until(p.t, pattern, func() bool { return re.MatchString(p.output()) })
	return re.FindStringSubmatch(p.output())[1]
}

// exporting starts a recorder on a free port of the loopback, and returns that address.
func exporting(t *testing.T, dir string, args ...string) (*process, string) {
	p := start(t, dir, nil, testenv.Binary(t), append(append(overview[:3:3], "--prometheus", "0"), args...)...)
	return p, p.await(`http://(127\.0\.0\.1:\d+)/metrics`)
}

func get(address, path string) string {
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// total sums the series of a name in a scrape.
func total(scrape, name string) (sum float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+name+`\{.*\} (\S+)$`).FindAllStringSubmatch(scrape, -1) {
		v, _ := strconv.ParseFloat(match[1], 64)
		sum += v
	}
	return sum
}

// counted sums each counter of a capture, and the time that its samples cover.
func counted(t *testing.T, path string) (counts map[string]float64, seconds float64) {
	source, err := ingest.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	h, counts := source.Header(), map[string]float64{}
	_, err = capture.Copy(t.Context(), capture.Batches(h, func(b *capture.Batch) error {
		for i, column := range h.Streams[b.Stream].Columns {
			counts[column.Counter] += float64(b.Total(i, 0, b.Rows))
		}
		seconds += float64(b.Time[b.Rows-1]-b.StartNs) / 1e9
		return nil
	}), source, nil)
	if err != nil {
		t.Fatal(err)
	}
	return counts, seconds
}

func TestExportedTotalsAreThoseOfTheCapture(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, address := exporting(t, dir, "-o", "run.spm", "--interval", "60000", "-P", "0:0.3:1", "3600:1:1")
	idler, err := net.Dial("tcp", address) // a scraper that never finishes its request
	if err != nil {
		t.Fatal(err)
	}
	defer idler.Close()
	var scrape string
	until(t, "the end of the period", func() bool {
		scrape = get(address, "/metrics")
		return total(scrape, "rocspm_samples_total") > 0 && !strings.Contains(scrape, "rocspm_metric{")
	})
	p.signal(syscall.SIGTERM)
	p.exits(143)
	c, seconds := counted(t, filepath.Join(dir, "run.spm"))
	s := summary(dir, "run.spm")
	for name, want := range map[string]float64{
		"rocspm_read_bytes_total":      128*c["TCC_BUBBLE"] + 64*(c["TCC_EA0_RDREQ"]-c["TCC_BUBBLE"]),
		"rocspm_write_bytes_total":     64*c["TCC_EA0_WRREQ_64B"] + 32*(c["TCC_EA0_WRREQ"]-c["TCC_EA0_WRREQ_64B"]),
		"rocspm_shader_cycles_total":   c["SQ_CYCLES"] / 4,
		"rocspm_sampled_seconds_total": seconds,
		"rocspm_samples_total":         float64(s.Samples),
		"rocspm_kernel_calls_total":    float64(s.Kernels),
	} {
		least := want * (1 - 5e-3) // the bin of 256 us in which the period ends stays open
		if name == "rocspm_samples_total" || name == "rocspm_kernel_calls_total" {
			least = want
		}
		if got := total(scrape, name); want == 0 || got < least || got > want*(1+1e-6) {
			t.Errorf("%s is %v, and the capture has %v", name, got, want)
		}
	}
	if got := total(scrape, "rocspm_limit_seconds_total"); got > seconds*1.001 || got < seconds-0.02 {
		t.Errorf("%v s have a limit, of %v sampled", got, seconds)
	}
	mean := total(scrape, "rocspm_read_bytes_total") / seconds
	if peak := total(scrape, "rocspm_peak_read_bytes_per_second"); peak < 1.2*mean || peak > 5.3e12/8 {
		t.Errorf("reads peak at %v, with a mean of %v", peak, mean)
	}
}

func TestARealPrometheusAnswersTheDashboard(t *testing.T) {
	t.Parallel()
	server, promtool, dir := testenv.Program(t, "prometheus"), testenv.Program(t, "promtool"), t.TempDir()
	// The default workload is idle four times a second, and every scrape could then find no kernel running.
	p, address := exporting(t, dir, "--sim-workload", "gemm")

	home := t.TempDir()
	config := fmt.Sprintf("{scrape_configs: [{job_name: rocspm, scrape_interval: 1s, "+
		"static_configs: [{targets: [%q]}]}]}", address)
	if err := os.WriteFile(filepath.Join(home, "p.yml"), []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	api := start(t, home, nil, server, "--config.file=p.yml", "--storage.tsdb.path=data",
		"--web.listen-address=127.0.0.1:0").await(`Listening on.*(127\.0\.0\.1:[1-9]\d*)`)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	err := json.Unmarshal([]byte(read(testenv.Root(), "docs", "grafana.json")), &dashboard)
	if err != nil || len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels:", err)
	}
	variables := strings.NewReplacer("$__rate_interval", "1m", "$hostname", ".*")
	number := regexp.MustCompile(`"value":\[[\d.]+,"\d`)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			query := "/api/v1/query?query=" + url.QueryEscape(variables.Replace(target.Expr))
			until(t, target.Expr, func() bool { return number.MatchString(get(api, query)) })
		}
	}

	lint := exec.Command(promtool, "check", "metrics")
	lint.Stdin = strings.NewReader(get(address, "/metrics"))
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
	record(t, dir, nil, "--prometheus", address, "--", "touch", "started").exits(125, "address already in use")
	p.signal(syscall.SIGTERM)
	p.exits(143)
	if left := glob(dir, "*"); len(left) > 0 {
		t.Errorf("wrote %v", left)
	}
}

func TestTheServiceRunsACommandThatExists(t *testing.T) {
	unit := read(testenv.Root(), "docs", "rocspm.service")
	command := regexp.MustCompile(`(?m)^ExecStart=\S+ (.*)`).FindStringSubmatch(unit)
	args := append(strings.Fields(command[1]), "--simulate", "mi300x", "--dry-run")
	start(t, t.TempDir(), nil, testenv.Binary(t), args...).exits(0, "would write no file")
}
