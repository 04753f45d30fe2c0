package table

import (
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// RowsPerSecond returns how many rows a GPU adds while its XCCs together take so many samples a second.
func (t *Table) RowsPerSecond(xccs int, samples float64) float64 {
	rows := samples
	if t.options.binned() {
		rows = 1 / t.options.Width().Seconds()
		if t.options.Detail != bins.GPU {
			rows *= float64(xccs)
		}
	}
	if t.options.Long {
		rows *= float64(len(t.values))
	}
	return rows
}
