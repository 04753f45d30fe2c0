package capture

import (
	"math"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// clockMargin allows for a shader clock above the product's nominal peak.
const clockMargin = 1.25

// read decodes the columns of the piece, and sets its flags.
func (d *Decoder) read() error {
	s := &d.piece
	d.flags = simd.Resize(d.flags, s.Count)
	clear(d.flags)
	for _, gap := range s.Gaps {
		d.flags[gap.Sample] = FlagGap
	}
	if s.LossHint {
		d.flags[0] |= FlagLossHint
	}
	stream := &d.header.Streams[s.Stream]
	return d.columns.read(s, func(i int) {
		switch column, v := &stream.Columns[i], &d.columns.Values[i]; {
		case v.U32 != nil:
			d.checkWide(stream, column, v.U32)
		case !column.Wraps:
			simd.MarkSaturated(d.flags, v.U16, FlagSaturated)
		}
	})
}

// checkWide flags the 32-bit values that are saturated, or more than the hardware can count.
func (d *Decoder) checkWide(stream *Stream, column *Column, values []uint32) {
	// Values up to sure need no closer look.
	sure := uint32(math.MaxUint32 - 1)
	if column.MaxPerCycle > 0 {
		sure = uint32(min(column.MaxPerCycle*float64(stream.Interval), float64(sure)))
	}
	if _, most := simd.Range32(values); most <= sure {
		return
	}
	var cyclesPerTick float64
	if device := d.header.Device(stream.GPU); device.TickHz > 0 {
		cyclesPerTick = device.ClockHz / device.TickHz
	}
	gaps := d.piece.Gaps
	for row, v := range values {
		if v <= sure {
			continue
		}
		if v == math.MaxUint32 {
			d.flags[row] |= FlagSaturated
		}
		// The hardware merges windows when it cannot write a sample, so a value may cover all the
		// time since the sample before, even across a gap.
		for len(gaps) > 0 && gaps[0].Sample < row {
			gaps = gaps[1:]
		}
		cycles := float64(stream.Interval)
		if len(gaps) > 0 && gaps[0].Sample == row {
			cycles *= float64(gaps[0].Missing + 1)
		}
		cycles = max(cycles, float64(d.ticksBefore(row)+1)*cyclesPerTick)
		if column.MaxPerCycle > 0 && float64(v) > column.MaxPerCycle*cycles*clockMargin {
			d.flags[row] |= FlagDoubtful
		}
	}
}

// ticksBefore returns the ticks between a row and the one before it.
func (d *Decoder) ticksBefore(row int) uint64 {
	ticks, previous := d.columns.Ticks, d.piece.StartTicks
	if row > 0 {
		previous = ticks[row-1]
	}
	return ticks[row] - min(previous, ticks[row])
}
