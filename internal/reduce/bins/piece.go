package bins

import (
	"bytes"
	"math"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Piece is a batch made ready for Binner.Add: its times are checked, and its counters are running
// totals, so that a bin costs the same however many samples it holds. It has its own memory.
type Piece struct {
	stream, xcc int
	// start is when the first row begins.
	start int64
	// time has the end of each row.
	time    []int64
	flags   []uint8
	flagged bool
	// unaltered says that every row is as long as it is in the batch.
	unaltered bool
	// totals has, for each of the stream's sums and then each of its timed counters, those before each
	// row and after the last, twice.
	totals []uint64

	narrow  []uint32
	periods []float64
}

// Prepare sets p from a batch. This is most of the work of binning, and unlike the other methods
// it may run on several goroutines at once.
func (b *Binner) Prepare(p *Piece, batch *capture.Batch) {
	st := &b.streams[batch.Stream]
	p.stream, p.xcc = batch.Stream, batch.XCC
	p.time = simd.Resize(p.time, batch.Rows)
	p.flags = append(p.flags[:0], batch.Flags...)
	if batch.Rows == 0 {
		return
	}
	p.setTimes(batch, &b.grid, &st.pace)
	p.flagged = bytes.Count(p.flags, []byte{0}) < len(p.flags)
	p.totals = simd.Resize(p.totals, (len(st.sums)+len(st.timed))*(batch.Rows+2))
	for i, counter := range st.sums {
		p.setTotals(p.total(i), batch.Values[counter.From:counter.To])
	}
	if len(st.timed) > 0 {
		p.periods = st.clock.Periods(p.periods, batch, p.start, p.time)
	}
	for i, counter := range st.timed {
		p.setTimedTotals(p.total(len(st.sums)+i), p.total(counter))
	}
}

// setTimedTotals sets dst to a running total in nanoseconds, given that in counts.
func (p *Piece) setTimedTotals(dst, totals []uint64) {
	rows := len(p.time)
	metrics.TotalsInTime(dst[1:], totals[1:], p.periods)
	dst[0], dst[rows+1] = 0, dst[rows]
}

// Stream returns the position in the header of the batch's stream.
func (p *Piece) Stream() int { return p.stream }

// Unaltered reports whether no timestamp had to be repaired.
func (p *Piece) Unaltered() bool { return p.unaltered }

// Totals returns the running total of a counter, or of a timed one after those, before each row and after
// the last. It is for a piece of XCC or GPU detail.
func (p *Piece) Totals(sum int) []uint64 { return p.total(sum)[:len(p.time)+1] }

// AllTotals returns the Totals of every sum, each pitch items after the one before.
func (p *Piece) AllTotals() (totals []uint64, pitch int) { return p.totals, len(p.time) + 2 }

func (p *Piece) total(sum int) []uint64 {
	size := len(p.time) + 2
	return p.totals[sum*size:][:size]
}

func (p *Piece) setTimes(b *capture.Batch, g *binEdges, pace *pace) {
	p.start = g.since(min(b.StartNs, b.Time[0]))
	steady := b.Rows > 1 && b.Time[1] > b.Time[0] && b.Time[1]-b.Time[0] <= pace.longest
	if first := g.since(b.Time[0]); steady && first-p.start > pace.longest {
		// The rows agree with each other, so it is the start that is wrong.
		p.start = first - pace.shortest
	}
	previous, times := p.start, p.time
	for row, ns := range b.Time[:len(times)] {
		t := g.since(ns)
		if uint64(t-previous) > uint64(pace.longest) {
			p.repair(b.Ticks, row, previous, pace)
			p.unaltered = false
			return
		}
		times[row], previous = t, t
	}
	p.unaltered = previous-p.start == b.Time[b.Rows-1]-b.StartNs
}

// repair gives times to the rows from one whose timestamp is absurd. The decoder has given that
// time to all later rows, so theirs are worked out again from their ticks.
func (p *Piece) repair(ticks []uint64, from int, previous int64, pace *pace) {
	known, knownTime := ticks[max(from-1, 0)], previous
	for row := from; row < len(p.time); row++ {
		step := float64(knownTime-previous) + float64(ticks[row]-known)*pace.tick
		if step > 0 && step <= float64(pace.longest) {
			previous += int64(math.Round(step))
		} else {
			previous += pace.shortest
			p.flags[row] |= capture.FlagDoubtful
		}
		p.time[row] = previous
	}
}

// setTotals sets dst to the running total of the sum of some columns.
func (p *Piece) setTotals(dst []uint64, columns []capture.Values) {
	rows := len(p.time)
	sums := dst[1 : rows+1]
	narrow, wide := false, false
	for _, v := range columns {
		narrow, wide = narrow || v.U32 == nil, wide || v.U32 != nil
	}
	if narrow {
		p.narrow = simd.Resize(p.narrow, rows)
		clear(p.narrow)
	}
	if wide {
		clear(sums)
	}
	for _, v := range columns {
		if v.U32 != nil {
			simd.Add32(sums, v.U32)
		} else {
			// A stream has too few columns for this to overflow.
			simd.Add16(p.narrow, v.U16)
		}
	}
	if narrow && wide {
		simd.Add32(sums, p.narrow)
	}
	if wide {
		simd.RunningTotal(sums, sums)
	} else {
		simd.RunningTotal(sums, p.narrow)
	}
	dst[0], dst[rows+1] = 0, dst[rows]
}
