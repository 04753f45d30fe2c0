package zoom

import (
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/grid"
	"github.com/rocspm/rocspm/internal/reduce/readings"
)

// gpuLayer describes the cells of one GPU. A cell has a row of sums for each XCC, and then the greatest
// bin and the negated least bin of each series.
type gpuLayer struct {
	// position is that of the layer in the grid, and device that of its GPU in the header.
	position, device int
	shape            grid.Shape
	xccs             int
	// series is the figures that do not grow with time.
	series []bins.Figure

	// xccBinner sums each XCC over bins of xccBinNs, which follows the width of the cells.
	xccBinner *bins.Binner
	xccBinNs  int64
	// ofBins evaluates the series over the finest bins, for the extremes.
	ofBins *bins.Evaluator[uint64]
	// whole and oneXCC describe the rows of the whole GPU and of a single XCC.
	whole, oneXCC rowKind

	// sensed is the series of its sensors, which come from readings and not from the cells.
	sensed   []bins.Figure
	readings *readings.Log
}

// rowKind is the layout of some rows of sums, and the metrics that they give.
type rowKind struct {
	layout *metrics.Layout
	set    *metrics.Set
}

// rowEvaluator evaluates some series over the rows in its sheet.
type rowEvaluator struct {
	*bins.Evaluator[float64]
	layout *metrics.Layout
	sheet  *metrics.Sheet
}

// evaluator works out only the series that are named. Each frame has its own, so that several can be made at once.
func (g *gpuLayer) evaluator(kind rowKind, names []string) rowEvaluator {
	unnamed := func(f bins.Figure) bool { return !slices.Contains(names, f.Name) }
	named := slices.DeleteFunc(slices.Clone(g.series), unnamed)
	return rowEvaluator{bins.NewEvaluator[float64](named, kind.set), kind.layout, metrics.NewSheet(0, kind.layout)}
}

func newLayer(h *capture.Header, d *capture.Device, position int) (*gpuLayer, error) {
	whole, err := bins.NewSet(h, d.Index, bins.GPU, h.Metrics)
	if err != nil {
		return nil, err
	}
	oneXCC, err := bins.NewSet(h, d.Index, bins.XCC, h.Metrics)
	if err != nil {
		return nil, err
	}
	g := &gpuLayer{position: position, xccs: d.XCCs}
	g.series = slices.DeleteFunc(bins.Figures(h, d.Index, whole), func(f bins.Figure) bool { return f.Total })
	g.ofBins = bins.NewEvaluator[uint64](g.series, whole)
	g.whole = rowKind{bins.NewLayout(h, d.Index, bins.GPU), whole}
	g.oneXCC = rowKind{bins.NewLayout(h, d.Index, bins.XCC), oneXCC}
	g.shape = grid.Shape{Sums: g.xccs * g.oneXCC.layout.Width, Maxima: 2 * len(g.series)}
	return g, nil
}

// rowOf returns the row of one XCC in a cell.
func (g *gpuLayer) rowOf(cell []float32, xcc int) []float32 {
	width := g.oneXCC.layout.Width
	return cell[xcc*width:][:width]
}

// addSums takes the bins of one XCC, each of which lies within a cell.
func (v *Overview) addSums(b *bins.Block) error {
	g, origin := v.gpus[b.GPU], v.origin()
	v.mu.Lock()
	defer v.mu.Unlock()
	for row := range b.Rows {
		for slot := range b.Streams {
			if c := b.Counts(slot); c.Sampled(row) {
				cell, _ := v.grid.At(g.position, b.Time[row]-b.Duration[row]-origin)
				metrics.AddWindows(g.rowOf(cell, b.XCC), &g.oneXCC.layout.Streams[slot], c, row, row+1)
			}
		}
	}
	return nil
}

// AddBlock takes bins of a whole GPU that are as wide as Options.Bin, and keeps their extremes.
func (v *Overview) AddBlock(b *bins.Block) {
	g, origin := v.gpus[b.GPU], v.origin()
	if g == nil { // A GPU that is not held still has a bin where its samples were lost.
		return
	}
	g.ofBins.Eval(b.Rows, b.Counts)
	values, seconds := g.ofBins.Values, g.ofBins.Seconds
	least := bins.LeastSeconds(int64(v.options.Bin), g.xccs)
	v.mu.Lock()
	defer v.mu.Unlock()
	for from := 0; from < b.Rows; {
		if b.Coverage(from) == 0 {
			from++
			continue
		}
		ns := b.Time[from] - b.Duration[from] - origin
		cell, cellEnd := v.grid.At(g.position, ns)
		to := from + 1
		for to < b.Rows && b.Time[to]-origin <= cellEnd && b.Coverage(to) > 0 {
			to++
		}
		for i := range values {
			widen(cell[g.shape.Sums+2*i:], values[i][from:to], seconds[i][from:to], b.Flags[from:to], least)
		}
		v.begin = min(v.begin, ns)
		v.end = max(v.end, b.Time[to-1]-origin)
		from = to
	}
}

// widen takes into a pair of extremes the values that were sampled for at least leastSeconds. It leaves out the
// bins that hold late samples, whose values are of another time.
func widen(extremes []float32, values, seconds []float64, flags []uint8, leastSeconds float64) {
	most, least := float64(extremes[0]), -float64(extremes[1])
	for row, v := range values { // NaN passes neither test.
		if v > most && seconds[row] >= leastSeconds && flags[row]&bins.FlagLate == 0 {
			most = v
		}
		if v < least && seconds[row] >= leastSeconds && flags[row]&bins.FlagLate == 0 {
			least = v
		}
	}
	extremes[0], extremes[1] = float32(most), -float32(least)
}
