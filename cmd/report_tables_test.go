package cmd

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write"
)

// rowsByName runs a command whose output is a CSV file, and returns each row's cells by its name and their column.
func rowsByName(t *testing.T, args ...string) map[string]map[string]string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out.csv")
	mustRun(t, append(args, "-o", path)...)
	if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 {
		t.Errorf("%q wrote %v", args, files)
	}
	lines := must(csv.NewReader(strings.NewReader(string(must(os.ReadFile(path))))).ReadAll())
	rows := map[string]map[string]string{}
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, cell := range line {
			row[lines[0][i]] = cell
		}
		rows[row["name"]] = row
	}
	return rows
}

// withEvents returns a copy of a capture in which change has altered each record of events.
func withEvents(t *testing.T, from string, change func(*capture.Trace)) string {
	src, path := must(ingest.Open(from)), filepath.Join(t.TempDir(), "changed.spm")
	defer src.Close()
	sink := must(write.Create(path, src.Header(), write.Options{}))
	must(capture.Copy(t.Context(), capture.Visitor(func(r capture.Record) error {
		if trace, ok := r.(*capture.Trace); ok {
			change(trace)
		}
		return sink.Write(r)
	}), src, nil))
	if err := sink.Close(); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachRangeHasItsOwnVerdict(t *testing.T) {
	t.Parallel()
	// All the kernels get one name and grid, so only their ranges tell them apart. Each range gets another around it.
	path := withEvents(t, recordSimulated(t, "--duration", "260ms"), func(trace *capture.Trace) {
		for i := range trace.Kernels {
			k := &trace.Kernels[i]
			k.Name, k.Grid, k.Workgroup = "tuned", [3]uint32{1 << 20, 1, 1}, [3]uint32{256, 1, 1}
			k.Resources = capture.Resources{}
		}
		for _, m := range slices.Clone(trace.Markers) {
			m.Name = "=sweep, \"all\""
			trace.Markers = append(trace.Markers, m)
		}
	})
	rows := rowsByName(t, "report", path, "--by", "range")
	// The simulator's prefill keeps the matrix units 55 to 72% busy, and its decode reads at 58 to 74% of the peak.
	for name, verdict := range map[string]string{"prefill": "matrix", "decode": "bandwidth"} {
		alone := rowsByName(t, "report", path, "--range", "^"+name+"$")["tuned"]
		if row := rows[name]; row["verdict"] != verdict || row["calls"] != alone["calls"] ||
			row["duration_ns"] != alone["duration_ns"] || row["headroom_ns"] == "" || row["simulated"] != "1" {
			t.Errorf("%s is %v, and its kernels are %v", name, row, alone)
		}
	}
	calls := func(name string) int { return must(strconv.Atoi(rows[name]["calls"])) }
	for name := range rows {
		if strings.HasSuffix(name, `=sweep, "all"`) && calls(name) == calls("prefill")+calls("decode") {
			delete(rows, name)
		}
	}
	if delete(rows, "(no range)"); len(rows) != 2 {
		t.Errorf("the outer range does not have the calls of both: %v", rows)
	}

	var plain, grouped map[string]json.RawMessage
	must(0, json.Unmarshal([]byte(mustRun(t, "report", path, "--format", "json").stdout), &plain))
	must(0, json.Unmarshal([]byte(mustRun(t, "report", path, "--format", "json", "--by", "range").stdout), &grouped))
	for key := range plain {
		if key != "kernels" && string(plain[key]) != string(grouped[key]) {
			t.Errorf("--by range changes %s", key)
		}
	}
}

func TestBriefIsSmallWhateverTheRun(t *testing.T) {
	t.Parallel()
	path := recordSimulated(t, "--simulate", "mi300x-cpx:4", "--sim-workload", "decode", "--sim-fault", "drop",
		"--duration", "60ms")
	wordy := withEvents(t, path, func(trace *capture.Trace) {
		for i := range trace.Kernels {
			trace.Kernels[i].Name = strings.Repeat("\x01語", 300) + trace.Kernels[i].Name
		}
	})
	type shared struct {
		Schema  int
		Quality []struct{ Code string }
		Steps   []struct{ Budget map[string]int64 }
		Actions []struct {
			Saves int64 `json:"saves_ns"`
		}
		Kernels []struct {
			Verdict string
			Calls   int
		}
		Omitted map[string]int
	}
	for _, path := range []string{path, wordy} {
		var full, brief shared
		line := mustRun(t, "report", path, "--brief").stdout
		must(0, json.Unmarshal([]byte(line), &brief))
		must(0, json.Unmarshal([]byte(mustRun(t, "report", path, "--format", "json").stdout), &full))
		first := func(s shared) string {
			return fmt.Sprint(s.Schema, s.Quality[0], s.Steps[0], s.Actions[0], s.Kernels[0])
		}
		if len(line) >= 8000 || first(brief) != first(full) ||
			len(brief.Kernels)+brief.Omitted["kernels"] != len(full.Kernels) {
			t.Errorf("%d bytes: %s\nThe full report has %s", len(line), line, first(full))
		}
	}
}

func TestTablesOfAnswersAndEventsRefuse(t *testing.T) {
	t.Parallel()
	path := recordSimulated(t, "--duration", "20ms")
	table, reduced := filepath.Join(t.TempDir(), "k.parquet"), filepath.Join(t.TempDir(), "r.spm")
	mustRun(t, "convert", path, "--resolution", "1ms", "-o", reduced)
	mustRun(t, "report", path, "-o", table)
	before := must(os.ReadFile(table))
	for want, args := range map[string][]string{
		"--force":               {"report", path, "-o", table},
		"exists":                {"convert", path, "--table", "steps", "-o", table},
		"takes standard output": {"report", path, "-o", "-", "--format", "json"},
		"given twice":           {"report", path, "-o", "-", "-o", "-"},
		"neither --full":        {"report", path, "--brief", "--format", "markdown"},
		"no comparison":         {"report", path, "--brief", "--baseline", path},
		"needs each dispatch":   {"report", reduced, "--by", "range", "-o", table, "--force"},
		"only the sums":         {"convert", reduced, "--table", "kernels", "-o", table, "--force"},
		"not that of steps":     {"convert", path, "--table", "steps", "--every", "1ms", "-o", "-"},
		"writes a table":        {"convert", path, "--table", "ranges", "-o", table + ".html"},
		"--table steps":         {"convert", path, "--step", "x", "-o", "-"},
	} {
		if r := run(args...); r.status == 0 || r.stdout != "" || !strings.Contains(r.stderr, want) {
			t.Errorf("%q: status %d, and no %q in %s", args, r.status, want, r.stderr)
		}
	}
	if !slices.Equal(before, must(os.ReadFile(table))) {
		t.Error("a refused command changed the table")
	}
}
