package analysis

import (
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/grid"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// cellShape says where things are in a cell of time. A cell begins with a row of the GPU's layout.
type cellShape struct {
	// kinds is the position of the nanoseconds of each Kind.
	kinds int
	// extremes is the position of the greatest bin and the negated least bin of each figure.
	extremes int
}

// gpuAnalyser gathers the figures of one device. Its times count from origin.
type gpuAnalyser struct {
	header *capture.Header
	device *capture.Device
	// from is the beginning of the window that is analysed.
	from    time.Duration
	binNs   int64
	layout  *metrics.Layout
	streams []*streamTotals
	// binner is nil once it has been closed.
	binner *bins.Binner
	times  timeCheck
	slice  capture.Batch

	set *metrics.Set
	// figures has the metrics, and then the counters that no metric reads.
	figures []*trackedFigure
	signals [verdict.SignalCount]signalSource
	// ofBins and ofRows evaluate the figures over blocks and over rows of sums. Both are nil while they
	// are not needed.
	ofBins *bins.Evaluator[uint64]
	ofRows *bins.Evaluator[float64]
	sheet  *metrics.Sheet
	// wraps is set if some counter may have wrapped.
	wraps bool

	cells *grid.Grid[float64]
	shape cellShape
	// blocks is the most blocks of time that uncertainties are estimated from. It depends on nothing but
	// the number of GPUs in the capture, and the limit of cells is no lower until they have been estimated.
	blocks int
	// keptCells is the most cells that remain for drawing timelines, once the figures have been taken.
	keptCells int
	// begin and end enclose the sampled bins.
	begin, end int64
	// sampled encloses the samples of a reduced capture so far. Its bins reach further.
	sampled capture.Bounds
	windows pendingWindows
	tracker *phaseTracker
	// lostUntil is the end of the last bin that followed a gap.
	lostUntil int64
	// stoppedNs is the time of the bins in which nothing was counting.
	stoppedNs int64

	sensors *sensors
	users   userLog

	dispatches *dispatchLog
	// dead is set if the counters never counted: see neverCounted.
	dead bool

	// sampledRows lists the stretches of sampled bins in the block last taken.
	sampledRows []rowRange
}

// trackedFigure is a figure with the values that it has had.
type trackedFigure struct {
	bins.Figure
	histogram *histogram
	// values and seconds are the figure and its sampled time in each of the bins or rows last evaluated.
	values, seconds []float64
}

// rowRange is the rows of a block from from up to to.
type rowRange struct{ from, to int }

// A capture's budgets are shared among its GPUs, each of which gets between a least and a most.
const (
	blockBudget, leastBlocks, mostBlocks = 2048, 128, 1024
	phaseBudget, leastPhases, mostPhases = 32768, 64, 8192
	// cellBudget is in numbers. It gives the tracks of a trace in JSON a few thousand points.
	cellBudget, mostCells = 1 << 18, 16384
	// keptBudget is the numbers that the cells of all finished analyses hold together.
	keptBudget, leastKeptCells = 1 << 20, 64
)

func newGPUAnalyser(h *capture.Header, d *capture.Device, o *Options, binNs int64) (*gpuAnalyser, error) {
	gpus := len(h.Devices)
	g := &gpuAnalyser{
		header: h, device: d, from: o.From, binNs: binNs, layout: metrics.NewLayout(h, *d),
		begin: math.MaxInt64, end: math.MinInt64, times: newTimeCheck(),
		sampled: capture.Bounds{FromNs: math.MaxInt64, ToNs: math.MinInt64},
		blocks:  min(max(blockBudget/gpus, leastBlocks), mostBlocks),
		tracker: newPhaseTracker(min(max(phaseBudget/gpus, leastPhases), mostPhases)),
	}
	g.sensors = newSensors(h, d, o)
	g.tracker.shortestNs = max(g.tracker.shortestNs, binNs)
	var err error
	if g.set, err = metrics.NewSet(h, *d, h.Metrics); err != nil {
		return nil, err
	}
	for _, f := range bins.Figures(h, d.Index, g.set) {
		if f.Column == nil || f.Lone {
			g.figures = append(g.figures, &trackedFigure{Figure: f, histogram: &histogram{}})
		}
	}
	for i := range g.layout.Streams {
		s := newStreamTotals(h, &g.layout.Streams[i])
		g.streams = append(g.streams, s)
		for _, c := range s.Counters {
			g.wraps = g.wraps || s.mayWrap(c)
		}
	}
	g.findSignals()

	g.shape = cellShape{kinds: g.layout.Width, extremes: g.layout.Width + int(Kinds)}
	numbers := min(cellBudget, keptBudget/max(o.Captures, 1))
	g.keptCells = min(max(numbers/gpus/g.cellSize(), leastKeptCells), mostCells)
	cells := g.keptCells
	if !o.Uncompared {
		cells = max(cells, g.blocks)
	}
	g.cells = grid.New[float64](binNs, cells, grid.Shape{Sums: g.shape.extremes, Maxima: 2 * len(g.figures)})
	return g, nil
}

func (g *gpuAnalyser) cellSize() int { return g.shape.extremes + 2*len(g.figures) }

// origin is the CLOCK_BOOTTIME at which the first bin of the range begins.
func (g *gpuAnalyser) origin() int64 { return g.header.StartNs + int64(g.from) }

func newEvaluator[T metrics.Count](g *gpuAnalyser) *bins.Evaluator[T] {
	figures := make([]bins.Figure, len(g.figures))
	for i, f := range g.figures {
		figures[i] = f.Figure
	}
	return bins.NewEvaluator[T](figures, g.set)
}

// evalBins sets the values and seconds of every figure to those of the bins of a block.
func (g *gpuAnalyser) evalBins(b *bins.Block) {
	if g.ofBins == nil {
		g.ofBins = newEvaluator[uint64](g)
	}
	g.ofBins.Eval(b.Rows, b.Counts)
	for i, f := range g.figures {
		f.values, f.seconds = g.ofBins.Values[i], g.ofBins.Seconds[i]
	}
}

// evalRows is evalBins for rows of sums, or cells. A row that is nil has no samples.
func (g *gpuAnalyser) evalRows(rows ...[]float64) {
	if g.ofRows == nil {
		g.ofRows, g.sheet = newEvaluator[float64](g), metrics.NewSheet(0, g.layout)
	}
	g.sheet.Reset(len(rows))
	for line, row := range rows {
		if row != nil {
			g.sheet.Add(line, row)
		}
	}
	g.ofRows.Eval(len(rows), g.sheet.Counts)
	for i, f := range g.figures {
		f.values, f.seconds = g.ofRows.Values[i], g.ofRows.Seconds[i]
	}
}

// dropEvaluators frees the memory of the last evaluation.
func (g *gpuAnalyser) dropEvaluators() {
	g.ofBins, g.ofRows, g.sheet = nil, nil, nil
	for _, f := range g.figures {
		f.values, f.seconds = nil, nil
	}
}

func (g *gpuAnalyser) addBlock(b *bins.Block) {
	g.evalBins(b)
	least := bins.LeastSeconds(g.binNs, g.device.XCCs)
	thin := func(seconds float64) bool { return seconds < least }
	covered := len(b.Streams) == 1 && !slices.ContainsFunc(b.Streams[0].Seconds, thin)
	for _, s := range g.figures {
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
	g.findSampledRows(b)
	g.addFlags(b)
	origin := g.origin()
	for _, r := range g.sampledRows {
		g.begin = min(g.begin, g.clip(b.Time[r.from]-b.Duration[r.from])-origin)
		g.end = max(g.end, g.clip(b.Time[r.to-1])-origin)
		for from := r.from; from < r.to; {
			ns := b.Time[from] - b.Duration[from] - origin
			cell, end := g.cells.At(0, ns)
			to := from + min(r.to-from, int(bins.CeilDiv(end-ns, g.binNs)))
			b.AddTo(cell, g.layout, from, to)
			g.addExtremes(cell[g.shape.extremes:], from, to)
			from = to
		}
		g.addWindows(b, r)
	}
	g.judgeWindows(false)
}

// clip holds the edge of a bin of a reduced capture within the time of its samples.
func (g *gpuAnalyser) clip(ns int64) int64 {
	if g.sampled.FromNs > g.sampled.ToNs {
		return ns
	}
	return min(max(ns, g.sampled.FromNs), g.sampled.ToNs)
}

func (g *gpuAnalyser) addFlags(b *bins.Block) {
	for row, flags := range b.Flags {
		if flags&capture.FlagGap != 0 {
			g.lostUntil = b.Time[row] - g.origin()
		}
		if flags&bins.FlagNotCounting != 0 {
			g.stoppedNs += b.Duration[row]
		}
	}
}

// shrink frees what a finished analysis has no more use for, since a report may hold thousands.
func (g *gpuAnalyser) shrink() {
	g.dropEvaluators()
	g.sensors.shrink()
	for _, f := range g.figures {
		f.histogram = nil
	}
	for _, s := range g.streams {
		s.tallies, s.binned = nil, nil
	}
	g.slice = capture.Batch{}
	g.windows, g.sampledRows, g.tracker, g.dispatches = pendingWindows{}, nil, nil, nil
	g.cells.Shrink(g.keptCells)
}

// findSampledRows sets sampledRows.
func (g *gpuAnalyser) findSampledRows(b *bins.Block) {
	g.sampledRows = g.sampledRows[:0]
	for row := range b.Rows {
		sampled := false
		for i := range b.Streams {
			sampled = sampled || b.Streams[i].Sampled(row)
		}
		if n := len(g.sampledRows) - 1; sampled && n >= 0 && g.sampledRows[n].to == row {
			g.sampledRows[n].to++
		} else if sampled {
			g.sampledRows = append(g.sampledRows, rowRange{row, row + 1})
		}
	}
}

func (g *gpuAnalyser) addExtremes(extremes []float64, from, to int) {
	for i, s := range g.figures {
		if s.Total {
			continue
		}
		most, least := extremes[2*i], -extremes[2*i+1]
		for _, v := range s.values[from:to] { // NaN passes neither test.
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

func sum[T int64 | uint64 | float64](values []T) (total T) {
	for _, v := range values {
		total += v
	}
	return total
}
