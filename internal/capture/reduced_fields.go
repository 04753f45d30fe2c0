package capture

import (
	"errors"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// columnCodec packs columns of 64-bit values, each as the frames of its low halves and then those of its high
// halves. It reuses its memory.
type columnCodec struct{ low, high []uint32 }

func (w *columnCodec) resize(rows int) {
	w.low = simd.Resize(w.low, simd.Pitch(rows))[:rows]
	w.high = simd.Resize(w.high, simd.Pitch(rows))[:rows]
}

// append appends a packed column to dst.
func (w *columnCodec) append(dst []byte, column []uint64) []byte {
	w.resize(len(column))
	low, high := w.low[:len(column)], w.high[:len(column)]
	for i, v := range column {
		low[i], high[i] = uint32(v), uint32(v>>32)
	}
	return simd.AppendFrames(simd.AppendFrames(dst, low), high)
}

// read fills a column, and returns the rest of src. It is as strict as simd.ReadFrames32.
func (w *columnCodec) read(column []uint64, src []byte) (rest []byte, ok bool) {
	w.resize(len(column))
	low, high := w.low[:len(column)], w.high[:len(column)]
	if rest, ok = simd.ReadFrames(low, src); ok {
		rest, ok = simd.ReadFrames(high, rest)
	}
	for i := range column {
		column[i] = uint64(low[i]) | uint64(high[i])<<32
	}
	return rest, ok
}

// binsCodec turns a Bins into the fields of its record, and back.
type binsCodec struct {
	cursor
	wide   columnCodec
	steps  []uint64 // from each bin's number to the next
	padded []byte
	// values counts those that have been read of this record.
	values int
}

func (c *binsCodec) append(dst []byte, b *Bins) []byte {
	dst = appendInts(dst, int64(b.GPU), int64(b.XCC), b.FirstNs, b.LastNs-b.FirstNs,
		b.Samples, b.LostSamples, b.Gaps, b.LossHints, b.SummedSamples, int64(len(b.Streams)))
	for i := range b.Streams {
		s := &b.Streams[i]
		dst = appendTally(appendInts(dst, int64(s.Stream)), &s.Tally)
		var previous int64
		if len(s.Numbers) > 0 {
			previous = s.Numbers[0] - 1
		}
		dst = appendInts(dst, int64(len(s.Numbers)), int64(len(s.Columns)), previous)
		c.steps = c.steps[:0]
		for _, number := range s.Numbers {
			c.steps = append(c.steps, uint64(number-previous))
			previous = number
		}
		dst = c.wide.append(dst, c.steps)
		for _, column := range s.Columns {
			dst = c.wide.append(dst, column)
		}
	}
	return dst
}

func appendTally(dst []byte, t *Tally) []byte {
	dst = appendInts(dst, t.Saturated, t.Doubtful, t.Merged, int64(len(t.Stuck)))
	for _, column := range t.Stuck {
		dst = appendInts(dst, int64(column))
	}
	dst = appendInts(dst, int64(len(t.Totals)))
	var previous uint64 // the instances of a counter count much alike
	for _, total := range t.Totals {
		dst = appendInts(dst, int64(total-previous))
		previous = total
	}
	return dst
}

// parse reuses the memory of b.
func (c *binsCodec) parse(b *Bins, fields []byte) error {
	c.padded = append(append(c.padded[:0], fields...), make([]byte, simd.FramePadding)...)
	c.cursor, c.values = cursor{rest: c.padded}, 0
	*b = Bins{GPU: c.int(), XCC: c.int(), FirstNs: c.int64(), Streams: b.Streams}
	b.LastNs = b.FirstNs + c.int64()
	b.Counts = Counts{c.int64(), c.int64(), c.int64(), c.int64(), c.int64()}
	b.Streams = simd.Resize(b.Streams, min(c.count(1), maxStreams))
	for i := range b.Streams {
		s := &b.Streams[i]
		s.Stream = c.int()
		c.parseTally(&s.Tally)
		if err := c.parseColumns(s); err != nil {
			return err
		}
	}
	c.short = c.short || len(c.rest) < simd.FramePadding
	return c.err()
}

func (c *binsCodec) parseTally(t *Tally) {
	*t = Tally{Saturated: c.int64(), Doubtful: c.int64(), Merged: c.int64()}
	for range c.count(1) {
		t.Stuck = append(t.Stuck, c.int())
	}
	if n := c.count(1); n > 0 {
		t.Totals = make([]uint64, n)
	}
	var total uint64
	for i := range t.Totals {
		total += c.uint64()
		t.Totals[i] = total
	}
}

func (c *binsCodec) parseColumns(s *BinnedStream) error {
	rows, columns, number := c.int(), c.int(), c.int64()
	if min(rows, columns) < 0 || max(rows, columns) > MaxBinValues || c.values+max(rows, 1)*columns > MaxBinValues {
		return errors.New("more bins than a record can hold")
	}
	c.values += max(rows, 1) * max(columns, 1)
	s.Numbers, s.Columns = simd.Resize(s.Numbers, rows), simd.Resize(s.Columns, columns)
	c.readColumn(&c.steps, rows)
	for row, step := range c.steps {
		number += int64(step)
		s.Numbers[row] = number
	}
	for i := range s.Columns {
		c.readColumn(&s.Columns[i], rows)
	}
	return c.err()
}

func (c *binsCodec) readColumn(column *[]uint64, rows int) {
	*column = simd.Resize(*column, rows)
	rest, ok := c.wide.read(*column, c.rest)
	c.rest, c.short = rest, c.short || !ok
}
