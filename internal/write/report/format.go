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

// Scale is the unit in which a series is shown.
type Scale struct {
	Unit    string
	Divisor float64
}

// ScaleOf returns the unit that suits a series whose values are about as large as size.
func ScaleOf(d *analysis.Description, size float64) Scale {
	if d.Ratio {
		return Scale{"%", 0.01}
	}
	s, prefixes := Scale{d.Unit, 1}, "kMGTPE"
	for i := 0; i < len(prefixes) && math.Abs(size) >= 999.5*s.Divisor && !math.IsInf(size, 0); i++ {
		s = Scale{prefixes[i:i+1] + d.Unit, 1000 * s.Divisor}
	}
	return s
}

// number prints a value without its unit, and with no more decimals than a column has room for.
func (s Scale) number(v analysis.Value) string {
	scaled := float64(v) / s.Divisor
	switch size := math.Abs(scaled); {
	case !v.Known():
		return none
	case size >= 1e6, size != 0 && size < 0.001 && s.Unit != "%":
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
	if !v.Known() {
		return none
	} else if d.Ratio {
		return percent(v)
	}
	s := ScaleOf(d, float64(v))
	return strings.TrimSpace(s.number(v) + " " + s.Unit)
}

// percent prints a fraction to a tenth of a percent.
func percent(v analysis.Value) string {
	if !v.Known() {
		return none
	} else if math.Abs(float64(v)) >= 1e4 {
		return fmt.Sprintf("%.1e%%", 100*v)
	}
	return fmt.Sprintf("%.1f%%", 100*v)
}

// wholePercent prints a fraction for a sentence, without rounding it to nothing or to all.
func wholePercent(v analysis.Value) string {
	if v > 0.0005 && v < 0.01 || v > 0.99 && v < 0.9995 {
		return percent(v)
	}
	return fmt.Sprintf("%.0f%%", 100*v)
}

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

// sparkline draws values against zero and their greatest, and leaves a space where there is none.
func sparkline(values []float64) string {
	levels := []rune("▁▂▃▄▅▆▇█")
	var least, most float64
	for _, v := range values {
		if !math.IsNaN(v) {
			least, most = min(least, v), max(most, v)
		}
	}
	line := make([]rune, len(values))
	for i, v := range values {
		line[i] = levels[0]
		if level := (v - least) / (most - least); math.IsNaN(v) {
			line[i] = ' '
		} else if level > 0 {
			line[i] = levels[int(math.Round(level*float64(len(levels)-1)))]
		}
	}
	return string(line)
}

// list joins words as a sentence does.
func list(words []string) string {
	if n := len(words) - 1; n > 0 {
		return strings.Join(words[:n], ", ") + " and " + words[n]
	}
	return strings.Join(words, "")
}

// numbers prints whole numbers in rising order, with runs as "0-7".
func numbers(all []int) string {
	var parts []string
	for i := 0; i < len(all); i++ {
		first := all[i]
		for i+1 < len(all) && all[i+1] == all[i]+1 {
			i++
		}
		if parts = append(parts, strconv.Itoa(first)); all[i] > first {
			parts[len(parts)-1] += "-" + strconv.Itoa(all[i])
		}
	}
	return strings.Join(parts, ", ")
}

func capital(s string) string { return strings.ToUpper(s[:1]) + s[1:] }

// plural prints a count of things.
func plural(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return text.Count(int64(n)) + " " + thing + "s"
}
