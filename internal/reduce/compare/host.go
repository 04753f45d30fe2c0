package compare

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// This file allows for the host. A process may be placed on other cores, or beside busier neighbours, for its whole
// life. So the time that depends on the host differs far more between runs than that of kernels does, and one run does
// not show by how much.

// allowForHost takes so much of a figure to be uncertain by a factor of two. That assumption fades as repeated runs
// take its place.
func allowForHost(c *Change, amount float64) {
	_, freedom := c.noise.learned()
	c.noise.assumed += square(amount / 2 / deviations / (1 + freedom/2))
	c.settle()
}

// allowForPeers allows for the time that a collective waits for the other GPUs, and so for their hosts. Its quickest
// calls are those that arrived last, so they show the transfer alone, and all beyond that is taken for waiting.
func allowForPeers(c *Change, old, now samples) {
	const quickest, nextQuickest, leastCalls = 0.05, 0.15, 10
	if min(old.count(), now.count()) < leastCalls { // They may all have waited.
		allowForHost(c.Steady, float64(max(c.Baseline, c.Value)))
		allowForHost(c, float64(max(c.Baseline, c.Value)))
		return
	}
	transfer := func(s *sample) float64 { return s.quantile(quickest) }
	n := noise{before: old.each(transfer), after: now.each(transfer)}
	oldNs, nowNs := mean(n.before), mean(n.after)
	for _, side := range []samples{old, now} {
		// If the next calls are much slower, even the quickest may have waited.
		all := pool(side...)
		n.measure(square(all.quantile(nextQuickest)-transfer(&all))/float64(len(side)), math.Inf(1))
	}
	c.Steady = new(newChange(oldNs, nowNs, n))
	allowForHost(c, max(float64(c.Baseline)-oldNs, float64(c.Value)-nowNs))
}

// allowForLateLaunches allows for the gaps of dispatch that a slow host turns into waits for it. Steady counts such a
// gap before every kernel, as if no launch were late.
func allowForLateLaunches(c *Change, old, now stepSide) {
	allQueued := func(p *steps.Pattern, m steps.Mean) float64 {
		kernels := float64(p.Kernels)
		return float64(m.Budget[steps.DispatchGap]) * kernels / max(kernels-p.LateLaunches, 1)
	}
	n := noise{before: old.each(allQueued), after: now.each(allQueued)}
	n.add(&c.noise, (mean(n.before)+mean(n.after))/float64(c.Baseline+c.Value))
	c.Steady = new(newChange(mean(n.before), mean(n.after), n))
	allowForHost(c, float64(max(c.Steady.Baseline-c.Baseline, c.Steady.Value-c.Value)))
}

// hostNs returns the time of some parts of the mean step that depends on the host. That is every wait but the short
// gaps of dispatch, and the time in which collectives may wait for the hosts of the other GPUs.
func (s stepSide) hostNs(wanted func(steps.Part) bool) float64 {
	others := int64(len(s.kinds[0].Patterns) - 1)
	return s.average(func(p *steps.Pattern, m steps.Mean) int64 {
		ns := Sum(m.Budget, func(part steps.Part) bool { return wanted(part) && IsWait(part) })
		if wanted(steps.DispatchGap) {
			ns -= min(p.ShortGapsNs, m.Budget[steps.DispatchGap])
		}
		if wanted(steps.Communication) {
			ns += min(m.Budget[steps.Communication], others*m.Budget[steps.HostWait])
		}
		return ns
	})
}

// hostShares returns the share of the main kind of step that depends on the host, and the share by which the host may
// have moved a rate of the whole run. The latter is small if both sides in fact waited about as long. Both are 0
// without steps.
func (c *Comparison) hostShares() (ofStep, ofRate float64) {
	const slack = 3
	before, after, _ := c.pairSteps()
	if len(before) == 0 {
		return 0, 0
	}
	whole := Parts("time")
	old, now := before[0].hostNs(whole), after[0].hostNs(whole)
	stepNs := max(min(before[0].budget(whole), after[0].budget(whole)), 1)
	return max(old, now) / max(before[0].budget(whole), after[0].budget(whole), 1),
		min(max(old, now), slack*math.Abs(now-old)) / stepNs
}

// hostShare returns the share of a range's time that depends on the host: all that its kernels do not fill. For a
// range without kernels it is that of a step.
func (p *pair) hostShare(ofStep float64) (share float64) {
	for _, e := range slices.Concat(p.old[0].entries, p.now[0].entries) {
		if e != nil && e.Kernels == 0 {
			share = max(share, ofStep)
		} else if e != nil {
			share = max(share, 1-float64(e.BusyNs)/float64(max(e.DurationNs, 1)))
		}
	}
	return share
}
