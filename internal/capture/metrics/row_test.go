package metrics

import (
	"math"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
)

// twoTurns describes a GPU of 2 XCCs whose first stream has a clock counter, and whose second has none.
func twoTurns(t *testing.T) (*Layout, *Set) {
	t.Helper()
	d, _ := device(t, "mi300x")
	d.XCCs = 2
	columns := func(names ...string) (all []capture.Column) {
		for _, name := range names {
			all = append(all, capture.Column{Counter: name})
		}
		return all
	}
	h := &capture.Header{Streams: []capture.Stream{
		{GPU: d.Index + 1, Interval: 1000, Columns: columns("SQ_WAVES")},
		{GPU: d.Index, Interval: 1000, Columns: columns(ClockCounter, ClockCounter, BusyCounter)},
		{GPU: d.Index, Interval: 1000, Columns: columns("TCC_HIT", "TCC_MISS")},
	}}
	set, err := NewSet(h, d, nil)
	if err != nil {
		t.Fatal(err)
	}
	return NewLayout(h, d), set
}

func TestRowsHoldPlainSums(t *testing.T) {
	l, _ := twoTurns(t)
	clocked := &Counts[uint64]{
		Seconds: []float64{1e-6, 2e-6, 9}, Cycles: []float64{1000, 2000, 9}, Samples: []uint64{2, 4, 9},
		Sums: [][]uint64{{4000, 8000, 9}, {10, 20, 9}}, Timed: [][]uint64{{5, 6, 9}},
	}
	plain := &Counts[uint64]{Seconds: []float64{0.5e-6}, Cycles: []float64{250}, Sums: [][]uint64{{3}, {1}}}
	row := make([]float64, l.Width)
	AddWindows(row, &l.Streams[0], clocked, 0, 2)
	AddWindows(row, &l.Streams[1], plain, 0, 1)
	if want := []float64{6000, 6, 12000, 30, 11, 1000, 0.5, 3, 1}; !slices.Equal(row, want) {
		t.Fatalf("the row is %v, want %v", row, want)
	}
	if l.Streams[0].Index != 1 || !near(l.Seconds(row), 3.5e-6, 1e-12) {
		t.Errorf("the first stream is %d and the row lasts %v s, want 1 and 3.5e-6", l.Streams[0].Index, l.Seconds(row))
	}
	for slot, want := range []float64{3000, 250} {
		if s := &l.Streams[slot]; s.Cycles(s.Of(row)) != want {
			t.Errorf("stream %d has %v cycles, want %v", slot, s.Cycles(s.Of(row)), want)
		}
	}
}

func TestSheetEvaluatesTheSumOfItsRows(t *testing.T) {
	l, set := twoTurns(t)
	pool, sheet := NewPool[float64](set, set), NewSheet(1, l, l)
	hitRate := slices.IndexFunc(pool.List, func(m Metric) bool { return m.Name == "l2_hit_rate" })
	sheet.AddStream(0, 1, []float64{1000, 1, 500, 500}, 1) // Reset must forget this.
	sheet.Reset(3)
	row := make([]float64, l.Width)
	simd.AddScaled(l.Streams[1].Of(row), []float64{500, 1, 3, 1}, 2)
	sheet.Add(0, row)
	sheet.Add(1, row)
	sheet.AddStream(1, 3, []float64{1000, 1, 0, 4}, 3) // on the second GPU
	sheet.Eval(pool)
	if got := pool.Values(hitRate); got[0] != 0.75 || got[1] != 0.3 || !math.IsNaN(got[2]) {
		t.Errorf("the hit rates are %v, want 0.75, 0.3 and none", got)
	}
}
