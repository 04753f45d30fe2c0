//go:build !purego

package simd

func apportion(shares []float64, slots []Slot, length float64, rates, counts, peaks []float64) {
	if useAVX2 {
		apportionAVX2(shares, slots, length, rates, counts, peaks)
	} else {
		apportionGo(shares, slots, length, rates, counts, peaks)
	}
}

func interpolate(dst, before, after, shares []float64, of []int32, width, rows int) {
	if useAVX2 {
		interpolateAVX2(dst, before, after, shares, of, width, rows)
	} else {
		interpolateGo(dst, before, after, shares, of, width, rows)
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
func apportionAVX2(shares []float64, slots []Slot, length float64, rates, counts, peaks []float64)

// interpolateAVX2 needs at least a vector of columns, and at least one row.
//
//go:noescape
func interpolateAVX2(dst, before, after, shares []float64, of []int32, width, rows int)

//go:noescape
func addSpanAVX2(dst, a0, a1, b0, b1 []float64, x, y float64)
