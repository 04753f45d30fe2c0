package tracecsv

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

const resaveAdvice = ". Use the file as rocprofv3 wrote it, or import the column as text before saving"

// The ways in which a spreadsheet writes a whole number. A point or a comma with three digits after it
// separates thousands, as no column holds fractions.
var (
	grouped = regexp.MustCompile(`^([1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+|(?:,\d{2})+,\d{3}|` +
		`(?:[ '_\x{A0}\x{2009}\x{2019}\x{202F}\x{FFFD}]\d{3})+))(?:[.,]0{1,2})?$`)
	decimal = regexp.MustCompile(`^(\d+)(?:[.,](\d*))?(?:[eE]\+?(\d{1,2}))?$`)
	// averaged is a time with a fraction of a nanosecond, as in rocprofiler-compute's means over several passes.
	averaged = regexp.MustCompile(`^\s*(\d{4,16})[.,]\d{1,2}\s*$`)
	notDigit = regexp.MustCompile(`\D`)
)

// parseNumber reads a whole number that is not negative, or says what is wrong with it.
// An empty cell is 0.
func parseNumber(s string) (n int64, damage string) {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil && n >= 0 || s == "" {
		return n, ""
	}
	// A cell is kept as text by an apostrophe before it, or as the formula ="123".
	s = strings.Trim(strings.TrimLeft(strings.TrimSpace(s), "='"), `"`)
	if m := grouped.FindStringSubmatch(s); m != nil {
		s = notDigit.ReplaceAllString(m[1], "")
	}
	floating := strings.ContainsAny(s, ".,eE")
	if m := decimal.FindStringSubmatch(s); m != nil {
		exponent, _ := strconv.Atoi(m[3]) // 0 if there is none
		if len(m[2]) < exponent {
			return 0, "is in scientific notation, and has lost its last digits: a spreadsheet has rounded it" +
				resaveAdvice
		}
		if strings.Trim(m[2][exponent:], "0") == "" {
			s = m[1] + m[2][:exponent]
		}
	}
	n, err := strconv.ParseInt(cmp.Or(s, "0"), 10, 64)
	switch {
	case err != nil || n < 0:
		return 0, "is not a whole number from 0 to 2^63"
	case floating && n >= 1<<53 && n%2 == 0:
		return 0, "was saved as a floating-point number, which has rounded it" + resaveAdvice
	}
	return n, ""
}

// dropFraction returns a time without its fraction of a nanosecond, if it has one. From 2^53 a float holds none.
func dropFraction(s string) string {
	if strings.IndexByte(s, '.') < 0 && strings.IndexByte(s, ',') < 0 {
		return s
	}
	if m := averaged.FindStringSubmatch(s); m != nil {
		if n, _ := strconv.ParseInt(m[1], 10, 64); n < 1<<53 {
			return m[1]
		}
	}
	return s
}

// roundingDetector notices when every long time in a file has zeros after its 15th digit, which is all that
// a spreadsheet keeps of a number.
type roundingDetector struct {
	rounded, exact int
	example        int64
}

func (r *roundingDetector) add(ns int64) {
	unit := int64(1)
	for rest := ns; rest >= 1e15; rest /= 10 {
		unit *= 10
	}
	if unit > 1 && ns%unit == 0 {
		r.rounded++
		r.example = ns
	} else if unit > 1 {
		r.exact++
	}
}

func (r *roundingDetector) suspected() bool { return r.exact == 0 && r.rounded >= 4 }
