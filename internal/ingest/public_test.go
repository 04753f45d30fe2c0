package ingest

import (
	"cmp"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/testenv"
)

func public(t testing.TB, name string) string { return testenv.Reference(t, "public", name) }

// readAnyTime joins files to a capture of one GPU that has no samples, and so fits any time.
func readAnyTime(t testing.TB, f Traces) (capture.Trace, string, error) {
	h := &capture.Header{Host: "node7.lab", Devices: []capture.Device{{Node: 2}}}
	return join(t, f, h, &capture.Summary{})
}

func sameEvents[T comparable](t *testing.T, what string, got, want []T, key func(T) (int64, int64, string)) {
	t.Helper()
	for _, events := range [][]T{got, want} {
		slices.SortStableFunc(events, func(a, b T) int {
			aBegin, aEnd, aName := key(a)
			bBegin, bEnd, bName := key(b)
			return cmp.Or(cmp.Compare(aBegin, bBegin), cmp.Compare(aEnd, bEnd), strings.Compare(aName, bName))
		})
	}
	if len(got) != len(want) {
		t.Errorf("%s: %d events, want %d", what, len(got), len(want))
		return
	}
	for i := range got {
		if got[i] != want[i] {
			t.Errorf("%s:\n got %+v\nwant %+v", what, got[i], want[i])
			return
		}
	}
}

func TestRealKernelTracesReadAsPythonReadsThem(t *testing.T) {
	var paths []string
	for _, pattern := range []string{
		"csv/*kernel_trace.csv*", "csv/*timestamps.csv", "csv/llama_counter*", "csv/*results.csv",
		"other/*.csv.gz",
		"json/*", "rocpd/*", "kineto/*",
	} {
		found, _ := filepath.Glob(filepath.Join(public(t, ""), pattern))
		paths = append(paths, found...)
	}
	out, err := exec.Command(testenv.Python(t), append([]string{"testdata/oracle.py"}, paths...)...).Output()
	var wants []capture.Trace
	if err == nil {
		err = json.Unmarshal(out, &wants)
	}
	if err != nil || len(wants) < 19 {
		t.Fatal(len(wants), err)
	}
	for i, want := range wants {
		name := filepath.Base(paths[i])
		got, _, err := readAnyTime(t, Traces{Kernels: paths[i : i+1]})
		if err != nil || len(got.Kernels) == 0 {
			t.Errorf("%s: %v", name, err)
		}
		if strings.Contains(name, "misnamed") {
			const graphLaunchNs = 1782841190173787290
			for i := range want.Kernels {
				if k := &want.Kernels[i]; k.LaunchNs == graphLaunchNs {
					k.Name = capture.MisnamedKernel
				}
			}
		}
		var codes []string
		for _, f := range got.Findings {
			codes = append(codes, f.Code)
		}
		if wantCodes := map[string][]string{
			"mi300x_rocm7.2.0_sglang_misnamed_graph.json.gz": {"misnamed_kernels"},
			"mi350x_early_sdk_swapped_grid.json.gz":          {"swapped_launch_size"},
		}[name]; !slices.Equal(codes, wantCodes) {
			t.Errorf("%s: findings %v, want %v", name, got.Findings, wantCodes)
		}
		for i := range got.Kernels {
			k := &got.Kernels[i]
			if k.LaunchEstimated {
				k.LaunchNs = 0
			}
			k.PID, k.LaunchEstimated = 0, false
		}
		sameEvents(t, name, got.Kernels, want.Kernels,
			func(k capture.Kernel) (int64, int64, string) { return k.BeginNs, k.EndNs, k.Name })
		sameEvents(t, name, got.Copies, want.Copies,
			func(c capture.MemoryCopy) (int64, int64, string) { return c.BeginNs, c.EndNs, c.Name })
		gotHost := slices.Concat(got.Markers, got.Operators)
		for i := range gotHost {
			gotHost[i].PID, gotHost[i].Kind = 0, 0
		}
		sameEvents(t, name, gotHost, slices.Concat(want.Markers, want.Operators),
			func(m capture.Marker) (int64, int64, string) { return m.BeginNs, m.EndNs, m.Name })
	}
}

func TestARepeatedDispatchCountsOnce(t *testing.T) {
	collection := public(t, "csv/llama_counter_collection.csv")
	for _, paths := range [][]string{{collection}, {collection, save(t, gzipped(contents(t, collection)))[0]}} {
		got, notes, err := readAnyTime(t, Traces{Kernels: paths})
		if err != nil || len(got.Kernels) != 34 || !strings.Contains(notes, "counted once") {
			t.Errorf("%d kernels: %s %v", len(got.Kernels), notes, err)
		}
	}
}

func TestRealMarkersCallsAndCopies(t *testing.T) {
	markers := func(name string) capture.Trace {
		got, notes, err := readAnyTime(t, Traces{Markers: []string{public(t, "csv/"+name)}})
		if err != nil || notes != "" {
			t.Fatal(name, notes, err)
		}
		return got
	}
	var kinds []capture.MarkerKind
	for _, m := range markers("docs_marker_api_trace.csv").Markers {
		kinds = append(kinds, m.Kind)
	}
	if want := []capture.MarkerKind{
		capture.Mark, capture.Mark, capture.ThreadRange, capture.ThreadRange, capture.ProcessRange,
	}; !slices.Equal(kinds, want) {
		t.Errorf("kinds %v, want %v: the last has Thread_Id 0", kinds, want)
	}
	if got := markers("compute_marker_api_trace.csv").Markers; len(got) != 8 || got[0].BeginNs != 9460596498017951 {
		t.Errorf("%+v", got)
	}
	if got := markers("docs_python_marker_api_trace.csv").Markers; len(got) != 6 {
		t.Errorf("%+v", got)
	}
	if got := markers("rocpd_regions_trace.csv").Markers; len(got) != 0 {
		t.Errorf("HIP calls were taken for ranges: %+v", got)
	}
	if got := markers("docs_memory_copy_trace.csv").Copies; len(got) != 4 || got[0].EndNs != 1057963336564212 {
		t.Errorf("%+v", got)
	}

	got, _, err := readAnyTime(t, Traces{
		Kernels: []string{public(t, "csv/llama_decode_kernel_trace.csv")},
		Markers: []string{public(t, "csv/llama_decode_hip_api_trace.csv")},
	})
	at := slices.IndexFunc(got.Kernels, func(k capture.Kernel) bool { return k.BeginNs == 342331490615006 })
	if err != nil || got.Kernels[at].LaunchNs != 342331487543011 || got.Kernels[at].LaunchEstimated {
		t.Errorf("%+v was not launched by its HIP call: %v", got.Kernels[at], err)
	}
}

func TestStepsOfARealTrainingRun(t *testing.T) {
	got, _, err := readAnyTime(t, Traces{Kernels: []string{public(t, "kineto/mi300x_rocm6.4_resnet_ddp.json.gz")}})
	if err != nil {
		t.Fatal(err)
	}
	inSteps := 0
	for _, m := range got.Markers {
		if step := strings.HasPrefix(m.Name, "ProfilerStep#"); step != (m.Kind == capture.ProcessRange) {
			t.Errorf("%+v", m)
		}
		for _, k := range got.Kernels {
			if m.Kind == capture.ProcessRange && k.PID == m.PID && m.BeginNs <= k.LaunchNs && k.LaunchNs < m.EndNs {
				inSteps++
			}
		}
	}
	if inSteps != 2995-757 {
		t.Errorf("the steps launched %d kernels; 757 of the 2,995 were launched before the profiler began", inSteps)
	}
}

func TestRealFilesThatCannotBeUsedAreNamed(t *testing.T) {
	for name, part := range map[string]string{
		"csv/mi355x_agent_info.csv":            "list of CPUs and GPUs",
		"csv/rocpd_spm_counter_collection.csv": "give its database to convert",
		"csv/docs_marker_api_trace.csv":        "give it to --marker-trace",
		"other/jax_conv.xplane.pb.gz":          "from JAX",
		"jobs/spm_input.json":                  "neither PyTorch's",
	} {
		_, _, err := readAnyTime(t, Traces{Kernels: []string{public(t, name)}})
		wantError(t, name, err, part)
	}
	for _, name := range []string{
		"csv/torch_kernel_trace.csv", "csv/rocprof_v1_results.csv", "csv/rocpd_spm_counter_collection.csv",
		"json/mi350x_train_results.json.gz", "rocpd/schema3_kernels_results.db.gz",
		"kineto/mi250_rocm6.2_train.json.gz",
	} {
		_, err := Open(public(t, name))
		wantError(t, name, err, "no SPM samples", "--kernel-trace")
	}
}
