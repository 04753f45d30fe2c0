package cmd

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// ranksReport is the part of a report's JSON that is about ranks.
type ranksReport struct {
	Straggler  *struct{ Label string }
	Stragglers []struct {
		Rank, GPU int
		Cause     string
		DelayNs   float64 `json:"delay_ns"`
		Excess    map[string]float64
	}
	Collectives []struct {
		Name         string
		Calls, Bytes int
		BusBandwidth float64 `json:"bus_bandwidth"`
	}
	GPUs []struct {
		Communication struct {
			CollectiveNs float64  `json:"collective_ns"`
			ExposedNs    *float64 `json:"exposed_ns"`
			LastArrivals int      `json:"last_arrivals"`
		}
	}
	Kernels []struct {
		Name, Class, Verdict string
		DurationNs           float64 `json:"duration_ns"`
	}
}

func reportOnRanks(t *testing.T, args ...string) (report ranksReport) {
	t.Helper()
	r := run(append([]string{"report", "--format", "json"}, args...)...)
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil || r.status != 0 {
		t.Fatalf("status %d, %v: %s", r.status, err, r.stderr)
	}
	return report
}

// rankCapture saves the capture of a GPU that is busy for some time.
func rankCapture(
	t *testing.T, name string, length time.Duration, trace capture.Trace, set func(*capture.Header),
) string {
	t.Helper()
	h, records := made.Recording{
		XCCs: 1, Counters: []string{"SQ_CYCLES", "CPF_CPF_STAT_BUSY"}, Length: length,
		Load: made.Steady(made.Load{MFMA: 0.5}), Trace: trace,
	}.Make()
	set(h)
	return made.Save(t, name, h, records)
}

// The expected times and arrivals are what TraceLens finds in these traces, as their SOURCES.md gives them.
func TestRealRanksAgreeWithTraceLens(t *testing.T) {
	const firstUs = 1_106_964_727_000
	folder, args := t.TempDir(), []string{}
	for rank := range 4 {
		// The files' names give no hint, and the hosts were booted at different times.
		file := sure(os.Open(testenv.Reference(t, "public", "kineto", fmt.Sprintf("ddp4_rank%d.json.gz", rank))))
		content := sure(io.ReadAll(sure(gzip.NewReader(file))))
		_ = file.Close()
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprint(9-rank, ".json")), content, 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, rankCapture(t, fmt.Sprint("r", rank, ".spm"), 150*time.Millisecond, capture.Trace{},
			func(h *capture.Header) {
				h.Host, h.Rank = fmt.Sprint("node", rank), rank
				h.WallOffsetNs = (firstUs-int64(rank)*1000)*1000 - h.StartNs
			}))
	}
	args = append(args, "--kernel-trace", folder)
	r := reportOnRanks(t, args...)
	for rank, want := range [][3]float64{{64.5, 41.1, 0}, {47.0, 37.3, 0}, {49.8, 39.8, 0}, {3.6, 3.4, 15}} {
		c := r.GPUs[rank].Communication
		ms := func(ns float64) float64 { return math.Round(ns/1e5) / 10 }
		got := [3]float64{ms(c.CollectiveNs), ms(*c.ExposedNs), float64(c.LastArrivals)}
		if got != want {
			t.Errorf("rank %d has %v ms in collectives, ms exposed and last arrivals, want %v", rank, got, want)
		}
	}
	// By TraceLens, rank 3 is idle for 38 to 40 ms more than the others in 134 ms, and computes no longer.
	// The allreduces span 116 ms of that.
	if s := r.Stragglers; len(s) != 1 || s[0].Rank != 3 || s[0].Cause != "host_wait" ||
		math.Abs(s[0].Excess["host_wait"]-39e6*116/134) > 2e6 || s[0].Excess["kernels"] > 0 {
		t.Errorf("the stragglers are %+v", s)
	}
	// Rank 3 takes 324, 315 and 314 us over 6,822,912 floats.
	const bytes, busBandwidth = 4 * 6_822_912, 1.5 * 4 * 6_822_912 / 317.7e-6
	found := false
	for _, c := range r.Collectives {
		found = found || c.Name == "allreduce" && c.Bytes == bytes && c.Calls == 12 &&
			math.Abs(c.BusBandwidth/busBandwidth-1) < 0.01
	}
	if !found || len(r.Collectives) != 7 {
		t.Errorf("the collectives are %+v", r.Collectives)
	}
	out := reportAsText(t, args...)
	wantText(t, out, "The straggler is node3 GPU 0: rank 3", "last at 15 of 15", "waiting for the host")
	_, section, _ := strings.Cut(out, "The straggler is")
	if section, _, _ = strings.Cut(section, "\n\n"); strings.Count(section, "\n") >= 8 {
		t.Errorf("the section has more than 8 lines:\n%s", section)
	}
}

func TestSimulatedStragglers(t *testing.T) {
	t.Chdir(t.TempDir())
	for faults, want := range map[string]string{
		"": "", "late:2": "2 host_wait,", "slow:1": "1 kernels,", "late:0 slow:3": "3 kernels,0 host_wait,",
	} {
		args := []string{"--simulate", "mi300x-cpx:4", "--sim-workload", "train", "--duration", "150ms", "--force"}
		for fault := range strings.FieldsSeq(faults) {
			args = append(args, "--sim-fault", fault)
		}
		recordVirtually(t, append(args, "-o", "run.spm")...)
		got := ""
		for _, s := range reportOnRanks(t, "run.spm").Stragglers {
			got += fmt.Sprint(s.GPU, " ", s.Cause, ",")
		}
		if got != want {
			t.Errorf("with %q the stragglers are %q, want %q", faults, got, want)
		}
		if faults != "late:2" {
			continue
		}
		run("convert", "run.spm", "-o", "small.spm", "--resolution", "10ms")
		if r := reportOnRanks(t, "small.spm"); len(r.Stragglers) != 1 || r.Stragglers[0].GPU != 2 ||
			r.GPUs[0].Communication.ExposedNs != nil || len(r.Collectives) != 1 {
			t.Errorf("the reduced capture gives %+v", r)
		}
		wantText(t, reportAsText(t, "small.spm"), "A reduced capture has only the sums of its collectives")
	}
}

// expertRanks saves the captures of four ranks that exchange tokens, of which rank 1 computes 1.5 times as long.
func expertRanks(t *testing.T, exchange string) (paths []string) {
	t.Helper()
	for rank := range 4 {
		var trace capture.Trace
		for step := range int64(20) {
			begin := made.StartNs + step*400e3
			arrival := begin + map[bool]int64{false: 200e3, true: 300e3}[rank == 1]
			trace.Kernels = append(trace.Kernels, capture.Kernel{Name: "moe_gemm", BeginNs: begin, EndNs: arrival},
				capture.Kernel{Name: exchange, BeginNs: arrival, EndNs: begin + 390e3})
		}
		paths = append(paths, rankCapture(t, fmt.Sprint("rank", rank, ".spm"), 8*time.Millisecond, trace,
			func(h *capture.Header) { h.Rank, h.Host = rank, fmt.Sprint("node", rank) }))
	}
	return paths
}

func TestWaitingForExpertsIsACollective(t *testing.T) {
	for _, name := range []string{
		"void mori::moe::EpCombineIntraNodeKernel<hip_bfloat16>(mori::moe::EpDispatchCombineArgs<hip_bfloat16>)",
		"void deep_ep::intranode::combine<hip_bfloat16, 8, 1024>(hip_bfloat16*, float*)",
	} {
		r := reportOnRanks(t, expertRanks(t, name)...)
		if s := r.Stragglers; len(s) != 1 || s[0].Rank != 1 || s[0].Cause != "kernels" || r.Straggler == nil {
			t.Errorf("%s: the stragglers are %+v", name, s)
		}
		for _, k := range r.Kernels {
			if k.Name == name && (k.Class != "collective" || k.Verdict != "") {
				t.Errorf("%+v", k)
			}
		}
	}
}

func TestTracesFindTheirCaptures(t *testing.T) {
	// trace returns one of PyTorch's, whose one kernel takes so many microseconds.
	trace := func(members string, device, atUs, us int) string {
		return fmt.Sprintf(`{%s"traceEvents": [{"ph": "X", "cat": "kernel", "name": "nccl", "ts": %d, "dur": %d, `+
			`"args": {"device": %d}}]}`, members, 1000+atUs, us, device)
	}
	rank := func(n int) string { return fmt.Sprintf(`"distributedInfo": {"rank": %d}, `, n) }
	host := func(name string) string { return fmt.Sprintf(`"host_name": %q, `, name) }
	var captures []string
	for i, name := range []string{"alpha", "beta"} {
		captures = append(captures, rankCapture(t, "run-"+name[:1]+".spm", time.Millisecond, capture.Trace{},
			func(h *capture.Header) {
				h.Host, h.Rank, h.Devices[0].Node, h.WallOffsetNs = name, 8*i, 2+i, 1e6-h.StartNs
			}))
	}
	for name, c := range map[string]struct {
		files   map[string]string
		refusal string
	}{
		"rank": {files: map[string]string{"y.json": trace(rank(0), 3, 1, 10), "x.json": trace(rank(8), 2, 1, 20)}},
		"host": {files: map[string]string{
			"y.json": trace(host("alpha.site"), 3, 1, 10), "x.json": trace(host("beta")+rank(9), 2, 1, 20),
		}},
		"GPU":  {files: map[string]string{"y.json": trace("", 2, 1, 10), "x.json": trace("", 3, 1, 20)}},
		"path": {files: map[string]string{"alpha/t.json": trace("", 7, 1, 10), "rank8.json": trace("", 7, 1, 20)}},
		"among others": {files: map[string]string{
			"y.json": trace("", 2, 1, 10), "x.json": trace("", 3, 1, 20), "old.json": trace("", 3, 9000, 5),
			"config.json": "{}", "far.json": trace(host("gamma"), 2, 1, 5), "unrecorded.json": trace(rank(4), 6, 1, 5),
		}},
		"no evidence":  {map[string]string{"t.json": trace("", 7, 1, 10)}, "cannot tell which capture"},
		"another run":  {map[string]string{"t.json": trace("", 2, 9000, 10)}, "from another run"},
		"another host": {map[string]string{"t.json": trace(host("gamma"), 2, 1, 10)}, `host "gamma"`},
		"no trace":     {map[string]string{"notes.txt": ""}, "holds no trace"},
	} {
		folder := filepath.Join(t.TempDir(), "traces")
		for path, content := range c.files {
			path = filepath.Join(folder, path)
			_ = os.MkdirAll(filepath.Dir(path), 0o700)
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		args := slices.Concat(captures, []string{"--kernel-trace", folder})
		if c.refusal != "" {
			r := run(append([]string{"report"}, args...)...)
			if r.status != 1 || !strings.Contains(r.stderr, c.refusal) {
				t.Errorf("%s: %+v", name, r)
			}
			continue
		}
		if g := reportOnRanks(t, args...).GPUs; g[0].Communication.CollectiveNs != 10e3 ||
			g[1].Communication.CollectiveNs != 20e3 {
			t.Errorf("%s: the GPUs have %+v", name, g)
		}
		r := run(append([]string{"convert", "-o", filepath.Join(t.TempDir(), "job") + "/"}, args...)...)
		wantText(t, r.stderr, "Wrote 2 kernels")
		if name == "host" {
			r = run("convert", captures[1], "--kernel-trace", folder, "-o", filepath.Join(t.TempDir(), "b.parquet"))
			wantText(t, r.stderr, "Wrote 1 kernel", "Left out")
		}
	}
}

func TestDaskFindsTheLateRank(t *testing.T) {
	python, dir := testenv.Python(t, "dask", "pandas", "pyarrow"), t.TempDir()
	mustRun(t, append([]string{"convert", "-o", dir + "/job/"}, expertRanks(t, "ncclDevKernel_Generic")...)...)
	runScript(t, python, "find_late_rank.py", dir+"/job", "1", "node1")
}

// The trace is real, and the counts are made up: they say only that whatever ran alone was at the limit of memory.
func TestMostOfARealTrainingRankGetsAVerdict(t *testing.T) {
	const firstUs = 1_106_964_727_000
	load := made.Steady(made.Load{Read: 0.7})
	h, records := made.Recording{XCCs: 1, Length: 150 * time.Millisecond, Load: load}.Make()
	h.Host, h.WallOffsetNs = "", firstUs*1000-h.StartNs
	path, reduced := made.Save(t, "run.spm", h, records), filepath.Join(t.TempDir(), "reduced.spm")
	trace := testenv.Reference(t, "public", "kineto", "ddp4_rank0.json.gz")
	mustRun(t, "convert", path, "--kernel-trace", trace, "--resolution", "10ms", "-o", reduced)
	for _, args := range [][]string{{path, "--kernel-trace", trace}, {reduced}} {
		var computeNs, judgedNs float64
		for _, k := range reportOnRanks(t, args...).Kernels {
			if k.Class != "collective" {
				computeNs += k.DurationNs
			}
			if k.Verdict == "bandwidth" {
				judgedNs += k.DurationNs
			}
		}
		if t.Logf("%.1f%% has a verdict", 100*judgedNs/computeNs); !(judgedNs >= 0.7*computeNs) {
			t.Errorf("%v: that is under 70%%", args)
		}
	}
}
