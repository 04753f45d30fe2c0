package cmd

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/rocspm/rocspm/internal/capture/capturetest"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/output"
)

func reduce(t *testing.T, path, resolution string) string {
	t.Helper()
	small := filepath.Join(t.TempDir(), "small.spm")
	mustRun(t, "convert", path, "-o", small, "--resolution", resolution)
	return small
}

func TestAReducedCaptureKeepsTheTotalsOfTheRawSamples(t *testing.T) {
	m := makeUp(t, unlikeGPUs())
	small := m
	small.path = reduce(t, reduce(t, m.path, "100us"), "200us")
	for _, flags := range []string{"", "--detail gpu", "--every 1ms --layout long"} {
		for _, counter := range []string{"TCC_HIT", "SQ_WAVES"} {
			if got, want := small.sheet(t, flags).total(counter), m.total(counter, -1, 1e9); got != want {
				t.Errorf("%q: %s adds up to %.0f, want %.0f", flags, counter, got, want)
			}
		}
	}
	rows := 0
	err := output.Read(small.path, func(r arrow.Record) error {
		rows += int(r.NumRows())
		return nil
	})
	if want := len(small.sheet(t, "").rows); err != nil || rows != want {
		t.Errorf("package output gives %d rows, want %d: %v", rows, want, err)
	}
}

// figures is the part of a report that reducing must not change.
type figures struct {
	Samples         int64
	Lost            int64 `json:"lost_samples"`
	KernelNs        int64 `json:"kernel_ns"`
	Counters        map[string]uint64
	Quality         []struct{ Code string }
	Gaps            []map[string]any
	Kernels, Ranges []struct {
		Name, Method      string
		Verdict           *string
		Calls, Overlapped int64
		P99               int64 `json:"p99_ns"`
		Sampled           int64 `json:"sampled_ns"`
		Counters          map[string]*float64
	}
	GPUs []struct {
		Imbalance []struct{ Unit, Counter string }
	}
}

func figuresOf(t *testing.T, path string, flags ...string) (f figures) {
	t.Helper()
	out := mustRun(t, append([]string{"report", "--format", "json", "--gaps", path}, flags...)...).stdout
	if err := json.Unmarshal([]byte(out), &f); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAReducedCaptureSaysWhatTheFullOneDoes(t *testing.T) {
	for _, flags := range []string{
		"--sim-workload decode", "--sim-fault drop --sim-fault imbalance", "--sim-fault high-half",
		"--preset diagnose --sim-fault lost-tail", "-e TCC_HIT -P 0:0.05:1 -P 0.03:0.05:1",
	} {
		t.Run(flags, func(t *testing.T) {
			args := strings.Fields(flags)
			if !strings.Contains(flags, "-P") {
				args = append(args, "--duration", "150ms")
			}
			full := madeUp{path: recordSimulated(t, args...)}
			small := madeUp{path: reduce(t, full.path, "1ms")}
			for _, shape := range []string{"--detail gpu --every 3ms", "--detail xcc --every 1ms --from 40ms"} {
				if got, want := small.sheet(t, shape), full.sheet(t, shape); !sameSums(got, want, "TCC") {
					t.Errorf("%s:\n%q\nwant\n%q", shape, got, want)
				}
			}
			for _, choice := range [][]string{nil, {"--by", "class"}, {"--kernel", "gem|norm"}} {
				got, want := figuresOf(t, small.path, choice...), figuresOf(t, full.path, choice...)
				if choice == nil && !reflect.DeepEqual(got, want) || len(got.Kernels) != len(want.Kernels) {
					t.Errorf("%v:\n%+v\nwant\n%+v", choice, got, want)
				}
			}
		})
	}
}

// sameSums compares the times, the samples and the counters with a prefix, row by row.
func sameSums(a, b sheet, prefix string) bool {
	same := reflect.DeepEqual(a.names, b.names) && len(a.rows) == len(b.rows)
	for i := 0; same && i < len(a.rows); i++ {
		for at, name := range a.names {
			compared := strings.HasPrefix(name, prefix) || name == "time_ns" || name == "samples"
			same = same && (!compared || a.rows[i][at] == b.rows[i][at])
		}
	}
	return same
}

func TestRecordReducesACaptureBesideALosslessTable(t *testing.T) {
	table := filepath.Join(t.TempDir(), "run.csv")
	path := recordSimulated(t, "-e", "TCC_HIT", "--duration", "1500ms", "--resolution", "10ms", "-o", table)
	got, samples := figuresOf(t, path), readSheet(t, table)
	want := samples.total("TCC_HIT")
	if float64(got.Counters["TCC_HIT"]) != want || int(got.Samples) != len(samples.rows) {
		t.Errorf("%d samples count %v, want %d and %.0f", got.Samples, got.Counters, len(samples.rows), want)
	}
	calls := int64(len(readSheet(t, strings.Replace(table, ".csv", ".kernels.csv", 1)).rows))
	for _, k := range got.Kernels {
		calls -= k.Calls
	}
	if calls != 0 || len(got.Ranges) != 2 {
		t.Errorf("%d calls are missing, and the ranges are %+v", calls, got.Ranges)
	}
}

func TestEveryOutputTakesAReducedCapture(t *testing.T) {
	full := readingCapture(t, "run.spm", 2e12, "gemv", 3e6)
	small, dir := reduce(t, full, "500us"), t.TempDir()
	for _, name := range []string{"a.parquet", "a.arrow", "a.html", "a.json", "a.pftrace", "a.spm", "set/"} {
		wantText(t, mustRun(t, "convert", small, "-o", dir+"/"+name).stderr, "reduced to sums over 500 us")
	}
	out := reportAsText(t, filepath.Join(dir, "a.spm"), "--baseline", full)
	wantText(t, out, "Nothing changed", "no --range", "judged in bins of 500 us")
	if strings.Contains(out, " points ") {
		t.Errorf("shares of time are compared, though they were judged in different bins:\n%s", out)
	}
	wantText(t, reportAsText(t, small, "--from", "1.1ms", "--to", "1.9ms"), "1.00 ms", "none lies between")
}

func TestWhatAReducedCaptureCannotAnswerIsRefused(t *testing.T) {
	full := readingCapture(t, "run.spm", 2e12, "gemv", 3e6)
	small := reduce(t, full, "500us")
	t.Chdir(t.TempDir())
	for command, want := range map[string]string{
		"report SMALL --range x":                          "only their sums",
		"report SMALL --kernel-trace FULL":                "has none",
		"report SMALL FULL":                               "same recording",
		"convert SMALL -o x.csv --every 750us":            "multiple",
		"convert SMALL -o x.spm --resolution 100us":       "multiple",
		"convert SMALL -o x.csv --kernel-trace FULL":      "has none",
		"convert FULL -o x.csv --resolution 1ms":          "ends in .spm",
		"convert FULL -o x/ --resolution 1ms":             "one capture",
		"convert FULL -o x.spm --resolution 1us":          "from 10us to 1h",
		"record --simulate mi300x --raw --resolution 1ms": "give one of them",

		"record --simulate mi300x --ring 1s --resolution 1ms -o x.spm -o x.csv": "every output",
	} {
		got := run(strings.Fields(strings.NewReplacer("SMALL", small, "FULL", full).Replace(command))...)
		if left, _ := os.ReadDir("."); got.status == 0 || !strings.Contains(got.stderr, want) || len(left) > 0 {
			t.Errorf("%s: %+v, and left %v", command, got, left)
		}
	}
}

func TestBinsOfOtherTimedCountersAreRefused(t *testing.T) {
	h := capturetest.Header(1, 1, 1, 1)
	h.Resolution, h.Streams[0].Timed = time.Millisecond, []int{0}
	got := run("report", made.Save(t, "other.spm", h, nil))
	wantText(t, got.stderr, "other.spm was reduced by rocspm test, which sums other counters")
}

// The file stands for users' captures, and must never be rewritten. It is a readingCapture, reduced.
func TestAReleasedReducedCaptureOpens(t *testing.T) {
	r := reportAsJSON(t, "../internal/capture/testdata/v2-reduced.spm")
	if !r.Complete || len(r.Kernels) != 1 || len(r.Ranges) != 1 || r.Kernels[0].Duration != 3e6 {
		t.Fatalf("%+v", r)
	}
	for _, metrics := range []map[string]*float64{r.Metrics, r.Kernels[0].Metrics, r.Ranges[0].Metrics} {
		if math.Abs(*metrics["read_bandwidth"]/2e12-1) > 0.01 || math.Abs(*metrics["valu_util"]-0.1) > 0.001 {
			t.Errorf("%g bytes a second, and a VALU share of %g", *metrics["read_bandwidth"], *metrics["valu_util"])
		}
	}
}
