package live

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Condition compares a metric with a number.
type Condition struct {
	Text      string
	Metric    string
	Operator  string
	Threshold float64
}

var conditionForm = regexp.MustCompile(`^\s*(\w+)\s*(<=|>=|<|>)\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)` +
	`\s*(%|[kKMGTP]?)(?:B/s|B|Hz|FLOP/s|/s)?\s*$`)

// ParseCondition reads a condition such as "read_bandwidth>3TB/s" or "gpu_busy < 10%".
func ParseCondition(s string) (Condition, error) {
	if parts := conditionForm.FindStringSubmatch(s); parts != nil {
		scale, _, _ := humanize.ParseSI("1" + strings.Replace(parts[4], "K", "k", 1)) // the form allows only prefixes
		if parts[4] == "%" {
			scale = 0.01
		}
		if n, err := strconv.ParseFloat(parts[3], 64); err == nil {
			return Condition{strings.TrimSpace(s), parts[1], parts[2], n * scale}, nil
		}
	}
	return Condition{}, fmt.Errorf("%q is not a trigger: "+
		"write a metric, < or >, and a number, as in 'read_bandwidth>3TB/s' or 'gpu_busy<10%%'", s)
}

func (c Condition) holds(v float64) bool {
	return strings.HasPrefix(c.Operator, "<") && v < c.Threshold ||
		strings.HasPrefix(c.Operator, ">") && v > c.Threshold ||
		strings.HasSuffix(c.Operator, "=") && v == c.Threshold
}
