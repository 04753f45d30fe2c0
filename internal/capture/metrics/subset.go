package metrics

import "github.com/rocspm/rocspm/internal/capture"

// A shader engine's part of a sample grows in steps of 16 lanes for the first slot of any block. Eight SQ
// counters take eight of them, so VMemCounter on eight compute units (CUs) adds nothing to a sample,
// while on a ninth it makes the sample over half as large again. The default preset therefore records it on
// a subset of the CUs, from which vmem_util is estimated.
const (
	// VMemCounter counts the cycles in which the vector memory unit of one CU is busy.
	VMemCounter = "TA_TA_BUSY"
	// vmemSubset is the name that formulas have for the sum of VMemCounter over the subset.
	vmemSubset = VMemCounter + "_SUBSET"
	// subsetSize is the number of CU positions that the subset has in each shader engine.
	subsetSize = 8
)

// SubsetPositions returns the CU positions, in each shader engine, from which vmem_util is estimated.
// They are spread evenly over as many positions as the smallest engine has CUs, so that a grid which fills
// only the first or the last CUs is sampled in proportion. An engine with fewer CUs than the subset has
// positions is covered whole.
func SubsetPositions(d capture.Device) []int {
	cus := max(d.CUs/max(d.XCCs*d.SEs, 1), subsetSize)
	positions := make([]int, subsetSize)
	for i := range positions {
		positions[i] = (2*i + 1) * cus / (2 * subsetSize)
	}
	return positions
}

// MarkSubset sets Column.Subset on the columns of VMemCounter, if they are exactly those of SubsetPositions.
func MarkSubset(d capture.Device, s *capture.Stream) {
	positions := SubsetPositions(d)
	for _, c := range capture.Counters(s) {
		columns := s.Columns[c.From:c.To]
		subset := c.Name == VMemCounter && len(columns) == subsetSize*d.SEs
		for i := range columns {
			subset = subset && columns[i].Instance == positions[i%subsetSize]
		}
		for i := range columns {
			columns[i].Subset = subset
		}
	}
}

// Inputs returns the name that formulas have for each of a stream's capture.Counters. It is empty for a
// counter that lacks some instances and so feeds no metric.
func Inputs(s *capture.Stream) []string {
	var names []string
	for _, c := range capture.Counters(s) {
		switch column := &s.Columns[c.From]; {
		case column.Subset && c.Name == VMemCounter:
			c.Name = vmemSubset
		case column.Partial:
			c.Name = ""
		}
		names = append(names, c.Name)
	}
	return names
}

// vmemEstimate is the formula of vmem_util for the subset. It divides by the CUs that the subset holds if
// harvested CUs lie outside it. Which CUs are harvested cannot be read, and each one inside it counts as idle.
var vmemEstimate = rough("per_cycle("+vmemSubset+") / min(cus, 8*ses)",
	"is estimated from 8 CUs of each shader engine: a small grid or harvested CUs can shift it by about 13 points", 1)
