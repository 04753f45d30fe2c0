package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestApportionGivesTheExcessOverAPeakToTheOtherSlots(t *testing.T) {
	// Two slots of one second each, whose rates are 3 to 1. All counters count 8.
	rates := slices.Concat(slices.Repeat([]float64{3}, 32), slices.Repeat([]float64{1}, 32))
	slots := []Slot{{0, [4]float64{0.5, 0.5}, 1}, {32, [4]float64{0, 0, 0, 1}, 1}}
	peaks, eights := slices.Repeat([]float64{math.Inf(1), 6, 5, 1}, 2), slices.Repeat([]float64{8}, 8)
	want := slices.Concat([]float64{6, 6, 5, 4, 6, 6, 5, 4}, eights)
	eachVariant(func(name string) {
		shares := make([]float64, 16)
		Apportion(shares, []Cut{{Slots: 2, Length: 2}}, slots, rates, eights, peaks)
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
		var slots []Slot
		cuts, totals, of := make([]Cut, 1+random.IntN(3)), draw(sums, 1), make([]int, sums)
		for at := range cuts {
			c := &cuts[at]
			*c = Cut{Slots: 1 + random.IntN(6), From: at * sums, To: len(slots) * sums}
			for range c.Slots {
				times := draw(4, 10)
				length := times[0] + times[1] + times[2] + times[3]
				slots = append(slots, Slot{4 * width * len(slots), [4]float64(times), length})
				c.Length += length
			}
			for i, count := range draw(sums, 9) {
				totals, of[i] = append(totals, totals[c.From+i]+count), random.IntN(width)
			}
		}
		rates, counts, peaks := draw(4*width*len(slots), 5), draw(width*len(cuts), cuts[0].Length), draw(width, 1.5)
		counts[random.IntN(width)], peaks[random.IntN(width)] = 0, math.Inf(1)
		before, after := totals[:sums], totals[len(totals)-sums:]
		var first []float64
		eachVariant(func(name string) {
			shares, rows := make([]float64, width*len(slots)), make([]float64, sums*len(slots)+1)
			Apportion(shares, cuts, slots, rates, counts, peaks)
			Interpolate(rows[:len(rows)-1], totals, cuts, shares, NewColumns(of, width))
			if got := rows[len(rows)-1-sums:][:sums]; !slices.Equal(got, after) {
				t.Fatalf("%s: the last slot ends at %v, want %v", name, got, after)
			}
			AddSpan(rows[:sums], before, after, after, slices.Repeat([]float64{20}, sums), 0.3, 0.6)
			AddDifference(rows[:sums], before, after)
			AddScaled(rows, before, 0.7)
			narrow := make([]float32, sums)
			for i := range narrow {
				narrow[i] = float32(2 * after[sums-1-i])
			}
			MergeNarrow(rows, narrow, sums/3)
			if all := append(shares, rows...); first == nil {
				first = all
			} else if !slices.Equal(all, first) {
				t.Fatalf("%s gives %v, and the portable code %v", name, all, first)
			}
		})
	}
}

func TestTotalsBecomeRowsOfFloats(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		columns, rows, step := 1+random.IntN(11), 1+random.IntN(11), uint64(1)<<(40+random.IntN(12))
		width, pitch := columns+random.IntN(3), rows+random.IntN(3)
		src, want := make([]uint64, columns*pitch), make([]float64, rows*width)
		for column := range columns {
			for row, total := 0, uint64(0); row < rows; row++ {
				total += random.Uint64N(step)
				src[column*pitch+row], want[row*width+column] = total, float64(total)
			}
		}
		eachVariant(func(name string) {
			got := make([]float64, len(want))
			if Totals(got, width, src, pitch, columns, rows); !slices.Equal(got, want) {
				t.Fatalf("%s: %v, want %v", name, got, want)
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
