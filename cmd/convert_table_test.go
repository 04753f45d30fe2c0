package cmd

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/testenv"
	"github.com/rocspm/rocspm/internal/write"
)

// madeUp is a capture, with the raw records that tables are checked against.
type madeUp struct {
	path    string
	header  *capture.Header
	records []capture.Record
}

// makeUp writes about 4 ms of every stream of a header to a new capture.
func makeUp(t *testing.T, h *capture.Header) madeUp {
	t.Helper()
	m := madeUp{filepath.Join(t.TempDir(), "in.spm"), h, capturetest.Records(h, 4, 250)}
	sink, err := write.Create(m.path, h, write.Options{})
	if err == nil {
		err = errors.Join(sink.Write(m.records...), sink.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// total adds up the raw values of the columns with a prefix, in the samples that end in a range.
func (m madeUp) total(prefix string, from, to int64) (total float64) {
	for _, record := range m.records {
		s, ok := record.(*capture.Samples)
		for row := 0; ok && row < s.Count; row++ {
			ns := capturetest.Ns(capturetest.Ticks(s, row)) - m.header.StartNs
			for _, c := range m.header.Streams[s.Stream].Columns {
				if strings.HasPrefix(c.Name, prefix) && from < ns && ns <= to {
					total += float64(capturetest.Value(s, row, &c))
				}
			}
		}
	}
	return total
}

// sheet is a CSV table, without its last column, which says that it is simulated.
type sheet struct {
	names []string
	rows  [][]string
}

func (m madeUp) sheet(t *testing.T, flags string) sheet {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out.csv")
	mustRun(t, append([]string{"convert", m.path, "-o", path}, strings.Fields(flags)...)...)
	return readSheet(t, path)
}

func readSheet(t *testing.T, path string) sheet {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return sheet{rows[0][:len(rows[0])-1], rows[1:]}
}

// number returns a cell, or zero for a null.
func (s sheet) number(row []string, name string) float64 {
	v, _ := strconv.ParseFloat(row[slices.Index(s.names, name)], 64)
	return v
}

// total adds up the values whose names have a prefix, in either layout.
func (s sheet) total(prefix string) (total float64) {
	long := slices.Index(s.names, "name")
	for _, row := range s.rows {
		for _, name := range s.names {
			if strings.HasPrefix(name, prefix) || name == "value" && strings.HasPrefix(row[long], prefix) {
				total += s.number(row, name)
			}
		}
	}
	return total
}

// unlikeGPUs describes two GPUs, of which the second has more TCC instances and no SQ counter.
func unlikeGPUs() *capture.Header {
	h := capturetest.Header(2, 3, 2, 2)
	h.Streams[1] = capturetest.Header(2, 3, 3, 0).Streams[1]
	return h
}

func TestEveryTableConservesTotals(t *testing.T) {
	t.Parallel()
	m := makeUp(t, unlikeGPUs())
	for _, detail := range []string{"instance", "xcc", "gpu"} {
		for _, more := range []string{
			"", "--every 2.7us", "--every 333us", "--every 1h", "--layout long", "--layout long --every 50us",
		} {
			s := m.sheet(t, "--detail "+detail+" "+more)
			for _, counter := range []string{"TCC_HIT", "SQ_WAVES"} {
				if got, want := s.total(counter), m.total(counter, 0, math.MaxInt64); got != want || want == 0 {
					t.Errorf("--detail %s %s: %s adds up to %.0f, not %.0f", detail, more, counter, got, want)
				}
			}
		}
	}
}

func TestTableColumns(t *testing.T) {
	t.Parallel()
	h := unlikeGPUs()
	h.Metrics = []string{"own=2*TCC_HIT"}
	m := makeUp(t, h)
	const sample, bin = "gpu xcc time_ns gpu_ticks flags ", "time_ns flags duration_ns coverage samples "
	for flags, want := range map[string]string{
		"--detail xcc":                                   sample + "duration_ns TCC_HIT SQ_WAVES own",
		"--detail xcc --columns wave_rate":               sample + "duration_ns wave_rate",
		"--detail GPU":                                   "gpu " + bin + "TCC_HIT SQ_WAVES wave_rate shader_clock own",
		"--detail gpu --columns *_clock,TCC_HIT_sum":     "gpu " + bin + "shader_clock TCC_HIT",
		"--detail gpu --columns time_ns --metric x=own":  "gpu " + bin + "x",
		"--detail gpu --layout long":                     "gpu " + bin + "name value",
		"--every 1ms --columns sq_waves":                 "gpu xcc " + bin + "SQ_WAVES_se0 SQ_WAVES_se1",
		"--columns tcc_hit[2] --columns *_se1,TCC_HIT_*": sample + "TCC_HIT_i2 SQ_WAVES_se1 TCC_HIT_i0 TCC_HIT_i1",
		"--layout long":                                  sample + "name se instance value",
	} {
		if got := strings.Join(m.sheet(t, flags).names, " "); got != want {
			t.Errorf("%s: the columns are\n%s, not\n%s", flags, got, want)
		}
	}
}

func TestTimeRange(t *testing.T) {
	t.Parallel()
	m := makeUp(t, capturetest.Header(1, 3, 2, 1))
	want := m.total("TCC_HIT", 1_200_000, 2_500_000)
	for _, flags := range []string{"", "--detail xcc", "--layout long"} {
		if got := m.sheet(t, "--from 1.2ms --to 2500us "+flags).total("TCC_HIT"); got != want {
			t.Errorf("%s: the range holds %.0f, not %.0f", flags, got, want)
		}
	}
	sum := 0.0
	for _, flags := range []string{"--to 1.2ms", "--from 1.2ms --to 2.55ms", "--from 2.55ms"} {
		sum += m.sheet(t, "--detail gpu "+flags).total("TCC_HIT")
	}
	if want := m.total("TCC_HIT", 0, math.MaxInt64); sum != want {
		t.Errorf("three ranges that meet hold %.0f, not %.0f", sum, want)
	}
	r := mustRun(t, "convert", m.path, "-o", filepath.Join(t.TempDir(), "late.parquet"), "--from", "1h")
	wantText(t, r.stderr, "no sample lies in the time range", "from 0 ns to 3.91 ms")
}

func TestMetricsInTables(t *testing.T) {
	t.Parallel()
	h := capturetest.Header(1, 4, 2, 1)
	h.Metrics = []string{"hits=TCC_HIT", "twice=2*hits"}
	m := makeUp(t, h)
	for flags, cus := range map[string]float64{
		"--detail gpu": 152, "--detail xcc": 38, "--detail xcc --every 1ms": 38,
	} {
		s := m.sheet(t, flags+" --metric hits=TCC_HIT/cus --metric rate=TCC_HIT/seconds --metric never=1/0")
		for _, row := range s.rows {
			hits, seconds := s.number(row, "TCC_HIT"), s.number(row, "duration_ns")/1e9
			if slices.Contains(s.names, "coverage") {
				seconds *= s.number(row, "coverage")
			}
			if math.Abs(s.number(row, "twice")-2*hits/cus) > 1e-6 ||
				math.Abs(s.number(row, "rate")*seconds-hits) > 1e-6 ||
				row[slices.Index(s.names, "never")] != "" {
				t.Fatalf("%s: a row of %v is %v", flags, s.names, row)
			}
		}
	}
}

func TestTableOptionsThatAreRefused(t *testing.T) {
	t.Parallel()
	h := capturetest.Header(1, 1, 2, 0)
	h.Streams = append(h.Streams, capturetest.Header(1, 1, 0, 1).Streams...)
	m, dir := makeUp(t, h), t.TempDir()
	for flags, want := range map[string]string{
		"--detail se":                       "instance, xcc, gpu",
		"--every 0":                         "more than zero",
		"--every 1ns":                       "from 100 ns",
		"--every -1ms":                      "not a length of time",
		"--from 2s --to 1s":                 "not after",
		"--to 0":                            "more than zero",
		"--columns TCC_HTI":                 "did you mean TCC_HIT?",
		"--columns [":                       "the counters are SQ_WAVES, TCC_HIT",
		"--columns ,":                       "names no column",
		"--columns wave_rate":               "--detail gpu",
		"--detail gpu --columns TCC_HIT_i1": "--detail instance",
		"--metric x=1":                      "add --detail gpu",
		"--detail gpu --metric x=1+TCC_HTI": "column 3: unknown name TCC_HTI",
		"--detail gpu --metric x=(1":        "column 3",
		"--detail gpu --metric x=TCC_HIT+SQ_WAVES":  "never sampled at the same time",
		"--detail gpu --metric coverage_1=TCC_HIT":  "is taken",
		"-o " + filepath.Join(dir, "t.csv"):         "given twice",
		"-o " + filepath.Join(dir, "without-a-dot"): "with / for a dataset",
	} {
		r := run(append([]string{"convert", m.path, "-o", filepath.Join(dir, "t.csv")}, strings.Fields(flags)...)...)
		wantText(t, r.stderr, want)
		if r.status != 2 {
			t.Errorf("%s: status %d", flags, r.status)
		}
	}
	wantText(t, run("convert", m.path, "-o", filepath.Join(dir, "t.spm"), "--every", "1ms").stderr,
		"always holds every sample")
	wantText(t, run("convert", m.path, "-o", filepath.Join(dir, "t.csv"),
		"-o", filepath.Join(dir, "no", "t.csv")).stderr, "create the folder")
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestReducedTablesDependOnTheCaptureAlone(t *testing.T) {
	t.Parallel()
	m, dir := makeUp(t, unlikeGPUs()), t.TempDir()
	for i, flags := range []string{"--detail gpu --every 10us", "--layout long --from 1ms"} {
		var files [][]byte
		for _, more := range []string{
			"--workers 1", "--workers 5", "-o " + filepath.Join(dir, "other.arrow") + " --force",
		} {
			path := filepath.Join(dir, fmt.Sprint(i, "-", len(files), ".parquet"))
			mustRun(t, slices.Concat([]string{"convert", m.path, "-o", path}, strings.Fields(flags),
				strings.Fields(more))...)
			data, err := os.ReadFile(path)
			if files = append(files, data); err != nil || !bytes.Equal(data, files[0]) {
				t.Errorf("%s differs with %s (%v)", flags, more, err)
			}
		}
	}
}

// runScript runs a Python program of testdata, and fails with its output if it does.
func runScript(t *testing.T, python, name string, args ...string) {
	t.Helper()
	out, err := exec.Command(python, append([]string{filepath.Join("testdata", name)}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out[max(0, len(out)-4000):])
	}
}

func TestBinsAgreeWithDuckDB(t *testing.T) {
	t.Parallel()
	python, dir := testenv.Python(t, "duckdb", "pyarrow"), t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	mustRun(t, "record", "--simulate", "mi300x,mi350x", "--interval", "32768", "--duration", "600ms",
		"-o", in("run.spm"),
		"--multiplex", "-e", "TCC_HIT,TCC_MISS,TCC_READ,TCC_WRITE,TCC_REQ,SQ_WAVES",
		"--sim-fault", "drop", "--sim-fault", "merge:0", "--sim-fault", "silent-xcc:1")
	mustRun(t, "convert", in("run.spm"), "-o", in("instance.parquet"))
	mustRun(t, "convert", in("run.spm"), "-o", in("xcc.parquet"), "--detail", "xcc")
	mustRun(t, "convert", in("run.spm"), "-o", in("gpu.parquet"), "-o", in("gpu.arrow"),
		"--detail", "gpu", "--every", "250us")
	runScript(t, python, "check_bins.py", dir)
}

func TestRecordReducesTablesAsConvertDoes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	record := []string{
		"record", "--simulate", "mi300x", "--interval", "32768", "--duration", "100ms", "-o", in("run.spm"),
	}
	reduce := []string{"--detail", "gpu", "--every", "1ms"}
	wantText(t, run(slices.Concat(record, reduce)...).stderr, "always holds every sample")
	mustRun(t, slices.Concat(record, reduce, []string{"-o", in("live.csv"), "--metric", "own=2*gpu_busy"})...)
	mustRun(t, append([]string{"convert", in("run.spm"), "-o", in("later.csv")}, reduce...)...)
	live, err := os.ReadFile(in("live.csv"))
	later, _ := os.ReadFile(in("later.csv"))
	wantText(t, string(live), ",own,", ",simulated\n0,")
	if err != nil || !bytes.Equal(live, later) {
		t.Errorf("the tables differ (%v)", err)
	}
}
