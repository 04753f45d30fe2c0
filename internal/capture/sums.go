package capture

import (
	"github.com/rocspm/rocspm/internal/base/simd"
)

// Counter is the columns of one counter in a stream: its instances.
type Counter struct {
	Name     string
	From, To int // Columns[From:To]
}

// Counters lists the counters of a stream, in the order of its columns.
func Counters(s *Stream) []Counter {
	var counters []Counter
	for i, column := range s.Columns {
		if i == 0 || column.Counter != s.Columns[i-1].Counter {
			counters = append(counters, Counter{Name: column.Counter, From: i})
		}
		counters[len(counters)-1].To = i + 1
	}
	return counters
}

// Sum returns, for each row, the sum of a counter's instances. It uses dst if that has room.
func (b *Batch) Sum(dst []uint64, c Counter) []uint64 {
	dst = simd.Resize(dst, b.Rows)
	clear(dst)
	narrow := false
	for _, v := range b.Values[c.From:c.To] {
		if v.U32 != nil {
			simd.Add32(dst, v.U32)
			continue
		}
		if !narrow { // a stream has too few columns for 16-bit values to overflow 32 bits
			b.partial, narrow = simd.Resize(b.partial, b.Rows), true
			clear(b.partial)
		}
		simd.Add16(b.partial, v.U16)
	}
	if narrow {
		simd.Add32(dst, b.partial)
	}
	return dst
}

// Total returns the sum of the rows from up to to of one column.
func (b *Batch) Total(column, from, to int) uint64 {
	v := &b.Values[column]
	if v.U32 != nil {
		return simd.Sum32(v.U32[from:to])
	}
	return simd.Sum16(v.U16[from:to])
}
