package simd

// tile is how many rows are transposed at a time: they fill one cache line of each column.
const tile = 32

// Transposer turns rows of 16-bit lanes into columns. It is not safe for concurrent use.
type Transposer struct {
	stride  int
	offsets []int
	vectorPlan
}

// NewTransposer prepares for rows of stride bytes, a multiple of 16. Column i is the lane at the
// even byte offset offsets[i].
func NewTransposer(stride int, offsets []int) *Transposer {
	t := &Transposer{stride: stride, offsets: offsets}
	for _, offset := range offsets {
		if stride%16 != 0 || offset < 0 || offset%2 != 0 || offset >= stride {
			panic("simd: lane outside its row")
		}
	}
	return t
}

// Pitch returns a distance between columns that holds rows values. It is an odd number of cache
// lines, so that the columns do not compete for the same sets of the cache.
func Pitch(rows int) int { return ((rows+tile-1)/tile | 1) * tile }

// Transpose writes column i of the rows in src to dst[i*pitch:]. dst needs room for one more column, to which
// the vector code writes the lanes that were not asked for.
func (t *Transposer) Transpose(dst []uint16, pitch int, src []byte) {
	rows := len(src) / t.stride
	if size := len(t.offsets)*pitch + rows; rows > pitch || len(dst) < size || size >= 1<<31 {
		panic("simd: no room for the columns")
	}
	t.transpose(dst, pitch, src, rows)
}

func (t *Transposer) transposeGo(dst []uint16, pitch int, src []byte, rows int) {
	for row := 0; row < rows; row += tile {
		n := min(tile, rows-row)
		for i, offset := range t.offsets {
			gatherGo(dst[i*pitch+row:][:n], src[row*t.stride+offset:], t.stride)
		}
	}
}
