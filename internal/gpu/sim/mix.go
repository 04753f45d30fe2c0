package sim

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// part is a pool, and how many windows of it a sample holds.
type part struct {
	pool  *pool
	share float64
}

// findParts moves an XCC over some windows, and returns what ran in them.
func (s *sampler) findParts(x *xccPosition, windows float64) []part {
	s.parts = s.parts[:0]
	s.cross(x, windows, func(share float64) {
		lost := min(x.ramp.lost(x.ns, x.ns+share*x.period)/x.period, share)
		s.include(x.pool, share-lost)
		s.include(x.floor, lost)
	})
	return s.parts
}

func (s *sampler) include(p *pool, share float64) {
	if share <= 0 {
		return
	}
	for i := range s.parts {
		if s.parts[i].pool == p {
			s.parts[i].share += share
			return
		}
	}
	s.parts = append(s.parts, part{p, share})
}

// store writes a count as the hardware would: clamped, and split into halves.
func (l *lane) store(segment []byte, count float64, corrupt bool) {
	limit := int64(math.MaxUint16)
	if l.wide {
		limit = math.MaxUint32
	}
	value := uint32(min(int64(count+0.5), limit))
	binary.LittleEndian.PutUint16(segment[l.low:], uint16(value))
	if l.high != 0 {
		if corrupt {
			value |= 0x4000_0000
		}
		binary.LittleEndian.PutUint16(segment[l.high:], uint16(value>>16))
	}
}

// load returns the lane's count in a segment.
func (l *lane) load(segment []byte) float64 {
	value := uint32(binary.LittleEndian.Uint16(segment[l.low:]))
	if l.high != 0 {
		value |= uint32(binary.LittleEndian.Uint16(segment[l.high:])) << 16
	}
	return float64(value)
}

// mix makes a segment of some parts. Each gives one of its samples.
func (s *sampler) mix(segment []byte, parts []part, corrupt bool) {
	clear(s.counts)
	for _, p := range parts {
		row := s.row(p.pool)
		for i := range s.lanes {
			s.counts[i] += p.share * s.lanes[i].load(row)
		}
	}
	clear(segment)
	for i := range s.lanes {
		s.lanes[i].store(segment, s.counts[i], corrupt)
	}
}

// blend is a faster mix, for parts that come to one window, so that no count can pass its limit.
func (s *sampler) blend(segment []byte, parts []part) {
	s.rows = s.rows[:0]
	for _, p := range parts {
		row := int(s.random.Uint64() % mixRows)
		s.rows = append(s.rows, simd.Weighted{Row: p.pool.counts[row*len(s.shifts):], Weight: float32(p.share)})
	}
	simd.Blend(simd.Cast[uint16](segment), s.rows, s.shifts)
}

// halfShifts returns, for each 16 bits of a segment, their position in the count of their lane.
func (p *program) halfShifts() []uint32 {
	shifts := make([]uint32, p.segment/2)
	for _, l := range p.lanes {
		if l.high != 0 {
			shifts[l.high/2] = 16
		}
	}
	return shifts
}

func (p *program) newPool(segments []byte) *pool {
	counts := make([]float32, mixRows*p.segment/2)
	for first := 0; first < mixRows*p.segment; first += p.segment {
		for _, l := range p.lanes {
			count := float32(l.load(segments[first:]))
			counts[(first+l.low)/2], counts[(first+cmp.Or(l.high, l.low))/2] = count, count
		}
	}
	return &pool{segments, counts}
}
