package capture

import (
	"encoding/binary"
	"errors"
)

// The fields of sample and trace records are signed varints. Bytes after those that this version
// knows are ignored, which leaves room for more.

func appendInts(dst []byte, values ...int64) []byte {
	for _, v := range values {
		dst = binary.AppendVarint(dst, v)
	}
	return dst
}

// cursor reads varints. Once they run out it yields zeros, and short is set.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) int64() int64 {
	if len(c.rest) > 0 && c.rest[0] < 0x80 { // Most fields of an event take one byte.
		v := int64(c.rest[0])
		c.rest = c.rest[1:]
		return v>>1 ^ -(v & 1)
	}
	v, n := binary.Varint(c.rest)
	if n <= 0 {
		c.short = true
		return 0
	}
	c.rest = c.rest[n:]
	return v
}

func (c *cursor) int() int       { return int(c.int64()) }
func (c *cursor) uint64() uint64 { return uint64(c.int64()) }

// count reads the length of a list whose items take at least size bytes each.
func (c *cursor) count(size int) int {
	n := c.int()
	if n < 0 || n > len(c.rest)/size {
		c.short = true
		return 0
	}
	return n
}

func (c *cursor) err() error {
	if c.short {
		return errShort
	}
	return nil
}

const flagLossHint = 1

func appendSampleFields(dst []byte, s *Samples) []byte {
	flags := int64(s.Flags)
	if s.LossHint {
		flags |= flagLossHint
	}
	start := s.StartTicks // other ticks are stored as distances from it
	dst = appendInts(dst, int64(s.Stream), int64(s.XCC), int64(s.Count), flags,
		int64(start), int64(s.LastTicks()-start),
		int64(s.Earlier.Ticks-start), s.Earlier.Ns, int64(s.Later.Ticks-start), s.Later.Ns-s.Earlier.Ns,
		int64(len(s.Gaps)))
	for _, gap := range s.Gaps {
		dst = appendInts(dst, int64(gap.Sample), gap.Missing, int64(gap.StartTicks-start))
	}
	return dst
}

func parseSampleFields(s *Samples, fields []byte) error {
	c := cursor{rest: fields}
	*s = Samples{Stream: c.int(), XCC: c.int(), Count: c.int(), Gaps: s.Gaps[:0]}
	flags := c.int()
	s.LossHint, s.Flags = flags&flagLossHint != 0, uint8(flags&sharedFlags)
	s.StartTicks = c.uint64()
	start := s.StartTicks
	s.lastTicks = start + c.uint64()
	s.Earlier = ClockPair{start + c.uint64(), c.int64()}
	s.Later = ClockPair{start + c.uint64(), s.Earlier.Ns + c.int64()}
	gaps := c.count(3)
	if gaps > min(s.Count, maxDataSize/lineSize) {
		return errors.New("more gaps than samples")
	}
	for range gaps {
		s.Gaps = append(s.Gaps, Gap{c.int(), c.int64(), start + c.uint64()})
	}
	return c.err()
}
