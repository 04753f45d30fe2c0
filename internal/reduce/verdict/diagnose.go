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
	// rampNs is the length under which a kernel that is at no limit is mostly its own start and end.
	rampNs = 16_000
	// impossibleFrom is a share of a peak that only corrupt counts reach.
	impossibleFrom = 4
)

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
	// uncertain is set if some signal has a large standard error.
	uncertain bool
	// active is the share of the time in which the average CU holds waves.
	active float64
	// blocked is the share of their time that the waves wait.
	blocked float64
	// conflicts is the share of the LDS's busy time that goes to bank conflicts.
	conflicts float64
	// resident is the number of waves on a CU that has any.
	resident float64
}

func (k *kernelFacts) diagnose() {
	if len(k.Shapes) > 0 {
		k.shape = k.Shapes[0]
	}
	if k.Device == nil || k.SampledNs == 0 && !k.overlaps() {
		k.notef("No samples were credited to it.")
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
		ns := int64(k.headroom() * float64(k.DurationNs))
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
		k.uncertain = k.uncertain || k.Errors[source.Whole]/peak > mostError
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
}

// positive returns NaN for a peak of 0, which stands for an unknown one.
func positive(v float64) float64 {
	if v <= 0 {
		return math.NaN()
	}
	return v
}

func (k *kernelFacts) meanNs() int64 { return k.DurationNs / max(k.Calls, 1) }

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
	case short && (!k.separated() || limit == "" && k.meanNs() < rampNs):
		return ledger.VerdictTooShort
	case k.impossible():
		return ""
	case k.shape.Workgroups > 0 && k.shape.Workgroups < int64(k.Device.CUs) && k.mostActive() < BoundFrom:
		return ledger.VerdictSmallGrid
	case limit != "":
		return limit
	case !k.signals.complete() || math.IsNaN(k.signals[SignalPath]) || math.IsNaN(k.blocked):
		return ""
	case k.blocked >= blockedFrom:
		return ledger.VerdictLatency
	}
	return ledger.VerdictMixed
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

// headroom returns the share of its time that a kernel would save with its busiest unit at the peak.
// Bank conflicts are no work, and a small grid can gain only the CUs that it leaves empty.
func (k *kernelFacts) headroom() float64 {
	work := k.signals
	work[SignalLDS] *= 1 - orZero(k.conflicts)
	busiest := work.Busiest()
	if k.Verdict == ledger.VerdictSmallGrid {
		busiest = max(busiest, k.mostActive())
	}
	return min(max(1-busiest, 0), 1)
}
