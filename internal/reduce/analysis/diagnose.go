package analysis

import (
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// The thresholds that only kernels are judged by. The rest are in classify.go.
const (
	blockedFrom = 0.6 // of the waves' time
	// mostOverlapped is the share of a kernel's calls that may have run beside another.
	mostOverlapped = 0.1
	// mostError is the standard error up to which a fitted share of a peak is believed.
	mostError = 0.05
	// rampNs is the length under which a kernel that is at no limit is mostly its own start and end.
	rampNs = 16_000
	// impossibleFrom is a share of a peak that only corrupt counts reach.
	impossibleFrom = 4
)

// Diagnose gives each kernel its Diagnosis. The headers are those of the captures that they ran in.
func Diagnose(entries []kernels.Entry, headers ...*capture.Header) {
	var redefined []string
	wraps, estimated := false, false
	for _, h := range headers {
		for _, definition := range h.Metrics {
			name, _, _ := strings.Cut(definition, "=")
			redefined = append(redefined, strings.ToLower(strings.TrimSpace(name)))
		}
		for i := range h.Streams {
			s := &h.Streams[i]
			wraps = wraps || slices.ContainsFunc(s.Columns, func(c capture.Column) bool { return mayWrap(s, &c) })
			estimated = estimated || slices.ContainsFunc(s.Columns, func(c capture.Column) bool { return c.Subset })
		}
	}
	for i := range entries {
		p := &patient{Entry: &entries[i], redefined: redefined, wraps: wraps, estimated: estimated}
		p.Diagnosis = &kernels.Diagnosis{Evidence: []string{}, Advice: []string{}}
		p.diagnose()
	}
}

func headersOf(gpus []*GPU) (headers []*capture.Header) {
	for _, g := range gpus {
		headers = append(headers, g.source.header)
	}
	return slices.Compact(headers)
}

// patient is a kernel that is being diagnosed. Its figures are NaN where they are unknown.
type patient struct {
	*kernels.Entry
	redefined []string // metrics to which the user has given another meaning
	wraps     bool     // the counts of block SQ may have wrapped
	estimated bool     // vmem_util comes from a subset of the CUs

	shape     kernels.Shape // that with the most time
	signals   signals
	uncertain bool    // some signal has a large error
	active    float64 // the share of time in which the average CU holds waves
	blocked   float64 // the share of the waves' time
	conflicts float64 // the share of the LDS's busy time
	resident  float64 // waves on a CU that has any
}

func (p *patient) diagnose() {
	if len(p.Shapes) > 0 {
		p.shape = p.Shapes[0]
	}
	if p.Device == nil || p.SampledNs == 0 {
		p.notef("No samples were credited to it.")
		return
	}
	p.Occupancy = occupancyLimit(p.Device.Target, p.shape.WorkgroupSize, p.shape.Resources)
	p.measure()
	p.Verdict = p.judge()
	p.explain()
	if p.Class != kernels.ClassCollective {
		p.remark()
	}
	if p.Verdict != "" && p.Verdict != kernels.VerdictTooShort {
		ns := int64(p.headroom() * float64(p.DurationNs))
		p.HeadroomNs = &ns
	}
}

func (p *patient) metric(name string) float64 {
	value, recorded := p.Metrics[name]
	// Only the bandwidths and vmem_util come from blocks that stick at their limit.
	mayWrap := !strings.HasSuffix(name, "_bandwidth") && name != "vmem_util"
	if !recorded || slices.Contains(p.redefined, name) || p.wraps && mayWrap {
		return math.NaN()
	}
	return value
}

func (p *patient) measure() {
	for s, source := range signalMetrics {
		peak := 1.0
		if signal(s) == signalBandwidth {
			peak = positive(p.Device.Bandwidth)
		}
		p.signals[s] = p.metric(source.whole) / peak
		p.uncertain = p.uncertain || p.Errors[source.whole]/peak > mostError
	}
	// Reads or writes alone can show that bandwidth is the limit, but not that it is not.
	part := max(known(p.metric("read_bandwidth")), known(p.metric("write_bandwidth"))) / positive(p.Device.Bandwidth)
	if math.IsNaN(p.signals[signalBandwidth]) && part >= BoundFrom {
		p.signals[signalBandwidth] = part
	}
	p.active = p.metric("cu_util")
	p.blocked = p.metric("wave_wait_share")
	p.conflicts = p.metric("lds_conflict_share") / p.signals[signalLDS]
	p.resident = p.metric("waves_per_active_cu")
}

// positive takes 0 for unknown.
func positive(v float64) float64 {
	if v <= 0 {
		return math.NaN()
	}
	return v
}

func (p *patient) meanNs() int64 { return p.DurationNs / max(p.Calls, 1) }

func (p *patient) overlaps() bool { return float64(p.Overlapped) > mostOverlapped*float64(p.Calls) }

func (p *patient) impossible() bool {
	return slices.ContainsFunc(p.signals[:], func(v float64) bool { return v >= impossibleFrom })
}

// separated reports whether the fit has told a kernel's counts from its neighbours'.
func (p *patient) separated() bool {
	return p.Method == kernels.Fitted && len(p.Inseparable) == 0 && !p.uncertain
}

// judge returns the first verdict that holds, or none if a rule on the way lacks its counters.
func (p *patient) judge() kernels.Verdict {
	limit, short := p.signals.limit(), p.meanNs() < 2*p.IntervalNs
	switch {
	case p.overlaps(), p.Class == kernels.ClassCollective:
		return ""
	case short && (!p.separated() || limit == "" && p.meanNs() < rampNs):
		return kernels.VerdictTooShort
	case p.impossible():
		return ""
	case p.shape.Workgroups > 0 && p.shape.Workgroups < int64(p.Device.CUs) && p.mostActive() < BoundFrom:
		return kernels.VerdictSmallGrid
	case limit != "":
		return limit
	case !p.signals.complete() || math.IsNaN(p.signals[signalPath]) || math.IsNaN(p.blocked):
		return ""
	case p.blocked >= blockedFrom:
		return kernels.VerdictLatency
	}
	return kernels.VerdictMixed
}

// mostActive returns the share of time in which CUs hold waves, or else the most that the grids allow.
func (p *patient) mostActive() float64 {
	if !math.IsNaN(p.active) {
		return p.active
	}
	unused := 0.0
	for _, s := range p.Shapes {
		if s.Workgroups > 0 {
			unused += float64(s.DurationNs) * max(1-float64(s.Workgroups)/float64(p.Device.CUs), 0)
		}
	}
	return 1 - unused/float64(p.DurationNs)
}

// headroom returns the share of its time that a kernel would save with its busiest unit at the peak.
// Bank conflicts are no work, and a small grid can gain only the CUs that it leaves empty.
func (p *patient) headroom() float64 {
	work := p.signals
	work[signalLDS] *= 1 - known(p.conflicts)
	busiest := known(work[work.byLoad()[0].signal])
	if p.Verdict == kernels.VerdictSmallGrid {
		busiest = max(busiest, p.mostActive())
	}
	return min(max(1-busiest, 0), 1)
}
