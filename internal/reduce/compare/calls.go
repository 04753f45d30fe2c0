package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// Calls is those of one kernel at one grid, or of one range, in one run.
type Calls struct {
	// Kind is job.KernelEvent or job.RangeEvent.
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	ShortName  string `json:"short_name"`
	Grid       string `json:"grid,omitempty"`
	Count      int64  `json:"calls"`
	DurationNs int64  `json:"duration_ns"`

	// squares is the sum of the squared departures from the mean call.
	squares float64
}

// CallChange is the Calls of this run, with the change in the nanoseconds of an average one.
type CallChange struct {
	Calls
	Change
	BaselineCalls int64 `json:"baseline_calls"`
	// AddedNs is the time that the change adds to this run.
	AddedNs int64 `json:"added_ns"`
	// Regridded says that the runs share no grid of this kernel, so that all its calls are compared.
	Regridded bool `json:"regridded,omitempty"`
}

func (c *Calls) mean() float64 { return float64(c.DurationNs) / float64(c.Count) }

// margin returns the half width of the mean's 95% interval, or NaN for a single call.
func (c *Calls) margin() float64 {
	if c.Count < 2 {
		return math.NaN()
	}
	free := float64(c.Count - 1)
	// This is within 4% of the quantile of Student's t.
	student := 1.96 + 2.37/free + 2.8/(free*free) + 5.6/(free*free*free*free)
	return student * math.Sqrt(c.squares/free/float64(c.Count))
}

func (c *Calls) add(more Calls) {
	if c.Count == 0 {
		*c = more
		return
	}
	apart := c.mean() - more.mean()
	c.squares += more.squares + apart*apart*float64(c.Count)*float64(more.Count)/float64(c.Count+more.Count)
	c.Count += more.Count
	c.DurationNs += more.DurationNs
}

// grids is the Calls of one name.
type grids map[string]Calls

func gridsByName(entries []job.Entry) map[string]grids {
	all := map[string]grids{}
	for _, e := range entries {
		if all[e.Name] == nil {
			all[e.Name] = grids{}
		}
		shapes := e.Shapes
		if len(shapes) == 0 {
			shapes = []ledger.Shape{{Calls: e.Calls, DurationNs: e.DurationNs, StdNs: e.StdNs}}
		}
		for _, s := range shapes {
			calls := all[e.Name][s.Grid]
			calls.add(Calls{
				Kind: e.Kind, Name: e.Name, ShortName: cmp.Or(e.ShortName, e.Name), Grid: s.Grid,
				Count: s.Calls, DurationNs: s.DurationNs, squares: s.StdNs * s.StdNs * float64(s.Calls-1),
			})
			all[e.Name][s.Grid] = calls
		}
	}
	return all
}

// sorted returns the Calls in an order that is always the same.
func (g grids) sorted() []Calls {
	var all []Calls
	for _, calls := range g {
		all = append(all, calls)
	}
	slices.SortFunc(all, longestCallsFirst)
	return all
}

func (g grids) together() (all Calls) {
	for _, calls := range g.sorted() {
		all.add(calls)
	}
	all.Grid = ""
	return all
}

func longestCallsFirst(a, b Calls) int {
	return cmp.Or(cmp.Compare(b.DurationNs, a.DurationNs),
		cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Grid, b.Grid))
}

func callChange(old, now Calls) CallChange {
	margin := math.Hypot(old.margin(), now.margin())
	// A lone call is taken to scatter as those of the other run do.
	if old.Count == 1 {
		margin = now.margin() * math.Sqrt(float64(now.Count+1))
	} else if now.Count == 1 {
		margin = old.margin() * math.Sqrt(float64(old.Count+1))
	}
	return CallChange{
		Calls: now, Change: NewChange(analysis.Value(old.mean()), analysis.Value(now.mean()), margin),
		BaselineCalls: old.Count, AddedNs: int64((now.mean() - old.mean()) * float64(now.Count)),
	}
}

// compareCalls sets the changes of kernels and ranges. A run that has none at all was not traced,
// which makes nothing new or vanished.
func (c *Comparison) compareCalls(baseline, r *job.Run) {
	c.Calls, c.New, c.Vanished = []CallChange{}, []Calls{}, []Calls{}
	traced := r.KernelNs > 0 && baseline.KernelNs > 0
	c.Kernels = c.match(gridsByName(baseline.Kernels), gridsByName(r.Kernels), traced)
	traced = len(r.Ranges) > 0 && len(baseline.Ranges) > 0
	c.Ranges = c.match(gridsByName(baseline.Ranges), gridsByName(r.Ranges), traced)
	slices.SortFunc(c.Calls, func(a, b CallChange) int {
		return cmp.Or(cmp.Compare(max(b.AddedNs, -b.AddedNs), max(a.AddedNs, -a.AddedNs)),
			longestCallsFirst(a.Calls, b.Calls))
	})
	slices.SortFunc(c.New, longestCallsFirst)
	slices.SortFunc(c.Vanished, longestCallsFirst)
}

// OfEntry returns the change in the time of a call of one of the run's kernels or ranges. by says how the
// kernels are grouped, as in job.Filter. The comparison may be nil.
func (c *Comparison) OfEntry(e *job.Entry, by string) Change {
	switch {
	case c == nil:
	case e.Kind == job.RangeEvent:
		return c.Ranges[e.Name]
	case by == ledger.ByClass, by == ledger.ByOperator: // The calls of such a group are not alike.
	case e.Grid == "":
		return c.Kernels[e.Name]
	default:
		for _, calls := range c.Calls {
			if calls.Name == e.Name && calls.Grid == e.Grid {
				return calls.Change
			}
		}
	}
	return Alone(analysis.Value(e.MeanNs()))
}

// match adds to the lists, and returns the change of each name.
func (c *Comparison) match(before, after map[string]grids, traced bool) map[string]Change {
	byName := map[string]Change{}
	for _, names := range []map[string]grids{before, after} {
		for name := range names {
			if _, done := byName[name]; done {
				continue
			}
			old, now := before[name], after[name]
			matched := matchGrids(old, now)
			c.Calls = append(c.Calls, matched...)
			byName[name] = overGrids(old.together(), now.together(), matched)
			if traced {
				c.New = append(c.New, now.without(old)...)
				c.Vanished = append(c.Vanished, old.without(now)...)
			}
		}
	}
	return byName
}

func (g grids) without(other grids) []Calls {
	return slices.DeleteFunc(g.sorted(), func(c Calls) bool { return other[c.Grid].Count > 0 })
}

func matchGrids(old, now grids) (matched []CallChange) {
	for _, calls := range now.sorted() {
		if before, found := old[calls.Grid]; found {
			matched = append(matched, callChange(before, calls))
		}
	}
	// Tuning often changes the grid, so with none in common all the calls are compared.
	if matched == nil && len(old) > 0 && len(now) > 0 {
		all := callChange(old.together(), now.together())
		all.Regridded = true
		return []CallChange{all}
	}
	return matched
}

// overGrids compares the calls that this run made with the same calls at the baseline's pace,
// so that another mix of sizes is no change.
func overGrids(old, now Calls, matched []CallChange) Change {
	if len(matched) == 0 {
		return NewChange(analysis.Value(old.mean()), analysis.Value(now.mean()), math.NaN())
	}
	var before, after analysis.Value
	margin := math.NaN()
	for _, m := range matched {
		before += m.Baseline * analysis.Value(m.Count)
		after += m.Value * analysis.Value(m.Count)
		if part := float64(m.Uncertainty * m.Baseline * analysis.Value(m.Count)); math.IsNaN(margin) {
			margin = part
		} else if !math.IsNaN(part) {
			margin = math.Hypot(margin, part)
		}
	}
	c := NewChange(before, after, margin)
	c.Baseline, c.Value = analysis.Value(old.mean()), analysis.Value(now.mean())
	return c
}
