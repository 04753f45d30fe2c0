package metrics

// Weights returns the denominator of a metric of List in each window of the last Eval. The mean of
// Values under these weights is the value of those windows together, if the formula is one sum over
// another. For a formula such as max(a, b) no weights do that, so the caller must check.
func (p *Pool[T]) Weights(metric int) []float64 {
	t := &p.outputs[metric].terms[0]
	weights := make([]float64, len(p.Values(metric)))
	(&Metric{root: t.root.denominator()}).evalColumns(weights, &t.total.Counts)
	return weights
}

func (n *node) denominator() *node {
	switch {
	case n.left == nil || n.right == nil:
		return &node{op: opSeconds}
	case n.op == opDivide && n.right.op != opConstant:
		return n.right
	case n.left.op == opConstant:
		return n.right.denominator()
	}
	return n.left.denominator()
}
