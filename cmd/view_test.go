package cmd

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/view/viewtest"
	"github.com/rocspm/rocspm/internal/gpu/sim"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
)

// viewed is the address of a view.
type viewed string

// viewOf serves a capture, and waits until all of it has been read.
func viewOf(t *testing.T, path string) viewed {
	t.Helper()
	v := viewed(viewtest.Serve(t, path))
	for !bytes.Contains(v.get(t, "status"), []byte(`"pending":false`)) {
		time.Sleep(10 * time.Millisecond)
	}
	return v
}

// get asks a question that has to succeed.
func (v viewed) get(t *testing.T, format string, args ...any) []byte {
	t.Helper()
	question := fmt.Sprintf(format, args...)
	request := sure(http.NewRequestWithContext(t.Context(), "GET", string(v)+question, nil))
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v: %s", question, response.Status, err, body)
	}
	return body
}

// modelOf returns the JSON from which a page's script draws.
func modelOf(t *testing.T, page []byte) []byte {
	t.Helper()
	data := decodeInto[struct{ Model []byte }](t, pageData.FindSubmatch(page)[1])
	return sure(io.ReadAll(flate.NewReader(bytes.NewReader(data.Model))))
}

type pageModel struct {
	Command string
	GPUs    []struct {
		Begin, End int64
		Report     string
	}
}

func TestViewZoomsThroughEveryFault(t *testing.T) {
	for _, fault := range slices.Sorted(maps.Keys(sim.Faults)) {
		t.Run(fault, func(t *testing.T) {
			t.Chdir(t.TempDir())
			recorded, _ := virtualRecording{}.run(t, "--simulate", "mi300x-qpx:2", "--sim-workload", "train",
				"--preset", "memory", "--interval", "60000", "--duration", "40ms", "--sim-fault", fault+":1@20ms",
				"-o", "run.spm")
			if _, err := os.Stat("run.spm"); err != nil {
				t.Fatal(recorded.stderr)
			}
			v := viewOf(t, "run.spm")
			gpus := decodeInto[pageModel](t, modelOf(t, v.get(t, ""))).GPUs
			for _, edge := range []int64{gpus[1].Begin, gpus[1].End, gpus[0].End} {
				for n, length := range []int64{200, 30e3, 1e6, 20e6} {
					for _, from := range []int64{edge - length/2, edge} {
						stretch := fmt.Sprintf("gpu=1&from=%d&to=%d", from, from+length)
						v.get(t, "frame?%s&points=900&xcc=%d&lines=gpu_busy,power&heat=gpu_busy", stretch, n%3-1)
						v.get(t, "lanes?%s", stretch)
						v.get(t, "call?%s&way=next&least=0&most=%d", stretch, length)
					}
				}
			}
			wantSelectionAsReport(t, v, 10e6, 35e6)
		})
	}
}

func TestASelectionEqualsTheReportOnIt(t *testing.T) {
	random := rand.New(rand.NewPCG(26, 1))
	for _, name := range slices.Sorted(maps.Keys(oneRecording)) {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			_, _ = virtualRecording{}.run(t, strings.Fields(oneRecording[name]+" --duration 120ms -o run.spm")...)
			v := viewOf(t, "run.spm")
			g := decodeInto[pageModel](t, modelOf(t, v.get(t, ""))).GPUs[0]
			from := g.Begin + random.Int64N((g.End-g.Begin)/4)
			wantSelectionAsReport(t, v, from, from+(g.End-g.Begin)/2+random.Int64N(1e7))
		})
	}
}

// wantSelectionAsReport compares a selection of all the GPUs of run.spm with what report prints for it.
func wantSelectionAsReport(t *testing.T, v viewed, fromNs, toNs int64) {
	t.Helper()
	want := decodeInto[struct {
		GPUs []struct {
			SampledNs float64 `json:"sampled_ns"`
			Metrics   map[string]*float64
		}
		Kernels []struct {
			Name       string
			Calls      float64
			DurationNs float64 `json:"duration_ns"`
		}
	}](t, []byte(mustRun(t, "report", "run.spm", "--format", "json",
		"--from", fmt.Sprint(fromNs, "ns"), "--to", fmt.Sprint(toNs, "ns")).stdout))
	got := decodeInto[struct {
		GPUs []struct {
			Sampled float64
			Values  map[string][2]*float64
		}
		Kernels struct {
			Columns []struct{ Title string }
			Rows    []struct{ Cells []any }
		}
	}](t, v.get(t, "stretch?gpu=0&all=true&from=%d&to=%d", fromNs, toNs))
	if len(got.GPUs) != len(want.GPUs) || len(got.Kernels.Rows) != len(want.Kernels) || len(want.GPUs[0].Metrics) == 0 {
		t.Fatalf("the selection is %+v, and the report %+v", got, want)
	}
	for i, g := range want.GPUs {
		// The window of a reduced capture is whole bins.
		if share := g.SampledNs / float64(toNs-fromNs); math.Abs(got.GPUs[i].Sampled-share) > 0.03 {
			t.Errorf("GPU %d was sampled for %v of the selection, and not %v", i, share, got.GPUs[i].Sampled)
		}
		for name, mean := range g.Metrics {
			value := got.GPUs[i].Values[name][0]
			if (value == nil) != (mean == nil) || value != nil && math.Abs(*value-*mean) > 1e-5*math.Abs(*mean) {
				t.Errorf("%s of GPU %d differs from the report's", name, i)
			}
		}
	}
	for i, k := range want.Kernels {
		cells := map[string]any{}
		for at, column := range got.Kernels.Columns {
			cells[column.Title] = got.Kernels.Rows[i].Cells[at]
		}
		if cells["calls"] != k.Calls || cells["time"] != k.DurationNs {
			t.Errorf("the selection has %v, and the report %+v", cells, k)
		}
	}
}

func TestViewHasTheFlagsWithWhichReportChoosesData(t *testing.T) {
	// These say only what is printed or written. The page always has the folds, and every row and GPU.
	presenting := strings.Fields("output format full brief force fail-if fold rows each-gpu")
	view := newView().Flags()
	newReport().Flags().VisitAll(func(f *pflag.Flag) {
		if view.Lookup(f.Name) == nil && !f.Hidden && !slices.Contains(presenting, f.Name) {
			t.Errorf("view lacks --%s", f.Name)
		}
	})
}

// shellWords splits a command as a shell does, and drops the name of the program.
func shellWords(t *testing.T, command string) []string {
	t.Helper()
	printed, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\0' `+command).Output()
	must(t, err)
	return strings.Split(strings.TrimSuffix(string(printed), "\x00"), "\x00")[1:]
}

func TestAPagesCommandsRepeatItsFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	recordVirtually(t, "--simulate", "mi300x-cpx", "--interval", "60000", "--duration", "50ms", "-o", "it's.spm")
	recordVirtually(t, "--simulate", "mi300x-cpx", "--interval", "60000", "--duration", "50ms", "-o", "old.spm")
	h, _ := recorded(t, "it's.spm")
	must(t, os.WriteFile("my trace.json", fmt.Appendf(nil, `{"schemaVersion":1,"baseTimeNanoseconds":%d,"traceEvents":[
		{"ph":"X","cat":"kernel","name":"traced","pid":0,"tid":0,"ts":20000,"dur":900,
		"args":{"device":0,"stream":0}}]}`,
		h.StartNs+h.WallOffsetNs), 0o600))
	chosen := []string{"--metric", "half=SQ_CYCLES / 2", "--kernel", "tr|gemm", "--kernel-trace", "my trace.json"}
	for verb, more := range map[string][]string{"convert": nil, "report": {"--baseline", "old.spm", "--by", "class"}} {
		flags := slices.Concat(chosen, more)
		mustRun(t, slices.Concat([]string{verb, "it's.spm", "-o", verb + ".html"}, flags)...)
		m := decodeInto[pageModel](t, modelOf(t, contentOf(t, verb+".html")))
		view, report := shellWords(t, m.Command), shellWords(t, m.GPUs[0].Report)
		for _, word := range append(flags, "it's.spm") {
			if !slices.Contains(view, word) || !slices.Contains(report, word) {
				t.Errorf("%q is missing from %q or %q", word, view, report)
			}
		}
		must(t, newView().ParseFlags(view[1:]))
		wantText(t, mustRun(t, append(report, "--from", "10ms", "--to", "40ms", "--format", "json")...).stdout,
			`"traced"`, `"half"`)
	}
}

func TestAWindowClipsTheKernelsAtItsEdges(t *testing.T) {
	r := made.Recording{XCCs: 1, Length: 10 * time.Millisecond, Load: made.Steady(made.Load{Read: 0.7})}
	r.Trace.Kernels = []capture.Kernel{{Name: "long", BeginNs: made.StartNs + 1e6, EndNs: made.StartNs + 9e6}}
	h, records := r.Make()
	args := []string{"report", made.Save(t, "run.spm", h, records), "--from", "2ms", "--to", "5ms"}
	k := decodeInto[struct{ Kernels []map[string]any }](t,
		[]byte(mustRun(t, append(args, "--format", "json")...).stdout)).Kernels[0]
	for key, want := range map[string]float64{"duration_ns": 3e6, "busy_ns": 3e6, "sampled_ns": 3e6, "p50_ns": 8e6} {
		if k[key] != want {
			t.Errorf("%s is %v, want %v", key, k[key], want)
		}
	}
	wantText(t, singleSpaced(mustRun(t, args...).stdout), "whole run: 3.00 ms")
}
