package simd

// Weighted is a row of counts, and how much of it goes into a blend.
type Weighted struct {
	Row    []float32
	Weight float32
}

// blendLanes is how many items Blend makes at a time.
const blendLanes = 16

// Blend sets each item of dst to 16 bits of the rounded, weighted sum of the rows: those from the bit that shifts
// names. The sums must be in the range of an int32, and the length of dst a multiple of 16.
func Blend(dst []uint16, rows []Weighted, shifts []uint32) {
	if len(rows) == 0 || len(dst) == 0 || len(dst)%blendLanes != 0 {
		panic("simd: nothing to blend, or a part of a vector")
	}
	for i := range rows {
		_ = rows[i].Row[len(dst)-1]
	}
	blend(dst, rows, shifts[:len(dst)])
}

func blendGo(dst []uint16, rows []Weighted, shifts []uint32) {
	for i := range dst {
		sum := float32(0.5)
		for at := range rows {
			sum += float32(rows[at].Weight * rows[at].Row[i])
		}
		dst[i] = uint16(uint32(sum) >> shifts[i])
	}
}
