package capture

import (
	"github.com/rocspm/rocspm/internal/base/simd"
)

// Decoder turns the sample records of one recording into batches. It reuses its memory, and keeps
// nothing from one record to the next, so several decoders can share a recording's records.
type Decoder struct {
	header  *Header
	columns *Columns
	piece   Samples
	time    []int64
	flags   []uint8
	// whole is all the rows of the piece, and part is those between two gaps.
	whole, part Batch
}

// NewDecoder prepares for the records of a valid header.
func NewDecoder(h *Header) *Decoder {
	return &Decoder{header: h, columns: NewColumns(h)}
}

// Decode passes the samples of s to yield, in order, as batches that are lent until it returns.
// yield may change their values, but not the slices that hold them.
// s may be raw, packed or stored, and must pass Header.Check.
func (d *Decoder) Decode(s *Samples, yield func(*Batch) error) error {
	for first := 0; first < s.Count; first += d.piece.Count {
		d.piece.Piece(s, first)
		if err := d.read(); err != nil {
			return err
		}
		line := d.header.Timeline(s)
		d.time = simd.Resize(d.time, d.piece.Count)
		line.Times(d.time, d.columns.Ticks)
		for row := 0; s.Flags != 0 && row < len(d.flags); row++ {
			d.flags[row] |= s.Flags
		}
		if err := d.split(line, yield); err != nil {
			return err
		}
	}
	return nil
}

// split yields the rows between one gap and the next.
func (d *Decoder) split(line Timeline, yield func(*Batch) error) error {
	s := &d.piece
	d.whole = Batch{
		Stream: s.Stream, XCC: s.XCC, Rows: s.Count,
		Ticks: d.columns.Ticks, Time: d.time, Flags: d.flags, Values: d.columns.Values, partial: d.whole.partial,
	}
	gap, gaps := Gap{StartTicks: s.StartTicks}, s.Gaps
	if len(gaps) > 0 && gaps[0].Sample == 0 {
		gap, gaps = gaps[0], gaps[1:]
	}
	for {
		from, to := gap.Sample, s.Count
		if len(gaps) > 0 {
			to = gaps[0].Sample
		}
		b := d.whole.Slice(&d.part, from, to)
		b.Missing = gap.Missing
		b.StartNs = min(line.Ns(gap.StartTicks), b.Time[0])
		if from > 0 {
			b.StartNs = max(b.StartNs, d.time[from-1])
		}
		if err := yield(b); err != nil || len(gaps) == 0 {
			return err
		}
		gap, gaps = gaps[0], gaps[1:]
	}
}
