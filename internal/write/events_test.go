package write

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/testenv"
	"github.com/rocspm/rocspm/internal/write/table"
)

var (
	header = capturetest.Header(2, 1, 1, 0) // samples every 3,901 ns
	t0     = header.StartNs
)

func writeTables(t *testing.T, o Options, trace *capture.Trace, outputs ...string) {
	t.Helper()
	o.Force = true
	o.Stdout = io.Discard
	s, err := CreateAll(outputs, header, o)
	if err == nil {
		err = errors.Join(s.Write(trace, &capture.End{Complete: true}), s.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// cells returns some columns of a CSV table, with a text for each row.
func cells(t *testing.T, path string, columns ...string) (rows []string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	all, err := csv.NewReader(strings.NewReader(string(content))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range all[1:] {
		var picked []string
		for _, name := range columns {
			picked = append(picked, row[slices.Index(all[0], name)])
		}
		rows = append(rows, strings.Join(picked, " "))
	}
	return rows
}

func example() *capture.Trace {
	return &capture.Trace{
		Kernels: []capture.Kernel{
			{Name: "elsewhere", GPU: -1, BeginNs: t0 + 9000, EndNs: t0 + 9000},
			{Name: "copy", GPU: 1, PID: 7, TID: 8, Queue: 2, LaunchNs: t0 + 30, BeginNs: t0 + 4000, EndNs: t0 + 7900},
			{Name: "_Z4gemmPf", GPU: 1, PID: 7, TID: 8, Queue: 1, Grid: [3]uint32{1, 2, 3},
				Workgroup: [3]uint32{4, 5, 6}, LaunchNs: t0 + 20, BeginNs: t0 + 100, EndNs: t0 + 4002},
		},
		Markers: []capture.Marker{
			{Name: "token", PID: 7, TID: 8, BeginNs: t0 + 8000, EndNs: t0 + 8000},
			{Name: `step "1", <b>`, Kind: capture.ThreadRange, PID: 7, TID: 8, BeginNs: t0 + 10, EndNs: t0 + 40},
		},
	}
}

func TestReadersSeeEveryColumn(t *testing.T) {
	dir := t.TempDir()
	outputs := []string{
		filepath.Join(dir, "run.parquet"), filepath.Join(dir, "run.arrow"), filepath.Join(dir, "run.csv"),
	}
	writeTables(t, Options{}, example(), outputs...)
	c := func(name, kind string, values ...any) testenv.Column {
		return testenv.Column{Name: name, Type: kind, Values: values}
	}
	for kind, columns := range map[string][]testenv.Column{
		"kernels": {
			c("gpu", "int32", 1, 1, nil), c("time_ns", "int64", t0+100, t0+4000, t0+9000),
			c("name", "string", "gemm(float*)", "copy", "elsewhere"),
			c("mangled_name", "string", "_Z4gemmPf", "copy", "elsewhere"),
			c("begin_ns", "int64", t0+100, t0+4000, t0+9000), c("end_ns", "int64", t0+4002, t0+7900, t0+9000),
			c("duration_ns", "int64", 3902, 3900, 0), c("launch_ns", "int64", t0+20, t0+30, nil),
			c("queue", "uint64", 1, 2, 0),
			c("grid_x", "uint32", 1, 0, 0), c("grid_y", "uint32", 2, 0, 0), c("grid_z", "uint32", 3, 0, 0),
			c("workgroup_x", "uint32", 4, 0, 0), c("workgroup_y", "uint32", 5, 0, 0),
			c("workgroup_z", "uint32", 6, 0, 0),
			c("pid", "int32", 7, 7, nil), c("tid", "int32", 8, 8, nil), c("overlapped", "uint8", 1, 1, nil),
			c("short", "uint8", 0, 1, nil),
			c("range", "string", `step "1", <b>`, `step "1", <b>`, nil), c("operator", "string", nil, nil, nil),
			c("vgprs", "int32", nil, nil, nil), c("agprs", "int32", nil, nil, nil), c("sgprs", "int32", nil, nil, nil),
			c("lds_bytes", "int32", nil, nil, nil), c("scratch_bytes", "int32", nil, nil, nil),
		},
		"ranges": {
			c("gpu", "int32", 1, nil), c("time_ns", "int64", t0+100, t0+8000),
			c("name", "string", `step "1", <b>`, "token"), c("kind", "string", "thread_range", "mark"),
			c("begin_ns", "int64", t0+10, t0+8000), c("end_ns", "int64", t0+40, t0+8000),
			c("duration_ns", "int64", 30, 0),
			c("kernels", "int64", 2, 0), c("gpu_begin_ns", "int64", t0+100, nil),
			c("gpu_end_ns", "int64", t0+7900, nil),
			c("pid", "int32", 7, 7), c("tid", "int32", 8, 8),
		},
	} {
		want := testenv.Table{
			Columns: columns, Order: []string{"time_ns"}, Metadata: map[string]any{"simulated": true, "complete": true},
		}
		base := filepath.Join(dir, "run."+kind)
		testenv.ReadBack(t, want, base+".parquet", base+".arrow", base+".csv")
	}
}

func TestFilterAndWindow(t *testing.T) {
	output := filepath.Join(t.TempDir(), "run.csv")
	for want, o := range map[string]Options{
		`[gemm(float*) 1] [2 0]`: {Events: credit.Request{Filter: regexp.MustCompile(`^gemm\(`)}},
		`[copy 1] [2]`:           {Shape: table.Options{Window: capture.Window{From: 5000, To: 6000}}},
	} {
		writeTables(t, o, example(), output)
		calls := cells(t, EventsPath(output, table.Kernels), "name", "overlapped")
		ranges := cells(t, EventsPath(output, table.Ranges), "kernels")
		if got := fmt.Sprint(calls, ranges); got != want {
			t.Errorf("%s, want %s", got, want)
		}
	}
}

func TestNoEventsMakeNoFilesAndLeaveNoStaleOnes(t *testing.T) {
	dir := t.TempDir()
	output := filepath.Join(dir, "run.csv")
	writeTables(t, Options{}, &capture.Trace{}, output)
	writeTables(t, Options{}, example(), filepath.Join(dir, "run.spm"), Stdout)
	if left := must(os.ReadDir(dir)); len(left) != 2 {
		t.Fatal(left)
	}
	writeTables(t, Options{}, example(), output)
	if err := os.Remove(output); err != nil {
		t.Fatal(err)
	}
	outputs, calls := []string{output}, EventsPath(output, table.Kernels)
	if _, err := CreateAll(outputs, header, Options{}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("without force: %v", err)
	}
	must(CreateAll(outputs, header, Options{Force: true})).Abort()
	if len(cells(t, calls)) != 3 {
		t.Error("a refusal or an abort changed the table")
	}
	writeTables(t, Options{}, &capture.Trace{}, output)
	if len(cells(t, calls)) != 0 {
		t.Error("the kernels of another recording stayed")
	}
}

func TestRangesThatNeverEndAreBounded(t *testing.T) {
	trace := &capture.Trace{Kernels: []capture.Kernel{{
		Name: "k", PID: 1, TID: 1, BeginNs: t0 + 5000, EndNs: t0 + 6000,
	}}}
	for i := range int64(events.MaxOpen + 1) {
		trace.Markers = append(trace.Markers,
			capture.Marker{Name: "r", Kind: capture.ThreadRange, PID: 1, TID: 1, BeginNs: t0 + i, EndNs: t0 + 9000})
	}
	output := filepath.Join(t.TempDir(), "run.csv")
	writeTables(t, Options{}, trace, output)
	got := cells(t, EventsPath(output, table.Ranges), "kernels")
	if !slices.Equal(got, append([]string{""}, slices.Repeat([]string{"1"}, events.MaxOpen)...)) {
		t.Errorf("%d rows: %q", len(got), got[:3])
	}
}

func TestAgreesWithBruteForce(t *testing.T) {
	output := filepath.Join(t.TempDir(), "run.csv")
	for seed := range uint64(40) {
		r, trace := rand.New(rand.NewPCG(seed, 0)), &capture.Trace{}
		for i := range r.IntN(200) {
			begin := t0 + r.Int64N(500)
			trace.Kernels = append(trace.Kernels, capture.Kernel{
				Name: fmt.Sprint(i), GPU: r.IntN(2), PID: 1 + r.IntN(2), TID: 1 + r.IntN(2), Queue: uint64(i),
				LaunchNs: begin - r.Int64N(50), BeginNs: begin, EndNs: begin + r.Int64N(12),
			})
		}
		for i := range r.IntN(40) {
			begin := t0 + r.Int64N(500)
			trace.Markers = append(trace.Markers, capture.Marker{
				Name: fmt.Sprint(i), Kind: capture.MarkerKind(r.IntN(3)), PID: 1 + r.IntN(2),
				TID: 1 + r.IntN(2), BeginNs: begin, EndNs: begin + r.Int64N(100),
			})
		}
		writeTables(t, Options{}, trace, output)
		for _, c := range []struct{ got, want []string }{
			{cells(t, EventsPath(output, table.Kernels), "time_ns", "name", "overlapped"), bruteKernels(trace)},
			{cells(t, EventsPath(output, table.Ranges), "time_ns", "name", "gpu", "kernels", "gpu_end_ns"),
				bruteRanges(trace)},
		} {
			inOrder := slices.IsSortedFunc(c.got, func(a, b string) int { return strings.Compare(a[:16], b[:16]) })
			slices.Sort(c.got)
			slices.Sort(c.want)
			if !inOrder || !slices.Equal(c.got, c.want) {
				t.Fatalf("seed %d: in order: %v\n got %q\nwant %q", seed, inOrder, c.got, c.want)
			}
		}
	}
}

func bruteKernels(trace *capture.Trace) (rows []string) {
	for _, k := range trace.Kernels {
		overlapped := 0
		for _, other := range trace.Kernels {
			if other != k && other.GPU == k.GPU && max(k.BeginNs, other.BeginNs) < min(k.EndNs, other.EndNs) {
				overlapped = 1
			}
		}
		rows = append(rows, fmt.Sprintf("%d %s %d", k.BeginNs, k.Name, overlapped))
	}
	return rows
}

func launchedIn(m capture.Marker, k capture.Kernel) bool {
	return k.PID == m.PID && m.BeginNs <= k.LaunchNs && k.LaunchNs < m.EndNs
}

func bruteRanges(trace *capture.Trace) (rows []string) {
	hasOwnRange := func(k capture.Kernel) bool {
		return slices.ContainsFunc(trace.Markers, func(m capture.Marker) bool {
			return m.Kind == capture.ThreadRange && m.TID == k.TID && launchedIn(m, k)
		})
	}
	for _, m := range trace.Markers {
		before := len(rows)
		for gpu := range 2 {
			var begins, ends []int64
			for _, k := range trace.Kernels {
				works := m.Kind == capture.ProcessRange ||
					m.Kind == capture.ThreadRange && (k.TID == m.TID || !hasOwnRange(k))
				if works && k.GPU == gpu && launchedIn(m, k) {
					begins, ends = append(begins, k.BeginNs), append(ends, k.EndNs)
				}
			}
			if len(begins) > 0 {
				rows = append(rows,
					fmt.Sprintf("%d %s %d %d %d", slices.Min(begins), m.Name, gpu, len(begins), slices.Max(ends)))
			}
		}
		if len(rows) == before {
			rows = append(rows, fmt.Sprintf("%d %s  0 ", m.BeginNs, m.Name))
		}
	}
	return rows
}
