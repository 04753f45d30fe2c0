package bins

import (
	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
)

// Unbinned presents batches as blocks of XCC detail in which every sample is a bin of its own.
type Unbinned struct {
	// binner takes no samples. It is here for its description of the streams.
	binner *Binner
}

// NewUnbinned prepares for the batches of a valid header.
func NewUnbinned(h *capture.Header) *Unbinned {
	b := New(h, Options{Detail: XCC}, nil)
	for _, st := range b.streams {
		// The clock is steady within a sample.
		st.series[0].block.Streams[st.slot].Timed = nil
	}
	return &Unbinned{binner: b}
}

// Block returns the rows of a batch, which last until the next call.
func (u *Unbinned) Block(batch *capture.Batch) *Block {
	st := &u.binner.streams[batch.Stream]
	b := st.series[0].block
	b.resize(0)
	b.resize(batch.Rows)
	b.XCC = batch.XCC
	copy(b.Time, batch.Time)
	copy(b.Flags, batch.Flags)
	s := &b.Streams[st.slot]
	for i, counter := range st.counters {
		s.Sums[i] = batch.Sum(s.Sums[i], counter)
	}
	simd.Fill(s.Samples, 1)
	previous := batch.StartNs
	for row, end := range b.Time {
		b.Duration[row] = end - previous
		s.Seconds[row] = float64(end-previous) / 1e9
		previous = end
	}
	if st.cycles < 0 {
		simd.Fill(s.Cycles, float64(st.interval))
		return b
	}
	for row, cycles := range s.Sums[st.cycles] {
		s.Cycles[row] = st.clock.Cycles(float64(cycles), float64(st.interval))
		if cycles == 0 {
			b.dropIfSilent(s, row)
		}
	}
	return b
}
