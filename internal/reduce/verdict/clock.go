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

// throttledGPUs words which of a kernel's GPUs were throttled, and how. It returns the time for which they were.
func throttledGPUs(all []*ledger.Throttling) (words, cure string, ns float64) {
	some := slices.DeleteFunc(slices.Clone(all), func(t *ledger.Throttling) bool { return t.Share() < ThrottledFrom })
	var mean ledger.Throttling
	for _, t := range some {
		mean.Power += t.Power / float64(len(some))
		mean.Heat += t.Heat / float64(len(some))
		ns += t.Share() * t.WorkNs
	}
	by, cure := Throttled(&mean)
	switch {
	case by == "":
		return "", "", 0
	case len(all) == 1:
		return "the GPU was throttled " + by + " of its time at work", cure, ns
	case len(some) == 1:
		return fmt.Sprintf("1 of the %d GPUs was throttled %s of its time at work", len(all), by), cure, ns
	case len(some) == len(all):
		return "the GPUs were throttled " + by + " of their time at work", cure, ns
	}
	return fmt.Sprintf("%d of the %d GPUs were throttled %s of their time at work", len(some), len(all), by), cure, ns
}

// clockCause says why the clock of a kernel that ran for some time is at a low share of its peak, what to do, and
// whether throttling is known to be the cause. It guesses only if the GPUs have not told of their throttling.
func clockCause(gpus []*ledger.Throttling, clock float64, busyNs int64) (cause, cure string, throttled bool) {
	const settings = "see with amd-smi whether a low performance level or a clock limit holds it down"
	var workNs, most float64
	for _, t := range gpus {
		workNs, most = workNs+t.WorkNs, max(most, t.Share())
	}
	words, cure, throttledNs := throttledGPUs(gpus)
	// Even a clock that stopped whenever it was throttled would lose only that time. Half allows for error.
	lostNs := (1 - clock) * min(float64(busyNs), workNs)
	switch {
	case words != "" && throttledNs >= lostNs/2:
		return words, cure, true
	case words != "":
		return words + ", which is too little to explain it", settings, false
	case most > 0:
		return "throttling took at most " + text.Percent(most) + " of the time at work", settings, false
	case gpus != nil:
		return "the driver reported no throttling", settings, false
	case clock < stuckClockBelow:
		return "that is less than a power cap usually leaves",
			"see with amd-smi whether a low performance level, a clock limit or overheating holds it down", false
	}
	return "the power cap is the likely cause",
		"see with amd-smi whether power or temperature holds it down, and raise the cap or cool the GPU", false
}

// remarkClock tells of a low clock. Its advice comes first if the clock is very low, if tuning has little to gain,
// or if throttling is known to cost more than tuning can gain.
func (k *kernelFacts) remarkClock() {
	cause, cure, throttled := clockCause(k.Throttling(), k.clock, k.BusyNs)
	k.notef("The clock is %s, %s of its peak: %s.",
		text.SI(k.clock*k.Device.ClockHz, "Hz"), text.WholePercent(k.clock), cause)
	if k.Verdict == ledger.VerdictBandwidth || k.Verdict == "" {
		return
	}
	loss := 1 - max(k.clock, orZero(k.signals[SignalBandwidth]))
	at := len(k.Advice)
	if busiest := k.signals.Busiest(); busiest >= nearPeakFrom || k.clock < stuckClockBelow ||
		throttled && loss > 1-busiest {
		at = 0
	}
	k.Advice = slices.Insert(k.Advice, at,
		fmt.Sprintf("The low clock costs up to %s of its time: %s.", text.WholePercent(loss), cure))
}
