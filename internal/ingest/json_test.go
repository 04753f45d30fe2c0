package ingest

import (
	"bytes"
	"compress/gzip"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rocspm/rocspm/internal/capture"
)

func gzipped(content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return packed.String()
}

func contents(t testing.TB, path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// The base of torchFile is origin + wallOffset. Its keys are not in Kineto's order.
const (
	wallOffset = 1_700_000_000_000_000_000
	torchFile  = `{"traceEvents": [
{"args": {"correlation": 7, "device": 3, "stream": 4},
 "cat": "kernel", "dur": 2.5, "name": "a\"b", "ph": "X", "ts": 40.001},
{"ph": "X", "cat": "cuda_runtime", "name": "hipLaunchKernel", "pid": 5, "tid": 6, "ts": 30, "dur": 1,
 "args": {"correlation": 7, "External id": 2, "stream": "0x0", "grid": [2, 3, 1], "block": [64, 1, 1]}},
{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 5, "tid": 6, "ts": 29, "dur": 3, "args": {"External id": 2}},
{"ph": "X", "cat": "cpu_op", "name": "autograd::engine::evaluate_function: Mm", "pid": 5, "tid": 6, "ts": 28, "dur": 5},
{"ph": "X", "cat": "user_annotation", "name": "forward", "pid": 5, "tid": 5, "ts": 1, "dur": 9},
{"ph": "X", "cat": "user_annotation", "name": "backward", "pid": 5, "tid": 5, "ts": 20, "dur": 20},
{"ph": "X", "cat": "Trace", "name": "Profiler (0)", "pid": "Spans", "tid": "Profiler", "ts": 0, "dur": 9},
{"name": "process_name", "ph": "M", "ts": 0, "pid": 3, "tid": 0, "args": {"name": "python"}}
], "roctracer_version": 4.1, "hip_runtime_version": 7, "baseTimeNanoseconds": 1709100000000000000}`
)

func TestPyTorchHoweverSaved(t *testing.T) {
	want := []capture.Kernel{{
		Name: `a"b`, Operator: "aten::mm", GPU: 1, PID: 5, TID: 6, Queue: 4,
		Grid: [3]uint32{128, 3, 1}, Workgroup: [3]uint32{64, 1, 1},
		LaunchNs: origin + 30_000, BeginNs: origin + 40_001, EndNs: origin + 42_501,
	}}
	ranges := []capture.Marker{
		{Name: "forward", Kind: capture.ThreadRange, PID: 5, TID: 5, BeginNs: origin + 1000, EndNs: origin + 10_000},
		{Name: "backward", Kind: capture.ProcessRange, PID: 5, TID: 5, BeginNs: origin + 2e4, EndNs: origin + 4e4},
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(torchFile)
	for name, content := range map[string]string{
		"as written":   torchFile,
		"gzipped":      gzipped(torchFile[:99]) + gzipped(torchFile[99:]),
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(torchFile, "\n", "\r\n"),
		"UTF-16":       wide,
		"as floats":    strings.NewReplacer("40.001", "4.00009999999e1", `: 3,`, `: 3.0,`).Replace(torchFile),
		"among GPUs":   strings.NewReplacer("roctracer", "other", `"device": 3`, `"device": 1`).Replace(torchFile),
	} {
		paths := save(t, content)
		got, notes, err := read(t, Traces{Kernels: paths, Markers: paths}, 2, 3)
		if err != nil || notes != "" || !slices.Equal(got.Kernels, want) || !slices.Equal(got.Markers, ranges) {
			t.Errorf("%s: %+v %s %v", name, got, notes, err)
		}
	}
}

func TestClocksThatDisagreeAreMeasured(t *testing.T) {
	_, _, err := read(t, Traces{Kernels: save(t, strings.Replace(torchFile, "1709100000", "1709100004", 1))}, 3)
	wantError(t, "a later trace", err, "wall clock", "begins 3.00 s after", "2024-02-28 06:00:04.000040 UTC")

	_, notes, err := read(t, Traces{Kernels: save(t, strings.Replace(torchFile, "40.001", "18", 1))}, 3)
	if err != nil || !strings.Contains(notes, "disagree by 12.0 us") {
		t.Errorf("a kernel ahead of its launch: %q, %v", notes, err)
	}
}

// rocprofFile has its keys sorted, so that records come before what explains them.
const rocprofFile = `{"rocprofiler-sdk-tool": [{
"agents": [{"id": {"handle": 8}, "node_id": 0}, {"id": {"handle": 9}, "node_id": 3}],
"buffer_records": {
 "hip_api": [{"correlation_id": {"internal": 2}, "kind": 1, "thread_id": 6,
  "start_timestamp": 9100000000000021, "end_timestamp": 9100000000000025}],
 "kernel_dispatch": [{"correlation_id": {"internal": 2}, "thread_id": 6,
  "dispatch_info": {"agent_id": {"handle": 9}, "kernel_id": 4},
  "start_timestamp": 9100000000000031, "end_timestamp": 9100000000000035}],
 "marker_api": [{"correlation_id": {"internal": 1}, "kind": 2, "operation": 1, "thread_id": 6,
  "start_timestamp": 9100000000000011, "end_timestamp": 9100000000000045}],
 "memory_copy": [{"kind": 0, "operation": 0, "bytes": 64, "src_agent_id": {"handle": 9}, "dst_agent_id": {"handle": 8},
  "start_timestamp": 9100000000000051, "end_timestamp": 9100000000000055}]},
"kernel_symbols": [{"kernel_id": 4, "kernel_name": "_Z1gv.kd"}], "metadata": {"pid": 5},
"strings": {"marker_api": [{"key": 1, "value": "step"}], "buffer_records": [
 {"kind": "MEMORY_COPY", "operations": ["MEMORY_COPY_DEVICE_TO_HOST"]}, {"kind": "HIP_RUNTIME_API_EXT"},
 {"kind": "MARKER_CORE_RANGE_API", "operations": ["roctxMarkA", "roctxProcessRangeA"]}]}}]}`

func TestRocprofJSON(t *testing.T) {
	got, notes, err := read(t, Traces{Kernels: save(t, rocprofFile)}, 2, 3)
	k := capture.Kernel{
		Name: "_Z1gv", GPU: 1, PID: 5, TID: 6, LaunchNs: origin + 21, BeginNs: origin + 31, EndNs: origin + 35,
	}
	m := capture.Marker{
		Name: "step", Kind: capture.ProcessRange, PID: 5, TID: 6, BeginNs: origin + 11, EndNs: origin + 45,
	}
	c := capture.MemoryCopy{
		Name: "MEMORY_COPY_DEVICE_TO_HOST", GPU: 1, Bytes: 64, BeginNs: origin + 51, EndNs: origin + 55,
	}
	if err != nil || notes != "" || !slices.Equal(got.Kernels, []capture.Kernel{k}) ||
		!slices.Equal(got.Markers, []capture.Marker{m}) || !slices.Equal(got.Copies, []capture.MemoryCopy{c}) {
		t.Errorf("%+v %s %v", got, notes, err)
	}
}

func TestImpossibleTimesAreSkippedInEveryFormat(t *testing.T) {
	for _, content := range []string{
		strings.Replace(kernelFile, "9100000000020007", "9100000000000007", 1),
		strings.Replace(torchFile, `"dur": 9},`, `"dur": -9},`, 1),
		strings.Replace(rocprofFile, "9100000000000055", "18446744073709551615", 1),
	} {
		got, notes, err := read(t, Traces{Kernels: save(t, content)}, 3)
		if err != nil || len(got.Kernels) != 1 || !strings.Contains(notes, "skipped 1 event") {
			t.Errorf("%.20s: %+v %s %v", content, got, notes, err)
		}
	}
}

func TestBadJSONAndGzip(t *testing.T) {
	packed := gzipped(kernelFile)
	blankRow := gzipped(strings.Repeat(" ", 1<<20) + "\n")
	for part, content := range map[string]string{
		"cut short":                 torchFile[:300],
		"needs numbers":             strings.Replace(torchFile, "40.001", "null", 1),
		"older rocprof":             `{"traceEvents": [{"ph": "X", "name": "k", "ts": "5", "dur": "1", "args": {}}]}`,
		`"kernel_symbols" does not`: strings.Replace(rocprofFile, `"kernel_id": 4}`, `"kernel_id": 5}`, 1),
		"gzip data is damaged":      packed[:len(packed)-4],
		"is compressed":             gzipped(packed),
		"of 400 times its size":     packed + strings.Repeat(blankRow, 100),
		"is a capture, not a trace": "\x89SPM\r\n",
	} {
		_, _, err := read(t, Traces{Kernels: save(t, content)}, 3)
		wantError(t, part, err, part)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(torchFile)
	f.Add(rocprofFile)
	f.Fuzz(func(t *testing.T, content string) {
		got, _, _ := readAnyTime(t, Traces{Kernels: save(t, content)})
		for _, k := range got.Kernels {
			if k.EndNs < k.BeginNs || k.GPU < -1 || k.GPU > 0 {
				t.Errorf("%+v", k)
			}
		}
		for _, m := range slices.Concat(got.Markers, got.Operators) {
			if m.EndNs < m.BeginNs {
				t.Errorf("%+v", m)
			}
		}
	})
}
