package analysis

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var nan = math.NaN()

func TestClassify(t *testing.T) {
	for name, c := range map[string]struct {
		w    Window
		want Kind
	}{
		"copy":             {Window{Signals: [Signals]float64{1, 0.76, 0, 0.04}, Whole: true}, Memory},
		"gemm":             {Window{Signals: [Signals]float64{1, 0.45, 0.72, 0.1}, Whole: true}, Compute},
		"vector code":      {Window{Signals: [Signals]float64{1, 0.1, 0, 0.9}, Whole: true}, Compute},
		"latency":          {Window{Signals: [Signals]float64{1, 0.1, 0.1, 0.1}, Whole: true}, Neither},
		"asleep":           {Window{Whole: true}, Idle},
		"memory only, low": {Window{Signals: [Signals]float64{1, 0.1, nan, nan}}, Unknown},
		"memory only":      {Window{Signals: [Signals]float64{nan, 0.7, nan, nan}}, Memory},
		"no signals":       {Window{Signals: [Signals]float64{nan, nan, nan, nan}}, Unknown},
		"silent":           {Window{Signals: [Signals]float64{nan, nan, nan, nan}, Silent: true}, Idle},
		"silent but busy":  {Window{Signals: [Signals]float64{1, nan, nan, nan, nan}, Silent: true}, Unknown},
		"busy, no waves":   {Window{Signals: [Signals]float64{1}, Whole: true, Silent: true}, Idle},
		"waves, not busy":  {Window{Signals: [Signals]float64{0, 0.05, 0, 0.05, 0.8}, Whole: true}, Neither},
	} {
		if got := classify(&c.w, Unknown); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

// feeder gives a tracker consecutive windows.
type feeder struct {
	*Tracker
	now int64
}

func (f *feeder) feed(windows int, busy, memory, matrix float64) {
	for range windows {
		f.Add(&Window{
			BeginNs: f.now, EndNs: f.now + WindowNs, SampledNs: WindowNs, Cycles: 1,
			Signals: [Signals]float64{busy, memory, matrix}, Whole: true,
		})
		f.now += WindowNs
	}
}

func kinds(phases []stretch) (all []Kind) {
	for _, p := range phases {
		all = append(all, p.Kind)
	}
	return all
}

func TestBlipsAndNoiseMakeNoPhases(t *testing.T) {
	f, random := feeder{Tracker: NewTracker(64)}, rand.New(rand.NewPCG(1, 2))
	f.feed(1, 0, 0, 0)
	for range 50 {
		f.feed(8, 1, 0.1, 0.7)
		f.feed(1, 1, 0.8, 0)
	}
	f.feed(100, 0, 0, 0)
	for range 1000 {
		f.feed(1, 1, BoundFrom+0.06*(random.Float64()-0.5), 0)
	}
	if got, want := kinds(f.Phases()), []Kind{Compute, Idle, Memory}; !slices.Equal(got, want) {
		t.Errorf("phases %v, want %v", got, want)
	}
}

func TestPauseEndsAPhase(t *testing.T) {
	f := feeder{Tracker: NewTracker(64)}
	f.feed(10, 1, 0.8, 0)
	f.now += 1e9
	f.feed(10, 1, 0.6, 0)
	phases := f.Phases()
	if len(phases) != 2 || phases[0].EndNs != 10*WindowNs || math.Abs(phases[1].Evidence.Mean(Bandwidth)-0.6) > 1e-9 {
		t.Errorf("phases %+v", phases)
	}
}

func TestLongRunsStayBoundedAndKeepTheirShares(t *testing.T) {
	f, random := feeder{Tracker: NewTracker(32)}, rand.New(rand.NewPCG(3, 4))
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
	for _, p := range f.Phases() {
		if p.BeginNs != end {
			t.Fatalf("a phase begins at %d, after one that ends at %d", p.BeginNs, end)
		}
		end = p.EndNs
		for k, ns := range p.TimeNs {
			inPhases[k] += ns
		}
	}
	if f.TimeNs != want || inPhases != want || end != f.now || len(f.phases) > 32 {
		t.Errorf("times %v and %v, want %v; %d phases end at %d, want %d", f.TimeNs, inPhases, want, len(f.phases), end, f.now)
	}
}
