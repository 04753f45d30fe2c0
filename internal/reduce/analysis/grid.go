package analysis

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// grid is a bounded number of equal cells of time, each a row of numbers. When a time does not
// fit, the cells double in width. Their edges are always multiples of that width.
type grid struct {
	width int64
	first int64 // the first cell's beginning, in widths
	limit int
	// A row is so many sums, then so many maxima. A minimum is kept as the maximum of the negated.
	sums, maxima int
	data         []float64
}

func (g *grid) stride() int { return g.sums + g.maxima }
func (g *grid) cells() int  { return len(g.data) / g.stride() }

func (g *grid) row(i int) []float64 { return g.data[i*g.stride():][:g.stride()] }

// at returns the row of the cell that holds a time, and when that cell ends.
func (g *grid) at(ns int64) (row []float64, endNs int64) {
	cell := bins.FloorDiv(ns, g.width)
	if len(g.data) == 0 {
		g.first = cell
	}
	for max(cell+1, g.first+int64(g.cells()))-min(cell, g.first) > int64(g.limit) {
		g.double()
		cell = bins.FloorDiv(ns, g.width)
	}
	if cell < g.first {
		g.data = append(g.grow(nil, int(g.first-cell)), g.data...)
		g.first = cell
	}
	if missing := int(cell-g.first) + 1 - g.cells(); missing > 0 {
		g.data = g.grow(g.data, missing)
	}
	return g.row(int(cell - g.first)), (cell + 1) * g.width
}

// grow appends empty rows.
func (g *grid) grow(data []float64, rows int) []float64 {
	at, size := len(data), rows*g.stride()
	if at+size > cap(data) { // doubling, but never beyond the limit
		data = slices.Grow(data, max(size, min(at, g.limit*g.stride()-at)))
	}
	for data = data[:at+size]; at < len(data); at += g.stride() {
		clear(data[at : at+g.sums])
		simd.Fill(data[at+g.sums:at+g.stride()], math.Inf(-1))
	}
	return data
}

// forget empties every row.
func (g *grid) forget() { g.data = g.grow(g.data[:0], g.cells()) }

func (g *grid) merge(into, from []float64) {
	for i := range g.sums {
		into[i] += from[i]
	}
	for i := g.sums; i < len(into); i++ {
		into[i] = max(into[i], from[i])
	}
}

func (g *grid) double() {
	odd, cells := int(g.first&1), g.cells()
	for i := 1; i < cells; i++ {
		if to := g.row((i + odd) / 2); (i+odd)%2 == 0 {
			copy(to, g.row(i))
		} else {
			g.merge(to, g.row(i))
		}
	}
	g.data = g.data[:(cells+odd+1)/2*g.stride()]
	g.first = g.first >> 1
	g.width = 2 * g.width
}

// total returns one row for all the cells.
func (g *grid) total() []float64 {
	all := g.grow(nil, 1)
	for i := range g.cells() {
		g.merge(all, g.row(i))
	}
	return all
}

// Axis is equal steps of time.
type Axis struct {
	BeginNs, StepNs int64
	Points          int
}

// cover returns an axis of at most so many points, 2 or more, whose steps are whole cells.
func cover(points int, g *grid) Axis {
	if g.cells() == 0 {
		return Axis{StepNs: 1}
	}
	each := bins.CeilDiv(int64(g.cells()), int64(points))
	return Axis{g.first * g.width, each * g.width, int(bins.CeilDiv(int64(g.cells()), each))}
}

// along returns a grid whose rows are the points of an axis that covers g.
func (g *grid) along(axis Axis) *grid {
	out := &grid{sums: g.sums, maxima: g.maxima, limit: axis.Points}
	out.data = out.grow(nil, axis.Points)
	for i := range g.cells() {
		out.merge(out.row(int(((g.first+int64(i))*g.width-axis.BeginNs)/axis.StepNs)), g.row(i))
	}
	return out
}
