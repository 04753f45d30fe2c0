package fit

import "github.com/rocspm/rocspm/internal/base/simd"

// matrix is a sparse, symmetric normal matrix. Its vectors have a value for each column.
type matrix struct {
	diagonal []float64
	// others has, for each row, the items off the diagonal that are not zero.
	others [][]simd.Item
	// items counts those.
	items int
}

func newMatrix(columns int) *matrix {
	return &matrix{diagonal: make([]float64, columns), others: make([][]simd.Item, columns)}
}

// add adds to one item of a row.
func (m *matrix) add(row, column int32, value float64) {
	others := m.others[row]
	switch last := len(others) - 1; {
	case value == 0:
	case row == column:
		m.diagonal[row] += value
	case last >= 0 && others[last].Column == column:
		others[last].Value += value
	default:
		m.others[row] = append(others, simd.Item{Column: column, Value: value})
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
func dot(items []simd.Item, x []float64) float64 {
	var a, b, c, d float64
	for ; len(items) >= 4; items = items[4:] {
		a += items[0].Value * x[items[0].Column]
		b += items[1].Value * x[items[1].Column]
		c += items[2].Value * x[items[2].Column]
		d += items[3].Value * x[items[3].Column]
	}
	for _, it := range items {
		a += it.Value * x[it.Column]
	}
	return (a + b) + (c + d)
}

// problem asks for the change to some rates that best explains a residual, and leaves no rate negative.
type problem struct {
	residual, rates []float64
	// pinned reports the columns that must not change.
	pinned func(column int) bool
}

// descend returns the change for each of up to simd.FloatLanes problems. A ridge holds it back where the samples say
// little. A problem is left alone once it has converged, and all are after so many sweeps.
//
// Gonum has no least squares with bounds, and a dense factorisation for each counter would take seconds.
func (m *matrix) descend(problems []problem, ridge float64, sweeps int) (changes [][]float64) {
	const relaxation, tolerance = 1.6, 1e-7
	if len(problems) == 0 {
		return nil
	}
	unknowns := simd.Zeros[simd.Unknown](int(m.unknowns(m.diagonal)))[:0]
	for column, own := range m.diagonal {
		if !(own > 0) {
			continue
		}
		unknowns = append(unknowns, simd.Unknown{Column: column, Diagonal: own + ridge, Others: m.others[column]})
		u := &unknowns[len(unknowns)-1]
		for lane, p := range problems {
			if !p.pinned(column) {
				u.Target[lane], u.Least[lane], u.Relaxation[lane] = p.residual[column], -p.rates[column], relaxation
			}
		}
	}
	r := simd.NewRelaxer(len(m.diagonal), unknowns)
	var active, gained simd.Lanes
	simd.Fill(active[:len(problems)], 1)
	for ; sweeps > 0 && active != (simd.Lanes{}); sweeps-- {
		for lane, gain := range r.Sweep(active) {
			if gained[lane] += gain; gain <= tolerance*gained[lane] {
				active[lane] = 0
			}
		}
	}
	for lane := range problems {
		changes = append(changes, r.Solution(lane))
	}
	return changes
}
