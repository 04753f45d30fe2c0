package fit

import (
	"math"

	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// cholesky is the factor L of a symmetric, positive definite matrix L Lᵀ. Each row holds its items
// from the first that is not zero to the diagonal, so a matrix that is nearly a band costs as little as one.
type cholesky [][]float64

// first returns the column of the first item that a row holds.
func (l cholesky) first(row int) int { return row + 1 - len(l[row]) }

// factor turns the lower triangle of the matrix, held in that way, into L.
func (l cholesky) factor() {
	for i, row := range l {
		first := l.first(i)
		for j := first; j <= i; j++ {
			from := max(first, l.first(j))
			rest := row[j-first] - dot(row[from-first:j-first], l[j][from-l.first(j):])
			if j < i {
				row[j-first] = rest / l[j][len(l[j])-1]
			} else {
				row[j-first] = math.Sqrt(max(rest, 1e-12*row[j-first]))
			}
		}
	}
}

func dot(a, b []float64) (sum float64) {
	b = b[:len(a)]
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

// solve replaces b, which has rows of a width, by the x for which L Lᵀ x = b.
func (l cholesky) solve(b []float64, width int) {
	at := func(i int) []float64 { return b[i*width:][:width] }
	divide := func(i int) {
		for c := range width {
			b[i*width+c] /= l[i][len(l[i])-1]
		}
	}
	for i, row := range l {
		for j, v := range row[:len(row)-1] {
			metrics.Add(at(i), at(l.first(i)+j), -v)
		}
		divide(i)
	}
	for i := len(l) - 1; i >= 0; i-- {
		divide(i)
		for j, v := range l[i][:len(l[i])-1] {
			metrics.Add(at(l.first(i)+j), at(i), -v)
		}
	}
}

// inverseDiagonal returns an item on the diagonal of the matrix's inverse. z is scratch space for one column.
func (l cholesky) inverseDiagonal(at int, z []float64) float64 {
	z[at] = 1 / l[at][len(l[at])-1]
	for i := at + 1; i < len(l); i++ {
		from := max(at, l.first(i))
		z[i] = -dot(z[from:i], l[i][from-l.first(i):]) / l[i][len(l[i])-1]
	}
	return dot(z[at:], z[at:])
}
