package live

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/reduce/condition"
)

// Condition is one that a trigger waits for.
type Condition = condition.Condition

// ParseCondition reads the condition of a trigger, such as "read_bandwidth>3TB/s" or "gpu_busy < 10%".
// Whether its unit suits its metric is known only once there is a header.
func ParseCondition(s string) (Condition, error) {
	if c, err := condition.Parse(s); err == nil && !c.Relative {
		return c, nil
	} else if err == nil {
		return Condition{}, fmt.Errorf("%q is not a trigger: a signed percentage is a change from a baseline, "+
			"and a recording has none; write a value such as 10%%, or -0.1 for a negative one", s)
	}
	return Condition{}, fmt.Errorf("%q is not a trigger: "+
		"write a metric, < or >, and a number, as in 'read_bandwidth>3TB/s' or 'gpu_busy<10%%'", s)
}
