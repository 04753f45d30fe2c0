package capture

import "sort"

// The bits of the flags column.
const (
	FlagGap       = 1 << iota // samples are missing before this one
	FlagLossHint              // the driver suspected loss in the buffer that began with this sample
	FlagSaturated             // a value is stuck at its maximum
	FlagDoubtful              // a 32-bit value is more than the hardware could have counted

	// FlagSummed says that the sample has an even share of the sum of several. Bits 16 and 32 are used only for
	// bins.
	FlagSummed = 1 << 6

	// sharedFlags are the flags that a Samples record can set on all its samples.
	sharedFlags = FlagSaturated | FlagDoubtful | FlagSummed
)

// Batch is consecutive samples of one XCC, as columns of equal length.
type Batch struct {
	Stream int // position in the header's streams
	XCC    int
	Rows   int
	// StartNs is when the first row's interval began. No gap lies inside a batch, so every other
	// interval begins at the Time of the row before.
	StartNs int64
	Missing int64    // samples lost just before the first row
	Ticks   []uint64 // the samples' own timestamps
	Time    []int64  // CLOCK_BOOTTIME at the end of each interval
	Flags   []uint8
	Values  []Values // one for each of the stream's columns

	// partial is scratch memory for Sum.
	partial []uint32
}

// RowsUntil returns how many rows end at ns or before.
func (b *Batch) RowsUntil(ns int64) int {
	return sort.Search(b.Rows, func(row int) bool { return b.Time[row] > ns })
}

// Slice returns the rows from up to to. Unless those are all, it describes them in dst, which must not be b.
func (b *Batch) Slice(dst *Batch, from, to int) *Batch {
	if to-from == b.Rows {
		return b
	}
	*dst = Batch{
		Stream: b.Stream, XCC: b.XCC, Rows: to - from, StartNs: b.StartNs, Missing: b.Missing,
		Ticks: b.Ticks[from:to], Time: b.Time[from:to], Flags: b.Flags[from:to],
		Values: dst.Values[:0], partial: dst.partial,
	}
	if from > 0 {
		dst.StartNs, dst.Missing = b.Time[from-1], 0
	}
	for _, v := range b.Values {
		if v.U32 != nil {
			dst.Values = append(dst.Values, Values{U32: v.U32[from:to]})
		} else {
			dst.Values = append(dst.Values, Values{U16: v.U16[from:to]})
		}
	}
	return dst
}
