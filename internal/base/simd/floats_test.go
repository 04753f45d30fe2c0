package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestApportionGivesTheExcessOverAPeakToTheOtherSlots(t *testing.T) {
	// Two slots of one second each, whose rates are 3 to 1. All four counters count 8.
	rates := slices.Concat(slices.Repeat([]float64{3}, 16), slices.Repeat([]float64{1}, 16))
	slots := []Slot{{0, [4]float64{0.5, 0.5}, 1}, {16, [4]float64{0, 0, 0, 1}, 1}}
	peaks, want := []float64{math.Inf(1), 6, 5, 1}, []float64{6, 6, 5, 4, 8, 8, 8, 8}
	eachVariant(func(name string) {
		shares := make([]float64, 8)
		Apportion(shares, slots, 2, rates, []float64{8, 8, 8, 8}, peaks)
		for i, share := range shares {
			if math.Abs(8*share-want[i]) > 1e-12 {
				t.Errorf("%s: item %d has counted %v, want %v", name, i, 8*share, want[i])
			}
		}
	})
}

func TestAllVariantsOfTheFloatKernelsAgreeToTheBit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(n int, most float64) (values []float64) {
		for range n {
			values = append(values, most*random.Float64()+1e-30)
		}
		return values
	}
	for range 2000 {
		width, sums := FloatLanes*(1+random.IntN(4)), 1+random.IntN(14)
		slots, length := make([]Slot, 1+random.IntN(6)), 0.0
		for i := range slots {
			times := draw(4, 10)
			slots[i] = Slot{4 * width * i, [4]float64(times), times[0] + times[1] + times[2] + times[3]}
			length += slots[i].Length
		}
		rates, counts, peaks := draw(4*width*len(slots), 5), draw(width, length), draw(width, 1.5)
		counts[random.IntN(width)], peaks[random.IntN(width)] = 0, math.Inf(1)
		before, after, of := draw(sums, 1), draw(sums, 9), make([]int, sums)
		for i := range of {
			of[i], after[i] = random.IntN(width), after[i]+before[i]
		}
		var first []float64
		eachVariant(func(name string) {
			shares, rows := make([]float64, width*len(slots)), make([]float64, sums*len(slots)+1)
			Apportion(shares, slots, length, rates, counts, peaks)
			Interpolate(rows[:len(rows)-1], before, after, shares, NewColumns(of, width))
			for i, got := range rows[len(rows)-1-sums:][:sums] {
				if got > after[i] || got < after[i]*(1-1e-12) {
					t.Fatalf("%s: the last slot ends at %v, want %v", name, got, after[i])
				}
			}
			AddSpan(rows[:sums], before, after, after, slices.Repeat([]float64{20}, sums), 0.3, 0.6)
			if all := append(shares, rows...); first == nil {
				first = all
			} else if !slices.Equal(all, first) {
				t.Fatalf("%s gives %v, and the portable code %v", name, all, first)
			}
		})
	}
}

func TestBlendRoundsAndSplitsSums(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		n := blendLanes * (1 + random.IntN(4))
		rows, shifts, quarters := make([]Weighted, 1+random.IntN(6)), make([]uint32, n), make([]uint32, n)
		for at := range rows {
			weight := random.Uint32N(5)
			rows[at].Weight = float32(weight) / 4
			for i := range n {
				count := random.Uint32N(1 << 19)
				rows[at].Row, shifts[i] = append(rows[at].Row, float32(count)), 16*random.Uint32N(2)
				quarters[i] += weight * count
			}
		}
		eachVariant(func(name string) {
			got := make([]uint16, n)
			Blend(got, rows, shifts)
			for i := range got {
				if want := uint16((quarters[i] + 2) / 4 >> shifts[i]); got[i] != want {
					t.Fatalf("%s: item %d is %d, want %d", name, i, got[i], want)
				}
			}
		})
	}
}
