package analysis_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
)

func hasFinding(list []analysis.Finding, code string) bool {
	return slices.ContainsFunc(list, func(f analysis.Finding) bool { return f.Code == code })
}

// stopAt removes a GPU's samples from a multiple of 2 ms on.
func stopAt(records []capture.Record, gpu int, at time.Duration) []capture.Record {
	return slices.DeleteFunc(records, func(record capture.Record) bool {
		s, ok := record.(*capture.Samples)
		return ok && s.Stream == gpu && s.StartTicks >= made.Ticks(at)
	})
}

// halfBusy computes for 10 ms and then idles.
func halfBusy(p made.Place) made.Load {
	if p.At < 10*ms {
		return gemm
	}
	return made.Load{}
}

func TestGPUThatStoppedEarlyIsNoStraggler(t *testing.T) {
	h, records := made.Recording{GPUs: 3, XCCs: 1, Length: 20 * ms, Load: halfBusy}.Make()
	r := analyse(t, h, stopAt(records, 1, 4*ms))
	if r.Straggler != nil || !hasFinding(r.Quality, "short_gpu") || !hasFinding(r.Notes, "not_compared") {
		t.Errorf("straggler %+v, quality %+v, notes %+v", r.Straggler, r.Quality, r.Notes)
	}
	near(t, "its coverage", r.GPUs[1].Statistic("mfma_util").Coverage, 0.2, 1e-6)
	near(t, "another's", r.GPUs[0].Statistic("mfma_util").Coverage, 1, 1e-6)
	// Of 44 ms of samples, 24 are at work.
	near(t, "the mean", r.Metrics["mfma_util"], gemm.MFMA*24/44, 1e-4)
	near(t, "its share of peak", r.ShareOfPeak["mfma_util"], gemm.MFMA*24/44, 1e-4)
	near(t, "that of the reads", r.ShareOfPeak["read_bandwidth"], gemm.Read*24/44, 1e-4)
}

func TestGPUsThatLostUnlikePartsAreNotCompared(t *testing.T) {
	h, records := made.Recording{GPUs: 2, XCCs: 1, Length: 20 * ms, Load: halfBusy}.Make()
	records = stopAt(made.Lose(records, 0, 2*ms, 8*ms), 1, 14*ms) // 4 and 10 ms of work, in 14 ms each
	if s := analyse(t, h, records).Straggler; s != nil {
		t.Errorf("the straggler is %+v", s)
	}
}

func TestLossAtTheEndLowersCoverage(t *testing.T) {
	h, records := made.Recording{XCCs: 1, Length: 6 * ms, Load: made.Steady(gemm)}.Make()
	records[len(records)-1].(*capture.End).Ns = made.StartNs + 10e6
	records = slices.Insert(records, len(records)-1,
		capture.Record(&capture.Span{Ns: made.StartNs + 10e6, Missing: []int64{1000}}))
	for to, want := range map[time.Duration]float64{0: 0.6, 8 * ms: 0.75, 4 * ms: 1} {
		g := made.Analyse(t, h, records, analysis.Options{Window: capture.Window{To: to}}).GPUs[0]
		near(t, "the coverage", g.Statistic("mfma_util").Coverage, want, 1e-3)
		near(t, "the mean", g.Metrics["mfma_util"], gemm.MFMA, 1e-4)
	}
}

// silence zeroes every counter, from a multiple of 2 ms on.
func silence(h *capture.Header, records []capture.Record, from time.Duration) []capture.Record {
	for _, record := range records {
		s, ok := record.(*capture.Samples)
		for row := 0; ok && s.StartTicks >= made.Ticks(from) && row < s.Count; row++ {
			for i := range h.Streams[0].Columns {
				capturetest.Set(s, row, &h.Streams[0].Columns[i], 0)
			}
		}
	}
	return records
}

func TestCountersThatWereNotCountingGiveNoFigures(t *testing.T) {
	ran := capture.Trace{Kernels: []capture.Kernel{{Name: "k", BeginNs: made.StartNs + 1e6, EndNs: made.StartNs + 7e6}}}
	for name, c := range map[string]struct {
		counters []string
		trace    capture.Trace
		silent   bool
	}{
		"no cycles":                {made.Overview, capture.Trace{}, true},
		"no cycles beside kernels": {made.Overview, ran, true},
		"cycles alone":             {made.Overview, ran, false},
		"no counter of cycles":     {made.Overview[1:], ran, false},
	} {
		idle := made.Steady(made.Load{})
		h, records := made.Recording{XCCs: 2, Counters: c.counters, Length: 8 * ms, Load: idle, Trace: c.trace}.Make()
		if c.silent {
			silence(h, records, 0)
		}
		r := analyse(t, h, records)
		if r.TimeShare[analysis.Idle] > 0 || len(r.Quality) != 1 || r.Quality[0].Code != "not_counting" {
			t.Errorf("%s: shares %v, quality %+v", name, r.TimeShare, r.Quality)
		}
		for _, s := range r.GPUs[0].Statistics {
			if s.Mean.Known() || s.P50.Known() || r.Means[s.Name].Known() {
				t.Errorf("%s: %s has a value: %+v", name, s.Name, s)
			}
		}
		for _, k := range r.Kernels {
			if v, has := k.Metrics["read_bandwidth"]; has && analysis.Value(v).Known() {
				t.Errorf("%s: the kernel reads %v B/s", name, v)
			}
		}
	}
}

func TestCountersThatStopAreNotIdle(t *testing.T) {
	h, records := made.Recording{XCCs: 2, Length: 16 * ms, Load: made.Steady(gemv)}.Make()
	r := analyse(t, h, silence(h, records, 4*ms))
	s := r.GPUs[0].Statistic("read_bandwidth")
	near(t, "the share of peak", s.ShareOfPeak, gemv.Read, 1e-4)
	near(t, "the coverage", s.Coverage, 0.25, 1e-6)
	if r.TimeShare[analysis.Idle] > 0 || !hasFinding(r.Quality, "not_counting") {
		t.Errorf("shares %v, quality %+v", r.TimeShare, r.Quality)
	}
}

func TestNothingIsDrawnOutsideTheWindow(t *testing.T) {
	trace := capture.Trace{
		Kernels: []capture.Kernel{{Name: "k", BeginNs: made.StartNs + 1e6, EndNs: made.StartNs + 7e6}},
	}
	h, records := made.Recording{XCCs: 1, Length: 8 * ms, Load: made.Steady(gemv), Trace: trace}.Make()
	c := made.Analyse(t, h, records, analysis.Options{Window: capture.Window{From: 2 * ms, To: 4 * ms}})
	if s := c.Events.Lanes[0].Spans[0]; s.BeginNs != made.StartNs+2e6 || s.EndNs != made.StartNs+4e6 {
		t.Errorf("the kernel is drawn as %+v", s)
	}
}
