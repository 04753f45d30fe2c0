package gate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/reduce/condition"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// Rule is a condition on a run, or on some of its steps, kernels or ranges, such as "kernel:gemv:time>+5%".
type Rule struct {
	// Condition has the text of the whole rule.
	condition.Condition
	// KeepWarmUp says that a limit on steps is about the slow first ones too. A comparison has its own setting.
	KeepWarmUp bool

	// kind is job.KernelEvent, job.RangeEvent, stepKind, or "" for the whole run.
	kind  string
	names *regexp.Regexp
}

// stepKind is the kind of a rule on steps.
const stepKind = "step"

// ruleForm ends the pattern at the last colon, since a pattern may hold any sign.
var ruleForm = regexp.MustCompile(`^(?s)\s*(?:((?i)kernel|range|step)\s*:(.*):|((?i)step)\s*:)?([^:]*)$`)

var errRuleForm = errors.New("write [kernel:REGEX:|range:REGEX:|step:[REGEX:]]FIGURE, < or >, and a value, " +
	"as in 'step:time>+3%', 'kernel:gemv:time>+5%' or 'memory_bandwidth<3TB/s', in quotes for the shell")

// ParseRule reads [kernel:REGEX:|range:REGEX:|step:[REGEX:]]FIGURE, then < or >, then a value.
func ParseRule(s string) (Rule, error) {
	parts := ruleForm.FindStringSubmatch(s)
	if parts == nil {
		return Rule{}, errRuleForm
	}
	c, err := condition.Parse(parts[4])
	if errors.Is(err, condition.ErrForm) {
		return Rule{}, errRuleForm
	} else if err != nil {
		return Rule{}, err
	}
	r := Rule{Condition: c, kind: strings.ToLower(parts[1] + parts[3])}
	r.Text = strings.TrimSpace(s)
	if r.names, err = regexp.Compile(parts[2]); err != nil {
		return Rule{}, fmt.Errorf("%w; to match the text as it is, use '%s'", err, regexp.QuoteMeta(parts[2]))
	}
	switch {
	case r.kind == stepKind:
		return r, r.checkStep()
	case r.callFigure() == nil:
		return r, nil
	case !r.Relative && r.Unit != job.UnitNanoseconds:
		return Rule{}, r.needsTime()
	}
	r.kind = cmp.Or(r.kind, job.KernelEvent)
	return r, nil
}

// ofCalls reports whether the rule is about kernels or ranges.
func (r *Rule) ofCalls() bool { return r.kind == job.KernelEvent || r.kind == job.RangeEvent }

func (r *Rule) needsTime() error {
	return fmt.Errorf("give %s a unit of time, as in 20us, or a signed percentage, as in +5%%", r.Figure)
}

// callFigure returns the time of a call that the rule tests, or nil if it tests a metric.
func (r *Rule) callFigure() *job.Figure {
	if i := slices.IndexFunc(job.Figures, func(f job.Figure) bool { return f.RuleName == r.Figure }); i >= 0 {
		return &job.Figures[i]
	}
	return nil
}
