package grid

import (
	"math/rand/v2"
	"reflect"
	"testing"
)

func TestGridKeepsEveryValueInItsPlace(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		limit := 8 + r.IntN(50)
		g := New[float64](1000, limit, Shape{Sums: 3}, Shape{Sums: 1, Maxima: 1})
		times := make([]int64, 1+r.IntN(300))
		for i := range times {
			times[i] = int64(r.Uint64()) >> (3 + seed%55 + r.Uint64N(6))
			cell, end := g.At(1, times[i])
			cell[0], cell[1] = cell[0]+1, max(cell[1], float64(i))
			if a := g.Axis(); end <= times[i] || end-a.StepNs > times[i] || a.Points > limit {
				t.Fatalf("seed %d: %d lies in a cell that ends at %d, along %+v", seed, times[i], end, a)
			}
		}
		points := 2 + r.IntN(40)
		axis := g.Cover(points, 2+r.IntN(60))
		want := make([][]float64, axis.Points)
		for i, ns := range times {
			at := (ns - axis.BeginNs) / axis.StepNs
			if want[at] == nil {
				want[at] = make([]float64, 2)
			}
			want[at][0], want[at][1] = want[at][0]+1, float64(i)
		}
		if got := g.Steps(1, axis); axis.Points > points || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: along %+v there is %v, want %v", seed, axis, got, want)
		}
		n := float64(len(times))
		if got, want := g.Total(1), []float64{n, n - 1}; !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: the total is %v, want %v", seed, got, want)
		}
	}
}

func TestAFineGridHoldsWhatACoarseOneDoes(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 2))
		const limit = 16
		fine, coarse := New[float32](10, 1000, Shape{Sums: 1}), New[float32](10, limit, Shape{Sums: 1})
		for range 1 + r.IntN(200) {
			ns := r.Int64N(1<<(4+seed%16)) - 100
			for _, g := range []*Grid[float32]{fine, coarse} {
				cell, _ := g.At(0, ns)
				cell[0]++
			}
		}
		want := coarse.Steps(0, coarse.Axis())
		if axis := fine.Cover(limit, limit); axis != coarse.Axis() || !reflect.DeepEqual(fine.Steps(0, axis), want) {
			t.Fatalf("seed %d: %v along %+v, want %v along %+v", seed, fine.Steps(0, axis), axis, want, coarse.Axis())
		}
		if fine.Shrink(limit); !reflect.DeepEqual(fine.Steps(0, fine.Axis()), want) {
			t.Fatalf("seed %d: it shrinks to %v, want %v", seed, fine.Steps(0, fine.Axis()), want)
		}
	}
}
