package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// none stands in a cell that has no value.
const none = "-"

// scale is the unit in which a series is shown.
type scale struct {
	unit    string
	divisor float64
}

// scaleOf returns the unit that suits a series whose values are about as large as size.
func scaleOf(d *analysis.Description, size float64) scale {
	if d.Ratio {
		return scale{"%", 0.01}
	}
	prefix, divisor := text.Prefix(size)
	return scale{prefix + d.Unit, divisor}
}

// number prints a value without its unit, and with no more decimals than a column has room for.
func (s scale) number(v analysis.Value) string {
	scaled := float64(v) / s.divisor
	switch size := math.Abs(scaled); {
	case !v.Known():
		return none
	case size >= 1e6, size != 0 && size < 0.001 && s.unit != "%":
		return strconv.FormatFloat(scaled, 'e', 1, 64)
	case size != 0 && size < 0.001:
		return "0.000"
	case size != 0 && size < 0.1:
		return strconv.FormatFloat(scaled, 'f', 3, 64)
	}
	return text.Number(scaled)
}

// figure prints a value with its unit.
func figure(d *analysis.Description, v analysis.Value) string {
	if d.Ratio || !v.Known() {
		return percent(v)
	}
	s := scaleOf(d, float64(v))
	return strings.TrimSpace(s.number(v) + " " + s.unit)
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

// numbers prints whole numbers in rising order, with runs as "0-7".
func numbers(all []int) string {
	var parts []string
	for i := 0; i < len(all); i++ {
		first := all[i]
		for i+1 < len(all) && all[i+1] == all[i]+1 {
			i++
		}
		part := strconv.Itoa(first)
		if all[i] > first {
			part += "-" + strconv.Itoa(all[i])
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func capital(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
