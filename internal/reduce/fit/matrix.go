package fit

// matrix is a sparse, symmetric normal matrix. Its vectors have a value for each column.
type matrix struct {
	diagonal []float64
	// others has, for each row, the items off the diagonal that are not zero.
	others [][]item
	// items counts those.
	items int
}

type item struct {
	column int32
	value  float64
}

func newMatrix(columns int) *matrix {
	return &matrix{diagonal: make([]float64, columns), others: make([][]item, columns)}
}

// add adds to one item of a row.
func (m *matrix) add(row, column int32, value float64) {
	others := m.others[row]
	switch last := len(others) - 1; {
	case value == 0:
	case row == column:
		m.diagonal[row] += value
	case last >= 0 && others[last].column == column:
		others[last].value += value
	default:
		m.others[row] = append(others, item{column, value})
		m.items++
	}
}

// subtract takes the product of the matrix and x from b.
func (m *matrix) subtract(b, x []float64) {
	for row, others := range m.others {
		b[row] -= m.diagonal[row]*x[row] + dot(others, x)
	}
}

// unknowns counts those of some rates that the samples have set.
func (m *matrix) unknowns(rates []float64) (count float64) {
	for column, own := range m.diagonal {
		if own > 0 && rates[column] > 0 {
			count++
		}
	}
	return count
}

// dot keeps four sums, so that no addition waits for the one before it.
func dot(items []item, x []float64) float64 {
	var a, b, c, d float64
	for ; len(items) >= 4; items = items[4:] {
		a += items[0].value * x[items[0].column]
		b += items[1].value * x[items[1].column]
		c += items[2].value * x[items[2].column]
		d += items[3].value * x[items[3].column]
	}
	for _, it := range items {
		a += it.value * x[it.column]
	}
	return (a + b) + (c + d)
}

// descend returns the change to some rates that best explains a residual b, and leaves no rate negative. A ridge
// holds the change back where the samples say little, and the columns that are pinned do not change.
//
// It is projected successive over-relaxation, which stops when it has converged or has made so many sweeps.
// Gonum has no least squares with bounds, and a dense factorisation for each counter would take seconds.
func (m *matrix) descend(b, rates []float64, ridge float64, pinned func(column int) bool, sweeps int) []float64 {
	const relaxation, tolerance = 1.6, 1e-7
	change := make([]float64, len(b))
	type unknown struct {
		column       int
		own, inverse float64
	}
	free := make([]unknown, 0, len(b))
	for column, own := range m.diagonal {
		if own > 0 && !pinned(column) {
			free = append(free, unknown{column, own + ridge, 1 / (own + ridge)})
		}
	}
	for gained := 0.0; sweeps > 0; sweeps-- {
		gain := 0.0
		for _, u := range free {
			column, own, old := u.column, u.own, change[u.column]
			next := old + relaxation*((b[column]-dot(m.others[column], change))*u.inverse-old)
			if next < -rates[column] {
				next = -rates[column]
			}
			change[column], gain = next, gain+(next-old)*(next-old)*own
		}
		if gained += gain; gain <= tolerance*gained {
			break
		}
	}
	return change
}
