package capture

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// Tally keeps, for one stream and XCC, what is lost when counters are summed: the total of each instance, and
// how many samples were saturated, doubtful or merged.
type Tally struct {
	Totals                      []uint64 // by column; nil without samples
	Saturated, Doubtful, Merged int64    // samples
	// Stuck lists the columns that saturated.
	Stuck []int
}

// Add takes a batch of a stream. clock is the column that counts its cycles, or -1.
func (t *Tally) Add(b *Batch, s *Stream, clock int) {
	if t.Totals == nil {
		t.Totals = make([]uint64, len(s.Columns))
	}
	for column := range t.Totals {
		t.Totals[column] += b.Total(column, 0, b.Rows)
	}
	var seen uint8
	for _, f := range b.Flags {
		seen |= f
	}
	if seen&(FlagSaturated|FlagDoubtful) != 0 {
		t.countFlags(b)
	}
	if seen&FlagSaturated != 0 {
		t.findStuck(b, s)
	}
	if clock >= 0 && s.Interval > 0 && seen&FlagDoubtful == 0 && b.Values[clock].U32 != nil {
		t.countMerged(b.Values[clock].U32, s.Interval)
	}
}

func (t *Tally) countFlags(b *Batch) {
	for _, f := range b.Flags {
		if f&FlagSaturated != 0 {
			t.Saturated++
		}
		if f&FlagDoubtful != 0 {
			t.Doubtful++
		}
	}
}

func (t *Tally) findStuck(b *Batch, s *Stream) {
	for column, v := range b.Values {
		if !s.Columns[column].Wraps &&
			(slices.Contains(v.U32, math.MaxUint32) || slices.Contains(v.U16, math.MaxUint16)) {
			t.addStuck(column)
		}
	}
}

func (t *Tally) addStuck(column int) {
	if !slices.Contains(t.Stuck, column) {
		t.Stuck = append(t.Stuck, column)
	}
}

// countMerged counts the samples in which the hardware joined several intervals.
func (t *Tally) countMerged(cycles []uint32, interval int) {
	usual := uint32(min(interval+interval*3/4, math.MaxUint32))
	if _, most := simd.Range32(cycles); most <= usual {
		return
	}
	for _, v := range cycles {
		if v > usual {
			t.Merged++
		}
	}
}

// Merge adds another tally of the same stream.
func (t *Tally) Merge(other *Tally) {
	if t.Totals == nil && other.Totals != nil {
		t.Totals = make([]uint64, len(other.Totals))
	}
	for column, total := range other.Totals {
		t.Totals[column] += total
	}
	t.Saturated += other.Saturated
	t.Doubtful += other.Doubtful
	t.Merged += other.Merged
	for _, column := range other.Stuck {
		t.addStuck(column)
	}
}
