//go:build !purego

package simd

// avx2Lanes is how many floats a vector of AVX2 holds.
const avx2Lanes = 4

func apportion(shares []float64, cuts []Cut, slots []Slot, rates, counts, peaks []float64) {
	switch {
	case useAVX512:
		apportionAVX512(shares, cuts, slots, rates, counts, peaks)
	case useAVX2:
		apportionAVX2(shares, cuts, slots, rates, counts, peaks)
	default:
		apportionGo(shares, cuts, slots, rates, counts, peaks)
	}
}

func interpolate(dst, totals []float64, cuts []Cut, shares []float64, of []int32, width int) {
	if useAVX2 && len(of) >= avx2Lanes {
		interpolateAVX2(dst, totals, cuts, shares, of, width)
	} else {
		interpolateGo(dst, totals, cuts, shares, of, width)
	}
}

func totals(dst []float64, width int, src []uint64, pitch, columns, rows int) {
	fits := useAVX2 && columns >= avx2Lanes && rows >= avx2Lanes
	for last := rows - 1; fits && last < len(src); last += pitch {
		fits = src[last] < 1<<52
	}
	if fits {
		totalsAVX2(dst, width, src, pitch, columns, rows)
	} else {
		totalsGo(dst, width, src, pitch, columns, rows)
	}
}

func addScaled(dst, src []float64, factor float64) {
	if useAVX2 {
		addScaledAVX2(dst, src, factor)
	} else {
		addScaledGo(dst, src, factor)
	}
}

func mergeNarrow(dst []float64, src []float32, sums int) {
	if useAVX2 {
		addNarrowAVX2(dst[:sums], src)
		maxNarrowAVX2(dst[sums:], src[sums:])
	} else {
		mergeNarrowGo(dst, src, sums)
	}
}

func sweep(x []Lanes, unknowns []Unknown, active, gain *Lanes) {
	if useAVX2 {
		sweepAVX2(x, unknowns, active, gain)
	} else {
		sweepGo(x, unknowns, active, gain)
	}
}

func addDifference(dst, a, b []float64) {
	if useAVX2 {
		addDifferenceAVX2(dst, a, b)
	} else {
		addDifferenceGo(dst, a, b)
	}
}

func addSpan(dst, a0, a1, b0, b1 []float64, x, y float64) {
	if useAVX2 {
		addSpanAVX2(dst, a0, a1, b0, b1, x, y)
	} else {
		addSpanGo(dst, a0, a1, b0, b1, x, y)
	}
}

func blend(dst []uint16, rows []Weighted, shifts []uint32) {
	if useAVX2 {
		blendAVX2(dst, rows, shifts)
	} else {
		blendGo(dst, rows, shifts)
	}
}

//go:noescape
func blendAVX2(dst []uint16, rows []Weighted, shifts []uint32)

//go:noescape
func apportionAVX2(shares []float64, cuts []Cut, slots []Slot, rates, counts, peaks []float64)

//go:noescape
func apportionAVX512(shares []float64, cuts []Cut, slots []Slot, rates, counts, peaks []float64)

// interpolateAVX2 needs at least a vector of columns.
//
//go:noescape
func interpolateAVX2(dst, totals []float64, cuts []Cut, shares []float64, of []int32, width int)

// totalsAVX2 needs at least a vector of columns and of rows, and integers below 2^52.
//
//go:noescape
func totalsAVX2(dst []float64, width int, src []uint64, pitch, columns, rows int)

//go:noescape
func addScaledAVX2(dst, src []float64, factor float64)

//go:noescape
func addNarrowAVX2(dst []float64, src []float32)

//go:noescape
func maxNarrowAVX2(dst []float64, src []float32)

//go:noescape
func sweepAVX2(x []Lanes, unknowns []Unknown, active, gain *Lanes)

//go:noescape
func addDifferenceAVX2(dst, a, b []float64)

//go:noescape
func addSpanAVX2(dst, a0, a1, b0, b1 []float64, x, y float64)
