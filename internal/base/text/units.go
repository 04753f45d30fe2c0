package text

import (
	"math"
	"strconv"
	"strings"
)

// Number prints v with about three significant digits and no exponent.
func Number(v float64) string {
	decimals := 0
	if size := math.Abs(v); size != 0 && size < 99.95 {
		decimals = min(2-int(math.Floor(math.Log10(size*1.0005))), 6)
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// SI prints v with a decimal prefix on its unit: "1.25 GB/s".
func SI(v float64, unit string) string {
	prefixes := []string{"", "k", "M", "G", "T", "P", "E"}
	for len(prefixes) > 1 && math.Abs(v) >= 999.5 {
		v /= 1000
		prefixes = prefixes[1:]
	}
	return strings.TrimSpace(Number(v) + " " + prefixes[0] + unit)
}

// Bytes prints a size in decimal units.
func Bytes(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10) + " B"
	}
	return SI(float64(n), "B")
}

// Duration prints nanoseconds in the unit that suits them: "3.90 us".
func Duration(ns int64) string {
	if -1000 < ns && ns < 1000 {
		return strconv.FormatInt(ns, 10) + " ns"
	}
	v, units := float64(ns)/1000, []string{"us", "ms", "s"}
	for len(units) > 1 && math.Abs(v) >= 999.5 {
		v /= 1000
		units = units[1:]
	}
	return Number(v) + " " + units[0]
}

// Count prints an exact number with thousands separators.
func Count(n int64) string {
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Percent prints a fraction as a percentage.
func Percent(fraction float64) string { return Number(100*fraction) + "%" }
