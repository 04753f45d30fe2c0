package capture

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// Values is one column: U16 or U32 is set, according to its Bits.
type Values struct {
	U16 []uint16
	U32 []uint32
}

// Columns turns sample records, raw or packed, into columns, and packs them. It reuses its memory:
// Ticks and Values hold the record last given to Read or Pack.
//
// Packed data is a series of columns in simd's frames: the low and the high 32 bits of each
// timestamp's step from the one before (the first from StartTicks), the stream's columns in order,
// and simd.FramePadding zero bytes.
type Columns struct {
	Ticks  []uint64
	Values []Values

	header *Header
	// transposers has one for each stream, which is made on first use.
	transposers []*simd.Transposer
	arranged    *Stream
	// pitch is the distance, in values, from the start of one column to that of the next.
	pitch  int
	loaded []byte
	narrow []uint16 // a column for each 16-bit lane
	wide   []uint32 // a column for each 32-bit value
	steps  []uint32 // the low halves of the timestamps' steps, then the high halves
}

// NewColumns prepares for the records of a valid header.
func NewColumns(h *Header) *Columns {
	return &Columns{header: h, transposers: make([]*simd.Transposer, len(h.Streams))}
}

// Read sets Ticks and Values from s, which the header must have passed in Check.
func (c *Columns) Read(s *Samples) error { return c.read(s, func(int) {}) }

// read also visits each column, as soon as it and Ticks are set and while it is still in the cache.
func (c *Columns) read(s *Samples, visit func(column int)) error {
	stream := &c.header.Streams[s.Stream]
	c.arrange(stream, s.Count)
	if !s.Packed {
		return c.transpose(s, visit)
	}
	data, err := s.Load(&c.loaded)
	if err == nil && !c.unpack(data, s.StartTicks, visit) {
		err = fmt.Errorf("%w: packed samples of GPU %d, XCC %d are malformed", ErrDamaged, stream.GPU, s.XCC)
	}
	return err
}

// arrange points Values at room for rows samples.
// In narrow, the low halves come in the order of the columns, and the high halves after them all.
func (c *Columns) arrange(stream *Stream, rows int) {
	if stream == c.arranged && rows == len(c.Ticks) {
		return
	}
	pitch := simd.Pitch(rows)
	c.arranged, c.pitch = stream, pitch
	count := len(stream.Columns)
	highs := (stream.RowSize()-ticksSize)/2 - count
	c.narrow = simd.Resize(c.narrow, (count+highs+1)*pitch)
	c.wide = simd.Resize(c.wide, highs*pitch)
	c.steps = simd.Resize(c.steps, 2*pitch)
	c.Ticks = simd.Resize(c.Ticks, rows)
	c.Values = simd.Resize(c.Values, count)
	wide := c.wide
	for i := range stream.Columns {
		if stream.Columns[i].Bits == 16 {
			c.Values[i] = Values{U16: c.narrow[i*pitch:][:rows]}
		} else {
			c.Values[i], wide = Values{U32: wide[:rows]}, wide[pitch:]
		}
	}
}

// stepSize is about how many raw bytes are read, checked and transposed at a time, within the cache.
const stepSize = 128 << 10

func (c *Columns) transpose(s *Samples, visit func(column int)) error {
	if c.transposers[s.Stream] == nil {
		c.transposers[s.Stream] = newTransposer(c.arranged)
	}
	size, row := c.arranged.SegmentSize, 0
	err := s.stream(&c.loaded, max(stepSize/size&^31, 32)*size, func(data []byte) {
		c.transposers[s.Stream].Transpose(c.narrow[row:], c.pitch, data)
		ticks := c.Ticks[row:][:len(data)/size]
		for i := range ticks {
			ticks[i] = le.Uint64(data[i*size : i*size+ticksSize])
		}
		row += len(ticks)
	})
	high := c.narrow[len(c.Values)*c.pitch:]
	for i := range c.Values {
		if wide := c.Values[i].U32; wide != nil {
			simd.Join(wide, c.narrow[i*c.pitch:], high)
			high = high[c.pitch:]
		}
		visit(i)
	}
	return err
}

func newTransposer(stream *Stream) *simd.Transposer {
	var lows, highs []int
	for _, column := range stream.Columns {
		lows = append(lows, column.Offset)
		if column.Bits == 32 {
			highs = append(highs, column.Offset+HighHalf)
		}
	}
	return simd.NewTransposer(stream.SegmentSize, append(lows, highs...))
}

// halves returns room for the two halves of each timestamp's step.
func (c *Columns) halves() (low, high []uint32) {
	return c.steps[:len(c.Ticks)], c.steps[len(c.steps)/2:][:len(c.Ticks)]
}

func (c *Columns) unpack(data []byte, previous uint64, visit func(column int)) (ok bool) {
	low, high := c.halves()
	if data, ok = simd.ReadFrames(low, data); ok {
		data, ok = simd.ReadFrames(high, data)
	}
	ticks := c.Ticks
	for i := range ticks {
		previous += uint64(low[i]) | uint64(high[i])<<32
		ticks[i] = previous
	}
	for i := 0; ok && i < len(c.Values); i++ {
		if v := &c.Values[i]; v.U32 != nil {
			data, ok = simd.ReadFrames(v.U32, data)
		} else {
			data, ok = simd.ReadFrames(v.U16, data)
		}
		visit(i)
	}
	return ok
}

// Pack appends the packed form of the data of s to dst.
func (c *Columns) Pack(dst []byte, s *Samples) ([]byte, error) {
	if s.Packed {
		data, err := s.Load(&c.loaded)
		return append(dst, data...), err
	}
	if err := c.Read(s); err != nil {
		return dst, err
	}
	low, high := c.halves()
	previous := s.StartTicks
	for i, ticks := range c.Ticks {
		step := ticks - previous
		low[i] = uint32(step)
		high[i] = uint32(step >> 32)
		previous = ticks
	}
	dst = simd.AppendFrames(simd.AppendFrames(dst, low), high)
	for i := range c.Values {
		if v := &c.Values[i]; v.U32 != nil {
			dst = simd.AppendFrames(dst, v.U32)
		} else {
			dst = simd.AppendFrames(dst, v.U16)
		}
	}
	return append(dst, make([]byte, simd.FramePadding)...), nil
}
