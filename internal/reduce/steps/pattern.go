package steps

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// Budget has the nanoseconds of each part that took any.
type Budget map[Part]int64

// Sorted returns the parts, the longest first.
func (b Budget) Sorted() []Part {
	return slices.SortedFunc(maps.Keys(b),
		func(x, y Part) int { return cmp.Or(cmp.Compare(b[y], b[x]), cmp.Compare(x, y)) })
}

// Mean is the mean of some steps. Its Budget adds up to MeanNs exactly.
type Mean struct {
	MeanNs int64  `json:"mean_ns"`
	Budget Budget `json:"budget"`
	// Energy is the joules that the GPU takes in it, for the caller to set. It is nil if that is unknown.
	Energy *float64 `json:"energy"`
}

// Pattern is the like steps of one process on one GPU.
type Pattern struct {
	// Capture is for the caller to set. GPU is a Device.Index, and PID is 0 if it is unknown.
	Capture string `json:"capture"`
	GPU     int    `json:"gpu"`
	PID     int    `json:"pid"`
	// Name is that of its ranges, without their numbers, or else "step", "step 2" and so on, or WholeRun.
	Name  string `json:"name"`
	Count int64  `json:"count"`
	// Kernels is how many the median step has.
	Kernels int64 `json:"kernels"`
	// Mean and the percentiles are of all its steps. The percentiles are right to 0.4%.
	Mean
	P50Ns int64 `json:"p50_ns"`
	P99Ns int64 `json:"p99_ns"`
	// Warmup counts the first steps, if they were slow. Steady is the mean of the others.
	Warmup int64 `json:"warmup"`
	Steady Mean  `json:"steady"`
	// SlowCount counts the slow steps, and Slow lists them in order: all, or the slowest MaxSlow.
	SlowCount int64  `json:"slow_count"`
	Slow      []Slow `json:"slow"`
	// OutsideNs is the time of its process on its GPU that is part of no step of any pattern.
	OutsideNs int64 `json:"outside_ns"`

	// WarmupNs is the time of the warm-up, and SteadyP99Ns is a percentile of the steps after it.
	WarmupNs, SteadyP99Ns int64 `json:"-"`
	// Causes sums up the slow steps after the warm-up, the greatest loss first.
	Causes []Cause `json:"-"`
	// Uses has an item for each kernel name, and Order has the position in Uses of each kernel of a typical step.
	Uses  []Use   `json:"-"`
	Order []int32 `json:"-"`
	// ShortGapsNs is the part of Steady's DispatchGap that is in gaps under LongGapNs.
	ShortGapsNs int64 `json:"-"`
	// LateLaunches is how many waits for the host a steady step has.
	LateLaunches float64 `json:"-"`
	// Untimed says that most gaps were told apart by their length, because launches were not timed.
	Untimed bool `json:"-"`
	// Joined says that a reduced capture has joined its steps, so that percentiles and slow steps are of their means.
	Joined bool `json:"-"`
	// Series has its steps in order: all of them, or an even sample if there are more than Limits.Series.
	Series []Point `json:"-"`
	// Spans has its steps for a timeline, with neighbours joined if there are more than Limits.Spans.
	Spans []events.Span `json:"-"`
}

// TotalNs returns the time of all its steps.
func (p *Pattern) TotalNs() int64 { return p.MeanNs * p.Count }

// Use is what the kernels of one name take of a steady step.
type Use struct {
	Name, Class string
	// Part is that of the budget which they count under.
	Part Part
	// Ns is the time that the budget gives to them, and WaitNs is the long waits for the host before them.
	Ns, WaitNs int64
	// InGraph says that most of their calls were launched together with others, as a graph is.
	InGraph bool
}

// Point is one step of a series.
type Point struct {
	// Number counts the earlier steps of its pattern, so it is part of the warm-up if that is under Pattern.Warmup.
	Number, BeginNs, DurationNs, Kernels int64
	// Budget has the nanoseconds of each of Parts.
	Budget []int64
}

// Limits bound the memory of Log.Patterns, over all patterns. They change no figure.
type Limits struct{ Series, Spans int }

// Patterns sums up the steps, most time first.
func (l *Log) Patterns(j Judging, limits Limits) ([]*Pattern, error) {
	r := l.newReader(j)
	summaries := make([]*summary, len(l.patterns))
	var listed []*summary
	err := r.rows(func(row *Row) error {
		if summaries[row.pattern] == nil {
			summaries[row.pattern] = newSummary(r, row)
			listed = append(listed, summaries[row.pattern])
		}
		summaries[row.pattern].survey(row)
		return nil
	})
	for _, s := range listed {
		s.findUsual(limits.Spans / len(listed))
	}
	err = cmp.Or(err, r.rows(func(row *Row) error {
		summaries[row.pattern].add(row)
		return nil
	}))
	if err != nil {
		return nil, err
	}
	all := make([]*Pattern, len(listed))
	for i, s := range listed {
		all[i] = s.finish(limits.Series / len(listed))
	}
	slices.SortStableFunc(all, func(a, b *Pattern) int { return cmp.Compare(b.TotalNs(), a.TotalNs()) })
	return all, nil
}

// maxSample is how many steps of a pattern its usual step is worked out from.
const maxSample = 1 << 13

// summary makes a Pattern in two passes over its steps. The first finds the usual step, and the second what differs.
type summary struct {
	*Pattern
	reader  *reader
	pattern int

	all, steady ledger.Durations
	// stride is how many rows there are for each of Series, and rows counts those so far.
	stride, rows int64
	usual        usualStep
	// budgetNs is summed over all steps, and the rest over the steady ones.
	budgetNs, steadyNs  []int64
	slotNs              map[int64]int64
	late, untimed, gaps int64
	causes              map[Cause]*Cause
	// spanSteps is how many steps make one of Spans, or 0 if none are wanted.
	spanSteps int64
}

func newSummary(r *reader, first *Row) *summary {
	p := &Pattern{
		GPU: first.GPU, PID: first.PID, Name: first.Name, Slow: []Slow{},
		OutsideNs: r.outsideNs[process{first.GPU, first.PID}],
	}
	return &summary{
		Pattern: p, reader: r, pattern: first.pattern, stride: 1, slotNs: map[int64]int64{}, causes: map[Cause]*Cause{},
		budgetNs: make([]int64, len(Parts)), steadyNs: make([]int64, len(Parts)),
	}
}

// survey is the first pass.
func (s *summary) survey(row *Row) {
	s.Count += row.Steps
	s.Joined = s.Joined || row.Steps > 1
	s.all.Observe(row.eachNs())
	for _, i := range row.items {
		s.slotNs[i.slot] += i.ns
	}
	if s.rows++; (s.rows-1)%s.stride != 0 {
		return
	}
	p := Point{row.Number, row.BeginNs, row.eachNs(), row.Kernels / row.Steps, divide(row.Budget, row.Steps)}
	// An odd stride does not keep to one phase of steps that take turns.
	if s.Series = append(s.Series, p); len(s.Series) == maxSample {
		s.Series, s.stride = thin(s.Series, 3), 3*s.stride
	}
}

func (r *Row) eachNs() int64 { return (r.EndNs - r.BeginNs) / r.Steps }

// thin keeps every so many points, in new memory.
func thin(points []Point, every int) (kept []Point) {
	for i := 0; i < len(points); i += every {
		kept = append(kept, points[i])
	}
	return kept
}

// divide returns each of some times over n, rounded so that they add up to their sum over n.
func divide(times []int64, n int64) []int64 {
	quotients := make([]int64, len(times))
	var sum, given int64
	for i, ns := range times {
		sum += ns
		quotients[i], given = sum/n-given, sum/n
	}
	return quotients
}

func newMean(times []int64, n int64) Mean {
	m := Mean{Budget: Budget{}}
	for i, ns := range divide(times, max(n, 1)) {
		if ns > 0 {
			m.Budget[Parts[i]], m.MeanNs = ns, m.MeanNs+ns
		}
	}
	return m
}

// add is the second pass.
func (s *summary) add(row *Row) {
	s.addSpan(row)
	slow := row.eachNs() > s.usual.slowFromNs
	cold := row.Number == s.Warmup && 2*(row.Number+row.Steps) <= s.Count && slow
	if slow {
		s.addSlow(row, cold)
	}
	for i, ns := range row.Budget {
		s.budgetNs[i] += ns
	}
	if cold {
		s.Warmup, s.WarmupNs = s.Warmup+row.Steps, s.WarmupNs+row.EndNs-row.BeginNs
		for _, i := range row.items {
			s.slotNs[i.slot] -= i.ns
		}
		return
	}
	for i, ns := range row.Budget {
		s.steadyNs[i] += ns
	}
	s.steady.Observe(row.eachNs())
	s.late, s.untimed, s.gaps = s.late+row.late, s.untimed+row.untimed, s.gaps+row.Kernels
}

// addSpan joins steps only if they are neighbours, unless steps of another pattern part too many of them.
func (s *summary) addSpan(row *Row) {
	if s.spanSteps == 0 {
		return
	}
	if n := len(s.Spans); n > 0 && s.Spans[n-1].Count < s.spanSteps {
		if last := &s.Spans[n-1]; last.EndNs == row.BeginNs || int64(n) >= s.Count/s.spanSteps {
			last.EndNs, last.Count = row.EndNs, last.Count+row.Steps
			return
		}
	}
	s.Spans = append(s.Spans, events.Span{Name: s.Name, BeginNs: row.BeginNs, EndNs: row.EndNs, Count: row.Steps})
}

func (s *summary) finish(maxSeries int) *Pattern {
	steady := s.Count - s.Warmup
	s.Mean, s.Steady = newMean(s.budgetNs, s.Count), newMean(s.steadyNs, steady)
	s.P50Ns, s.P99Ns, s.SteadyP99Ns = s.all.Quantile(0.5), s.all.Quantile(0.99), s.steady.Quantile(0.99)
	s.ShortGapsNs, s.LateLaunches = s.slotNs[slotOf(dispatching, 0)]/steady, float64(s.late)/float64(steady)
	s.Untimed = s.untimed > 0 && 2*s.untimed >= s.gaps-steady
	s.listUses(steady)
	s.finishSlow()
	if maxSeries == 0 {
		s.Series = nil
	} else if len(s.Series) > maxSeries {
		s.Series = thin(s.Series, (len(s.Series)/maxSeries+1)|1)
	}
	return s.Pattern
}

func (s *summary) listUses(steps int64) {
	positions := map[int32]int32{}
	positionOf := func(name int32) int32 {
		if _, listed := positions[name]; !listed {
			n := s.reader.names[name]
			positions[name] = int32(len(s.Uses))
			u := Use{Name: n.text, Class: n.class, Part: Parts[s.reader.parts[slotOf(computing, name)]],
				InGraph: n.inGraph()}
			if n.class == symbol.ClassCollective {
				u.Part = Communication
			}
			s.Uses = append(s.Uses, u)
		}
		return positions[name]
	}
	if s.Name != WholeRun {
		for _, name := range s.reader.patterns[s.pattern].Order {
			s.Order = append(s.Order, positionOf(name))
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(s.slotNs)) {
		switch i := (item{slot, s.slotNs[slot] / steps}); i.use() {
		case computing, communicating:
			at := positionOf(i.name())
			s.Uses[at].Ns += i.ns
		case waiting:
			at := positionOf(i.name())
			s.Uses[at].WaitNs += i.ns
		}
	}
}
