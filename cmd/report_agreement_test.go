package cmd

import (
	"encoding/json"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

// fixedInput returns the path of one of the captures that the golden files are made from.
func fixedInput(name string) string {
	return filepath.Join(testenv.Root(), "cmd", "testdata", "golden", "inputs", name)
}

func decodeInto[T any](t *testing.T, data []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// singleSpaced undoes the wrapping of lines.
func singleSpaced(s string) string { return strings.Join(strings.Fields(s), " ") }

func TestOutputsChangeNoFigureOfAReport(t *testing.T) {
	for _, format := range []string{"json", "table"} {
		args := []string{
			"report", fixedInput("slow.spm"), "--baseline", fixedInput("llm.spm"), "--format", format,
			"--fail-if", "mfma_util>+1%",
		}
		want := run(args...)
		wantText(t, want.stdout, "uncertainty")
		for _, name := range []string{"run.html", "run.json", "run.pftrace"} {
			got := run(append(args, "-o", filepath.Join(t.TempDir(), name))...)
			if got.status != want.status || got.stdout != want.stdout {
				t.Errorf("-o %s changes the %s, or its status from %d to %d", name, format, want.status, got.status)
			}
		}
	}
}

func TestACaptureHasTheSameFiguresBesideOthers(t *testing.T) {
	figures := func(args ...string) map[string]any {
		printed := mustRun(t, append([]string{"report", "--format", "json", fixedInput("llm.spm")}, args...)...)
		gpu := decodeInto[struct{ GPUs []map[string]any }](t, []byte(printed.stdout)).GPUs[0]
		delete(gpu, "label")
		return gpu
	}
	want := figures()
	for _, others := range [][]string{
		{"--baseline", fixedInput("gpus.spm")}, {fixedInput("gpus.spm"), fixedInput("xccs.spm")},
	} {
		if got := figures(others...); want["phases"] == nil || !reflect.DeepEqual(got, want) {
			t.Errorf("beside %v, its figures are\n%v\nand not\n%v", others, got, want)
		}
	}
}

func TestRecordClosesWithTheSummaryThatReportGives(t *testing.T) {
	dir := t.TempDir()
	saved := filepath.Join(dir, "run.spm")
	closing := mustRun(t, "record", "--simulate", "mi300x-cpx", "--duration", "100ms", "--buffer-size", "64MiB",
		"-o", saved).stderr
	reported := mustRun(t, "report", saved, "-o", filepath.Join(dir, "run.json")).stdout
	// Only report repeats the warnings that record printed as they came.
	_, want, found := strings.Cut(reported, "(Simulated, not measured.)")
	if !found || !strings.Contains(singleSpaced(closing), singleSpaced(want)) {
		t.Errorf("record says\n%s\nand report\n%s", closing, want)
	}
}

// shownPage is what a page says: the text outside its script, and the tables that the script draws.
type shownPage struct {
	text   string
	tables any
}

var (
	pageData   = regexp.MustCompile(`(?s)<script type="application/json" id="data">(.*?)</script>`)
	pageMarkup = regexp.MustCompile(`(?s)<script.*</script>|<style>.*</style>|<[^>]*>`)
)

func readShownPage(t *testing.T, page []byte) shownPage {
	t.Helper()
	tables := decodeInto[struct {
		Scope any
		GPUs  []struct{ Scope, Phases any }
	}](t, modelOf(t, page))
	return shownPage{singleSpaced(html.UnescapeString(string(pageMarkup.ReplaceAll(page, []byte(" "))))), tables}
}

func TestEveryOutputShowsTheSameCaveats(t *testing.T) {
	type caveat struct{ Code, Text string }
	type entry struct {
		Name    string
		Caveats []caveat
	}
	for name, codes := range map[string][]string{
		"llm.spm": {"approximate", "partly_sampled", "fitted", "uncertain"}, "gpus.spm": {"partly_sampled"},
		"turns.spm": {"multiplexed", "undetermined"}, "lost.spm": {"loss"}, "cut.spm": {"cut"},
	} {
		t.Run(name, func(t *testing.T) {
			input, pagePath, tracePath := fixedInput(name), t.TempDir()+"/run.html", t.TempDir()+"/run.json"
			printed := mustRun(t, "report", input, "--format", "json", "-o", pagePath, "-o", tracePath).stdout
			r := decodeInto[struct {
				Caveats         []caveat
				Kernels, Ranges []entry
			}](t, []byte(printed))
			page := readShownPage(t, contentOf(t, pagePath))
			terminal := singleSpaced(mustRun(t, "report", input, "--full").stdout)
			if served := readShownPage(t, viewOf(t, input).get(t, "")); !reflect.DeepEqual(served, page) {
				t.Errorf("view serves\n%v\nand report writes\n%v", served, page)
			}

			all := slices.Clone(r.Caveats)
			for _, c := range r.Caveats {
				wantText(t, terminal, c.Text)
				wantText(t, page.text, c.Text)
			}
			for i, e := range slices.Concat(r.Kernels, r.Ranges) {
				all = append(all, e.Caveats...)
				for _, c := range e.Caveats {
					wantText(t, fmt.Sprint(page.tables), c.Text)
					if i < len(r.Kernels) { // The terminal has a card for only the longest kernels.
						alone := mustRun(t, "report", input, "--kernel", regexp.QuoteMeta(e.Name))
						wantText(t, singleSpaced(alone.stdout), c.Text)
					}
				}
			}
			var traced []caveat
			trace := decodeInto[struct{ TraceEvents []struct{ Args caveat } }](t, contentOf(t, tracePath))
			for _, e := range trace.TraceEvents {
				if e.Args.Code != "" {
					traced = append(traced, e.Args)
				}
			}
			if !slices.Equal(traced, all) {
				t.Errorf("the trace has\n%v\nand the report\n%v", traced, all)
			}
			for _, code := range codes {
				if !slices.ContainsFunc(all, func(c caveat) bool { return c.Code == code }) {
					t.Errorf("there is no caveat %q among %v", code, all)
				}
			}
		})
	}
}

func TestRecordRefusesATriggerInTheWrongUnit(t *testing.T) {
	for condition, want := range map[string]string{"gpu_busy<10": "write 10%", "gpu_busy>3GB/s": "is a percentage"} {
		dir := t.TempDir()
		args := recordArgs("--duration", "10ms", "--ring", "1s", "--trigger", condition,
			"-o", filepath.Join(dir, "run.spm"))
		wantText(t, run(append(args, "--dry-run")...).stderr, condition, want)
		r := run(args...)
		wantText(t, r.stderr, condition, want)
		if left, _ := os.ReadDir(dir); r.status == 0 || len(left) > 0 {
			t.Errorf("%s: status %d, and the files %v", condition, r.status, left)
		}
	}
}
