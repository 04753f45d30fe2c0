package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// Calls is those of one kernel at one grid, or of one range, in the average run of one side.
type Calls struct {
	// Kind is job.KernelEvent or job.RangeEvent.
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	ShortName  string `json:"short_name"`
	Grid       string `json:"grid,omitempty"`
	Count      int64  `json:"calls"`
	DurationNs int64  `json:"duration_ns"`
}

// CallChange is the Calls of this run, with the change in a figure of an average one.
type CallChange struct {
	Calls
	Change
	BaselineCalls int64 `json:"baseline_calls"`
	// AddedNs is the time that the change adds to this run.
	AddedNs int64 `json:"added_ns"`
	// Regridded says that the same kernel ran at other grids in the baseline.
	Regridded bool `json:"regridded,omitempty"`
	// Replaces lists what did this work in the baseline, if that was another kernel or another grid. With lists
	// the further kernels that share the work in this run. Their time is included.
	Replaces []Calls `json:"replaces,omitempty"`
	With     []Calls `json:"with,omitempty"`

	// weight is how much the figure counts for when changes are added up.
	weight float64
	// calls is the variance of the difference if that of one call is 1.
	calls float64
}

// Amount returns how much of the figure its calls make up, on the side on which that is more.
func (c *CallChange) Amount() float64 {
	return c.weight * max(math.Abs(float64(c.Baseline)), math.Abs(float64(c.Value)))
}

// Changes is the change in one figure of some kernels, or of some ranges.
type Changes struct {
	Pairs []CallChange
	// Added and Vanished have no counterpart on the other side. The times of Vanished are scaled to the work that
	// this run did.
	Added, Vanished []Calls
	// OtherInputs says that the sides seem to have had other inputs, so that what replaces a kernel may do other work.
	OtherInputs bool

	// isTime says that the figure is the mean time of a call, to which Added and Vanished contribute.
	isTime bool
}

// quantiles has the quantile that each time of a call is, and 0 for the mean.
var quantiles = map[string]float64{"time": 0, "p50": 0.5, "p99": 0.99}

// Changes compares a figure of every kernel or of every range. It is a time of a call, or a metric.
func (c *Comparison) Changes(kind string, f job.Figure) *Changes {
	m, all := c.matchings[kind], &Changes{isTime: f.Series == nil && f.RuleName == "time"}
	all.OtherInputs = kind == job.KernelEvent && m.otherInputs()
	if f.Series != nil { // Metrics are known only by name.
		m, _, _ = c.match(kind, false)
	}
	hostShare, _ := c.hostShares()
	for _, p := range m.pairs {
		change := p.describe()
		old, now := p.times(m.ratio)
		change.Change, change.calls = compareTimes(old, now, quantiles[f.RuleName]), old.weight()+now.weight()
		change.AddedNs = int64(change.weight * (mean(now.each((*sample).mean)) - mean(old.each((*sample).mean))))
		if f.Series != nil {
			change.Change = p.compareMetric(f, &change.Change)
			if !f.Series.Amount {
				change.weight = timeOf(p.now)
			}
		} else if kind == job.RangeEvent {
			for _, c := range []*Change{&change.Change, change.Steady} {
				allowForHost(c, p.hostShare(hostShare)*float64(max(c.Baseline, c.Value)))
			}
		} else if p.now[0].class == symbol.ClassCollective {
			allowForPeers(&change.Change, old, now)
		}
		all.Pairs = append(all.Pairs, change)
	}
	for _, w := range m.added {
		all.Added = append(all.Added, w.Calls)
	}
	for _, w := range m.vanished {
		all.Vanished = append(all.Vanished, w.part(w.count*m.ratio).Calls)
	}
	all.borrowNoise()
	return all
}

// regridded reports whether a pair is all of one name, and compares call for call.
func (p *pair) regridded() bool {
	other := func(w *work) bool { return w.Name != p.now[0].Name }
	return !p.recut && !slices.ContainsFunc(slices.Concat(p.old, p.now), other)
}

// describe returns a CallChange that lacks only its figures.
func (p *pair) describe() CallChange {
	c := CallChange{Calls: p.now[0].Calls, BaselineCalls: p.old[0].Count, weight: p.now[0].count}
	if len(p.old) == 1 && len(p.now) == 1 && p.old[0].key() == p.now[0].key() {
		return c
	}
	for _, w := range p.old {
		c.Replaces = append(c.Replaces, w.Calls)
	}
	for _, w := range p.now[1:] {
		c.With = append(c.With, w.Calls)
	}
	c.DurationNs = int64(timeOf(p.now))
	if c.Regridded = p.regridded(); c.Regridded {
		c.weight = countOf(p.now)
		c.Grid, c.Count, c.BaselineCalls = "", int64(math.Round(c.weight)), int64(math.Round(countOf(p.old)))
	}
	return c
}

// times returns the samples of the two sides. The grids of one kernel are pooled. Where different kernels or
// numbers of calls do some work, each call of the run's longest one stands for a whole piece of that work.
func (p *pair) times(ratio float64) (old, now samples) {
	whole := !p.regridded() && (len(p.old)+len(p.now) > 2 || !nearly(p.old[0].count*ratio, p.now[0].count))
	side := func(all []*work, pieces float64) (times samples) {
		for run := range all[0].times {
			var parts []sample
			for _, w := range all {
				parts = append(parts, w.times[run])
			}
			s := pool(parts...)
			if main := parts[0]; whole && main.count > 0 {
				s = main.scaled(s.sum / main.sum * all[0].count / pieces)
			}
			if s.count > 0 {
				times = append(times, s)
			}
		}
		return times
	}
	return side(p.old, p.now[0].count/ratio), side(p.now, p.now[0].count)
}

// scaled returns the sample with every time multiplied by a factor.
func (s *sample) scaled(factor float64) sample {
	scaled := sample{s.count, s.sum * factor, s.squares * square(factor), slices.Clone(s.histogram)}
	for i := range scaled.histogram {
		scaled.histogram[i].ns *= factor
	}
	return scaled
}

// compareMetric compares a metric of the two sides. A total is shared among the calls that were sampled. Besides its
// standard error, if it has one, the metric is taken to be as noisy for its size as the time of a call.
func (p *pair) compareMetric(f job.Figure, time *Change) Change {
	var n noise
	side := func(all []*work) (values []float64) {
		runs := len(all[0].entries)
		for run := range runs {
			if value, variance := metricOf(f, all, run); !math.IsNaN(value) {
				values = append(values, value)
				n.measure(variance/float64(runs*runs), math.Inf(1))
			}
		}
		return values
	}
	before, after := side(p.old), side(p.now)
	n.before, n.after = before, after
	if time.size > 0 {
		n.add(&time.noise, mean(before)/time.size)
	}
	// A standard error leaves out how counts are shared with neighbours. That matters where a kernel has next to none
	// of its own, and where it is not much longer than a sample.
	const ofPeak, ofShort = 0.003, 0.02
	n.between = square(ofPeak * f.Series.HardwarePeak)
	if e := p.now[0].entries[0]; e != nil && (e.Has(job.Fitted) || e.Has(job.Blurred)) {
		n.between += square(ofShort * mean(before))
	}
	return newChange(mean(before), mean(after), n)
}

// metricOf returns a metric of the kernels that share some work, in one run, with its variance.
func metricOf(f job.Figure, all []*work, run int) (value, variance float64) {
	for _, w := range all {
		e := w.entries[run]
		if e == nil {
			return math.NaN(), 0
		}
		share := w.ns / timeOf(all)
		if f.Series.Amount {
			share = w.count / all[0].count / float64(e.Calls)
		}
		if f.Series.Amount && !f.Series.Sensor {
			share *= float64(e.BusyNs) / float64(e.SampledNs)
		}
		value, variance = value+share*f.Value(e), variance+square(share*e.Errors[f.Series.Name])
	}
	return value, variance
}

// compareCalls sets the changes in the time of kernels and ranges.
func (c *Comparison) compareCalls() {
	c.Calls, c.New, c.Vanished = []CallChange{}, []Calls{}, []Calls{}
	c.Kernels, c.Ranges = c.compareKind(job.KernelEvent), c.compareKind(job.RangeEvent)
	slices.SortStableFunc(c.Calls, func(a, b CallChange) int {
		return cmp.Or(cmp.Compare(max(b.AddedNs, -b.AddedNs), max(a.AddedNs, -a.AddedNs)),
			longestCallsFirst(a.Calls, b.Calls))
	})
	slices.SortFunc(c.New, longestCallsFirst)
	slices.SortFunc(c.Vanished, longestCallsFirst)
}

// compareKind adds to the lists, and returns the change of each name. A side that has none of a kind was not traced,
// which makes nothing new or vanished.
func (c *Comparison) compareKind(kind string) map[string]Change {
	m, changes := c.matchings[kind], c.Changes(kind, job.Figure{RuleName: "time"})
	c.Calls = append(c.Calls, changes.Pairs...)
	names := map[string]*pair{}
	of := func(w *work) *pair {
		if names[w.Name] == nil {
			names[w.Name] = &pair{}
		}
		return names[w.Name]
	}
	for _, w := range m.before.sorted() {
		of(w).old = append(of(w).old, w)
		if m.after[w.key()] == nil && len(m.after) > 0 {
			c.Vanished = append(c.Vanished, w.Calls)
		}
	}
	for _, w := range m.after.sorted() {
		of(w).now = append(of(w).now, w)
		if m.before[w.key()] == nil && len(m.before) > 0 {
			c.New = append(c.New, w.Calls)
		}
	}
	pairs := map[string][]CallChange{}
	for _, p := range changes.Pairs {
		pairs[p.Name] = append(pairs[p.Name], p)
	}
	byName := map[string]Change{}
	for name, p := range names {
		// The change is that of the calls which this run made, so that another mix of sizes is no change.
		change := Alone(0)
		if pairs[name] != nil {
			change = (&Changes{Pairs: pairs[name]}).Together()
		}
		if change.Value = analysis.Value(timeOf(p.now) / countOf(p.now)); p.old != nil {
			change.Baseline = analysis.Value(timeOf(p.old) / countOf(p.old))
		}
		change.Steady = nil
		byName[name] = change
	}
	return byName
}

// OfEntry returns the change in the time of a call of one of the run's kernels or ranges. by says how the
// kernels are grouped, as in job.Filter. The comparison may be nil.
func (c *Comparison) OfEntry(e *job.Entry, by string) Change {
	var change Change
	var found bool
	switch {
	case c == nil:
	case e.Kind == job.RangeEvent:
		change, found = c.Ranges[e.Name]
	case ledger.JoinsNames(by): // The calls of such a group are not alike.
	case e.Grid == "":
		change, found = c.Kernels[e.Name]
	default:
		for _, calls := range c.Calls {
			if calls.Name == e.Name && calls.Grid == e.Grid {
				return calls.Change
			}
		}
	}
	if !found {
		return Alone(analysis.Value(e.MeanNs()))
	}
	return change
}
