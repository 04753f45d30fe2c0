package zoom_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/reduce/zoom"
	"github.com/rocspm/rocspm/internal/write"
)

const (
	length         = 60 * time.Millisecond
	gapFrom, gapTo = 20 * time.Millisecond, 24 * time.Millisecond // of XCC 1
	xccPeak        = made.Bandwidth / 8
)

// share is that of its peak at which an XCC reads during a sample.
func share(xcc int, at time.Duration) float64 {
	return 0.2 + float64((int(at/made.Period)*37+xcc*11)%61)/100
}

// truth returns the mean share of some XCCs over a stretch, and how much of it they sampled.
func truth(xccs []int, from, to int64) (mean, sampled float64) {
	var ns float64
	for _, xcc := range xccs {
		first := time.Duration(max(from, 0)).Truncate(made.Period)
		for at := first; at < min(time.Duration(to), length); at += made.Period {
			if xcc == 0 || at < gapFrom || at >= gapTo {
				overlap := float64(min(int64(at+made.Period), to) - max(int64(at), from))
				mean += share(xcc, at) * overlap
				ns += overlap
			}
		}
	}
	return mean / ns, ns / float64(len(xccs)) / float64(min(to, int64(length))-max(from, 0))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantStrip(t *testing.T, q zoom.Query, s zoom.Strip, xccs ...int) {
	t.Helper()
	edge := func(i int) int64 {
		if s.EdgesNs != nil {
			return s.BeginNs + s.EdgesNs[i]
		}
		return s.BeginNs + int64(i)*s.StepNs
	}
	_, atStart := truth(xccs, q.FromNs, q.FromNs+1)
	if atStart > 0 && (edge(0) > q.FromNs || s.Points == 0) || s.EdgesNs == nil && s.Points > q.Points+2 {
		t.Fatalf("%+v: %d steps from %d", q, s.Points, edge(0))
	}
	line := s.Lines["read_bandwidth"]
	for i := range s.Points {
		mean, sampled := truth(xccs, edge(i), edge(i+1))
		got := line.Mean[i] / xccPeak / float64(len(xccs))
		wrong := math.IsNaN(got) != math.IsNaN(mean) || math.Abs(got-mean) > 0.002
		if wrong || math.Abs(line.Sampled[i]-sampled) > 1e-3 {
			t.Fatalf("%+v: XCCs %v from %d to %d: %v over %v of the time, want %v over %v",
				q, xccs, edge(i), edge(i+1), got, line.Sampled[i], mean, sampled)
		}
	}
}

func indexOf(t *testing.T, path string) *capture.Index {
	file, err := os.Open(path)
	check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	reader, err := capture.NewReader(file, path)
	check(t, err)
	index, err := capture.NewIndex(t.Context(), reader, nil)
	check(t, err)
	return index
}

func TestAReducedCaptureZoomsDownToItsBins(t *testing.T) {
	const resolution = 100 * time.Microsecond
	h, records := made.Recording{GPUs: 2, XCCs: 2, Length: length, Load: func(p made.Place) made.Load {
		return made.Load{Read: share(p.XCC, p.At)}
	}}.Make()
	path := filepath.Join(t.TempDir(), "small.spm")
	small, err := write.Create(path, h, write.Options{Resolution: resolution})
	check(t, err)
	check(t, small.Write(made.Lose(records, 1, gapFrom, gapTo)...))
	check(t, small.Close())
	index := indexOf(t, path)
	overview, err := zoom.New(index.Header(), zoom.Options{Captures: 2000})
	check(t, err)
	check(t, overview.Fill(t.Context(), index.All(), nil))
	random, names := rand.New(rand.NewPCG(1, 3)), []string{"read_bandwidth"}
	for i := range 60 {
		size := int64(float64(length) / math.Pow(2, 13*random.Float64()))
		q := zoom.Query{XCC: i%3 - 1, Points: []int{1, 50, 500}[i/3%3], Lines: names}
		q.FromNs = random.Int64N(int64(length) - size + 1)
		q.ToNs = q.FromNs + size
		f, err := overview.Read(t.Context(), index, q)
		check(t, err)
		wantStrip(t, q, f.Main, [][]int{{0, 1}, {0}, {1}}[q.XCC+1]...)
		if f.Main.StepNs%int64(resolution) != 0 {
			t.Errorf("%+v: steps of %d ns", q, f.Main.StepNs)
		}
	}
}

func TestAnyStretchHasItsKnownLoad(t *testing.T) {
	h, records := made.Recording{XCCs: 2, Length: length, Load: func(p made.Place) made.Load {
		return made.Load{Read: share(p.XCC, p.At)}
	}}.Make()
	index := indexOf(t, made.Save(t, "run.spm", h, made.Lose(records, 1, gapFrom, gapTo)))
	random := rand.New(rand.NewPCG(1, 2))
	// So many captures leave few cells, which double unless the length is known.
	for _, o := range []zoom.Options{{Captures: 200}, {Captures: 200, Length: length}} {
		overview, err := zoom.New(h, o)
		check(t, err)
		check(t, overview.Fill(t.Context(), index.All(), nil))
		names := []string{"read_bandwidth"}
		for i := range 90 {
			size := int64(float64(length) / math.Pow(2, 13*random.Float64()))
			q := zoom.Query{XCC: i%3 - 1, Points: []int{1, 50, 500}[i/3%3], Lines: names, Heat: names}
			q.FromNs = random.Int64N(int64(length) - size + 1)
			q.ToNs = q.FromNs + size
			f, err := overview.Read(t.Context(), index, q)
			check(t, err)
			wantStrip(t, q, f.Main, [][]int{{0, 1}, {0}, {1}}[q.XCC+1]...)
			wantStrip(t, q, f.XCCs[0], 0)
			wantStrip(t, q, f.XCCs[1], 1)
			if singles := f.XCCs[0].EdgesNs != nil; singles != (q.Points > 1 && size <= int64(q.Points)*2000) {
				t.Errorf("%+v: single samples: %v", q, singles)
			}
		}
	}
}

func TestSpikeSurvivesAnyZoom(t *testing.T) {
	h, records := made.Recording{XCCs: 1, Length: 20 * time.Millisecond, Load: func(p made.Place) made.Load {
		if p.At == 7*time.Millisecond {
			return made.Load{Read: 0.9}
		}
		return made.Load{Read: 0.1}
	}}.Make()
	overview, err := zoom.New(h, zoom.Options{Captures: 5000})
	check(t, err)
	check(t, overview.Fill(t.Context(), indexOf(t, made.Save(t, "run.spm", h, records)).All(), nil))
	line := overview.Frame(zoom.Query{XCC: -1, ToNs: 20e6, Points: 1, Lines: []string{"read_bandwidth"}}).
		Main.Lines["read_bandwidth"]
	if least, most := line.Min[0]/xccPeak, line.Max[0]/xccPeak; math.Abs(least-0.1)+math.Abs(most-0.9) > 0.003 {
		t.Errorf("the band is from %v to %v of the peak, want 0.1 to 0.9", least, most)
	}
}

func TestLateSamplesRaiseNoBandOfAnotherTime(t *testing.T) {
	// The GPU reads only in its first 10 ms. The samples of XCC 1 reach the capture after all those of XCC 0.
	h, records := made.Recording{XCCs: 2, Length: 300 * time.Millisecond, Load: func(p made.Place) made.Load {
		if p.At < 10*time.Millisecond {
			return made.Load{Read: 0.9}
		}
		return made.Load{}
	}}.Make()
	samples := records[:len(records)-2]
	slices.SortStableFunc(samples, func(a, b capture.Record) int {
		return a.(*capture.Samples).XCC - b.(*capture.Samples).XCC
	})
	filled, err := zoom.New(h, zoom.Options{})
	check(t, err)
	check(t, filled.Fill(t.Context(), indexOf(t, made.Save(t, "run.spm", h, records)).All(), nil))
	for _, overview := range []*zoom.Overview{filled, made.Analyse(t, h, records, analysis.Options{}).Overview} {
		q := zoom.Query{XCC: -1, ToNs: 300e6, Points: 30, Lines: []string{"read_bandwidth"}}
		strip := overview.Frame(q).Main
		line := strip.Lines["read_bandwidth"]
		if idle := slices.Max(line.Max[2:]); idle != 0 || line.Mean[0] < 0.8*2*xccPeak || strip.Sampled[0] < 0.99 {
			t.Errorf("the busy time has %v, and the band of the idle time reaches %v", line.Mean[0], idle)
		}
	}
}
