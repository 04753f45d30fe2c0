package bins

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
)

const (
	// pageBins is the number of bins in a page, which must be a power of two.
	pageBins = 256
	// maxNulls is the most unsampled bins that are given out one by one. More make a single row.
	maxNulls = 1000
	// maxLeap is how far from its last batch an XCC's next may begin, and be believed at once.
	maxLeap = int64(time.Second)
)

// openBins is the bins of one GPU or XCC that are still being filled.
type openBins struct {
	// block takes the bins that are given out. The XCCs of a GPU share it.
	block *Block
	xcc   int
	// lanes has one for each XCC that adds to the bins.
	lanes []lane
	// pages has, in order, only those that samples have touched.
	pages []page
	// open is the first bin that can still be added to.
	open int64
	// given is the bin after the last that was given out.
	given int64
	// latest is where the last batch ended.
	latest int64
	// begun is set once a bin has been given out.
	begun bool
}

func newOpenBins(block *Block, xcc, lanes int) *openBins {
	s := &openBins{block: block, xcc: xcc, lanes: make([]lane, lanes), open: math.MinInt64}
	for i := range s.lanes {
		s.lanes[i].reached = math.MinInt64
	}
	return s
}

// lane is how far one XCC has come.
type lane struct {
	// reached is the time before which no more of the XCC's samples are expected.
	reached int64
	// last is where the XCC's last batch ended.
	last int64
}

// cover notes a batch. One that is far from the last counts only once another has followed it,
// so that a stray one does not make all later samples late.
func (l *lane) cover(start, end int64) {
	if start-l.last <= maxLeap {
		l.reached = max(l.reached, end)
	}
	l.last = end
}

// expect notes the time at which the next samples should begin.
func (s *openBins) expect(t int64) {
	for i := range s.lanes {
		s.lanes[i].last = t
	}
}

// lost reports whether any of the series' XCCs lost samples, given the number for each.
func (s *openBins) lost(missing []int64) bool {
	for xcc, n := range missing {
		if n > 0 && (s.xcc < 0 || s.xcc == xcc) {
			return true
		}
	}
	return false
}

// stop notes that no XCC has more samples from before a time. That is on the host's clock, and
// says nothing of samples whose timestamps are evidently on another.
func (s *openBins) stop(t int64) {
	for i := 0; i < len(s.lanes) && t-s.latest <= maxLeap; i++ {
		s.lanes[i].reached = max(s.lanes[i].reached, t)
	}
}

// page is pageBins bins from first on.
type page struct {
	first int64
	// slabs has one for each of the GPU's streams, which is nil if that stream has no sample here.
	slabs []slab
}

// slab is one stream's columns in a page.
type slab []uint64

const (
	slabNs      = capture.BinNs
	slabCycles  = capture.BinCycles
	slabSamples = capture.BinSamples
	slabFlags   = capture.BinFlags
	// slabCounters is the first counter. The timed counters follow the last.
	slabCounters = capture.BinCounters
)

func (s slab) column(n int) []uint64 { return s[n*pageBins:][:pageBins] }

// slabs recycles slabs, and counts the bytes of those in use.
type slabs struct {
	free []slab
	used int
}

func (p *slabs) get(columns int) slab {
	size := columns * pageBins
	p.used += 8 * size
	if last := len(p.free) - 1; last >= 0 {
		s := p.free[last]
		p.free = slices.Delete(p.free, last, last+1)
		if cap(s) >= size {
			clear(s[:size])
			return s[:size]
		}
	}
	return make(slab, size)
}

func (p *slabs) put(s slab) {
	if s != nil {
		p.used -= 8 * len(s)
		p.free = append(p.free, s)
	}
}

// slab returns a stream's part of the page that holds a bin.
func (s *openBins) slab(bin int64, st *streamState, pool *slabs) slab {
	first := bin &^ (pageBins - 1)
	at, found := slices.BinarySearchFunc(s.pages, first, func(p page, first int64) int {
		return cmp.Compare(p.first, first)
	})
	if !found {
		s.pages = slices.Insert(s.pages, at, page{first, make([]slab, len(s.block.Streams))})
	}
	own := &s.pages[at].slabs[st.slot]
	if *own == nil {
		*own = pool.get(slabCounters + len(st.counters) + len(st.timed))
	}
	return *own
}

// run returns the end of the bins from at on, and before end, that are all sampled or flagged, or all not.
func (p *page) run(at, end int, sampled bool) int {
	for ; at < end; at++ {
		seen := false
		for _, s := range p.slabs {
			seen = seen || s != nil && s[slabNs*pageBins+at]|s[slabSamples*pageBins+at]|s[slabFlags*pageBins+at] != 0
		}
		if seen != sampled {
			break
		}
	}
	return at
}
