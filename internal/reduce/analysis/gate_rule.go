package analysis

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Rule is a condition on a report, such as "kernel:gemv:time>+5%".
type Rule struct {
	Text     string
	kind     string // KernelEvent, RangeEvent, or "" for the whole run
	names    *regexp.Regexp
	figure   string
	operator string
	limit    float64 // in the figure's own unit: a fraction, bytes a second, nanoseconds
	unit     string  // as written, less its prefix; "ns" for any time
	relative bool    // limit is a change from the baseline
}

// callFigures are the figures of one call, in nanoseconds.
var callFigures = []string{"time", "p50", "p99"}

var (
	// The pattern may hold any of the other signs, so the last colon ends it.
	ruleForm  = regexp.MustCompile(`^(?s)\s*(?:((?i)kernel|range)\s*:(.*):)?\s*([^\s<>:]+)\s*([<>]=?)\s*([^<>:]*?)\s*$`)
	valueForm = regexp.MustCompile(`^([-+]?)\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S*)$`)
	unitForm  = regexp.MustCompile(`^([kKMGTP]?)(B/s|B|Hz|FLOP/s|FLOP/B|FLOP|/s|waves|)$`)

	timeUnits = map[string]float64{"ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9}
	prefixes  = map[string]float64{"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
)

// ParseRule reads [kernel:REGEX:|range:REGEX:]FIGURE, then < or >, then a value.
func ParseRule(s string) (Rule, error) {
	parts := ruleForm.FindStringSubmatch(s)
	if parts == nil {
		return Rule{}, errors.New("write [kernel:REGEX:|range:REGEX:]FIGURE, < or >, and a value, " +
			"as in 'kernel:gemv:time>+5%' or 'memory_bandwidth<3TB/s', in quotes for the shell")
	}
	r := Rule{Text: strings.TrimSpace(s), kind: strings.ToLower(parts[1]), figure: parts[3], operator: parts[4]}
	var err error
	if r.names, err = regexp.Compile(parts[2]); err != nil {
		return Rule{}, fmt.Errorf("%w; to match the text as it is, use '%s'", err, regexp.QuoteMeta(parts[2]))
	}
	if err := r.parseLimit(parts[5]); err != nil {
		return Rule{}, err
	}
	if !r.ofCalls() {
		return r, nil
	}
	if r.kind == "" {
		r.kind = KernelEvent
	}
	if !r.relative && r.unit != "ns" {
		return Rule{}, fmt.Errorf("give %s a unit of time, as in 20us, or a signed percentage, as in +5%%", r.figure)
	}
	return r, nil
}

func (r *Rule) parseLimit(s string) error {
	wrong := fmt.Errorf("%q is not a value: write one such as 3TB/s, 60%%, 20us, or +5%% for a change", s)
	parts := valueForm.FindStringSubmatch(s)
	if parts == nil {
		return wrong
	}
	sign, suffix := parts[1], parts[3]
	var scale float64
	switch unit := unitForm.FindStringSubmatch(suffix); {
	case suffix == "%":
		r.unit, scale, r.relative = "%", 0.01, sign != ""
	case timeUnits[suffix] > 0:
		r.unit, scale = "ns", timeUnits[suffix]
	case unit != nil:
		r.unit, scale = unit[2], prefixes[unit[1]]
	default:
		return wrong
	}
	if sign == "+" && !r.relative || sign == "-" && r.unit != "" && !r.relative {
		return fmt.Errorf("%q has a sign, but only a percentage can be a change from the baseline", s)
	}
	n, err := strconv.ParseFloat(sign+parts[2], 64)
	r.limit = n * scale
	if err != nil || !Value(r.limit).Known() {
		return wrong
	}
	return nil
}

// Relative reports whether the rule needs a baseline.
func (r *Rule) Relative() bool { return r.relative }

func (r *Rule) ofCalls() bool { return slices.Contains(callFigures, r.figure) }

// excess returns how far a figure is on the side of the limit on which the rule holds.
func (r *Rule) excess(v Value) float64 {
	if r.operator[0] == '<' {
		return r.limit - float64(v)
	}
	return float64(v) - r.limit
}

func (r *Rule) holds(v Value) bool {
	return r.excess(v) > 0 || r.excess(v) == 0 && strings.HasSuffix(r.operator, "=")
}

// suits refuses a limit that cannot be meant for a series.
func (r *Rule) suits(d *Description) error {
	const mostRatio = 2 // two vector instructions can issue together
	switch {
	case r.relative, d.User, d.Ratio && r.unit == "%":
	case d.Ratio && r.unit == "" && r.limit > mostRatio:
		return fmt.Errorf("%s is a fraction: write %g%%", d.Name, r.limit)
	case d.Ratio && r.unit != "":
		return fmt.Errorf("%s is a percentage", d.Name)
	case r.unit != "" && r.unit != d.Unit:
		return fmt.Errorf("%s is in %s; for a change from the baseline, write a signed percentage such as -5%%",
			d.Name, d.Unit)
	}
	return nil
}
