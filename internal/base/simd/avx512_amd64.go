//go:build !purego

package simd

// The AVX-512 kernels pack and unpack with VBMI's permutations of bytes, by a table for each width.
// The tables are on the heap, which aligns them to cache lines.
//
//nolint:unused // by the assembly
var (
	squeezes  = newSqueezes()
	spreads16 = newSpreads(16)
	spreads32 = newSpreads(32)
)

// squeeze holds the operands for packing 32 values of one width. Neighbouring values are first joined until
// each 64-bit lane holds four. A packed byte then comes from one lane, or from two where an odd width ends in
// the middle of it.
//
//nolint:unused // by the assembly
type squeeze struct {
	// first and second give the source bytes of each packed byte. hasSecond has a bit for each that needs both.
	first, second [64]byte
	hasSecond     uint64
	raise, pair   uint32
	quad          uint64
	rotate        [2]uint64
	_             [24]byte
}

//nolint:unused // by the assembly
func newSqueezes() []squeeze {
	table := make([]squeeze, 17)
	for w := range table {
		s, bits := &table[w], 4*w // in a lane
		s.raise, s.pair, s.quad = 1<<(16-w)&0xFFFF|1<<16, uint32(16-w), uint64(32-2*w)
		s.rotate = [2]uint64{s.quad, s.quad - uint64(bits%8)}
		for at := range bits {
			first, second := 8*at/bits, (8*at+7)/bits
			s.first[at], s.second[at] = byte(8*first+at-first*bits/8), byte(8*second)
			s.hasSecond |= uint64(second-first) << at
		}
	}
	return table
}

// spread holds the operands for unpacking a vector of values of one width. bytes gathers into each 64-bit lane
// the packed bytes of its values, bits gives the bit offset of each output byte within them, and mask clears
// the rest.
//
//nolint:unused // by the assembly
type spread struct{ bytes, bits, mask [64]byte }

// newSpreads returns a spread for each width up to size, which is the number of bits in an unpacked value.
//
//nolint:unused // by the assembly
func newSpreads(size int) []spread {
	table := make([]spread, size+1)
	for w := range table {
		for at := range 64 {
			start, value, part := at/8*(64/size)*w, at%8*8/size, at*8%size
			table[w].bytes[at] = byte(start/8 + at%8)
			table[w].bits[at] = byte(start%8 + value*w + part)
			table[w].mask[at] = byte((uint64(1)<<w - 1) >> part)
		}
	}
	return table
}

//go:noescape
func ranges16AVX512(dst []Bounds, src []uint16)

//go:noescape
func ranges32AVX512(dst []Bounds, src []uint32)

//go:noescape
func pack16AVX512(dst []byte, src []uint16, base uint16, width int)

//go:noescape
func pack32AVX512(dst []byte, src []uint32, base uint32, width int)

//go:noescape
func unpack16AVX512(dst []uint16, src []byte, base uint16, width int)

//go:noescape
func unpack32AVX512(dst []uint32, src []byte, base uint32, width int)

//go:noescape
func packColumn16AVX512(dst []byte, src []uint16) int

//go:noescape
func packColumn32AVX512(dst []byte, src []uint32) int

//go:noescape
func unpackColumn16AVX512(dst []uint16, src []byte) int

//go:noescape
func unpackColumn32AVX512(dst []uint32, src []byte) int
