package bins

import "github.com/rocspm/rocspm/internal/capture"

// addBins takes the bins of a reduced capture. Each goes whole to the bin that holds its middle.
func (b *Binner) addBins(r *capture.Bins) error {
	if len(r.Streams) == 0 {
		return nil
	}
	s, at := b.streams[r.Streams[0].Stream].laneOf(r.XCC, b.options.Detail)
	for i := range r.Streams {
		from := &r.Streams[i]
		for row, number := range from.Numbers {
			if middle := b.grid.since(b.header.Middle(number)); b.grid.from <= middle && middle < b.grid.to {
				b.addBin(s, from, row, b.grid.bin(middle))
			}
		}
		if n := len(from.Numbers); n > 0 {
			end := b.grid.since(b.header.Bin(from.Numbers[n-1]).ToNs)
			s.lanes[at].reached = max(s.lanes[at].reached, end)
		}
	}
	if err := b.makeRoom(); err != nil {
		return err
	}
	return b.advance(s)
}

func (b *Binner) addBin(s *openBins, from *capture.BinnedStream, row int, bin int64) {
	st, flags := &b.streams[from.Stream], from.Columns[capture.BinFlags][row]
	if bin < s.open {
		bin, flags = s.open, flags|FlagLate
		b.late += int64(from.Columns[capture.BinSamples][row])
	}
	to, at := s.slab(bin, st, &b.slabs), bin&(pageBins-1)
	for c, column := range from.Columns {
		if c != slabFlags {
			to.column(c)[at] += column[row]
		}
	}
	to.column(slabFlags)[at] |= flags
	if st.cycles >= 0 {
		to.column(slabCycles)[at] += from.Columns[capture.BinCounters+st.cycles][row]
	}
}
