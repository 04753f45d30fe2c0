package sim

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// part is a prepared sample, and how many windows of it a new sample holds.
type part struct {
	row   []byte
	share float64
}

// store writes a count as the hardware would: clamped, and split into halves.
func (l *lane) store(segment []byte, count float64, corrupt bool) {
	limit := int64(math.MaxUint16)
	if l.wide {
		limit = math.MaxUint32
	}
	value := uint32(min(int64(count+0.5), limit))
	binary.LittleEndian.PutUint16(segment[l.low:], uint16(value))
	if l.high != 0 {
		if corrupt {
			value |= 0x4000_0000
		}
		binary.LittleEndian.PutUint16(segment[l.high:], uint16(value>>16))
	}
}

// mix returns the lane's count in a sample of some parts.
func (l *lane) mix(parts []part) (count float64) {
	for _, p := range parts {
		value := int64(binary.LittleEndian.Uint16(p.row[l.low:]))
		if l.high != 0 {
			value |= int64(binary.LittleEndian.Uint16(p.row[l.high:])) << 16
		}
		count += p.share * float64(value)
	}
	return count
}

// These constants give the fixed-point format, and the masks and rounding for two values in one word.
const (
	one  = 1 << 16
	even = 0x0000_FFFF_0000_FFFF
	half = 0x0000_8000_0000_8000
)

// average is mix and store for every lane at once, when the shares come to one window. Among short
// kernels every sample is a mixture, so it multiplies two values in each word, in fixed point.
func (s *sampler) average(segment []byte, corrupt bool) {
	out := simd.Cast[uint64](segment)
	s.sums = append(s.sums[:0], make([][2]uint64, len(out))...)
	shares, given := 0.0, uint64(0)
	for pair := range slices.Chunk(s.parts, 2) {
		var weights [2]uint64
		for i, p := range pair {
			shares += p.share
			weights[i] = uint64(shares*one+0.5) - given
			given += weights[i]
		}
		first, last := simd.Cast[uint64](pair[0].row), simd.Cast[uint64](pair[len(pair)-1].row)
		addWeighted(s.sums, first, last, weights[0], weights[1])
	}
	for i, sum := range s.sums[:len(out)] {
		out[i] = (sum[0]+half)>>16&even | (sum[1]+half)&^even
	}
	sumAt := func(offset int) int64 { return int64(uint32(s.sums[offset>>3][offset>>1&1] >> (offset & 4 * 8))) }
	for i := range s.split {
		l := &s.split[i]
		l.store(segment, float64(sumAt(l.low))/one+float64(sumAt(l.high)), corrupt)
	}
}

// addWeighted adds two rows at once, which halves the passes over the sums.
func addWeighted(sums [][2]uint64, a, b []uint64, weightA, weightB uint64) {
	sums, b = sums[:len(a)], b[:len(a)]
	for i, x := range a {
		if y := b[i]; x|y != 0 {
			sums[i][0] += x&even*weightA + y&even*weightB
			sums[i][1] += x>>16&even*weightA + y>>16&even*weightB
		}
	}
}
