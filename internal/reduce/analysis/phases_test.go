package analysis

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

var nan = math.NaN()

func TestClassify(t *testing.T) {
	for name, c := range map[string]struct {
		w    window
		want Kind
	}{
		"copy":             {window{signals: verdict.Signals{1, 0.76, 0, 0.04}, whole: true}, Memory},
		"gemm":             {window{signals: verdict.Signals{1, 0.45, 0.72, 0.1}, whole: true}, Compute},
		"vector code":      {window{signals: verdict.Signals{1, 0.1, 0, 0.9}, whole: true}, Compute},
		"half the peak":    {window{signals: verdict.Signals{1, 0.5, 0.1, 0.1}, whole: true}, Neither},
		"LDS":              {window{signals: verdict.Signals{1, 0.1, 0.1, 0.1, 0.2, 0.61, 0.2}, whole: true}, Compute},
		"transpose":        {window{signals: verdict.Signals{1, 0.12, 0, 0.16, 0.9, 0, 0.98}, whole: true}, Memory},
		"latency":          {window{signals: verdict.Signals{1, 0.1, 0.1, 0.1}, whole: true}, Neither},
		"asleep":           {window{whole: true}, Idle},
		"memory only, low": {window{signals: verdict.Signals{1, 0.1, nan, nan}}, Unknown},
		"memory only":      {window{signals: verdict.Signals{nan, 0.7, nan, nan}}, Memory},
		"no signals":       {window{signals: verdict.Signals{nan, nan, nan, nan}}, Unknown},
		"silent":           {window{signals: verdict.Signals{nan, nan, nan, nan}, silent: true}, Idle},
		"silent but busy":  {window{signals: verdict.Signals{1, nan, nan, nan, nan}, silent: true}, Unknown},
		"busy, no waves":   {window{signals: verdict.Signals{1}, whole: true, silent: true}, Idle},
		"waves, not busy":  {window{signals: verdict.Signals{0, 0.05, 0, 0.05, 0.8}, whole: true}, Neither},
	} {
		if got := classify(&c.w, Unknown); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

// feeder gives a tracker consecutive windows.
type feeder struct {
	*phaseTracker
	now int64
}

func (f *feeder) feed(windows int, busy, memory, matrix float64) {
	for range windows {
		f.add(&window{
			beginNs: f.now, endNs: f.now + WindowNs, sampledNs: WindowNs, cycles: 1,
			signals: verdict.Signals{busy, memory, matrix}, whole: true,
		})
		f.now += WindowNs
	}
}

func kinds(phases []phaseSums) (all []Kind) {
	for _, p := range phases {
		all = append(all, p.kind)
	}
	return all
}

func TestBlipsAndNoiseMakeNoPhases(t *testing.T) {
	f, random := feeder{phaseTracker: newPhaseTracker(64)}, rand.New(rand.NewPCG(1, 2))
	f.feed(1, 0, 0, 0)
	for range 50 {
		f.feed(8, 1, 0.1, 0.7)
		f.feed(1, 1, 0.8, 0)
	}
	f.feed(100, 0, 0, 0)
	for range 1000 {
		f.feed(1, 1, verdict.BoundFrom+0.06*(random.Float64()-0.5), 0)
	}
	if got, want := kinds(f.settled()), []Kind{Compute, Idle, Memory}; !slices.Equal(got, want) {
		t.Errorf("phases %v, want %v", got, want)
	}
}

func TestPauseEndsAPhase(t *testing.T) {
	f := feeder{phaseTracker: newPhaseTracker(64)}
	f.feed(10, 1, 0.8, 0)
	f.now += 1e9
	f.feed(10, 1, 0.6, 0)
	phases := f.settled()
	if len(phases) != 2 || phases[0].endNs != 10*WindowNs ||
		math.Abs(phases[1].evidence.mean(verdict.SignalBandwidth)-0.6) > 1e-9 {
		t.Errorf("phases %+v", phases)
	}
}

func TestLongRunsStayBoundedAndKeepTheirShares(t *testing.T) {
	f, random := feeder{phaseTracker: newPhaseTracker(32)}, rand.New(rand.NewPCG(3, 4))
	var want [Kinds]int64
	for range 3000 {
		a, b := 1+random.IntN(40), 1+random.IntN(20)
		f.feed(a, 1, 0.8, 0)
		f.feed(b, 0, 0, 0)
		want[Memory] += int64(a) * WindowNs
		want[Idle] += int64(b) * WindowNs
	}
	var inPhases [Kinds]int64
	var end int64
	for _, p := range f.settled() {
		if p.beginNs != end {
			t.Fatalf("a phase begins at %d, after one that ends at %d", p.beginNs, end)
		}
		end = p.endNs
		for k, ns := range p.timeNs {
			inPhases[k] += ns
		}
	}
	if f.timeNs != want || inPhases != want || end != f.now || len(f.phases) > 32 {
		t.Errorf("times %v and %v, want %v; %d phases end at %d, want %d",
			f.timeNs, inPhases, want, len(f.phases), end, f.now)
	}
}
