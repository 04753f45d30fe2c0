package kernels

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// class is the GPUs whose sums can simply be added: the same streams on the same product.
type class struct {
	key     string
	xccs    int
	metrics *metrics.Set
	streams []streamClass
}

type streamClass struct {
	counters []capture.Counter
	keys     []string // of each in Entry.Counters
	interval int
	clock    metrics.Clock
}

func newStreamClass(s *capture.Stream) streamClass {
	stream := streamClass{counters: capture.Counters(s), interval: s.Interval, clock: metrics.ClockOf(s)}
	for _, counter := range stream.counters {
		if s.Columns[counter.From].Partial {
			counter.Name += partialSuffix
		}
		stream.keys = append(stream.keys, counter.Name)
	}
	return stream
}

// width returns the number of its sums.
func (s *streamClass) width() int { return sumCounters + len(s.counters) + len(s.clock.Timed) }

// countsIdle reports whether one of its sums is of a counter that is known to count between kernels.
func (s *streamClass) countsIdle(sum int) bool {
	at := sum - sumCounters
	if at >= len(s.counters) {
		at = s.clock.Timed[at-len(s.counters)]
	}
	return s.counters[at].Name == metrics.ClockCounter || s.counters[at].Name == metrics.BusyCounter
}

// partialSuffix ends the name of a counter that lacks some instances.
const partialSuffix = " (some instances)"

func newClass(h *capture.Header, d capture.Device) (*class, error) {
	set, err := metrics.NewSet(h, d, h.Metrics)
	if err != nil {
		return nil, err
	}
	c := &class{xccs: d.XCCs, metrics: set}
	for i := range h.Streams {
		s := &h.Streams[i]
		if s.GPU != d.Index {
			continue
		}
		c.streams = append(c.streams, newStreamClass(s))
	}
	c.key = fmt.Sprintf("%q %d %d %d %v %q", d.Target, d.XCCs, d.SEs, d.CUs, c.streams, h.Metrics)
	return c, nil
}

// sheet is the sums of some streams as columns, on which a pool evaluates metrics.
type sheet struct {
	rows    int
	first   map[string]int // from a class's key to its first stream
	sets    []*metrics.Set
	streams []*metrics.Counts[float64]
	cells   [][]float64 // the memory of each of streams
	pool    *metrics.Pool[float64]
}

func newSheet(rows int) *sheet { return &sheet{rows: rows, first: map[string]int{}} }

// include returns the first stream of a class. No new class may follow eval.
func (s *sheet) include(c *class) int {
	first, known := s.first[c.key]
	if known {
		return first
	}
	first = len(s.streams)
	s.first[c.key] = first
	s.sets = append(s.sets, c.metrics)
	for _, stream := range c.streams {
		cells := make([]float64, stream.width()*s.rows)
		columns := slices.Collect(slices.Chunk(cells, s.rows))
		timed := sumCounters + len(stream.counters)
		s.cells = append(s.cells, cells)
		s.streams = append(s.streams, &metrics.Counts[float64]{
			Seconds: columns[sumNs], Cycles: columns[sumRows], Sums: columns[sumCounters:timed], Timed: columns[timed:],
		})
	}
	return first
}

// add adds a multiple of the sums of one stream of a class, whose first stream is given, to a row.
func (s *sheet) add(row int, c *class, first, slot int, sums []float64, factor float64) {
	stream, cells := &c.streams[slot], s.cells[first+slot]
	counted, perXCC := 0.0, factor/float64(c.xccs)
	if stream.clock.Counter >= 0 {
		counted = sums[sumCounters+stream.clock.Counter]
	}
	cells[sumNs*s.rows+row] += perXCC * sums[sumNs] / 1e9
	cells[sumRows*s.rows+row] += perXCC * stream.clock.Cycles(counted, sums[sumRows]*float64(stream.interval))
	for i := sumCounters; i < len(sums); i++ {
		cells[i*s.rows+row] += factor * sums[i]
	}
}

// eval leaves the metrics of every row in pool.
func (s *sheet) eval() {
	if s.pool == nil {
		s.pool = metrics.NewPool[float64](s.sets...)
	}
	s.pool.Eval(s.rows, func(stream int) *metrics.Counts[float64] { return s.streams[stream] })
}

func (s *sheet) clear() {
	for _, cells := range s.cells {
		clear(cells)
	}
}

// gauge is a sheet for the pieces of a GPU's meter, some at a time.
type gauge struct {
	*sheet
	gpu       *gpu
	sampledNs []float64 // of each row so far
}

func newGauge(g *gpu) *gauge {
	const rows = 250 // a power of two would put a row's cells in one set of the cache
	s := newSheet(rows)
	for _, stream := range g.streams {
		s.include(stream.class)
	}
	s.eval()
	return &gauge{sheet: s, gpu: g}
}

// add fills the next row with a piece's sums.
func (g *gauge) add(sums []float64) {
	ns := 0.0
	for slot, s := range g.gpu.streams {
		own := g.gpu.meter.of(sums, slot)
		g.sheet.add(len(g.sampledNs), s.class, 0, slot, own, 1)
		ns += own[sumNs] / float64(s.xccs)
	}
	g.sampledNs = append(g.sampledNs, ns)
}

func (g *gauge) full() bool { return len(g.sampledNs) == g.rows }

func (g *gauge) reset() {
	g.clear()
	g.sampledNs = g.sampledNs[:0]
}
