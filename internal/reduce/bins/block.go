package bins

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/readings"
)

// These join the flags of package capture.
const (
	// FlagLate says that the bin also holds samples of an earlier time, which came after their own bin
	// had been given out.
	FlagLate = 1 << 4
	// FlagNotCounting says that every counter read zero, even that of cycles. The time counts as not sampled.
	FlagNotCounting = 1 << 5
)

// Block is consecutive bins of one GPU or one XCC, as columns of equal length. Each bin begins
// where the one before it ended, in this block or the last.
type Block struct {
	// GPU is a Device.Index.
	GPU int
	// XCC is -1 for the whole GPU.
	XCC  int
	Rows int
	// Time has the CLOCK_BOOTTIME at the end of each bin.
	Time []int64
	// Duration is Options.Every, except for a long unsampled stretch and a bin that the window cuts.
	Duration []int64
	// Flags has those of all the samples that overlap each bin.
	Flags []uint8
	// Streams has the GPU's, in the order of the header.
	Streams []Stream
	// Readings covers the time of the bins. It is nil without Options.Readings, and for a GPU without sensors.
	Readings *readings.Log
}

// Stream is what one set of counters saw in the bins of a block.
type Stream struct {
	// Index is the stream's position in the header.
	Index int
	// Counters says what the sums are of. At Instance detail it has one for each column, under that column's
	// name.
	Counters []capture.Counter
	metrics.Counts[uint64]
}

// Counts returns those of the stream in a slot.
func (b *Block) Counts(slot int) *metrics.Counts[uint64] { return &b.Streams[slot].Counts }

// Coverage returns the share of a bin that was sampled, by any stream, as a mean over the XCCs.
func (b *Block) Coverage(row int) float64 {
	seconds := 0.0
	for i := range b.Streams {
		seconds += b.Streams[i].Seconds[row]
	}
	return seconds / (float64(b.Duration[row]) / 1e9)
}

// AddTo adds the bins from from up to to, of every stream, to a row of sums.
func (b *Block) AddTo(row []float64, layout *metrics.Layout, from, to int) {
	for slot := range b.Streams {
		metrics.AddWindows(row, &layout.Streams[slot], b.Counts(slot), from, to)
	}
}

// Counters lists what a stream's sums are of, at a level of detail.
func Counters(s *capture.Stream, detail Detail) []capture.Counter {
	if detail != Instance {
		return capture.Counters(s)
	}
	counters := make([]capture.Counter, len(s.Columns))
	for i, column := range s.Columns {
		counters[i] = capture.Counter{Name: column.Name, From: i, To: i + 1}
	}
	return counters
}

// resize sets the number of rows. Those that are added hold zeros.
func (b *Block) resize(rows int) {
	b.Rows = rows
	extend(&b.Time, rows)
	extend(&b.Duration, rows)
	extend(&b.Flags, rows)
	for i := range b.Streams {
		s := &b.Streams[i]
		s.Sums = simd.Resize(s.Sums, len(s.Counters))
		for c := range s.Sums {
			extend(&s.Sums[c], rows)
		}
		for c := range s.Timed {
			extend(&s.Timed[c], rows)
		}
		extend(&s.Samples, rows)
		extend(&s.Seconds, rows)
		extend(&s.Cycles, rows)
	}
}

// dropIfSilent takes back the time of a row in which the clock's counter read zero, if all others did too.
func (b *Block) dropIfSilent(s *Stream, row int) {
	if !slices.ContainsFunc(s.Sums, func(sums []uint64) bool { return sums[row] != 0 }) {
		s.Seconds[row] = 0
		b.Flags[row] |= FlagNotCounting
	}
}

func extend[T any](column *[]T, rows int) {
	kept := min(len(*column), rows)
	*column = append((*column)[:kept], make([]T, rows-kept)...)
}
