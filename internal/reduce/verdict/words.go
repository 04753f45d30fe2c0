package verdict

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// The thresholds of advice.
const (
	// nearPeakFrom is the load from which tuning has little left to gain.
	nearPeakFrom = 0.8
	// conflictsFrom is the share of the LDS's busy time from which bank conflicts are worth removing.
	conflictsFrom = 0.2
	// fewWavesBelow is the number of waves on a CU under which more would hide latency.
	fewWavesBelow = 16
	// lowClockBelow is the share of its peak under which the clock is pointed out.
	lowClockBelow = 0.85
	// stuckClockBelow is the share under which a power cap no longer explains it. Capped GEMMs run at about 0.6.
	stuckClockBelow = 0.4
	// tailBelow is the use of the CUs under which a grid's last round of workgroups is pointed out.
	tailBelow = 0.9
)

func (k *kernelFacts) notef(format string, args ...any) {
	k.Evidence = append(k.Evidence, fmt.Sprintf(format, args...))
}

func (k *kernelFacts) advisef(format string, args ...any) {
	k.Advice = append(k.Advice, fmt.Sprintf(format, args...))
}

// explain gives the evidence for the verdict, and its advice.
func (k *kernelFacts) explain() {
	switch k.Verdict {
	case "":
		k.explainNone()
		return
	case ledger.VerdictTooShort:
		k.explainShort()
		return
	case Overhead:
		k.explainOverhead()
	case ledger.VerdictSmallGrid:
		k.noteEmptyCUs()
		k.advisef("Use smaller tiles or split the reduction, so that each of the %d CUs gets several workgroups.",
			k.Device.CUs)
	case ledger.VerdictMatrix:
		k.explainMatrix()
	case ledger.VerdictVector:
		k.explainVector()
	case ledger.VerdictLDS:
		k.explainLDS()
	case ledger.VerdictBandwidth:
		load := k.signals[SignalBandwidth]
		k.notef("It moves %s, %s of the peak bandwidth.",
			text.SI(load*k.Device.Bandwidth, "B/s"), text.WholePercent(load))
		k.advisef("Move fewer bytes: fuse it with its neighbours, narrow the type, or tile for reuse. " +
			"Good streaming kernels reach 70 to 96%% of the peak.")
	case ledger.VerdictMemoryPath:
		busy := text.WholePercent(k.signals[SignalPath])
		if k.pathEstimated {
			busy = "an estimated " + busy
		}
		k.notef("The vector memory units are busy %s of the time, yet it moves only %s of the peak bandwidth.",
			busy, text.WholePercent(k.signals[SignalBandwidth]))
		k.advisef("Coalesce scattered accesses or stage them through LDS, and widen narrow ones.")
		k.advisef("To tell which, record -e l2_requests_per_access: over 16 is scattered, and near 1 is narrow.")
	case ledger.VerdictLatency:
		k.explainLatency()
	case ledger.VerdictMixed:
		top := k.signals.byLoad()
		k.notef("No unit reaches %s, and waves are blocked %s of their time.",
			text.WholePercent(BoundFrom), text.WholePercent(k.blocked))
		k.advisef("Overlap its use of %s and %s better, or cut one of them. --preset cache shows the hit rates.",
			top[0].name, top[1].name)
	}
	k.noteLoads()
}

// noteLoads lists the units, the busiest first.
func (k *kernelFacts) noteLoads() {
	var loads, missing []string
	for _, u := range k.signals.byLoad() {
		if load := k.signals[u.signal]; math.IsNaN(load) {
			missing = append(missing, u.name)
		} else {
			loads = append(loads, u.name+" "+text.WholePercent(load))
		}
	}
	switch {
	case loads != nil && missing != nil:
		k.notef("Load: %s; not known: %s.", strings.Join(loads, ", "), strings.Join(missing, ", "))
	case loads != nil:
		k.notef("Load: %s.", strings.Join(loads, ", "))
	}
}

func (k *kernelFacts) explainNone() {
	recorded := func(name string) bool { _, ok := k.Metrics[name]; return ok }
	needed := []string{"wave_wait_share", Sources[SignalPath].Whole}
	for _, u := range units {
		needed = append(needed, Sources[u.signal].Whole)
	}
	redefined := slices.IndexFunc(needed, func(name string) bool { return slices.Contains(k.redefined, name) })
	switch {
	case k.Class == symbol.ClassCollective:
		k.notef("A collective waits for other GPUs and their links, which this GPU's counters do not show.")
		k.advisef("Look for a straggler, overlap it with computation, or send fewer bytes.")
		return
	case k.overlaps():
		k.notef("%d of its %d calls ran beside another kernel, whose counts cannot be told from its own.",
			k.Overlapped, k.Calls)
		k.advisef("Record it once with its kernels on one stream, or with AMD_SERIALIZE_KERNEL=3.")
		return
	case k.impossible():
		k.notef("Its counts are more than the hardware could have counted.")
		k.advisef("Check this GPU with 'rocspm doctor --verify'.")
		return
	case k.wraps:
		k.advisef("Its counts may have wrapped: record with --sq-bits 32.")
	case redefined >= 0:
		k.advisef("A verdict needs the built-in %s: give your metric another name.", needed[redefined])
	case slices.ContainsFunc(needed, func(name string) bool { return !recorded(name) }):
		k.advisef("Record with --preset %s to see what limits it.", metrics.DefaultPreset)
	case k.Device.Bandwidth == 0:
		k.notef("The peak bandwidth of this GPU is unknown, so memory cannot be ruled out.")
	default:
		k.advisef("Some counters saw none of its work: record more calls, without --multiplex.")
	}
	k.noteLoads()
}

func (k *kernelFacts) explainShort() {
	k.notef("The mean call takes %s, under two samples of %s, so its counts are mixed with its neighbours'.",
		text.Duration(k.meanNs()), text.Duration(k.IntervalNs))
	if k.meanNs() < 2*fixedNs {
		k.advisef("A call this short is mostly its own start and end: fuse it with a neighbour.")
	}
	k.advisef("For a verdict, record more calls or use a shorter --interval.")
}

// explainOverhead does not advise a graph. That removes the host's time between kernels, and none of their own.
func (k *kernelFacts) explainOverhead() {
	k.notef("The mean call takes %s, and its busiest unit has only %s of work. A traced call takes about %s to "+
		"start and end, of which the tracer adds up to %s.", text.Duration(k.meanNs()),
		text.Duration(int64(k.signals.Busiest()*float64(k.meanNs()))), text.Duration(fixedNs), text.Duration(signalNs))
	saving := ""
	if ns := k.gainNs(); ns >= 1 {
		saving = fmt.Sprintf(": that would save about %s a call, %s in all",
			text.Duration(int64(ns)), text.Duration(int64(ns*float64(k.Calls))))
	}
	k.advisef("Fuse it with a neighbour, or give each call more work%s.", saving)
}

func (k *kernelFacts) explainMatrix() {
	k.notef("The matrix units are busy %s of the time.", text.WholePercent(k.signals[SignalMatrix]))
	switch near := k.signals[SignalMatrix] >= nearPeakFrom; {
	case near && k.clock < 1:
		k.advisef("Tuning has little to gain at this clock, but less work or a narrower type will help.")
	case near:
		k.advisef("It is near the limit: only less work or a narrower type will help.")
	default:
		k.advisef("Tune the tile sizes and prefetch, to keep the matrix units fed.")
	}
}

func (k *kernelFacts) explainVector() {
	load := k.signals[SignalVector]
	if load > 1 {
		k.notef("The vector units are at %s, issuing some instructions in pairs.", text.WholePercent(load))
	} else {
		k.notef("The vector units are busy %s of the time.", text.WholePercent(load))
	}
	k.advisef("Use packed or matrix instructions, and cheaper math.")
	switch active := k.metric("valu_active_lanes"); {
	case math.IsNaN(active):
		k.advisef("To check for divergence, record -e valu_active_lanes.")
	case active < 0.75:
		k.advisef("Remove divergence: only %s of the lanes are active.", text.WholePercent(active))
	}
}

func (k *kernelFacts) explainLDS() {
	k.notef("The LDS is busy %s of the time.", text.WholePercent(k.signals[SignalLDS]))
	if k.conflicts > conflictsFrom {
		_, _, banks := ldsOf(k.Device.Target)
		k.notef("Bank conflicts take %s of that.", text.WholePercent(k.conflicts))
		k.advisef("Pad or swizzle its LDS arrays, so that lanes use different ones of the %d banks.", banks)
	} else {
		k.advisef("Keep more in registers, to use the LDS less.")
	}
}

func (k *kernelFacts) explainLatency() {
	k.notef("Waves are blocked %s of their time, and no unit reaches %s.",
		text.WholePercent(k.blocked), text.WholePercent(BoundFrom))
	if !math.IsNaN(k.resident) {
		k.notef("A CU holds %.0f of its %d waves.", k.resident, simds*slotsPerSIMD)
	}
	switch limit := k.Occupancy; {
	case k.resident >= fewWavesBelow:
		k.advisef("Put more bytes in flight from each wave: wider loads, unrolling or prefetch.")
	case limit == nil:
		k.advisef("Get more waves onto each CU, with more workgroups or fewer registers and less LDS.")
	case k.shape.Workgroups < k.atOnce():
		k.advisef("Launch more workgroups: it has %d, and %d fit at once.", k.shape.Workgroups, k.atOnce())
	case limit.Waves < fewWavesBelow:
		k.advisef("Use %s, so that a CU can hold more than %d waves.", lessOf.Replace(limit.By), limit.Waves)
	default:
		k.advisef("Give each workgroup more work, and the same amount: waves end faster than others start.")
	}
}

var lessOf = strings.NewReplacer(
	ledger.LimitVGPRs, "fewer VGPRs", ledger.LimitSGPRs, "fewer SGPRs", ledger.LimitLDS, "less LDS")

// atOnce returns the workgroups that the GPU can hold. The occupancy must be known.
func (k *kernelFacts) atOnce() int64 { return k.Occupancy.Workgroups * int64(k.Device.CUs) }

// remark adds what is worth knowing whatever the verdict.
func (k *kernelFacts) remark() {
	if k.Verdict != ledger.VerdictSmallGrid && k.Verdict != ledger.VerdictTooShort && k.Verdict != Overhead {
		k.remarkTail()
	}
	if k.clock < 1 && !k.overlaps() && !k.impossible() && k.Verdict != ledger.VerdictTooShort {
		k.remarkClock()
	}
	k.remarkOccupancy()
	if scratch := k.shape.Resources.ScratchBytes; scratch > 0 {
		k.notef("Each lane has %d bytes of scratch, for spills or private arrays.", scratch)
		k.advisef("Avoid scratch: lower the register pressure, and index private arrays by constants.")
	}
	if k.Overlapped > 0 && !k.overlaps() {
		k.notef("%d of its %d calls ran beside another kernel.", k.Overlapped, k.Calls)
	}
	if k.CollectiveSlowdown > 0 {
		k.notef("Beside a collective, a call takes %.2f times as long as it does alone.", k.CollectiveSlowdown)
	}
	if len(k.Shapes) > 1 && k.shape.DurationNs < k.DurationNs*9/10 {
		k.advisef("It ran with %d grids, which --by grid judges apart.", len(k.Shapes))
	}
}

func (k *kernelFacts) noteEmptyCUs() {
	k.notef("A grid of %s leaves %s of the %d CUs idle.", text.Plural(int(k.shape.Workgroups), "workgroup"),
		text.WholePercent(1-float64(k.shape.Workgroups)/float64(k.Device.CUs)), k.Device.CUs)
}

// remarkTail tells of CUs that the last round of workgroups leaves without work.
func (k *kernelFacts) remarkTail() {
	workgroups, cus := k.shape.Workgroups, int64(k.Device.CUs)
	if workgroups == 0 || k.active >= tailBelow {
		return
	}
	if float64(workgroups) < tailBelow*float64(cus) {
		// The CUs share the memory, so more of them do not lift that limit.
		if k.Verdict != ledger.VerdictBandwidth {
			k.noteEmptyCUs()
			k.advisef("Remove that tail with smaller tiles, which give all %d CUs work.", cus)
		}
		return
	}
	if k.Occupancy == nil {
		return
	}
	rounds := float64(workgroups) / float64(k.atOnce())
	if used := rounds / math.Ceil(rounds); rounds > 1 && used < tailBelow {
		k.notef("Its %d workgroups take %.1f rounds, so the tail leaves the GPU %s idle.",
			workgroups, rounds, text.WholePercent(1-used))
		k.advisef("Size the grid to a multiple of the %d workgroups that run at once.", k.atOnce())
	}
}

func (k *kernelFacts) remarkOccupancy() {
	limit, r := k.Occupancy, k.shape.Resources
	if limit == nil || limit.By == ledger.LimitSlots {
		return
	}
	causes := strings.NewReplacer(
		ledger.LimitVGPRs, fmt.Sprintf("%d VGPRs", r.VGPRs+r.AGPRs),
		ledger.LimitSGPRs, fmt.Sprintf("%d SGPRs", r.SGPRs),
		ledger.LimitLDS, fmt.Sprintf("%d bytes of LDS", r.LDSBytes),
	).Replace(limit.By)
	harm := ""
	if k.signals.Busiest() >= BoundFrom {
		harm = ", which is no fault with a unit this busy"
	}
	k.notef("Its %s limit occupancy to %d of %d waves a CU%s.", causes, limit.Waves, simds*slotsPerSIMD, harm)
}
