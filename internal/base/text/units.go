package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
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
	prefix, divisor := Prefix(v)
	return strings.TrimSpace(Number(v/divisor) + " " + prefix + unit)
}

// Prefix returns the decimal prefix that leaves v with at most three digits before its point.
func Prefix(v float64) (prefix string, divisor float64) {
	divisor = 1
	for _, larger := range "kMGTPE" {
		if math.Abs(v) >= 999.5*divisor && !math.IsInf(v, 0) {
			prefix = string(larger)
			divisor *= 1000
		}
	}
	return prefix, divisor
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
func Count(n int64) string { return humanize.Comma(n) }

// Plural prints a count of things: "1 GPU", "2,048 GPUs".
func Plural(n int, thing string) string { return english.Plural(n, thing, "") }

// List joins words as a sentence does: "a, b and c".
func List(words []string) string { return english.WordSeries(words, "and") }

// Percent prints a fraction to three significant digits, so that a small one still shows: "0.0125%".
func Percent(fraction float64) string { return Number(100*fraction) + "%" }

// TenthsPercent prints a fraction with one decimal, so that the points line up in a column: "5.0%".
func TenthsPercent(fraction float64) string {
	if math.Abs(fraction) >= 1e4 {
		return fmt.Sprintf("%.1e%%", 100*fraction)
	}
	return fmt.Sprintf("%.1f%%", 100*fraction)
}

// WholePercent prints a fraction as a whole percentage, for use in a sentence. It adds a decimal where rounding
// would give a misleading 0% or 100%.
func WholePercent(fraction float64) string {
	if fraction > 0.0005 && fraction < 0.01 || fraction > 0.99 && fraction < 0.9995 {
		return TenthsPercent(fraction)
	}
	return fmt.Sprintf("%.0f%%", 100*fraction)
}
