package analysis

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQuantilesMatchSorting(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		values := make([]float64, 1+r.IntN(2000))
		for i := range values {
			values[i] = math.Round(r.NormFloat64()*3) * math.Pow(10, 24*r.Float64()-9)
		}
		var h histogram
		h.add(append(values, math.NaN()))
		slices.Sort(values)
		for _, q := range []float64{0, 0.25, 0.5, 0.95, 1} {
			want := values[max(int(math.Ceil(q*float64(len(values))))-1, 0)]
			if got := h.quantile(q); math.Abs(got-want) > 0.002*math.Abs(want) {
				t.Fatalf("seed %d: quantile %v is %v, want %v", seed, q, got, want)
			}
		}
	}
	if v := new(histogram).quantile(0.5); !math.IsNaN(v) {
		t.Errorf("the median of nothing is %v", v)
	}
}

func TestGridKeepsEveryValueInItsPlace(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		g := grid{width: 1000, limit: 8 + r.IntN(50), sums: 1, maxima: 1}
		times := make([]int64, 1+r.IntN(300))
		for i := range times {
			times[i] = int64(r.Uint64()) >> (3 + seed%55 + r.Uint64N(6))
			row, end := g.at(times[i])
			row[0], row[1] = row[0]+1, max(row[1], float64(i))
			if end <= times[i] || end-g.width > times[i] || g.cells() > g.limit {
				t.Fatalf("seed %d: %d lies in a cell that ends at %d, one of %d", seed, times[i], end, g.cells())
			}
		}
		points := 2 + r.IntN(40)
		axis := cover(points, &g)
		want := slices.Repeat([]float64{0, math.Inf(-1)}, axis.Points)
		for i, ns := range times {
			at := (ns - axis.BeginNs) / axis.StepNs
			want[2*at], want[2*at+1] = want[2*at]+1, float64(i)
		}
		if got := g.along(axis).data; axis.Points > points || !slices.Equal(got, want) {
			t.Fatalf("seed %d: along %+v there is %v, want %v", seed, axis, got, want)
		}
	}
}
