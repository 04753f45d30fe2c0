package simd

// RunningTotal sets each item of dst to the sum of the values up to and including its own. dst may be values.
func RunningTotal[T uint32 | uint64](dst []uint64, values []T) {
	total := uint64(0)
	for ; len(values) >= 4 && len(dst) >= 4; dst, values = dst[4:], values[4:] {
		a := total + uint64(values[0])
		b := a + uint64(values[1])
		c := b + uint64(values[2])
		total = c + uint64(values[3])
		dst[0] = a
		dst[1] = b
		dst[2] = c
		dst[3] = total
	}
	for i, v := range values {
		total += uint64(v)
		dst[i] = total
	}
}
