package verdict

import (
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// The thresholds that only kernels are judged by. The rest are in signal.go.
const (
	// blockedFrom is the share of their time that waves must wait for latency to be the limit.
	blockedFrom = 0.6
	// mostError is the standard error up to which a fitted share of a peak is believed.
	mostError = 0.05
	// fixedNs is the time that a traced call takes to start and end, whatever its work. An empty kernel takes 4.4 us
	// on an MI355X, and none takes under 4.25 us in a trace from an MI300X.
	fixedNs = 4_400
	// signalNs is the part of that which the tracer's completion signal adds. An untraced run does not have it.
	signalNs = 2_000
	// overheadBelow is the load under which most of a call's time is not work.
	overheadBelow = 0.5
	// impossibleFrom is a share of a peak that only corrupt counts reach.
	impossibleFrom = 4
)

// Overhead is the verdict for a kernel whose calls are mostly their own start and end.
const Overhead ledger.Verdict = "launch_overhead"

// Diagnose gives each kernel its Diagnosis. The headers are those of the captures that they ran in.
func Diagnose(entries []ledger.Entry, headers ...*capture.Header) {
	var redefined []string
	wraps, estimated := false, false
	for _, h := range headers {
		for _, definition := range h.Metrics {
			name, _, _ := strings.Cut(definition, "=")
			redefined = append(redefined, strings.ToLower(strings.TrimSpace(name)))
		}
		for i := range h.Streams {
			s := &h.Streams[i]
			wraps = wraps || slices.ContainsFunc(s.Columns, func(c capture.Column) bool { return bins.MayWrap(s, &c) })
			estimated = estimated || slices.ContainsFunc(s.Columns, func(c capture.Column) bool { return c.Subset })
		}
	}
	for i := range entries {
		k := &kernelFacts{Entry: &entries[i], redefined: redefined, wraps: wraps, pathEstimated: estimated}
		k.Diagnosis = &ledger.Diagnosis{Evidence: []string{}, Advice: []string{}}
		k.diagnose()
	}
}

// kernelFacts is what is known of a kernel that is being diagnosed. Its figures are NaN where they are unknown.
type kernelFacts struct {
	*ledger.Entry
	// redefined names the metrics to which the user has given another meaning.
	redefined []string
	// wraps is set if the counts of block SQ may have wrapped.
	wraps bool
	// pathEstimated is set if the load of the memory path comes from a subset of the CUs.
	pathEstimated bool

	// shape is the grid that has most of the kernel's time.
	shape   ledger.Shape
	signals Signals
	// uncertain is set if some signal has a large standard error, and could be on either side of a limit.
	uncertain bool
	// active is the share of the time in which the average CU holds waves.
	active float64
	// blocked is the share of their time that the waves wait.
	blocked float64
	// conflicts is the share of the LDS's busy time that goes to bank conflicts.
	conflicts float64
	// resident is the number of waves on a CU that has any.
	resident float64
	// clock is the shader clock as a share of its peak if it is low, and otherwise 1.
	clock float64
}

func (k *kernelFacts) diagnose() {
	if len(k.Shapes) > 0 {
		k.shape = k.Shapes[0]
	}
	if k.Device == nil || k.SampledNs == 0 && !k.overlaps() {
		k.notef("No samples were credited to it.")
		return
	}
	if k.Name == capture.MisnamedKernel {
		k.notef("These are unlike kernels, whose names the trace has mixed up.")
		k.advisef("Trace with graphs off, or with a later ROCm.")
		return
	}
	k.Occupancy = occupancyLimit(k.Device.Target, k.shape.WorkgroupSize, k.shape.Resources)
	k.measure()
	k.Verdict = k.judge()
	k.explain()
	if k.Class != symbol.ClassCollective {
		k.remark()
	}
	if k.Verdict != "" && k.Verdict != ledger.VerdictTooShort {
		ns := int64(k.gainNs() * float64(k.Calls))
		k.HeadroomNs = &ns
	}
}

func (k *kernelFacts) metric(name string) float64 {
	value, recorded := k.Metrics[name]
	// Only the bandwidths and vmem_util come from blocks that stick at their limit.
	mayWrap := !strings.HasSuffix(name, "_bandwidth") && name != "vmem_util"
	if !recorded || slices.Contains(k.redefined, name) || k.wraps && mayWrap {
		return math.NaN()
	}
	return value
}

func (k *kernelFacts) measure() {
	for s, source := range Sources {
		peak := 1.0
		if Signal(s) == SignalBandwidth {
			peak = positive(k.Device.Bandwidth)
		}
		k.signals[s] = k.metric(source.Whole) / peak
		err := k.Errors[source.Whole] / peak
		k.uncertain = k.uncertain || err > mostError && math.Abs(k.signals[s]-BoundFrom) < 2*err
	}
	// Reads or writes alone can show that bandwidth is the limit, but not that it is not.
	part := max(orZero(k.metric("read_bandwidth")), orZero(k.metric("write_bandwidth"))) / positive(k.Device.Bandwidth)
	if math.IsNaN(k.signals[SignalBandwidth]) && part >= BoundFrom {
		k.signals[SignalBandwidth] = part
	}
	k.active = k.metric("cu_util")
	k.blocked = k.metric("wave_wait_share")
	k.conflicts = k.metric("lds_conflict_share") / k.signals[SignalLDS]
	k.resident = k.metric("waves_per_active_cu")
	k.clock = 1
	if share := k.metric("shader_clock") / positive(k.Device.ClockHz); share > 0 && share < lowClockBelow {
		k.clock = share
	}
}

// positive returns NaN for a peak of 0, which stands for an unknown one.
func positive(v float64) float64 {
	if v <= 0 {
		return math.NaN()
	}
	return v
}

func (k *kernelFacts) meanNs() int64 { return (k.DurationNs + k.OutsideNs) / max(k.Calls, 1) }

func (k *kernelFacts) overlaps() bool { return !k.RanAlone() }

func (k *kernelFacts) impossible() bool {
	return slices.ContainsFunc(k.signals[:], func(v float64) bool { return v >= impossibleFrom })
}

// separated reports whether the fit has told a kernel's counts from its neighbours'.
func (k *kernelFacts) separated() bool {
	return k.Method == ledger.Fitted && len(k.Inseparable) == 0 && !k.uncertain
}

// judge returns the first verdict that holds, or none if a rule on the way lacks its counters.
func (k *kernelFacts) judge() ledger.Verdict {
	limit, short := k.signals.Limit(), k.meanNs() < 2*k.IntervalNs
	switch {
	case k.overlaps(), k.Class == symbol.ClassCollective:
		return ""
	case short && !k.separated():
		return ledger.VerdictTooShort
	case k.impossible():
		return ""
	case limit != "":
		return limit
	case k.mostlyFixed() && !k.signals.complete():
		return ""
	case k.mostlyFixed():
		return Overhead
	case k.shape.Workgroups > 0 && k.shape.Workgroups < int64(k.Device.CUs) && k.mostActive() < BoundFrom:
		return ledger.VerdictSmallGrid
	case !k.signals.complete() || math.IsNaN(k.signals[SignalPath]) || math.IsNaN(k.blocked):
		return ""
	case k.blocked >= blockedFrom:
		return ledger.VerdictLatency
	}
	return ledger.VerdictMixed
}

// mostlyFixed reports whether the start and the end of the mean call take most of its time.
func (k *kernelFacts) mostlyFixed() bool {
	return k.meanNs() < 2*fixedNs && k.signals.Busiest() < overheadBelow
}

// mostActive returns the share of time in which CUs hold waves, or else the most that the grids allow.
func (k *kernelFacts) mostActive() float64 {
	if !math.IsNaN(k.active) {
		return k.active
	}
	unused := 0.0
	for _, s := range k.Shapes {
		if s.Workgroups > 0 {
			unused += float64(s.DurationNs) * max(1-float64(s.Workgroups)/float64(k.Device.CUs), 0)
		}
	}
	return 1 - unused/float64(k.DurationNs)
}

// workShare returns the share of its time that a kernel would take with its busiest unit at the peak, and at the
// peak clock. Bank conflicts are no work, and a small grid can gain only the CUs that it leaves empty.
func (k *kernelFacts) workShare() float64 {
	work := k.signals
	work[SignalLDS] *= 1 - orZero(k.conflicts)
	// The other loads are shares of the cycles that there were, whereas bandwidth is a share of a fixed peak.
	work[SignalBandwidth] = 0
	cycles := work.Busiest()
	if k.Verdict == ledger.VerdictSmallGrid {
		cycles = max(cycles, k.mostActive())
	}
	return min(max(min(cycles, 1)*k.clock, orZero(k.signals[SignalBandwidth])), 1)
}

// gainNs returns the time that the mean call can save. Fusing it saves only its start and end, less the
// tracer's signal, which is at most half of even an empty call.
func (k *kernelFacts) gainNs() float64 {
	callNs := float64(k.DurationNs) / float64(max(k.Calls, 1))
	spareNs := (1 - k.workShare()) * callNs
	if k.Verdict == Overhead {
		return max(min(spareNs, fixedNs)-min(signalNs, callNs/2), 0)
	}
	return spareNs
}
