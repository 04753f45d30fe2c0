package analysis_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/write/report"
)

const ms = time.Millisecond

var (
	gemm = made.Load{Read: 0.1, Write: 0.02, MFMA: 0.7, VALU: 0.15}
	gemv = made.Load{Read: 0.7, Write: 0.01, MFMA: 0.05, VALU: 0.1}
	slow = made.Load{Read: 0.05, Write: 0.01, MFMA: 0.01, VALU: 0.1}
)

func near[T ~float64 | ~int64](t *testing.T, what string, got T, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(float64(got)-want) <= tolerance) {
		t.Errorf("%s is %v, want %v within %v", what, got, want, tolerance)
	}
}

func analyse(t *testing.T, h *capture.Header, records []capture.Record) *report.Report {
	t.Helper()
	return report.New(made.Analyse(t, h, records, analysis.Options{}))
}

func TestRatiosSumFirstAndZeroDenominatorsAreNull(t *testing.T) {
	r := made.Recording{XCCs: 1, Counters: []string{"TCC_HIT", "TCC_MISS"}, Length: 4 * ms,
		Load: func(p made.Place) made.Load {
			if p.At < 2*ms {
				return made.Load{Read: 0.1, L2Hit: 0.9} // 9 hits and 1 miss
			}
			return made.Load{Read: 0.9, L2Hit: 0.25} // 3 hits and 9 misses
		}}
	near(t, "the hit rate", r.Report(t).Metrics["l2_hit_rate"], 12.0/22, 1e-4)
	r.Load = made.Steady(made.Load{})
	encoded, err := json.Marshal(r.Report(t).Metrics)
	if err != nil || !strings.Contains(string(encoded), `"l2_hit_rate":null`) {
		t.Errorf("with no accesses the metrics are %s, %v", encoded, err)
	}
}

func TestPercentilesAndASpike(t *testing.T) {
	g := made.Recording{XCCs: 2, Length: 100 * ms, Load: func(p made.Place) made.Load {
		switch {
		case p.At == 50*ms:
			return made.Load{Read: 1.2} // nothing is clamped
		case p.At < 10*ms:
			return made.Load{Read: 0.6}
		}
		return made.Load{Read: 0.2}
	}}.Report(t).GPUs[0]
	s := g.Statistic("read_bandwidth")
	for name, c := range map[string][2]analysis.Value{
		"mean": {s.Mean, 0.24}, "p50": {s.P50, 0.2}, "p95": {s.P95, 0.6}, "peak": {s.Peak, 1.2},
	} {
		near(t, name, c[0]/(made.Bandwidth/4), float64(c[1]), 0.003)
	}
	timeline := g.Timeline(20)
	line := timeline.Lines[slices.IndexFunc(timeline.Lines, func(l analysis.Line) bool { return l.Name == s.Name })]
	at := (int64(50*ms) - timeline.BeginNs) / timeline.StepNs
	near(t, "the spike in 20 steps", line.Max[at]/s.HardwarePeak, 1.2, 0.003)
	near(t, "the mean around it", line.Mean[at]/s.HardwarePeak, 0.2, 0.003)
}

func TestPhasesSurviveNoiseAndShortKernels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	h, records := made.Recording{XCCs: 1, Length: 80 * ms, Load: func(p made.Place) made.Load {
		l := []made.Load{gemm, gemv, {}, slow}[p.At/(20*ms)]
		if l != (made.Load{}) && p.At%(100*time.Microsecond) < 12*time.Microsecond {
			l = []made.Load{{}, gemm, gemv}[p.At/(100*time.Microsecond)%3]
		}
		l.Read = l.Read * (0.6 + 0.8*random.Float64())
		l.MFMA = l.MFMA * (0.6 + 0.8*random.Float64())
		return l
	}}.Make()
	for _, live := range []bool{false, true} {
		g := made.Analyse(t, h, records, analysis.Options{Live: live}).GPUs[0]
		want := []analysis.Kind{analysis.Compute, analysis.Memory, analysis.Idle, analysis.Neither}
		if !slices.EqualFunc(g.Phases, want, func(p analysis.Phase, k analysis.Kind) bool { return p.Kind == k }) {
			t.Fatalf("the phases are %+v", g.Phases)
		}
		for i, p := range g.Phases {
			near(t, "a phase's end", p.EndNs-made.StartNs, float64(i+1)*20e6, 0.3e6)
			near(t, "its share", g.Share(p.Kind), 0.25, 0.01)
		}
		near(t, "the evidence for memory", g.Phases[1].Evidence.Memory, 0.88*0.71+0.04*(0.12+0.71), 0.01)
	}
}

func TestTimeRange(t *testing.T) {
	h, records := made.Recording{XCCs: 2, Length: 20 * ms, Load: func(p made.Place) made.Load {
		return []made.Load{gemm, gemv}[p.At/(10*ms)]
	}}.Make()
	g := made.Analyse(t, h, records, analysis.Options{Window: capture.Window{From: 9 * ms, To: 13 * ms}}).GPUs[0]
	near(t, "the share of peak", g.Statistic("read_bandwidth").ShareOfPeak, (0.1+3*0.7)/4, 1e-4)
	if g.Samples != 2000 || g.Counters["SQ_CYCLES"] != 2000*4*8400 || g.Timeline(10).BeginNs != 9e6 ||
		g.EndNs != made.StartNs+13e6 {
		t.Errorf("%d samples and %d cycles until %d", g.Samples, g.Counters["SQ_CYCLES"], g.EndNs)
	}
}

func TestGapsAreNeitherZerosNorImbalance(t *testing.T) {
	h, records := made.Recording{XCCs: 2, Length: 20 * ms, Load: made.Steady(gemv)}.Make()
	r := analyse(t, h, made.Lose(made.Lose(records, 0, 8*ms, 12*ms), 1, 4*ms, 12*ms))
	g := r.GPUs[0]
	s := g.Statistic("read_bandwidth")
	near(t, "the share of peak", s.ShareOfPeak, 0.7, 1e-4)
	near(t, "the least", float64(s.Min)/s.HardwarePeak, 0.7, 0.002)
	near(t, "the coverage", s.Coverage, 0.7, 1e-6)
	timeline := g.Timeline(10)
	if r.LostSamples != 3000 || len(g.Imbalance) > 0 || len(g.Phases) != 2 || timeline.Kinds[4] != analysis.Kinds ||
		!math.IsNaN(timeline.Lines[0].Mean[4]) {
		t.Errorf("%d lost, imbalance %v, phases %v, timeline %v", r.LostSamples, g.Imbalance, g.Phases, timeline.Kinds)
	}
}

func TestImbalance(t *testing.T) {
	g := made.Recording{Length: 2 * ms, Load: func(p made.Place) made.Load {
		l := made.Load{Read: 0.3, VALU: 0.4}
		if p.XCC == 6 {
			l.VALU /= 2
		}
		if p.Instance == 11 && p.XCC < 2 {
			l.Read *= 3
		}
		return l
	}}.Report(t).GPUs[0]
	f := g.Imbalance
	if len(f) != 2 || f[0].Unit != "xcc" || f[0].Index != 6 || f[1].Index != 11 ||
		!slices.Equal(f[1].XCCs, []int{0, 1}) {
		t.Fatalf("the imbalance is %+v", f)
	}
	near(t, "the XCC's ratio", g.Imbalance[0].Ratio, 0.5, 0.001)
	near(t, "the channel's ratio", g.Imbalance[1].Ratio, 3, 0.001)
}

func TestQuality(t *testing.T) {
	type records = []capture.Record
	set := func(counter string, v uint32) func(*capture.Header, records) records {
		return func(h *capture.Header, all records) records {
			columns := h.Streams[0].Columns
			capturetest.Set(all[1].(*capture.Samples), 7,
				&columns[slices.IndexFunc(columns, func(c capture.Column) bool { return c.Counter == counter })], v)
			return all
		}
	}
	for code, c := range map[string]struct {
		load  made.Load
		spoil func(*capture.Header, records) records
		text  string
	}{
		"":    {gemm, set("SQ_CYCLES", 3*8400), ""}, // a merged window is only a note
		"cut": {gemm, func(_ *capture.Header, all records) records { return all[:len(all)-1] }, "cut short"},
		"loss": {gemm, func(_ *capture.Header, all records) records {
			return made.Lose(all, 1, 2*ms, 4*ms)
		}, "500 samples (10.0%)"},
		"silent_xcc": {gemm, func(_ *capture.Header, all records) records {
			return made.Lose(all, 1, 0, time.Hour)
		}, "XCC 1 "},
		"short_xcc": {gemm, func(_ *capture.Header, all records) records {
			return made.Lose(all, 1, 4*ms, time.Hour)
		}, "XCC 1 "},
		"saturated":   {gemm, set("TCC_EA0_WRREQ", 0xFFFF), "TCC_EA0_WRREQ saturated in 1 of"},
		"doubtful":    {gemm, set("SQ_WAVE_CYCLES", 1<<30), "high halves"},
		"all_zero":    {made.Load{}, set("SQ_CYCLES", 8400), "counting was not"},
		"zero_series": {made.Load{VALU: 0.5}, set("SQ_CYCLES", 8400), ": TCC_EA0_RDREQ."},
		"timestamps": {gemm, func(h *capture.Header, all records) records {
			h.StartNs += 3e9
			return all
		}, "3.00 s before"},
		"counting_off": {gemm, func(_ *capture.Header, all records) records {
			return append(all, &capture.Note{GPU: 0, Code: "counting_off", Text: "no lock", Warning: true})
		}, "no lock"},
	} {
		h, all := made.Recording{XCCs: 2, Length: 10 * ms, Load: made.Steady(c.load)}.Make()
		got := analyse(t, h, c.spoil(h, all)).Quality
		if code == "" && len(got) > 0 || code != "" &&
			(len(got) != 1 || got[0].Code != code || !strings.Contains(got[0].Text, c.text)) {
			t.Errorf("want only %q with %q, got %+v", code, c.text, got)
		}
	}
}

func TestMultiplexedMetricsHaveTheirOwnCoverage(t *testing.T) {
	h, first := made.Recording{XCCs: 1, Length: 16 * ms, Load: made.Steady(gemv)}.Make()
	other, second := made.Recording{XCCs: 1, Counters: []string{"TCC_HIT", "TCC_MISS"}, Length: 16 * ms,
		Load: made.Steady(made.Load{Read: 0.5, L2Hit: 0.2})}.Make()
	h.Streams = append(h.Streams, other.Streams[0])
	for _, turn := range []int{3, 7} {
		first[turn] = second[turn]
		first[turn].(*capture.Samples).Stream = 1
	}
	g := analyse(t, h, first).GPUs[0]
	near(t, "the hit rate", g.Metrics["l2_hit_rate"], 0.2, 1e-4)
	near(t, "its coverage", g.Statistic("l2_hit_rate").Coverage, 0.25, 1e-6)
	near(t, "the bandwidth", g.Statistic("read_bandwidth").ShareOfPeak, 0.7, 1e-4)
	near(t, "its coverage", g.Statistic("read_bandwidth").Coverage, 0.75, 1e-6)
	near(t, "the undetermined share", g.Share(analysis.Unknown), 0.25, 0.03)
}

func TestWildTimestampsAreReportedAndCostLittle(t *testing.T) {
	for seed := range uint64(15) {
		r := rand.New(rand.NewPCG(seed, 2))
		h, records := made.Recording{XCCs: 2, Counters: []string{"TCC_MISS"}, Length: 4 * ms,
			Load: made.Steady(gemv)}.Make()
		want := analyse(t, h, records).Counters["TCC_MISS"]
		for range 1 + r.IntN(5) {
			s := records[r.IntN(4)].(*capture.Samples)
			binary.LittleEndian.PutUint64(s.Data[r.IntN(s.Count)*h.Streams[0].SegmentSize:], r.Uint64()>>r.IntN(40))
		}
		got := analyse(t, h, records)
		_, err := json.Marshal(got)
		if g := got.GPUs[0]; err != nil || len(got.Quality) == 0 || got.Counters["TCC_MISS"] != want ||
			g.Timeline(100).Points > 100 {
			t.Fatalf("seed %d: %v, quality %v, total %d of %d", seed, err, got.Quality, got.Counters["TCC_MISS"],
				want)
		}
	}
}

func TestOnlyTheWholeOfALongRecordingGetsWiderBins(t *testing.T) {
	h, records := made.Recording{XCCs: 1, Length: 202 * ms, Load: made.Steady(gemv)}.Make()
	for want, window := range map[int64]capture.Window{16_000: {}, 4000: {To: ms}} {
		g := made.Analyse(t, h, records, analysis.Options{Window: window}).GPUs[0]
		near(t, "the width", g.BinNs, float64(want), 0)
		near(t, "the share of peak", g.Statistic("read_bandwidth").ShareOfPeak, 0.7, 1e-4)
	}
}

func TestWrappingIsToldOnce(t *testing.T) {
	h, records := made.Recording{XCCs: 1, Length: 2 * ms, Load: made.Steady(gemv)}.Make()
	h.Streams[0].Columns[0].Wraps = true
	planned := append([]capture.Record{&capture.Note{GPU: -1, Code: capture.NotePlan, Warning: true}}, records...)
	for want, records := range map[string][]capture.Record{"may_wrap": records, "plan": planned} {
		quality := report.New(made.Analyse(t, h, records, analysis.Options{})).Quality
		if len(quality) != 1 || quality[0].Code != want {
			t.Errorf("%+v, want only %s", quality, want)
		}
	}
}

func TestGPUsArePooledBeforeDividing(t *testing.T) {
	r := made.Recording{GPUs: 2, XCCs: 1, Counters: append([]string{"TCC_HIT", "TCC_MISS"}, made.Overview...),
		Length: 2 * ms,
		Load: func(p made.Place) made.Load {
			return []made.Load{{Read: 0.1, L2Hit: 0.9}, {Read: 0.9, L2Hit: 0.25}}[p.GPU]
		}}.Report(t)
	near(t, "the hit rate", r.Metrics["l2_hit_rate"], 12.0/22, 1e-4)
	near(t, "the average GPU's bandwidth", r.Metrics["read_bandwidth"]/(made.Bandwidth/8), 0.5, 1e-4)
	near(t, "the bytes of both", r.Metrics["read_bytes"]/(made.Bandwidth/8*0.002), 1, 1e-4)
}

func TestOnlyTheRecordingDecidesItsFigures(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	h, records := made.Recording{XCCs: 1, Length: 190 * ms, Load: func(p made.Place) made.Load {
		l := []made.Load{gemm, gemv}[p.At/(1536*time.Microsecond)%2]
		l.Read *= 0.9 + 0.2*random.Float64()
		return l
	}}.Make()
	path := made.Save(t, "run.spm", h, records)
	open := func() (capture.Source, error) { return ingest.Open(path) }
	figures := func(c *analysis.Capture, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		if n := len(c.GPUs[0].Phases); n < 120 {
			t.Errorf("124 changes of load make %d phases", n)
		}
		encoded, err := json.Marshal(job.Combine(c))
		return fmt.Sprint(string(encoded), err, c.GPUs[0].Estimates)
	}
	want := figures(analysis.ReadAll("run.spm", open))
	for _, o := range []analysis.Options{
		{Overview: true}, {Captures: 2}, {Captures: 5000}, {Events: credit.Request{Fold: true, MaxSpans: 100}},
	} {
		source, _ := open()
		in := analysis.Input{Name: "run.spm", Source: source, Reopen: open}
		if figures(analysis.Read(t.Context(), in, o)) != want {
			t.Errorf("%+v changes the figures", o)
		}
		_ = source.Close()
	}
}

func TestWhatIsSaidOfAGPUThatFailed(t *testing.T) {
	const settings = "longer --interval"
	for _, c := range []struct {
		failed int
		lost   string
	}{{0, "lost on a GPU that failed."}, {1, "Record with a " + settings}} {
		h, records := made.Recording{GPUs: 2, XCCs: 1, Length: 10 * ms, Load: made.Steady(gemm)}.Make()
		records = append(made.Lose(records, 0, 2*ms, 4*ms), &capture.Note{
			GPU: c.failed, Code: capture.NoteDeviceFailed, Warning: true,
			Text: fmt.Sprintf("GPU %d (mi300x) failed: swapping buffers\nstopping: timeout\n", c.failed),
		})
		caveats := analyse(t, h, records).Caveats
		want := fmt.Sprintf("GPU %d (mi300x) failed: swapping buffers; stopping: timeout", c.failed)
		if caveats[0].Text != want {
			t.Errorf("got %q, want %q", caveats[0].Text, want)
		}
		if loss := caveats[1].Text; !strings.Contains(loss, c.lost) ||
			strings.Contains(loss, settings) != (c.failed == 1) {
			t.Errorf("when GPU %d fails and GPU 0 loses samples: %s", c.failed, loss)
		}
	}
}
