package kernels

import (
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
)

// held is some rows, packed while they wait for their kernels.
type held struct {
	stream, xcc, count int
	beginNs, endNs     int64
	data               []byte // the length of each row, and then the columns
	leaves             bool   // no later epoch has them
}

func (h *held) size() int { return 96 + len(h.data) }

// packer packs and unpacks rows, on one goroutine.
type packer struct {
	rows
	wide    capture.Wide
	lengths []uint64
	data    []byte
}

func (p *packer) pack(b *capture.Batch, s *streamClass) *held {
	p.set(b, s)
	p.lengths = simd.Resize(p.lengths, b.Rows)
	for row := range p.lengths {
		p.lengths[row] = uint64(p.edges[row+1] - p.edges[row])
	}
	p.data = p.wide.Append(p.data[:0], p.lengths)
	for _, column := range p.columns {
		p.data = p.wide.Append(p.data, column)
	}
	p.data = append(p.data, make([]byte, simd.FramePadding)...)
	return &held{
		stream: b.Stream, xcc: b.XCC, count: b.Rows, beginNs: b.StartNs, endNs: p.edges[b.Rows],
		data: slices.Clone(p.data),
	}
}

// unpack returns rows that last until the next call.
func (p *packer) unpack(h *held, s *streamClass) *rows {
	p.stream, p.xcc = h.stream, h.xcc
	p.lengths = simd.Resize(p.lengths, h.count)
	data, _ := p.wide.Read(p.lengths, h.data) // pack has made it
	p.edges = append(p.edges[:0], h.beginNs)
	for row, length := range p.lengths {
		p.edges = append(p.edges, p.edges[row]+int64(length))
	}
	p.columns = simd.Resize(p.columns, s.width()-sumCounters)
	for i := range p.columns {
		p.columns[i] = simd.Resize(p.columns[i], h.count)
		data, _ = p.wide.Read(p.columns[i], data)
	}
	return &p.rows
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
