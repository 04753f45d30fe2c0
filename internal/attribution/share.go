package attribution

import (
	"slices"

	"github.com/rocspm/rocspm/internal/decode"
	"github.com/rocspm/rocspm/internal/simd"
	"github.com/rocspm/rocspm/internal/spill"
)

// sharer shares samples among labels. A batch first becomes a list of which rows, and which parts
// of rows, go to each label. Then every counter runs down that list, so that the work for a counter
// grows with the rows and not with the number of short kernels in a row.
type sharer struct {
	streams []stream
	ledgers []*ledger

	parts    []part
	blocks   []block
	lastPart []int32 // by label: where in parts it may be
	sum      []uint64
	running  []uint64
}

// stream is where one stream's batches go.
type stream struct {
	counters []decode.Counter
	ledger   *ledger
	gpu      *gpu
	cursors  []cursor // by XCC; the streams of a GPU share them, as they take turns
}

// cursor is how far one XCC has come through its GPU's pieces.
type cursor struct {
	reader *spill.Reader[piece]
	open   []piece // that reach past the last batch
}

// part is a fraction of one row, and block is the whole rows from up to to.
type (
	part struct {
		row, label int32
		fraction   float64
	}
	block struct{ from, to, label int32 }
)

// ledger is what the streams of one class have credited to each label.
type ledger struct {
	*class
	sums [][]float64 // by counter, then by label
	ns   []float64   // summed over XCCs
	rows []float64
}

func (a *Attributor) prepareSharing() error {
	labels := len(a.accounts) + len(a.labels.groups)
	a.lastPart = make([]int32, labels)
	cursors := map[int][]cursor{}
	for i := range a.header.Streams {
		s := &a.header.Streams[i]
		c, err := newClass(a.header, s)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(a.ledgers, func(l *ledger) bool { return l.key == c.key })
		if at < 0 {
			at, a.ledgers = len(a.ledgers), append(a.ledgers, &ledger{class: c})
		}
		if cursors[s.GPU] == nil {
			cursors[s.GPU] = make([]cursor, c.device.XCCs)
		}
		a.streams = append(a.streams, stream{decode.Counters(s), a.ledgers[at], &a.gpus[a.gpuAt[s.GPU]], cursors[s.GPU]})
	}
	return nil
}

func (l *ledger) open(labels int) {
	l.ns, l.rows = make([]float64, labels), make([]float64, labels)
	for range l.counters {
		l.sums = append(l.sums, make([]float64, labels))
	}
}

// Add credits the samples of a batch. The batches of an XCC must come in time order, and calls must
// not overlap. sums holds Batch.Sum for each of the stream's decode.Counters, and the batch then
// needs no Values; it may be nil.
func (a *Attributor) Add(b *decode.Batch, sums [][]uint64) error {
	s := &a.streams[b.Stream]
	if b.Rows == 0 || s.gpu.BusyNs == 0 {
		return nil
	}
	if s.ledger.ns == nil {
		s.ledger.open(len(a.lastPart))
	}
	c := &s.cursors[b.XCC]
	if c.reader == nil {
		c.reader = s.gpu.pieces.Read()
	}
	if a.divide(c, s.ledger, b.StartNs, b.Time[:b.Rows]); len(a.parts) > 0 {
		a.creditRows(s.ledger.rows)
		for i, counter := range s.counters {
			if sums != nil {
				a.credit(s.ledger.sums[i], sums[i][:b.Rows])
			} else {
				a.sum = b.Sum(a.sum, counter)
				a.credit(s.ledger.sums[i], a.sum)
			}
		}
	}
	return s.gpu.pieces.Err()
}

// divide lists the parts and blocks of a batch whose rows end at the given times.
func (s *sharer) divide(c *cursor, l *ledger, start int64, ends []int64) {
	s.parts, s.blocks = s.parts[:0], s.blocks[:0]
	end, open := ends[len(ends)-1], c.open
	c.open = c.open[:0]
	for i := range open {
		if s.addPiece(&open[i], l, start, ends, 0); open[i].end > end {
			c.open = append(c.open, open[i])
		}
	}
	row := 0
	for p := c.reader.Peek(); p != nil && p.due < end; p = c.reader.Peek() {
		for ends[row] <= p.due {
			row++
		}
		if s.addPiece(p, l, start, ends, row); p.end > end {
			c.open = append(c.open, *p)
		}
		c.reader.Skip()
	}
}

// addPiece lists what a piece covers, which is nothing before the given row.
func (s *sharer) addPiece(p *piece, l *ledger, start int64, ends []int64, row int) {
	from, to := max(p.begin, start), min(p.end, ends[len(ends)-1])
	if from >= to {
		return
	}
	l.ns[p.label] += float64(to - from)
	if ends[row] <= from {
		row = seek(ends, row, from+1)
	}
	if row > 0 {
		start = ends[row-1]
	}
	s.addPart(row, p.label, float64(min(to, ends[row])-from)/float64(ends[row]-start))
	if to <= ends[row] {
		return
	}
	last := seek(ends, row+1, to)
	if last > row+1 {
		s.blocks = append(s.blocks, block{int32(row + 1), int32(last), p.label})
	}
	s.addPart(last, p.label, float64(to-ends[last-1])/float64(ends[last]-ends[last-1]))
}

// seek returns the first row, not before the given one, that ends at ns or later. There is one.
func seek(ends []int64, row int, ns int64) int {
	const stride = 16
	for row+stride < len(ends) && ends[row+stride] < ns {
		row += stride
	}
	for ends[row] < ns {
		row++
	}
	return row
}

func (s *sharer) addPart(row int, label int32, fraction float64) {
	if at := int(s.lastPart[label]); at < len(s.parts) && s.parts[at].label == label && s.parts[at].row == int32(row) {
		s.parts[at].fraction += fraction
		return
	}
	s.lastPart[label] = int32(len(s.parts))
	s.parts = append(s.parts, part{int32(row), label, fraction})
}

func (s *sharer) creditRows(rows []float64) {
	for _, p := range s.parts {
		rows[p.label] += p.fraction
	}
	for _, b := range s.blocks {
		rows[b.label] += float64(b.to - b.from)
	}
}

// credit adds one counter's values to the sums of the labels.
func (s *sharer) credit(sums []float64, values []uint64) {
	for _, p := range s.parts {
		sums[p.label] += p.fraction * float64(int64(values[p.row]))
	}
	if len(s.blocks) == 0 {
		return
	}
	s.running = simd.Resize(s.running, len(values))
	running, total := s.running[:len(values)], uint64(0)
	for row, v := range values {
		running[row], total = total, total+v
	}
	for _, b := range s.blocks { // a block never holds the last row
		sums[b.label] += float64(int64(running[b.to] - running[b.from]))
	}
}
