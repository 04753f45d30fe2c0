package steps

import (
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv"
	"github.com/rocspm/rocspm/internal/testenv/silicon"
)

func wantBeginnings(t *testing.T, p *Pattern, want []int64) {
	t.Helper()
	if got := beginnings(p); !slices.Equal(got, want) {
		t.Errorf("%s has %d steps, which begin at %d; want %d, at %d",
			p.Name, len(got), got[:min(len(got), 3)], len(want), want[:min(len(want), 3)])
	}
}

func TestEveryHostStallIsASlowStep(t *testing.T) {
	run := loadTimeline(t, "decode_troubled")
	all := patternsOf(t, &run.Trace)
	if len(all) != 1 {
		t.Fatalf("%d patterns", len(all))
	}
	wantBeginnings(t, all[0], run.begins)
	// The wait before a step ends the one before it, and the kernel that is waited for is the first of all.
	var ends []int64
	for _, s := range all[0].Slow {
		if s.Cause == HostWait && s.Kernel == run.Kernels[0].Name {
			ends = append(ends, s.BeginNs+s.DurationNs)
			if more := s.Excess[HostWait]; more < 1.9e6 {
				t.Errorf("step %d waited %d ns longer, and the host slept 2 ms", s.Number, more)
			}
		}
	}
	if want := run.beginsOf("host_stall"); len(want) != 14 || !slices.Equal(ends, want) {
		t.Errorf("stalls end at %d, want %d", ends, want)
	}
	if !slices.ContainsFunc(all[0].Uses, func(u Use) bool { return u.InGraph }) {
		t.Error("no kernel is known to be in the graph")
	}
}

func TestPrefillsAreToldFromTokens(t *testing.T) {
	run := loadTimeline(t, "serve")
	all := patternsOf(t, &run.Trace)
	if len(all) != 2 || all[0].Count != 107 || all[1].Count != 8 {
		t.Fatalf("%d patterns, the first of %d steps", len(all), all[0].Count)
	}
	wantBeginnings(t, all[0], run.beginsOf("decode"))
	wantBeginnings(t, all[1], run.beginsOf("prefill"))
}

func TestAColdFirstStepIsTheWarmup(t *testing.T) {
	run := loadTimeline(t, "train_1")
	p := patternsOf(t, &run.Trace)[0]
	wantBeginnings(t, p, run.begins)
	endNs := run.Kernels[len(run.Kernels)-1].EndNs
	if want := (endNs - run.begins[1]) / 7; p.Warmup != 1 || p.Steady.MeanNs != want || p.Kernels != 1106 {
		t.Errorf("a warm-up of %d, then %d kernels in %d ns; want 1, 1106 and %d", p.Warmup, p.Kernels, p.Steady.MeanNs,
			want)
	}
	if want := (endNs - run.begins[0]) / 8; p.MeanNs != want || len(p.Order) != 1106 {
		t.Errorf("a mean of %d ns with %d places, want %d", p.MeanNs, len(p.Order), want)
	}
}

func TestAWindowFindsTheWholeStepsInIt(t *testing.T) {
	run := loadTimeline(t, "decode_troubled")
	run.Kernels = run.Kernels[1000:7000]
	// 6,000 kernels hold 20 steps of 294, wherever a step is taken to begin, or 19 and two parts.
	if p := patternsOf(t, &run.Trace)[0]; p.Kernels != 294 || p.Count < 19 || p.Count > 20 {
		t.Errorf("%d steps of %d kernels", p.Count, p.Kernels)
	}
}

func TestStepsOfTheH100(t *testing.T) {
	for name, want := range map[string]int64{"decode_b1": 176, "qwen_eager_b1": 8, "train": 6} {
		t.Run(name, func(t *testing.T) {
			recording := silicon.Load(t, name)
			// The labels tell grids apart, so sizes that take turns look like different kernels.
			labelled, named := recording.Trace(), recording.Trace()
			for i := range named.Kernels {
				named.Kernels[i].Name = recording.Calls[i].FullName
			}
			for _, trace := range []*capture.Trace{labelled, named} {
				if all := patternsOf(t, trace); len(all) != 1 || all[0].Count != want || all[0].OutsideNs != 0 {
					t.Errorf("%d patterns, the first of %d steps; want one of %d", len(all), all[0].Count, want)
				}
			}
		})
	}
}

func publicTrace(t *testing.T, name string) *capture.Trace {
	t.Helper()
	all := &capture.Trace{}
	files := ingest.Traces{Kernels: []string{testenv.Reference(t, "public", name)}}
	h := &capture.Header{Devices: twoGPUs.Devices[:1]}
	_, err := files.Read(t.Context(), h, &capture.Summary{}, func(more *capture.Trace) error {
		all.Kernels, all.Markers = append(all.Kernels, more.Kernels...), append(all.Markers, more.Markers...)
		all.Copies = append(all.Copies, more.Copies...)
		return nil
	})
	must(t, err)
	return all
}

// The counts are those of each trace's own ranges, or of its kernels that run once in a step.
func TestStepsOfPublicTraces(t *testing.T) {
	for _, c := range []struct {
		file, name string
		// marked is the count with the trace's ranges, and bare is that without. 1 is the whole run there.
		marked, bare int64
	}{
		{"kineto/ddp4_rank3.json.gz", "ProfilerStep", 3, 3},
		{"kineto/mi300x_rocm6.4_resnet_ddp.json.gz", "ProfilerStep", 3, 4}, // One was launched before the first range.
		{"kineto/mi350x_early_sdk_swapped_grid.json.gz", "ProfilerStep", 2, 2},
		{"kineto/mi300x_flux_graph.json.gz", "## Call CompiledFxGraph", 4, 4},
		{"kineto/mi300x_sglang_moe_graph.json.gz", "execute", 1, 1},
		{"kineto/mi300x_sglang_prefill.json.gz", "execute", 1, 1},
		{"kineto/rocm7.0_vllm_full_graph.json.gz", "execute", 1, 1},
		{"kineto/mi210_gpu_only.json.gz", WholeRun, 1, 1},
	} {
		trace := publicTrace(t, c.file)
		if all := patternsOf(t, trace); len(all) != 1 || all[0].Count != c.marked ||
			!strings.HasPrefix(all[0].Name, c.name) {
			t.Errorf("%s: %d patterns, the first of %d steps named %q", c.file, len(all), all[0].Count, all[0].Name)
		}
		trace.Markers = nil
		if all := patternsOf(t, trace); len(all) != 1 || all[0].Count != c.bare {
			t.Errorf("%s without ranges: %d patterns, the first of %d steps", c.file, len(all), all[0].Count)
		}
	}
}

func TestExposedCommunicationIsTraceLenss(t *testing.T) {
	for file, wantMs := range map[string]float64{"ddp4_rank0": 41.1, "ddp4_rank3": 3.4} {
		p := patternsOf(t, publicTrace(t, "kineto/"+file+".json.gz"))[0]
		if ms := float64(p.Count*p.Budget[Communication]) / 1e6; ms < wantMs-0.05 || ms > wantMs+0.05 {
			t.Errorf("%s: %.2f ms, want %.1f", file, ms, wantMs)
		}
	}
}
