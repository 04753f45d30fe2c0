package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// The thresholds of advice.
const (
	nearPeakFrom  = 0.8
	conflictsFrom = 0.2
	fewWavesBelow = 16
	lowClockBelow = 0.85 // of the peak
	tailBelow     = 0.9  // of the time in which CUs hold waves
)

func (p *patient) notef(format string, args ...any) {
	p.Evidence = append(p.Evidence, fmt.Sprintf(format, args...))
}

func (p *patient) advisef(format string, args ...any) {
	p.Advice = append(p.Advice, fmt.Sprintf(format, args...))
}

// explain gives the evidence for the verdict, and its advice.
func (p *patient) explain() {
	switch p.Verdict {
	case "":
		p.explainNone()
		return
	case kernels.VerdictTooShort:
		p.explainShort()
		return
	case kernels.VerdictSmallGrid:
		p.noteEmptyCUs()
		p.advisef("Use smaller tiles or split the reduction, so that each of the %d CUs gets several workgroups.",
			p.Device.CUs)
	case kernels.VerdictMatrix:
		p.explainMatrix()
	case kernels.VerdictVector:
		p.explainVector()
	case kernels.VerdictLDS:
		p.explainLDS()
	case kernels.VerdictBandwidth:
		load := p.signals[signalBandwidth]
		p.notef("It moves %s, %s of the peak bandwidth.",
			text.SI(load*p.Device.Bandwidth, "B/s"), text.WholePercent(load))
		p.advisef("Move fewer bytes: fuse it with its neighbours, narrow the type, or tile for reuse. " +
			"Good streaming kernels reach 70 to 96%% of the peak.")
	case kernels.VerdictMemoryPath:
		busy := text.WholePercent(p.signals[signalPath])
		if p.estimated {
			busy = "an estimated " + busy
		}
		p.notef("The vector memory units are busy %s of the time, yet it moves only %s of the peak bandwidth.",
			busy, text.WholePercent(p.signals[signalBandwidth]))
		p.advisef("Coalesce scattered accesses or stage them through LDS, and widen narrow ones.")
		p.advisef("To tell which, record -e l2_requests_per_access: over 16 is scattered, and near 1 is narrow.")
	case kernels.VerdictLatency:
		p.explainLatency()
	case kernels.VerdictMixed:
		top := p.signals.byLoad()
		p.notef("No unit reaches %s, and waves are blocked %s of their time.",
			text.WholePercent(BoundFrom), text.WholePercent(p.blocked))
		p.advisef("Overlap its use of %s and %s better, or cut one of them. --preset cache shows the hit rates.",
			top[0].name, top[1].name)
	}
	p.noteLoads()
}

// noteLoads lists the units, the busiest first.
func (p *patient) noteLoads() {
	var loads, missing []string
	for _, u := range p.signals.byLoad() {
		if load := p.signals[u.signal]; math.IsNaN(load) {
			missing = append(missing, u.name)
		} else {
			loads = append(loads, u.name+" "+text.WholePercent(load))
		}
	}
	switch {
	case loads != nil && missing != nil:
		p.notef("Load: %s; not known: %s.", strings.Join(loads, ", "), strings.Join(missing, ", "))
	case loads != nil:
		p.notef("Load: %s.", strings.Join(loads, ", "))
	}
}

func (p *patient) explainNone() {
	recorded := func(name string) bool { _, ok := p.Metrics[name]; return ok }
	needed := []string{"wave_wait_share", signalMetrics[signalPath].whole}
	for _, u := range units {
		needed = append(needed, signalMetrics[u.signal].whole)
	}
	redefined := slices.IndexFunc(needed, func(name string) bool { return slices.Contains(p.redefined, name) })
	switch {
	case p.Class == kernels.ClassCollective:
		p.notef("A collective waits for other GPUs and their links, which this GPU's counters do not show.")
		p.advisef("Look for a straggler, overlap it with computation, or send fewer bytes.")
		return
	case p.overlaps():
		p.notef("%d of its %d calls ran beside another kernel, whose counts cannot be told from its own.",
			p.Overlapped, p.Calls)
		p.advisef("Record it once with its kernels on one stream, or with AMD_SERIALIZE_KERNEL=3.")
		return
	case p.impossible():
		p.notef("Its counts are more than the hardware could have counted.")
		p.advisef("Check this GPU with 'rocspm doctor --self-test'.")
		return
	case p.wraps:
		p.advisef("Its counts may have wrapped: record with --sq-bits 32.")
	case redefined >= 0:
		p.advisef("A verdict needs the built-in %s: give your metric another name.", needed[redefined])
	case slices.ContainsFunc(needed, func(name string) bool { return !recorded(name) }):
		p.advisef("Record with --preset %s to see what limits it.", metrics.DiagnosePreset)
	case p.Device.Bandwidth == 0:
		p.notef("The peak bandwidth of this GPU is unknown, so memory cannot be ruled out.")
	default:
		p.advisef("Some counters saw none of its work: record more calls, without --multiplex.")
	}
	p.noteLoads()
}

func (p *patient) explainShort() {
	call := text.Duration(p.meanNs())
	if p.separated() {
		p.notef("The mean call takes %s, and reaches no unit's limit before it ends.", call)
		p.noteLoads()
	} else {
		p.notef("The mean call takes %s, under two samples of %s, so its counts are mixed with its neighbours'.",
			call, text.Duration(p.IntervalNs))
	}
	if p.meanNs() < rampNs {
		p.advisef("Fuse it with a neighbour, batch its launches, or replay them as a graph.")
	}
	if !p.separated() {
		p.advisef("For a verdict, record more calls or use a shorter --interval.")
	}
}

func (p *patient) explainMatrix() {
	p.notef("The matrix units are busy %s of the time.", text.WholePercent(p.signals[signalMatrix]))
	if p.signals[signalMatrix] >= nearPeakFrom {
		p.advisef("It is near the limit: only less work or a narrower type will help.")
	} else {
		p.advisef("Tune the tile sizes and prefetch, to keep the matrix units fed.")
	}
}

func (p *patient) explainVector() {
	load := p.signals[signalVector]
	if load > 1 {
		p.notef("The vector units are at %s, issuing some instructions in pairs.", text.WholePercent(load))
	} else {
		p.notef("The vector units are busy %s of the time.", text.WholePercent(load))
	}
	p.advisef("Use packed or matrix instructions, and cheaper math.")
	switch active := p.metric("valu_active_lanes"); {
	case math.IsNaN(active):
		p.advisef("To check for divergence, record -e valu_active_lanes.")
	case active < 0.75:
		p.advisef("Remove divergence: only %s of the lanes are active.", text.WholePercent(active))
	}
}

func (p *patient) explainLDS() {
	p.notef("The LDS is busy %s of the time.", text.WholePercent(p.signals[signalLDS]))
	if p.conflicts > conflictsFrom {
		_, _, banks := ldsOf(p.Device.Target)
		p.notef("Bank conflicts take %s of that.", text.WholePercent(p.conflicts))
		p.advisef("Pad or swizzle its LDS arrays, so that lanes use different ones of the %d banks.", banks)
	} else {
		p.advisef("Keep more in registers, to use the LDS less.")
	}
}

func (p *patient) explainLatency() {
	p.notef("Waves are blocked %s of their time, and no unit reaches %s.",
		text.WholePercent(p.blocked), text.WholePercent(BoundFrom))
	if !math.IsNaN(p.resident) {
		p.notef("A CU holds %.0f of its %d waves.", p.resident, simds*slotsPerSIMD)
	}
	switch limit := p.Occupancy; {
	case p.resident >= fewWavesBelow:
		p.advisef("Put more bytes in flight from each wave: wider loads, unrolling or prefetch.")
	case limit == nil:
		p.advisef("Get more waves onto each CU, with more workgroups or fewer registers and less LDS.")
	case p.shape.Workgroups < p.atOnce():
		p.advisef("Launch more workgroups: it has %d, and %d fit at once.", p.shape.Workgroups, p.atOnce())
	case limit.Waves < fewWavesBelow:
		p.advisef("Use %s, so that a CU can hold more than %d waves.", lessOf.Replace(limit.By), limit.Waves)
	default:
		p.advisef("Give each workgroup more work, and the same amount: waves end faster than others start.")
	}
}

var lessOf = strings.NewReplacer(
	kernels.LimitVGPRs, "fewer VGPRs", kernels.LimitSGPRs, "fewer SGPRs", kernels.LimitLDS, "less LDS")

// atOnce returns the workgroups that the GPU can hold. The occupancy must be known.
func (p *patient) atOnce() int64 { return p.Occupancy.Workgroups * int64(p.Device.CUs) }

// remark adds what is worth knowing whatever the verdict.
func (p *patient) remark() {
	if p.Verdict != kernels.VerdictSmallGrid && p.Verdict != kernels.VerdictTooShort {
		p.remarkTail()
	}
	own := !p.overlaps() && !p.impossible() && (p.Verdict != kernels.VerdictTooShort || p.separated())
	if clock := p.metric("shader_clock"); own && clock < lowClockBelow*p.Device.ClockHz {
		p.notef("The clock is %s, %s of its peak: the power cap is the likely cause.",
			text.SI(clock, "Hz"), text.WholePercent(clock/p.Device.ClockHz))
	}
	p.remarkOccupancy()
	if scratch := p.shape.Resources.ScratchBytes; scratch > 0 {
		p.notef("Each lane has %d bytes of scratch, for spills or private arrays.", scratch)
		p.advisef("Avoid scratch: lower the register pressure, and index private arrays by constants.")
	}
	if p.Overlapped > 0 && !p.overlaps() {
		p.notef("%d of its %d calls ran beside another kernel.", p.Overlapped, p.Calls)
	}
	if len(p.Shapes) > 1 && p.shape.DurationNs < p.DurationNs*9/10 {
		p.advisef("It ran with %d grids, which --by grid judges apart.", len(p.Shapes))
	}
}

func (p *patient) noteEmptyCUs() {
	p.notef("A grid of %s leaves %s of the %d CUs idle.", text.Plural(int(p.shape.Workgroups), "workgroup"),
		text.WholePercent(1-float64(p.shape.Workgroups)/float64(p.Device.CUs)), p.Device.CUs)
}

// remarkTail tells of CUs that the last round of workgroups leaves without work.
func (p *patient) remarkTail() {
	workgroups, cus := p.shape.Workgroups, int64(p.Device.CUs)
	if workgroups == 0 || p.active >= tailBelow {
		return
	}
	if float64(workgroups) < tailBelow*float64(cus) {
		p.noteEmptyCUs()
		p.advisef("Remove that tail with smaller tiles, which give all %d CUs work.", cus)
		return
	}
	if p.Occupancy == nil {
		return
	}
	rounds := float64(workgroups) / float64(p.atOnce())
	if used := rounds / math.Ceil(rounds); rounds > 1 && used < tailBelow {
		p.notef("Its %d workgroups take %.1f rounds, so the tail leaves the GPU %s idle.",
			workgroups, rounds, text.WholePercent(1-used))
		p.advisef("Size the grid to a multiple of the %d workgroups that run at once.", p.atOnce())
	}
}

func (p *patient) remarkOccupancy() {
	limit, r := p.Occupancy, p.shape.Resources
	if limit == nil || limit.By == kernels.LimitSlots {
		return
	}
	causes := strings.NewReplacer(
		kernels.LimitVGPRs, fmt.Sprintf("%d VGPRs", r.VGPRs+r.AGPRs),
		kernels.LimitSGPRs, fmt.Sprintf("%d SGPRs", r.SGPRs),
		kernels.LimitLDS, fmt.Sprintf("%d bytes of LDS", r.LDSBytes),
	).Replace(limit.By)
	harm := ""
	if p.signals[p.signals.byLoad()[0].signal] >= BoundFrom {
		harm = ", which is no fault with a unit this busy"
	}
	p.notef("Its %s limit occupancy to %d of %d waves a CU%s.", causes, limit.Waves, simds*slotsPerSIMD, harm)
}
