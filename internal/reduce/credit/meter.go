package credit

import (
	"math"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// meterBytes is the memory in which the meters of one purpose, on all GPUs, wait for the XCCs that are behind.
const meterBytes = 48 << 20

// meter measures each of a list of stretches of one GPU's time on its own, over all XCCs, and hands the
// rows to a callback. It gets the samples as they were handed out.
type meter struct {
	layout *metrics.Layout
	// In pieces, label counts the stretches and may wrap around, and also is the caller's tag.
	pieces pieceList
	count  int32

	// rows has, from head on, those of up to slots stretches, from the one that oldest is at. An XCC that is further
	// behind than that adds nothing, which shows in the time that was sampled.
	rows        []float64
	head, slots int
	oldest      *spill.Reader[piece]
	// emitted counts the stretches before the oldest.
	emitted int

	// emit gets the tag and the row of every stretch in turn, and must not keep the row.
	emit func(tag int32, row []float64)
	// flush, unless it is nil, is called after the last.
	flush func()
}

// addMeter gives the GPU a new meter. gpus is how many share the memory.
func (g *gpu) addMeter(gpus int, emit func(tag int32, row []float64)) *meter {
	m := &meter{
		layout: g.Layout, emit: emit,
		slots: max(1024, meterBytes/8/gpus/max(g.Width, 1)),
	}
	g.meters = append(g.meters, m)
	return m
}

// list adds a stretch. They must come in order of dueNs, which is not after beginNs, and before any sample.
func (m *meter) list(dueNs, beginNs, endNs int64, tag int32) {
	m.pieces.add(piece{dueNs, beginNs, endNs, m.count, tag, 0})
	m.count++
}

// measure sets what some samples add to the stretches. It changes nothing in the meter.
func (m *meter) measure(to *additions, samples *prefix.Sums) {
	to.reset(samples.Width)
	m.pieces.visit(samples, func(p *piece, part *prefix.Span) { part.AddTo(to.row(to.push(p.label))) })
}

// add takes what measure has found in the samples of the stream in a slot.
func (m *meter) add(more *additions, slot int) {
	stream := &m.layout.Streams[slot]
	for at, stretch := range more.labels {
		ahead := int(stretch - int32(m.emitted))
		for ; ahead >= m.slots; ahead-- {
			m.emitOldest()
		}
		if ahead >= 0 {
			simd.AddScaled(stream.Of(m.row(ahead)), more.row(at), 1)
		}
	}
}

// row returns the row of a stretch, which is so many after the oldest. When that lies beyond the memory, the rows in
// use move to its front. The memory grows to a quarter more than slots rows, so that they never move for each row.
func (m *meter) row(ahead int) []float64 {
	width := m.layout.Width
	if size := (ahead + 1) * width; m.head+size > len(m.rows) {
		old := m.rows[m.head:]
		if 2*size > len(m.rows) && len(m.rows) < m.slots*width*5/4 {
			m.rows = make([]float64, min(4*size, m.slots*width*5/4))
		}
		clear(m.rows[copy(m.rows, old):])
		m.head = 0
	}
	return m.rows[m.head+ahead*width:][:width]
}

// peekOldest returns the first stretch that has not been emitted, or nil.
func (m *meter) peekOldest() *piece {
	if m.oldest == nil {
		m.oldest = m.pieces.stored.Read()
	}
	p := m.oldest.Peek()
	for ; p != nil && p.label != int32(m.emitted); p = m.oldest.Peek() {
		m.oldest.Skip() // It has been emitted, but reaches into another chunk.
	}
	return p
}

func (m *meter) emitOldest() {
	if p := m.peekOldest(); p != nil {
		m.emit(p.also, m.row(0))
		m.head += m.layout.Width
		m.emitted++
	}
}

// emitUntil emits the stretches before the first that ends after a time.
func (m *meter) emitUntil(ns int64) {
	for p := m.peekOldest(); p != nil && p.endNs <= ns; p = m.peekOldest() {
		m.emitOldest()
	}
}

func (m *meter) finish() {
	m.emitUntil(math.MaxInt64)
	m.rows, m.head = nil, 0
	if m.flush != nil {
		m.flush()
	}
}

// rowBatch evaluates the metrics of a meter's rows, many at a time.
type rowBatch struct {
	layout *metrics.Layout
	sheet  *metrics.Sheet
	pool   *metrics.Pool[float64]
	// sampledNs has an item for each row so far: its sampled time, as a mean over the XCCs.
	sampledNs []float64
}

// batchRows is not a power of two, which would put all the cells of a row in one set of the processor's cache.
const batchRows = 250

func newRowBatch(g *ledger.GPU) *rowBatch {
	return &rowBatch{
		layout: g.Layout, sheet: metrics.NewSheet(batchRows, g.Layout), pool: metrics.NewPool[float64](g.Metrics),
	}
}

func (b *rowBatch) add(row []float64) {
	b.sheet.Add(len(b.sampledNs), row)
	ns := 0.0
	for i := range b.layout.Streams {
		s := &b.layout.Streams[i]
		ns += s.Of(row)[metrics.SumNs] / float64(s.XCCs)
	}
	b.sampledNs = append(b.sampledNs, ns)
}

func (b *rowBatch) full() bool { return len(b.sampledNs) == batchRows }

// eval leaves the metrics of the rows in pool.
func (b *rowBatch) eval() { b.sheet.Eval(b.pool) }

func (b *rowBatch) reset() {
	b.sheet.Reset(batchRows)
	b.sampledNs = b.sampledNs[:0]
}
