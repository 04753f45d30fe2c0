package analysis

import (
	"math"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Scale is the unit in which the values of a series are written.
type Scale struct {
	Unit    string
	divisor float64
}

// Scale returns the one that suits values that are about as large as size.
func (d *Description) Scale(size float64) Scale {
	if d.Ratio {
		return Scale{"%", 0.01}
	}
	prefix, divisor := text.Prefix(size)
	return Scale{prefix + d.Unit, divisor}
}

// Number writes a value without its unit, and with no more decimals than a column has room for.
func (s Scale) Number(v float64) string {
	scaled := v / s.divisor
	switch size := math.Abs(scaled); {
	case size >= 1e6, size != 0 && size < 0.001 && s.Unit != "%":
		return strconv.FormatFloat(scaled, 'e', 1, 64)
	case size != 0 && size < 0.001:
		return "0.000"
	case size != 0 && size < 0.1:
		return strconv.FormatFloat(scaled, 'f', 3, 64)
	}
	return text.Number(scaled)
}

// Format writes a value of the series, or an error in one, with its unit.
func (d *Description) Format(v float64) string {
	if d.Ratio {
		return text.TenthsPercent(v)
	}
	s := d.Scale(v)
	return strings.TrimSpace(s.Number(v) + " " + s.Unit)
}

// Numbers writes whole numbers that are in rising order, with runs as "0-7".
func Numbers(all []int) string {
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
