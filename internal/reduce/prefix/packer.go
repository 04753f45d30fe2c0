package prefix

import (
	"encoding/binary"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// Packer keeps the sums of a batch in a few bytes each, for samples that must wait for their kernels. They come back
// exactly as Load would have set them. The zero value is ready. It serves one goroutine.
//
// A packed batch is its rows and its beginning, in 64 bits each, and then columns: the rows' lengths, and what they add
// to each sum from metrics.SumCounters on. A column is the position of its sum in 16 bits, the number of its halves,
// and those as simd's frames. The high half is left out if it is all zeros, as it nearly always is.
type Packer struct {
	columns columns
	half    []uint32
	totals  []uint64
}

var le = binary.LittleEndian

// Append adds a batch to dst. piece is as for Load.
func (p *Packer) Append(dst []byte, b *capture.Batch, piece *bins.Piece, layout *metrics.StreamLayout) []byte {
	dst = le.AppendUint64(le.AppendUint64(dst, uint64(b.Rows)), uint64(b.StartNs))
	add := func(at int, column []uint64) { dst = p.appendColumn(dst, at, column) }
	add(metrics.SumNs, p.steps(uint64(b.StartNs), simd.Cast[uint64](b.Time[:b.Rows])))
	if piece == nil || !piece.Unaltered() {
		p.columns.each(b, layout, add)
	} else {
		for at := metrics.SumCounters; at < layout.Width(); at++ {
			add(at, p.steps(0, piece.Totals(at - metrics.SumCounters)[1:]))
		}
	}
	return append(dst, make([]byte, simd.FramePadding)...)
}

// steps returns those of a running total.
func (p *Packer) steps(previous uint64, totals []uint64) []uint64 {
	p.totals = simd.Resize(p.totals, len(totals))
	for i, total := range totals {
		p.totals[i], previous = total-previous, total
	}
	return p.totals
}

func (p *Packer) appendColumn(dst []byte, at int, column []uint64) []byte {
	p.half = simd.Resize(p.half, len(column))
	half, all := p.half[:len(column)], uint64(0)
	for i, v := range column {
		half[i], all = uint32(v), all|v
	}
	if dst = le.AppendUint16(dst, uint16(at)); all>>32 == 0 {
		return simd.AppendFrames(append(dst, 1), half)
	}
	dst = simd.AppendFrames(append(dst, 2), half)
	for i, v := range column {
		half[i] = uint32(v >> 32)
	}
	return simd.AppendFrames(dst, half)
}

// Unpack sets sums of a width from the first batch of what Append has made, and returns the rest.
func (p *Packer) Unpack(s *Sums, packed []byte, width int) (rest []byte) {
	rows, beginNs := int(le.Uint64(packed)), int64(le.Uint64(packed[8:]))
	p.half, p.totals = simd.Resize(p.half, simd.Pitch(rows))[:rows], simd.Resize(p.totals, width*(rows+1))
	packed = packed[16:]
	for range 1 + width - metrics.SumCounters {
		packed = p.readTotals(p.totals[int(le.Uint16(packed))*(rows+1):][:rows+1], packed[2:])
	}
	s.Edges = simd.Resize(s.Edges, rows+1)
	for i, ns := range p.totals[metrics.SumNs*(rows+1):][:rows+1] {
		s.Edges[i] = beginNs + int64(ns)
	}
	s.reset(width)
	counters := p.totals[metrics.SumCounters*(rows+1):]
	simd.Totals(s.Values[metrics.SumCounters:], width, counters, rows+1, width-metrics.SumCounters, rows+1)
	return packed[simd.FramePadding:]
}

// readTotals sets dst to the running total of a column, from before its first row.
func (p *Packer) readTotals(dst []uint64, packed []byte) (rest []byte) {
	rest, _ = simd.ReadFrames(p.half, packed[1:]) // Frames that Append has made cannot be malformed.
	dst[0] = 0
	simd.RunningTotal(dst[1:], p.half)
	if packed[0] == 1 {
		return rest
	}
	rest, _ = simd.ReadFrames(p.half, rest)
	total := uint64(0)
	for i, high := range p.half {
		total += uint64(high) << 32
		dst[1+i] += total
	}
	return rest
}
