package kernels

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// sharer shares samples among labels. A batch first becomes a list of which rows, and which parts
// of rows, go to each label. Then the counters run down that list.
type sharer struct {
	streams []stream
	ledgers []*ledger

	parts   []part
	blocks  []block
	sums    [len(quad{})][]uint64
	running [][len(quad{})]uint64
}

// stream is where one stream's batches go.
type stream struct {
	counters []capture.Counter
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

// ledger is what one stream of a class has credited to each label.
type ledger struct {
	*class
	slot  int       // in streams
	sums  [][]quad  // by four counters, then by label
	times []sampled // by label
}

// quad is the sums of four counters, which are credited in one pass.
type quad [4]float64

// sampled is time with samples, summed over XCCs.
type sampled struct{ ns, rows float64 }

func (a *Attributor) prepareSharing() error {
	a.streams = make([]stream, len(a.header.Streams))
	for at, d := range a.header.Devices {
		c, err := newClass(a.header, d)
		if err != nil {
			return err
		}
		ledgers, cursors := a.ledgersOf(c), make([]cursor, d.XCCs)
		for i := range a.header.Streams {
			if s := &a.header.Streams[i]; s.GPU == d.Index {
				a.streams[i] = stream{capture.Counters(s), ledgers[0], &a.gpus[at], cursors}
				ledgers = ledgers[1:]
			}
		}
	}
	return nil
}

// ledgersOf returns a ledger for each stream of a class.
func (s *sharer) ledgersOf(c *class) []*ledger {
	first := slices.IndexFunc(s.ledgers, func(l *ledger) bool { return l.key == c.key })
	if first < 0 {
		first = len(s.ledgers)
		for slot := range c.streams {
			s.ledgers = append(s.ledgers, &ledger{class: c, slot: slot})
		}
	}
	return s.ledgers[first:][:len(c.streams)]
}

func (l *ledger) open(labels int) {
	l.times = make([]sampled, labels)
	for range slices.Chunk(l.streams[l.slot].counters, len(quad{})) {
		l.sums = append(l.sums, make([]quad, labels))
	}
}

// Add credits the samples of a batch. The batches of an XCC must come in time order, and calls must
// not overlap.
func (a *Attributor) Add(b *capture.Batch) error {
	s := &a.streams[b.Stream]
	if b.Rows == 0 || !s.gpu.ran {
		return nil
	}
	if s.ledger.times == nil {
		s.ledger.open(len(a.accounts) + len(a.labels.sets))
	}
	c := &s.cursors[b.XCC]
	if c.reader == nil {
		c.reader = s.gpu.pieces.Read()
	}
	a.divide(c, s.ledger.times, b.StartNs, b.Time[:b.Rows], func() { a.creditAll(s, b) })
	return s.gpu.pieces.Err()
}

func (a *Attributor) creditAll(s *stream, b *capture.Batch) {
	for q := 0; q < len(s.ledger.sums) && len(a.parts) > 0; q++ {
		var columns [len(quad{})][]uint64
		for i := range columns {
			if counter := q*len(columns) + i; counter < len(s.counters) {
				a.sums[i] = b.Sum(a.sums[i], s.counters[counter])
				columns[i] = a.sums[i]
			} else {
				columns[i] = columns[0] // its sums are never read
			}
		}
		a.credit(s.ledger.sums[q], &columns)
	}
	a.parts, a.blocks = a.parts[:0], a.blocks[:0]
}

// maxParts bounds the list, however many kernels lie in one batch.
const maxParts = 1 << 15

// divide lists the parts and blocks of a batch whose rows end at the given times. credit empties the list.
func (s *sharer) divide(c *cursor, times []sampled, start int64, ends []int64, credit func()) {
	open := c.open
	c.open = c.open[:0]
	for i := range open {
		s.addPiece(c, &open[i], times, start, ends, 0)
	}
	p, begin := c.reader.Peek(), start
	for row := 0; row < len(ends) && p != nil; row, begin = row+1, ends[row] {
		if p.due >= ends[row] {
			continue
		}
		// Where pieces are many, most lie within one row, and those of a row have the same ranges.
		end, perNs := ends[row], 1/float64(ends[row]-begin)
		ranges, rangesNs := int32(noLabel), int64(0)
		for ; p != nil && p.due < end; p = c.reader.Peek() {
			if p.begin < begin || p.end > end {
				s.addPiece(c, p, times, start, ends, row)
			} else {
				s.addPart(times, row, p.label, p.end-p.begin, perNs)
				if p.also == ranges {
					rangesNs += p.end - p.begin
				} else if p.also != noLabel {
					s.addPart(times, row, ranges, rangesNs, perNs)
					ranges, rangesNs = p.also, p.end-p.begin
				}
			}
			c.reader.Skip()
			if len(s.parts) >= maxParts {
				credit()
			}
		}
		s.addPart(times, row, ranges, rangesNs, perNs)
	}
	credit()
}

// addPiece lists what a piece covers, which is nothing before the given row.
func (s *sharer) addPiece(c *cursor, p *piece, times []sampled, start int64, ends []int64, row int) {
	from, to := max(p.begin, start), min(p.end, ends[len(ends)-1])
	if to < p.end {
		c.open = append(c.open, *p)
	}
	if from >= to {
		return
	}
	if ends[row] <= from {
		row = seek(ends, row, from+1)
	}
	if row > 0 {
		start = ends[row-1]
	}
	last := seek(ends, row, to)
	for _, label := range [...]int32{p.label, p.also} {
		if label == noLabel {
			return
		}
		s.addPart(times, row, label, min(to, ends[row])-from, 1/float64(ends[row]-start))
		if last > row {
			s.addPart(times, last, label, to-ends[last-1], 1/float64(ends[last]-ends[last-1]))
		}
		if last > row+1 {
			s.blocks = append(s.blocks, block{int32(row + 1), int32(last), label})
			times[label].ns += float64(ends[last-1] - ends[row])
			times[label].rows += float64(last - row - 1)
		}
	}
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

// addPart gives a label so many nanoseconds of a row, each of which is perNs of it.
func (s *sharer) addPart(times []sampled, row int, label int32, ns int64, perNs float64) {
	if label != noLabel {
		t, fraction := &times[label], float64(ns)*perNs
		t.ns, t.rows = t.ns+float64(ns), t.rows+fraction
		s.parts = append(s.parts, part{int32(row), label, fraction})
	}
}

// credit adds the values of four counters to the sums of the labels.
func (s *sharer) credit(sums []quad, columns *[len(quad{})][]uint64) {
	c0 := columns[0]
	c1, c2, c3 := columns[1][:len(c0)], columns[2][:len(c0)], columns[3][:len(c0)]
	for _, p := range s.parts {
		q := &sums[p.label]
		q[0] += p.fraction * float64(int64(c0[p.row]))
		q[1] += p.fraction * float64(int64(c1[p.row]))
		q[2] += p.fraction * float64(int64(c2[p.row]))
		q[3] += p.fraction * float64(int64(c3[p.row]))
	}
	if len(s.blocks) == 0 {
		return
	}
	s.running = simd.Resize(s.running, len(c0))
	running := s.running[:len(c0)]
	var t0, t1, t2, t3 uint64
	for row := range running {
		r := &running[row]
		r[0] = t0
		r[1] = t1
		r[2] = t2
		r[3] = t3
		t0 += c0[row]
		t1 += c1[row]
		t2 += c2[row]
		t3 += c3[row]
	}
	for _, b := range s.blocks { // a block never holds the last row
		q, from, to := &sums[b.label], &running[b.from], &running[b.to]
		for i := range q {
			q[i] += float64(int64(to[i] - from[i]))
		}
	}
}
