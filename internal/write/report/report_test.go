package report_test

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/html"
	"github.com/rocspm/rocspm/internal/write/perfetto"
	"github.com/rocspm/rocspm/internal/write/report"
)

const ms = time.Millisecond

func TestLiveSummarySaysWhatAndWhen(t *testing.T) {
	const phase = 40 * 256 * time.Microsecond // whole windows
	h, records := made.Recording{XCCs: 1, Length: 4 * phase, Load: func(p made.Place) made.Load {
		memory, compute := made.Load{Read: 0.8, VALU: 0.1}, made.Load{Read: 0.1, MFMA: 0.7, VALU: 0.2}
		return []made.Load{{}, memory, memory, compute}[p.At/phase]
	}}.Make()
	live, err := analysis.New(h, analysis.Options{Live: true})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	made.Feed(t, live, h, records...)
	err = errors.Join(live.Close(), report.SummarizeRecording(&out, report.New(live.Result("", &ledger.Ledger{}))))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"memory-bound 50% of the time", "idle 25%", "compute-bound 25%", "Simulated", "....MMMM", "MMMMCCCC",
		"longest at 10.2 ms", "530 GB/s (80% of peak)", "MFMA 70%",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("missing %q in:\n%s", want, &out)
		}
	}
}

// odd returns the analysis of a recording with any mix of counters, sizes and gaps in its header.
func odd(t *testing.T, r *rand.Rand) *analysis.Capture {
	pick := func(n int) bool { return r.IntN(n) == 0 }
	recording := made.Recording{
		GPUs: 1 + r.IntN(3), XCCs: 1 + r.IntN(2), Counters: []string{},
		Length: time.Duration(r.IntN(3000)>>r.IntN(10)) * time.Microsecond,
		Load: made.Steady(made.Load{
			Read: float64(r.IntN(3)) / 2, MFMA: float64(r.IntN(3)) / 2, VALU: float64(r.IntN(2)) / 10,
		}),
		Trace: capture.Trace{Kernels: []capture.Kernel{{
			Name: strings.Repeat("界\x1b", r.IntN(200)), BeginNs: made.StartNs, EndNs: made.StartNs + r.Int64N(3)*5000,
		}}},
	}
	long := "SPI_" + strings.Repeat("LONG", 30)
	for _, name := range append([]string{"TCC_HIT", "TCC_MISS", long}, made.Overview...) {
		if !pick(4) || len(recording.Counters) == 0 {
			recording.Counters = append(recording.Counters, name)
		}
	}
	h, records := recording.Make()
	h.Metrics = []string{"huge=TCC_MISS*1e300", "negative=-SQ_CYCLES/1e12", "gpu_busy=1/0"}[:r.IntN(4)]
	for _, zero := range []func(){
		func() { h.Devices[0].CUs = 0 }, func() { h.Devices[0].ClockHz = 0 },
		func() { h.Devices[0].Bandwidth = 0 },
		func() { h.Streams[0].Interval = 0 }, func() { h.Devices[0].SEs = 0 }, func() { h.StartNs = 0 },
		func() { h.Devices = append(h.Devices, capture.Device{Index: 9, XCCs: 1}) },
		func() { records = records[:r.IntN(len(records))] },
	} {
		if pick(6) {
			zero()
		}
	}
	return made.Analyse(t, h, records, analysis.Options{Captures: 64})
}

func TestAnyRecordingCanBeShownInEveryForm(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := report.New(odd(t, random))
		if seed%3 == 0 {
			r = report.New(r.Captures[0], odd(t, random))
			r.Compare(report.New(odd(t, random)))
		}
		var out strings.Builder
		for _, err := range []error{
			report.Print(&out, r, report.Options{Rows: 5, EachGPU: true}), report.Summarize(&out, r),
			json.NewEncoder(io.Discard).Encode(r), html.Write(io.Discard, r, html.Options{}),
			perfetto.WriteJSON(io.Discard, r, 0),
		} {
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		for line := range strings.SplitSeq(out.String(), "\n") {
			if utf8.RuneCountInString(line)+strings.Count(line, "界") > 100 || strings.Contains(line, "NaN") ||
				strings.Contains(line, "Inf") || strings.Contains(line, "\x1b") {
				t.Fatalf("seed %d prints %q", seed, line)
			}
		}
	}
}

func TestAChangeFromNothingIsNoPercentage(t *testing.T) {
	writing := func(share float64) *report.Report {
		return made.Recording{XCCs: 1, Length: 4 * ms, Load: func(p made.Place) made.Load {
			return made.Load{Read: 0.1, VALU: 0.1, Write: share * float64(1+p.At/made.Period%2)}
		}}.Report(t)
	}
	for before, want := range map[float64]string{0: "from 0", 1e-5: "from about 0"} {
		r := writing(0.4)
		r.Compare(writing(before))
		var out strings.Builder
		if err := report.Print(&out, r, report.Options{Rows: 5}); err != nil {
			t.Fatal(err)
		}
		row := regexp.MustCompile(`write_bandwidth .* 39[78] GB/s +` + want + ` +±[\d.]+ GB/s`)
		kind := regexp.MustCompile(`time memory-bound +0.0% +100.0% +\+100.0 points +±[\d.]+ points`)
		if got := out.String(); !row.MatchString(got) || !kind.MatchString(got) || strings.Contains(got, "e+0") {
			t.Errorf("from %v of the peak:\n%s", before, got)
		}
	}
}

// BenchmarkLive measures what the summary adds to a recording, in bytes of driver data.
func BenchmarkLive(b *testing.B) {
	h, records := made.Recording{Length: 100 * ms, Load: made.Steady(made.Load{Read: 0.5, VALU: 0.2})}.Make()
	whole := capture.NewSummary(h)
	whole.Add(records...)
	b.SetBytes(whole.RawBytes)
	for b.Loop() {
		live, _ := analysis.New(h, analysis.Options{Live: true})
		made.Feed(b, live, h, records...)
	}
}
