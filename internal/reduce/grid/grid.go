// Package grid keeps sums over time in a bounded number of equal cells, for a recording whose length is
// not known in advance.
//
// When a time does not fit, the cells double in width and each pair of neighbours becomes one cell. The
// edges of the cells are always multiples of their width, so a grid with a lower limit holds exactly what
// one with a higher limit holds after further doubling. A result that is taken at a fixed number of
// cells therefore does not depend on how fine the grid was.
package grid

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// Number is the type of the numbers in a cell.
type Number interface{ float32 | float64 }

// Shape describes a cell: so many sums, followed by so many maxima. A minimum is kept as the maximum of
// the negated values. An empty cell has sums of zero and maxima of minus infinity.
type Shape struct{ Sums, Maxima int }

// Size returns the numbers in a cell.
func (s Shape) Size() int { return s.Sums + s.Maxima }

// Axis is equal steps of time.
type Axis struct {
	BeginNs, StepNs int64
	Points          int
}

// EndNs returns where the last step ends.
func (a Axis) EndNs() int64 { return a.BeginNs + int64(a.Points)*a.StepNs }

// doubled returns the axis of cells that are twice as wide.
func (a Axis) doubled() Axis {
	step := 2 * a.StepNs
	if a.Points == 0 {
		return Axis{StepNs: step}
	}
	first := bins.FloorDiv(a.BeginNs, step)
	return Axis{first * step, step, int(bins.CeilDiv(a.EndNs(), step) - first)}
}

// Grid has one or more layers of cells along a common axis, such as a layer for each GPU.
type Grid[T Number] struct {
	axis   Axis
	limit  int
	layers []layer[T]
}

type layer[T Number] struct {
	Shape
	// cells has an element for each point of the axis, which is nil until something is added to it.
	cells [][]T
}

// New returns an empty grid of at most limit cells, which must be 2 or more, with a layer for each shape.
func New[T Number](widthNs int64, limit int, shapes ...Shape) *Grid[T] {
	g := &Grid[T]{axis: Axis{StepNs: widthNs}, limit: limit}
	for _, s := range shapes {
		g.layers = append(g.layers, layer[T]{Shape: s})
	}
	return g
}

// Axis returns that of the cells.
func (g *Grid[T]) Axis() Axis { return g.axis }

// At returns the cell of a layer that holds a time, and when that cell ends. The cell is valid until the
// next call.
func (g *Grid[T]) At(layer int, ns int64) (cell []T, endNs int64) {
	if g.axis.Points == 0 || ns < g.axis.BeginNs || ns >= g.axis.EndNs() {
		g.include(ns)
	}
	l, at := &g.layers[layer], (ns-g.axis.BeginNs)/g.axis.StepNs
	if l.cells[at] == nil {
		l.cells[at] = l.newCell()
	}
	return l.cells[at], g.axis.BeginNs + (at+1)*g.axis.StepNs
}

// include extends the axis to a time, after doubling the cells as often as the limit demands.
func (g *Grid[T]) include(ns int64) {
	for ; ; g.double() {
		a := &g.axis
		cell := bins.FloorDiv(ns, a.StepNs)
		if a.Points == 0 {
			a.BeginNs = cell * a.StepNs
		}
		first := a.BeginNs / a.StepNs
		before, after := max(first-cell, 0), max(cell+1-first-int64(a.Points), 0)
		if before+after > int64(g.limit-a.Points) {
			continue
		}
		for i := range g.layers {
			l := &g.layers[i]
			if before > 0 {
				l.cells = append(make([][]T, before), l.cells...)
			}
			l.cells = append(l.cells, make([][]T, after)...)
		}
		a.BeginNs -= before * a.StepNs
		a.Points += int(before + after)
		return
	}
}

func (g *Grid[T]) double() {
	wider := g.axis.doubled()
	odd := int((g.axis.BeginNs - wider.BeginNs) / g.axis.StepNs)
	for i := range g.layers {
		l := &g.layers[i]
		cells := make([][]T, wider.Points)
		for at, cell := range l.cells {
			if into := &cells[(at+odd)/2]; *into == nil {
				*into = cell
			} else if cell != nil {
				merge(*into, cell, l.Sums)
			}
		}
		l.cells = cells
	}
	g.axis = wider
}

// Shrink doubles the cells until there are at most limit.
func (g *Grid[T]) Shrink(limit int) {
	for g.limit = min(g.limit, limit); g.axis.Points > g.limit; {
		g.double()
	}
}

// Clear empties every cell, and keeps the axis.
func (g *Grid[T]) Clear() {
	for i := range g.layers {
		clear(g.layers[i].cells)
	}
}

// Cover returns an axis of at most so many points that covers the grid. Its steps are whole numbers of
// the cells that the grid would have under a limit, which must be 2 or more.
func (g *Grid[T]) Cover(points, limit int) Axis {
	cells := g.axis
	for cells.Points > limit {
		cells = cells.doubled()
	}
	each := max(bins.CeilDiv(int64(cells.Points), int64(points)), 1)
	return Axis{cells.BeginNs, each * cells.StepNs, int(bins.CeilDiv(int64(cells.Points), each))}
}

// Steps joins the cells of a layer along an axis whose edges are edges of cells. A step that holds nothing
// is nil. The steps may share memory with the grid, so they are only to be read, and only until it changes.
func (g *Grid[T]) Steps(layer int, axis Axis) [][]T {
	l, steps := &g.layers[layer], make([][]T, axis.Points)
	position := func(step int) int64 {
		at := (axis.BeginNs + int64(step)*axis.StepNs - g.axis.BeginNs) / g.axis.StepNs
		return min(max(at, 0), int64(len(l.cells)))
	}
	// The sum is taken in float64, because float32 would lose the small cells among many.
	sum := make([]float64, l.Size())
	var memory []T
	for i := range steps {
		cells := l.cells[position(i):position(i+1)]
		first := slices.IndexFunc(cells, func(cell []T) bool { return cell != nil })
		if first < 0 {
			continue
		}
		if first == len(cells)-1 {
			steps[i] = cells[first]
			continue
		}
		empty(sum, l.Sums)
		for _, cell := range cells[first:] {
			if narrow, ok := any(cell).([]float32); ok && cell != nil {
				simd.MergeNarrow(sum, narrow, l.Sums)
			} else if cell != nil {
				merge(sum, cell, l.Sums)
			}
		}
		if memory == nil {
			memory = make([]T, (len(steps)-i)*len(sum))
		}
		steps[i], memory = memory[:len(sum):len(sum)], memory[len(sum):]
		for n, v := range sum {
			steps[i][n] = T(v)
		}
	}
	return steps
}

// Coarser returns a grid in which one layer has been joined to a multiple of the cells' width, and the others are
// empty. It shares memory with g, so it is only to be read, and only until g changes.
func (g *Grid[T]) Coarser(only int, widthNs int64) *Grid[T] {
	first := bins.FloorDiv(g.axis.BeginNs, widthNs)
	axis := Axis{first * widthNs, widthNs, int(bins.CeilDiv(g.axis.EndNs(), widthNs) - first)}
	c := &Grid[T]{axis: axis, limit: g.limit, layers: make([]layer[T], len(g.layers))}
	cells := make([][]T, axis.Points)
	const cellsPerJob = 512
	ordered.Do((len(cells)+cellsPerJob-1)/cellsPerJob, ordered.Cores(), func(job int) {
		from := job * cellsPerJob
		part := Axis{axis.BeginNs + int64(from)*widthNs, widthNs, min(cellsPerJob, len(cells)-from)}
		copy(cells[from:], g.Steps(only, part))
	})
	c.layers[only] = layer[T]{g.layers[only].Shape, cells}
	return c
}

// Total returns the sum of all the cells of a layer.
func (g *Grid[T]) Total(layer int) []T {
	l := &g.layers[layer]
	total := l.newCell()
	for _, cell := range l.cells {
		if cell != nil {
			merge(total, cell, l.Sums)
		}
	}
	return total
}

func (l *layer[T]) newCell() []T {
	cell := make([]T, l.Size())
	empty(cell, l.Sums)
	return cell
}

func empty[T Number](cell []T, sums int) {
	clear(cell[:sums])
	simd.Fill(cell[sums:], T(math.Inf(-1)))
}

func merge[To, From Number](into []To, cell []From, sums int) {
	into = into[:len(cell)]
	for i, v := range cell[:sums] {
		into[i] += To(v)
	}
	for i := sums; i < len(cell); i++ {
		if v := To(cell[i]); v > into[i] {
			into[i] = v
		}
	}
}
