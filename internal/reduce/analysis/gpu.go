package analysis

import (
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// The sums of a cell of time begin with these. Each stream's follow, from stream.offset.
const (
	sumKinds    = 0 // nanoseconds of each Kind
	sumDoubtful = int(Kinds)
	sumStreams  = sumDoubtful + 1
)

// The sums of one stream.
const (
	sumSeconds = iota
	sumCycles
	sumCounters // and after them the timed ones
)

// gpu gathers the figures of one device. Its times count from origin.
type gpu struct {
	header  *capture.Header
	device  *capture.Device
	from    time.Duration
	binNs   int64
	streams []*stream
	sums    int // in a cell

	set       *metrics.Set
	figures   []bins.Figure           // the metrics, then the lone counters
	evaluator *bins.Evaluator[uint64] // nil while it is not needed
	series    []*series               // for each of figures
	signals   [signalCount]signalSource
	wraps     bool // a counter may have wrapped

	cells      grid           // with the greatest and least bin of each series
	begin, end int64          // of the sampled bins
	sampled    capture.Bounds // by the samples of a reduced capture so far, whose bins reach further
	windows    windows
	tracker    *tracker
	lostUntil  int64 // the end of the last bin after a gap
	stoppedNs  int64 // of the bins in which nothing was counting

	dispatches *dispatchLog
	dead       bool // see neverCounted

	scratch bins.Block
	runs    []run
}

// series is a figure and its values.
type series struct {
	*bins.Figure
	histogram *histogram

	values, seconds []float64 // of the block last evaluated
}

// run is the rows of a block that share a cell or a window.
type run struct{ from, to int }

func newGPU(h *capture.Header, d *capture.Device, o Options, binNs int64) (*gpu, error) {
	among := len(h.Devices) * max(o.Captures, 1)
	g := &gpu{
		header: h, device: d, from: o.From, binNs: binNs, sums: sumStreams, begin: math.MaxInt64, end: math.MinInt64,
		sampled: capture.Bounds{FromNs: math.MaxInt64, ToNs: math.MinInt64},
		tracker: newTracker(min(max(phaseBudget/among, leastPhases), mostPhases)),
	}
	g.tracker.shortestNs = max(g.tracker.shortestNs, binNs)
	var err error
	if g.set, err = bins.NewSet(h, d.Index, bins.GPU, h.Metrics); err != nil {
		return nil, err
	}
	g.figures = slices.DeleteFunc(bins.Figures(h, d.Index, g.set), func(f bins.Figure) bool {
		return f.Column != nil && !f.Lone
	})
	g.figures = slices.Clone(g.figures) // a report may hold thousands
	for i := range g.figures {
		g.series = append(g.series, &series{Figure: &g.figures[i], histogram: &histogram{}})
	}
	for i := range h.Streams {
		if h.Streams[i].GPU == d.Index {
			g.addStream(newStream(g, i))
		}
	}
	g.findSignals()

	budget, most := sparkBudget, sparkCells
	if o.Zoom {
		budget, most = gridBudget, mostCells
	}
	cells := min(max(budget/among/(g.sums+2*len(g.series)), leastCells), most)
	g.cells = grid{width: binNs, limit: cells, sums: g.sums, maxima: 2 * len(g.series)}
	return g, nil
}

func (g *gpu) addStream(s *stream) {
	g.streams = append(g.streams, s)
	s.offset = g.sums
	g.sums += sumCounters + len(s.counters) + len(s.clock.Timed)
	for _, c := range s.counters {
		g.wraps = g.wraps || mayWrap(s.Stream, &s.Columns[c.From])
	}
}

// origin is the CLOCK_BOOTTIME at which the first bin of the range begins.
func (g *gpu) origin() int64 { return g.header.StartNs + int64(g.from) }

// eval sets the values and seconds of every series.
func (g *gpu) eval(b *bins.Block) {
	if g.evaluator == nil {
		g.evaluator = bins.NewEvaluator[uint64](g.figures, g.set)
	}
	g.evaluator.Eval(b.Rows, b.Counts)
	for i, s := range g.series {
		s.values, s.seconds = g.evaluator.Values[i], g.evaluator.Seconds[i]
	}
}

// evalCells is eval for cells, given as their rows one after another.
func (g *gpu) evalCells(data []float64, stride int) {
	b := &g.scratch
	b.Rows = len(data) / stride
	b.Streams = simd.Resize(b.Streams, len(g.streams))
	for slot, s := range g.streams {
		to := &b.Streams[slot]
		to.Seconds = simd.Resize(to.Seconds, b.Rows)
		to.Cycles = simd.Resize(to.Cycles, b.Rows)
		to.Samples = simd.Resize(to.Samples, b.Rows)
		// Timed follows Sums in the same memory, as it does in a cell.
		columns := simd.Resize(to.Sums, len(s.counters)+len(s.clock.Timed))
		to.Sums, to.Timed = columns[:len(s.counters)], columns[len(s.counters):]
		for c := range columns {
			columns[c] = simd.Resize(columns[c], b.Rows)
		}
		for row := range b.Rows {
			sums := data[row*stride+s.offset:]
			to.Seconds[row] = sums[sumSeconds]
			to.Cycles[row] = sums[sumCycles]
			to.Samples[row] = 0
			for c := range columns {
				columns[c][row] = uint64(sums[sumCounters+c])
			}
		}
	}
	g.eval(b)
}

func (g *gpu) addBlock(b *bins.Block) {
	g.eval(b)
	// Rounding rules a bin that holds only the edge of a sample, so it is no peak and no percentile.
	least := float64(g.binNs) / 2e9 / float64(g.device.XCCs)
	thin := func(seconds float64) bool { return seconds < least }
	covered := len(b.Streams) == 1 && !slices.ContainsFunc(b.Streams[0].Seconds, thin)
	for _, s := range g.series {
		if s.Total {
			continue
		}
		for row := 0; !covered && row < b.Rows; row++ {
			if s.seconds[row] < least {
				s.values[row] = math.NaN()
			}
		}
		s.histogram.add(s.values)
	}
	g.findRuns(b)
	g.addFlags(b)
	origin := g.origin()
	for _, r := range g.runs {
		g.begin = min(g.begin, g.clip(b.Time[r.from]-b.Duration[r.from])-origin)
		g.end = max(g.end, g.clip(b.Time[r.to-1])-origin)
		for from := r.from; from < r.to; {
			ns := b.Time[from] - b.Duration[from] - origin
			cell, end := g.cells.at(ns)
			to := from + min(r.to-from, int(bins.CeilDiv(end-ns, g.binNs)))
			g.addSums(cell, b, from, to)
			g.addExtremes(cell[g.sums:], from, to)
			from = to
		}
		g.addWindows(b, r)
	}
	g.judgeWindows(false)
}

// clip holds the edge of a bin of a reduced capture within the time of its samples.
func (g *gpu) clip(ns int64) int64 {
	if g.sampled.FromNs > g.sampled.ToNs {
		return ns
	}
	return min(max(ns, g.sampled.FromNs), g.sampled.ToNs)
}

func (g *gpu) addFlags(b *bins.Block) {
	for row, flags := range b.Flags {
		if flags&capture.FlagGap != 0 {
			g.lostUntil = b.Time[row] - g.origin()
		}
		if flags&bins.FlagNotCounting != 0 {
			g.stoppedNs += b.Duration[row]
		}
	}
}

// shrink frees what a finished analysis has no more use for, as a report may hold thousands.
func (g *gpu) shrink() {
	for _, s := range g.series {
		s.histogram, s.values, s.seconds = nil, nil, nil
	}
	for _, s := range g.streams {
		s.tallies, s.binned = nil, nil
	}
	g.evaluator = nil
	g.windows, g.scratch, g.runs = windows{}, bins.Block{}, nil
	g.tracker.phases = nil
}

// findRuns lists the stretches of sampled bins.
func (g *gpu) findRuns(b *bins.Block) {
	g.runs = g.runs[:0]
	for row := range b.Rows {
		sampled := false
		for i := range b.Streams {
			sampled = sampled || b.Streams[i].Sampled(row)
		}
		if n := len(g.runs) - 1; sampled && n >= 0 && g.runs[n].to == row {
			g.runs[n].to++
		} else if sampled {
			g.runs = append(g.runs, run{row, row + 1})
		}
	}
}

// addSums adds some rows of a block to a cell.
func (g *gpu) addSums(cell []float64, b *bins.Block, from, to int) {
	for slot, s := range g.streams {
		in, sums := &b.Streams[slot], cell[s.offset:]
		sums[sumSeconds] += sum(in.Seconds[from:to])
		sums[sumCycles] += sum(in.Cycles[from:to])
		for c, column := range in.Sums {
			sums[sumCounters+c] += float64(sum(column[from:to]))
		}
		for c, column := range in.Timed {
			sums[sumCounters+len(in.Sums)+c] += float64(sum(column[from:to]))
		}
	}
}

func (g *gpu) addExtremes(extremes []float64, from, to int) {
	for i, s := range g.series {
		if s.Total {
			continue
		}
		most, least := extremes[2*i], -extremes[2*i+1]
		for _, v := range s.values[from:to] { // NaN passes neither test
			if v > most {
				most = v
			}
			if v < least {
				least = v
			}
		}
		extremes[2*i], extremes[2*i+1] = most, -least
	}
}

// seconds returns the sampled time of a cell, over all streams.
func (g *gpu) seconds(cell []float64) (seconds float64) {
	for _, s := range g.streams {
		seconds += cell[s.offset+sumSeconds]
	}
	return seconds
}

func sum[T int64 | uint64 | float64](values []T) (total T) {
	for _, v := range values {
		total += v
	}
	return total
}
