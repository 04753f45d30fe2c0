package credit

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// correction is what the fit did to one stream's sums of one kernel.
type correction struct {
	// shared is the sums that dividing by time gave, and fitted is what they became.
	shared, fitted []float64
	// short is fit.Estimate.Short.
	short bool
}

// finish solves the stream's fit, corrects its sums, and gives each account its credit. It returns the
// corrections of the kernels that were fitted.
func (s *streamSums) finish(p *plan, g *gpu) map[events.ID]*correction {
	if s.byLabel == nil {
		return nil
	}
	ids := len(p.accounts)
	for i, ranges := range p.labels.sets {
		for r := 0; r < ranges.Len() && s.byLabel[ids+i] != nil; r++ {
			metrics.Add(s.of(ranges.At(r)), s.byLabel[ids+i], 1)
		}
	}
	var solved *fit.Result
	var rangeFittedNs map[events.ID]float64
	if s.equations != nil {
		solved = s.equations.Solve()
		isRange := func(a *ledger.Account) bool { return a.Kind == events.Range }
		if solved.Changed() && slices.ContainsFunc(p.accounts, isRange) {
			rangeFittedNs = s.correctRanges(p.table, g, solved)
		}
	}
	corrections := map[events.ID]*correction{}
	for id, a := range p.accounts {
		id := events.ID(id)
		if s.byLabel[id] == nil {
			continue
		}
		credit := ledger.Credit{Stream: s.layout.Index, Sums: s.byLabel[id], FittedNs: rangeFittedNs[id]}
		if a.Kind == events.Kernel && solved != nil {
			if c := correctKernel(&credit, solved.Of(id), solved.SampledNs(id)); c != nil {
				corrections[id] = c
			}
		}
		a.Credits = append(a.Credits, credit)
	}
	s.byLabel, s.equations = nil, nil
	return corrections
}

// correctKernel applies an estimate to the credit of a kernel, whose segments were sampled for ownNs.
// It returns nil if the sums stay as they are.
func correctKernel(credit *ledger.Credit, e *fit.Estimate, ownNs float64) *correction {
	ns := credit.Sums[metrics.SumNs]
	if e.Inseparable != nil {
		credit.Inseparable, credit.InseparableNs = e.Inseparable, ns
	}
	// A reduced capture stores the sum of many of these in a float32. NaN fails this test too.
	absurd := func(shift float64) bool { return !(math.Abs(shift*ns) < math.MaxFloat32/1e9) }
	if e.Influence != nil && !slices.ContainsFunc(e.Influence, absurd) {
		credit.Influence, credit.InfluenceNs = e.Influence, ns
	}
	if e.Change == nil {
		return nil
	}
	c := &correction{shared: slices.Clone(credit.Sums), fitted: credit.Sums, short: e.Short}
	credit.FittedNs = ownNs
	applyChange(credit.Sums, e.Change, ownNs)
	return c
}

// applyChange adds a multiple of some changes to sums, apart from the sampled time. A sum that would be
// negative, or only what rounding has left, becomes zero.
func applyChange(sums, changes []float64, factor float64) {
	for i := metrics.SumSamples; i < len(sums); i++ {
		changed := sums[i] + factor*changes[i]
		if changed < 1e-9*sums[i] {
			changed = 0
		}
		sums[i] = changed
	}
}

// correctRanges changes the sums of each range as those of the kernels that it launched are changed.
// It returns how much of each range's sampled time was fitted.
func (s *streamSums) correctRanges(t *events.Table, g *gpu, solved *fit.Result) map[events.ID]float64 {
	// A change has the first XCC's sampled time at SumNs, and after the last sum the part of that which was fitted.
	width := s.layout.Width()
	changes, change := map[events.ID][]float64{}, make([]float64, width+1)
	var set events.RangeSet
	flush := func() {
		ranges := t.RangesOf(set)
		for i := range ranges.Len() {
			if changes[ranges.At(i)] == nil {
				changes[ranges.At(i)] = make([]float64, len(change))
			}
			metrics.Add(changes[ranges.At(i)], change, 1)
		}
		clear(change)
	}
	segments, sampled := g.segments.Read(), s.sampled.Read()
	for k, in := segments.Peek(), sampled.Peek(); k != nil && in != nil; k, in = segments.Peek(), sampled.Peek() {
		if events.RangeSet(k.Tag) != set {
			flush()
			set = events.RangeSet(k.Tag)
		}
		ns := float64(max(0, min(k.EndNs, in.endNs)-max(k.BeginNs, in.beginNs)))
		change[metrics.SumNs] += ns
		if e := solved.Of(k.Kernel); e.Change != nil {
			metrics.Add(change, e.Change, ns)
			change[width] += ns
		}
		if k.EndNs <= in.endNs {
			segments.Skip()
		} else {
			sampled.Skip()
		}
	}
	flush()
	fittedNs := map[events.ID]float64{}
	for id, change := range changes {
		if sums := s.byLabel[id]; sums != nil && change[metrics.SumNs] > 0 {
			applyChange(sums, change, sums[metrics.SumNs]/change[metrics.SumNs])
			fittedNs[id] = change[width] / change[metrics.SumNs] * sums[metrics.SumNs]
		}
	}
	return fittedNs
}
