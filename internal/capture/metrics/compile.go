package metrics

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Limits on a formula.
const (
	maxLength     = 4096 // bytes
	maxNesting    = 32   // of parentheses
	maxOperations = 1000 // with the metrics that it uses written out
)

// formulaError is an error at a byte offset of a formula.
type formulaError struct {
	offset int
	error
}

func (f formulaError) Unwrap() error { return f.error }

// uses is the names that a formula mentions itself.
type uses struct{ counters, metrics []string }

// compiler turns one parsed formula into nodes.
type compiler struct {
	*scope
	files *token.FileSet
	m     *Metric
}

// A line break would end a Go expression.
var oneLine = strings.NewReplacer("\n", " ", "\r", " ")

// compile fills in a metric from its Formula. Any error is a formulaError.
func (s *scope) compile(m *Metric) error {
	if err := checkText(m.Formula); err != nil {
		return err
	}
	c := compiler{scope: s, files: token.NewFileSet(), m: m}
	tree, err := parser.ParseExprFrom(c.files, "", oneLine.Replace(m.Formula), parser.SkipObjectResolution)
	if list := (scanner.ErrorList{}); errors.As(err, &list) {
		message := strings.NewReplacer("'EOF'", "the end", "newline", "the end").Replace(list[0].Msg)
		return formulaError{list[0].Pos.Offset, errors.New(message)}
	} else if err != nil {
		return formulaError{0, err}
	}
	m.inputs = s.counters
	m.root, err = c.expression(tree)
	return err
}

// checkText refuses a formula that is too large to parse, or has what Go would take for a comment.
func checkText(formula string) error {
	depth := 0
	for i := range len(formula) {
		switch rest := formula[i:]; {
		case i == maxLength:
			return formulaError{i, fmt.Errorf("the expression is longer than %d characters", maxLength)}
		case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "/*"), strings.HasPrefix(rest, "**"):
			return formulaError{i, fmt.Errorf("there is no operator %s: use + - * /", rest[:2])}
		case rest[0] == ')':
			depth--
		case rest[0] == '(':
			depth++
			if depth > maxNesting {
				return formulaError{i, fmt.Errorf("parentheses are nested more than %d deep", maxNesting)}
			}
		}
	}
	return nil
}

func (c *compiler) faultf(at token.Pos, format string, args ...any) error {
	return formulaError{c.files.Position(at).Offset, fmt.Errorf(format, args...)}
}

var (
	operators = map[token.Token]operation{
		token.ADD: opAdd, token.SUB: opSubtract, token.MUL: opMultiply, token.QUO: opDivide,
	}
	functions = map[string]operation{"min": opMin, "max": opMax}
)

func (c *compiler) expression(e ast.Expr) (*node, error) {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return c.expression(e.X)
	case *ast.Ident:
		return c.name(e)
	case *ast.BasicLit:
		if v, err := strconv.ParseFloat(e.Value, 64); err == nil {
			return constant(v), nil
		}
		return nil, c.faultf(e.Pos(), "this is not a decimal number")
	case *ast.UnaryExpr:
		if e.Op == token.ADD || e.Op == token.SUB {
			return c.operation(operators[e.Op], e.OpPos, &ast.BasicLit{Value: "0"}, e.X)
		}
	case *ast.BinaryExpr:
		if op, ok := operators[e.Op]; ok {
			return c.operation(op, e.OpPos, e.X, e.Y)
		}
		return nil, c.faultf(e.OpPos, "there is no operator %s: use + - * /", e.Op)
	case *ast.CallExpr:
		return c.call(e)
	case *ast.IndexExpr:
		return nil, c.faultf(e.Lbrack, "a metric sums all instances of a counter, and cannot pick one")
	}
	return nil, c.faultf(e.Pos(), "expected a number, a name or a parenthesis")
}

func (c *compiler) call(e *ast.CallExpr) (*node, error) {
	if name, ok := e.Fun.(*ast.Ident); ok && !e.Ellipsis.IsValid() {
		if op, ok := functions[strings.ToLower(name.Name)]; ok && len(e.Args) == 2 {
			return c.operation(op, e.Pos(), e.Args[0], e.Args[1])
		}
		if strings.EqualFold(name.Name, "per_cycle") && len(e.Args) == 1 {
			return c.perCycle(e.Args[0])
		}
	}
	return nil, c.faultf(e.Pos(), "the only functions are min(a, b), max(a, b) and per_cycle(counter); "+
		"a counter's name is already its sum")
}

// perCycle is the mean over time of what a counter counts in a cycle.
func (c *compiler) perCycle(counter ast.Expr) (*node, error) {
	n, err := c.expression(counter)
	if err != nil {
		return nil, err
	}
	if n.op != opCounter || !slices.Contains(timedCounters, c.counters[n.index]) {
		return nil, c.faultf(counter.Pos(), "per_cycle takes one of the counters that it has in the formulas "+
			"of 'rocspm list-counters'; divide anything else by cycles")
	}
	return &node{op: opPerCycle, index: n.index}, nil
}

func (c *compiler) operation(op operation, at token.Pos, x, y ast.Expr) (*node, error) {
	left, err := c.expression(x)
	if err != nil {
		return nil, err
	}
	right, err := c.expression(y)
	if err != nil {
		return nil, err
	}
	n := binary(op, left, right)
	if n.size > maxOperations {
		return nil, c.faultf(at, "the expression takes more than %d operations", maxOperations)
	}
	return n, nil
}

// variables are the names that describe the window and the device.
var variables = []string{"seconds", "cycles", "cus", "xccs", "ses"}

// variable returns nil for an unknown name, and for a figure that the header lacks.
func (s *scope) variable(name string) *node {
	var count int
	switch strings.ToLower(name) {
	case "seconds", "t":
		return &node{op: opSeconds}
	case "cycles", "c":
		return &node{op: opCycles}
	case "cus", "cu", "cu_num":
		count = s.device.CUs
	case "xccs":
		count = s.device.XCCs
	case "ses":
		count = s.device.XCCs * s.device.SEs
	}
	if count <= 0 {
		return nil
	}
	return constant(float64(count))
}

func (c *compiler) name(id *ast.Ident) (*node, error) {
	if m := Find(c.metrics, id.Name); m != nil {
		c.m.uses.metrics = union(c.m.uses.metrics, m.Name)
		c.m.Counters = union(c.m.Counters, m.Counters...)
		for note := range strings.SplitSeq(m.Approximate, "; ") {
			if !strings.Contains(c.m.Approximate, note) {
				c.m.Approximate = strings.TrimPrefix(c.m.Approximate+"; "+note, "; ")
			}
		}
		return m.root, nil
	}
	counter := strings.TrimSuffix(strings.ToUpper(id.Name), "_SUM")
	if i := slices.Index(c.counters, counter); i >= 0 {
		c.m.uses.counters = union(c.m.uses.counters, counter)
		c.m.Counters = union(c.m.Counters, counter)
		return &node{op: opCounter, index: i}, nil
	}
	if n := c.variable(id.Name); n != nil {
		return n, nil
	}
	if !c.m.User {
		return nil, errAbsent // the usual fate of a built-in formula, and not worth a search
	}
	return nil, c.faultf(id.Pos(), "%w %.80s%s", errAbsent, id.Name, c.hint(counter))
}

func (s *scope) hint(unknown string) string {
	if strings.HasPrefix(unknown, "GRBM_") {
		return ": SPM cannot sample GRBM; use cycles, or CPF_CPF_STAT_BUSY/xccs for busy cycles"
	}
	if IsSensed(unknown) {
		return ": it is read from a sensor, far less often than counters are sampled, so no formula can use it"
	}
	if ours, _ := FromAMD(unknown); ours != "" {
		return ": formulas call it " + ours + ", and may have it in another unit"
	}
	names := slices.Concat(s.counters, variables)
	for _, m := range s.metrics {
		names = append(names, m.Name)
	}
	if nearest := text.Nearest(unknown, names); nearest != "" && !strings.EqualFold(nearest, unknown) {
		return ": the nearest available is " + nearest
	}
	return ": no such counter or metric is available"
}
