package bins

import "slices"

// blockRows is the number of rows from which a block is given out without waiting for more.
const blockRows = 2 * pageBins

// longestCycleNs is more than a cycle takes at the slowest clock, so any stretch as long has one.
const longestCycleNs = 64

// release gives out the bins of a series that come before until.
func (b *Binner) release(s *openBins, until int64) error {
	if until <= s.open {
		return nil
	}
	done := 0
	for _, p := range s.pages {
		if p.first >= until {
			break
		}
		end := pageBins
		if until < p.first+pageBins {
			end = int(until - p.first)
		}
		if err := b.releasePage(s, &p, int(max(s.open, p.first)-p.first), end); err != nil {
			return err
		}
		if end == pageBins {
			done++
		}
	}
	for _, p := range s.pages[:done] {
		for _, slab := range p.slabs {
			b.slabs.put(slab)
		}
	}
	s.pages = slices.Delete(s.pages, 0, done)
	// Until a bin has been given out, samples may still come from before the recording's start.
	if s.begun {
		s.open = until
	}
	return b.flush(s, 1)
}

// releasePage leaves unsampled bins for later, when the next sample shows how many there are.
func (b *Binner) releasePage(s *openBins, p *page, at, end int) error {
	for at = p.run(at, end, false); at < end; at = p.run(at, end, false) {
		if nulls := p.first + int64(at) - s.given; s.begun && nulls > maxNulls {
			b.appendBins(s, 1, nulls)
		} else if s.begun && nulls > 0 {
			b.appendBins(s, int(nulls), 1)
		}
		s.begun, s.given = true, p.first+int64(at)
		to := p.run(at, end, true)
		row := b.appendBins(s, to-at, 1)
		for slot, from := range p.slabs {
			if from != nil {
				b.fill(s, slot, row, from, at, to)
			}
		}
		if err := b.flush(s, blockRows); err != nil {
			return err
		}
		at = to
	}
	return nil
}

// appendBins adds empty rows of so many bins each to the block, and returns the first.
func (b *Binner) appendBins(s *openBins, rows int, bins int64) int {
	block, g := s.block, &b.grid
	first := block.Rows
	block.resize(first + rows)
	for row := first; row < block.Rows; row++ {
		end := g.end(s.given + bins - 1)
		block.Time[row] = g.origin + end
		block.Duration[row] = end - s.given*g.every
		s.given += bins
	}
	return first
}

// fill copies some bins of a slab to the block's rows from row on.
func (b *Binner) fill(s *openBins, slot, row int, from slab, at, end int) {
	to := &s.block.Streams[slot]
	for c, sums := range to.Sums {
		copy(sums[row:], from.column(slabCounters + c)[at:end])
	}
	for c, sums := range to.Timed {
		copy(sums[row:], from.column(slabCounters + len(to.Sums) + c)[at:end])
	}
	copy(to.Samples[row:], from.column(slabSamples)[at:end])
	st, xccs := &b.streams[to.Index], float64(len(s.lanes))
	ns := from.column(slabNs)
	cycles := from.column(slabCycles)
	flags := from.column(slabFlags)
	for ; at < end; at, row = at+1, row+1 {
		to.Seconds[row] = float64(ns[at]) / xccs / 1e9
		// A slab holds either the counted cycles or the nominal ones, whichever the clock goes by.
		either := float64(cycles[at])
		to.Cycles[row] = st.clock.Cycles(either, either) / xccs
		s.block.Flags[row] |= uint8(flags[at])
		if st.cycles >= 0 && cycles[at] == 0 && ns[at] >= longestCycleNs {
			s.block.dropIfSilent(to, row)
		}
	}
}

// flush gives out the block if it has so many rows.
func (b *Binner) flush(s *openBins, rows int) error {
	if s.block.Rows < rows {
		return nil
	}
	s.block.XCC = s.xcc
	defer s.block.resize(0)
	if log := s.block.Readings; log != nil {
		log.Forget(s.block.Time[0] - s.block.Duration[0])
	}
	return b.yield(s.block)
}
