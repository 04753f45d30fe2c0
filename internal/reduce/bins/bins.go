// Package bins sums samples over common bins of time, as a stream and in bounded memory. It is the only code
// that cuts samples into bins.
//
// The XCCs of a GPU sample out of phase, so their samples can be added only after they have been put on common
// edges. A sample that straddles an edge is shared between the bins by time, in integers, so that every
// counter's total is exactly that of the samples.
//
// Prepare turns a batch into a Piece of running totals, which several Binners can share. A Binner adds pieces
// to pages of open bins, and gives those out as a Block once every XCC has passed them. An Evaluator works out
// metrics over blocks, and a Reducer stores blocks as the records of a reduced capture.
package bins

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Detail says what is summed besides time.
type Detail uint8

// The levels of detail.
const (
	// Instance keeps every instance of a counter apart.
	Instance Detail = iota
	// XCC sums the instances of each XCC.
	XCC
	// GPU sums the instances and the XCCs.
	GPU
)

// The narrowest and the widest bin. Options.Every is held between them.
const (
	MinEvery = 100 * time.Nanosecond
	MaxEvery = 100_000 * time.Hour
)

// Options says which bins are wanted.
type Options struct {
	// Every is the width of a bin.
	Every  time.Duration
	Detail Detail
	// Window leaves out what lies outside it. Its From is also an edge, from which the others follow.
	Window capture.Window
	// Patience is how far an XCC may fall behind the others before bins are given out without it.
	// Zero waits for as long as memory allows.
	Patience time.Duration
	// Readings has blocks of GPU detail wait for the readings of their time, and carry them.
	Readings bool
}

// maxWaiting is the bytes of bins that may wait for an XCC, over all GPUs.
const maxWaiting = 96 << 20

// Binner turns the records and batches of a recording into blocks. A bin is given out as soon as
// every XCC has passed it. The bins of a GPU run from its first sample to its last, lost or not.
type Binner struct {
	header  *capture.Header
	options Options
	yield   func(*Block) error
	grid    binEdges

	streams []streamState
	series  []*openBins
	slabs   slabs
	// limit is the most bytes that the slabs may take.
	limit  int
	piece  Piece
	cutter cutter
	late   int64
}

// streamState is what is known of one of the header's streams.
type streamState struct {
	counters []capture.Counter
	// sums is counters, followed by the clock's counter if that is not one of them.
	sums []capture.Counter
	// slot is the stream's position among those of its GPU.
	slot int
	// series has one element for the whole GPU, or one for each XCC.
	series   []*openBins
	interval uint64
	clock    metrics.Clock
	// cycles is the position of the clock's counter in sums, or -1.
	cycles int
	// timed has the positions in counters of those that metrics also need in nanoseconds.
	timed []int
	pace  pace
}

// laneOf returns the series that an XCC adds to, and its lane there.
func (st *streamState) laneOf(xcc int, detail Detail) (*openBins, int) {
	if detail == GPU {
		return st.series[0], xcc
	}
	return st.series[xcc], 0
}

// New returns a Binner for a valid header. A block is lent to yield until it returns.
func New(h *capture.Header, o Options, yield func(*Block) error) *Binner {
	return newBinner(h, h.Devices, o, yield)
}

// NewOfGPU returns a Binner that is given only the records and batches of one GPU, which has a position in the header.
func NewOfGPU(h *capture.Header, device int, o Options, yield func(*Block) error) *Binner {
	// The GPUs deliver in turn, so each needs more than an even share of the memory.
	const mostShares = 3
	b := newBinner(h, h.Devices[device:][:1], o, yield)
	b.limit /= min(len(h.Devices), mostShares)
	return b
}

func newBinner(h *capture.Header, devices []capture.Device, o Options, yield func(*Block) error) *Binner {
	o.Every = min(max(o.Every, MinEvery), MaxEvery)
	// A reduced capture stores each XCC's bins in long runs, so every XCC must be waited for.
	if h.Reduced() {
		o.Patience = 0
	}
	b := &Binner{header: h, options: o, yield: yield, streams: make([]streamState, len(h.Streams)), limit: maxWaiting}
	b.grid = newBinEdges(h, o)
	for i := range devices {
		b.addDevice(&devices[i])
	}
	for _, s := range b.series {
		s.expect(b.grid.since(h.StartNs))
	}
	return b
}

func (b *Binner) addDevice(d *capture.Device) {
	block, first := &Block{GPU: d.Index, Readings: b.newReadings(d)}, len(b.series)
	if b.options.Detail == GPU {
		b.series = append(b.series, newOpenBins(block, -1, d.XCCs))
	} else {
		for xcc := range d.XCCs {
			b.series = append(b.series, newOpenBins(block, xcc, 1))
		}
	}
	for i := range b.header.Streams {
		described := &b.header.Streams[i]
		if described.GPU != d.Index {
			continue
		}
		s := streamState{
			counters: Counters(described, b.options.Detail), slot: len(block.Streams), series: b.series[first:],
			interval: uint64(described.Interval), clock: metrics.ClockOf(described), cycles: -1,
			pace: newPace(d, described, b.options.Every),
		}
		s.sums = slices.Clone(s.counters)
		if s.clock.Counter >= 0 {
			c := capture.Counters(described)[s.clock.Counter]
			if !slices.Contains(s.sums, c) {
				s.sums = append(s.sums, c)
			}
			s.cycles = slices.Index(s.sums, c)
		}
		if b.options.Detail != Instance {
			s.timed = s.clock.Timed
		}
		b.streams[i] = s
		out := Stream{Index: i, Counters: s.counters}
		out.Timed = make([][]uint64, len(s.timed))
		block.Streams = append(block.Streams, out)
	}
}

// Record takes any record. Only bins, readings and spans matter: nothing waits for the time that spans leave out.
// A reduced capture cannot be binned at Instance detail.
func (b *Binner) Record(record capture.Record) error {
	if r, ok := record.(*capture.Bins); ok {
		return b.addBins(r)
	}
	if r, ok := record.(*capture.Reading); ok {
		return b.addReading(r)
	}
	span, ok := record.(*capture.Span)
	// The bins of a reduced capture have the flags already, and may come after their span.
	if !ok || b.header.Reduced() {
		return nil
	}
	st := &b.streams[span.Stream]
	for _, s := range st.series {
		if span.Begin {
			s.expect(b.grid.since(span.Ns))
			continue
		}
		if s.lost(span.Missing) {
			b.markLoss(s, st, b.grid.since(span.Ns))
		}
		s.stop(b.grid.since(span.Ns))
		if err := b.advance(s); err != nil {
			return err
		}
	}
	return nil
}

// markLoss has a series run on to the end of a span whose last samples were lost, and flags the gap
// there, as no sample follows that could.
func (b *Binner) markLoss(s *openBins, st *streamState, t int64) {
	g := &b.grid
	reached := slices.MinFunc(s.lanes, func(a, b lane) int { return cmp.Compare(a.last, b.last) }).last
	if t <= g.from || reached >= g.to {
		return
	}
	bin := g.bin(min(t, g.to) - 1)
	if bin >= s.open {
		s.slab(bin, st, &b.slabs).column(slabFlags)[bin&(pageBins-1)] |= capture.FlagGap
	}
}

// Batch takes samples. Those of one XCC should come in order.
func (b *Binner) Batch(batch *capture.Batch) error {
	b.Prepare(&b.piece, batch)
	return b.Add(&b.piece)
}

// Add is Batch for samples that have been through Prepare.
func (b *Binner) Add(p *Piece) error {
	if len(p.time) == 0 {
		return nil
	}
	st := &b.streams[p.stream]
	s, lane := st.laneOf(p.xcc, b.options.Detail)
	c := &b.cutter
	c.load(p, &b.grid, s.lanes[lane].last)
	for c.next(s.open) {
		c.addTo(s.slab(c.bin, st, &b.slabs), st)
		b.late += int64(c.late)
		if err := b.makeRoom(); err != nil {
			return err
		}
	}
	s.latest = c.time[len(c.time)-1]
	s.lanes[lane].cover(c.start, s.latest)
	return b.advance(s)
}

// advance gives out the bins that no XCC will add to.
func (b *Binner) advance(s *openBins) error {
	behind, ahead := int64(math.MaxInt64), int64(math.MinInt64)
	for _, l := range s.lanes {
		behind, ahead = min(behind, l.reached), max(ahead, l.reached)
	}
	if patience := int64(min(b.options.Patience, MaxEvery)); patience > 0 && ahead > behind {
		behind = max(behind, ahead-patience)
	}
	return b.release(s, b.grid.bin(b.awaitReadings(s, behind)))
}

// makeRoom stops waiting for the oldest bins of the series that has the most.
func (b *Binner) makeRoom() error {
	for b.slabs.used > b.limit {
		most := b.series[0]
		for _, s := range b.series {
			if len(s.pages) > len(most.pages) {
				most = s
			}
		}
		if err := b.release(most, most.pages[0].first+pageBins); err != nil {
			return err
		}
	}
	return nil
}

// Close gives out the bins that are left.
func (b *Binner) Close() error {
	for _, s := range b.series {
		if err := b.release(s, math.MaxInt64); err != nil {
			return err
		}
	}
	return nil
}

// Late returns how many samples were counted in a later bin than their own. See FlagLate.
func (b *Binner) Late() int64 { return b.late }
