package credit

import (
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// cursor is how far the samples of one XCC have come through a list of pieces.
type cursor struct {
	reader *spill.Reader[piece]
	// open has the pieces that reach past the last batch.
	open []piece
	// taken counts the pieces that have been read, and may wrap around.
	taken int32
	part  prefix.Span
}

// pass calls visit with the part of each piece that lies in a batch.
func (c *cursor) pass(pieces *spill.List[piece], samples *prefix.Sums, visit func(p *piece, part *prefix.Span)) {
	if c.reader == nil {
		c.reader = pieces.Read()
	}
	open := c.open
	c.open, c.part = c.open[:0], prefix.Span{Sums: samples, FromNs: samples.BeginNs(), ToNs: samples.BeginNs()}
	notDue := open[c.take(open, visit):] // There are none, unless the samples have gone back in time.
	c.open = append(c.open, notDue...)
	for more := true; more; {
		ahead := c.reader.Ahead()
		n := c.take(ahead, visit)
		c.reader.Pass(n)
		c.taken, more = c.taken+int32(n), n > 0 && n == len(ahead)
	}
}

// take visits the pieces that are due before the end of the batch, and returns their number.
func (c *cursor) take(pieces []piece, visit func(p *piece, part *prefix.Span)) (n int) {
	begin, end := c.part.Sums.BeginNs(), c.part.Sums.EndNs()
	for ; n < len(pieces) && pieces[n].dueNs < end; n++ {
		p := &pieces[n]
		from, to := max(p.beginNs, begin), min(p.endNs, end)
		if from < to {
			c.part.MoveTo(from, to)
			visit(p, &c.part)
		}
		if to < p.endNs {
			c.open = append(c.open, *p)
		}
	}
	return n
}
