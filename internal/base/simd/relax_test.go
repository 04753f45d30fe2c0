package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// The right-hand sides are made from known solutions, of which some lie on their bounds.
func TestARelaxerFindsEachLanesSolutionAndAllVariantsAgree(t *testing.T) {
	const columns, resting = 9, 5
	random := rand.New(rand.NewPCG(7, 8))
	want, unknowns := make([]Lanes, columns), make([]Unknown, columns)
	for column := range unknowns {
		u := &unknowns[column]
		u.Column, u.Diagonal = column, 10+random.Float64()
		for _, other := range random.Perm(column)[:min(column, 3)] {
			value := random.Float64()
			u.Others = append(u.Others, Item{int32(other), value})
			unknowns[other].Others = append(unknowns[other].Others, Item{int32(column), value})
		}
		for lane := range FloatLanes {
			want[column][lane], u.Least[lane], u.Relaxation[lane] = max(random.NormFloat64(), -0.5), -0.5, 1.3
		}
	}
	for column := range unknowns {
		u := &unknowns[column]
		for lane, x := range want[column] {
			if u.Target[lane] = u.Diagonal * x; x == u.Least[lane] {
				u.Target[lane]-- // Without the bound it would be lower.
			}
			for _, it := range u.Others {
				u.Target[lane] += it.Value * want[it.Column][lane]
			}
		}
	}
	var first []float64
	eachVariant(func(name string) {
		r, active := NewRelaxer(columns, unknowns), Lanes{1, 1, 1, 1, 1, 1, 1, 1}
		active[resting] = 0
		var all []float64
		for range 40 {
			gain := r.Sweep(active)
			all = append(all, gain[:]...)
		}
		for lane, on := range active {
			for column, got := range r.Solution(lane) {
				if all = append(all, got); math.Abs(got-on*want[column][lane]) > 1e-9 {
					t.Errorf("%s: lane %d has %v in column %d, want %v", name, lane, got, column, want[column][lane])
				}
			}
		}
		if first == nil {
			first = all
		} else if !slices.Equal(all, first) {
			t.Errorf("%s differs from the portable code", name)
		}
	})
}
