package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// none stands in a cell that has no value.
const none = "-"

// number prints a value in a scale without its unit, for a table that has a column of units.
func number(s analysis.Scale, v analysis.Value) string {
	if !v.Known() {
		return none
	}
	return s.Number(float64(v))
}

// figure prints a value with its unit.
func figure(d *analysis.Description, v analysis.Value) string {
	if !v.Known() {
		return none
	}
	return d.Format(float64(v))
}

// percent prints a fraction to a tenth of a percent.
func percent(v analysis.Value) string {
	if !v.Known() {
		return none
	}
	return text.TenthsPercent(float64(v))
}

func nanoseconds(ns float64) string { return text.Duration(int64(math.Round(ns))) }

// moment prints a time since the start, finely enough to tell apart the ends of a stretch.
func moment(ns, lengthNs int64) string {
	switch {
	case ns != 0 && ns > -1e6 && ns < 1e6:
		return text.Duration(ns)
	case ns < 1e9:
		return fmt.Sprintf("%.1f ms", float64(ns)/1e6)
	case lengthNs < 20e6:
		return fmt.Sprintf("%.4f s", float64(ns)/1e9)
	}
	return fmt.Sprintf("%.3f s", float64(ns)/1e9)
}

func capital(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
