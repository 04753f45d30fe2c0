package cmd

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// These tests hold one recording to one set of figures: nothing that rocspm says of a capture depends on the command
// that asks, or on which other outputs are asked for.

// oneRecording gives the flags of recordings that differ in every way that has a path of its own.
var oneRecording = map[string]string{
	"short kernels": "--simulate mi300x-cpx --sim-workload decode",
	"a slow and a lossy": "--simulate mi300x-cpx:3 --sim-fault slow:1 --sim-fault drop:2 " +
		"--sim-fault swap-fails:0@100ms",
	"turns and pauses": "--simulate mi300x-qpx --preset overview --preset cache --multiplex -P 10ms:40ms:0",
	"reduced":          "--simulate mi300x-cpx --sim-workload decode --resolution 1ms",
	"a ring":           "--simulate mi300x-cpx --ring 100ms",
}

var drawingExtensions = []string{".html", ".json", ".pftrace"}

func outputFlags(stem string, extensions ...string) (flags []string) {
	for _, extension := range extensions {
		flags = append(flags, "-o", stem+extension)
	}
	return flags
}

func sameFiles(t *testing.T, got, want string, extensions ...string) {
	t.Helper()
	for _, extension := range extensions {
		a, b := sure(os.ReadFile(got+extension)), sure(os.ReadFile(want+extension))
		if len(b) == 0 || !bytes.Equal(a, b) {
			t.Errorf("%s (%d bytes) differs from %s (%d bytes)", got+extension, len(a), want+extension, len(b))
		}
	}
}

func TestEveryCommandDrawsTheSame(t *testing.T) {
	for name, flags := range oneRecording {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			drawing := func(stem, args string) []string {
				return slices.Concat(strings.Fields(args), outputFlags(stem, drawingExtensions...))
			}
			recorded, err := virtualRecording{}.run(t, drawing("record", flags+" --duration 200ms -o run.spm")...)
			if err != nil && !strings.Contains(recorded.stderr, "GPUs failed") {
				t.Fatal(err, recorded.stderr)
			}
			var summary string
			for _, extension := range drawingExtensions { // each alone
				summary = mustRun(t, "report", "run.spm", "-o", "alone"+extension).stdout
			}
			mustRun(t, drawing("report", "report run.spm")...)
			mustRun(t, drawing("convert", "convert run.spm -o t.csv")...)
			for _, stem := range []string{"record", "report", "convert"} {
				sameFiles(t, stem, "alone", drawingExtensions...)
			}
			page := string(sure(os.ReadFile("record.html")))
			if strings.Contains(page, "No samples were credited") && name == "short kernels" {
				t.Error("the page has kernels without samples")
			}
			if name == "a ring" { // whose summary is of the whole run
				return
			}
			// The recorder has told of loss and failures in its own words, so its summary begins with the answer.
			_, answer, found := strings.Cut(summary, " steps ")
			if !found || !strings.Contains(recorded.stderr, answer) {
				t.Errorf("record ends with:\n%s\nand report says:\n%s", recorded.stderr, summary)
			}
		})
	}
}

func TestNoOutputChangesTheReport(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, fault := range map[string]string{"old.spm": "torn", "new.spm": "slow@60ms"} {
		recordVirtually(t, "--simulate", "mi300x-cpx:2", "--sim-fault", fault, "--duration", "300ms", "-o", name)
	}
	for _, flags := range []string{
		"", "--baseline old.spm --fail-if memory_bandwidth<-2%", "--by class --gaps --fold",
	} {
		args := strings.Fields("report new.spm --format json --force " + flags)
		want := run(args...)
		if !strings.Contains(want.stdout, `"verdict"`) && !strings.Contains(flags, "--by") {
			t.Fatalf("%s: %s", flags, want.stderr)
		}
		for _, extensions := range [][]string{{".html"}, {".json"}, {".pftrace"}, drawingExtensions} {
			if got := run(slices.Concat(args, outputFlags("x", extensions...))...); got.status != want.status ||
				got.stdout != want.stdout {
				t.Errorf("%q with %v gives status %d for %d, or another report",
					flags, extensions, got.status, want.status)
			}
		}
	}
}

func TestRecordAndConvertListKernelsAlike(t *testing.T) {
	t.Chdir(t.TempDir())
	const flags = "--simulate mi300x-cpx --sim-workload decode --duration 100ms "
	recordVirtually(t, strings.Fields(flags+"-o run.spm -o record.csv")...)
	mustRun(t, "convert", "run.spm", "-o", "convert.csv")
	sameFiles(t, "record", "convert", ".csv", ".kernels.csv", ".ranges.csv")
	// In virtual time a recording repeats exactly, so one that keeps no capture must give the same.
	recordVirtually(t, strings.Fields(flags+"-o lone.csv")...)
	sameFiles(t, "lone", "convert", ".kernels.csv")
	wantText(t, string(sure(os.ReadFile("lone.kernels.csv"))), "read_bytes", "fitted")
}

func TestAPipeGivesWhatItsFileDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	recordVirtually(t, strings.Fields("--simulate mi300x-cpx --sim-workload decode --duration 100ms -o run.spm")...)
	piped := func(args ...string) result {
		folder := t.TempDir()
		fifo := filepath.Join(folder, "run.spm")
		if err := syscall.Mkfifo(fifo, 0o600); err != nil {
			t.Fatal(err)
		}
		go func() { _ = os.WriteFile(fifo, sure(os.ReadFile("run.spm")), 0o600) }()
		r := mustRun(t, append(args, fifo)...)
		r.stdout = strings.ReplaceAll(r.stdout, folder+"/", "")
		return r
	}
	want := mustRun(t, "report", "--format", "json", "run.spm")
	if got := piped("report", "--format", "json"); got != want {
		t.Errorf("the report of a pipe is:\n%s", got.stdout)
	}
	for _, flags := range []string{"-o %s.csv -o %[1]s.pftrace", "-o %s.spm --resolution 1ms"} {
		piped(strings.Fields("convert " + fmt.Sprintf(flags, "pipe"))...)
		mustRun(t, strings.Fields("convert run.spm "+fmt.Sprintf(flags, "file"))...)
	}
	sameFiles(t, "pipe", "file", ".csv", ".kernels.csv", ".pftrace", ".spm")
}

func TestConvertGivesAMetricToAPage(t *testing.T) {
	t.Chdir(t.TempDir())
	recordVirtually(t, strings.Fields("--simulate mi300x-cpx --duration 50ms -o run.spm")...)
	const metric = "twice_the_cycles=2*SQ_CYCLES"
	mustRun(t, "report", "run.spm", "-o", "want.html", "--metric", metric)
	wantText(t, string(sure(os.ReadFile("want.html"))), "twice_the_cycles")
	for _, flags := range []string{"", "--detail gpu", "-o t.csv", "-o t.csv --detail xcc"} {
		mustRun(t, strings.Fields("convert run.spm --force -o got.html --metric "+metric+" "+flags)...)
		sameFiles(t, "got", "want", ".html")
	}
}

// The simulator builds gemv_weight to be limited by bandwidth, and gemm_tile by the matrix units.
func TestTheClosingSummaryHasVerdictsWithoutACaptureToReread(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, outputs := range []string{"-o ring.spm --ring 10ms", "-o bins.csv --detail gpu --every 10ms", "-o -"} {
		args := strings.Fields("--simulate mi300x-cpx --interval 60000 --duration 1500ms " + outputs)
		said := recordVirtually(t, args...).stderr
		budget := regexp.MustCompile(`memory-bound .* gemv_weight\n *matrix-bound .* gemm_tile\n`)
		if !budget.MatchString(said) || strings.Contains(said, "no verdict") {
			t.Errorf("%s:\n%s", outputs, said)
		}
	}
}
