package zoom

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// grid is equal cells of time, the same for all GPUs. When a time does not fit, they double in width.
type grid struct {
	width int64
	first int64 // the first cell's beginning, in widths
	cells int
	limit int
	gpus  []*gpu
}

// at returns a GPU's cell for a time.
func (r *grid) at(g *gpu, ns int64) []float32 {
	n := bins.FloorDiv(ns, r.width)
	if r.cells == 0 {
		r.first = n
	}
	for max(n+1, r.first+int64(r.cells))-min(n, r.first) > int64(r.limit) {
		r.double()
		n = bins.FloorDiv(ns, r.width)
	}
	if before, after := int(max(r.first-n, 0)), max(int(n-r.first)+1-r.cells, 0); before+after > 0 {
		for _, each := range r.gpus {
			each.cells = slices.Insert(each.cells, 0, make([][]float32, before)...)
			each.cells = append(each.cells, make([][]float32, after)...)
		}
		r.first -= int64(before)
		r.cells += before + after
	}
	cell := &g.cells[n-r.first]
	if *cell == nil {
		*cell = g.newCell()
	}
	return *cell
}

func (r *grid) double() {
	odd := int(r.first & 1)
	r.first >>= 1
	r.width *= 2
	r.cells = (r.cells + odd + 1) / 2
	for _, g := range r.gpus {
		wider := make([][]float32, r.cells)
		for i, cell := range g.cells {
			if into := &wider[(i+odd)/2]; *into == nil {
				*into = cell
			} else if cell != nil {
				merge(*into, cell, g.sums)
			}
		}
		g.cells = wider
	}
}

// newCell returns a cell with no time in it. It has each XCC's sums, stream after stream, then the
// greatest bin and the negated least of each series.
func (g *gpu) newCell() []float32 {
	cell := make([]float32, g.size)
	for i := g.sums; i < len(cell); i++ {
		cell[i] = float32(math.Inf(-1))
	}
	return cell
}

func merge[T float32 | float64](into []T, cell []float32, sums int) {
	into = into[:len(cell)]
	for i, v := range cell[:sums] {
		into[i] += T(v)
	}
	for i := sums; i < len(cell); i++ {
		if v := T(cell[i]); v > into[i] {
			into[i] = v
		}
	}
}

// addSums takes the bins of one XCC, each of which lies within a cell.
func (v *Overview) addSums(b *bins.Block) error {
	g, origin := v.gpus[b.GPU], v.origin()
	for row := range b.Rows {
		for slot := range b.Streams {
			if c := &b.Streams[slot].Counts; c.Sampled(row) {
				cell := v.grid.at(g, b.Time[row]-b.Duration[row]-origin)
				addRow(cell[b.XCC*g.xccSize+g.streams[slot].offset:], c, row)
			}
		}
	}
	return nil
}

// addRow adds a row of counts to a stream's sums: its seconds, its cycles, and then its columns.
func addRow[T float32 | float64](sums []T, c *metrics.Counts[uint64], row int) {
	sums[0] += T(c.Seconds[row])
	sums[1] += T(c.Cycles[row])
	sums = sums[2:]
	for i, column := range c.Sums {
		sums[i] += T(int64(column[row]))
	}
	for i, column := range c.Timed {
		sums[len(c.Sums)+i] += T(int64(column[row]))
	}
}

// addExtremes takes the finest bins of a GPU.
func (v *Overview) addExtremes(b *bins.Block) error {
	g, origin, bin := v.gpus[b.GPU], v.origin(), int64(v.options.Bin)
	g.fine.Eval(b.Rows, b.Counts)
	values, seconds := g.fine.Values, g.fine.Seconds
	// Rounding rules a bin that holds only the edge of a sample.
	thin := float64(bin) / 2e9 / float64(g.xccs)
	for from := 0; from < b.Rows; {
		if b.Coverage(from) == 0 {
			from++
			continue
		}
		ns := b.Time[from] - b.Duration[from] - origin
		extremes := v.grid.at(g, ns)[g.sums:]
		cellEnd := (bins.FloorDiv(ns, v.grid.width) + 1) * v.grid.width
		to := from + 1
		for to < b.Rows && b.Time[to]-origin <= cellEnd && b.Coverage(to) > 0 {
			to++
		}
		for i := range values {
			widen(extremes[2*i:], values[i][from:to], seconds[i][from:to], thin)
		}
		g.begin = min(g.begin, ns)
		g.end = max(g.end, b.Time[to-1]-origin)
		from = to
	}
	return nil
}

func widen(extremes []float32, values, seconds []float64, thin float64) {
	most, least := float64(extremes[0]), -float64(extremes[1])
	for row, v := range values { // NaN passes neither test
		if v > most && seconds[row] >= thin {
			most = v
		}
		if v < least && seconds[row] >= thin {
			least = v
		}
	}
	extremes[0], extremes[1] = float32(most), -float32(least)
}
