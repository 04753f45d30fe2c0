package cmd

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sim"
	"github.com/rocspm/rocspm/internal/ingest"
)

// trial is one random recording, made in virtual time.
type trial struct {
	*testing.T
	dir    string
	model  string
	faults []sim.Fault
	report trialReport
}

type trialReport struct {
	Samples   int64
	Lost      int64 `json:"lost_samples"`
	Metrics   map[string]*float64
	Shares    map[string]*float64 `json:"share_of_peak"`
	TimeShare map[string]*float64 `json:"time_share"`
	Straggler *struct {
		GPU      int
		Evidence []string
	}
	Kernels []struct{ Calls int }
	GPUs    []trialGPU
}

type trialGPU struct {
	GPU       int
	Samples   int64
	SampledNs float64 `json:"sampled_ns"`
	Metrics   map[string]*float64
	Counters  map[string]float64
	Phases    []struct{ Kind string }
}

var trialFaults = []string{"drop", "merge", "lost-tail", "torn", "slow", "swap-fails"}

func TestAllOutputsAgreeWithEachOtherAndTheSimulator(t *testing.T) {
	for seed := range uint64(len(trialFaults)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			tr := &trial{T: t, dir: t.TempDir()}
			tr.record(trialFaults[seed], rand.New(rand.NewPCG(seed, 11)))
			if tr.report.Samples < 1000 {
				t.Fatalf("there are only %d samples", tr.report.Samples)
			}
			tr.checkTruth()
			tr.checkTables()
			tr.checkWindows()
			tr.checkWordsAndDrawings()
		})
	}
}

func (tr *trial) path(name string) string { return filepath.Join(tr.dir, name) }

// record has one fault for certain, and up to two more.
func (tr *trial) record(fault string, random *rand.Rand) {
	gpus := 1 + random.IntN(3)
	tr.model = []string{"mi300x-cpx", "mi300x-qpx"}[random.IntN(2)]
	args := []string{
		"--simulate", fmt.Sprint(tr.model, ":", gpus), "--interval", "16384", "--duration", "320ms",
		"-o", tr.path("run.spm"), "-o", tr.path("live.csv"), "--detail", "gpu", "--every", "1ms",
	}
	if random.IntN(2) == 0 {
		args = append(args, "-P", fmt.Sprintf("%dms:%dms:0", 10+random.IntN(30), 30+random.IntN(50)))
	}
	if random.IntN(3) == 0 {
		args = append(args, "--preset", "overview", "--preset", "cache", "-e", "SQ_WAIT_ANY,SQ_WAVES", "--multiplex")
	}
	for range 1 + random.IntN(3) {
		word := fmt.Sprintf("%s:%d@%dms", fault, random.IntN(gpus), 60+random.IntN(150))
		tr.faults = append(tr.faults, sure(sim.ParseFault(word)))
		args = append(args, "--sim-fault", word)
		fault = trialFaults[random.IntN(len(trialFaults))]
	}
	tr.Log(args[:6], args[14:])
	if r, err := (virtualRecording{}).run(tr.T, args...); err != nil && !strings.Contains(r.stderr, "GPUs failed") {
		tr.Fatalf("%v: %s", err, r.stderr)
	}
	tr.report = tr.analyse()
}

func (tr *trial) analyse(flags ...string) (r trialReport) {
	out := run(append([]string{"report", tr.path("run.spm"), "--format", "json"}, flags...)...)
	if out.stdout == "" && strings.Contains(out.stderr, "holds no samples") {
		return r
	}
	if err := json.Unmarshal([]byte(out.stdout), &r); err != nil {
		tr.Fatal(err, out.stderr)
	}
	return r
}

// near allows a share of the larger, and so much more.
func (tr *trial) near(what string, got, want, share, more float64) {
	tr.Helper()
	if !(math.Abs(got-want) <= share*max(math.Abs(got), math.Abs(want))+more) {
		tr.Errorf("%s is %.9g, want %.9g", what, got, want)
	}
}

// stretches returns, by stream, when each batch of samples begins and ends, and for each GPU when its
// workload began, which is when its first kernel did.
func (tr *trial) stretches() (h *capture.Header, sampled [][][2]int64, origins map[int]int64) {
	src := sure(ingest.Open(tr.path("run.spm")))
	defer src.Close()
	h, origins = src.Header(), map[int]int64{}
	sampled = make([][][2]int64, len(h.Streams))
	decode := capture.Batches(h, func(b *capture.Batch) error {
		sampled[b.Stream] = append(sampled[b.Stream], [2]int64{b.StartNs, b.Time[b.Rows-1]})
		return nil
	})
	sure(capture.Copy(tr.Context(), capture.Visitor(func(record capture.Record) error {
		if trace, ok := record.(*capture.Trace); ok {
			for _, k := range trace.Kernels {
				if origin, seen := origins[k.GPU]; !seen || k.BeginNs < origin {
					origins[k.GPU] = k.BeginNs
				}
			}
		}
		return decode(record)
	}), src, nil))
	return h, sampled, origins
}

// checkTruth compares each GPU's means with what the simulator did while it was sampled.
func (tr *trial) checkTruth() {
	h, sampled, origins := tr.stretches()
	for _, g := range tr.report.GPUs {
		origin, known := origins[g.GPU]
		if !known {
			tr.Fatalf("GPU %d ran no kernel", g.GPU)
		}
		config := sim.Config{Product: sure(counters.Lookup(tr.model)), Index: g.GPU, Faults: tr.faults}
		for metric, c := range map[string]struct {
			counter string
			truth   func(sim.Truth) float64
			least   float64
		}{
			"gpu_busy":        {"CPF_CPF_STAT_BUSY", func(t sim.Truth) float64 { return t.BusyNs }, 0.01},
			"mfma_util":       {"SQ_VALU_MFMA_BUSY_CYCLES", func(t sim.Truth) float64 { return t.MatrixNs }, 0.005},
			"write_bandwidth": {"TCC_EA0_WRREQ_64B", func(t sim.Truth) float64 { return t.WriteBytes * 1e9 }, 1e8},
		} {
			var amount, ns float64
			for i, stream := range h.Streams {
				holds := func(column capture.Column) bool { return column.Counter == c.counter }
				if stream.GPU != g.GPU || !slices.ContainsFunc(stream.Columns, holds) {
					continue
				}
				for _, s := range sampled[i] {
					amount += c.truth(config.Truth(max(s[0]-origin, 0), s[1]-origin))
					ns += float64(s[1] - s[0])
				}
			}
			switch got := g.Metrics[metric]; {
			case (got == nil) != (ns == 0):
				tr.Errorf("GPU %d has %s = %v, of %v ns of samples", g.GPU, metric, got, ns)
			case ns > 0:
				tr.near(fmt.Sprintf("GPU %d's %s", g.GPU, metric), *got, amount/ns, 0.03, c.least)
			}
		}
	}
	if s := tr.report.Straggler; s != nil {
		if !slices.ContainsFunc(tr.faults, func(f sim.Fault) bool { return f.Name == "slow" && f.GPU == s.GPU }) {
			tr.Errorf("a GPU that is not slow is named the straggler: %+v", *s)
		}
	}
	if mean := tr.report.Metrics["mfma_util"]; mean != nil {
		tr.near("mfma_util's share of its peak, which is 1,", *tr.report.Shares["mfma_util"], *mean, 1e-9, 0)
	}
}

// rows reads a CSV table. A null has no key.
func (tr *trial) rows(name string) (rows []map[string]float64) {
	cells := sure(csv.NewReader(strings.NewReader(string(sure(os.ReadFile(tr.path(name)))))).ReadAll())
	for _, line := range cells[1:] {
		row := map[string]float64{}
		for i, cell := range line {
			if v, err := strconv.ParseFloat(cell, 64); err == nil {
				row[cells[0][i]] = v
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// convert writes tables, whose kernels go beside them.
func (tr *trial) convert(name, flags string) []map[string]float64 {
	mustRun(tr.T, append([]string{"convert", tr.path("run.spm"), "-o", tr.path(name)}, strings.Fields(flags)...)...)
	return tr.rows(name)
}

func (tr *trial) checkTables() {
	samples := tr.convert("samples.csv", "--detail xcc --columns SQ_CYCLES")
	tr.near("the rows of samples", float64(len(samples)), float64(tr.report.Samples), 0, 0)
	fine := tr.convert("fine.csv", "--detail gpu --every 250us")
	tr.checkBins("bins of 250 us", fine, tr.report)
	tr.checkBins("bins of 70 ms", tr.convert("wide.csv", "--detail gpu --every 70ms"), tr.report)
	tr.checkBins("the recorder's own bins", tr.rows("live.csv"), tr.report)
	gap := func(row map[string]float64) bool { return int(row["flags"])&capture.FlagGap != 0 }
	if flagged := slices.ContainsFunc(fine, gap); flagged != (tr.report.Lost > 0) {
		tr.Errorf("%d samples are lost, and a bin has a gap: %v", tr.report.Lost, flagged)
	}
	calls := 0
	for _, k := range tr.report.Kernels {
		calls += k.Calls
	}
	if calls > 0 {
		tr.near("the rows of kernels", float64(len(tr.rows("fine.kernels.csv"))), float64(calls), 0, 0)
	}
}

// checkBins adds up a table of bins, to a report's totals and means.
func (tr *trial) checkBins(what string, rows []map[string]float64, r trialReport) {
	for _, g := range r.GPUs {
		sums := map[string]float64{}
		for _, row := range rows {
			if int(row["gpu"]) != g.GPU {
				continue
			}
			for name, v := range row {
				sums[name] += v
			}
			sums["ns"] += row["coverage"] * row["duration_ns"]
			sums["mfma ns"] += row["mfma_util"] * row["coverage"] * row["duration_ns"]
			if _, valued := row["gpu_busy"]; valued && row["coverage"] == 0 {
				tr.Errorf("%s: a bin that was not sampled has a value: %v", what, row)
			}
		}
		what := fmt.Sprintf("%s, GPU %d: ", what, g.GPU)
		tr.near(what+"the samples", sums["samples"], float64(g.Samples), 0, 0)
		tr.near(what+"the sampled time", sums["ns"], g.SampledNs, 1e-6, 1)
		if total := g.Metrics["write_bytes"]; total != nil {
			tr.near(what+"write_bytes", sums["write_bytes"], *total, 1e-9, 0)
		}
		_, multiplexed := sums["coverage_1"]
		if mean := g.Metrics["mfma_util"]; mean != nil && !multiplexed {
			tr.near(what+"mfma_util", sums["mfma ns"]/sums["ns"], *mean, 1e-4, 1e-6)
		}
	}
}

// checkWindows cuts the recording in two, for the report and for a table.
func (tr *trial) checkWindows() {
	before, after := tr.analyse("--to", "130ms"), tr.analyse("--from", "130ms")
	tr.checkBins("bins from 130 ms", tr.convert("late.csv", "--detail gpu --every 1ms --from 130ms"), after)
	for i, g := range tr.report.GPUs {
		for name, total := range g.Counters {
			var sum float64
			for _, half := range []trialReport{before, after} {
				if half.GPUs != nil {
					sum += half.GPUs[i].Counters[name]
				}
			}
			tr.near(name+" of the two halves", sum, total, 1e-12, 0)
		}
	}
}

func (tr *trial) checkWordsAndDrawings() {
	mustRun(tr.T, "report", tr.path("run.spm"), "-o", tr.path("run.html"), "-o", tr.path("run.json"))
	lines := mustRun(tr.T, "report", tr.path("run.spm"), "--full").stdout
	words := strings.Join(strings.Fields(lines), " ")
	page := string(sure(os.ReadFile(tr.path("run.html"))))
	for kind, share := range tr.report.TimeShare {
		if share != nil && *share > 0.02 && (strings.HasSuffix(kind, "bound") || kind == "idle") {
			said := kind + " " + text.WholePercent(*share)
			if !strings.Contains(words, said) || !strings.Contains(page, said) {
				tr.Errorf("the terminal or the page does not say %q:\n%s", said, words)
			}
		}
	}
	wantText(tr.T, words, text.Count(tr.report.Samples)+" samples")
	mean := tr.report.Metrics["mfma_util"]
	if !strings.Contains(lines, "average GPU") {
		mean = tr.report.GPUs[0].Metrics["mfma_util"]
	}
	if mean != nil {
		shown := regexp.MustCompile(`\n  mfma_util  +(?:% +)?([0-9.]+)`).FindStringSubmatch(lines)
		tr.near("the terminal's mfma_util", sure(strconv.ParseFloat(shown[1], 64))/100, *mean, 0.005, 0.0006)
	}

	var trace struct{ TraceEvents []struct{ Name, Cat string } }
	if err := json.Unmarshal(sure(os.ReadFile(tr.path("run.json"))), &trace); err != nil {
		tr.Fatal(err)
	}
	var drawn, phases []string
	kernels := 0
	for _, e := range trace.TraceEvents {
		if e.Cat == "phase" && e.Name != "not sampled" {
			drawn = append(drawn, e.Name)
		} else if e.Cat == "kernel" {
			kernels++
		}
	}
	for _, g := range tr.report.GPUs {
		for _, p := range g.Phases {
			phases = append(phases, p.Kind)
		}
	}
	for _, k := range tr.report.Kernels {
		kernels -= k.Calls
	}
	if !slices.Equal(drawn, phases) || kernels != 0 {
		tr.Errorf("the trace has the phases %v, not %v, or %d kernels too many", drawn, phases, kernels)
	}
}

// sure is for calls that only a broken test makes fail.
func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
