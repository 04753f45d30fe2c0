package metrics

import (
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
)

// A GPU works for 1 us at 2 GHz and then idles for 4 us at 0.5 GHz: half the cycles, a fifth of the time.
func TestUtilisationIsAShareOfTime(t *testing.T) {
	h := &capture.Header{Streams: []capture.Stream{{Interval: 2000, Columns: []capture.Column{
		{Counter: "TCC_HIT"}, {Counter: BusyCounter}, {Counter: ClockCounter}, {Counter: ClockCounter},
	}}}}
	cycles := capture.Values{U32: []uint32{2000, 2000}}
	b := &capture.Batch{Rows: 2, Values: []capture.Values{{}, {U16: []uint16{2000, 0}}, cycles, cycles}}
	clock := ClockOf(&h.Streams[0])
	timed := InTime(nil, []uint64{2000, 0}, clock.Periods(nil, b, 500, []int64{1500, 5500}))
	if !slices.Equal(clock.Timed, []int{1}) || !slices.Equal(timed, []uint64{1000, 0}) {
		t.Fatalf("counters %v are timed, as %v", clock.Timed, timed)
	}
	set, _ := NewSet(h, capture.Device{XCCs: 1, SEs: 2, CUs: 2}, nil)
	pool := NewPool[uint64](set)
	pool.Keep(func(name string) bool { return name == "gpu_busy" })
	pool.Eval(1, func(int) *Counts[uint64] {
		return &Counts[uint64]{
			Sums: [][]uint64{{0}, {2000}, {8000}}, Timed: [][]uint64{{timed[0] + timed[1]}},
			Seconds: []float64{5e-6}, Cycles: []float64{4000},
		}
	})
	if got := pool.Values(0)[0]; !near(got, 0.2, 1e-12) {
		t.Errorf("gpu_busy is %v, want 0.2", got)
	}
}

func TestInTimeKeepsSmallCounts(t *testing.T) {
	var total uint64
	for _, ns := range InTime(nil, slices.Repeat([]uint64{1}, 1000), slices.Repeat([]float64{0.4}, 1000)) {
		total += ns
	}
	if total != 400 {
		t.Errorf("1000 cycles of 0.4 ns are %d ns", total)
	}
}
