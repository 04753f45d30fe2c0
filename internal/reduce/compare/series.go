package compare

import (
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// estimates adds up those of a run's GPUs.
func estimates(r *job.Run) map[analysis.FigureKey]analysis.Estimate {
	all := map[analysis.FigureKey]analysis.Estimate{}
	for _, g := range r.GPUs {
		for key, e := range g.Estimates {
			others := all[key]
			all[key] = analysis.Estimate{
				Mean: others.Mean + e.Mean, Margin: others.Margin + e.Margin, Drift: others.Drift + e.Drift,
			}
		}
	}
	return all
}

// marginOf returns the margin of a figure that is as uncertain, for its size, as the estimate.
func marginOf(v analysis.Value, e analysis.Estimate) float64 {
	if e.Mean == 0 {
		return e.Margin
	}
	return math.Abs(float64(v) * e.Margin / e.Mean)
}

// compareSeries sets the changes of metrics, counters and shares of time.
func (c *Comparison) compareSeries(baseline, r *job.Run) {
	before, after := estimates(baseline), estimates(r)
	longer := max(float64(r.DurationNs), 1) / max(float64(baseline.DurationNs), 1)
	compare := func(key analysis.FigureKey, total bool, old, now analysis.Value) Change {
		b, a := before[key], after[key]
		if !c.SameWork { // A short run may have missed a variation that the longer one shows.
			b.Margin += max(b.Drift, a.Drift*(longer-1))
			a.Margin += max(a.Drift, b.Drift*(1/longer-1))
		}
		if !total || c.SameWork || !old.Known() || !now.Known() {
			return NewChange(old, now, marginOf(old, b)+marginOf(now, a))
		}
		rates := NewChange(analysis.Value(b.Mean), analysis.Value(a.Mean), b.Margin+a.Margin)
		rates.Baseline, rates.Value, rates.PerSecond = old, now, true
		return rates
	}
	c.TimeShare = pair(baseline.TimeShare, r.TimeShare, func(kind analysis.Kind, old, now analysis.Value) Change {
		return compare(analysis.FigureKey{Kind: kind}, false, old, now)
	})
	if r.WindowNs() != baseline.WindowNs() { // That alone would move the shares.
		clear(c.TimeShare)
	}
	c.Metrics = pair(baseline.Metrics, r.Metrics, func(name string, old, now analysis.Value) Change {
		total := slices.ContainsFunc(c.Series, func(d analysis.Description) bool { return d.Name == name && d.Amount })
		return compare(analysis.FigureKey{Metric: name}, total, old, now)
	})
	c.Counters = pair(baseline.Counters, r.Counters, func(name string, old, now analysis.Value) Change {
		return compare(analysis.FigureKey{Counter: name}, true, old, now)
	})
}

// pair compares the figures of two runs by name. One that a run lacks is unknown there.
func pair[K comparable, V analysis.Value | uint64](
	old, now map[K]V, compare func(K, analysis.Value, analysis.Value) Change,
) map[K]Change {
	in := func(figures map[K]V, name K) analysis.Value {
		if v, ok := figures[name]; ok {
			return analysis.Value(v)
		}
		return analysis.Value(math.NaN())
	}
	all := map[K]Change{}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now)) {
		all[name] = compare(name, in(old, name), in(now, name))
	}
	return all
}
