package credit

import (
	"cmp"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// gpu is the measurement of one GPU.
type gpu struct {
	*ledger.GPU
	intervalNs float64
	// offsetNs is how far the kernels' clock is ahead of the samples'.
	offsetNs int64

	// The plan sets these. ran says that some dispatch took any time.
	ran      bool
	pieces   spill.List[piece]
	segments spill.List[fit.Segment]

	kernels []fit.Kernel
	model   *fit.Model
	// labels is how many there are.
	labels int
	// streams is indexed by slot.
	streams []*streamSums
	// These are indexed by XCC. The streams share them, because they take turns.
	cursors    []cursor
	fitCursors []*fit.Cursor
	meters     []*meter
}

// streamSums is what one stream's samples have been divided into.
type streamSums struct {
	layout *metrics.StreamLayout
	// byLabel is nil until the first sample. A label that has had none has nil in it.
	byLabel [][]float64
	// sampled has the times in which the first XCC sampled.
	sampled   spill.List[interval]
	equations *fit.Equations
}

type interval struct{ beginNs, endNs int64 }

// start prepares for samples, once the plan has been made.
func (g *gpu) start(kernels []fit.Kernel, labels int) {
	g.kernels, g.model, g.labels = kernels, fit.NewModel(kernels, fit.MaxColumns), labels
	for slot := range g.Streams {
		g.streams = append(g.streams, &streamSums{layout: &g.Streams[slot]})
	}
	g.cursors = make([]cursor, g.Device.XCCs)
	for range g.Device.XCCs {
		g.fitCursors = append(g.fitCursors, fit.NewCursor(&g.segments))
	}
}

// stream returns the sums of a slot, ready to be added to.
func (g *gpu) stream(slot int) *streamSums {
	s := g.streams[slot]
	if s.byLabel == nil {
		s.byLabel = make([][]float64, g.labels)
	}
	return s
}

// add takes the next samples of an XCC, on their own clock.
func (g *gpu) add(slot, xcc int, samples *prefix.Sums) {
	samples.Shift(g.offsetNs)
	defer samples.Shift(-g.offsetNs)
	s := g.stream(slot)
	g.cursors[xcc].pass(&g.pieces, samples, func(p *piece, row int, from, to int64) {
		s.credit(p, samples, row, from, to)
	})
	if s.equations == nil {
		s.equations = fit.NewEquations(g.model, s.layout)
	}
	s.equations.Add(samples, g.fitCursors[xcc])
	if xcc == 0 {
		s.sampled.Append(interval{samples.BeginNs(), samples.EndNs()})
	}
	for _, m := range g.meters {
		m.add(samples, slot, xcc)
	}
}

// addHistory credits coarse samples to the pieces that last at least leastRows of them.
func (g *gpu) addHistory(slot int, samples *prefix.Sums) {
	const leastRows = 8
	samples.Shift(g.offsetNs)
	defer samples.Shift(-g.offsetNs)
	s := g.stream(slot)
	new(cursor).pass(&g.pieces, samples, func(p *piece, row int, from, to int64) {
		row = samples.Seek(row, from)
		if p.endNs-p.beginNs >= leastRows*(samples.Edges[row+1]-samples.Edges[row]) {
			s.credit(p, samples, row, from, to)
		}
	})
}

func (g *gpu) err() error {
	err := cmp.Or(g.pieces.Err(), g.segments.Err())
	for _, s := range g.streams {
		err = cmp.Or(err, s.sampled.Err())
	}
	for _, m := range g.meters {
		err = cmp.Or(err, m.pieces.Err())
	}
	return err
}

func (g *gpu) close() {
	g.pieces.Close()
	g.segments.Close()
	for _, s := range g.streams {
		s.sampled.Close()
	}
	for _, m := range g.meters {
		m.pieces.Close()
	}
}

// of returns the sums of a label, to be added to.
func (s *streamSums) of(l label) []float64 {
	if s.byLabel[l] == nil {
		s.byLabel[l] = make([]float64, s.layout.Width())
	}
	return s.byLabel[l]
}

func (s *streamSums) credit(p *piece, samples *prefix.Sums, row int, from, to int64) {
	samples.AddTo(s.of(p.label), row, from, to)
	if p.also != noLabel {
		samples.AddTo(s.of(p.also), row, from, to)
	}
}

// cursor is how far the samples of one XCC have come through a list of pieces.
type cursor struct {
	reader *spill.Reader[piece]
	// open has the pieces that reach past the last batch.
	open []piece
}

// pass calls visit with the part of each piece that lies in a batch, and with a row that is not after that part.
func (c *cursor) pass(pieces *spill.List[piece], samples *prefix.Sums, visit func(p *piece, row int, from, to int64)) {
	if c.reader == nil {
		c.reader = pieces.Read()
	}
	row, open, begin, end := 0, c.open, samples.BeginNs(), samples.EndNs()
	c.open = c.open[:0]
	take := func(p *piece) {
		from, to := max(p.beginNs, begin), min(p.endNs, end)
		if from < to {
			visit(p, row, from, to)
		}
		if to < p.endNs {
			c.open = append(c.open, *p)
		}
	}
	for i := range open {
		take(&open[i])
	}
	for p := c.reader.Peek(); p != nil && p.dueNs < end; p = c.reader.Peek() {
		row = samples.Seek(row, p.dueNs)
		take(p)
		c.reader.Skip()
	}
}
