package steps

import (
	"cmp"
	"slices"
)

// MaxSlow is how many slow steps a pattern lists.
const MaxSlow = 200

// Slow is a step that took clearly longer than the median one.
type Slow struct {
	// Number counts the earlier steps of its pattern.
	Number     int64 `json:"number"`
	BeginNs    int64 `json:"begin_ns"`
	DurationNs int64 `json:"duration_ns"`
	// Excess has the parts that took longer than they do in the median step, and by how much.
	Excess Budget `json:"excess"`
	// Cause is the part with the greatest excess.
	Cause Part `json:"cause"`
	// Kernel is the one that took longer or, for a gap, that was waited for. It is empty if no one kernel stands out.
	Kernel string `json:"kernel"`
	Warmup bool   `json:"warmup"`
}

// Cause is all the slow steps of a pattern that were slow for one reason.
type Cause struct {
	// Part and Kernel are as in a Slow.
	Part   Part
	Kernel string
	// ExcessNs is by how much Count steps together were longer than the median one.
	Count, ExcessNs int64
	// Slowest is the Number of the slowest of them, which began at SlowestBeginNs and took SlowestNs.
	Slowest, SlowestBeginNs, SlowestNs int64
}

// usualStep is what steps are compared with.
type usualStep struct {
	// These are medians. budget has an item for each of Parts.
	ns, kernels int64
	budget      []int64
	// slotNs has the mean of each slot, scaled so that those of each part add up to its median.
	slotNs map[int64]int64
	// A step is slow if it takes longer than slowFromNs.
	slowFromNs int64
}

// findUsual ends the first pass.
func (s *summary) findUsual(maxSpans int) {
	// A slow step is an outlier by the modified z-score of Iglewicz and Hoaglin, which puts it 5.2 median absolute
	// deviations above the median. It must also be a tenth longer, as very even steps would otherwise have many.
	const deviations, leastShare = 5.2, 0.1
	medianOf := func(value func(*Point) int64) int64 {
		values := make([]int64, len(s.Series))
		for i := range s.Series {
			values[i] = value(&s.Series[i])
		}
		return median(values)
	}
	u := &s.usual
	u.ns = medianOf(func(p *Point) int64 { return p.DurationNs })
	u.kernels = medianOf(func(p *Point) int64 { return p.Kernels })
	deviation := medianOf(func(p *Point) int64 { return max(p.DurationNs-u.ns, u.ns-p.DurationNs) })
	u.slowFromNs = u.ns + int64(max(deviations*float64(deviation), leastShare*float64(u.ns)))
	if len(s.Series) < 3 {
		u.slowFromNs = 2 * u.ns // The spread is unknown.
	}
	totalNs := make([]int64, len(Parts))
	for slot, ns := range s.slotNs {
		totalNs[s.reader.parts[slot]] += ns
	}
	u.budget, u.slotNs = make([]int64, len(Parts)), map[int64]int64{}
	for i := range Parts {
		if totalNs[i] > 0 {
			u.budget[i] = medianOf(func(p *Point) int64 { return p.Budget[i] })
		}
	}
	for slot, ns := range s.slotNs {
		part := s.reader.parts[slot]
		u.slotNs[slot] = int64(float64(ns) * float64(u.budget[part]) / float64(max(totalNs[part], 1)))
	}
	s.Kernels = u.kernels
	if maxSpans > 0 {
		s.spanSteps = (s.Count-1)/int64(maxSpans) + 1
	}
}

func (s *summary) addSlow(row *Row, cold bool) {
	slow := Slow{Number: row.Number, BeginNs: row.BeginNs, DurationNs: row.eachNs(), Excess: Budget{}, Warmup: cold}
	for i, ns := range row.Budget {
		if more := ns/row.Steps - s.usual.budget[i]; more > 0 {
			slow.Excess[Parts[i]] = more
			if more > slow.Excess[slow.Cause] {
				slow.Cause = Parts[i]
			}
		}
	}
	// A kernel is named if it accounts for a fair share of the cause.
	mostNs := slow.Excess[slow.Cause] / 4
	for _, i := range row.items {
		more := i.ns/row.Steps - s.usual.slotNs[i.slot]
		if i.use() <= stalled && Parts[s.reader.parts[i.slot]] == slow.Cause && more > mostNs {
			slow.Kernel, mostNs = s.reader.names[i.name()].text, more
		}
	}
	s.SlowCount += row.Steps
	if s.Slow = append(s.Slow, slow); len(s.Slow) == 2*MaxSlow {
		s.keepSlowest()
	}
	if cold {
		return
	}
	key := Cause{Part: slow.Cause, Kernel: slow.Kernel}
	if s.causes[key] == nil {
		s.causes[key] = new(key)
	}
	c := s.causes[key]
	c.Count, c.ExcessNs = c.Count+row.Steps, c.ExcessNs+(slow.DurationNs-s.usual.ns)*row.Steps
	if slow.DurationNs > c.SlowestNs {
		c.Slowest, c.SlowestBeginNs, c.SlowestNs = slow.Number, slow.BeginNs, slow.DurationNs
	}
}

func (s *summary) keepSlowest() {
	slices.SortStableFunc(s.Slow, func(a, b Slow) int { return cmp.Compare(b.DurationNs, a.DurationNs) })
	s.Slow = slices.Delete(s.Slow, min(len(s.Slow), MaxSlow), len(s.Slow))
}

func (s *summary) finishSlow() {
	s.keepSlowest()
	slices.SortFunc(s.Slow, func(a, b Slow) int { return cmp.Compare(a.Number, b.Number) })
	for _, c := range s.causes {
		s.Causes = append(s.Causes, *c)
	}
	slices.SortFunc(s.Causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(b.ExcessNs, a.ExcessNs), cmp.Compare(a.Slowest, b.Slowest))
	})
}
