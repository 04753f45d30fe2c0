//go:build !amd64 || purego

package simd

func join(dst []uint32, low, high []uint16)                { joinGo(dst, low, high) }
func widen(dst []uint16, src []uint8)                      { widenGo(dst, src) }
func range16(src []uint16) (least, most uint16)            { return range16Go(src) }
func ranges16(dst []Bounds, src []uint16)                  { rangesGo(dst, src) }
func ranges32(dst []Bounds, src []uint32)                  { rangesGo(dst, src) }
func range32(src []uint32) (least, most uint32)            { return rangeGo(src) }
func range64(src []uint64) (least, most uint64)            { return rangeGo(src) }
func markSaturated(flags []uint8, src []uint16, bit uint8) { markSaturatedGo(flags, src, bit) }
func lower16(values []uint16, from, gap uint16)            { lowerGo(values, from, gap) }
func lower32(values []uint32, from, gap uint32)            { lowerGo(values, from, gap) }
func add16(dst []uint32, src []uint16)                     { addGo(dst, src) }
func add32(dst []uint64, src []uint32)                     { addGo(dst, src) }
func sum16(src []uint16) uint64                            { return sumGo(src) }
func sum32(src []uint32) uint64                            { return sumGo(src) }

type vectorPlan struct{}

func (t *Transposer) transpose(dst []uint16, pitch int, src []byte, rows int) {
	t.transposeGo(dst, pitch, src, rows)
}

func deltaBlocks16(dst []byte, src []uint16) (size, done int) { return deltaBlocks16Go(dst, src) }

func deltas32(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint32) (least, most uint32) {
	return deltas32Go(dst, src)
}

func deltas64(dst *[deltaBlock]uint32, src *[deltaBlock + 1]uint64) bool { return deltas64Go(dst, src) }

func packFrames16(dst []byte, src []uint16, base *uint16) int { return packFrames16Go(dst, src, base) }
func unpackFrames16(dst []uint16, src []byte, base *uint16) int {
	return unpackFrames16Go(dst, src, base)
}

func pack16(dst []byte, src []uint16, base uint16, width int)   { pack16Go(dst, src, base, width) }
func pack32(dst []byte, src []uint32, base uint32, width int)   { pack32Go(dst, src, base, width) }
func unpack16(dst []uint16, src []byte, base uint16, width int) { unpack16Go(dst, src, base, width) }
func unpack32(dst []uint32, src []byte, base uint32, width int) { unpack32Go(dst, src, base, width) }

func packColumn16(dst []byte, src []uint16) int   { return packColumn16Go(dst, src) }
func unpackColumn16(dst []uint16, src []byte) int { return unpackColumn16Go(dst, src) }
func packColumn32(dst []byte, src []uint32) int   { return packColumn32Go(dst, src) }
func unpackColumn32(dst []uint32, src []byte) int { return unpackColumn32Go(dst, src) }

func checksumPrefix(sum uint32, _ []byte) (newSum uint32, done int) { return sum, 0 }

// Prefetch asks for the first n bytes of b's spare capacity to be brought into the cache.
func Prefetch(b []byte, n int) {}

func apportion(shares []float64, cuts []Cut, slots []Slot, rates, counts, peaks []float64) {
	apportionGo(shares, cuts, slots, rates, counts, peaks)
}

func interpolate(dst, totals []float64, cuts []Cut, shares []float64, of []int32, width int) {
	interpolateGo(dst, totals, cuts, shares, of, width)
}

func totals(dst []float64, width int, src []uint64, pitch, columns, rows int) {
	totalsGo(dst, width, src, pitch, columns, rows)
}

func addScaled(dst, src []float64, factor float64) { addScaledGo(dst, src, factor) }

func mergeNarrow(dst []float64, src []float32, sums int) { mergeNarrowGo(dst, src, sums) }

func sweep(x []Lanes, unknowns []Unknown, active, gain *Lanes) { sweepGo(x, unknowns, active, gain) }

func addDifference(dst, a, b []float64) { addDifferenceGo(dst, a, b) }

func addSpan(dst, a0, a1, b0, b1 []float64, x, y float64) { addSpanGo(dst, a0, a1, b0, b1, x, y) }

func blend(dst []uint16, rows []Weighted, shifts []uint32) { blendGo(dst, rows, shifts) }
