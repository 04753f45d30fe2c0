package capture

import (
	"cmp"
	"math"
	"slices"
)

// Sum is consecutive samples of one XCC, of which only each column's total is kept. It is how samples
// wait when an output is too slow for them, and it is written as so many samples again: see Spread.
type Sum struct {
	Stream, XCC, Count int

	begin, end ClockPair
	// gaps holds the gap before the first sample, if there is one.
	gaps     []Gap
	lossHint bool
	flags    uint8
	totals   []uint64
}

// Sums returns the samples of s as sums of at most so many.
func (d *Decoder) Sums(s *Samples, most int) (sums []*Sum, err error) {
	ticks, gaps := s.StartTicks, s.Gaps
	var part Batch
	err = d.Decode(s, func(whole *Batch) error {
		for from := 0; from < whole.Rows; from += most {
			b := whole.Slice(&part, from, min(from+most, whole.Rows))
			sum := newSum(b)
			if b.Flags[0]&FlagGap != 0 {
				ticks = gaps[0].StartTicks
				sum.gaps = []Gap{{Missing: gaps[0].Missing, StartTicks: ticks}}
				gaps = gaps[1:]
			}
			sum.begin = ClockPair{ticks, b.StartNs}
			ticks = b.Ticks[b.Rows-1]
			sum.end = ClockPair{ticks, b.Time[b.Rows-1]}
			sums = append(sums, sum)
		}
		return nil
	})
	return sums, err
}

func newSum(b *Batch) *Sum {
	s := &Sum{Stream: b.Stream, XCC: b.XCC, Count: b.Rows, totals: make([]uint64, len(b.Values))}
	s.lossHint = b.Flags[0]&FlagLossHint != 0
	for _, flags := range b.Flags {
		s.flags |= flags & sharedFlags
	}
	for column := range s.totals {
		s.totals[column] = b.Total(column, 0, b.Rows)
	}
	return s
}

// Size returns about how many bytes s takes.
func (s *Sum) Size() int { return 160 + 9*len(s.totals) }

// Join takes in an earlier sum of the same stream and XCC, if no time lies between the two, and
// reports whether it has.
func (s *Sum) Join(earlier *Sum) bool {
	if len(s.gaps) > 0 || earlier.end.Ticks != s.begin.Ticks {
		return false
	}
	s.begin, s.gaps = earlier.begin, earlier.gaps
	s.Count += earlier.Count
	s.lossHint = s.lossHint || earlier.lossHint
	s.flags |= earlier.flags
	for column, total := range earlier.totals {
		s.totals[column] += total
	}
	return true
}

// Spread returns some of the raw samples that stand for s, from first on, in data, which they fill.
// All Count of them share its time evenly, and its totals as evenly as integers allow.
func (s *Sum) Spread(stream *Stream, first int, data []byte) *Samples {
	size := stream.SegmentSize
	out := &Samples{
		Stream: s.Stream, XCC: s.XCC, Count: len(data) / size, Data: data, Flags: s.flags | FlagSummed,
		StartTicks: s.ticksAt(first), Earlier: s.begin, Later: s.end,
	}
	if first == 0 {
		out.Gaps, out.LossHint = s.gaps, s.lossHint
	}
	// A column's remainder goes to its first samples, so that it changes once, and packs to almost nothing.
	type step struct {
		row    int
		column *Column
		value  uint64
	}
	var steps []step
	row, count := make([]byte, size), uint64(s.Count)
	for i, total := range s.totals {
		column := &stream.Columns[i]
		column.put(row, total/count+1)
		steps = append(steps, step{int(total % count), column, total / count})
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.row, b.row) })
	for i := range out.Count {
		for ; len(steps) > 0 && steps[0].row <= first+i; steps = steps[1:] {
			steps[0].column.put(row, steps[0].value)
		}
		copy(data[i*size:], row)
		le.PutUint64(data[i*size:], s.ticksAt(first+i+1))
	}
	return out
}

// ticksAt returns when so many of the samples have ended.
func (s *Sum) ticksAt(samples int) uint64 {
	length := min(s.end.Ticks-min(s.begin.Ticks, s.end.Ticks), math.MaxInt64)
	return s.begin.Ticks + uint64(float64(length)*(float64(samples)/float64(s.Count)))
}

// put stores a value in a raw sample.
func (c *Column) put(segment []byte, v uint64) {
	le.PutUint16(segment[c.Offset:], uint16(v))
	if c.Bits == 32 {
		le.PutUint16(segment[c.Offset+HighHalf:], uint16(v>>16))
	}
}
