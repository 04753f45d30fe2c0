package kernels

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
)

// meterBytes is the memory in which the meters of all GPUs wait for the XCCs that are behind.
const meterBytes = 48 << 20

// meter measures each of a list of stretches of one GPU's time on its own, over all XCCs.
type meter struct {
	pieces  spill.List[piece] // label counts them, and may wrap; also is the owner's
	count   int32
	cursors []cursor

	offsets []int // where each stream's sums begin among a piece's, and last their number
	// ring has the sums of the pieces from the one that oldest is at. An XCC that comes later
	// than it reaches adds nothing, which shows in the time that was sampled.
	ring   []float64
	slots  int
	oldest *spill.Reader[piece]
	done   int // the pieces before that one

	emit  func(p *piece, sums []float64) // is lent every piece in turn
	flush func()                         // follows the last
}

func (a *Attributor) newMeter(g *gpu) *meter {
	m := &meter{cursors: make([]cursor, g.XCCs), offsets: []int{0}}
	for _, s := range g.streams {
		m.offsets = append(m.offsets, m.width()+s.layout().width())
	}
	m.slots = max(1024, meterBytes/8/len(a.gpus)/max(m.width(), 1))
	return m
}

func (m *meter) width() int { return m.offsets[len(m.offsets)-1] }

// of returns one stream's part of a piece's sums.
func (m *meter) of(sums []float64, slot int) []float64 {
	return sums[m.offsets[slot]:m.offsets[slot+1]]
}

// list adds a stretch. They must come in order of due, and before any batch.
func (m *meter) list(due, begin, end int64, owner int32) {
	m.pieces.Append(piece{due, begin, end, m.count, owner})
	m.count++
}

func (m *meter) add(t *totals, slot, xcc int) {
	m.cursors[xcc].pass(&m.pieces, t, func(p *piece, row int, from, to int64) {
		ahead := int(p.label - int32(m.done))
		for ; ahead >= m.slots; ahead-- {
			m.release()
		}
		if ahead >= 0 {
			t.add(m.of(m.sums(m.done+ahead), slot), row, from, to)
		}
	})
}

func (m *meter) sums(piece int) []float64 {
	end := (piece%m.slots + 1) * m.width()
	if end > len(m.ring) {
		m.ring = slices.Grow(m.ring, min(2*end, m.slots*m.width())-len(m.ring))
		m.ring = m.ring[:cap(m.ring)]
	}
	return m.ring[end-m.width() : end]
}

// release emits the oldest piece, and reports whether there was one.
func (m *meter) release() bool {
	if m.oldest == nil {
		m.oldest = m.pieces.Read()
	}
	p := m.oldest.Peek()
	if p == nil {
		return false
	}
	sums := m.sums(m.done)
	m.emit(p, sums)
	clear(sums)
	m.oldest.Skip()
	m.done++
	return true
}

func (m *meter) finish() {
	for more := true; more; {
		more = m.release()
	}
	m.ring = nil
	if m.flush != nil {
		m.flush()
	}
}
