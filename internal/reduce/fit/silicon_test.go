package fit_test

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
	"github.com/rocspm/rocspm/internal/testenv/silicon"
)

// The samples of these tests were measured on an NVIDIA H100.

func rigOf(r *silicon.Recording) *kt.Rig {
	return &kt.Rig{Header: r.Header(), Records: r.Samples(), Trace: *r.Trace()}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// readErrors returns, for each kernel whose reads are known, the true error and the stated one, as shares of the truth.
func readErrors(r *silicon.Recording, kernels []ledger.Entry) (misses, stated []float64) {
	known := map[string]float64{}
	for _, c := range r.Calls {
		known[c.Name] += c.ReadBytes
	}
	for _, e := range kernels {
		if want := known[e.Name] / float64(e.DurationNs) * 1e9; want > 0 {
			misses = append(misses, math.Abs(e.Metrics.Get("read_bandwidth")/want-1))
			stated = append(stated, e.Errors.Get("read_bandwidth")/want)
		}
	}
	return misses, stated
}

func TestKnownReadsOnRealSilicon(t *testing.T) {
	var allStated []float64
	covered := 0
	for _, c := range []struct {
		name          string
		us            int
		median, worst float64
	}{
		{"decode_b1", 4, 0.01, 0.05}, {"decode_b1", 16, 0.02, 0.15},
		{"known_fixed", 4, 0.02, 0.12}, {"known_fixed", 16, 0.05, 0.30},
	} {
		r := silicon.Load(t, c.name).Summed(c.us)
		got := rigOf(r).Result(t, credit.Request{})
		misses, stated := readErrors(r, got.Kernels)
		if len(misses) != 6 || !(median(misses) <= c.median && slices.Max(misses) <= c.worst) || len(got.Notes) > 0 {
			t.Errorf("%s at %d us: errors of %.3f, and the notes %q", c.name, c.us, misses, got.Notes)
		}
		for i := range misses {
			if allStated = append(allStated, stated[i]); misses[i] <= 2*stated[i] {
				covered++
			}
		}
		var credited, counted float64
		for _, e := range got.Kernels {
			credited += e.Metrics["read_bytes"]
			if e.Metrics["memory_bandwidth"] > silicon.PeakBytesPerSecond || e.Metrics["cu_util"] > 1 ||
				strings.HasPrefix(e.Name, "spin_") && e.Metrics["read_bandwidth"] > 0.03*silicon.PeakBytesPerSecond {
				t.Errorf("%s at %d us: %s has %v", c.name, c.us, e.Name, e.Metrics)
			}
		}
		for _, count := range r.Counts["read"] {
			counted += count
		}
		if !(credited <= counted*1.0001 && credited > 0.99*counted) {
			t.Errorf("%s at %d us: the kernels read %g bytes, and the samples have %g", c.name, c.us, credited, counted)
		}
	}
	if float64(covered) < 0.85*float64(len(allStated)) || !(median(allStated) < 0.03) {
		t.Errorf("%d truths lie within two of these errors: %.3f", covered, allStated)
	}
}

func TestEachCallOnRealSiliconHasItsOwnCounts(t *testing.T) {
	r := silicon.Load(t, "decode_b1").Summed(4)
	rig := rigOf(r)
	listing := credit.NewListing(rig.Header, credit.Request{Reopen: rig.Open})
	defer listing.Close()
	kt.Check(t, listing.Add(&rig.Trace))
	_, err := listing.Measure(t.Context())
	kt.Check(t, err)
	names, _ := listing.Metrics()
	var misses []float64
	calls := r.Calls
	kt.Check(t, listing.Kernels(t.Context(), func(row *credit.KernelRow) error {
		if strings.HasPrefix(row.Name, "decode_attention") {
			misses = append(misses, math.Abs(row.Metrics[slices.Index(names, "read_bytes")]/calls[0].ReadBytes-1))
		}
		if row.Metrics[slices.Index(names, "cu_util")] > 1.001 {
			t.Errorf("%+v", row)
		}
		calls = calls[1:]
		return nil
	}))
	if len(misses) != 2816 || !(median(misses) < 0.05) {
		t.Errorf("%d calls of attention are off by %.3f at the median", len(misses), median(misses))
	}
}

// imported measures a recording with its kernels in a trace whose clock is ahead, and gains a share of the time.
func imported(t *testing.T, r *silicon.Recording, offsetNs int64, drift float64) *ledger.Result {
	t.Helper()
	rig, trace := rigOf(r), r.Trace()
	rig.Trace = capture.Trace{}
	for i := range trace.Kernels {
		k := &trace.Kernels[i]
		ahead := offsetNs + int64(drift*float64(k.BeginNs-silicon.StartNs))
		k.BeginNs, k.EndNs = k.BeginNs+ahead, k.EndNs+ahead
	}
	return rig.Result(t, credit.Request{Imported: kt.Imported(trace)})
}

func TestTheOffsetOfAnImportedTraceIsFound(t *testing.T) {
	r := silicon.Load(t, "decode_b1").Summed(8)
	for _, c := range []struct {
		offsetNs int64
		drift    float64
		note     []string
	}{
		{0, 0, nil},
		{160_000, 0, []string{"160 us earlier,"}},
		{1_630_000, 0, []string{"1.63 ms earlier,"}}, // This is about one step.
		{-7_214_000, 100e-6, []string{"7.20 ms later", "gains"}},
	} {
		got := imported(t, r, c.offsetNs, c.drift)
		misses, _ := readErrors(r, got.Kernels)
		notes := strings.Join(got.Notes, " ")
		missing := slices.ContainsFunc(c.note, func(words string) bool { return !strings.Contains(notes, words) })
		if missing || (notes == "") != (c.note == nil) || !(slices.Max(misses) < 0.08) {
			t.Errorf("%+v: errors of %.3f, and the notes %q", c, misses, notes)
		}
	}
}

func TestATraceThatNoOffsetFitsIsCountedAndNotCredited(t *testing.T) {
	for _, name := range []string{"decode_b1", "known_fixed"} {
		r := silicon.Load(t, name).Summed(16)
		got := imported(t, r, 31_234_000, 0)
		var calls, sampledNs int64
		for _, e := range got.Kernels {
			calls, sampledNs = calls+e.Calls, sampledNs+e.SampledNs
		}
		warning := misalignment(got.Ledger)
		if calls != int64(len(r.Calls)) || sampledNs != 0 || !strings.Contains(warning, "do not fit") {
			t.Errorf("%s: %d calls, %d ns sampled, and the warning %q", name, calls, sampledNs, warning)
		}
	}
}

// The gaps of a trace that lacks most of each step fit the samples by chance, at an offset of 235 us.
func TestATraceThatLacksKernelsGetsNoFalseOffset(t *testing.T) {
	const stepCalls = 295
	r := silicon.Load(t, "decode_b1").Summed(8)
	all := r.Calls
	r.Calls = nil
	for first := 0; first < len(all); first += stepCalls {
		r.Calls = append(r.Calls, all[first:first+38]...)
	}
	if got := imported(t, r, 0, 0); len(got.Notes) > 0 || misalignment(got.Ledger) != "" {
		t.Errorf("the notes %q, and the warning %q", got.Notes, misalignment(got.Ledger))
	}
	found := regexp.MustCompile(`(159|160|161) us earlier`).MatchString
	got := imported(t, r, 160_000, 0)
	if !slices.ContainsFunc(got.Notes, found) && misalignment(got.Ledger) == "" {
		t.Errorf("no warning, and the notes %q", got.Notes)
	}
	r.Calls = all[20_000:21_000]
	if got = imported(t, r, 160_000, 0); !slices.ContainsFunc(got.Notes, found) {
		t.Errorf("a short trace has the notes %q", got.Notes)
	}
}

// misalignment returns the warning that a trace fits its samples at no offset, or "".
func misalignment(l *ledger.Ledger) string {
	for _, n := range l.Findings {
		if n.Code == capture.NoteMisaligned {
			return n.Text
		}
	}
	return ""
}
