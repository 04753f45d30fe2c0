package kernels

import (
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// held is a batch with each counter summed over its instances, packed while it waits for its kernels.
type held struct {
	stream, xcc, count int
	beginNs, endNs     int64
	data               []byte // as frames: the length of each row, and then the sums from sumCounters on
	leaves             bool   // no later epoch has it
}

func (h *held) size() int { return 96 + len(h.data) }

// packer packs and unpacks batches, on one goroutine.
type packer struct {
	column []uint32
	data   []byte
}

// pack takes a batch and its piece.
func (p *packer) pack(b *capture.Batch, piece *bins.Piece, s *streamClass) *held {
	p.column = simd.Resize(p.column, b.Rows)
	p.data = simd.AppendFrames(p.data[:0], steps(p.column, uint64(b.StartNs), simd.Cast[uint64](b.Time)))
	for i := range s.width() - sumCounters {
		totals := piece.Totals(i)
		if totals[b.Rows] == 0 {
			clear(p.column)
		} else {
			steps(p.column, 0, totals[1:])
		}
		p.data = simd.AppendFrames(p.data, p.column)
	}
	p.data = append(p.data, make([]byte, simd.FramePadding)...)
	return &held{
		stream: b.Stream, xcc: b.XCC, count: b.Rows, beginNs: b.StartNs, endNs: b.Time[b.Rows-1],
		data: slices.Clone(p.data),
	}
}

// steps sets dst to the differences of a running total. No sample takes 4 s, and no counter that is sound
// counts 2^32 in one, so what is more becomes the most that fits.
func steps(dst []uint32, previous uint64, totals []uint64) []uint32 {
	for i, total := range totals[:len(dst)] {
		dst[i], previous = uint32(min(total-previous, math.MaxUint32)), total
	}
	return dst
}

// unpack does what totals.load does.
func (p *packer) unpack(t *totals, h *held, s *streamClass, offsetNs int64) bool {
	p.column = simd.Resize(p.column, simd.Pitch(h.count))[:h.count]
	data, _ := simd.ReadFrames(p.column, h.data) // pack has made it
	t.edges = append(t.edges[:0], h.beginNs)
	for row, length := range p.column {
		t.edges = append(t.edges, t.edges[row]+int64(length))
	}
	t.start(s, offsetNs)
	counted := s.clock.Counter < 0
	for at := sumCounters; at < t.width; at++ {
		data, _ = simd.ReadFrames(p.column, data)
		counted = accumulate(t, at, p.column) > 0 || counted
	}
	return counted
}

// history is all that one stream has counted on one XCC before the held samples, in rows that grow
// with their age. A kernel is told of only when it has ended, and may have begun an hour before.
type history struct{ totals }

const (
	finestNs    = int64(time.Millisecond)
	rowsInAge   = 32 // a row is no longer than this part of its age
	mostEdges   = 1536
	rowsInPiece = 8 // the fewest by which a kernel is credited
)

// extend adds the next batch.
func (h *history) extend(t *totals) {
	if h.edges == nil {
		h.width, h.edges, h.sums = t.width, []int64{t.begin()}, make([]float64, t.width, t.width*mostEdges*9/8)
	}
	before := slices.Clone(h.at(len(h.edges) - 1))
	for i, ns := range t.edges {
		if i == 0 && ns > h.end()+2 || i == len(t.edges)-1 || ns >= h.end()+finestNs {
			h.edges = append(h.edges, max(ns, h.end()))
			h.sums = append(h.sums, before...)
			addScaled(h.at(len(h.edges)-1), t.at(i), 1)
		}
	}
	if len(h.edges) > mostEdges {
		h.thin()
	}
}

func (h *history) thin() {
	kept, now, last := 1, h.end(), len(h.edges)-1
	for i := 1; i <= last; i++ {
		if i == last || h.edges[i+1]-h.edges[kept-1] > (now-h.edges[i+1])/rowsInAge {
			h.edges[kept] = h.edges[i]
			copy(h.at(kept), h.at(i))
			kept++
		}
	}
	h.edges, h.sums = h.edges[:kept], h.sums[:kept*h.width]
}

// creditHistory gives their past to the kernels that are long enough for its rows.
func (a *Attributor) creditHistory(s *stream, h *history) {
	if s.gpu.covered == nil {
		return
	}
	a.openLedger(s)
	new(cursor).pass(&s.gpu.pieces, &h.totals, func(p *piece, row int, from, to int64) {
		row = h.seek(row, from)
		if p.end-p.begin >= rowsInPiece*(h.edges[row+1]-h.edges[row]) {
			s.credit(&h.totals, p, row, from, to)
		}
	})
}
