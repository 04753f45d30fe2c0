package ledger

import (
	"math"
	"slices"
)

// FoldSteps is the most steps in a fold.
const FoldSteps = 64

// Folding is the sums behind a Fold.
type Folding struct {
	// StepNs is the length of a step. Foldings can be joined only if their steps differ by powers of two.
	StepNs int64
	// Calls counts, for each step, the calls that were sampled in it.
	Calls [FoldSteps]int64

	metrics map[string]*FoldedMetric
}

// FoldedMetric is the distribution over calls of one metric, in each step.
type FoldedMetric [FoldSteps]moments

// Metric returns the metric with a name, to be added to.
func (f *Folding) Metric(name string) *FoldedMetric {
	if f.metrics == nil {
		f.metrics = map[string]*FoldedMetric{}
	}
	m := f.metrics[name]
	if m == nil {
		m = &FoldedMetric{}
		f.metrics[name] = m
	}
	return m
}

// Observe adds the value that one call had in a step, weighted by the time that was sampled.
func (m *FoldedMetric) Observe(step int, value, seconds float64) {
	m[step].merge(moments{weight: seconds, mean: value})
}

// joinFolds returns the Fold of some accounts, at the longest of their steps, or nil if none was sampled.
func joinFolds(accounts []*Account) *Fold {
	var sum Folding
	var all []*Folding
	for _, a := range accounts {
		for _, f := range a.Folds {
			all, sum.StepNs = append(all, f), max(sum.StepNs, f.StepNs)
		}
	}
	used := 0
	for _, f := range all {
		ratio := int(sum.StepNs / f.StepNs)
		for step, same := range slices.Collect(slices.Chunk(f.Calls[:], ratio)) {
			sum.Calls[step] += slices.Max(same)
			if sum.Calls[step] > 0 {
				used = max(used, step+1)
			}
		}
		for name, steps := range f.metrics {
			for step := range steps {
				sum.Metric(name)[step/ratio].merge(steps[step])
			}
		}
	}
	if used == 0 {
		return nil
	}
	return sum.result(used)
}

func (f *Folding) result(steps int) *Fold {
	fold := &Fold{Calls: slices.Clone(f.Calls[:steps]), Metrics: map[string]Series{}, Spread: map[string]Series{}}
	for step := range int64(steps) {
		fold.OffsetNs = append(fold.OffsetNs, step*f.StepNs+f.StepNs/2)
	}
	for name, metric := range f.metrics {
		for _, m := range metric[:steps] {
			if m.weight == 0 {
				m.mean = math.NaN()
			}
			fold.Metrics[name] = append(fold.Metrics[name], m.mean)
			fold.Spread[name] = append(fold.Spread[name], math.Sqrt(m.squares/m.weight))
		}
	}
	return fold
}
