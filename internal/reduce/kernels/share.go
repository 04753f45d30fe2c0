package kernels

import (
	"context"
	"errors"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// stream is where one stream's batches go.
type stream struct {
	*class
	slot int // in the class's streams
	gpu  *gpu

	ledger      [][]float64 // the sums of each label; nil where there are none
	sampled     spill.List[interval]
	fit         *fit
	corrections map[int32]*correction // by label, once the fit has been solved
}

// interval is a time in which a stream's first XCC sampled.
type interval struct{ begin, end int64 }

func (s *stream) layout() *streamClass { return &s.streams[s.slot] }

// sums returns those of a label, to be added to.
func (s *stream) sums(label int32) []float64 {
	if s.ledger[label] == nil {
		s.ledger[label] = make([]float64, s.layout().width())
	}
	return s.ledger[label]
}

func (a *Attributor) prepareSharing() error {
	a.streams = make([]stream, len(a.header.Streams))
	for at := range a.gpus {
		g := &a.gpus[at]
		c, err := newClass(a.header, *g.Device)
		if err != nil {
			return err
		}
		for i := range a.header.Streams {
			if a.header.Streams[i].GPU == g.Index {
				a.streams[i] = stream{class: c, slot: len(g.streams), gpu: g}
				g.streams = append(g.streams, &a.streams[i])
			}
		}
		g.columns = a.chooseColumns(int32(at), maxColumns)
		g.cursors = make([]cursor, g.XCCs)
		for range g.XCCs {
			g.places = append(g.places, place{reader: g.segments.Read()})
		}
	}
	return nil
}

// Add credits the samples of a batch. The batches of an XCC must come in time order, and calls must
// not overlap.
func (a *Attributor) Add(b *capture.Batch) error {
	s := &a.streams[b.Stream]
	if b.Rows == 0 || smoothed(b) || s.gpu.covered == nil {
		return nil
	}
	if a.totals.load(b, s.layout(), s.gpu.offsetNs) {
		a.share(s, b.XCC)
	}
	return s.gpu.pieces.Err()
}

// share credits the totals in hand.
func (a *Attributor) share(s *stream, xcc int) {
	g, t := s.gpu, &a.totals
	a.openLedger(s)
	if s.fit == nil {
		s.fit = newFit(&g.columns, t.width)
	}
	g.cursors[xcc].pass(&g.pieces, t, func(p *piece, row int, from, to int64) { s.credit(t, p, row, from, to) })
	s.fit.add(t, &g.places[xcc])
	if xcc == 0 {
		s.sampled.Append(interval{t.begin(), t.end()})
	}
	if g.meter != nil {
		g.meter.add(t, s.slot, xcc)
	}
}

func (a *Attributor) openLedger(s *stream) {
	if s.ledger == nil {
		s.ledger, s.corrections = make([][]float64, a.setLabel(len(a.labels.sets))), map[int32]*correction{}
	}
}

func (s *stream) credit(t *totals, p *piece, row int, from, to int64) {
	t.add(s.sums(p.label), row, from, to)
	if p.also != noLabel {
		t.add(s.sums(p.also), row, from, to)
	}
}

// smoothed reports whether a batch was spread from a sum, and so cannot tell one kernel from another.
func smoothed(b *capture.Batch) bool { return len(b.Flags) > 0 && b.Flags[0]&capture.FlagSummed != 0 }

// cursor is how far one XCC has come through a list of pieces.
type cursor struct {
	reader *spill.Reader[piece]
	open   []piece // that reach past the last batch
}

// pass gives credit the part of each piece that lies in a batch, and a row that is not after its first.
func (c *cursor) pass(pieces *spill.List[piece], t *totals, credit func(p *piece, row int, from, to int64)) {
	if c.reader == nil {
		c.reader = pieces.Read()
	}
	row, open := 0, c.open
	c.open = c.open[:0]
	visit := func(p *piece) {
		from, to := max(p.begin, t.begin()), min(p.end, t.end())
		if from < to {
			credit(p, row, from, to)
		}
		if to < p.end {
			c.open = append(c.open, *p)
		}
	}
	for i := range open {
		visit(&open[i])
	}
	for p := c.reader.Peek(); p != nil && p.due < t.end(); p = c.reader.Peek() {
		row = t.seek(row, p.due)
		visit(p)
		c.reader.Skip()
	}
}

// errEnough ends readSamples early.
var errEnough = errors.New("enough samples")

// readSamples passes over the recording once more, and yields what lies in the window of the records that
// are wanted. It stops at damage, and leaves that to the main pass to report.
func (a *Attributor) readSamples(
	ctx context.Context, wanted func(*capture.Samples) bool, yield func(*capture.Batch) error,
) error {
	src, err := a.options.Reopen()
	if err != nil {
		return err
	}
	defer src.Close()
	window := a.options.Window.Bounds(a.header)
	var inside capture.Batch
	decode := capture.Batches(a.header, func(b *capture.Batch) error {
		from, to := window.Rows(b)
		if from == to {
			return nil
		}
		return yield(b.Slice(&inside, from, to))
	})
	_, err = capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		if s, ok := record.(*capture.Samples); ok && window.Touches(a.timesOf(s)) && wanted(s) {
			return decode(s)
		}
		return nil
	}), src, nil)
	if errors.Is(err, errEnough) || errors.Is(err, capture.ErrDamaged) {
		return nil
	}
	return err
}

func (a *Attributor) timesOf(s *capture.Samples) (begin, end int64) {
	line := a.header.Timeline(s)
	return line.Ns(s.StartTicks), line.Ns(s.LastTicks())
}
