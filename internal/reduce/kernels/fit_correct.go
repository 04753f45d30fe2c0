package kernels

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
)

// correction is what the fit did to the sums of a variant or a range.
type correction struct {
	estimate           // of a variant's column
	shared   []float64 // a variant's sums before it
	fitted   float64   // the share of its time that was fitted
}

// correct solves a stream's fit, and mends its ledger.
func (a *Attributor) correct(s *stream) {
	estimates := s.fit.solve().estimates(s.layout(), s.xccs)
	for id := range a.variants.all {
		label := a.variantLabel(int32(id))
		sums := s.ledger[label]
		if sums == nil {
			continue
		}
		c := &correction{estimate: estimates[s.fit.of[id]]}
		if c.change != nil {
			c.shared, c.fitted = slices.Clone(sums), s.fit.ownNs[id]/sums[sumNs]
			mend(sums, c.change, s.fit.ownNs[id])
		}
		s.corrections[label] = c
	}
	s.fit = nil
	for i, set := range a.labels.sets {
		for r := 0; r < set.len() && s.ledger[a.setLabel(i)] != nil; r++ {
			addScaled(s.sums(set.at(r)), s.ledger[a.setLabel(i)], 1)
		}
		s.ledger[a.setLabel(i)] = nil
	}
	if len(a.rangeNames.ids) > 0 && slices.ContainsFunc(estimates, func(e estimate) bool { return e.change != nil }) {
		a.correctRanges(s, estimates)
	}
}

// mend changes sums by a multiple of some changes. What is left by rounding, or would be negative, is zero.
func mend(sums, changes []float64, factor float64) {
	for i := sumRows; i < len(sums); i++ {
		mended := sums[i] + factor*changes[i]
		if mended < 1e-9*sums[i] {
			mended = 0
		}
		sums[i] = mended
	}
}

// correctRanges changes each range as the kernels that it launched were changed.
func (a *Attributor) correctRanges(s *stream, estimates []estimate) {
	// A change has the sampled time at sumNs, and after the last sum the part of that which was fitted.
	width := s.layout().width()
	changes, change := map[int32][]float64{}, make([]float64, width+1)
	var text spill.Text
	handOut := func() {
		set := accountSet(a.sets.Get(text))
		for i := range set.len() {
			if changes[set.at(i)] == nil {
				changes[set.at(i)] = make([]float64, len(change))
			}
			addScaled(changes[set.at(i)], change, 1)
		}
		clear(change)
	}
	segments, sampled := s.gpu.segments.Read(), s.sampled.Read()
	for k, in := segments.Peek(), sampled.Peek(); k != nil && in != nil; k, in = segments.Peek(), sampled.Peek() {
		if k.ranges != text {
			handOut()
			text = k.ranges
		}
		ns := float64(max(0, min(k.end, in.end)-max(k.begin, in.begin)))
		change[sumNs] += ns
		if e := &estimates[s.gpu.columns.of[k.variant]]; e.change != nil {
			addScaled(change, e.change, ns)
			change[width] += ns
		}
		if k.end <= in.end {
			segments.Skip()
		} else {
			sampled.Skip()
		}
	}
	handOut()
	for id, change := range changes {
		if sums := s.ledger[id]; sums != nil && change[sumNs] > 0 {
			mend(sums, change, sums[sumNs]/change[sumNs])
			s.corrections[id] = &correction{fitted: change[width] / change[sumNs]}
		}
	}
}
