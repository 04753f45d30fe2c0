package compare

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// estimateOf adds up those of a run's GPUs.
func estimateOf(r *job.Run, key analysis.FigureKey) (sum analysis.Estimate) {
	for _, g := range r.GPUs {
		e := g.Estimates[key]
		sum = analysis.Estimate{Mean: sum.Mean + e.Mean, Margin: sum.Margin + e.Margin, Drift: sum.Drift + e.Drift}
	}
	return sum
}

// valueOf returns a metric, the total of a counter or a share of the time. It is NaN if the run lacks it.
func valueOf(r *job.Run, key analysis.FigureKey) float64 {
	value, known := r.TimeShare[key.Kind]
	if key.Metric != "" {
		value, known = r.Metrics[key.Metric]
	} else if key.Counter != "" {
		var count uint64
		count, known = r.Counters[key.Counter]
		value = analysis.Value(count)
	}
	if !known {
		return math.NaN()
	}
	return float64(value)
}

// figure is one figure in the runs of one side.
type figure struct {
	// values and rates have an item for each run. The rate of a total is for each sampled second.
	values, rates []float64
	// margin and drift are those of the mean of the rates.
	margin, drift float64
	durationNs    float64
}

func figureOf(runs []*job.Run, key analysis.FigureKey) (f figure) {
	count := float64(len(runs))
	for _, r := range runs {
		e := estimateOf(r, key)
		f.values, f.rates = append(f.values, valueOf(r, key)), append(f.rates, e.Mean)
		f.margin, f.drift = math.Hypot(f.margin, e.Margin/count), f.drift+e.Drift/count
		f.durationNs += max(float64(r.DurationNs), 1) / count
	}
	return f
}

// basis is how the figures of whole runs are set beside each other.
type basis struct {
	before, after []*job.Run
	// sameCalls says that the runs did the same work. Otherwise work may have, for each run, how many times as much it
	// did as the first of before. Without either, or without all its samples, a total is compared for each second.
	sameCalls bool
	work      map[*job.Run]float64
	// hostShare is the share of a rate that depends on the host.
	hostShare float64
}

func newBasis(before, after []*job.Run, hostShare float64) *basis {
	runs := slices.Concat(before, after)
	return &basis{before, after, sameCalls(runs), workOf(runs), hostShare}
}

// sampled reports whether every run has a metric throughout or, given no name, all its series.
func (b *basis) sampled(metric string) bool {
	lacks := func(r *job.Run) bool { return coverageOf(r, metric) < Throughout }
	return !slices.ContainsFunc(b.before, lacks) && !slices.ContainsFunc(b.after, lacks)
}

// compare compares a figure, which may be a total.
func (b *basis) compare(key analysis.FigureKey, total bool) Change {
	old, now := figureOf(b.before, key), figureOf(b.after, key)
	sampled := b.sampled(key.Metric)
	sameWork := b.sameCalls && sampled
	scaled := total && !sameWork && !math.IsNaN(mean(old.values)+mean(now.values))
	perWork := scaled && sampled && b.work != nil
	perSecond := scaled && !perWork
	n := noise{before: old.values, after: now.values}
	if perSecond {
		n.before, n.after = old.rates, now.rates
	} else if perWork {
		n.before, n.after = b.perWork(b.before, key), b.perWork(b.after, key)
	}
	var margin, drift float64
	for _, side := range []struct {
		own, other *figure
		values     []float64
	}{{&old, &now, n.before}, {&now, &old, n.after}} {
		scale := 1.0
		if rate := mean(side.own.rates); rate != 0 {
			scale = math.Abs(mean(side.values) / rate)
		}
		margin += scale * side.own.margin
		if !sameWork { // A short run may have missed a variation that the longer one shows.
			drift += scale * max(side.own.drift, side.other.drift*(side.other.durationNs/side.own.durationNs-1))
		}
	}
	// The margins of package analysis are at 95%. They count what repeats from block to block as noise, so they
	// are bounds and not measurements.
	n.assumed = square((margin + drift) / deviations)
	c := newChange(mean(n.before), mean(n.after), n)
	c.allowBetween(0)
	share := b.hostShare
	if total && !perSecond {
		share = min(share, betweenKernels(b.before[0], key))
	}
	allowForHost(&c, share*c.size)
	c.Baseline, c.Value = analysis.Value(mean(old.values)), analysis.Value(mean(now.values))
	c.PerSecond, c.PerWork = perSecond, perWork
	return c
}

// betweenKernels returns the share of a run's total that no kernel is credited with. That part, such as the energy
// of an idle GPU, may grow for as long as the GPU waits.
func betweenKernels(r *job.Run, key analysis.FigureKey) float64 {
	total, credited := valueOf(r, key), 0.0
	for i := range r.Kernels {
		own := r.Kernels[i].Metrics.Get(key.Metric)
		if key.Counter != "" {
			own = r.Kernels[i].Counters.Get(key.Counter)
		}
		if !math.IsNaN(own) {
			credited += own
		}
	}
	if total > credited {
		return 1 - credited/total
	}
	return 0
}

func (b *basis) perWork(runs []*job.Run, key analysis.FigureKey) (values []float64) {
	for _, r := range runs {
		values = append(values, valueOf(r, key)/b.work[r])
	}
	return values
}

// workOf returns basis.work. It is nil unless all the runs have kernels, and none was cut.
func workOf(runs []*job.Run) map[*job.Run]float64 {
	work, first := map[*job.Run]float64{}, kernelsOf(runs[0])
	for _, r := range runs {
		if len(r.Kernels) == 0 || !r.Complete {
			return nil
		}
		work[r] = workRatio(first, kernelsOf(r))
	}
	return work
}

// compareSeries sets the changes of metrics, counters and shares of time.
func (c *Comparison) compareSeries() {
	before, after := c.Before.steady(), c.After.steady()
	_, hostShare := c.hostShares()
	rates := newBasis(before, after, hostShare)
	totals := rates
	// Runs that did the same work may still have warmed up for a different number of steps.
	if whole := newBasis(c.Before.whole(), c.After.whole(), hostShare); !rates.sameCalls && whole.sameCalls {
		totals = whole
	}
	c.SameWork = totals.sameCalls && totals.sampled("")
	compare := func(key analysis.FigureKey, total bool) Change {
		if total {
			return totals.compare(key, true)
		}
		return rates.compare(key, false)
	}
	c.TimeShare, c.Metrics, c.Counters = map[analysis.Kind]Change{}, map[string]Change{}, map[string]Change{}
	for _, r := range []*job.Run{before[0], after[0]} {
		for kind := range r.TimeShare {
			if before[0].WindowNs() == after[0].WindowNs() { // That alone would move the shares.
				c.TimeShare[kind] = compare(analysis.FigureKey{Kind: kind}, false)
			}
		}
		for name := range r.Metrics {
			isTotal := func(d analysis.Description) bool { return d.Name == name && d.Amount }
			c.Metrics[name] = compare(analysis.FigureKey{Metric: name}, slices.ContainsFunc(c.Series, isTotal))
		}
		for name := range r.Counters {
			c.Counters[name] = compare(analysis.FigureKey{Counter: name}, true)
		}
	}
}

// Throughout is the least coverage of a run that counts as sampled from beginning to end.
const Throughout = 0.99

// sameCalls reports whether some runs are complete, and called the kernels that they share equally often. Runs
// without kernels are taken to have done so if they are all of the same command.
func sameCalls(runs []*job.Run) bool {
	if !slices.ContainsFunc(runs, func(r *job.Run) bool { return r.KernelNs > 0 }) {
		return sameCommand(runs)
	}
	first := callCounts(runs[0].Kernels)
	for _, r := range runs {
		if r.Filter.Narrows() || len(r.Kernels) == 0 || !r.Complete {
			return false
		}
		var calls, shared int64
		for name, count := range callCounts(r.Kernels) {
			if calls += count; first[name] != 0 && first[name] != count {
				return false
			}
			shared += first[name]
		}
		for _, count := range first {
			calls -= count
		}
		if shared == 0 && calls != 0 { // With no kernel in common, only the number of all calls tells.
			return false
		}
	}
	return true
}

// sameCommand reports whether some runs are of one command, each from its start to its successful end.
func sameCommand(runs []*job.Run) bool {
	for _, r := range runs {
		for _, c := range r.Captures {
			whole := c.Complete && c.From == 0 && c.To == 0 && !c.Header.Flight
			if !whole || c.ExitStatus == nil || *c.ExitStatus != 0 ||
				!slices.Equal(c.Application, runs[0].Captures[0].Application) {
				return false
			}
		}
	}
	return true
}

// coverageOf returns the least coverage of a metric on any GPU or, given no name, that of any series.
func coverageOf(r *job.Run, metric string) float64 {
	least := analysis.Value(1)
	for _, g := range r.GPUs {
		for _, s := range g.Statistics {
			if s.Coverage < least && (metric == "" || s.Name == metric) {
				least = s.Coverage
			}
		}
	}
	return float64(least)
}

func callCounts(entries []job.Entry) map[string]int64 {
	counts := map[string]int64{}
	for i := range entries {
		counts[entries[i].Name] += entries[i].Calls
	}
	return counts
}
