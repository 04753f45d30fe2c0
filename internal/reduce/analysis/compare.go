package analysis

import (
	"math"

	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Comparison sets a report beside that of a baseline.
type Comparison struct {
	Captures  []*Capture `json:"captures"`
	Simulated bool       `json:"simulated"`
	Complete  bool       `json:"complete"`
	Quality   []Finding  `json:"quality"`

	DurationNs Change            `json:"duration_ns"`
	TimeShare  map[Kind]Change   `json:"time_share"`
	Metrics    map[string]Change `json:"metrics"`  // of either run
	Counters   map[string]Change `json:"counters"` // totals
	// Kernels and Ranges compare the nanoseconds of an average call, by name.
	Kernels map[string]Change `json:"kernel_call_ns"`
	Ranges  map[string]Change `json:"range_call_ns"`

	Series []Description `json:"-"` // of either run
}

// Change is one figure in the two runs.
type Change struct {
	Baseline Value `json:"baseline"`
	Value    Value `json:"value"`
	Change   Value `json:"change"` // Value over Baseline, less 1
}

func change(baseline, value Value) Change {
	if baseline == value {
		return Change{baseline, value, 0}
	}
	return Change{baseline, value, (value - baseline) / Value(math.Abs(float64(baseline)))}
}

// changes pairs the figures of two runs by name. One that a run lacks is unknown there.
func changes[K comparable, V Value | uint64](baseline, values map[K]V) map[K]Change {
	in := func(figures map[K]V, name K) Value {
		if v, ok := figures[name]; ok {
			return Value(v)
		}
		return Value(math.NaN())
	}
	all := map[K]Change{}
	for _, figures := range []map[K]V{baseline, values} {
		for name := range figures {
			all[name] = change(in(baseline, name), in(values, name))
		}
	}
	return all
}

func callTimes(entries []kernels.Entry) map[string]Value {
	times := map[string]Value{}
	for _, e := range entries {
		times[e.Name] = Value(e.DurationNs) / Value(e.Calls)
	}
	return times
}

// Compare sets r.Baseline.
func (r *Report) Compare(baseline *Report) {
	c := &Comparison{
		Captures:   baseline.Captures,
		Simulated:  baseline.Simulated,
		Complete:   baseline.Complete,
		Quality:    baseline.Quality,
		DurationNs: change(Value(baseline.DurationNs), Value(r.DurationNs)),
		TimeShare:  changes(baseline.TimeShare, r.TimeShare),
		Metrics:    changes(baseline.Metrics, r.Metrics),
		Counters:   changes(baseline.Counters, r.Counters),
		Kernels:    changes(callTimes(baseline.Kernels), callTimes(r.Kernels)),
		Ranges:     changes(callTimes(baseline.Ranges), callTimes(r.Ranges)),
	}
	listed := map[string]bool{}
	for _, series := range [][]Description{r.Series, baseline.Series} {
		for _, s := range series {
			if !listed[s.Name] {
				c.Series = append(c.Series, s)
				listed[s.Name] = true
			}
		}
	}
	r.Baseline, r.Simulated = c, r.Simulated || baseline.Simulated
}
