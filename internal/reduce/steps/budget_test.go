package steps

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// partAt says what a microsecond was spent on, by looking at every event.
func partAt(trace *capture.Trace, ns int64) Part {
	var next *capture.Kernel
	part, idleFromNs := Part(""), int64(0)
	for i := range trace.Kernels {
		switch k := &trace.Kernels[i]; {
		case k.BeginNs > ns:
			next = cmp.Or(next, k)
		case k.EndNs <= ns:
			idleFromNs = max(idleFromNs, k.EndNs)
		case k.Name == "gemv":
			return Part(ledger.VerdictBandwidth)
		default:
			part = Communication
		}
	}
	switch {
	case part != "":
		return part
	case slices.ContainsFunc(trace.Copies, func(c capture.MemoryCopy) bool { return c.BeginNs <= ns && ns < c.EndNs }):
		return Copy
	case next.LaunchNs > idleFromNs:
		return HostWait
	}
	return DispatchGap
}

func TestTheBudgetIsOfUnionsOfIntervals(t *testing.T) {
	judging := Judging{Kernels: []ledger.Entry{{Name: "gemv",
		Diagnosis: &ledger.Diagnosis{Verdict: ledger.VerdictBandwidth}}}}
	for seed := range uint64(50) {
		random, trace := rand.New(rand.NewPCG(seed, 2)), &capture.Trace{}
		nowNs, endNs := int64(1e9), int64(0)
		us := func(most int64) int64 { return 1000 * (1 + random.Int64N(most)) }
		for range 60 {
			nowNs += us(40)
			trace.Kernels = append(trace.Kernels, capture.Kernel{
				Name: []string{"gemv", "gemv", "rccl_all_reduce"}[random.IntN(3)], PID: 1, Queue: random.Uint64N(3),
				LaunchNs: nowNs - us(30), BeginNs: nowNs, EndNs: nowNs + us(45),
			})
			endNs = max(endNs, trace.Kernels[len(trace.Kernels)-1].EndNs)
			if beginNs := nowNs + us(30); random.IntN(3) == 0 {
				trace.Copies = append(trace.Copies, capture.MemoryCopy{BeginNs: beginNs, EndNs: beginNs + us(30)})
			}
			// Ranges cut the kernels into steps anywhere, so that many reach into the next.
			if random.IntN(8) == 0 || trace.Markers == nil {
				trace.Markers = append(trace.Markers,
					capture.Marker{Name: "step", Kind: capture.ProcessRange, PID: 1, BeginNs: nowNs - 30_000})
			}
			trace.Markers[len(trace.Markers)-1].EndNs = nowNs
		}
		want, got := Budget{}, Budget{}
		for ns := trace.Kernels[0].BeginNs; ns < endNs; ns += 1000 {
			want[partAt(trace, ns)] += 1000
		}
		must(t, logOf(t, trace, "step").Rows(judging, func(row *Row) error {
			for i, ns := range row.Budget {
				if ns > 0 {
					got[Parts[i]] += ns
				}
			}
			return nil
		}))
		if !maps.Equal(got, want) {
			t.Errorf("seed %d:\n got %v\nwant %v", seed, got, want)
		}
	}
}

func TestUntracedWorkIsNoWait(t *testing.T) {
	p := newProgram(4)
	programs["layers"](p)
	log := logOf(t, &p.Trace, "")
	before := summarize(t, log, Judging{})[0]
	if err := log.takeOutUntraced(func(int) func(int64, int64) int64 {
		return func(_, toNs int64) int64 { return 30_000 * int64(count(toNs < p.nowNs)) }
	}); err != nil {
		t.Fatal(err)
	}
	after := summarize(t, log, Judging{})[0]
	want := 30_000 * (after.Count - 1) / after.Count
	if got := before.Budget[HostWait] - after.Budget[HostWait]; max(got-want, want-got,
		after.Budget[Untraced]-want) > 1 ||
		after.MeanNs != before.MeanNs {
		t.Errorf("%v became %v; want %d ns moved", before.Budget, after.Budget, want)
	}
}

func TestASlowKernelIsNamed(t *testing.T) {
	p := newProgram(5)
	head, layers := p.block(3, 3), slices.Repeat(p.layer(), 4)
	for i := range 50 {
		p.step("step", head)
		if i == 20 {
			p.nowNs += 300_000
			p.Kernels[len(p.Kernels)-1].EndNs = p.nowNs
		}
		p.run(layers)
	}
	got := patternsOf(t, &p.Trace)[0]
	if len(got.Slow) != 1 || got.Warmup != 0 {
		t.Fatalf("slow steps: %+v", got.Slow)
	}
	if s := got.Slow[0]; s.BeginNs != p.begins[20] || s.Cause != Unjudged || s.Kernel != head[2] ||
		s.Excess[Unjudged] < 280_000 {
		t.Errorf("%+v", s)
	}
}
