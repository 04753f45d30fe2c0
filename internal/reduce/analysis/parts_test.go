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
