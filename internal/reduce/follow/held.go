package follow

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// heldBatch is a batch with each counter summed over its instances, packed while it waits for its kernels.
type heldBatch struct {
	stream, xcc, rows int
	beginNs, endNs    int64
	// data has columns as simd frames: the length of each row, and then each sum from metrics.SumCounters on.
	data []byte
	// expires says that no later epoch holds the batch.
	expires bool
}

// size returns about the bytes of memory that the batch takes.
func (h *heldBatch) size() int { return 96 + len(h.data) }

// packer packs and unpacks batches, on one goroutine.
type packer struct {
	column []uint32
	data   []byte
}

// pack takes a batch, its piece, and the number of its stream's sums.
func (p *packer) pack(b *capture.Batch, piece *bins.Piece, width int) *heldBatch {
	p.column = simd.Resize(p.column, b.Rows)
	p.data = simd.AppendFrames(p.data[:0], differences(p.column, uint64(b.StartNs), simd.Cast[uint64](b.Time)))
	for i := range width - metrics.SumCounters {
		totals := piece.Totals(i)
		if totals[b.Rows] == 0 {
			clear(p.column)
		} else {
			differences(p.column, 0, totals[1:])
		}
		p.data = simd.AppendFrames(p.data, p.column)
	}
	p.data = append(p.data, make([]byte, simd.FramePadding)...)
	return &heldBatch{
		stream: b.Stream, xcc: b.XCC, rows: b.Rows, beginNs: b.StartNs, endNs: b.Time[b.Rows-1],
		data: slices.Clone(p.data),
	}
}

// differences sets dst to the steps of a running total. No sample takes 4 s, and no sound counter counts
// 2^32 in one, so a larger step becomes the largest that fits.
func differences(dst []uint32, previous uint64, totals []uint64) []uint32 {
	for i, total := range totals[:len(dst)] {
		dst[i], previous = uint32(min(total-previous, math.MaxUint32)), total
	}
	return dst
}

// unpack sets sums from a batch, and reports whether its counters were running.
func (p *packer) unpack(sums *prefix.Sums, h *heldBatch, layout *metrics.StreamLayout) bool {
	p.column = simd.Resize(p.column, simd.Pitch(h.rows))[:h.rows]
	data, _ := simd.ReadFrames(p.column, h.data) // Frames that pack has made cannot be malformed.
	sums.Edges = append(sums.Edges[:0], h.beginNs)
	for row, length := range p.column {
		sums.Edges = append(sums.Edges, sums.Edges[row]+int64(length))
	}
	sums.Reset(layout.Width())
	for at := metrics.SumCounters; at < sums.Width; at++ {
		data, _ = simd.ReadFrames(p.column, data)
		prefix.Accumulate(sums, at, p.column)
	}
	return sums.Counting(layout)
}
