// Package condition reads a comparison of a figure with a limit, such as "read_bandwidth>3TB/s". It is
// the language of both record --trigger and report --fail-if.
//
// Parse knows nothing of the figure, and only scales the limit by its unit. Once the recording says what
// the figure is, Check refuses a limit that cannot have been meant for it: a condition that always holds,
// or never, would otherwise go unnoticed.
package condition

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Condition compares a figure with a limit.
type Condition struct {
	// Text is what the user wrote.
	Text   string
	Figure string
	// Operator is one of <, <=, > and >=.
	Operator string
	// Limit is in the figure's own unit: a fraction, bytes a second or nanoseconds, for example.
	Limit float64
	// Unit is the one that was written, less its prefix. It is "ns" for any time.
	Unit string
	// Relative says that Limit was a signed percentage, which is a change from a baseline.
	Relative bool
}

// ErrForm is the error for text that is no comparison at all. The caller words it with its own examples.
var ErrForm = errors.New("write a figure, < or >, and a value")

var (
	form      = regexp.MustCompile(`^\s*([^\s<>]+)\s*([<>]=?)\s*([^<>]*?)\s*$`)
	valueForm = regexp.MustCompile(`^([-+]?)\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S*)$`)
	unitForm  = regexp.MustCompile(`^([kKMGTP]?)(B/s|B|Hz|FLOP/s|FLOP/B|FLOP|/s|waves|W|J|C|)$`)

	timeUnits = map[string]float64{"ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9}
	prefixes  = map[string]float64{"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
)

// Parse reads a figure, an operator and a value.
func Parse(s string) (Condition, error) {
	parts := form.FindStringSubmatch(s)
	if parts == nil {
		return Condition{}, ErrForm
	}
	c := Condition{Text: strings.TrimSpace(s), Figure: parts[1], Operator: parts[2]}
	if err := c.parseLimit(parts[3]); err != nil {
		return Condition{}, err
	}
	return c, nil
}

func (c *Condition) parseLimit(s string) error {
	wrong := fmt.Errorf("%q is not a value: write one such as 3TB/s, 60%%, 20us, or +5%% for a change", s)
	parts := valueForm.FindStringSubmatch(s)
	if parts == nil {
		return wrong
	}
	sign, suffix := parts[1], parts[3]
	var scale float64
	switch unit := unitForm.FindStringSubmatch(suffix); {
	case suffix == "%":
		c.Unit, scale, c.Relative = "%", 0.01, sign != ""
	case timeUnits[suffix] > 0:
		c.Unit, scale = "ns", timeUnits[suffix]
	case unit != nil:
		c.Unit, scale = unit[2], prefixes[unit[1]]
	default:
		return wrong
	}
	if sign == "+" && !c.Relative || sign == "-" && c.Unit != "" && !c.Relative {
		return fmt.Errorf("%q has a sign, but only a percentage can be a change from the baseline", s)
	}
	n, err := strconv.ParseFloat(sign+parts[2], 64)
	c.Limit = n * scale
	if err != nil || math.IsInf(c.Limit, 0) {
		return wrong
	}
	return nil
}

// Excess returns how far a value lies past the limit, on the side on which the condition holds.
func (c *Condition) Excess(v float64) float64 {
	if c.Operator[0] == '<' {
		return c.Limit - v
	}
	return v - c.Limit
}

// Holds reports whether the condition holds for a value. It never does for NaN.
func (c *Condition) Holds(v float64) bool {
	return c.Excess(v) > 0 || c.Excess(v) == 0 && strings.HasSuffix(c.Operator, "=")
}

// Check refuses a limit that cannot be meant for a metric. The unit of a user's metric is unknown, so any
// limit suits it.
func (c *Condition) Check(m *metrics.Metric) error {
	mostRatio := 1.0
	if m.Name == "valu_util" { // Two vector instructions can issue together.
		mostRatio = 2
	}
	switch {
	case c.Relative, m.User, m.Ratio && c.Unit == "%":
	case m.Ratio && c.Unit == "" && c.Limit > mostRatio:
		return fmt.Errorf("%s is a fraction: write %g%%", m.Name, c.Limit)
	case m.Ratio && c.Unit != "":
		return fmt.Errorf("%s is a percentage", m.Name)
	case c.Unit != "" && m.Unit == "":
		return fmt.Errorf("%s has no unit", m.Name)
	case c.Unit != "" && c.Unit != m.Unit:
		return fmt.Errorf("%s is in %s", m.Name, m.Unit)
	}
	return nil
}
