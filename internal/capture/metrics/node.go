package metrics

import "math"

type operation uint8

const (
	opConstant operation = iota
	opCounter
	opPerCycle
	opSeconds
	opCycles
	opAdd
	opSubtract
	opMultiply
	opDivide
	opMin
	opMax
)

// node is a compiled expression. NaN stands for null, and passes through every operation.
type node struct {
	op          operation
	value       float64 // of a constant
	index       int     // of a counter
	left, right *node
	size        int // operations in the tree, a metric that is used twice counting twice
}

func constant(v float64) *node { return &node{op: opConstant, value: v} }

func binary(op operation, left, right *node) *node {
	if left.op == opConstant && right.op == opConstant {
		result := []float64{left.value}
		apply(op, result, []float64{right.value})
		return constant(result[0])
	}
	return &node{op: op, left: left, right: right, size: 1 + left.size + right.size}
}

func divide(a, b float64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return a / b
}

// knownCycles takes 0 for unknown, as in samples that have neither SQ_CYCLES nor a stated interval.
func knownCycles(cycles float64) float64 {
	if cycles == 0 {
		return math.NaN()
	}
	return cycles
}

// stride is how many windows are evaluated at once: few enough for temporaries on the stack.
const stride = 128

// evaluate sets out to the node's value in len(out) windows, from the window at position at.
func (n *node) evaluate(out []float64, w *Counts[float64], at int) {
	switch n.op {
	case opConstant:
		for i := range out {
			out[i] = n.value
		}
	case opCounter:
		copy(out, w.Sums[n.index][at:at+len(out)])
	case opPerCycle:
		for i, ns := range w.Timed[n.index][at : at+len(out)] {
			out[i] = divide(ns, 1e9*w.Seconds[at+i])
			if w.Cycles[at+i] == 0 {
				out[i] = math.NaN()
			}
		}
	case opSeconds:
		copy(out, w.Seconds[at:at+len(out)])
	case opCycles:
		for i, cycles := range w.Cycles[at : at+len(out)] {
			out[i] = knownCycles(cycles)
		}
	default:
		var right [stride]float64
		n.left.evaluate(out, w, at)
		n.right.evaluate(right[:len(out)], w, at)
		apply(n.op, out, right[:len(out)])
	}
}

// apply sets a[i] to a[i] op b[i].
func apply(op operation, a, b []float64) {
	b = b[:len(a)]
	switch op {
	case opAdd:
		for i := range a {
			a[i] += b[i]
		}
	case opSubtract:
		for i := range a {
			a[i] -= b[i]
		}
	case opMultiply:
		for i := range a {
			a[i] *= b[i]
		}
	case opDivide:
		for i := range a {
			a[i] = divide(a[i], b[i])
		}
	case opMin:
		for i := range a {
			a[i] = min(a[i], b[i])
		}
	default:
		for i := range a {
			a[i] = max(a[i], b[i])
		}
	}
}
