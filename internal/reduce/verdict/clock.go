package verdict

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// ThrottledFrom is the share of the time at work from which throttling is named.
const ThrottledFrom = 0.05

// Throttled words what held a GPU's clock down, as in "by the power cap for 58%", and what to do about that.
// Both are empty if nothing did for long.
func Throttled(t *ledger.Throttling) (by, cure string) {
	if t == nil {
		return "", ""
	}
	power := "by the power cap for " + text.WholePercent(t.Power)
	heat := "by heat for " + text.WholePercent(t.Heat)
	const raise, cool = "raise the power cap, or do the work with less power", "cool the GPU better"
	switch {
	case t.Power >= ThrottledFrom && t.Heat >= ThrottledFrom:
		return power + " and " + heat, cool + ", and then " + raise
	case t.Power >= ThrottledFrom:
		return power, raise
	case t.Heat >= ThrottledFrom:
		return heat, cool
	}
	return "", ""
}

// clockCause says why the clock is low, and what to do. It guesses only if the GPU has not told of its throttling.
func (k *kernelFacts) clockCause() (cause, cure string) {
	const settings = "see with amd-smi whether a low performance level or a clock limit holds it down"
	t := k.Throttling()
	by, cure := Throttled(t)
	switch {
	case by != "":
		return "the GPU was throttled " + by + " of its time at work", cure
	case t != nil && t.Power+t.Heat == 0:
		return "the GPU reported no throttling", settings
	case t != nil:
		return fmt.Sprintf("the GPU was throttled for only %s of its time at work",
			text.Percent(max(t.Power, t.Heat))), settings
	case k.clock < stuckClockBelow:
		return "that is less than a power cap usually leaves",
			"see with amd-smi whether a low performance level, a clock limit or overheating holds it down"
	}
	return "the power cap is the likely cause",
		"see with amd-smi whether power or temperature holds it down, and raise the cap or cool the GPU"
}

// remarkClock tells of a low clock. Its advice comes first if the clock is very low, if tuning has little to gain,
// or if throttling is known to cost more than tuning can gain.
func (k *kernelFacts) remarkClock() {
	cause, cure := k.clockCause()
	k.notef("The clock is %s, %s of its peak: %s.",
		text.SI(k.clock*k.Device.ClockHz, "Hz"), text.WholePercent(k.clock), cause)
	if k.Verdict == ledger.VerdictBandwidth || k.Verdict == "" {
		return
	}
	loss := 1 - max(k.clock, orZero(k.signals[SignalBandwidth]))
	at := len(k.Advice)
	by, _ := Throttled(k.Throttling())
	if busiest := k.signals.Busiest(); busiest >= nearPeakFrom || k.clock < stuckClockBelow ||
		by != "" && loss > 1-busiest {
		at = 0
	}
	k.Advice = slices.Insert(k.Advice, at,
		fmt.Sprintf("The low clock costs up to %s of its time: %s.", text.WholePercent(loss), cure))
}
