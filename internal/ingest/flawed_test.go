package ingest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// realKernels returns those of a public trace, in order of their beginnings.
func realKernels(t *testing.T, name string) []capture.Kernel {
	got, _, err := readAnyTime(t, Traces{Kernels: []string{public(t, "kineto/"+name+".json.gz")}})
	if err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(got.Kernels, func(a, b capture.Kernel) int { return cmp.Compare(a.BeginNs, b.BeginNs) })
	return got.Kernels
}

// reread writes kernels as rocprofv3's CSV, with one correlation id for each launch time, and reads that.
func reread(t *testing.T, kernels []capture.Kernel) capture.Trace {
	var file strings.Builder
	file.WriteString(`"Kernel_Name","Queue_Id","Correlation_Id",` +
		`"Start_Timestamp","End_Timestamp","Workgroup_Size"` + "\n")
	for _, k := range kernels {
		fmt.Fprintf(&file, "%q,%d,%d,%d,%d,%d\n", k.Name, k.Queue, k.LaunchNs, k.BeginNs, k.EndNs, k.Workgroup[0])
	}
	got, _, err := readAnyTime(t, Traces{Kernels: save(t, file.String())})
	if err != nil || len(got.Kernels) != len(kernels) {
		t.Fatal(len(got.Kernels), err)
	}
	return got
}

func wantFindings(t *testing.T, what string, got capture.Trace, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got.Findings, want, func(f capture.Note, code string) bool { return f.Code == code }) {
		t.Errorf("%s: findings %v, want %v", what, got.Findings, want)
	}
}

func TestSoundGraphsAreFoundOutOnceTheirNamesAreMixedUp(t *testing.T) {
	for _, name := range []string{"mi300x_rocm7.2_sglang_graph", "mi300x_sglang_moe_graph", "rocm7.0_vllm_full_graph"} {
		sound := realKernels(t, name)
		graph := sound[len(sound)/2].LaunchNs
		random := rand.New(rand.NewPCG(1, 2))
		for how, from := range map[string]func(i int) int{
			"slipping": func(i int) int { return i + i/70 },
			"one slip": func(i int) int { return i + min(i/200, 1) },
			"shuffled": func(int) int { return random.IntN(len(sound)) },
		} {
			kernels := slices.Clone(sound)
			for i := range kernels {
				if kernels[i].LaunchNs == graph {
					kernels[i].Name = sound[from(i)%len(sound)].Name
				}
			}
			got := reread(t, kernels)
			wantFindings(t, name+", "+how, got, "misnamed_kernels")
			for i, k := range got.Kernels {
				if (k.Name == capture.MisnamedKernel) != (sound[i].LaunchNs == graph) {
					t.Fatalf("%s, %s: kernel %d is named %.40q", name, how, i, k.Name)
				}
			}
		}
		// A tracer that drops kernels leaves the names of the others right.
		for _, dropped := range []float64{0.02, 0.3, 0.87} {
			drops := func(capture.Kernel) bool { return random.Float64() < dropped }
			kept := slices.DeleteFunc(slices.Clone(sound), drops)
			wantFindings(t, name+" with kernels dropped", reread(t, kept))
		}
	}
}

func TestALateEndIsCutBack(t *testing.T) {
	sound := realKernels(t, "mi300x_rocm7.2_sglang_graph")
	for _, lateNs := range []int64{200_000, 2_700_000, 1e9} {
		for _, at := range []int{101, 250, 333} {
			kernels := slices.Clone(sound)
			kernels[at].EndNs += lateNs
			got := reread(t, kernels)
			wantFindings(t, fmt.Sprint(at, lateNs), got, "late_end")
			for i, k := range got.Kernels {
				if off := k.EndNs - sound[i].EndNs; i != at && off != 0 || max(off, -off) > 1000 {
					t.Errorf("with %d late by %d ns, kernel %d ends %d ns off", at, lateNs, i, off)
				}
			}
		}
	}
}

func TestAQueueThatOverlapsItsKernelsIsBelieved(t *testing.T) {
	var kernels []capture.Kernel
	for i := range int64(100) {
		begin := 1e9 + 20_000*i
		kernels = append(kernels, capture.Kernel{
			Name: "k", LaunchNs: i + 1, BeginNs: begin, EndNs: begin + 50_000*(1+i%4),
		})
	}
	wantFindings(t, "overlap", reread(t, kernels))
}

func TestAnImpossibleWorkgroupIsUnknown(t *testing.T) {
	got := reread(t, []capture.Kernel{
		{Name: "a", BeginNs: 10, EndNs: 20, Workgroup: [3]uint32{1024}},
		{Name: "b", BeginNs: 30, EndNs: 40, Workgroup: [3]uint32{1025}},
	})
	wantFindings(t, "1,025", got, "impossible_launch_size")
	if a, b := got.Kernels[0].Workgroup[0], got.Kernels[1].Workgroup[0]; a != 1024 || b != 0 {
		t.Errorf("workgroups of %d and %d", a, b)
	}
}

func TestATraceFromAnotherHostGetsNoCounts(t *testing.T) {
	formats := map[string]func(host string) string{
		"PyTorch": func(host string) string {
			return save(t, strings.Replace(torchFile, "{", `{"host_name": "`+host+`",`, 1))[0]
		},
		"rocprofv3": func(host string) string {
			return save(t, strings.Replace(rocprofFile, `"pid"`, `"node": {"hostname": "`+host+`"}, "pid"`, 1))[0]
		},
		"rocpd": func(host string) string {
			return realDatabase(t, "UPDATE rocpd_info_node@ SET hostname = '"+host+"'")
		},
	}
	for format, write := range formats {
		for host, foreign := range map[string]bool{
			"node8": true, "NODE7": false, "node7.x.org": false, "3f2a9c01b7de": false,
		} {
			got, _, err := readAnyTime(t, Traces{Kernels: []string{write(host)}})
			if err != nil || (got.Kernels[0].GPU == -1) != foreign || (len(got.Findings) == 1) != foreign ||
				foreign && len(got.Markers)+len(got.Copies) > 0 {
				t.Errorf("%s from %s: %+v, %v", format, host, got, err)
			}
		}
	}
	got, _, err := readAnyTime(t, Traces{
		Kernels: []string{formats["PyTorch"]("box")}, Agents: map[trace.Agent]int{{Number: 3}: 0},
	})
	if wantFindings(t, "--agent", got, "other_host"); err != nil || got.Kernels[0].GPU != 0 || got.Findings[0].Warning {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestColumnsAsRocpd41NamesThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.db")
	execute(t, path, `
CREATE VIEW kernels AS SELECT 'k' AS name, 10 AS start, 20 AS "end", 2 AS agent_absolute_index,
 24 AS arch_vgpr_count, 512 AS lds_block_size;
CREATE VIEW memory_copies AS SELECT 'MEMORY_COPY_HOST_TO_DEVICE' AS name, 1 AS start, 5 AS "end",
 0 AS src_agent_absolute_index, 2 AS dst_agent_absolute_index`).Close()
	got, _, err := readAnyTime(t, Traces{Kernels: []string{path}})
	if err != nil || got.Kernels[0].Resources != (capture.Resources{VGPRs: 24, LDSBytes: 512}) ||
		got.Copies[0].GPU != 0 {
		t.Errorf("%+v, %v", got, err)
	}
}

// wantTotal checks that a recording has lost nothing, and the sum of all its values.
func wantTotal(t *testing.T, path string, columns int, want uint32) {
	t.Helper()
	src, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	var total uint32
	whole, err := capture.Copy(t.Context(), capture.Batches(src.Header(), func(b *capture.Batch) error {
		for _, column := range b.Values {
			for _, v := range column.U32[:b.Rows] {
				total += v
			}
		}
		return nil
	}), src, nil)
	got := len(src.Header().Streams[0].Columns)
	if err != nil || whole.LostSamples > 0 || got != columns || total != want {
		t.Errorf("%d columns add up to %d, with %d samples lost: %v", got, total, whole.LostSamples, err)
	}
}

func TestSamplesWithCoordinatesThatDoNotApply(t *testing.T) {
	wantTotal(t, realDatabase(t, `CREATE VIEW spm_counters AS WITH n(i) AS (VALUES (1), (2), (3))
SELECT 'SQ_WAVES' AS counter_name, NULL AS xcc, NULL AS shader_engine, NULL AS instance, 1 AS agent_abs_index,
 1000 + 400 * i AS timestamp, i AS value FROM n`), 1, 6)
}

func TestSamplesOfEachShaderArrayAndWGP(t *testing.T) {
	var records []string
	for i := range 3 * 16 { // three samples of 2 engines, 2 arrays and 4 WGPs
		records = append(records, fmt.Sprintf(`{"counter_id": 7, "instance_id": %d, "timestamp": %d, "value": %d}`,
			7<<48|i&1<<12|i>>1&1<<24|i>>2&3<<30, 1000+i/16*400, i))
	}
	wantTotal(t, save(t, `{"rocprofiler-sdk-tool": [{"agents": [{"id": 9, "name": "gfx1201"}],
"metadata": {"config": {"spm_sample_interval": 400, "spm_sample_interval_unit": "refclk_cycles"}},
"counters": [{"agent_id": 9, "id": 7, "name": "SQ_WAVES"}], "callback_records": {"spm_counter_collection": [
{"dispatch_data": {"dispatch_info": {"agent_id": 9}}, "records": [`+strings.Join(records, ",")+`]}]}}]}`)[0],
		16, 47*48/2)
}

func TestOtherFilesAreRefusedWithTheirCause(t *testing.T) {
	for part, content := range map[string]string{
		"from JAX":          "\n\x91\x02\x12\x0d/device:GPU:0",
		"is a binary file":  "PAR1\x15\x04\x15\x02",
		"limit of 16,384":   "Kernel_Name,Start_Timestamp,End_Timestamp" + strings.Repeat(",c", 20000),
		"has no column End": "Kernel_Name,Start_Timestamp" + strings.Repeat(",c", 2000),
	} {
		_, _, err := readAnyTime(t, Traces{Kernels: save(t, content)})
		wantError(t, part, err, part)
	}
}
